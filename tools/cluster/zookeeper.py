"""A ZooKeeper server, from Debian's package."""

import socket
from pathlib import Path

from .errors import missing_program
from .plan import HOST, Plan
from .server import JAVA, Server

ZOOKEEPER_JAR = Path("/usr/share/java/zookeeper.jar")
LOGGER_JAR = Path("/usr/share/java/slf4j-simple.jar")
REPLY_TIMEOUT_SECONDS = 1


class ZooKeeper(Server):
    def __init__(self, cluster_folder: Path, plan: Plan, index: int) -> None:
        super().__init__(cluster_folder / f"zookeeper-{index}")
        self._ensemble = plan.zookeepers
        self.port = plan.zookeepers[index].client
        self._id = index + 1

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {
            "dataDir": self.data,
            "clientPortAddress": HOST,
            "clientPort": self.port,
            "maxClientCnxns": 0,
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "srvr,dump,cons,ruok",
            # Expiry is rounded up to a tick, and the two limits are counted in ticks.
            "tickTime": 200,
            "initLimit": 100,
            "syncLimit": 25,
            "minSessionTimeout": 1000,
            "maxSessionTimeout": 30000,
        }
        if len(self._ensemble) > 1:
            for member, ports in enumerate(self._ensemble, start=1):
                settings[f"server.{member}"] = f"{HOST}:{ports.quorum}:{ports.election}"
        return settings

    def prepare(self) -> None:
        if not ZOOKEEPER_JAR.exists():
            raise missing_program("ZooKeeper")
        (self.data / "myid").write_text(f"{self._id}\n")

    def command(self) -> list[str]:
        return [
            *JAVA,
            "-Xmx256m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-cp",
            f"{ZOOKEEPER_JAR}:{LOGGER_JAR}",
            "org.apache.zookeeper.server.quorum.QuorumPeerMain",
            str(self.config),
        ]

    def serves(self) -> bool:
        return self.mode() is not None

    def mode(self) -> str | None:
        """Its part in the ensemble, such as "leader" or "follower", if it has one."""
        words = self._ask("srvr").split()
        return words[words.index("Mode:") + 1] if "Mode:" in words else None

    def lacks_ephemeral(self, path: str) -> bool:
        words = self._ask("dump").split()
        return "Ephemerals" in words and path not in words

    def _ask(self, four_letter_word: str) -> str:
        with socket.create_connection((HOST, self.port), REPLY_TIMEOUT_SECONDS) as connection:
            connection.sendall(four_letter_word.encode())
            with connection.makefile(errors="replace") as reply:
                return reply.read()
