"""Which tensors on the null GPU hold values, and where those values came from."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import Any, NamedTuple

import torch

from .. import null_gpu

# Beyond these numbers of elements a tensor holds nothing, so that weights and activations take no memory.
MOST_FLOATS = 1 << 16
MOST_ELEMENTS = {torch.bool: 1 << 24, torch.int64: 1 << 24, torch.int32: 1 << 22, torch.uint8: 1 << 22}
# A tensor this small that holds nothing is computed with all the same, from a placeholder.
MOST_PLACEHOLDERS = 1 << 10
MOST_FLOATS_ON_HOST = 1 << 18


class Grade(IntEnum):
    """A result has the highest grade among its inputs."""

    KNOWN = 0
    HEALTHY = 1  # a norm or a test for overflow, answered as in a run that trains well
    ROUTED = 2  # a choice of experts, spread evenly
    MADE_UP = 3


class State(NamedTuple):
    grade: Grade
    has_values: bool


KNOWN = State(Grade.KNOWN, True)
BLANK = State(Grade.MADE_UP, False)
UNWRITTEN = State(Grade.MADE_UP, False)  # equal to BLANK, and told from it by identity

# DeepSpeed turns its overflow mask into floats before it reduces it. Such a tensor is known by its address, because
# asking for a large float tensor's storage would add a reference that keeps autograd from reusing it.
_healthy_floats = [0]


def can_hold(tensor: torch.Tensor) -> bool:
    return tensor.numel() <= MOST_ELEMENTS.get(tensor.dtype, MOST_FLOATS)


def is_large_float(tensor: torch.Tensor) -> bool:
    return tensor.numel() > MOST_FLOATS and tensor.is_floating_point()


def is_hollow(tensor: torch.Tensor) -> bool:
    """Whether a tensor on the host is large and has never been filled."""
    if tensor.numel() <= MOST_FLOATS_ON_HOST or not tensor.is_cpu:
        return False
    extent = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return extent > MOST_FLOATS_ON_HOST and null_gpu.is_hollow(tensor.data_ptr(), extent * tensor.element_size())


def state_of(tensor: torch.Tensor) -> State:
    if not tensor.is_cuda:
        return BLANK if is_hollow(tensor) else KNOWN
    if is_large_float(tensor):
        return State(Grade.HEALTHY, False) if tensor.data_ptr() == _healthy_floats[0] else BLANK
    if tensor.numel() == 0:
        return KNOWN
    state: State = getattr(tensor.untyped_storage(), "headroom_state", UNWRITTEN)
    return state if can_hold(tensor) else State(state.grade, False)


def grade_of(tensors: Iterable[torch.Tensor]) -> Grade:
    return max((state_of(tensor).grade for tensor in tensors), default=Grade.KNOWN)


def mark(tensor: torch.Tensor, state: State) -> None:
    """Records that all of the tensor was written. Its storage may have other parts, which keep what they held."""
    if not tensor.is_cuda or tensor.numel() == 0:
        return
    if is_large_float(tensor):
        if state.grade is Grade.HEALTHY:
            _healthy_floats[0] = tensor.data_ptr()
        elif tensor.data_ptr() == _healthy_floats[0]:
            _healthy_floats[0] = 0
        return
    storage = tensor.untyped_storage()
    if tensor.nbytes < storage.nbytes():
        rest = getattr(storage, "headroom_state", None)
        if rest is not None:
            state = State(max(state.grade, rest.grade), state.has_values and rest.has_values)
        elif storage.nbytes() > MOST_FLOATS * tensor.element_size() and tensor.is_floating_point():
            state = BLANK
    storage.headroom_state = state  # type: ignore[attr-defined]


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor over the same bytes."""
    if not tensor.is_cuda:
        return tensor
    storage = tensor.untyped_storage()
    alias = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), torch.device("cpu"), storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device="cpu")
    return view.set_(alias, tensor.storage_offset(), tensor.shape, tensor.stride())  # type: ignore[no-any-return]


def placeholder(tensor: torch.Tensor, grade: Grade) -> torch.Tensor:
    """An ordinary number for a float; zero for an index, a count or an overflow flag."""
    value = 1 if tensor.is_floating_point() and grade is not Grade.HEALTHY else 0
    return torch.full((), value, dtype=tensor.dtype, device="cpu").expand(tensor.shape)


def values_of(tensor: torch.Tensor) -> torch.Tensor:
    state = state_of(tensor)
    return on_host(tensor) if state.has_values else placeholder(tensor, state.grade)


def write(tensor: torch.Tensor, values: torch.Tensor | float, grade: Grade) -> None:
    if not can_hold(tensor) and (tensor.is_cuda or tensor.is_floating_point()):
        mark(tensor, State(grade, False))
        return
    target = on_host(tensor)
    if isinstance(values, torch.Tensor):
        target.copy_(values)
    else:
        target.fill_(values)
    if grade is not Grade.KNOWN and target.is_floating_point() and target.element_size() > 1:
        target.nan_to_num_(1.0, 1.0, -1.0)
    mark(tensor, State(grade, True))


def tensors_in(items: Iterable[Any]) -> list[torch.Tensor]:
    found = []
    for item in items:
        if isinstance(item, torch.Tensor):
            found.append(item)
        elif isinstance(item, (list, tuple)):
            found += tensors_in(item)
    return found
