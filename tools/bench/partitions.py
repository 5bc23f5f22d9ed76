"""Throughput and threads, when one process has many partitions in place of few."""

import time
from dataclasses import dataclass

from .arena import Arena, progress
from .contestant import Contestant
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, PARTITIONS, Backlog

MANY_PARTITIONS = 256
POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Drain:
    start_seconds: float
    per_second: float
    threads: int


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    table = Table(
        f"Partitions in one process, {FEW_KEYS:,} keys, with output",
        ["Partitions", "Seconds to start", "Thousands of records a second", "Most threads"],
    )
    drains = []
    for partitions in (PARTITIONS, MANY_PARTITIONS):
        drain = _drain(arena, plan.piste, Backlog(FEW_KEYS, plan.records, partitions))
        drains.append(drain)
        figures = [f"{drain.start_seconds:.2f}", f"{drain.per_second / 1000:,.0f}"]
        table.rows.append([str(partitions), *figures, str(drain.threads)])
        progress(f"{partitions} partitions: {drain.per_second:,.0f} a second")

    few, many = drains
    case, against = f"{MANY_PARTITIONS} partitions", f"itself with {PARTITIONS}"
    speed = many.per_second / few.per_second
    return Findings(
        [table],
        [
            Target(f"Records a second, {case}", against, speed, "at least", 0.8),
            Target(f"Threads, {case}", against, many.threads / few.threads, "at most", 1),
        ],
    )


def _drain(arena: Arena, piste: Contestant, backlog: Backlog) -> Drain:
    """The clock starts at the first running partition, after the broker has made the journal."""
    with arena.job(piste, backlog) as job:
        with arena.start(piste, job, backlog.records) as child:
            while child.running() and ": running" not in child.log():
                time.sleep(POLL_SECONDS)
            start_seconds = time.monotonic() - child.started
            threads = child.threads()
            while child.running():
                threads = max(threads, child.threads())
                time.sleep(POLL_SECONDS)
            ending = child.wait()
        arena.verify(piste, job)
    return Drain(start_seconds, backlog.records / (ending.seconds - start_seconds), threads)
