"""Operators on large float tensors on the host. Those that were never filled stay so, and take no memory or time."""

from __future__ import annotations

from typing import Any

import torch

from . import on_gpu
from .contents import MOST_FLOATS_ON_HOST, is_hollow, tensors_in
from .operators import Call

# Masks are made with torch.ones. Weights this large start from zeros or random numbers.
MOST_FILLED = 1 << 24
_PACKED_WEIGHTS = (torch.uint8, torch.int8, torch.int32)


def _is_weight(tensor: torch.Tensor) -> bool:
    return (tensor.is_floating_point() or tensor.dtype in _PACKED_WEIGHTS) and is_hollow(tensor)


def _shapes_only(call: Call) -> Any:
    result = call.allocate_results()
    for made in tensors_in((result,)):
        if made.numel() <= MOST_FLOATS_ON_HOST:
            made.fill_(1 if made.is_floating_point() else 0)
    return result


def handle(call: Call) -> Any:
    large = [each for each in tensors_in((*call.args, *call.options.values())) if each.numel() > MOST_FLOATS_ON_HOST]
    if not large:
        return call.run()
    name = call.operator.name
    if name == "fill_" and large[0].numel() <= MOST_FILLED and call.args[1] != 0:
        return call.run()
    if (
        name in ("fill_", "zero_")
        and large[0].numel() > MOST_FILLED
        and not any(map(bool, call.args[1:]))
        and is_hollow(large[0])
    ):
        return large[0]  # it reads as zeros already
    sources = [each for each in call.inputs() if each.numel() > MOST_FLOATS_ON_HOST]
    targets = call.targets()
    if not (all(map(_is_weight, sources)) if sources else all(map(_is_weight, large)) and large[0].is_floating_point()):
        return call.run()
    if name in ("eq", "ne") and on_gpu.tests_for_overflow(call):
        is_true = (name == "eq") == isinstance(call.args[1], torch.Tensor)
        return _shapes_only(call).fill_(True) if is_true else _shapes_only(call)
    if name == "copy_" and targets[0].dtype in (torch.int64, torch.bool):
        return targets[0].zero_()
    if name.endswith("_") and targets:
        return targets[0] if call.operator.function._schema.returns else None
    try:
        return _shapes_only(call)
    except (RuntimeError, NotImplementedError):  # no meta kernel, or a shape that depends on values
        return call.run()
