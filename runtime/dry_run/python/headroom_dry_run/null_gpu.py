"""The null GPU's own calls; see runtime/null_gpu/notes.cpp."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple


class Action(IntEnum):
    ALLOCATE = 0
    RELEASE = 1
    PIN = 2


class Kind(IntEnum):
    PAGEABLE = 1
    PINNED = 2
    MANAGED = 3


class HostEvent(NamedTuple):
    action: int
    address: int
    size: int
    kind: int


# PyDLL keeps the interpreter's lock, which makes these short calls cheap and keeps their order.
_library = ctypes.PyDLL("libcuda.so.1")
_library.headroomDevicesUsed.restype = ctypes.c_uint64
_library.headroomUnanswered.restype = ctypes.c_char_p
_library.headroomMapNothing.argtypes = [ctypes.c_size_t]
_library.headroomMapNothing.restype = ctypes.c_void_p
_library.headroomIsHollow.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_library.headroomIsHollow.restype = ctypes.c_bool
_library.headroomIsWorkspace.argtypes = [ctypes.c_void_p]
_library.headroomIsWorkspace.restype = ctypes.c_bool

_EVENTS_AT_ONCE = 256
_events = (ctypes.c_int64 * (4 * _EVENTS_AT_ONCE))()
_listeners: list[object] = []

is_hollow: Callable[[int, int], bool] = _library.headroomIsHollow
is_workspace: Callable[[int], bool] = _library.headroomIsWorkspace


def listen_to_host(listener: Callable[[int], None] | None) -> None:
    _listeners.append(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(listener) if listener else None)
    _library.headroomListenToHost(_listeners[-1])


def take_host_events() -> list[HostEvent]:
    taken: list[HostEvent] = []
    while count := _library.headroomTakeHostEvents(_events, _EVENTS_AT_ONCE):
        taken += [HostEvent(*_events[start : start + 4]) for start in range(0, 4 * count, 4)]
    return taken


def turns() -> tuple[int, int]:
    """CUDA events are numbered as they are recorded. Gives the last one, and the latest that the host has waited for."""
    recorded, awaited = ctypes.c_uint64(), ctypes.c_uint64()
    _library.headroomTurns(ctypes.byref(recorded), ctypes.byref(awaited))
    return recorded.value, awaited.value


def devices_used() -> list[int]:
    bits = _library.headroomDevicesUsed()
    return [device for device in range(bits.bit_length()) if bits >> device & 1]


def unanswered_calls() -> list[str]:
    return list(_library.headroomUnanswered().decode().splitlines())


def mapped_nothing(size: int) -> ctypes.Array[ctypes.c_char]:
    """Stands for the pages of a mapped file: it reads as zeros, and is not counted."""
    return (ctypes.c_char * size).from_address(_library.headroomMapNothing(size))
