"""transformers' Trainer, and so TRL, LLaMA-Factory and axolotl: a few steps, with an evaluation and a save among them."""

from __future__ import annotations

import collections
from typing import Any

import torch
from torch.utils._pytree import tree_map

from .. import patches, remarks, sample_length, settings
from ..course import course
from ..pace import pace
from ..patches import Function
from . import data_sets

PLAYED_EVALUATION_BATCHES = 2
LARGEST_SCORED_PREDICTIONS = 64 << 20


def _train(original: Function, trainer: Any, *args: Any, **options: Any) -> Any:
    course.adopt(trainer.model, is_trained=True)
    course.begin_setup()
    for name in sample_length.NAMES:
        sample_length.note(getattr(trainer.args, name, None))
    if data_sets.made_up:  # an epoch of made-up samples says nothing of the run's length
        trainer.args.max_steps = max(trainer.args.max_steps, settings.STEPS + 1)
    pace.is_managed = True
    try:
        result = original(trainer, *args, **options)
        pace.was_cut_short = trainer.state.global_step < trainer.state.max_steps
        return result
    finally:
        pace.is_managed, pace.has_finished_training = False, True
        course.passes = 0


def _step_ends(original: Function, handler: Any, args: Any, state: Any, control: Any, **options: Any) -> Any:
    """The last step comes after the evaluation and the save, to show what they leave behind."""
    control = original(handler, args, state, control, **options)
    steps = vars(handler)["headroom_steps"] = vars(handler).get("headroom_steps", 0) + 1
    evaluates = getattr(args, "eval_strategy", None) or getattr(args, "evaluation_strategy", "no")
    is_due = steps == settings.STEPS - 1
    control.should_evaluate = is_due and evaluates != "no"
    control.should_save = is_due and args.save_strategy != "no"
    if steps >= settings.STEPS:
        control.should_training_stop = True
        vars(handler)["headroom_steps"] = 0
    vars(handler)["headroom_has_shown_all"] = steps >= settings.STEPS - 1
    return control


def _epoch_ends(original: Function, handler: Any, *args: Any, **options: Any) -> Any:
    control = original(handler, *args, **options)
    if vars(handler).get("headroom_has_shown_all"):
        control.should_evaluate = control.should_save = False
    return control


def _shape_of(value: Any) -> Any:
    return (value.device, torch.empty_like(value, device="meta")) if isinstance(value, torch.Tensor) else (None, value)


class EvaluationShortcut:
    """Plays the first batches and the last. For those between it only allocates what the model would return."""

    def __init__(self, real: Function, batches: int) -> None:
        self.real, self.batches = real, batches
        self.count = 0
        self.shapes: list[Any] = []
        self.layout: Any = None

    def __call__(self, *args: Any, **options: Any) -> Any:
        self.count += 1
        if self.count <= PLAYED_EVALUATION_BATCHES or self.count == self.batches:
            result = self.real(*args, **options)
            leaves, self.layout = torch.utils._pytree.tree_flatten(result)
            self.shapes = [_shape_of(leaf) for leaf in leaves]
            return result
        leaves = [each if device is None else torch.empty_like(each, device=device) for device, each in self.shapes]
        return torch.utils._pytree.tree_unflatten(leaves, self.layout)


def _metrics_within_reach(real: Function) -> Function:
    """NumPy would really work through gigabytes of logits that were never computed."""

    def compute(predictions: Any, **options: Any) -> Any:
        sizes: list[int] = []
        tree_map(lambda array: sizes.append(getattr(array, "nbytes", 0)), predictions.predictions)
        if sum(sizes) <= LARGEST_SCORED_PREDICTIONS:
            return real(predictions, **options)
        remarks.note("metrics_skipped", "compute_metrics was not called, as its predictions were large and made up.")
        return collections.defaultdict(float)

    return compute


def _evaluate(original: Function, trainer: Any, dataloader: Any, *args: Any, **options: Any) -> Any:
    try:
        batches = len(dataloader)
    except TypeError:
        batches = 0
    metrics, was_managed = trainer.compute_metrics, pace.is_managed
    trainer.prediction_step = EvaluationShortcut(trainer.prediction_step, batches)
    trainer.compute_metrics = metrics and _metrics_within_reach(metrics)
    pace.is_managed = True
    try:
        with course.stage("evaluate"):
            output = original(trainer, dataloader, *args, **options)
    finally:
        del trainer.prediction_step
        trainer.compute_metrics, pace.is_managed = metrics, was_managed
        course.passes = 0
    if best := trainer.args.metric_for_best_model:
        output.metrics.setdefault(best if best.startswith("eval_") else f"eval_{best}", 0.0)
    return output


def _save(original: Function, *args: Any, **options: Any) -> Any:
    with course.stage("save"):
        return original(*args, **options)


def adapt(module: Any) -> None:
    patches.around(module.Trainer, "train", _train)
    patches.around(module.Trainer, "evaluation_loop", _evaluate)
    patches.around(module.CallbackHandler, "on_step_end", _step_ends)
    patches.around(module.CallbackHandler, "on_epoch_end", _epoch_ends)
    for name in ("_save_checkpoint", "save_model"):
        patches.around(module.Trainer, name, _save)
    for name in ("init_hf_repo", "push_to_hub", "_push_from_checkpoint"):
        patches.around(module.Trainer, name, patches.skip)
