"""Launchers read their own options as usual, and then start only the rank that is played."""

from __future__ import annotations

import os
import subprocess
import sys
from types import ModuleType
from typing import Any

from . import link, patches, settings
from .patches import Function


def environment_of_rank(nodes: int, per_node: int) -> dict[str, str]:
    if per_node > settings.GPUS_PER_NODE or nodes > settings.NODES:
        link.refuse(
            f"the command starts {nodes} × {per_node} processes, and the hardware has "
            f"{settings.NODES} × {settings.GPUS_PER_NODE} GPUs (nodes × each node)"
        )
    node, local = divmod(settings.RANK, per_node)
    numbers = {
        "WORLD_SIZE": nodes * per_node,
        "ROLE_WORLD_SIZE": nodes * per_node,
        "RANK": settings.RANK,
        "ROLE_RANK": settings.RANK,
        "LOCAL_RANK": local,
        "HEADROOM_DRY_RUN_LOCAL_RANK": local,
        "LOCAL_WORLD_SIZE": per_node,
        "LOCAL_SIZE": per_node,
        "GROUP_RANK": node,
        "CROSS_RANK": node,
        "GROUP_WORLD_SIZE": nodes,
        "CROSS_SIZE": nodes,
        "MASTER_PORT": 29500,
    }
    return {"MASTER_ADDR": "127.0.0.1", **{name: str(number) for name, number in numbers.items()}}


def run_rank(words: list[str], environment: dict[str, str]) -> None:
    code = subprocess.call(words, env={**os.environ, **environment})
    if code != 0:
        os._exit(code if code > 0 else 128 - code)  # the rank's own traceback says more than a launcher's


def launch_agent(_original: Function, config: Any, entrypoint: Any, args: list[Any], *_: Any, **__: Any) -> Any:
    """In place of torch.distributed.launcher.api.launch_agent, which torchrun and accelerate end in."""
    environment = environment_of_rank(config.min_nodes, config.nproc_per_node)
    environment |= {"TORCHELASTIC_RUN_ID": "none", "TORCHELASTIC_RESTART_COUNT": "0"}
    if callable(entrypoint):
        os.environ.update(environment)
        return {settings.RANK: entrypoint(*args)}
    run_rank(
        [entrypoint, *(str(word).replace("${local_rank}", environment["LOCAL_RANK"]) for word in args)], environment
    )
    return {}


def adapt_torchrun(api: ModuleType) -> None:
    patches.around(api, "launch_agent", launch_agent)


def adapt_deepspeed(runner: Any) -> None:
    def main(_original: Function, args: list[str] | None = None) -> None:
        given = runner.parse_args(args)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hosts = runner.fetch_hostfile(given.hostfile) or {"localhost": settings.GPUS_PER_NODE}
        slots = list(runner.parse_inclusion_exclusion(hosts, given.include, given.exclude).values())
        per_node = len(visible.split(",")) if visible and not given.include else len(slots[0])
        environment = environment_of_rank(
            given.num_nodes if given.num_nodes > 0 else len(slots), given.num_gpus if given.num_gpus > 0 else per_node
        )
        python = [] if given.no_python else [sys.executable, "-u", *(["-m"] if given.module else [])]
        rank = [] if given.no_local_rank else [f"--local_rank={environment['LOCAL_RANK']}"]
        run_rank([*python, given.user_script, *rank, *given.user_args], environment)

    patches.around(runner, "main", main)


def as_played_rank(_index: int, function: Function, count: int, *args: Any) -> Any:
    return function(settings.RANK % count, *args)


def start_processes(
    original: Function, fn: Function, args: tuple[Any, ...] = (), nprocs: int = 1, *rest: Any, **options: Any
) -> Any:
    """In place of torch.multiprocessing.start_processes, which spawn() calls."""
    return original(as_played_rank, (fn, nprocs, *args), 1, *rest, **options)
