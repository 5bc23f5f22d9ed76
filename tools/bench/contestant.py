"""What the measures need from an implementation of the job."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .child import Exit


@dataclass(frozen=True)
class Job:
    name: str
    """Never used before, so that the job starts with no state."""
    input: str
    output: str
    """Empty to publish nothing."""
    folder: Path


@dataclass(frozen=True)
class Cost:
    records: int
    seconds: float
    cpu_seconds: float

    @property
    def per_second(self) -> float:
        return self.records / self.seconds

    @property
    def per_cpu_second(self) -> float:
        return self.records / self.cpu_seconds

    @classmethod
    def median(cls, costs: Sequence["Cost"]) -> "Cost":
        """Of runs on one backlog. Each of the two rates is the median of its own."""
        per_second = median(cost.per_second for cost in costs)
        per_cpu_second = median(cost.per_cpu_second for cost in costs)
        records = costs[0].records
        return cls(records, records / per_second, records / per_cpu_second)


class Contestant(ABC):
    label: str
    row_prefix = ""
    """What precedes the account in its changelog's keys, in C escapes."""
    creates_changelog = True
    keeps_state_on_disk = False
    sigterm_status = 0

    @abstractmethod
    def command(self, job: Job, records: int | None) -> list[str]:
        """Stops after the input's `records`, or with None runs until SIGTERM."""

    @abstractmethod
    def changelog(self, job: Job) -> str:
        """The topic that holds its committed totals."""

    def environment(self, job: Job) -> Mapping[str, str]:
        return {}

    def own_topics(self, job: Job) -> list[str]:
        return [self.changelog(job)]

    def cost(self, records: int, ending: Exit) -> Cost:
        """By default the whole process counts, from its start to its exit."""
        return Cost(records, ending.seconds, ending.cpu_seconds)
