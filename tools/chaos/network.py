"""Gives each process its own links to Kafka and ZooKeeper."""

from collections.abc import Iterable

from cluster import Cluster
from cluster.plan import addresses

from .relay import Link, Relay

END_TXN = 26


def ends_transaction(request: bytes) -> bool:
    return int.from_bytes(request[4:6]) == END_TXN


def _software_name(api_versions: bytes) -> str:
    """Of a connection's first request. Its client id would not do, as group members choose one."""
    # After the client id come no tagged fields, and then the name's size plus one.
    body = api_versions[15 + int.from_bytes(api_versions[12:14]) :]
    return body[1 : body[0]].decode()


class Network:
    def __init__(self, cluster: Cluster, process_names: Iterable[str]) -> None:
        self.kafka = {name: Link() for name in process_names}
        self.zookeeper = {name: Link() for name in self.kafka}
        # Brokers advertise the same ports to all, so their clients are told apart by name.
        self._kafka_relays = [
            Relay(broker.name, broker.ports.behind_relay, self._kafka_link, broker.ports.relay)
            for broker in cluster.kafka_servers
        ]
        self._zookeeper_relays = {
            name: _zookeeper_relays(cluster, link) for name, link in self.zookeeper.items()
        }

    def flags(self, name: str) -> list[str]:
        """Those that make a process use its links."""
        return [
            *("--brokers", addresses(relay.port for relay in self._kafka_relays)),
            *("--zookeeper", addresses(relay.port for relay in self._zookeeper_relays[name])),
            *("--set", f"kafka.client.software.name={name}"),
        ]

    def close(self) -> None:
        for relays in (self._kafka_relays, *self._zookeeper_relays.values()):
            for relay in relays:
                relay.close()

    def _kafka_link(self, request: bytes) -> Link:
        return self.kafka[_software_name(request)]


def _zookeeper_relays(cluster: Cluster, link: Link) -> list[Relay]:
    return [Relay(server.name, server.port, lambda _: link) for server in cluster.zookeeper_servers]
