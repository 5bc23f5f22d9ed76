"""Where contestants run: their topics and folders, and the check of their results."""

import secrets
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .child import Child, Exit, launch, run
from .contestant import Contestant, Cost, Job
from .errors import BenchError
from .pulse import Pulse, pulse_of
from .rounds import in_turn
from .workload import PARTITIONS, STEADY_RATE, Backlog

# A steady load is stopped long before it has sent this many.
ENDLESS = 10**12


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Arena:
    """Uses the servers in the environment."""

    def __init__(self, programs: Path, scratch: Path) -> None:
        self._payments = str(programs / "payments")
        self._scratch = scratch
        self._loaded: set[Backlog] = set()

    def payments(self, *arguments: object) -> str:
        return run(self._payments, *map(str, arguments))

    def load(self, backlog: Backlog) -> str:
        """Returns its topic, which is filled unless an earlier run has left it whole."""
        topic = backlog.topic
        if backlog not in self._loaded and int(self.payments("size", topic)) != backlog.records:
            progress(f"Sending {backlog.records:,} payments to {backlog.keys:,} keys")
            self.payments("delete", topic)
            self._create(backlog.partitions, topic)
            traffic = ("--count", backlog.records, "--keys", backlog.keys)
            self.payments("send", topic, *traffic, *backlog.shape)
        self._loaded.add(backlog)
        return topic

    @contextmanager
    def job(
        self, contestant: Contestant, backlog: Backlog | None, publishes: bool = True
    ) -> Iterator[Job]:
        """With no backlog, the job gets an empty input of its own. All it owns is then deleted."""
        name = f"bench-{secrets.token_hex(6)}"
        source = self.load(backlog) if backlog else f"{name}-input"
        job = Job(name, source, f"{name}-output" if publishes else "", self._scratch / name)
        topics = ([] if backlog else [job.input]) + ([job.output] if publishes else [])
        partitions = backlog.partitions if backlog else PARTITIONS
        job.folder.mkdir()
        try:
            if topics:
                self._create(partitions, *topics)
            if not contestant.creates_changelog:
                self._create(partitions, contestant.changelog(job), "--compacted")
            yield job
        finally:
            shutil.rmtree(job.folder)
            self.payments("delete", *topics, *contestant.own_topics(job))

    def start(
        self, contestant: Contestant, job: Job, records: int | None = None
    ) -> AbstractContextManager[Child]:
        return launch(contestant.command(job, records), contestant.environment(job))

    def stop(self, contestant: Contestant, child: Child) -> None:
        child.send(signal.SIGTERM)
        child.wait([contestant.sigterm_status])

    def finish(self, contestant: Contestant, job: Job, records: int) -> Exit:
        """Runs it over the `records` that wait in its input."""
        with self.start(contestant, job, records) as child:
            return child.wait()

    @contextmanager
    def serve(self, contestant: Contestant, job: Job) -> Iterator[Child]:
        """Runs it during the block, then checks its result and stops it."""
        with self.start(contestant, job) as child:
            try:
                yield child
                self.verify(contestant, job)
            except BenchError as error:
                raise BenchError(f"{error}\n{child.failure('was running')}") from None
            self.stop(contestant, child)

    def drain(self, contestant: Contestant, backlog: Backlog, publishes: bool) -> Exit:
        """Runs it to the end of the backlog, then checks its result."""
        with self.job(contestant, backlog, publishes) as job:
            ending = self.finish(contestant, job, backlog.records)
            self.verify(contestant, job)
        return ending

    def race(
        self, entries: Mapping[Contestant, Backlog], publishes: bool
    ) -> dict[Contestant, Cost]:
        """Has each drain its backlog several times, and gives the medians."""

        def cost_of(contestant: Contestant) -> Cost:
            backlog = entries[contestant]
            cost = contestant.cost(backlog.records, self.drain(contestant, backlog, publishes))
            progress(
                f"{contestant.label}, {backlog.topic}: {cost.per_cpu_second:,.0f} for each "
                f"CPU-second, {cost.per_second:,.0f} a second"
            )
            return cost

        return {who: Cost.median(costs) for who, costs in in_turn(entries, cost_of).items()}

    @contextmanager
    def watch(self, topic: str) -> Iterator[Child]:
        """Gives a reader at the topic's end, which prints "committed" at the next record."""
        with launch([self._payments, "watch", topic], {}) as watcher:
            watcher.expect_line("watching")
            yield watcher

    @contextmanager
    def pulse(self, topic: str) -> Iterator[Pulse]:
        with launch([self._payments, "pulse", topic], {}) as reader, pulse_of(reader) as pulse:
            yield pulse

    def open_accounts(self, job: Job, accounts: int) -> None:
        """Sends one payment to each, which makes exactly that many rows."""
        self.payments("send", job.input, "--count", accounts, "--keys", accounts, "--in-turn")

    @contextmanager
    def steady_load(self, job: Job, accounts: int) -> Iterator[None]:
        traffic = (f"--count={ENDLESS}", f"--keys={accounts}", f"--rate={STEADY_RATE}")
        with launch([self._payments, "send", job.input, *traffic], {}) as sender:
            yield
            sender.send(signal.SIGTERM)
            sender.wait()

    def verify(self, contestant: Contestant, job: Job) -> None:
        try:
            if job.output:
                self.payments("check", job.input, job.output)
            else:
                rows = (contestant.changelog(job), "--key-prefix", contestant.row_prefix)
                self.payments("check-totals", job.input, *rows)
        except BenchError as error:
            raise BenchError(f"the result of {contestant.label} is wrong: {error}") from None

    def _create(self, partitions: int, *arguments: str) -> None:
        self.payments("create", *arguments, "--partitions", partitions)
