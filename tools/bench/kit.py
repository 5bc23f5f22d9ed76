"""The test kit, beside Kafka Streams' TopologyTestDriver. Both programs check their results."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .arena import Arena, progress
from .child import launch
from .contestant import Cost
from .plan import Plan
from .report import Findings, Table, Target
from .workload import LARGER

PEER = "TopologyTestDriver"
# Ten times the rows miss the processor's caches more often.
GROWTH_TOLERANCE = 2


@dataclass(frozen=True)
class Trial:
    name: str
    kind: str
    """For kit_job. The driver has one way to run, and no crash check."""
    records: int
    keys: int | None = None
    """By default each record has its own."""
    repeats: int = 1

    def sized(self, records: int) -> "Trial":
        return replace(self, records=max(records, self.keys or 1))


SMALL = Trial("A small test", "at-once", records=3, keys=2)
SUITE = replace(SMALL, name="Each of a suite of small tests", repeats=500)
GROWING = [
    Trial("Send all, drain, read", "at-once", 10_000),
    Trial("Drain after each, read", "one-by-one", 10_000),
    Trial("Crash check, 10 keys", "crashes", 1000, keys=10),
    Trial("Crash check, a key for each record", "crashes", 1000),
]


def measure(_: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    program = str(plan.piste.programs / "kit_job")
    table = Table("A test, in milliseconds", ["", "Records", "piste", "Its peak MiB", PEER])
    findings = Findings([table])

    def compare(trial: Trial) -> float:
        own, peak = _time([program, trial.kind], trial)
        theirs = _time_peer(plan, trial)
        cells = [f"{own * 1000:,.2f}", str(peak >> 20), f"{theirs * 1000:,.2f}" if theirs else ""]
        table.rows.append([trial.name, f"{trial.records:,}", *cells])
        progress(" | ".join(table.rows[-1]))
        if theirs:
            name = f"Time: {trial.name}, {trial.records:,} records"
            findings.targets.append(Target(name, PEER, own / theirs, "below", 1))
        return own / trial.records

    compare(SMALL)
    compare(replace(SUITE, repeats=max(plan.scaled(SUITE.repeats), 2)))
    for trial in GROWING:
        usual = trial.sized(plan.scaled(trial.records))
        before = compare(usual)
        growth = compare(usual.sized(usual.records * LARGER)) / before
        name = f"Time for each record: {trial.name}, {LARGER} times the records"
        findings.targets.append(Target(name, "itself", growth, "at most", GROWTH_TOLERANCE))
    return findings


def _time_peer(plan: Plan, trial: Trial) -> float | None:
    if not plan.streams_class_path or trial.kind == "crashes":
        return None
    with tempfile.TemporaryDirectory() as state:
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"
        return _time(["java", quiet, "-cp", plan.streams_class_path, "KitJob", state], trial)[0]


def _time(command: Sequence[str], trial: Trial) -> tuple[float, int]:
    """Gives the seconds of one test, and the peak bytes. Only SMALL includes starting."""
    sizes = (trial.repeats, trial.records, trial.keys or trial.records)
    with launch([*command, *map(str, sizes)], {}) as child:
        ending = child.wait()
    seconds = ending.seconds if trial == SMALL else Cost(**json.loads(ending.output)).seconds
    return seconds / trial.repeats, ending.peak_bytes
