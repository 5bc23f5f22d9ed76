"""Takes an app through each command in turn, and checks what each has done."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .arena import Arena, progress
from .child import Exit, launch
from .contestant import Job
from .errors import BenchError
from .features import temporary_topic
from .native import Piste
from .registry import PROTO
from .workload import PARTITIONS, Backlog

KCAT_READS = "kcat -C -J"
KCAT_WRITES = "kcat -P"
PRODUCE_LINES = "produce, stdin as JSON"
PAYMENTS = ("--proto", PROTO, "--type", "Payment")
FIRST_ACCOUNT = "acct00000000"


def tour(arena: Arena, piste: Piste, records: int) -> dict[str, Exit]:
    """Gives what each cost, on so many payments, each to an account of its own."""
    source = arena.load(Backlog(records, records, shape=("--in-turn",)))
    costs: dict[str, Exit] = {}
    with arena.job(piste, None, publishes=False) as job:
        app = _App(arena, piste, job, source, records, costs)
        app.start_a_project()
        app.copy_the_input()
        app.read_the_state()
        app.skip_a_record()
        app.start_again()
        app.rename_and_drop()
    with arena.job(piste, None, publishes=False) as job:
        _App(arena, piste, replace(job, input=source), source, records, costs).redrive()
    return costs


@dataclass
class _App:
    arena: Arena
    piste: Piste
    job: Job
    source: str
    """The topic that the totals are checked against."""
    records: int
    costs: dict[str, Exit]

    def start_a_project(self) -> None:
        self._time("new", "new", "shop")
        self._expect("new", (self.job.folder / "shop/main.cc").is_file(), True)

    def copy_the_input(self) -> None:
        kcat = ("kcat", "-q", "-b", os.environ["KAFKA_BROKERS"])
        reading = ("-C", "-J", "-e", "-t", self.source, "-X", "fetch.wait.max.ms=10")
        # Or librdkafka would rest for a second whenever its queue is full.
        roomy = ("-Xqueued.min.messages=10000000", "-Xqueued.max.messages.kbytes=2000000")
        self._note(KCAT_READS, self._run(*kcat, *reading, *roomy))
        self._expect(KCAT_READS, self._count_lines(), self.records)
        self._time("tail", "tail", self.source, *PAYMENTS)
        lines = (self.job.folder / "printed").rename(self.job.folder / "payments.jsonl")
        for name, sender in {
            KCAT_WRITES: (*kcat, "-P", "-z", "lz4", "-X", "enable.idempotence=true", "-t"),
            PRODUCE_LINES: (self._program, "produce", "--values", "--format", "json"),
        }.items():
            with temporary_topic(self.arena, PARTITIONS) as topic:
                self._note(name, self._run(*sender, topic, stdin=lines))
                self._expect(name, int(self.arena.payments("size", topic)), self.records)
        self._time("produce, a file to protobuf", "produce", self.job.input, lines, *PAYMENTS)
        self._catch_up()

    def read_the_state(self) -> None:
        self._time("status", "status", self.job.name, "--json")
        self._expect("status", sum(row["rows"] for row in self._printed()), self.records)
        state = (self.job.name, "totals", "--proto", PROTO)
        self._time("state get", "state", "get", *state, FIRST_ACCOUNT, "--json")
        self._expect("state get", [row["key"] for row in self._printed()], [FIRST_ACCOUNT])
        self._time("state dump", "state", "dump", *state)
        self._expect("state dump", self._count_lines(b" acct"), self.records)
        self._time("state dump --json", "state", "dump", *state, "--json")
        counted = sum(row["value"]["count"] for row in self._printed())
        self._expect("state dump --json", counted, self.records)

    def start_again(self) -> None:
        skipping = self.piste.with_settings(self.piste.label, "on_error=skip")
        program, *flags = skipping.command(self.job, None)
        journal = self.piste.changelog(self.job)
        before = int(self.arena.payments("size", journal))
        self._note("APP replay", self._run(Path(program).resolve(), "replay", *flags))
        # The totals were right before, too.
        rewritten = int(self.arena.payments("size", journal)) - before
        self._expect("APP replay", min(rewritten, self.records), self.records)
        self._verify()
        self._change("reset --clear-state", "reset", "--to", "start", "--clear-state")
        self._expect("reset", self._count_rows("totals"), 0)
        self.arena.finish(skipping, self.job, self.records)
        self._verify()
        with self.arena.job(self.piste, None, publishes=False) as heir:
            old = ("--processor", "balances", "--group", f"{self.job.name}.balances")
            self._time("import", "import", heir.name, *old, "--yes")
            self._command("status", heir.name, "--json")
            imported = sum(row["next_offset"] for row in self._printed())
            self._expect("import", imported, self.records + 1)

    def skip_a_record(self) -> None:
        poison = self.job.folder / "poison.jsonl"
        poison.write_text('{"key": "poison", "value_base64": "/w=="}\n')
        self._command("produce", self.job.input, poison)
        with self.arena.start(self.piste, self.job, self.records) as stopping:
            stopping.wait([1])
        self._change("skip", "skip")
        self._catch_up()

    def rename_and_drop(self) -> None:
        journal = f"{self.job.name}.accounts.journal"
        try:
            self._change("rename --table", "rename", "--table", "totals", "--to", "sums")
            renaming = ("--processor", "balances", "--to", "accounts")
            self._change("rename --processor", "rename", *renaming)
            self._expect("rename", self._count_rows("sums"), self.records)
            self._change("drop --table", "drop", "--table", "sums")
            self._expect("drop --table", self._count_rows("sums"), 0)
            self._change("drop --processor", "drop", "--processor", "accounts")
            self._expect("drop --processor", int(self.arena.payments("size", journal)), 0)
        finally:
            self.arena.payments("delete", journal)

    def redrive(self) -> None:
        """Every record has a dead letter, as it is first taken for JSON."""
        mistaken = self.piste.with_settings("piste", "app.format=json", "on_error=dead_letter")
        try:
            self.arena.finish(mistaken, self.job, self.records)
            self._change("redrive", "redrive")
            self._catch_up()
        finally:
            self.arena.payments("delete", f"{self.job.name}.balances.dead-letters")

    def _catch_up(self) -> None:
        self.arena.finish(self.piste, self.job, self.records)
        self._verify()

    def _verify(self) -> None:
        self.arena.verify(self.piste, replace(self.job, input=self.source))

    def _count_rows(self, table: str) -> int:
        self._command("state", "dump", self.job.name, "--json")
        return self._count_lines(f'"state":"{table}"'.encode())

    def _change(self, name: str, verb: str, *flags: str) -> None:
        self._time(name, verb, self.job.name, *flags, "--yes")

    def _time(self, name: str, *arguments: object) -> None:
        self._note(name, self._command(*arguments))

    def _note(self, name: str, ending: Exit) -> None:
        self.costs[name] = ending
        cost = f"{ending.seconds:.2f} s, {ending.cpu_seconds:.2f} s of CPU"
        progress(f"{name}, {self.records:,} records: {cost}, {ending.peak_bytes >> 20} MiB")

    def _command(self, *arguments: object) -> Exit:
        return self._run(self._program, *arguments)

    @property
    def _program(self) -> Path:
        return self.piste.programs.resolve() / "piste"

    def _run(self, *command: object, stdin: Path = Path(os.devnull)) -> Exit:
        """Runs it in the job's folder, and keeps its output there."""
        script = 'cd "$1" && exec <"$2" >printed && shift 2 && exec "$@"'
        shell = ("sh", "-c", script, "sh", self.job.folder, stdin)
        with launch([*map(str, (*shell, *command))], self.piste.environment(self.job)) as child:
            return child.wait()

    def _printed(self) -> Iterator[Any]:
        with (self.job.folder / "printed").open() as lines:
            yield from map(json.loads, lines)

    def _count_lines(self, containing: bytes = b"") -> int:
        with (self.job.folder / "printed").open("rb") as lines:
            return sum(containing in line for line in lines)

    def _expect(self, name: str, found: object, expected: object) -> None:
        if found != expected:
            raise BenchError(f"the result of {name} is wrong: {found}, not {expected}")
