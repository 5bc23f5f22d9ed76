"""A whole run: the servers, the load, the faults and the verdict."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from cluster import Cluster, Options
from demo.bank import INPUT, OUTPUT, Bank

from .campaign import Campaign
from .network import Network
from .schedule import Fault
from .system import PARTITIONS, PROCESSES, System
from .tally import Tally
from .waiting import DEADLINE_SECONDS

SERVERS = Options(brokers=3, zookeepers=3, relayed=True)
ACCOUNTS = 1000
PAYMENTS_PER_SECOND = 300


def run(binaries: Path, schedule: Sequence[Fault], seed: int) -> None:
    started = time.monotonic()
    tally = Tally(len(schedule))
    print(f"Starting {SERVERS.brokers} brokers and {SERVERS.zookeepers} ZooKeepers", flush=True)
    with (
        Cluster.temporary(SERVERS) as cluster,
        closing(Network(cluster, PROCESSES)) as network,
        Bank(binaries, cluster) as bank,
        _logs_kept_on_failure(cluster, bank, tally),
    ):
        bank.run_payments("create", INPUT, OUTPUT, "--partitions", len(PARTITIONS))
        print(f"Starting {len(PROCESSES)} processes for {len(PARTITIONS)} partitions", flush=True)
        system = System(cluster, bank, network)
        # More than the run can use: it is stopped after the last fault.
        payments = PAYMENTS_PER_SECOND * DEADLINE_SECONDS * (len(schedule) + 2)
        load = bank.start_payments(
            *("send", INPUT, "--count", payments, "--keys", ACCOUNTS),
            *("--rate", PAYMENTS_PER_SECOND, "--seed", seed),
        )
        Campaign(system, schedule, tally).carry_out(load)
        load.terminate()
        load.wait_for_success()
        tally.print_summary(system.outputs)

        bank.run_payments("check", INPUT, OUTPUT)
        for candidate in system.candidates:
            candidate.terminate()
        for candidate in system.candidates:
            candidate.require_orderly_end()
        # Again, now that nothing can add an output behind the check's back.
        print(*bank.run_payments("check", INPUT, OUTPUT), sep="\n")
    print(f"Passed: {tally.hits()} faults in {time.monotonic() - started:.0f} s, with seed {seed}")


@contextmanager
def _logs_kept_on_failure(cluster: Cluster, bank: Bank, tally: Tally) -> Iterator[None]:
    try:
        yield
    except BaseException:
        folder = Path(tempfile.mkdtemp(prefix="piste-chaos-"))
        (folder / "faults.log").write_text("".join(f"{line}\n" for line in tally.history))
        for program in bank.programs:
            with (folder / f"{program.name.strip('`').replace(' ', '-')}.log").open("a") as log:
                print(f"Process {program.pid}", *program.lines(), sep="\n", file=log)
        for server in cluster.servers:
            shutil.copy(server.log, folder / f"{server.name}.log")
        print(f"The logs are kept in {folder}", file=sys.stderr)
        raise
