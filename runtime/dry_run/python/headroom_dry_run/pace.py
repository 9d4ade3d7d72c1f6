"""Decides when a loop of the user's own has shown enough, and brings its evaluation and saving forward."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from . import call_sites, remarks, report, settings, unplayed
from .course import course

_INTERVAL = re.compile(
    r"(eval|val|valid|validation|test|save|ckpt|checkpoint).*(interval|every|freq|_steps)", re.IGNORECASE
)
_EVALUATION_LENGTH = re.compile(r"(eval|val)_(iters|batches)$")
SPARE_STEPS = 3  # for a script that evaluates or saves only after some epochs
MOST_STEPS_FOR_AN_OPTIMIZER = 24  # to wait for one that steps only now and then, as a GAN's may
MOST_PASSES_WITHOUT_UPDATE = 4096
MOST_PASSES_AFTER_TRAINING = 64


def _namespaces(value: Any, path: str, depth: int) -> Iterator[tuple[dict[str, Any], str]]:
    """An object's attributes and those of the settings that it holds, such as `args` or `self.checkpointer`."""
    names = value if type(value) is dict else getattr(value, "__dict__", None)
    if type(names) is not dict or callable(value) or isinstance(value, type(re)):
        return
    yield names, path
    for name, inner in list(names.items()) if depth > 0 and len(names) < 1000 else ():
        if isinstance(name, str) and not name.startswith("_"):
            yield from _namespaces(inner, name, depth - 1)


def _lower_settings(pattern: re.Pattern[str], to: int) -> list[tuple[dict[str, Any], str, int]]:
    """Lowers the script's whole numbers whose names match. Returns what they were."""
    changed = []
    for frame in call_sites.user_frames():
        for scope in (frame.f_globals, frame.f_locals):
            nested = [each for name, value in list(scope.items()) for each in _namespaces(value, name, 2)]
            for names, path in [(scope, ""), *nested]:
                for name, value in list(names.items()):
                    if type(value) is int and value > to and pattern.search(f"{path}_{name}"[-len(str(name)) - 16 :]):
                        changed.append((names, name, value))
                        names[name] = to
        if hasattr(ctypes.pythonapi, "PyFrame_LocalsToFast"):  # before Python 3.13, f_locals is a copy
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
    return changed


class Pace:
    def __init__(self) -> None:
        self.is_managed = False  # by a framework's trainer, which is told when to evaluate, save and stop
        self.has_finished_training = False
        self.was_cut_short = False  # training or a loader was ended early, and the script has not trained since
        self.ends_epoch = False
        self._source = ""
        self._due_since: int | None = None  # the update from which evaluation and saving are brought forward
        self._intervals: list[tuple[dict[str, Any], str, int]] = []
        self._has_shortened_evaluation = False

    def after_update(self) -> None:
        if self.is_managed:
            return
        self._source = self._source or call_sites.user_source(is_whole=True)
        lacks_stages = bool(unplayed.stages(self._source))
        for names, name, value in () if lacks_stages else self._intervals:
            names[name] = value
        # An epoch that ended early might never come to the step at which another optimizer begins.
        is_due = course.most_updates() >= settings.STEPS - 1 and not unplayed.idle_optimizers()
        if is_due and self._due_since is None:
            self._due_since = course.most_updates()
            self._intervals = _lower_settings(_INTERVAL, 1)
        self.ends_epoch = is_due and lacks_stages

    def before_pass(self) -> None:
        if self.is_managed:
            return
        if course.phase == "evaluate" and not self._has_shortened_evaluation:
            self._has_shortened_evaluation = True
            _lower_settings(_EVALUATION_LENGTH, 2)
        if self.has_finished_training and course.passes > MOST_PASSES_AFTER_TRAINING:
            remarks.note("rest_not_played", "The script kept calling the model after training, and was stopped there.")
            report.stop()
        if course.passes > MOST_PASSES_WITHOUT_UPDATE:
            self.stop()
        if course.phase == "forward":
            self.was_cut_short = False
        if course.phase == "forward" and not self.has_finished_training and self._has_shown_all():
            self.stop()

    def _has_shown_all(self) -> bool:
        if self._due_since is None or course.steps < 2:
            return course.most_updates() >= settings.STEPS + MOST_STEPS_FOR_AN_OPTIMIZER
        return course.most_updates() > self._due_since + (SPARE_STEPS if unplayed.stages(self._source) else 0)

    def stop(self) -> None:
        unplayed.doubt_all(self._source)
        report.stop()


pace = Pace()
