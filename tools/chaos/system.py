"""The servers and all the teams."""

from cluster import Cluster
from cluster.server import Server
from demo.bank import Bank
from demo.program import RunError

from .candidate import Candidate
from .network import Network
from .outages import Outages
from .output import Output
from .roster import ROSTERS
from .team import Team
from .waiting import Waiter


class System:
    def __init__(self, cluster: Cluster, bank: Bank, network: Network, ownership: str) -> None:
        self.cluster = cluster
        self.waiter = Waiter()
        self.outages = Outages()
        self.killed_servers: set[Server] = set()
        self.teams = {
            roster.name: Team(
                [Candidate(name, roster, ownership, bank, network) for name in roster.roles],
                [Output(cluster.kafka_servers, roster.output, n) for n in range(roster.partitions)],
                self.waiter,
                self.outages,
            )
            for roster in ROSTERS
        }
        self.outputs = [output for team in self.teams.values() for output in team.outputs]

    def await_progress(self) -> None:
        for team in self.teams.values():
            team.await_progress()

    def require_health(self) -> None:
        for team in self.teams.values():
            team.require_health()
        for server in self.cluster.servers:
            # Asked twice, as it may have been restarted between the first two questions.
            if not (server.running() or server in self.killed_servers or server.running()):
                raise RunError(f"{server.name} ended by itself")
