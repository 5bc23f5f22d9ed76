"""A `balances` process of a team, through all its restarts."""

import re

from demo.bank import Bank
from demo.program import Program

from .network import Network
from .roster import Roster

OWNERSHIPS = ("zookeeper", "kafka")
SESSION_SECONDS = 2
SETTINGS = (
    f"zookeeper.session_timeout={SESSION_SECONDS}s",
    f"group.session_timeout={SESSION_SECONDS}s",
    # Leaves the servers some CPU, yet a transaction is often open when a fault lands.
    "checkpoint.linger=100ms",
    # So that a cache is often being written, too.
    "cache.interval=500ms",
    # Outlasts any server's fault, so that running out of it means a hang.
    "shutdown.timeout=60s",
)
# What a process says when another fault spoils its orderly stop.
EXCUSES = ("the handover is left to the next owner", "stay taken until the session times out")
RUNNING = re.compile(r"balances/(\d+): running in epoch (\d+)")


class Candidate:
    def __init__(
        self, name: str, roster: Roster, ownership: str, bank: Bank, network: Network
    ) -> None:
        role = roster.roles[name]
        self.name = name
        self.guest = role.guest
        # It takes effect at the next start.
        self.ownership = ownership
        self.state_folder = bank.state_folder / (role.state_folder or name)
        self.kafka = network.kafka[name]
        self.zookeeper = network.zookeeper[name]
        self._bank = bank
        self._flags = [
            *roster.flags,
            *("--state-dir", str(self.state_folder)),
            *role.flags,
            *network.flags(name),
            *(f"--set={setting}" for setting in SETTINGS),
        ]
        self._programs: list[Program] = []
        self._ended_on_purpose: set[Program] = set()

    @property
    def program(self) -> Program:
        return self._programs[-1]

    def start(self) -> None:
        ownership = f"--set=ownership={self.ownership}"
        self._programs.append(self._bank.start_balances(self.name, *self._flags, ownership))

    def has_joined(self) -> bool:
        return self.program.find_line(" balances/") is not None

    def epochs(self) -> dict[int, int]:
        """The epoch in which this process last ran each partition."""
        found = RUNNING.findall("\n".join(self.program.lines())) if self._programs else []
        return {int(partition): int(epoch) for partition, epoch in found}

    def kill(self) -> None:
        self._expect_end()
        self.program.kill()

    def terminate(self) -> None:
        self._expect_end()
        self.program.terminate()

    def require_orderly_end(self) -> None:
        status = self.program.wait_for_status()
        last_words = "".join(self.program.lines()[-3:])
        if status != 0 and not (status == 1 and any(text in last_words for text in EXCUSES)):
            raise self.program.failure(f"ended with status {status} after SIGTERM")

    def require_alive(self) -> None:
        for program in self._programs[-1:]:
            if not program.running() and program not in self._ended_on_purpose:
                raise program.failure(f"ended by itself, with status {program.wait_for_status()}")

    def _expect_end(self) -> None:
        self.require_alive()
        self._ended_on_purpose.add(self.program)
