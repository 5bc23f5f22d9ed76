"""The time from sending an input to reading its committed output, under a steady load."""

import json

from . import streams
from .arena import Arena, progress
from .contestant import Contestant
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS

RATE = 10_000
WARM_UP_SECONDS = 12
MEASURED_SECONDS = 10


def measure(arena: Arena, plan: Plan) -> Findings:
    title = f"Input to committed output at {RATE:,} records/s, in milliseconds"
    table = Table(title, ["", "p50", "p99", "Longest"])

    def p99_of(contestant: Contestant) -> float:
        with arena.job(contestant, None) as job, arena.serve(contestant, job):
            answer = arena.payments(
                *("latency", job.input, job.output, "--keys", FEW_KEYS, "--rate", RATE),
                *("--count", RATE * (WARM_UP_SECONDS + MEASURED_SECONDS)),
                *("--warm-up", RATE * WARM_UP_SECONDS),
            )
        seconds: dict[str, float] = json.loads(answer)
        milliseconds = [f"{seconds[name] * 1000:.1f}" for name in ("p50", "p99", "max")]
        table.rows.append([contestant.label, *milliseconds])
        progress(f"{contestant.label}: p99 latency {milliseconds[1]} ms")
        return seconds["p99"]

    findings = Findings([table])
    own = p99_of(plan.piste) if plan.piste else None
    for tuning, bound in ((streams.DEFAULTS, 0.25), (streams.LOW_LATENCY, 0.5)):
        if peer := plan.streams(tuning):
            theirs = p99_of(peer)
            if own is not None:
                target = Target("p99 latency", peer.label, own / theirs, "at most", bound)
                findings.targets.append(target)
    return findings
