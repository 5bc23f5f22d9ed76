"""The time from starting a new job's process to reading its first committed output."""

import statistics
import time

from . import streams
from .arena import Arena, progress
from .contestant import Contestant
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, Backlog

WAITING = Backlog(FEW_KEYS, records=10_000)
STARTS = 7


def measure(arena: Arena, plan: Plan) -> Findings:
    title = "Start to first committed output, in milliseconds"
    table = Table(title, ["", "Median", "Each start"])

    def median_of(contestant: Contestant) -> float:
        times = [_time_one_start(arena, contestant) * 1000 for _ in range(STARTS)]
        median = statistics.median(times)
        each = ", ".join(f"{milliseconds:.0f}" for milliseconds in times)
        table.rows.append([contestant.label, f"{median:.0f}", each])
        progress(f"{contestant.label}: first output after {each} ms")
        return median

    findings = Findings([table])
    own = median_of(plan.piste) if plan.piste else None
    if peer := plan.streams(streams.QUICK_START):
        theirs = median_of(peer)
        if own is not None:
            name = "Start to first committed output"
            findings.targets.append(Target(name, peer.label, own / theirs, "at most", 0.1))
    return findings


def _time_one_start(arena: Arena, contestant: Contestant) -> float:
    with (
        arena.job(contestant, WAITING) as job,
        arena.watch(job.output) as watcher,
        arena.serve(contestant, job) as child,
    ):
        watcher.expect_line("committed")
        return time.monotonic() - child.started
