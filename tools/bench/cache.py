"""What the local cache costs in throughput, when the state fits in memory."""

from .arena import Arena, progress
from .phases import median_phases
from .plan import Plan
from .report import Findings, Table, Target
from .workload import Backlog


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    table = Table(
        "The local cache, with no output",
        ["", "Keys", "Thousands of records a second", "Seconds to exit"],
    )
    findings = Findings([table])
    settings = ("cache=off", "cache=on")
    variants = [plan.piste.with_settings(f"piste, {each}", each) for each in settings]
    for keys in sorted({case.keys for case in plan.cases}):
        entries = [(piste, Backlog(keys, plan.records)) for piste in variants]
        # With no output, the cache has the largest share of the work.
        runs = median_phases(arena, entries, publishes=False)
        for piste, run in zip(variants, runs, strict=True):
            figures = [f"{run.per_second / 1000:,.0f}", f"{run.exit_seconds:.2f}"]
            table.rows.append([piste.label, f"{keys:,}", *figures])
            progress(f"{piste.label}, {keys:,} keys: {run.per_second:,.0f} a second")
        off, on = (run.per_second for run in runs)
        name = f"Records a second, {keys:,} keys, no output"
        findings.targets.append(Target(name, "itself with cache=off", on / off, "above", 0.9))
    return findings
