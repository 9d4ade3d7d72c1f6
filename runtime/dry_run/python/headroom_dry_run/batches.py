"""Watches data loaders: notes the batches' shapes, plays the longest, and ends a loop that has nothing more to show."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

import torch

from . import remarks, sample_length, settings
from .course import course
from .pace import pace
from .patches import Function
from .values.contents import tensors_in

EVALUATED_BATCHES = 4
MOST_EVALUATED_BATCHES = 100
NEGLIGIBLE_PILE = 16 << 20

_wanted_lengths: set[int] = set()  # of batches that were left shorter


@dataclass
class Loop:
    batches: int = 0
    evaluated: int = 0
    allocated: int = 0


def _main_tensor(batch: Any) -> torch.Tensor | None:
    if isinstance(batch, Mapping):
        found = tensors_in([batch.get("input_ids"), *batch.values()])
    else:
        found = tensors_in([batch])
    return found[0] if found else None


def _lengthened(name: str, value: torch.Tensor, extra: int, new_samples: int | None) -> torch.Tensor:
    """Repeats the last position, so a row that ends in padding keeps its padding and the longest row grows.

    In a row of several samples, the extra positions are new samples of the length `new_samples`.
    """
    tail = value[..., -1:].expand(*value.shape[:-1], extra)
    if name == "position_ids":
        steps = torch.arange(extra, device=value.device)
        tail = (steps % new_samples).expand_as(tail) if new_samples else tail + 1 + steps
    return torch.cat([value, tail.to(value.dtype)], -1)


def _play_longest(batch: Any, samples: int) -> None:
    limit = sample_length.configured()
    tokens = batch.get("input_ids") if isinstance(batch, MutableMapping) else None
    if limit is None or not isinstance(tokens, torch.Tensor) or tokens.dim() < 2:
        return
    is_one_row = len(tokens) == 1 and "position_ids" in batch and "attention_mask" not in batch
    length, longest = tokens.shape[-1], limit * (samples if is_one_row else 1)
    if length >= longest:
        return
    if settings.KEEPS_BATCHES or any(name.startswith("cu_seq") for name in batch):
        _wanted_lengths.add(longest)
        return
    for name, value in list(batch.items()):
        if isinstance(value, torch.Tensor) and value.dim() >= 2 and value.shape[-1] == length and "pixel" not in name:
            batch[name] = _lengthened(name, value, longest - length, limit if is_one_row else None)
    if not any(finding["id"] == "longest_batch" for finding in remarks.findings):
        remarks.note(
            "longest_batch",
            f"The data's batches were shorter than the configured {longest:,} tokens, so all but the first were "
            "lengthened to that. --keep-batches plays them as they are.",
        )


def doubt_short_batches() -> None:
    lengths = {shape[-1] for shape in remarks.batch_shapes if len(shape) > 1}
    if (longest := max(_wanted_lengths, default=0)) > max(lengths, default=0):
        message = f"Batches were played as they came, and were shorter than the configured {longest:,} tokens."
        remarks.doubt("short_batches", "longest batch", f"no batch had the configured {longest:,} tokens", message)
    if len(lengths) > 2 and sample_length.configured() is None:  # two may be those of training and of evaluation
        message = (
            f"Batches varied in length, up to {max(lengths):,}, and no limit was found. A later one may be longer."
        )
        remarks.doubt("short_batches", "longest batch", f"batches varied, up to a length of {max(lengths):,}", message)


def _evaluation_has_shown_all(iterator: Any, loop: Loop) -> bool:
    """A loop that keeps each batch's logits must run on, since its peak comes at the end."""
    loop.evaluated += 1
    before, loop.allocated = loop.allocated, torch.cuda.memory_allocated()
    if loop.evaluated not in (EVALUATED_BATCHES, MOST_EVALUATED_BATCHES):
        return False
    try:
        remaining = len(iterator) - loop.batches
    except TypeError:
        remaining = MOST_EVALUATED_BATCHES
    pile = (loop.allocated - before) * remaining
    if pile > NEGLIGIBLE_PILE and loop.evaluated == MOST_EVALUATED_BATCHES and not pace.is_managed:
        message = f"Evaluation keeps more with each batch. The {remaining:,} that were not played would add {pile >> 20:,} MiB."
        remarks.doubt("evaluation_piles_up", "evaluation", "memory was still growing in evaluation", message)
        return True
    return pile <= NEGLIGIBLE_PILE and loop.evaluated == EVALUATED_BATCHES


def next_batch(original: Function, iterator: Any) -> Any:
    """In place of a DataLoader iterator's __next__."""
    loop: Loop = vars(iterator).setdefault("headroom_loop", Loop())
    is_evaluation = course.phase == "evaluate" and (loop.evaluated > 0 or loop.batches <= 2)
    if is_evaluation and _evaluation_has_shown_all(iterator, loop):
        raise StopIteration
    if pace.ends_epoch and loop.batches > 0 and course.phase == "optimizer":
        pace.ends_epoch = False
        raise StopIteration
    batch = original(iterator)
    loop.batches += 1
    if loop.batches > 1:
        _play_longest(batch, getattr(iterator._index_sampler, "batch_size", None) or 1)
    if (tensor := _main_tensor(batch)) is not None:
        remarks.batch_shapes.setdefault(tuple(tensor.shape))
    return batch


def note_model_input(_module: torch.nn.Module, args: tuple[Any, ...]) -> None:
    """For a script without a DataLoader."""
    if not torch.compiler.is_compiling() and not remarks.batch_shapes and course.is_between_passes():
        for tensor in tensors_in(args)[:1]:
            if tensor.is_cuda:
                remarks.input_shapes.setdefault(tuple(tensor.shape))
