"""The command line."""

import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from cluster import Cluster, ClusterError, Options, exit_on_signals

from . import (
    cache,
    commands,
    compiling,
    concurrency,
    failover,
    failures,
    hardware,
    json_topics,
    kit,
    latency,
    ledger,
    memory,
    metrics,
    partitions,
    producer,
    restore,
    shapes,
    spill,
    startup,
    streams,
    throughput,
    timers,
    windows,
)
from .arena import Arena, progress
from .errors import BenchError
from .native import Piste, PlainLoop
from .plan import Plan
from .report import Findings, Target, target_table
from .workload import CASES, FEW_KEYS, RECORDS, Backlog

# Those in milliseconds go first, as the backlogs leave gigabytes to write out and to delete.
MEASURES: dict[str, Callable[[Arena, Plan], Findings]] = {
    "latency": latency.measure,
    "startup": startup.measure,
    "failover": failover.measure,
    "restore": restore.measure,
    "kit": kit.measure,
    "compile": compiling.measure,
    "commands": commands.measure,
    "throughput": throughput.measure,
    "json": json_topics.measure,
    "producer": producer.measure,
    "concurrency": concurrency.measure,
    "metrics": metrics.measure,
    "shapes": shapes.measure,
    "cache": cache.measure,
    "ledger": ledger.measure,
    "partitions": partitions.measure,
    "memory": memory.measure,
    "spill": spill.measure,
    "windows": windows.measure,
    "failures": failures.measure,
    "timers": timers.measure,
}
STORES = {"streams-memory": "memory", "streams-rocksdb": "rocksdb"}
CONTESTANTS = ["piste", "piste-kafka", "loop", *STORES]
SMALLEST_SCALE = 0.001
WARM_UP = Backlog(FEW_KEYS, records=2_000_000)


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="bench", description="Measures piste beside its peers.")
    parser.add_argument("--bin", type=Path, required=True, help="the folder of the built programs")
    for flag, names in (
        ("--contestants", CONTESTANTS),
        ("--measures", MEASURES),
        ("--cases", CASES),
    ):
        parser.add_argument(
            flag,
            nargs="+",
            choices=list(names),
            default=list(names),
            metavar="NAME",
            help=f"of {', '.join(names)}; default all",
        )
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help=f"multiplies the backlog of {RECORDS:,} records, and the rows of existing state",
    )
    parser.add_argument(
        "--running-servers",
        action="store_true",
        help="use KAFKA_BROKERS and ZOOKEEPER_SERVERS, and keep the inputs there for the next run",
    )
    arguments = parser.parse_args()
    if not arguments.scale >= SMALLEST_SCALE:
        parser.error(f"--scale must be at least {SMALLEST_SCALE}")
    if arguments.running_servers and not {"KAFKA_BROKERS", "ZOOKEEPER_SERVERS"} <= set(os.environ):
        parser.error("--running-servers needs KAFKA_BROKERS and ZOOKEEPER_SERVERS")
    return arguments


def make_plan(arguments: Namespace, scratch: Path) -> Plan:
    chosen = arguments.contestants
    stores = [store for name, store in STORES.items() if name in chosen]
    piste = Piste(arguments.bin)
    on_kafka = piste.with_settings("piste, ownership=kafka", "ownership=kafka")
    return Plan(
        piste=piste if "piste" in chosen else None,
        piste_on_kafka=on_kafka if "piste-kafka" in chosen else None,
        loop=PlainLoop(arguments.bin) if "loop" in chosen else None,
        streams_class_path=streams.compile_job(scratch / "classes") if stores else None,
        stores=stores,
        cases=[case for name, case in CASES.items() if name in arguments.cases],
        scale=arguments.scale,
    )


def warm_broker(arena: Arena, programs: Path) -> None:
    """Has a new broker compile its paths for producing, fetching and committing."""
    progress("Warming the broker")
    loop = PlainLoop(programs)
    arena.drain(loop, WARM_UP, publishes=True)
    # Large batches make too few requests for that, so many small transactions follow. Or whoever
    # is measured first would pay for the broker's compiler.
    piste = Piste(programs)
    with arena.job(piste, None) as job, arena.serve(piste, job):
        load = ("--count", 400_000, "--keys", FEW_KEYS, "--rate", 10_000, "--warm-up", 0)
        arena.payments("latency", job.input, job.output, *load)


def main(arguments: Namespace) -> None:
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="piste-bench-")))
        plan = make_plan(arguments, scratch)
        arena = Arena(arguments.bin, scratch)
        if arguments.running_servers:
            broker = "already running"
        else:
            options = Options(roomy=True)
            variables = cleanup.enter_context(Cluster.temporary(options)).clean_environment()
            os.environ.clear()
            os.environ.update(variables)
            broker = f"one Kafka {options.kafka}, on the same cores"
            warm_broker(arena, arguments.bin)
        print(hardware.describe(arena, broker), flush=True)

        targets: list[Target] = []
        for name in arguments.measures:
            findings = MEASURES[name](arena, plan)
            targets += findings.targets
            for table in findings.tables:
                if table.rows:
                    print(table, flush=True)
            # So that a long run's verdicts are not lost if a later measure fails.
            if findings.targets:
                progress(str(target_table(findings.targets)))
        if targets:
            print(target_table(targets))


if __name__ == "__main__":
    exit_on_signals()
    try:
        main(parse_arguments())
    except (BenchError, ClusterError) as error:
        sys.exit(f"bench: {error}")
