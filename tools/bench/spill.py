"""Peak memory and throughput, when the state is many times the memory that a process may use."""

from dataclasses import dataclass

from . import streams
from .arena import Arena, progress
from .contestant import Contestant
from .plan import Plan
from .report import Findings, Table, Target

BUDGET_MIB = 256
ROW_BYTES = 500
# The rest of a row is its key and its total.
PROFILE_BYTES = 480
ROWS = 10 * (BUDGET_MIB << 20) // ROW_BYTES
UPDATES = 600_000


@dataclass(frozen=True)
class Outcome:
    inserts_per_second: float
    updates_per_second: float
    peak_mib: int


def measure(arena: Arena, plan: Plan) -> Findings:
    rows, updates = plan.scaled(ROWS), plan.scaled(UPDATES)
    state = f"{rows * ROW_BYTES / 2**20:,.0f} MiB of state"
    table = Table(
        f"{state} on a budget of {BUDGET_MIB} MiB",
        ["", "New rows a second", "Updates a second", "Peak MiB"],
    )

    def outcome_of(contestant: Contestant) -> Outcome:
        outcome = _fill_and_update(arena, contestant, rows, updates)
        figures = (outcome.inserts_per_second, outcome.updates_per_second, outcome.peak_mib)
        cells = [f"{figure:,.0f}" for figure in figures]
        table.rows.append([contestant.label, *cells])
        progress(f"{contestant.label}, {state}: {cells[1]} updates a second, peak {cells[2]} MiB")
        return outcome

    findings = Findings([table])
    own = None
    if plan.piste:
        settings = (f"memory={BUDGET_MIB}MiB", f"app.profile_bytes={PROFILE_BYTES}")
        own = outcome_of(plan.piste.with_settings("piste", *settings))
        ratio = own.peak_mib / BUDGET_MIB
        findings.targets.append(
            Target(f"Peak memory, {state}", "its budget", ratio, "at most", 1.25)
        )
    if peer := plan.streams(streams.on_budget(BUDGET_MIB, PROFILE_BYTES)):
        theirs = outcome_of(peer)
        if own:
            ratio = own.updates_per_second / theirs.updates_per_second
            findings.targets.append(
                Target(f"Updates a second, {state}", peer.label, ratio, "at least", 2)
            )
    return findings


def _fill_and_update(arena: Arena, contestant: Contestant, rows: int, updates: int) -> Outcome:
    with arena.job(contestant, None, publishes=False) as job:
        arena.open_accounts(job, rows)
        filling = arena.finish(contestant, job, rows)
        progress(f"{contestant.label}: made {rows:,} rows in {filling.seconds:.0f} s")
        arena.payments("send", job.input, "--count", updates, "--keys", rows)
        updating = arena.finish(contestant, job, updates)
        arena.verify(contestant, job)
    return Outcome(
        contestant.cost(rows, filling).per_second,
        contestant.cost(updates, updating).per_second,
        max(filling.peak_bytes, updating.peak_bytes) >> 20,
    )
