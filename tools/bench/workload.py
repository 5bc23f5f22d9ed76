"""The cases, and how many records each measure is given."""

from dataclasses import dataclass

PARTITIONS = 4
FEW_KEYS = 100_000
MANY_KEYS = 5_000_000
RECORDS = 12_000_000
# How many times its usual size a job is run at, to see how its costs grow.
LARGER = 10
# Records a second, while processes are stopped and started.
STEADY_RATE = 10_000


@dataclass(frozen=True)
class Case:
    keys: int
    publishes: bool

    def __str__(self) -> str:
        return f"{self.keys:,} keys, {'with' if self.publishes else 'no'} output"


CASES = {
    "100k": Case(FEW_KEYS, publishes=False),
    "100k-output": Case(FEW_KEYS, publishes=True),
    "5m": Case(MANY_KEYS, publishes=False),
    "5m-output": Case(MANY_KEYS, publishes=True),
}


@dataclass(frozen=True)
class Backlog:
    """Payments that wait in a topic. Runs share it, since none of them writes to it."""

    keys: int
    records: int
    partitions: int = PARTITIONS
    shape: tuple[str, ...] = ()
    """More flags for `payments send`."""

    @property
    def topic(self) -> str:
        kind = "".join(f"{flag[2:].replace('=', '-')}-" for flag in self.shape) + "payments"
        return f"bench-{self.records}-{kind}-{self.keys}-keys-{self.partitions}-partitions"
