"""The programs `balances` and `payments`, pointed at a cluster."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from types import TracebackType
from typing import Self

from cluster import Cluster

from .program import Program, RunError

PROGRAMS = ("balances", "payments")
INPUT = "payments"
OUTPUT = "balances"


def add_bin_argument(parser: ArgumentParser) -> None:
    def built_folder(text: str) -> Path:
        folder = Path(text).resolve()
        for program in PROGRAMS:
            if not (folder / program).is_file():
                raise ArgumentTypeError(f"{folder / program} does not exist; `make` builds it")
        return folder

    parser.add_argument(
        "--bin",
        type=built_folder,
        required=True,
        metavar="DIR",
        help="the folder of the built programs",
    )


class Bank:
    """Starts the programs, and on exit kills those that are still running."""

    def __init__(self, binaries: Path, cluster: Cluster) -> None:
        self._binaries = binaries
        self._environment = cluster.clean_environment()
        self.state_folder = cluster.state_folder
        self.programs: list[Program] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        for program in self.programs:
            # The cause of a failure is often in the log of a program that is still running.
            if isinstance(error, RunError) and program.running() and program.tail():
                print(f"Log of {program.name}:{program.tail()}", file=sys.stderr)
            program.kill()

    def start_balances(self, name: str, *flags: object) -> Program:
        return self._start(name, "balances", *flags)

    def start_payments(self, action: str, *arguments: object) -> Program:
        return self._start(f"`payments {action}`", "payments", action, *arguments)

    def run_payments(self, action: str, *arguments: object) -> list[str]:
        return self.start_payments(action, *arguments).wait_for_success()

    def _start(self, name: str, binary: str, *arguments: object) -> Program:
        command = [str(self._binaries / binary), *map(str, arguments)]
        program = Program(name, command, self._environment)
        self.programs.append(program)
        return program
