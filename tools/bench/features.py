"""Runs feature_job's jobs, on inputs of their own, and has their results checked."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .arena import Arena, progress
from .child import run
from .contestant import Cost, Job
from .errors import BenchError
from .native import Piste


class FeatureJob(Piste):
    program = "feature_job"

    def dead_letters(self, job: Job) -> str:
        return f"{job.name}.{self.processor}.dead-letters"

    def own_topics(self, job: Job) -> list[str]:
        return [*super().own_topics(job), self.dead_letters(job)]


@dataclass(frozen=True)
class Updates:
    """One partition, with a payment to each of `rows` accounts and then `count` to uniform ones."""

    topic: str
    rows: int
    count: int
    view: str = ""
    """A compacted topic with a record for each account, for the jobs that look up."""


@contextmanager
def temporary_topic(arena: Arena, partitions: int, *flags: str) -> Iterator[str]:
    topic = f"bench-{secrets.token_hex(6)}"
    try:
        arena.payments("create", topic, "--partitions", partitions, *flags)
        yield topic
    finally:
        arena.payments("delete", topic)


def pay_each(arena: Arena, topic: str, accounts: int) -> None:
    arena.payments("send", topic, "--count", accounts, "--keys", accounts, "--in-turn")


@contextmanager
def updates(arena: Arena, rows: int, count: int) -> Iterator[Updates]:
    progress(f"Sending {rows + count:,} payments to {rows:,} keys")
    with temporary_topic(arena, 1) as topic:
        pay_each(arena, topic, rows)
        arena.payments("send", topic, "--count", count, "--keys", rows, "--seed", 2)
        yield Updates(topic, rows, count)


def check(programs: Path, label: str, *arguments: object) -> None:
    try:
        run(str(programs / "feature_check"), *map(str, arguments))
    except BenchError as error:
        raise BenchError(f"the result of {label} is wrong: {error}") from None


def time_updates(arena: Arena, programs: Path, kind: str, load: Updates, *settings: str) -> Cost:
    """The job times itself, from when all its rows exist."""
    records = load.rows + load.count
    own = [f"app.job={kind}", f"app.first_timed={load.rows}", f"app.last_timed={records - 1}"]
    if load.view:
        own.append(f"app.view={load.view}")
    piste = FeatureJob(programs, f"piste, {kind}, {load.rows:,} keys", [*own, *settings])
    with arena.job(piste, None, publishes=False) as job:
        ending = arena.finish(piste, replace(job, input=load.topic), records)
        topics = (load.topic, piste.changelog(job), load.view or piste.dead_letters(job))
        check(programs, piste.label, kind, *topics)
    cost = Cost(**json.loads(ending.output.splitlines()[-1]))
    progress(f"{piste.label}: {cost.per_cpu_second:,.0f} for each CPU-second")
    return cost
