"""Lengthens batches to the configured limit, and doubts the verdict if the longest was not played."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

import torch

from . import remarks, sample_length, settings
from .course import course
from .values.contents import tensors_in

SHIFT = 2  # a loop may drop a token at each end to make its labels

_token_lengths: set[int] = set()  # of batches, and of whatever reached an embedding
_wanted_lengths: set[int] = set()
_noted_passes: set[int] = set()
_trained_shapes: set[tuple[int, ...]] = set()  # of one sample of each batch that was trained on


def _is_tokens(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dim() >= 2 and value.dtype in (torch.int64, torch.int32)


def _lengthened(name: Any, value: torch.Tensor, extra: int, new_samples: int | None) -> torch.Tensor:
    """Repeats the last position, so a row that ends in padding keeps its padding and the longest row grows.

    In a row of several samples, the extra positions are new samples of the length `new_samples`.
    """
    tail = value[..., -1:].expand(*value.shape[:-1], extra)
    if name == "position_ids":
        steps = torch.arange(extra, device=value.device)
        tail = (steps % new_samples).expand_as(tail) if new_samples else tail + 1 + steps
    return torch.cat([value, tail.to(value.dtype)], -1)


def _lengthen(parts: MutableMapping[Any, Any], tokens: torch.Tensor, samples: int, limit: int) -> None:
    is_one_row = len(tokens) == 1 and "position_ids" in parts and "attention_mask" not in parts
    length, longest = tokens.shape[-1], limit * (samples if is_one_row else 1)
    _wanted_lengths.add(longest)
    if (
        length + SHIFT * (0 in parts) >= longest
        or settings.KEEPS_BATCHES
        or any("cu_seq" in str(name) for name in parts)
    ):
        return
    for name, value in list(parts.items()):
        is_along = isinstance(value, torch.Tensor) and value.dim() >= 2 and value.shape[-1] == length
        if is_along and "pixel" not in str(name):
            parts[name] = _lengthened(name, value, longest - length, limit if is_one_row else None)
    if not any(finding["id"] == "longest_batch" for finding in remarks.findings):
        remarks.note(
            "longest_batch",
            f"The data's batches were shorter than the configured {longest:,} tokens, so all but the first were "
            "lengthened to that. --keep-batches plays them as they are.",
        )


def longest_like(batch: Any, samples: int) -> Any:
    """A batch is a mapping with input_ids, or a tuple or a list that begins with tokens."""
    limit = sample_length.configured()
    if limit is not None and isinstance(batch, MutableMapping) and _is_tokens(batch.get("input_ids")):
        _lengthen(batch, batch["input_ids"], samples, limit)
    elif limit is not None and type(batch) in (tuple, list) and batch and _is_tokens(batch[0]):
        parts = dict(enumerate(batch))
        _lengthen(parts, batch[0], samples, limit)
        return type(batch)(parts.values())
    return batch


def note_batch(tensor: torch.Tensor) -> None:
    remarks.batch_shapes.setdefault(tuple(tensor.shape))
    if _is_tokens(tensor):
        _token_lengths.add(tensor.shape[-1])
    if not course.is_evaluating():
        _trained_shapes.add(tuple(tensor.shape[1:]))


def note_model_input(module: torch.nn.Module, args: tuple[Any, ...]) -> None:
    """For a script that makes its batches without a DataLoader, or tokenizes them after it."""
    if torch.compiler.is_compiling() or remarks.batch_shapes:
        return
    is_embedding = isinstance(module, torch.nn.Embedding)
    for tensor in tensors_in(args)[:1] if is_embedding or course.is_between_passes() else ():
        if tensor.is_cuda and not is_embedding:
            remarks.input_shapes.setdefault(tuple(tensor.shape))
        # Only a pass's first tokens: a decoder's and those of positions may have other lengths.
        if _is_tokens(tensor) and torch.is_grad_enabled() and course.backward_passes not in _noted_passes:
            _noted_passes.add(course.backward_passes)
            remarks.input_shapes.setdefault(tuple(tensor.shape))
            _token_lengths.add(tensor.shape[-1])
            _trained_shapes.add(tuple(tensor.shape[1:]))


def doubt_short_batches() -> None:
    limit = sample_length.configured()
    if limit is not None and _token_lengths:
        longest = max([limit, *_wanted_lengths])
        if max(_token_lengths) + SHIFT < longest:
            message = f"Batches were played as they came, and were shorter than the configured {longest:,} tokens."
            remarks.doubt("short_batches", "longest batch", f"no batch had the configured {longest:,} tokens", message)
    elif len(_trained_shapes) > 1:
        message = "Batches varied in shape, and no limit on that was found. A later one may be larger."
        remarks.doubt("short_batches", "longest batch", "batches varied in shape, up to no known limit", message)
