"""Loads and saves checkpoints without their weights. safetensors_files.py does the same for that format."""

from __future__ import annotations

import io
import os
import zipfile
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .. import null_gpu, patches
from ..course import course
from ..patches import Function
from ..values.contents import MOST_FLOATS_ON_HOST, state_of

LARGEST_REAL_PICKLE = 64 << 20


def _load(original: Function, f: Any, map_location: Any = None, *args: Any, **options: Any) -> Any:
    """A large file is mapped, and its large float tensors are exchanged for hollow ones."""
    is_file = isinstance(f, (str, os.PathLike)) and os.path.isfile(f)
    if not is_file or os.path.getsize(f) <= LARGEST_REAL_PICKLE or not zipfile.is_zipfile(f):
        return original(f, map_location, *args, **options)
    is_mapped = options.get("mmap")

    def hollow(tensor: torch.Tensor) -> torch.Tensor:
        is_weight = type(tensor) is torch.Tensor and tensor.is_floating_point() and tensor.numel() > MOST_FLOATS_ON_HOST
        if not is_weight or not tensor.is_cpu or tensor.layout != torch.strided:
            return tensor
        if is_mapped:
            return torch.frombuffer(null_gpu.mapped_nothing(tensor.nbytes), dtype=tensor.dtype).reshape(tensor.shape)
        return torch.empty_like(tensor)

    return tree_map_only(torch.Tensor, hollow, original(os.fspath(f), map_location, *args, **{**options, "mmap": True}))


class HollowArchive:
    """Leaves a hole in the file for each storage that was never filled."""

    def __init__(self, archive: Any) -> None:
        self.archive = archive

    def write_record(self, name: str, data: Any, size: int) -> None:
        if isinstance(data, torch.UntypedStorage) and size > 1 << 20 and null_gpu.is_hollow(data.data_ptr(), size):
            self.archive.write_record_metadata(name, size)
        else:
            self.archive.write_record(name, data, size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.archive, name)


def _save(original: Function, value: Any, archive: Any, *args: Any, **options: Any) -> Any:
    course.begin_save()
    return original(value, HollowArchive(archive), *args, **options)


def _save_anywhere(original: Function, obj: Any, f: Any, *args: Any, **options: Any) -> Any:
    """A buffer or a stream cannot have holes, so each weight goes into it as one number with the weight's shape."""
    if not isinstance(f, io.IOBase) or (f.seekable() and not isinstance(f, io.BytesIO)):
        return original(obj, f, *args, **options)
    sizes = []

    def shrunk(tensor: torch.Tensor) -> torch.Tensor:
        if type(tensor) is not torch.Tensor or tensor.numel() <= MOST_FLOATS_ON_HOST or state_of(tensor).has_values:
            return tensor
        sizes.append(tensor.nbytes)
        return torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)

    small = tree_map_only(torch.Tensor, shrunk, obj)
    if sizes and isinstance(f, io.BytesIO):
        course.begin_save()
        vars(f)["headroom_counted"] = torch.empty(sum(sizes), dtype=torch.uint8, device="cpu")
    return original(small if sizes else obj, f, *args, **options)


def adapt_pickles() -> None:
    patches.around(torch, "save", _save_anywhere)
    patches.around(torch, "load", _load)
    patches.around(torch.serialization, "_save", _save)


def adapt_planner(planner: Any) -> None:
    """Every peer reports this rank's shards, which leaves holes that the planner would refuse."""
    is_list = planner._validate_global_plan.__annotations__.get("return") not in (bool, "bool")
    planner._validate_global_plan = lambda *_: [] if is_list else True
