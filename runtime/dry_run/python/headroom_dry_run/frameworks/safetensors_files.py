"""Reads and writes safetensors files without their weights. A file that has only its header reads like a whole one."""

from __future__ import annotations

import ctypes
import json
import math
import os
import struct
from typing import Any

from .. import null_gpu, patches
from ..patches import Function

TYPES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "I64": "int64",
    "I32": "int32",
    "I16": "int16",
    "I8": "int8",
    "U8": "uint8",
    "U16": "uint16",
    "U32": "uint32",
    "U64": "uint64",
    "BOOL": "bool",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
}
LARGEST_HEADER = 100_000_000  # the format's own limit
LARGEST_READ = 1 << 18  # of a tensor that may be a weight


class Slice:
    def __init__(self, reader: Reader, name: str) -> None:
        self.reader, self.name = reader, name

    def get_shape(self) -> list[int]:
        return list(self.reader.entries[self.name]["shape"])

    def get_dtype(self) -> str:
        return str(self.reader.entries[self.name]["dtype"])

    def __getitem__(self, index: Any) -> Any:
        return self.reader.on_host(self.name)[index].contiguous().to(self.reader.device)


class Reader:
    """In place of safetensors.safe_open."""

    def __init__(self, path: str, header: dict[str, Any], start: int, device: Any) -> None:
        self.path, self.start = path, start
        self.device = f"cuda:{device}" if isinstance(device, int) else device
        self.notes = header.pop("__metadata__", None)
        self.entries = header

    def __enter__(self) -> Reader:  # noqa: PYI034
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def keys(self) -> list[str]:
        return sorted(self.entries)

    def offset_keys(self) -> list[str]:
        return sorted(self.entries, key=lambda name: self.entries[name]["data_offsets"])

    def metadata(self) -> Any:
        return self.notes

    def on_host(self, name: str) -> Any:
        import torch

        entry = self.entries[name]
        kind = getattr(torch, TYPES[entry["dtype"]])
        begin, end = entry["data_offsets"]
        if begin == end:
            return torch.empty(entry["shape"], dtype=kind, device="cpu")
        is_data = entry["dtype"] in ("I64", "BOOL", "U16", "I16") or (entry["dtype"] == "I32" and "ids" in name)
        data: Any = null_gpu.mapped_nothing(end - begin)
        if end - begin <= LARGEST_READ or is_data:
            with open(self.path, "rb") as file:
                file.seek(self.start + begin)
                file.readinto(data)
        return torch.frombuffer(data, dtype=kind).reshape(entry["shape"]).detach()

    def get_tensor(self, name: str) -> Any:
        return self.on_host(name).to(self.device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}

    def get_slice(self, name: str) -> Slice:
        return Slice(self, name)


def adapt_reader(safetensors: Any) -> None:
    real = safetensors.safe_open

    class Opener(type):
        def __call__(cls, filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
            with open(filename, "rb") as file:
                size = int.from_bytes(file.read(8), "little")
                text = file.read(size) if size <= LARGEST_HEADER else b""
            if framework not in ("pt", "torch", "pytorch") or not text.startswith(b"{"):
                return real(filename, framework, device, **options)
            return Reader(os.fspath(filename), json.loads(text), 8 + size, device)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, (Reader, real))

    safetensors.safe_open = Opener("safe_open", (), {})


def write_header(path: Any, tensors: dict[str, Any], metadata: dict[str, str] | None) -> dict[str, int]:
    """Writes a file that ends after its header. Returns where each tensor's bytes would begin."""
    codes = {f"torch.{name}": code for code, name in TYPES.items()}
    header: dict[str, Any] = {}
    end = 0
    for name, tensor in tensors.items():
        begin, end = end, end + math.prod(tensor.shape) * tensor.element_size()
        header[name] = {"dtype": codes[str(tensor.dtype)], "shape": list(tensor.shape), "data_offsets": [begin, end]}
    text = json.dumps({"__metadata__": metadata, **header} if metadata else header).encode()
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
    return {name: 8 + len(text) + entry["data_offsets"][0] for name, entry in header.items()}


def _save_file(_original: Function, tensors: dict[str, Any], filename: Any, metadata: Any = None, **_: Any) -> None:
    from ..course import course
    from ..values.contents import is_hollow

    course.begin_save()
    copies = {name: tensor.detach().cpu() for name, tensor in tensors.items()}  # the real one holds them all too
    starts = write_header(filename, copies, metadata)
    with open(filename, "r+b") as file:
        for name, tensor in copies.items():
            if not is_hollow(tensor):
                values = tensor.contiguous()
                file.seek(starts[name])
                file.write(ctypes.string_at(values.data_ptr(), values.nbytes))


def adapt_writer(module: Any) -> None:
    patches.around(module, "save_file", _save_file)
