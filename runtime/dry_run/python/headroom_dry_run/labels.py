"""Finds the parameters, gradients and optimizer state among the live allocations, by their addresses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from . import models
from .models import Place
from .recorder import recorder

_TYPES = {
    torch.bool: "bool",
    torch.int8: "int8",
    torch.int16: "int16",
    torch.int32: "int32",
    torch.int64: "int64",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float32: "fp32",
    torch.float64: "fp64",
}
_MOST_AXES = 5


def _pieces(value: Any) -> Iterator[torch.Tensor]:
    """The plain tensors that hold a tensor's bytes."""
    if not isinstance(value, torch.Tensor):
        return
    if hasattr(value, "__tensor_flatten__"):
        for name in value.__tensor_flatten__()[0]:
            yield from _pieces(getattr(value, name))
        return
    yield from _pieces(getattr(value, "ds_tensor", None))
    yield from _pieces(getattr(getattr(value, "quant_state", None), "absmax", None))
    if value.layout == torch.strided and not value.is_meta and value.numel() > 0:
        yield value


def _label(value: Any, category: str, name: str, place: Place | None) -> None:
    for tensor in _pieces(value):
        number = recorder.live.get(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())
        if number is None or recorder.allocations[number].is_labelled:
            continue
        allocation = recorder.allocations[number]
        allocation.is_labelled = True
        allocation.category = category
        if 2 * tensor.nbytes <= allocation.size:  # a flat buffer, which many tensors share
            continue
        allocation.name = f"{name}: {allocation.name}"
        allocation.place = place or allocation.place
        if tensor.nbytes == allocation.size and tensor.dtype in _TYPES and tensor.dim() <= _MOST_AXES:
            allocation.tensor = (_TYPES[tensor.dtype], tuple(tensor.shape))


def label_models() -> dict[int, Place | None]:
    """Returns the place of each parameter, by its id."""
    places = {}
    for model in models.models:
        root = model.root()
        for module in root.modules() if root is not None else ():
            place = models.place_of(module)
            for name, parameter in (*module._parameters.items(), ("flat_param", vars(module).get("_flat_param"))):
                if parameter is not None:
                    places[id(parameter)] = place
                    _label(parameter, "parameters", name, place)
                    _label(parameter.grad if parameter.is_leaf else None, "gradients", f"{name}.grad", place)
            for name, buffer in module._buffers.items():
                _label(buffer, "parameters", name, place)
    return places


def label_optimizer(optimizer: torch.optim.Optimizer, places: dict[int, Place | None]) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            _label(parameter, "parameters" if id(parameter) in places else "master_weights", "weights", None)
            _label(parameter.grad if parameter.is_leaf else None, "gradients", "grad", None)
    for parameter, state in optimizer.state.items():
        for name, value in state.items() if isinstance(state, dict) else ():
            _label(value, "optimizer_state", str(name), places.get(id(parameter)))


def label_everything() -> None:
    recorder.drain()
    with torch._C.DisableTorchFunction():
        places = label_models()
        for optimizer in models.optimizers if places else ():
            label_optimizer(optimizer, places)
