"""A ConcurrentProcessor with a 10 ms handler on one partition: its rate, and its memory."""

import json
from pathlib import Path

from .arena import Arena, progress
from .contestant import Cost
from .memory import GROWTH_TOLERANCE, LONGER
from .native import Piste
from .plan import Plan
from .report import Findings, Table, Target
from .workload import Backlog

CONCURRENCY = 64
# Few enough that calls for one key often meet.
KEYS = 10_000
# More than piste reads ahead. A run stops long before its end.
BACKLOG = 1_000_000
# For each call that may run at once: 4 s of them.
CALLS = 400
FEWEST_CALLS = 10
# The most that 10 ms calls allow. A slow run with concurrency=1 must not flatter the ratio.
SERIAL_RATE = 100


class SlowJob(Piste):
    program = "slow_job"


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    programs = plan.piste.programs
    header = ["Concurrency", "Backlog", "Records a second", "Peak MiB"]
    table = Table("A 10 ms handler on one partition", header)
    calls = max(plan.scaled(CALLS), FEWEST_CALLS)

    def rate_and_peak(concurrency: int, records: int) -> tuple[float, int]:
        backlog = Backlog(KEYS, plan.scaled(records), partitions=1)
        rate, peak = _work(arena, programs, backlog, concurrency, calls * concurrency)
        progress(f"piste, concurrency={concurrency}: {rate:,.0f} a second, peak {peak >> 20} MiB")
        figures = (concurrency, backlog.records, rate, peak >> 20)
        table.rows.append([f"{figure:,.0f}" for figure in figures])
        return rate, peak

    rate_and_peak(1, BACKLOG)
    rate, peak = rate_and_peak(CONCURRENCY, BACKLOG)
    _, later_peak = rate_and_peak(CONCURRENCY, BACKLOG * LONGER)
    speed = f"Records a second, concurrency={CONCURRENCY}"
    growth = f"Peak memory, concurrency={CONCURRENCY}, {LONGER} times the backlog"
    targets = [
        Target(speed, "one call at a time, at best", rate / SERIAL_RATE, "at least", 50),
        Target(growth, "itself", later_peak / peak, "at most", GROWTH_TOLERANCE),
    ]
    return Findings([table], targets)


def _work(
    arena: Arena, programs: Path, backlog: Backlog, concurrency: int, calls: int
) -> tuple[float, int]:
    piste = SlowJob(programs, settings=[f"concurrency={concurrency}", f"app.calls={calls}"])
    with arena.job(piste, backlog) as job:
        ending = arena.finish(piste, job, backlog.records)
        # A key's running totals are right only if its calls came one after another, in order.
        arena.payments("check", job.input, job.output, "--so-far")
    return Cost(**json.loads(ending.output)).per_second, ending.peak_bytes
