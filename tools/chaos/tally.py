"""Counts the faults that hit, and tells of them."""

import threading
from collections.abc import Sequence
from datetime import UTC, datetime

from .output import Output
from .schedule import KINDS, Fault


class Tally:
    def __init__(self, planned: int) -> None:
        self.history: list[str] = []
        self._planned = planned
        self._lock = threading.Lock()
        self._recoveries: dict[str, list[float]] = {kind.name: [] for kind in KINDS}

    def hits(self) -> int:
        return sum(map(len, self._recoveries.values()))

    def note_aim(self, fault: Fault) -> None:
        self._record(f'aiming "{fault.kind.name}" at {fault.team}/{fault.partition}')

    def note_hit(self, fault: Fault, victim: str, recovery_seconds: float) -> None:
        with self._lock:
            self._recoveries[fault.kind.name].append(recovery_seconds)
            line = self._record(f"{self.hits():>4}/{self._planned}  {fault.kind.name} ({victim})")
            print(line, flush=True)

    def print_summary(self, outputs: Sequence[Output]) -> None:
        print(f"\n{'Fault':<32}{'Hits':>5}  Longest from its end to new output")
        for name, recoveries in self._recoveries.items():
            if recoveries:
                print(f"{name:<32}{len(recoveries):>5}  {max(recoveries):>5.1f} s")
        gap = max(output.longest_gap for output in outputs)
        aborted = sum(output.aborted_transactions for output in outputs)
        print(f"\nThe longest that a partition committed nothing: {gap:.1f} s")
        print(f"Times that a partition's written output was aborted: {aborted}", flush=True)

    def _record(self, event: str) -> str:
        # In UTC, as piste's logs are.
        line = f"{datetime.now(UTC).time().isoformat('milliseconds')} {event}"
        self.history.append(line)
        return line
