"""When each partition of a topic had committed records arrive."""

import itertools
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .child import Child
from .errors import BenchError
from .workload import PARTITIONS

PATIENCE_SECONDS = 180
POLL_SECONDS = 0.05


class Pulse:
    """Its times are those of `time.monotonic`."""

    def __init__(self, reader: Child) -> None:
        self._reader = reader
        self._arrivals: list[list[float]] = [[] for _ in range(PARTITIONS)]

    def follow(self) -> None:
        for line in self._reader.lines():
            partition, microseconds = map(int, line.split())
            self._arrivals[partition].append(microseconds / 1e6)

    def await_output(self, since: float) -> float:
        """Returns the time by which every partition had an arrival after `since`."""
        self.wait_until("output on every partition", lambda: min(self._latest()) > since)
        return max(next(t for t in times if t > since) for times in self._arrivals)

    def await_silence(self, seconds: float) -> None:
        self.wait_until("output to end", lambda: max(self._latest()) < time.monotonic() - seconds)

    def longest_gap(self, since: float) -> float:
        """The longest silence of any one partition, of those between `since` and now."""
        self.await_output(time.monotonic())
        return max(
            later - earlier
            for times in self._arrivals
            for earlier, later in itertools.pairwise(times)
            if later > since
        )

    def wait_until(self, goal: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self._reader.require_running()
            if time.monotonic() > deadline:
                raise BenchError(f"waited {PATIENCE_SECONDS} s in vain for {goal}")
            time.sleep(POLL_SECONDS)

    def _latest(self) -> list[float]:
        return [times[-1] if times else 0 for times in self._arrivals]


@contextmanager
def pulse_of(reader: Child) -> Iterator[Pulse]:
    """`reader` is a `payments pulse`, which ends with the block."""
    reader.expect_line("watching")
    pulse = Pulse(reader)
    follower = threading.Thread(target=pulse.follow)
    follower.start()
    try:
        yield pulse
    finally:
        reader.send(signal.SIGKILL)
        follower.join()
