"""Two processes that share a job's partitions, each the other's standby."""

import re
import signal
import time
from contextlib import ExitStack
from dataclasses import replace

from .arena import Arena
from .child import Child
from .contestant import Contestant, Job
from .pulse import Pulse
from .workload import PARTITIONS

MEMBERS = ("first", "second")
ROLE = re.compile(r"balances/(\d+): (running|warm standby|released)")
# A move that follows from a standby's becoming warm begins well within this.
STEADY_SECONDS = 1.0


class Pair:
    def __init__(self, arena: Arena, contestant: Contestant, job: Job, cleanup: ExitStack) -> None:
        self._arena = arena
        self._contestant = contestant
        self._job = job
        self._cleanup = cleanup
        self._working: dict[str, Child] = {}
        self._frozen: dict[str, Child] = {}

    def start(self, member: str) -> None:
        job = replace(self._job, folder=self._job.folder / member)
        job.folder.mkdir(exist_ok=True)
        self._working[member] = self._cleanup.enter_context(
            self._arena.start(self._contestant, job)
        )

    def stop(self, member: str) -> None:
        self._arena.stop(self._contestant, self._working.pop(member))

    def kill(self, member: str) -> None:
        self._working.pop(member).kill()

    def freeze(self, member: str) -> None:
        self._frozen[member] = self._working.pop(member)
        self._frozen[member].send(signal.SIGSTOP)

    def thaw(self, member: str) -> None:
        self._working[member] = self._frozen.pop(member)
        self._working[member].send(signal.SIGCONT)

    def busiest(self) -> str:
        return max(self._working, key=lambda member: self._roles(member).count("running"))

    def settle(self, pulse: Pulse) -> None:
        """Waits until each partition steadily has one owner, and is warm in any other process."""
        wanted = ["running", "warm standby"][: len(self._working)]
        last_roles: list[list[str]] = []
        last_change = time.monotonic()

        def settled() -> bool:
            nonlocal last_roles, last_change
            roles = [self._roles(member) for member in self._working]
            if roles != last_roles:
                last_roles, last_change = roles, time.monotonic()
            return time.monotonic() - last_change > STEADY_SECONDS and all(
                sorted(of_partition) == wanted for of_partition in zip(*roles, strict=True)
            )

        pulse.wait_until(f"each partition to be {' and '.join(wanted)}", settled)

    def _roles(self, member: str) -> list[str]:
        child = self._working[member]
        child.require_running()
        latest = dict(ROLE.findall(child.log()))
        return [latest.get(str(partition), "released") for partition in range(PARTITIONS)]
