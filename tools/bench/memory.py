"""Peak resident memory while draining a backlog, with an output for each record."""

import math

from . import streams, watcher
from .arena import Arena, progress
from .contestant import Contestant
from .errors import BenchError
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, MANY_KEYS, Backlog

# The ladder takes several runs, so each gets only a part of the usual backlog.
BACKLOG_DIVISORS = {FEW_KEYS: 6, MANY_KEYS: 2}
# The shorter of the two backlogs must last until all buffers have been full at once.
GROWTH_DIVISOR = 3
LONGER = 10
GROWTH_TOLERANCE = 1.1

# Heaps in MiB, from 16 to 8192, each about a fifth above the last.
HEAP_LADDER = [round(16 * 2 ** (step / 4)) for step in range(37)]
# These only choose the rung to try first.
GUESSED_BASE_MIB = 34
GUESSED_ROW_BYTES = 120


def measure(arena: Arena, plan: Plan) -> Findings:
    table = Table("Peak memory while draining a backlog", ["", "Keys", "Records", "MiB"])
    findings = Findings([table])
    watcher_bytes = 0
    if plan.piste:
        used = watcher.measure(arena, plan.piste)
        watcher_bytes = used.own_bytes
        costs = [f"{used.own_bytes / 2**20:.1f}", f"{used.cpu_seconds * 1000:.0f}"]
        findings.tables.append(Table("piste's watcher", ["MiB", "Milliseconds of CPU"], [costs]))

    def note(contestant: Contestant, backlog: Backlog, peak: int) -> int:
        sizes = [f"{size:,}" for size in (backlog.keys, backlog.records, peak >> 20)]
        table.rows.append([contestant.label, *sizes])
        progress(f"{contestant.label}, {sizes[0]} keys, {sizes[1]} records: peak {sizes[2]} MiB")
        return peak

    def peak_of(contestant: Contestant, backlog: Backlog) -> int:
        peak = arena.drain(contestant, backlog, True).peak_bytes
        return note(contestant, backlog, peak + watcher_bytes)

    for keys in sorted({case.keys for case in plan.cases}):
        name = f"Peak memory, {keys:,} keys"
        backlog = Backlog(keys, plan.records // BACKLOG_DIVISORS[keys])
        own = peak_of(plan.piste, backlog) if plan.piste else None
        if plan.piste and own and keys == FEW_KEYS:
            records = plan.records // GROWTH_DIVISOR
            shorter = peak_of(plan.piste, Backlog(keys, records))
            growth = peak_of(plan.piste, Backlog(keys, records * LONGER)) / shorter
            longer = f"{name}, {LONGER} times the backlog"
            findings.targets.append(Target(longer, "itself", growth, "at most", GROWTH_TOLERANCE))
        if plan.streams(streams.IN_MEMORY):
            peer, peak = _on_smallest_heap(arena, plan, backlog)
            note(peer, backlog, peak)
            if own:
                findings.targets.append(Target(name, peer.label, own / peak, "at most", 0.5))
    return findings


def _on_smallest_heap(arena: Arena, plan: Plan, backlog: Backlog) -> tuple[Contestant, int]:
    """Walks the ladder to a heap that Kafka Streams completes in, when the one below it fails."""
    rows = backlog.keys * -math.expm1(-backlog.records / backlog.keys)
    guess = GUESSED_BASE_MIB + rows * GUESSED_ROW_BYTES / 2**20
    first = min(range(len(HEAP_LADDER)), key=lambda rung: abs(HEAP_LADDER[rung] - guess))

    if smallest := _try_heap(arena, plan, backlog, HEAP_LADDER[first]):
        for heap in reversed(HEAP_LADDER[:first]):
            if not (smaller := _try_heap(arena, plan, backlog, heap)):
                break
            smallest = smaller
        return smallest
    for heap in HEAP_LADDER[first + 1 :]:
        if smallest := _try_heap(arena, plan, backlog, heap):
            return smallest
    raise BenchError(f"Kafka Streams did not complete in a heap of {HEAP_LADDER[-1]} MiB")


def _try_heap(
    arena: Arena, plan: Plan, backlog: Backlog, mebibytes: int
) -> tuple[Contestant, int] | None:
    peer = plan.streams(streams.small_heap(mebibytes))
    assert peer
    with arena.job(peer, backlog) as job:
        with arena.start(peer, job, backlog.records) as child:
            ending = child.wait([0, streams.HEAP_TOO_SMALL])
        outcome = "completed" if ending.status == 0 else "too small"
        progress(f"{peer.label}: {outcome} after {ending.seconds:.0f} s")
        if ending.status != 0:
            return None
        arena.verify(peer, job)
    return peer, ending.peak_bytes
