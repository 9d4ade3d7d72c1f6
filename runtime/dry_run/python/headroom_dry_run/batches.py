"""Watches data loaders, and ends a loop that has nothing more to show."""

from __future__ import annotations

import dis
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from . import call_sites, longest_batch, remarks
from .course import course
from .frameworks import data_sets
from .pace import pace
from .patches import Function
from .values.contents import tensors_in

EVALUATED_BATCHES = 4
MOST_EVALUATED_BATCHES = 100
NEGLIGIBLE_PILE = 16 << 20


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
        message = f"Evaluation keeps more with each batch. The {remaining:,} that were not played"
        message += f" would add {pile >> 20:,} MiB."
        remarks.doubt("evaluation_piles_up", "evaluation", "memory was still growing in evaluation", message)
        return True
    # Before training has been seen, a script that failed for want of the rest would leave no figures.
    is_safe = course.steps > 0 or loop.evaluated == MOST_EVALUATED_BATCHES or pace.is_managed
    return pile <= NEGLIGIBLE_PILE and is_safe


def _caller_expects_an_end() -> bool:
    """A `for` loop does, and so does a library. The user's own next() may not."""
    outer = (each for each in call_sites.frames() if not each.f_code.co_filename.startswith(call_sites.PACKAGE))
    caller = next(each for each in outer if each.f_code.co_name != "__next__")  # those only pass the end on
    is_users = call_sites.owner_of(caller.f_code.co_filename) is call_sites.Owner.USER
    return not is_users or caller.f_code.co_code[caller.f_lasti] == dis.opmap["FOR_ITER"]


def _doubt_too_few_samples(iterator: Any, samples: int) -> None:
    rows = getattr(iterator._dataset, "num_rows", None)
    if data_sets.made_up and isinstance(rows, int) and rows < samples and not course.is_evaluating():
        message = f"The made-up data has {rows:,} samples, too few for a batch of {samples:,}."
        remarks.doubt("short_batches", "longest batch", f"no batch had {samples:,} samples", message)


def next_batch(original: Function, iterator: Any) -> Any:
    """In place of a DataLoader iterator's __next__."""
    loop: Loop = vars(iterator).setdefault("headroom_loop", Loop())
    is_evaluation = course.phase == "evaluate" and (loop.evaluated > 0 or loop.batches <= 2)
    ends_evaluation = is_evaluation and _evaluation_has_shown_all(iterator, loop)
    ends_epoch = pace.ends_epoch and loop.batches > 0 and course.phase == "optimizer"
    if (ends_evaluation or ends_epoch) and _caller_expects_an_end():
        pace.ends_epoch = pace.ends_epoch and not ends_epoch
        pace.was_cut_short = not pace.is_managed and course.most_updates() > 1
        raise StopIteration
    batch = original(iterator)
    loop.batches += 1
    samples = getattr(iterator._index_sampler, "batch_size", None) or 1
    if loop.batches > 1:
        batch = longest_batch.longest_like(batch, samples)
    else:
        _doubt_too_few_samples(iterator, samples)
    if (tensor := _main_tensor(batch)) is not None:
        longest_batch.note_batch(tensor)
    return batch
