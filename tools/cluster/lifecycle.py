"""A whole cluster: creating it, starting its servers in order, and removing it."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .credentials import Credentials
from .errors import ClusterError
from .kafka import Broker
from .maven import cache_folder
from .plan import PLAN_FILE, Options, Plan, addresses
from .server import Server
from .zookeeper import ZooKeeper

STATE_FOLDER = "state"
# These steer the tests. Any other PISTE_ variable may be a setting, such as the user's own brokers.
TEST_VARIABLES = ("PISTE_TEST_", "PISTE_FUZZ_ROUNDS", "PISTE_FLEETS")


def default_folder() -> Path:
    return cache_folder() / "cluster"


class Cluster:
    """The cluster in a folder. All its state is there, so several programs can act on it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        # A cache is of no use without its cluster, so they are deleted together.
        self.state_folder = self.folder / STATE_FOLDER
        plan = Plan.load(self.folder)
        self.options = plan.options
        self._owns_folder = plan.owns_folder
        self.brokers = addresses(ports.client for ports in plan.brokers)
        self.zookeeper = addresses(ports.client for ports in plan.zookeepers)
        self._secure_brokers = addresses(ports.secure for ports in plan.brokers)
        self.kafka_servers = [Broker(self.folder, plan, i) for i in range(len(plan.brokers))]
        self.zookeeper_servers = [
            ZooKeeper(self.folder, plan, i) for i in range(len(plan.zookeepers))
        ]
        self.servers: list[Server] = [*self.zookeeper_servers, *self.kafka_servers]

    @classmethod
    def create(cls, folder: Path, options: Options, owns_folder: bool) -> "Cluster":
        """Starts a new cluster in an empty folder. If that fails, nothing is left behind."""
        if not all(map(_is_left_by_an_app, folder.iterdir())):
            raise ClusterError(f"{folder} is not empty. Give a new or empty folder with --dir")
        Plan.on_free_ports(options, owns_folder).save(folder)
        cluster = cls(folder)
        try:
            if options.secure:
                Credentials(cluster.folder).generate()
            cluster.start(cluster.servers)
        except BaseException:
            cluster.destroy()
            raise
        return cluster

    @classmethod
    @contextmanager
    def temporary(cls, options: Options | None = None) -> Iterator["Cluster"]:
        """A running cluster that is removed when the block, or this process, ends."""
        folder = Path(tempfile.mkdtemp(prefix="piste-cluster-"))
        with _watchdog(folder):
            cluster = cls.create(folder, options or Options(), owns_folder=True)
            try:
                yield cluster
            finally:
                cluster.destroy()

    def environment(self) -> dict[str, str]:
        """The variables to add to a client's environment."""
        variables = {
            "KAFKA_BROKERS": self.brokers,
            "ZOOKEEPER_SERVERS": self.zookeeper,
            "PISTE_CLUSTER": str(self.folder),
            "PISTE_STATE_DIR": str(self.state_folder),
        }
        # These would override the first two.
        servers = {"PISTE_BROKERS": self.brokers, "PISTE_ZOOKEEPER": self.zookeeper}
        variables |= {name: value for name, value in servers.items() if os.environ.get(name)}
        if self.options.secure:
            credentials = Credentials(self.folder)
            variables |= {
                "KAFKA_SECURE_BROKERS": self._secure_brokers,
                "KAFKA_CA_FILE": str(credentials.ca_file),
                "KAFKA_USER": credentials.user,
                "KAFKA_PASSWORD": credentials.password,
            }
        return variables

    def clean_environment(self) -> dict[str, str]:
        """A whole environment, for programs that are to have their default settings."""
        return {
            name: value
            for name, value in (os.environ | self.environment()).items()
            if not name.startswith("PISTE_")
            or name.startswith(("PISTE_CLUSTER", "PISTE_STATE_DIR", *TEST_VARIABLES))
        }

    def start(self, servers: Sequence[Server]) -> None:
        """Starts those of `servers` that are not running, and waits until all of them serve."""
        # All are launched before any is awaited: a member of a quorum cannot serve alone.
        for server in servers:
            if isinstance(server, Broker) and not self.options.kraft and not server.running():
                self._wait_until_unregistered(server)
            server.launch()
        for server in servers:
            server.wait_until("serve", server.serves)
        if all(broker in servers for broker in self.kafka_servers):
            for broker in self.kafka_servers:
                broker.wait_until("see the other brokers", broker.sees_all_brokers)
            self.kafka_servers[0].warm_up()

    def destroy(self) -> None:
        """Deletes what the cluster has made, and nothing that was put beside it."""
        for server in self.servers:
            server.kill()
        made = [self.state_folder, Credentials(self.folder).folder]
        for folder in filter(Path.exists, [*made, *(server.folder for server in self.servers)]):
            shutil.rmtree(folder)
        (self.folder / PLAN_FILE).unlink(missing_ok=True)
        if self._owns_folder and self.folder.exists() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _wait_until_unregistered(self, broker: Broker) -> None:
        """A broker exits if it finds the ZooKeeper node of its killed predecessor."""
        zookeeper = next((server for server in self.zookeeper_servers if server.running()), None)
        if zookeeper is None:
            raise ClusterError(f"Kafka {self.options.kafka} needs a running ZooKeeper")
        node = f"/brokers/ids/{broker.id}"
        zookeeper.wait_until(f"serve without {node}", partial(zookeeper.lacks_ephemeral, node))


def _is_left_by_an_app(entry: Path) -> bool:
    """One that is run after `down`, with the old variables, makes the state folder again."""
    ours = (default_folder() / STATE_FOLDER, Path(os.environ.get("PISTE_STATE_DIR", "/")))
    return entry.name == STATE_FOLDER and entry.resolve() in map(Path.resolve, ours)


@contextmanager
def _watchdog(folder: Path) -> Iterator[None]:
    """Removes the cluster even if this process gets SIGKILL, which closes the pipe."""
    down = [sys.executable, str(Path(__file__).with_name("cluster")), "down", "--dir"]
    with subprocess.Popen(
        ["sh", "-c", 'read -r _; [ ! -d "$0" ] || exec "$@" "$0"', str(folder), *down],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield
