"""Records for each CPU-second when the input and the output are JSON."""

from . import streams
from .arena import Arena
from .contestant import Contestant
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, Backlog

# The check reads each record with protobuf's own JSON parser, which is slow.
RECORDS = 3_000_000


def measure(arena: Arena, plan: Plan) -> Findings:
    backlog = Backlog(FEW_KEYS, plan.scaled(RECORDS), shape=("--format=json",))
    piste = plan.piste.with_settings("piste", "app.format=json") if plan.piste else None
    peer = plan.streams(streams.JACKSON)
    header = ["", "Records", "For each CPU-second", "A second"]
    table = Table("JSON in and out, in thousands of records", header)
    rates = {}
    entries: dict[Contestant, Backlog] = {who: backlog for who in (piste, peer) if who}
    for contestant, cost in arena.race(entries, publishes=True).items():
        rates[contestant] = cost.per_cpu_second
        figures = (backlog.records, cost.per_cpu_second, cost.per_second)
        table.rows.append([contestant.label, *(f"{figure / 1000:,.0f}" for figure in figures)])
    if not (piste and peer):
        return Findings([table])
    ratio = rates[piste] / rates[peer]
    target = Target("JSON records for each CPU-second", peer.label, ratio, "at least", 3)
    return Findings([table], [target])
