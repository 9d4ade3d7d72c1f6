"""DeepSpeed without a CUDA Toolkit to compile its operators."""

from __future__ import annotations

import types
from typing import Any

import torch

from .. import link, patches
from ..course import course
from ..patches import Function

# These update tensors in place and allocate nothing (csrc/adam, csrc/lion, csrc/adagrad).
_IN_PLACE = ("fused_adam", "cpu_adam", "fused_lion", "cpu_lion", "cpu_adagrad")


class InPlaceOperators:
    """Answers 1, which says yes to the questions about what the CPU's kernels support."""

    def __getattr__(self, name: str) -> Function:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: 1


def _load(original: Function, builder: Any, *args: Any, **options: Any) -> Any:
    if builder.name in _IN_PLACE:
        return InPlaceOperators()
    if builder.name == "utils":
        flat = torch._utils
        return types.SimpleNamespace(flatten=flat._flatten_dense_tensors, unflatten=flat._unflatten_dense_tensors)
    if builder.name in ("async_io", "gds"):
        link.refuse("a dry run cannot play DeepSpeed's offload to NVMe; `headroom predict` simulates it")
    return original(builder, *args, **options)


def _toolkit_version(_original: Function, *_: Any, **__: Any) -> tuple[int, int]:
    major, minor = str(torch.version.cuda).split(".")[:2]
    return int(major), int(minor)


def adapt_builder(module: Any) -> None:
    patches.around(module.OpBuilder, "load", _load)
    patches.around(module, "installed_cuda_version", _toolkit_version)


def _initialise(original: Function, *args: Any, **options: Any) -> Any:
    course.begin_setup()
    return original(*args, **options)


def _save(original: Function, *args: Any, **options: Any) -> Any:
    with course.stage("save"):
        return original(*args, **options)


def adapt_engine(module: Any) -> None:
    patches.around(module.DeepSpeedEngine, "__init__", _initialise)
    for name in ("save_checkpoint", "save_16bit_model", "_zero3_consolidated_16bit_state_dict"):
        patches.around(module.DeepSpeedEngine, name, _save)
