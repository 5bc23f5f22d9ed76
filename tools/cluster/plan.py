"""What a cluster consists of. It is saved in its folder, for later commands to find."""

import json
import random
import re
import secrets
import socket
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .errors import ClusterError

HOST = "127.0.0.1"
PLAN_FILE = "piste-cluster.json"
# Below the range for outgoing connections, one of which could take a killed server's port.
PORTS = range(10000, 32768)


@dataclass(frozen=True)
class Options:
    brokers: int = 1
    zookeepers: int = 1
    kafka: str = "4.4.0"
    secure: bool = False
    # Adds a listener that tells clients to come through a relay, which the caller runs.
    relayed: bool = False
    # Gives each broker a heap as in production. A small one pauses about once a second under load.
    roomy: bool = False

    def __post_init__(self) -> None:
        if self.brokers < 1 or self.zookeepers < 1:
            raise ClusterError("a cluster needs at least one broker and one ZooKeeper")
        if not re.fullmatch(r"\d+\.\d+\.\d+", self.kafka):
            raise ClusterError(f"{self.kafka!r} is not a Kafka version, such as 3.9.1")

    @property
    def kraft(self) -> bool:
        """Versions that can still register in ZooKeeper do so."""
        return int(self.kafka.split(".")[0]) >= 4


@dataclass(frozen=True)
class BrokerPorts:
    client: int
    secure: int
    controller: int
    relay: int = 0
    behind_relay: int = 0


@dataclass(frozen=True)
class ZooKeeperPorts:
    client: int
    quorum: int
    election: int


@dataclass(frozen=True)
class Plan:
    options: Options
    brokers: list[BrokerPorts]
    zookeepers: list[ZooKeeperPorts]
    cluster_id: str
    # Whether the folder was made for the cluster, and so goes with it.
    owns_folder: bool

    @classmethod
    def on_free_ports(cls, options: Options, owns_folder: bool) -> "Plan":
        free = _free_ports().__next__
        return cls(
            options,
            [BrokerPorts(free(), free(), free(), free(), free()) for _ in range(options.brokers)],
            [ZooKeeperPorts(free(), free(), free()) for _ in range(options.zookeepers)],
            secrets.token_urlsafe(16),
            owns_folder,
        )

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        if not (folder / PLAN_FILE).is_file():
            raise ClusterError(f"there is no cluster in {folder}")
        saved = json.loads((folder / PLAN_FILE).read_text())
        return cls(
            Options(**saved["options"]),
            [BrokerPorts(**ports) for ports in saved["brokers"]],
            [ZooKeeperPorts(**ports) for ports in saved["zookeepers"]],
            saved["cluster_id"],
            saved.get("owns_folder", True),
        )

    def save(self, folder: Path) -> None:
        (folder / PLAN_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n")


def addresses(ports: Iterable[int]) -> str:
    return ",".join(f"{HOST}:{port}" for port in ports)


def _free_ports() -> Iterator[int]:
    for port in random.sample(PORTS, len(PORTS)):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        yield port
    raise ClusterError("no port is free")
