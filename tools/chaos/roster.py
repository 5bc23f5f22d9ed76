"""The apps of a run, and their processes."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Role:
    flags: tuple[str, ...] = ()
    # By default it has one of its own.
    state_folder: str | None = None
    # It runs only during a fault that has it join.
    guest: bool = False


@dataclass(frozen=True)
class Roster:
    """An app with topics of its own, so that it can have a fault while the others have theirs."""

    name: str
    partitions: int
    accounts: int
    roles: Mapping[str, Role]

    @property
    def input(self) -> str:
        return f"{self.name}-payments"

    @property
    def output(self) -> str:
        return f"{self.name}-balances"

    @property
    def flags(self) -> tuple[str, ...]:
        return (
            "--name",
            self.name,
            f"--set=app.input={self.input}",
            f"--set=app.output={self.output}",
        )


TWO_THREADS = ("--threads", "2")
# The buffer leaves about 8 MiB for tables, so that few rows are needed.
LEAST_MEMORY = ("--set=memory=96MiB", "--set=checkpoint.buffer=16MiB")

PINNED = Roster(
    "pinned",
    partitions=3,
    accounts=500,
    roles={
        "p1": Role(("--partition", "0,1,2")),
        "p2": Role(("--partition", "0,1")),
        "p3": Role(("--partition", "2")),
    },
)
SHARING = Roster(
    "sharing",
    partitions=6,
    accounts=1000,
    roles={
        "s1": Role(TWO_THREADS),
        "s2": Role(state_folder="s2-and-s3"),
        "s3": Role(state_folder="s2-and-s3"),
        "s4": Role(guest=True),
    },
)
# One partition's rows are more than the least memory holds.
CRAMPED = Roster(
    "cramped",
    partitions=4,
    accounts=800_000,
    roles={
        "c1": Role(LEAST_MEMORY),
        "c2": Role(LEAST_MEMORY),
        "c3": Role(),
        "c4": Role(LEAST_MEMORY, guest=True),
    },
)
FLEETS = (SHARING, CRAMPED)
ROSTERS = (PINNED, *FLEETS)
PROCESSES = [name for roster in ROSTERS for name in roster.roles]
