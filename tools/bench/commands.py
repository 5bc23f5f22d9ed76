"""Each `piste` command and `APP replay`, at two sizes. `produce` and `tail` stand beside kcat."""

from .arena import Arena
from .child import Exit
from .command_tour import KCAT_READS, KCAT_WRITES, tour
from .plan import Plan
from .report import Findings, Table, Target
from .workload import LARGER

RECORDS = 100_000
PLAIN = {"tail": KCAT_READS, "produce": KCAT_WRITES}
# kcat converts nothing, where piste turns each value from or to protobuf, and checks a file first.
PLAIN_TOLERANCE = 2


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
    for figure, growths in (
        ("Time", {name: larger[name].seconds / usual[name].seconds for name in own}),
        ("Peak memory", {name: larger[name].peak_bytes / usual[name].peak_bytes for name in own}),
    ):
        growth, worst = max((growth, name) for name, growth in growths.items())
        name = f"{figure} of a command, {LARGER} times the records, at worst ({worst})"
        targets.append(Target(name, "itself", growth, "at most", LARGER))
    return Findings([table], targets)


def _cells(ending: Exit) -> tuple[str, str]:
    return f"{ending.seconds:.2f}", str(ending.peak_bytes >> 20)
