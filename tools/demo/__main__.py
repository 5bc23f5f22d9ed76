"""The command line."""

import sys
from argparse import ArgumentParser
from pathlib import Path

from cluster import ClusterError, exit_on_signals

from . import story
from .bank import PROGRAMS
from .program import DemoError


def main() -> None:
    parser = ArgumentParser(prog="demo", description="Kill an owner under load; check the totals.")
    parser.add_argument(
        "--bin", type=Path, required=True, metavar="DIR", help="the folder of the built programs"
    )
    binaries = parser.parse_args().bin.resolve()
    for program in PROGRAMS:
        if not (binaries / program).is_file():
            parser.error(f"{binaries / program} does not exist; `make demo` builds it")

    exit_on_signals()
    try:
        story.tell(binaries)
    except (ClusterError, DemoError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
