"""What this run was asked to measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from .contestant import Contestant
from .native import Piste, PlainLoop
from .streams import Streams, Tuning
from .workload import RECORDS, Case


@dataclass(frozen=True)
class Plan:
    """A contestant that was left out is None."""

    piste: Piste | None
    piste_on_kafka: Piste | None
    loop: PlainLoop | None
    streams_class_path: str | None
    stores: Sequence[str]
    cases: Sequence[Case]
    scale: float

    @property
    def records(self) -> int:
        return self.scaled(RECORDS)

    def scaled(self, count: int) -> int:
        return round(count * self.scale)

    def streams(self, tuning: Tuning) -> Contestant | None:
        if self.streams_class_path is None or tuning.store not in self.stores:
            return None
        return Streams(self.streams_class_path, tuning)
