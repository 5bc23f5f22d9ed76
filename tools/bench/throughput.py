"""Records for each CPU-second, and records a second, while draining a backlog."""

from collections.abc import Callable, Iterator, Mapping

from . import streams
from .arena import Arena
from .contestant import Contestant, Cost
from .plan import Plan
from .report import Chart, Findings, Table, Target
from .workload import Backlog, Case

# RocksDB is too slow for the whole backlog. A shorter one favours it, as it stores fewer rows.
ROCKSDB_DIVISOR = 6

Rates = Mapping[Contestant, Mapping[Case, float]]


def measure(arena: Arena, plan: Plan) -> Findings:
    entries = [
        (plan.piste, plan.records),
        (plan.loop, plan.records),
        (plan.streams(streams.IN_MEMORY), plan.records),
        (plan.streams(streams.ROCKSDB), plan.records // ROCKSDB_DIVISOR),
    ]
    records = {contestant: count for contestant, count in entries if contestant}
    costs: dict[Contestant, dict[Case, Cost]] = {contestant: {} for contestant in records}
    for case in plan.cases:
        backlogs = {who: Backlog(case.keys, count) for who, count in records.items()}
        for contestant, cost in arena.race(backlogs, case.publishes).items():
            costs[contestant][case] = cost

    def rates(rate: Callable[[Cost], float]) -> Rates:
        return {who: {case: rate(cost) for case, cost in row.items()} for who, row in costs.items()}

    def table(title: str, figures: Rates) -> Table:
        result = Table(title, ["", "Records", *map(str, plan.cases)])
        for contestant, row in figures.items():
            thousands = (f"{rate / 1000:,.0f}" for rate in row.values())
            result.rows.append([contestant.label, f"{records[contestant]:,}", *thousands])
        return result

    by_cpu = rates(lambda cost: cost.per_cpu_second)
    by_time = rates(lambda cost: cost.per_second)
    shown = next((case for case in plan.cases if case.publishes), plan.cases[0])
    bars = [[who.label, f"{row[shown] / 1000:.0f}"] for who, row in by_cpu.items()]
    return Findings(
        [
            Chart(str(shown), ["", "Thousands of records for each CPU-second"], [*bars]),
            table("Thousands of records for each CPU-second", by_cpu),
            table("Thousands of records a second", by_time),
        ],
        [
            *_against_streams("Records for each CPU-second", by_cpu, plan),
            *_against_loop("Records for each CPU-second", by_cpu, plan),
            *_against_streams("Records a second", by_time, plan),
        ],
    )


def _against_streams(name: str, rates: Rates, plan: Plan) -> Iterator[Target]:
    stores = [contestant for contestant in rates if isinstance(contestant, streams.Streams)]
    if plan.piste and stores:
        for case, rate in rates[plan.piste].items():
            best, label = max((rates[store][case], store.label) for store in stores)
            yield Target(f"{name}, {case}", label, rate / best, "at least", 4)


def _against_loop(name: str, rates: Rates, plan: Plan) -> Iterator[Target]:
    if plan.piste and plan.loop:
        for case, rate in rates[plan.piste].items():
            ratio = rate / rates[plan.loop][case]
            yield Target(f"{name}, {case}", plan.loop.label, ratio, "above", 1)
