"""Carries out a schedule, its lanes side by side, while watching the system's health."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from random import Random

from demo.program import Program, RunError

from .schedule import Fault
from .system import System
from .tally import Tally

HEALTH_CHECK_SECONDS = 0.2
# A fault misses when another has just taken its target away.
ATTEMPTS = 10


class Campaign:
    def __init__(self, system: System, schedule: Sequence[Fault], tally: Tally) -> None:
        self._system = system
        self._schedule = schedule
        self._tally = tally
        self._begun = [threading.Event() for _ in schedule]

    def carry_out(self, loads: Sequence[Program]) -> None:
        system = self._system
        lanes = {fault.lane for fault in self._schedule}
        with ThreadPoolExecutor(len(system.outputs) + len(lanes)) as pool:
            try:
                readers = [pool.submit(output.follow, system.waiter) for output in system.outputs]
                self._watch([pool.submit(self._start)], readers, loads)
                self._watch([pool.submit(self._run_lane, lane) for lane in lanes], readers, loads)
                self._watch([pool.submit(system.await_progress)], readers, loads)
            finally:
                system.waiter.cancel()

    def _watch(
        self, work: list[Future[None]], readers: list[Future[None]], loads: Sequence[Program]
    ) -> None:
        while True:
            done, _ = wait(work + readers, HEALTH_CHECK_SECONDS, FIRST_EXCEPTION)
            self._system.require_health()
            for load in loads:
                if not load.running():
                    raise load.failure("ended before the faults did")
            for future in done:
                future.result()
            if done.issuperset(work):
                return

    def _start(self) -> None:
        for team in self._system.teams.values():
            team.start(*team.members)
        self._system.await_progress()

    def _run_lane(self, lane: str) -> None:
        for place, fault in enumerate(self._schedule):
            if fault.lane != lane:
                continue
            if fault.kind.service:
                self._await_turn(place)
            self._begun[place].set()
            self._inflict(fault)

    def _await_turn(self, place: int) -> None:
        """Spreads the servers' faults, which are few, among the owners'."""
        for earlier, begun in zip(self._schedule[:place], self._begun, strict=False):
            while not earlier.kind.service and not begun.is_set():
                self._system.waiter.sleep(HEALTH_CHECK_SECONDS)

    def _inflict(self, fault: Fault) -> None:
        random = Random(fault.seed)
        team = self._system.teams[fault.team]
        self._tally.note_aim(fault)
        for _ in range(ATTEMPTS):
            if victim := fault.kind.strike(self._system, team, fault.partition, random):
                healed = time.monotonic()
                # Other teams have faults of their own; the health check holds them to the deadline.
                (self._system if fault.kind.service else team).await_progress()
                self._tally.note_hit(fault, victim, time.monotonic() - healed)
                return
        raise RunError(f'"{fault.kind.name}" missed its target {ATTEMPTS} times')
