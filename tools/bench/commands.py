"""Each `piste` command and `APP replay`, at two sizes. `produce` and `tail` stand beside kcat."""

from operator import attrgetter

from .arena import Arena
from .child import Exit
from .command_tour import KCAT_READS, KCAT_WRITES, PRODUCE_LINES, tour
from .plan import Plan
from .report import Findings, Table, Target
from .workload import LARGER

RECORDS = 100_000
PLAIN = {"tail": KCAT_READS, PRODUCE_LINES: KCAT_WRITES}
# kcat passes bytes on, where piste parses every value.
PLAIN_TOLERANCE = 2
NOISE = 1.2
HOLD_ROWS = ("state dump", "APP replay")


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    records = plan.scaled(RECORDS)
    usual = tour(arena, plan.piste, records)
    larger = tour(arena, plan.piste, records * LARGER)
    table = Table(
        "Commands, with a row for each record",
        ["", f"Seconds, {records:,}", "Peak MiB", f"Seconds, {records * LARGER:,}", "Peak MiB"],
        [[name, *_cells(usual[name]), *_cells(larger[name])] for name in usual],
    )
    targets = []
    for name, plain in PLAIN.items():
        ratio = larger[name].seconds / larger[plain].seconds
        targets.append(Target(f"Time of {name}", plain, ratio, "at most", PLAIN_TOLERANCE))
    own = [name for name in usual if name not in PLAIN.values()]
    streaming = [name for name in own if not name.startswith(HOLD_ROWS)]
    for figure, names, read, bound in (
        ("Time of a command", own, attrgetter("seconds"), LARGER * NOISE),
        ("Peak memory of a command", own, attrgetter("peak_bytes"), LARGER),
        ("Peak memory of one that holds no rows", streaming, attrgetter("peak_bytes"), 2),
    ):
        growth, worst = max((read(larger[name]) / read(usual[name]), name) for name in names)
        name = f"{figure}, {LARGER} times the records, at worst ({worst})"
        targets.append(Target(name, "itself", growth, "at most", bound))
    return Findings([table], targets)


def _cells(ending: Exit) -> tuple[str, str]:
    return f"{ending.seconds:.2f}", str(ending.peak_bytes >> 20)
