"""The two programs that the demo runs, pointed at its cluster."""

import os
import sys
from pathlib import Path
from types import TracebackType
from typing import Self

from cluster import Cluster

from .program import DemoError, Program

PROGRAMS = ("balances", "payments")


class Bank:
    """Starts the programs, and on exit kills those that are still running."""

    def __init__(self, binaries: Path, cluster: Cluster) -> None:
        self._binaries = binaries
        # Whatever the programs cache is deleted with the cluster.
        cache = {"XDG_CACHE_HOME": str(cluster.folder / "cache")}
        self._environment = os.environ | cluster.environment() | cache
        self._programs: list[Program] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        for program in self._programs:
            # The cause of a failure is often in the log of a program that is still running.
            if isinstance(error, DemoError) and program.running() and program.tail():
                print(f"Log of {program.name}:{program.tail()}", file=sys.stderr)
            program.kill()

    def start_balances(self, name: str, partition: int) -> Program:
        return self._start(name, "balances", "--partition", partition)

    def start_payments(self, action: str, *arguments: object) -> Program:
        return self._start(f"`payments {action}`", "payments", action, *arguments)

    def run_payments(self, action: str, *arguments: object) -> list[str]:
        return self.start_payments(action, *arguments).wait_for_success()

    def _start(self, name: str, binary: str, *arguments: object) -> Program:
        command = [str(self._binaries / binary), *map(str, arguments)]
        program = Program(name, command, self._environment)
        self._programs.append(program)
        return program
