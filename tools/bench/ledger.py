"""The throughput of examples/ledger, whose totals are in PostgreSQL."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .arena import Arena, progress
from .child import launch, run
from .contestant import Job
from .errors import BenchError
from .native import Piste
from .plan import Plan
from .report import Findings, Table
from .workload import FEW_KEYS, Backlog

CHECKOUT = Path(__file__).parents[2]
LONGEST_START_SECONDS = 60


class Ledger(Piste):
    program = "ledger"
    processor = "ledger"

    def __init__(self, programs: Path, socket_folder: str) -> None:
        super().__init__(programs, "piste on PostgreSQL")
        self._socket_folder = socket_folder

    def environment(self, job: Job) -> Mapping[str, str]:
        return {**super().environment(job), "PGHOST": self._socket_folder, "PGUSER": "postgres"}


def _psql(folder: str, *arguments: str) -> str:
    return run("psql", "-XAt", f"--host={folder}", "--username=postgres", *arguments)


@contextmanager
def _postgres() -> Iterator[str]:
    """Gives the folder of a private server's socket."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]  # It could lead to somebody's real database.
    with (
        tempfile.TemporaryDirectory(prefix="piste-postgres-") as folder,
        launch([str(CHECKOUT / "tools/postgres"), folder], {}) as server,
    ):
        deadline = time.monotonic() + LONGEST_START_SECONDS
        while subprocess.run(["pg_isready", "-q", f"--host={folder}"], check=False).returncode:
            if time.monotonic() > deadline:
                raise BenchError(server.failure("did not start"))
            time.sleep(0.1)
        try:
            _psql(folder, "--file", str(CHECKOUT / "examples/ledger/schema.sql"))
            yield folder
        finally:
            server.send(signal.SIGINT)
            server.wait()


def measure(arena: Arena, plan: Plan) -> Findings:
    if not plan.piste:
        return Findings([])
    with _postgres() as folder:
        ledger = Ledger(plan.piste.programs, folder)
        ending = arena.drain(ledger, Backlog(FEW_KEYS, plan.records), publishes=True)
        stored = int(_psql(folder, "--command", "SELECT sum(count) FROM totals"))
    if stored != plan.records:
        raise BenchError(f"the database counts {stored:,} payments of {plan.records:,}")
    rate = ledger.cost(plan.records, ending).per_second
    progress(f"{ledger.label}: {rate:,.0f} a second")
    table = Table("Thousands of records a second, with the totals in a database", ["", "Rate"])
    table.rows.append([f"{ledger.label}, {FEW_KEYS:,} keys, with output", f"{rate / 1000:,.0f}"])
    return Findings([table])
