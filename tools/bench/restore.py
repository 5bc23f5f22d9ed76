"""The time from starting a process on existing state until every partition has committed output."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass

from . import streams
from .arena import Arena, progress
from .contestant import Contestant, Job
from .plan import Plan
from .pulse import Pulse
from .report import Findings, Table, Target
from .workload import MANY_KEYS

# Long enough for the local copy to be written, and to have fallen behind the journal again.
SECONDS_BEFORE_KILL = 12
# By then, the killed process's last commit cannot be taken for its successor's first.
SILENT_SECONDS = 0.3


@dataclass(frozen=True)
class Starts:
    cold: float
    after_sigkill: float | None


def measure(arena: Arena, plan: Plan) -> Findings:
    rows = plan.scaled(MANY_KEYS)
    peers = [peer for tuning in streams.QUICK_RESTORE if (peer := plan.streams(tuning))]
    starts: dict[Contestant, Starts] = {}
    if plan.piste:
        starts |= _on_one_journal(arena, [plan.piste], rows)
    if peers:
        starts |= _on_one_journal(arena, peers, rows)

    table = Table(
        f"Start to committed output on every partition, with {rows:,} rows, in seconds",
        ["", "With an empty disk", "With its disk, after SIGKILL"],
    )
    for contestant, each in starts.items():
        warm = f"{each.after_sigkill:.2f}" if each.after_sigkill else ""
        table.rows.append([contestant.label, f"{each.cold:.2f}", warm])

    findings = Findings([table])
    if plan.piste:
        own = starts[plan.piste]
        if peers:
            best, label = min((starts[peer].cold, peer.label) for peer in peers)
            speed = Target("Speed of a cold restore", label, best / own.cold, "at least", 4)
            findings.targets.append(speed)
        assert own.after_sigkill
        findings.targets.append(Target.in_seconds("Restart with the cache", own.after_sigkill, 1))
    return findings


def _on_one_journal(
    arena: Arena, family: Sequence[Contestant], rows: int
) -> dict[Contestant, Starts]:
    """The first of the family writes the journal, which all of them can read."""
    writer = family[0]
    with arena.job(writer, None) as job:
        arena.open_accounts(job, rows)
        arena.finish(writer, job, rows)
        with arena.pulse(job.output) as pulse, arena.steady_load(job, rows):
            starts = {each: _starts_of(arena, each, job, pulse) for each in family}
        with arena.serve(family[-1], job):
            progress("Checking every output, from before and after the restarts")
    return starts


def _starts_of(arena: Arena, contestant: Contestant, job: Job, pulse: Pulse) -> Starts:
    shutil.rmtree(job.folder)
    job.folder.mkdir()
    pulse.await_silence(SILENT_SECONDS)
    with arena.start(contestant, job) as child:
        cold = pulse.await_output(child.started) - child.started
        progress(f"{contestant.label}: restored in {cold:.2f} s")
        if not contestant.keeps_state_on_disk:
            arena.stop(contestant, child)
            return Starts(cold, None)
        time.sleep(SECONDS_BEFORE_KILL)
        child.kill()

    pulse.await_silence(SILENT_SECONDS)
    with arena.start(contestant, job) as child:
        warm = pulse.await_output(child.started) - child.started
        progress(f"{contestant.label}: restarted in {warm:.2f} s")
        arena.stop(contestant, child)
    return Starts(cold, warm)
