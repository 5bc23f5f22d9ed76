"""Times piste's work on a backlog apart from its start and its exit."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .arena import Arena
from .native import Piste
from .rounds import in_turn
from .workload import Backlog

POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Phases:
    start_seconds: float
    """To the first running partition. The broker creates the journal meanwhile."""
    per_second: float
    exit_seconds: float
    """From the last commit. The cache is brought up to date meanwhile."""
    most_threads: int


def median_phases(
    arena: Arena, entries: Sequence[tuple[Piste, Backlog]], publishes: bool
) -> list[Phases]:
    """For each entry, the run with the median rate."""
    runs = in_turn(entries, lambda entry: _drain(arena, *entry, publishes))
    return [sorted(each, key=lambda run: run.per_second)[len(each) // 2] for each in runs.values()]


def _drain(arena: Arena, piste: Piste, backlog: Backlog, publishes: bool) -> Phases:
    with arena.job(piste, backlog, publishes) as job:
        with arena.start(piste, job, backlog.records) as child:
            while child.running() and ": running" not in child.log():
                time.sleep(POLL_SECONDS)
            began = time.monotonic() - child.started
            threads = child.threads()
            while child.running() and child.log().count(": released") < backlog.partitions:
                threads = max(threads, child.threads())
                time.sleep(POLL_SECONDS)
            committed = time.monotonic() - child.started
            ended = child.wait().seconds
        arena.verify(piste, job)
    return Phases(began, backlog.records / (committed - began), ended - committed, threads)
