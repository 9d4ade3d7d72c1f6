"""What a run that is stopped after its steady step may still have had to come."""

from __future__ import annotations

import os
import re

from . import call_sites, models, remarks, settings
from .course import course

_STAGES = {
    "evaluate": ("evaluation", re.compile(r"\.eval\(\)|\.evaluate\(|def validation_step")),
    "save": ("saving", re.compile(r"torch\.save\(|save_pretrained\(|save_file\(|\.save_state\(|save_checkpoint\(")),
}
_UNFREEZING = re.compile(
    r"\bif [^\n]*(epoch|step|iter)[^\n]*:(?:[^\n]*\n){0,4}?[^\n]*(requires_grad(_\((True)?\)| ?= ?True)|unfreez)"
)
_PROGRAM = re.compile(r"(?:^|[;&|\n]|\bdo\b)\s*(?:\w+=\S*\s+)*(?:python3?|torchrun|accelerate|deepspeed)\s")


def stages(source: str) -> list[str]:
    """Those that the script has code for, and that have not been seen since the optimizer made its state."""
    missing = [stage for stage in _STAGES if stage not in course.phases_after_a_step]
    return [stage for stage in missing if stage in course.phases_seen or _STAGES[stage][1].search(source)]


def idle_optimizers() -> int:
    """Those that have not stepped, and have weights that no other has updated."""
    if course.has_updated(0):  # they step inside the backward pass
        return 0
    owned = {
        id(each): {id(weight) for group in each.param_groups for weight in group["params"] if weight.requires_grad}
        for each in models.optimizers
    }
    updated = set().union(*(weights for optimizer, weights in owned.items() if course.has_updated(optimizer)))
    return sum(bool(weights) and not weights & updated for weights in owned.values())


def _shell_has_more() -> bool:
    """Whether a shell of the user's is running this program in a loop, or among others."""
    process = os.getppid()
    while process > 1:
        with open(f"/proc/{process}/cmdline", encoding="utf-8", errors="replace") as file:
            program, *words = file.read().split("\0")
        if os.path.basename(program) in ("bash", "sh") and words and not words[0].startswith(settings.KIT):
            text = words[1] if words[0] == "-c" else call_sites.source_of(words[0])
            if len(_PROGRAM.findall(text)) > 1 or re.search(r"\bfor \w+ in\b", text):
                return True
        with open(f"/proc/{process}/stat", encoding="utf-8", errors="replace") as file:
            process = int(file.read().rpartition(")")[2].split()[1])
    return False


def doubt_all(source: str) -> None:
    for stage in stages(source):
        word = _STAGES[stage][0]
        message = f"The script has code for {word}, which it had not reached after {course.steps} steps."
        remarks.doubt("stage_not_reached", word, f"the dry run did not reach {word}", message)
    if idle_optimizers():
        message = f"An optimizer had not stepped after {course.most_updates()} steps, so its state is not counted."
        remarks.doubt("rest_not_played", "later steps", "an optimizer had not stepped yet", message)
    if _UNFREEZING.search(source):
        message = "The script may unfreeze weights later, which then need gradients and optimizer state."
        remarks.doubt("rest_not_played", "later steps", "the script may unfreeze weights later", message)
    if _shell_has_more():
        message = "The command runs several programs, and those after the first that trained were not played."
        remarks.doubt("rest_not_played", "later programs", "only the first program that trained was played", message)
    remarks.note("stopped", f"The script was stopped in {call_sites.here().describe('its loop')}.")
