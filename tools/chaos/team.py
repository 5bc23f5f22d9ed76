"""One app's processes and output, as the faults and the checks see them."""

import time
from collections.abc import Sequence

from demo.program import RunError

from .candidate import Candidate
from .outages import Outages
from .output import Output
from .waiting import DEADLINE_SECONDS, Waiter

# An owner is at work if a balance this recent is committed.
FRESH_SECONDS = 1.5


class Team:
    def __init__(
        self,
        candidates: Sequence[Candidate],
        outputs: Sequence[Output],
        waiter: Waiter,
        outages: Outages,
    ) -> None:
        self.candidates = candidates
        self.members = [candidate for candidate in candidates if not candidate.guest]
        self.outputs = outputs
        self.waiter = waiter
        self._outages = outages

    def owner(self, partition: int) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.epochs().get(partition, -1))

    def owns_any(self, candidate: Candidate) -> bool:
        return any(self.owner(partition) is candidate for partition in candidate.epochs())

    def start(self, *candidates: Candidate) -> None:
        with self._outages.held_off():
            for candidate in candidates:
                candidate.start()
            for candidate in candidates:
                self.waiter.until(f"{candidate.name} to start", candidate.has_joined)

    def stop(self, *candidates: Candidate) -> None:
        for candidate in candidates:
            candidate.terminate()
        self.waiter.until(
            f"{', '.join(candidate.name for candidate in candidates)} to stop",
            lambda: not any(candidate.program.running() for candidate in candidates),
        )
        for candidate in candidates:
            candidate.require_orderly_end()

    def await_working_owner(self, partition: int) -> Candidate:
        """Returns at a moment when a process is committing the partition's output."""
        output = self.outputs[partition]

        def working_owner() -> Candidate | None:
            owner, since = self.owner(partition), time.time()
            epoch = owner.epochs().get(partition)
            self.waiter.until(
                f"{output} to catch up",
                lambda: output.latest > max(since, time.time() - FRESH_SECONDS),
            )
            unchanged = self.owner(partition) is owner and owner.epochs().get(partition) == epoch
            return owner if unchanged and epoch is not None else None

        return self.waiter.until(f"a steady owner of {output}", working_owner)

    def await_successors(self, victim: Candidate) -> None:
        self.waiter.until(
            f"others to take the partitions of {victim.name}", lambda: not self.owns_any(victim)
        )

    def await_share(self, newcomer: Candidate) -> None:
        self.waiter.until(f"{newcomer.name} to get a partition", lambda: self.owns_any(newcomer))

    def await_progress(self) -> None:
        since = time.time()
        for output in self.outputs:
            output.await_balance(self.waiter, since)

    def require_health(self) -> None:
        for candidate in self.candidates:
            candidate.require_alive()
        for output in self.outputs:
            if output.gap() > DEADLINE_SECONDS:
                raise RunError(f"{output} has had no commit for {DEADLINE_SECONDS} s")
