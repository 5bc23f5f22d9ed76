"""Waits that have a deadline, and that end when the run does."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from demo.program import RunError

# Several faults can overlap, on a machine that is busy with other work.
DEADLINE_SECONDS = 90
POLL_SECONDS = 0.02

T = TypeVar("T")


class CancelledError(Exception):
    """The run is over, for a reason that another thread reports."""


class Waiter:
    def __init__(self) -> None:
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise CancelledError

    def until(self, goal: str, find: Callable[[], T | None], every: float = POLL_SECONDS) -> T:
        """Returns the first result of `find` that counts as true."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not (found := find()):
            if time.monotonic() > deadline:
                raise RunError(f"waited {DEADLINE_SECONDS} s in vain for {goal}")
            self.sleep(every)
        return found
