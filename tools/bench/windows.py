"""A windowed count, in records for each CPU-second."""

from dataclasses import replace

from . import streams
from .arena import Arena, progress
from .contestant import Contestant, Cost
from .features import FeatureJob, check, temporary_topic
from .plan import Plan
from .report import Findings, Table, Target
from .rounds import in_turn
from .workload import FEW_KEYS, PARTITIONS

RECORDS = 7_500_000
# The input ends in mid-window, so there is no doubt about which windows have closed.
WINDOWS = 12.5
STEP_MS = 10


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    programs = plan.piste.programs
    records = plan.scaled(RECORDS)
    window_ms = round(records * STEP_MS / WINDOWS)
    piste = FeatureJob(programs, "piste", ["app.job=counts", f"app.window_ms={window_ms}"])
    options = (*streams.IN_MEMORY.java_options, f"-Dwindow.ms={window_ms}")
    peer = plan.streams(replace(streams.IN_MEMORY, java_options=options))

    table = Table(
        f"A windowed count of {records:,} records with {FEW_KEYS:,} keys, in thousands of records",
        ["", "For each CPU-second", "A second"],
    )
    with temporary_topic(arena, PARTITIONS) as topic:
        progress(f"Sending {records:,} payments over {WINDOWS} windows")
        traffic = ("--count", records, "--keys", FEW_KEYS, "--time-step", STEP_MS)
        arena.payments("send", topic, *traffic)

        def cost_of(contestant: Contestant) -> Cost:
            with arena.job(contestant, None) as job:
                ending = arena.finish(contestant, replace(job, input=topic), records)
                check(programs, contestant.label, "counts", topic, job.output, window_ms)
            cost = contestant.cost(records, ending)
            progress(f"{contestant.label}, windows: {cost.per_cpu_second:,.0f} for each CPU-second")
            return cost

        runs = in_turn([piste, peer] if peer else [piste], cost_of)
    costs = {contestant: Cost.median(own) for contestant, own in runs.items()}
    for contestant, cost in costs.items():
        rates = (cost.per_cpu_second, cost.per_second)
        table.rows.append([contestant.label, *(f"{rate / 1000:,.0f}" for rate in rates)])

    if not peer:
        return Findings([table])
    ratio = costs[piste].per_cpu_second / costs[peer].per_cpu_second
    name = "Records for each CPU-second, windowed count"
    return Findings([table], [Target(name, peer.label, ratio, "at least", 4)])
