"""What the local cache costs in throughput, when the state fits in memory."""

from .arena import Arena, progress
from .plan import Plan
from .report import Findings, Table, Target
from .workload import Backlog


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    table = Table(
        "Thousands of records a second, with the local cache and without",
        ["", "cache=off", "cache=on"],
    )
    findings = Findings([table])
    for keys in sorted({case.keys for case in plan.cases}):
        case = f"{keys:,} keys, no output"
        rates = []
        for setting in table.header[1:]:
            piste = plan.piste.with_settings(f"piste, {setting}", setting)
            # With no output, the cache has the largest share of the work.
            ending = arena.drain(piste, Backlog(keys, plan.records), publishes=False)
            rates.append(piste.cost(plan.records, ending).per_second)
            progress(f"{piste.label}, {case}: {rates[-1]:,.0f} a second")
        off, on = rates
        table.rows.append([case, f"{off / 1000:,.0f}", f"{on / 1000:,.0f}"])
        findings.targets.append(
            Target(f"Records a second, {case}", "itself with cache=off", on / off, "above", 0.9)
        )
    return findings
