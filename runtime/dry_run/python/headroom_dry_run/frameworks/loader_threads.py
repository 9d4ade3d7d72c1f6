"""transformers' threads that read a checkpoint ahead of the code that converts or quantises each tensor.

Reading takes no time here, so they would put the whole checkpoint on the GPU at once. Real ones are slower than what
follows them, and so are ahead by one tensor each.
"""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future
from typing import Any

from ..patches import Function


class PacedRead(Future[Any]):
    def __init__(self, readers: PacedReaders, turn: int) -> None:
        super().__init__()
        self.readers, self.turn = readers, turn

    def result(self, timeout: float | None = None) -> Any:
        self.readers.read_until(self.turn + self.readers.count)
        return super().result(timeout)


class PacedReaders:
    """In place of their ThreadPoolExecutor."""

    def __init__(self, max_workers: int) -> None:
        self.count = max_workers
        self._submitted = 0
        self._waiting: deque[tuple[PacedRead, Function]] = deque()

    def submit(self, function: Function, *args: Any, **options: Any) -> PacedRead:
        read = PacedRead(self, self._submitted)
        self._submitted += 1
        self._waiting.append((read, lambda: function(*args, **options)))
        return read

    def read_until(self, turn: int) -> None:
        while self._waiting and self._waiting[0][0].turn <= turn:
            read, job = self._waiting.popleft()
            read.set_result(job())

    def shutdown(self, *_: Any, **__: Any) -> None:
        self._waiting.clear()


def adapt(loading: Any) -> None:
    loading.ThreadPoolExecutor = PacedReaders
