"""The command line."""

import random
import sys
from argparse import ArgumentParser

from cluster import ClusterError, exit_on_signals
from demo.bank import add_bin_argument
from demo.program import RunError

from . import run
from .candidate import OWNERSHIPS
from .schedule import KINDS, make_schedule


def main() -> None:
    parser = ArgumentParser(prog="chaos", description="Inject faults under load; check the totals.")
    add_bin_argument(parser)
    parser.add_argument(
        "--faults",
        type=int,
        default=200,
        metavar="N",
        help=f"default %(default)s; the first {len(KINDS)} have every kind",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(1 << 32),
        help="picks the faults and the payments, though not their timing; default random",
    )
    parser.add_argument(
        "--ownership",
        choices=list(OWNERSHIPS),
        default="zookeeper",
        help="default %(default)s; with kafka, the faults of ZooKeeper are left out",
    )
    arguments = parser.parse_args()
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    if arguments.seed < 0:
        parser.error("--seed must not be negative")

    exit_on_signals()
    print(f"Seed {arguments.seed}", flush=True)
    schedule = make_schedule(arguments.faults, arguments.seed, arguments.ownership)
    try:
        run.run(arguments.bin, schedule, arguments.seed, arguments.ownership)
    except (ClusterError, RunError) as error:
        sys.exit(f"chaos: failed with seed {arguments.seed}: {error}")


if __name__ == "__main__":
    main()
