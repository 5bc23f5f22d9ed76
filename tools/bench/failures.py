"""Throughput when some records fail after they have changed a row."""

from .arena import Arena
from .features import time_updates, updates
from .plan import Plan
from .report import Findings, Table, Target

ROWS = 1_000_000
UPDATES = 4_000_000


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    programs = plan.piste.programs
    with updates(arena, plan.scaled(ROWS), plan.scaled(UPDATES)) as load:
        sound = time_updates(arena, programs, "table", load)
        failing = time_updates(arena, programs, "failing", load, "on_error=dead_letter")

    table = Table(
        f"Failing records on a table of {load.rows:,} rows, in thousands of records",
        ["", "For each CPU-second", "A second"],
    )
    for label, cost in (("None fails", sound), ("1% are dead-lettered", failing)):
        rates = (cost.per_cpu_second, cost.per_second)
        table.rows.append([label, *(f"{rate / 1000:,.0f}" for rate in rates)])
    ratios = {
        "Records for each CPU-second": failing.per_cpu_second / sound.per_cpu_second,
        "Records a second": failing.per_second / sound.per_second,
    }
    targets = [
        Target(f"{name}, 1% failing", "itself with none", ratio, "above", 0.5)
        for name, ratio in ratios.items()
    ]
    return Findings([table], targets)
