"""The models that the script calls, and the names of their modules."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

_WRAPPERS = ("_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_orig_mod")
_HEADS = ("lm_head", "embed_out", "output_layer")


@dataclass(eq=False)
class Model:
    name: str
    root: weakref.ref[torch.nn.Module]
    is_trained: bool = False


class Place(NamedTuple):
    model: Model
    path: str
    is_head: bool = False


models: list[Model] = []
optimizers: weakref.WeakSet[torch.optim.Optimizer] = weakref.WeakSet()
_places: dict[int, tuple[weakref.ref[torch.nn.Module], Place]] = {}


def place_of(module: torch.nn.Module) -> Place | None:
    known = _places.get(id(module))
    return known[1] if known is not None and known[0]() is module else None


def adopt(root: torch.nn.Module) -> Place | None:
    """None for a module without parameters, such as a loss or an image transform."""
    known = place_of(root)
    if known is not None or next(root.parameters(), None) is None:
        return known
    inner = next(filter(None, map(place_of, root.modules())), None)
    model = inner.model if inner else Model(type(root).__name__, weakref.ref(root))
    if inner is None:
        models.append(model)
    else:
        model.root = weakref.ref(root)
    for path, module in root.named_modules():
        parts = [part for part in path.split(".") if part not in _WRAPPERS]
        while parts and parts[0] == "module":  # DDP's and DeepSpeed's name for what they wrap
            del parts[0]
        is_head = any(part in _HEADS for part in parts) or parts == ["output"]
        _places[id(module)] = (weakref.ref(module), Place(model, ".".join(parts), is_head))
    return place_of(root)


def is_optimized(root: torch.nn.Module) -> bool:
    updated = {id(each) for optimizer in optimizers for group in optimizer.param_groups for each in group["params"]}
    return any(id(parameter) in updated for parameter in root.parameters())


def _whole_size(parameter: Any) -> int:
    """Before DeepSpeed shards it or bitsandbytes packs it."""
    packed = getattr(getattr(parameter, "quant_state", None), "shape", None)
    return int(packed.numel() if packed is not None else getattr(parameter, "ds_numel", parameter.numel()))


def count_parameters(root: torch.nn.Module) -> tuple[int, int]:
    """All of them and the trained ones, or zeros if FSDP1 has flattened them."""
    if any(getattr(module, "_flat_param", None) is not None for module in root.modules()):
        return 0, 0
    sizes = [(_whole_size(parameter), parameter.requires_grad) for parameter in root.parameters()]
    return sum(size for size, _ in sizes), sum(size for size, is_trained in sizes if is_trained)
