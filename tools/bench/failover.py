"""The longest silence in a partition's committed output, when one of two processes goes."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import astuple, dataclass

from . import streams
from .arena import Arena, progress
from .contestant import Contestant
from .pair import MEMBERS, Pair
from .plan import Plan
from .pulse import Pulse
from .report import Findings, Table, Target
from .workload import STEADY_RATE

ROWS = 1_000_000
SESSION_SECONDS = 6


@dataclass(frozen=True)
class Gaps:
    sigterm: float
    rolling_restart: float
    sigkill: float | None
    frozen: float | None


def measure(arena: Arena, plan: Plan) -> Findings:
    rows = plan.scaled(ROWS)
    table = Table(
        f"Longest gap in committed output, with {rows:,} rows at {STEADY_RATE:,} records/s, "
        "in seconds",
        ["", "SIGTERM", "Rolling restart", "SIGKILL", "Frozen owner"],
    )
    peer, leaving_peer = plan.streams(streams.STANDBY), plan.streams(streams.LEAVING)
    gaps: dict[Contestant, Gaps] = {}
    for contestant in filter(None, (plan.piste, plan.piste_on_kafka, peer, leaving_peer)):
        # How it closes makes no difference to a crash.
        gaps[contestant] = _gaps_of(arena, contestant, rows, crashes=contestant is not leaving_peer)
        seconds = [f"{gap:.2f}" if gap else "" for gap in astuple(gaps[contestant])]
        table.rows.append([contestant.label, *seconds])
        progress(f"{contestant.label}: gaps of {', '.join(filter(None, seconds))} s")

    findings = Findings([table])
    if plan.piste:
        findings.targets += _in_seconds(gaps[plan.piste])
        for each in filter(None, (peer, leaving_peer)):
            findings.targets += _against(each, gaps[plan.piste], gaps[each])
    return findings


def _gaps_of(arena: Arena, contestant: Contestant, rows: int, crashes: bool) -> Gaps:
    with arena.job(contestant, None) as job, ExitStack() as processes:
        pair = Pair(arena, contestant, job, processes)
        with arena.pulse(job.output) as pulse:
            # They share the partitions while those are empty, or Kafka Streams would take a minute.
            for member in MEMBERS:
                pair.start(member)
            pair.settle(pulse)
            arena.open_accounts(job, rows)
            arena.verify(contestant, job)
            with arena.steady_load(job, rows):
                gaps = _inflict_each(pair, pulse, crashes)
        arena.verify(contestant, job)
        for member in MEMBERS:
            pair.stop(member)
    return gaps


def _inflict_each(pair: Pair, pulse: Pulse, crashes: bool) -> Gaps:
    def lose_owner(remove: Callable[[str], None], bring_back: Callable[[str], None]) -> float:
        victim, since = pair.busiest(), time.monotonic()
        remove(victim)
        pair.settle(pulse)
        gap = pulse.longest_gap(since)
        bring_back(victim)
        pair.settle(pulse)
        return gap

    def restart_each() -> float:
        since = time.monotonic()
        for member in MEMBERS:
            pair.stop(member)
            pair.start(member)
            pair.settle(pulse)
        return pulse.longest_gap(since)

    pulse.await_output(time.monotonic())
    pair.settle(pulse)
    return Gaps(
        sigterm=lose_owner(pair.stop, pair.start),
        rolling_restart=restart_each(),
        sigkill=lose_owner(pair.kill, pair.start) if crashes else None,
        frozen=lose_owner(pair.freeze, pair.thaw) if crashes else None,
    )


def _in_seconds(own: Gaps) -> Iterator[Target]:
    assert own.sigkill and own.frozen
    yield Target.in_seconds("Gap at SIGTERM", own.sigterm, 0.3)
    yield Target.in_seconds("Gap in a rolling restart", own.rolling_restart, 0.3)
    yield Target.in_seconds("Gap at SIGKILL", own.sigkill, 1)
    yield Target.in_seconds("Gap with a frozen owner", own.frozen, SESSION_SECONDS + 1)


def _against(peer: Contestant, own: Gaps, theirs: Gaps) -> Iterator[Target]:
    for name, our_gap, their_gap, bound in (
        ("Gap at SIGTERM", own.sigterm, theirs.sigterm, 1 / 20),
        ("Gap in a rolling restart", own.rolling_restart, theirs.rolling_restart, 1 / 20),
        ("Gap at SIGKILL", own.sigkill, theirs.sigkill, 1 / 10),
    ):
        if our_gap and their_gap:
            yield Target(name, peer.label, our_gap / their_gap, "at most", bound)
