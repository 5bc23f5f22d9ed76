"""Throughput and threads, when one process has many partitions in place of few."""

from .arena import Arena, progress
from .phases import median_phases
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, PARTITIONS, Backlog

MANY_PARTITIONS = 256


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    table = Table(
        f"Partitions in one process, {FEW_KEYS:,} keys, with output",
        [
            "Partitions",
            "Seconds to start",
            "Thousands of records a second",
            "Seconds to exit",
            "Most threads",
        ],
    )
    counts = (PARTITIONS, MANY_PARTITIONS)
    entries = [(plan.piste, Backlog(FEW_KEYS, plan.records, count)) for count in counts]
    runs = median_phases(arena, entries, publishes=True)
    for partitions, run in zip(counts, runs, strict=True):
        figures = [
            f"{run.start_seconds:.2f}",
            f"{run.per_second / 1000:,.0f}",
            f"{run.exit_seconds:.2f}",
        ]
        table.rows.append([str(partitions), *figures, str(run.most_threads)])
        progress(f"{partitions} partitions: {run.per_second:,.0f} a second")

    few, many = runs
    case, against = f"{MANY_PARTITIONS} partitions", f"itself with {PARTITIONS}"
    speed, threads = many.per_second / few.per_second, many.most_threads / few.most_threads
    return Findings(
        [table],
        [
            Target(f"Records a second, {case}", against, speed, "at least", 0.8),
            Target(f"Threads, {case}", against, threads, "at most", 1),
        ],
    )
