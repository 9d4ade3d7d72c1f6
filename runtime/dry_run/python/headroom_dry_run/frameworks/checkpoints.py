"""Loads and saves checkpoints without their weights. safetensors_files.py does the same for that format."""

from __future__ import annotations

import copy
import glob
import os
import zipfile
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .. import null_gpu, patches, remarks
from ..course import course
from ..patches import Function
from ..values.contents import MOST_FLOATS_ON_HOST
from . import safetensors_files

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


def adapt_pickles() -> None:
    patches.around(torch, "load", _load)
    patches.around(torch.serialization, "_save", _save)


def adapt_planner(planner: Any) -> None:
    """Every peer reports this rank's shards, which leaves holes that the planner would refuse."""
    is_list = planner._validate_global_plan.__annotations__.get("return") not in (bool, "bool")
    planner._validate_global_plan = lambda *_: [] if is_list else True


def _supply_header(model_class: Any, name: Any, options: dict[str, Any]) -> None:
    """For a model of which only the config is at hand: the header that its own checkpoint would have."""
    from transformers.utils import cached_file

    hub = {key: options[key] for key in ("cache_dir", "revision", "subfolder", "token") if options.get(key)}
    try:
        config_file = cached_file(str(name), "config.json", **hub)
    except OSError:
        return
    folder = os.path.dirname(config_file or "")
    weights = [path for kind in ("safetensors", "bin", "gguf") for path in glob.glob(f"{glob.escape(folder)}/*.{kind}*")]
    if not config_file or any(map(os.path.getsize, weights)) or options.get("state_dict") is not None:
        return
    if not os.path.isdir(name):
        lenient = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
        if any(cached_file(name, f"model.safetensors{end}", **hub, **lenient) for end in ("", ".index.json")):
            return
    saved = model_class.config_class.from_pretrained(folder)
    config = copy.deepcopy(saved)
    config._attn_implementation = "eager"
    with torch.device("meta"):
        model = model_class(config)
    kind = getattr(saved, "dtype", None) or getattr(saved, "torch_dtype", None) or torch.float32
    tied = {key for key, _ in model.named_parameters(remove_duplicate=False)} - {key for key, _ in model.named_parameters()}
    tensors = {
        key: tensor.to(kind) if tensor.is_floating_point() else tensor
        for key, tensor in model.state_dict().items()
        if key not in tied
    }
    safetensors_files.write_header(os.path.join(folder, "model.safetensors"), tensors, {"format": "pt"})
    options["local_files_only"] = True
    for absence in glob.glob(f"{glob.escape(folder)}/../../.no_exist/*/model.safetensors"):
        os.remove(absence)  # the hub's cache remembers what it did not find
    remarks.note("header_from_config", f"{name} has no tensor headers at hand, so they were derived from its config.")


def adapt_transformers(modeling: Any) -> None:
    original = modeling.PreTrainedModel.from_pretrained.__func__

    def from_pretrained(model_class: Any, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        if pretrained_model_name_or_path is not None:
            _supply_header(model_class, pretrained_model_name_or_path, options)
        return original(model_class, pretrained_model_name_or_path, *args, **options)

    from_pretrained.__doc__ = original.__doc__
    modeling.PreTrainedModel.from_pretrained = classmethod(from_pretrained)
