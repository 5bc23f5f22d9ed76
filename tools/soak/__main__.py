"""One process runs throughout. Another joins, takes its share, and is stopped or killed."""

import sys
import time
from argparse import ArgumentParser
from pathlib import Path

from cluster import Cluster, ClusterError, exit_on_signals
from demo.bank import INPUT, OUTPUT, Bank, add_bin_argument
from demo.program import RunError

from . import usage

PARTITIONS = 16
ACCOUNTS = 100_000
PAYMENTS_PER_SECOND = 5_000
VISIT_SECONDS = 2
# Leaves the machine fit for other work.
LINGER = "--set=checkpoint.linger=200ms"


def soak(binaries: Path, minutes: int) -> None:
    with Cluster.temporary() as cluster, Bank(binaries, cluster) as bank:
        bank.run_payments("create", INPUT, OUTPUT, "--partitions", PARTITIONS)
        payments = PAYMENTS_PER_SECOND * 60 * minutes
        load = bank.start_payments(
            "send", INPUT, "--count", payments, "--keys", ACCOUNTS, "--rate", PAYMENTS_PER_SECOND
        )
        steady = bank.start_balances("steady", LINGER)
        steady.wait_for_line("running in epoch")
        claims = cluster.kafka_servers[0].data / "bank.claims-0"
        samples: list[usage.Usage] = []
        while load.running():
            if not steady.running():
                raise steady.failure("ended by itself")
            _visit(bank, kill=len(samples) % 2 == 0)
            samples.append(usage.measure(steady.pid, bank.state_folder, claims))
        load.wait_for_success()
        print(*bank.run_payments("check", INPUT, OUTPUT))
        takeovers = sum("running in epoch" in line for line in steady.lines())
        print(f"{len(samples):,} visits; the steady process took a partition {takeovers:,} times\n")
        if grown := usage.judge(samples):
            raise RunError(f"these grew: {'; '.join(grown)}")


def _visit(bank: Bank, *, kill: bool) -> None:
    visitor = bank.start_balances("visitor", LINGER)
    visitor.wait_for_line("running in epoch")
    time.sleep(VISIT_SECONDS)
    if kill:
        visitor.kill()
    else:
        visitor.terminate()
        visitor.wait_for_success()
    time.sleep(VISIT_SECONDS / 2)


def main() -> None:
    parser = ArgumentParser(prog="soak", description=__doc__)
    add_bin_argument(parser)
    parser.add_argument("--minutes", type=int, default=30, help="default %(default)s")
    arguments = parser.parse_args()
    if arguments.minutes < 1:
        parser.error("--minutes must be at least 1")
    exit_on_signals()
    try:
        soak(arguments.bin, arguments.minutes)
    except (ClusterError, RunError) as error:
        sys.exit(f"soak: {error}")


if __name__ == "__main__":
    main()
