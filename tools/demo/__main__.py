"""The command line."""

import sys
from argparse import ArgumentParser

from cluster import ClusterError, exit_on_signals

from . import story
from .bank import add_bin_argument
from .program import RunError


def main() -> None:
    parser = ArgumentParser(prog="demo", description="Kill an owner under load; check the totals.")
    add_bin_argument(parser)
    binaries = parser.parse_args().bin

    exit_on_signals()
    try:
        story.tell(binaries)
    except (ClusterError, RunError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
