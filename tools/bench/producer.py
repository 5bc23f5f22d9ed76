"""piste::Producer against a bare librdkafka loop with the same settings."""

import json
from functools import partial
from pathlib import Path

from .arena import Arena
from .child import run
from .contestant import Cost
from .features import temporary_topic
from .plan import Plan
from .report import Findings, Table, Target
from .rounds import in_turn
from .workload import PARTITIONS

# How many records, and the bytes of each one's note.
SIZES = {"100-byte records": (2_000_000, 0), "10 KB records": (30_000, 10_000)}
SENDERS = {"piste": "piste::Producer", "bare": "Bare librdkafka"}
# The runs are short, and differ by more than the target allows.
ROUNDS = 11


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    table = Table("Sending, in thousands of records", ["", "For each CPU-second", "A second"])
    findings = Findings([table])
    for size, (records, note_bytes) in SIZES.items():
        send = partial(_send, arena, plan.piste.programs, plan.scaled(records), note_bytes)
        costs = {who: Cost.median(runs) for who, runs in in_turn(SENDERS, send, ROUNDS).items()}
        by_cpu = {who: cost.per_cpu_second for who, cost in costs.items()}
        by_time = {who: cost.per_second for who, cost in costs.items()}
        for sender, label in SENDERS.items():
            figures = (f"{rates[sender] / 1000:,.1f}" for rates in (by_cpu, by_time))
            table.rows.append([f"{label}, {size}", *figures])
        for name, rates in (("for each CPU-second", by_cpu), ("a second", by_time)):
            ratio = rates["piste"] / rates["bare"]
            findings.targets.append(
                Target(f"Records sent {name}, {size}", SENDERS["bare"], ratio, "at least", 0.9)
            )
    return findings


def _send(arena: Arena, programs: Path, records: int, note_bytes: int, sender: str) -> Cost:
    program = str(programs / "producer_job")
    with temporary_topic(arena, PARTITIONS) as topic:
        load = (topic, str(records), str(note_bytes))
        cost = Cost(**json.loads(run(program, sender, *load)))
        run(program, "check", *load)
    return cost
