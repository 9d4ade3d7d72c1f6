"""What the dry run has to say beside its figures. These become the trace's findings and its `unchecked` list."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .call_sites import Origin

MOST_OF_A_KIND = 5

findings: list[dict[str, Any]] = []
unchecked: dict[str, str] = {}
at_the_end: list[Callable[[], None]] = []  # these may add remarks once the whole run is known
# Sets that keep their order.
batch_shapes: dict[tuple[int, ...], None] = {}
input_shapes: dict[tuple[int, ...], None] = {}


def note(name: str, message: str, severity: str = "note", stops_the_run: bool = False) -> None:
    alike = [finding["message"] for finding in findings if finding["id"] == name]
    if message not in alike and len(alike) < MOST_OF_A_KIND:
        findings.append(
            {"id": name, "severity": severity, "message": message, "bytes": 0, "stops_the_run": stops_the_run}
        )


def withdraw(name: str) -> None:
    findings[:] = [finding for finding in findings if finding["id"] != name]


def doubt(name: str, subject: str, cause: str, message: str) -> None:
    """Qualifies the verdict: "Fits, SUBJECT not checked: ...; CAUSE"."""
    unchecked.setdefault(subject, cause)
    note(name, message, "warning")


def place_of(origin: Origin) -> str:
    return origin.inner.place() if origin.inner else "an unknown line"
