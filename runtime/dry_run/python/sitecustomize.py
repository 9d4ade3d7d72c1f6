"""Python imports this by itself in every process of a dry run, before the user's script."""

import importlib.machinery
import importlib.util
import os
import sys

from headroom_dry_run import start


def run_hidden_namesake() -> None:
    """The environment may have a sitecustomize of its own, which this one hides."""
    here = os.path.dirname(__file__)
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != here])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


start.join_dry_run()
run_hidden_namesake()
