"""What a record costs with timers, windows, a TTL or a view, beside a plain table."""

from collections.abc import Iterable
from dataclasses import replace

from .arena import Arena
from .features import Updates, pay_each, temporary_topic, time_updates, updates
from .plan import Plan
from .report import Findings, Table, Target

FEW = 1_000_000
MANY = 10_000_000
UPDATES = 3_000_000
NOISE = 0.2

GROWING = {"table": "Plain table", "timers": "Open timers", "windows": "Open windows"}
VIEWS = {"view": "Look-up in a co-partitioned view", "global-view": "Look-up in a global view"}
LABELS = {**GROWING, "ttl": "Table with a TTL", **VIEWS}


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    programs = plan.piste.programs

    def nanoseconds(kinds: Iterable[str], load: Updates) -> dict[str, float]:
        # On a backlog the cache is written at the exit, which would only lengthen the run.
        return {
            kind: 1e9 / time_updates(arena, programs, kind, load, "cache=off").per_cpu_second
            for kind in kinds
        }

    with updates(arena, plan.scaled(FEW), plan.scaled(UPDATES)) as small:
        few = nanoseconds([*GROWING, "ttl"], small)
        with temporary_topic(arena, 1, "--compacted") as view:
            pay_each(arena, view, small.rows)
            few |= nanoseconds(VIEWS, replace(small, view=view))
    with updates(arena, plan.scaled(MANY), plan.scaled(UPDATES)) as large:
        many = nanoseconds(GROWING, large)
    growth = {kind: cost / few[kind] for kind, cost in many.items()}

    table = Table(
        "Nanoseconds of CPU for each record",
        ["", f"{small.rows:,} keys", "Times the plain table", f"{large.rows:,} keys", "Growth"],
    )
    for kind, cost in few.items():
        grown = [f"{many[kind]:,.0f}", f"{growth[kind]:.2f}"] if kind in many else ["", ""]
        table.rows.append([LABELS[kind], f"{cost:,.0f}", f"{cost / few['table']:.2f}", *grown])
    targets = [
        Target(
            f"Growth of a record's cost, {small.rows:,} to {large.rows:,} open {kind}",
            "a plain table's",
            growth[kind] / growth["table"],
            "at most",
            1 + NOISE,
        )
        for kind in ("timers", "windows")
    ]
    return Findings([table], targets)
