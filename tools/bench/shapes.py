"""Records for each CPU-second on inputs that nobody has tuned for, and in each format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from . import registry, streams
from .arena import Arena, progress
from .contestant import Contestant
from .native import Piste
from .plan import Plan
from .report import Findings, Table, Target
from .workload import FEW_KEYS, LARGER, PARTITIONS, Backlog

RECORDS = 2_000_000
PROFILE_BYTES = 4000
FEWEST_RECORDS = 30
# Growth is measured from this part of a shape's records.
GROWTH_FROM = 0.15
CPU_GROWTH_TOLERANCE = 1.2
# The shorter backlog may end before every buffer has been full and every key has been seen.
MEMORY_GROWTH_TOLERANCE = 2


@dataclass(frozen=True)
class Shape:
    name: str
    flags: tuple[str, ...] = ()
    """For `payments send`."""
    records: int = RECORDS
    keys: int = FEW_KEYS
    partitions: int = PARTITIONS

    @property
    def publishes(self) -> bool:
        return self != LARGE_ROWS

    def backlog(self, plan: Plan, part: float = 1) -> Backlog:
        records = max(plan.scaled(round(self.records * part)), FEWEST_RECORDS)
        return Backlog(self.keys, records, self.partitions, self.flags)


# With piste, the loop and Kafka Streams as they are set for it.
Entry = tuple[Shape, Piste, Contestant | None, Contestant | None]

USUAL = Shape("The usual: bare protobuf, lz4")
NESTED = Shape("Nested messages", ("--nested",), RECORDS // 2)
LARGE_ROWS = Shape("4 KB rows, no output", records=300_000, keys=10_000)
SHAPES = [
    USUAL,
    Shape("10-byte records", ("--tiny",)),
    Shape("100 KB records", ("--note-bytes=100000",), 6000),
    NESTED,
    Shape("Skewed keys", ("--skewed",)),
    Shape("250-byte keys", ("--key-bytes=250",), RECORDS // 2),
    LARGE_ROWS,
    Shape("1 partition", partitions=1),
    Shape("No compression", ("--compression=none",)),
    *(Shape(codec, (f"--compression={codec}",)) for codec in ("gzip", "snappy", "zstd")),
]
FORMATS = {
    "framed": "Framed protobuf",
    "json": "JSON",
    "avro": "Avro",
    "events": "Named events",
}
# A row is written once a commit, not once a record, only with Kafka Streams' cache.
STREAMS_ON_LARGE_ROWS = replace(
    streams.IN_MEMORY,
    java_options=(*streams.LARGE_HEAP, f"-Dprofile.bytes={PROFILE_BYTES}"),
    settings={**streams.THROUGHPUT_SETTINGS, streams.CACHE: 256 << 20},
)


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    with ExitStack() as servers:
        urls = {
            kind: servers.enter_context(registry.serve(output_id))
            for kind, output_id in registry.OUTPUT_IDS.items()
        }
        entries = list(_entries(plan, plan.piste, urls))
        peers, growth = _compare(arena, plan, entries), _grow(arena, plan, entries)
    return Findings(peers.tables + growth.tables, peers.targets + growth.targets)


def _compare(arena: Arena, plan: Plan, entries: Sequence[Entry]) -> Findings:
    table = Table(
        "Other inputs and formats, in thousands of records for each CPU-second",
        ["", "Records", "piste", "Plain librdkafka loop", "Kafka Streams", "Of piste's usual"],
    )
    findings = Findings([table])
    usual = None
    for shape, piste, loop, peer in entries:
        backlogs = {who: shape.backlog(plan) for who in (piste, loop, peer) if who}
        costs = arena.race(backlogs, shape.publishes)
        rates = [costs[who].per_cpu_second if who else None for who in (piste, loop, peer)]
        own, plain, theirs = rates
        assert own
        usual = usual or own
        cells = [f"{rate / 1000:,.1f}" if rate else "" for rate in rates]
        table.rows.append(
            [shape.name, f"{shape.backlog(plan).records:,}", *cells, f"{own / usual:.2g}"]
        )
        name = f"Records for each CPU-second: {shape.name}"
        if loop and plain:
            findings.targets.append(Target(name, loop.label, own / plain, "above", 1))
        if peer and theirs:
            findings.targets.append(Target(name, peer.label, own / theirs, "at least", 4))
        if shape not in SHAPES:
            bare = "itself on bare protobuf"
            findings.targets.append(Target(name, bare, own / usual, "at least", 0.5))
    return findings


def _grow(arena: Arena, plan: Plan, entries: Sequence[Entry]) -> Findings:
    table = Table(
        f"piste on those inputs, and on {LARGER} times as many records",
        ["", "Records", "CPU microseconds for each", "Peak MiB"],
    )
    cpu_growths, memory_growths = [], []
    for shape, piste, _, _ in entries:
        shorter = shape.backlog(plan, GROWTH_FROM)
        longer = replace(shorter, records=shorter.records * LARGER)
        micros, peaks = [], []
        for backlog in (shorter, longer):
            ending = arena.drain(piste, backlog, shape.publishes)
            micros.append(1e6 * ending.cpu_seconds / backlog.records)
            peaks.append(ending.peak_bytes / 2**20)
        sizes = f"{shorter.records:,} to {longer.records:,}"
        table.rows.append(
            [
                shape.name,
                sizes,
                "{:.2f} to {:.2f}".format(*micros),
                "{:.0f} to {:.0f}".format(*peaks),
            ]
        )
        progress(" | ".join(table.rows[-1]))
        cpu_growths.append((micros[1] / micros[0], shape.name))
        memory_growths.append((peaks[1] / peaks[0], shape.name))
    findings = Findings([table])
    for figure, (growth, worst), bound in (
        ("CPU for each record", max(cpu_growths), CPU_GROWTH_TOLERANCE),
        ("Peak memory", max(memory_growths), MEMORY_GROWTH_TOLERANCE),
    ):
        name = f"{figure}, {LARGER} times the records, at worst ({worst})"
        findings.targets.append(Target(name, "itself", growth, "at most", bound))
    return findings


def _entries(plan: Plan, piste: Piste, registries: Mapping[str, str]) -> Iterator[Entry]:
    loop = plan.loop
    for shape in SHAPES:
        if shape == NESTED:
            # The Kafka Streams job would skip the nested fields.
            nested = piste.with_settings("piste", "app.format=nested")
            yield shape, nested, loop.varied("nested") if loop else None, None
        elif shape == LARGE_ROWS:
            large = piste.with_settings("piste", f"app.profile_bytes={PROFILE_BYTES}")
            large_loop = loop.varied(str(PROFILE_BYTES)) if loop else None
            yield shape, large, large_loop, plan.streams(STREAMS_ON_LARGE_ROWS)
        else:
            yield shape, piste, loop, plan.streams(streams.IN_MEMORY)
    for kind, name in FORMATS.items():
        settings = [f"app.format={kind}"]
        if kind in registries:
            settings.append(f"registry.url={registries[kind]}")
        shape = Shape(name, (f"--format={kind}",))
        # JSON has a measure of its own, beside Kafka Streams.
        in_format = loop.in_format(kind) if loop and kind != "json" else None
        yield shape, piste.with_settings("piste", *settings), in_format, None
