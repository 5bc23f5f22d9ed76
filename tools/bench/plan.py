"""What this run was asked to measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from .contestant import Contestant
from .streams import Streams, Tuning
from .workload import Case


@dataclass(frozen=True)
class Plan:
    """A contestant that was left out is None."""

    piste: Contestant | None
    loop: Contestant | None
    streams_class_path: str | None
    stores: Sequence[str]
    cases: Sequence[Case]
    records: int

    def streams(self, tuning: Tuning) -> Contestant | None:
        if self.streams_class_path is None or tuning.store not in self.stores:
            return None
        return Streams(self.streams_class_path, tuning)
