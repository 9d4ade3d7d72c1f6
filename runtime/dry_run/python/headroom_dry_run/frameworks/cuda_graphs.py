"""CUDA graphs. A capture allocates from a private pool, and a replay runs none of the Python that the course follows."""

from __future__ import annotations

import itertools
from typing import Any

import torch

from .. import patches
from ..course import course
from ..patches import Function
from ..recorder import recorder

_numbers = itertools.count(1)
_pools: dict[tuple[int, int], int] = {}  # by PyTorch's id
_held: dict[int, list[int]] = {}


def _begin(original: Function, graph: Any, pool: Any = None, *args: Any, **options: Any) -> None:
    original(graph, pool, *args, **options)
    recorder.drain()
    shared = getattr(pool, "id", pool)
    recorder.pool = _pools.setdefault(tuple(shared), next(_numbers)) if shared else next(_numbers)
    recorder.release(_held.pop(recorder.pool, []))
    course.mark()
    graph.headroom_start = course.backward_passes, course.most_updates()


def _end(original: Function, graph: Any, *args: Any, **options: Any) -> None:
    original(graph, *args, **options)
    if not recorder.pool:  # one way to end calls the other
        return
    pool, recorder.pool = recorder.pool, 0
    own = tuple(graph.pool())
    _pools[own] = pool
    graph.headroom_does = (
        course.backward_passes > graph.headroom_start[0],
        course.most_updates() > graph.headroom_start[1],
    )
    course.mark()
    recorder.drain()
    segments = [each for each in torch.cuda.memory_snapshot() if tuple(each["segment_pool_id"]) == own]
    _held[pool] = recorder.hold_idle_blocks(pool, segments)


def _replay(original: Function, graph: Any) -> None:
    has_backward, has_update = getattr(graph, "headroom_does", (False, False))
    if has_backward and course.is_between_passes():
        course.passes += 1
        course.backward(lambda: None)
    if has_update:
        course.repeat_updates()
    original(graph)


def adapt() -> None:
    patches.around(torch.cuda.CUDAGraph, "capture_begin", _begin)
    for name in ("capture_end", "capture_end_post"):
        patches.around(torch.cuda.CUDAGraph, name, _end)
    patches.around(torch.cuda.CUDAGraph, "replay", _replay)
