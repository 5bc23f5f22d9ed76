"""Kafka Streams as a contestant, and how it is tuned for each measure."""

import json
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cluster import jars

from .child import Exit, run
from .contestant import Contestant, Cost, Job

VERSION = "4.4.0"
PROTOBUF_VERSION = "3.21.12"  # That of Debian 12's protoc, which generates the messages.
JACKSON_VERSION = "2.21.7"
SOURCES = Path(__file__).parent
PROTOS = [SOURCES.parents[1] / "examples/balances/payments.proto", SOURCES / "customers.proto"]
HEAP_TOO_SMALL = 3

LARGE_HEAP = ("-XX:+UseParallelGC", "-Xms4g", "-Xmx4g", "-XX:+UseTransparentHugePages")
THROUGHPUT_SETTINGS = {
    "commit.interval.ms": 1000,
    "max.poll.records": 5000,
    "buffered.records.per.partition": 10000,
    "receive.buffer.bytes": -1,
    "send.buffer.bytes": -1,
    "batch.size": 262144,
    "linger.ms": 50,
    "compression.type": "lz4",
}
LATENCY_SETTINGS = {"commit.interval.ms": 20, "linger.ms": 0, "poll.ms": 1, "retry.backoff.ms": 1}
FAILOVER_SETTINGS = {
    "num.standby.replicas": 1,
    # The least that a broker allows by default. The newer group protocol's least is 45 s.
    "session.timeout.ms": 6000,
    # A member learns of a rebalance from the answer to a heartbeat.
    "heartbeat.interval.ms": 100,
    # A dead owner's open transaction holds up its successor and all readers until it times out.
    "transaction.timeout.ms": 4000,
    "probing.rebalance.interval.ms": 60_000,
    "poll.ms": 5,
}
RESTORE_SETTINGS = {
    # A static member takes its own place again, without waiting for its old session to end.
    "group.instance.id": "only",
    "commit.interval.ms": 100,
    "restore.consumer.max.poll.records": 20_000,
    "restore.consumer.max.partition.fetch.bytes": 4 << 20,
}
CACHE = "statestore.cache.max.bytes"


def compile_job(folder: Path) -> str:
    """Returns the class path."""
    libraries = jars(
        f"kafka-streams-{VERSION}",
        [
            f"org.apache.kafka:kafka-streams:{VERSION}",
            f"org.apache.kafka:kafka-streams-test-utils:{VERSION}",
            f"com.google.protobuf:protobuf-java:{PROTOBUF_VERSION}",
            f"com.fasterxml.jackson.core:jackson-databind:{JACKSON_VERSION}",
            "org.slf4j:slf4j-simple:1.7.36",
        ],
    )
    folder.mkdir()
    class_path = f"{folder}:{libraries}/*"
    for proto in PROTOS:
        run("protoc", f"--java_out={folder}", f"-I{proto.parent}", str(proto))
    sources = [*SOURCES.glob("*.java"), *folder.rglob("*.java")]
    run("javac", "-nowarn", "-cp", class_path, "-d", str(folder), *map(str, sources))
    return class_path


@dataclass(frozen=True)
class Tuning:
    title: str
    store: str = "memory"
    java_options: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)


DEFAULTS = Tuning("defaults", store="rocksdb")
IN_MEMORY = Tuning("in memory", "memory", LARGE_HEAP, {**THROUGHPUT_SETTINGS, CACHE: 0})
JACKSON = replace(IN_MEMORY, title="with Jackson", java_options=(*LARGE_HEAP, "-Djson=true"))
ROCKSDB = Tuning("RocksDB", "rocksdb", LARGE_HEAP, {**THROUGHPUT_SETTINGS, CACHE: 256 << 20})
# Without the optimising compiler, which competes for the cores, the 99th percentile is lower.
LOW_LATENCY = Tuning(
    "tuned",
    "memory",
    ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g", "-XX:TieredStopAtLevel=1"),
    {**LATENCY_SETTINGS, CACHE: 0},
)
QUICK_START = replace(LOW_LATENCY, java_options=("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"))
STANDBY = replace(
    LOW_LATENCY, title="a standby", settings={**LOW_LATENCY.settings, **FAILOVER_SETTINGS}
)
LEAVING = replace(
    STANDBY,
    title="a standby, leaving its group",
    java_options=(*STANDBY.java_options, "-Dleave.group=true"),
)
QUICK_RESTORE = (
    replace(IN_MEMORY, settings={**IN_MEMORY.settings, **RESTORE_SETTINGS}),
    replace(
        ROCKSDB,
        # Other stores are wiped after a crash.
        settings={
            **ROCKSDB.settings,
            **RESTORE_SETTINGS,
            "enable.transactional.statestores": "true",
        },
    ),
)


def small_heap(mebibytes: int) -> Tuning:
    """The serial collector needs the least memory of its own, and can fill most of a heap."""
    options = ("-XX:+UseSerialGC", "-XX:NewRatio=8", f"-Xmx{mebibytes}m")
    return replace(IN_MEMORY, title=f"{mebibytes} MiB heap", java_options=options)


def on_budget(mebibytes: int, profile_bytes: int) -> Tuning:
    """A quarter for the heap and a quarter for RocksDB. The JVM itself takes the rest, and more."""
    quarter = mebibytes // 4
    options = (
        *("-XX:+UseSerialGC", f"-Xmx{quarter}m"),
        *(f"-Drocksdb.bytes={quarter << 20}", f"-Dprofile.bytes={profile_bytes}"),
    )
    settings = {
        **THROUGHPUT_SETTINGS,
        # With uniform keys, a cache of records would hardly ever be hit.
        CACHE: 0,
        "rocksdb.config.setter": "BoundedRocksDb",
        "buffer.memory": 8 << 20,
        "fetch.max.bytes": 2 << 20,
        "buffered.records.per.partition": 5000,
    }
    return Tuning("RocksDB", "rocksdb", options, settings, {"MALLOC_ARENA_MAX": "2"})


class Streams(Contestant):
    sigterm_status = 128 + signal.SIGTERM

    def __init__(self, class_path: str, tuning: Tuning) -> None:
        self.label = f"Kafka Streams, {tuning.title}"
        self.keeps_state_on_disk = tuning.store == "rocksdb"
        self._class_path = class_path
        self._tuning = tuning

    def command(self, job: Job, records: int | None) -> list[str]:
        settings = {"application.id": job.name, "state.dir": job.folder, **self._tuning.settings}
        return [
            "java",
            *self._tuning.java_options,
            "-XX:+ExitOnOutOfMemoryError",
            "-XX:-UsePerfData",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            f"-Djava.io.tmpdir={job.folder}",
            *("-cp", self._class_path, "StreamsJob"),
            *(job.input, job.output, self._tuning.store, str(records or 0)),
            *(f"{name}={value}" for name, value in settings.items()),
        ]

    def environment(self, job: Job) -> Mapping[str, str]:
        return self._tuning.environment

    def changelog(self, job: Job) -> str:
        return f"{job.name}-totals-changelog"

    def cost(self, records: int, ending: Exit) -> Cost:
        """It times itself, to leave out its start, its warm-up and its shutdown."""
        return Cost(**json.loads(ending.output.splitlines()[-1]))
