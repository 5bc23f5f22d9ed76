"""The running system, as the faults and the checks see it."""

import threading
import time
from collections.abc import Iterable

from cluster import Cluster
from cluster.server import Server
from demo.bank import Bank
from demo.program import RunError

from .candidate import Candidate
from .network import Network
from .output import Output
from .waiting import DEADLINE_SECONDS, Waiter

# Each team's processes, and the partitions that they stand for. Teams share no partition, so each
# can have a fault of its own while every partition keeps a healthy candidate.
TEAMS: dict[str, dict[str, tuple[int, ...]]] = {
    "a": {"a1": (0,), "a2": (0,)},
    "b": {"b1": (1, 2), "b2": (1, 2)},
    "c": {"c1": (3, 4, 5), "c2": (3, 4), "c3": (4, 5)},
}
PROCESSES = {name: partitions for team in TEAMS.values() for name, partitions in team.items()}
PARTITIONS = range(1 + max(map(max, PROCESSES.values())))
# An owner is at work if a balance this recent is committed.
FRESH_SECONDS = 1.5


def partitions_of(team: str) -> list[int]:
    return sorted({partition for partitions in TEAMS[team].values() for partition in partitions})


class System:
    def __init__(self, cluster: Cluster, bank: Bank, network: Network) -> None:
        self.cluster = cluster
        self.waiter = Waiter()
        self.outputs = [Output(cluster.kafka_servers, partition) for partition in PARTITIONS]
        self.candidates = [Candidate(*process, bank, network) for process in PROCESSES.items()]
        self.killed_servers: set[Server] = set()
        # A process that cannot reach the servers at its start gives up, by design. So none is
        # started during an outage.
        self.kafka_outage = threading.Lock()
        self.zookeeper_outage = threading.Lock()

    def owner(self, partition: int) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.epochs().get(partition, -1))

    def await_working_owner(self, partition: int) -> Candidate:
        """Returns at a moment when a process is committing the partition's output."""

        def working_owner() -> Candidate | None:
            owner, since = self.owner(partition), time.time()
            epoch = owner.epochs().get(partition)
            self.waiter.until(
                f"partition {partition} to catch up",
                lambda: self.outputs[partition].latest > max(since, time.time() - FRESH_SECONDS),
            )
            unchanged = self.owner(partition) is owner and owner.epochs().get(partition) == epoch
            return owner if unchanged and epoch is not None else None

        return self.waiter.until(f"a steady owner of partition {partition}", working_owner)

    def await_successors(self, victim: Candidate) -> None:
        self.waiter.until(
            f"others to take the partitions of {victim.name}",
            lambda: all(self.owner(partition) is not victim for partition in victim.epochs()),
        )

    def await_progress(self, partitions: Iterable[int]) -> None:
        since = time.time()
        for partition in partitions:
            self._await_output(partition, since)

    def restart(self, candidate: Candidate) -> None:
        with self.kafka_outage, self.zookeeper_outage:
            candidate.restart()
            self.waiter.until(f"{candidate.name} to start", candidate.has_joined)

    def require_health(self) -> None:
        for candidate in self.candidates:
            candidate.require_alive()
        for server in self.cluster.servers:
            # Asked twice, as it may have been restarted between the first two questions.
            if not (server.running() or server in self.killed_servers or server.running()):
                raise RunError(f"{server.name} ended by itself")
        for output in self.outputs:
            if output.gap() > DEADLINE_SECONDS:
                raise RunError(
                    f"partition {output.partition} has committed nothing for {DEADLINE_SECONDS} s"
                )

    def _await_output(self, partition: int, since: float) -> None:
        output = self.outputs[partition]
        self.waiter.until(f"partition {partition} to make progress", lambda: output.latest > since)
