"""A `balances` process that stands for some partitions, through all its restarts."""

import re
from collections.abc import Sequence

from demo.bank import Bank
from demo.program import Program

from .network import Network

SESSION_SECONDS = 2
SETTINGS = (
    f"zookeeper.session_timeout={SESSION_SECONDS}s",
    # Leaves the servers some CPU, yet a transaction is often open when a fault lands.
    "checkpoint.linger=50ms",
    # Outlasts any server's fault, so that running out of it means a hang.
    "shutdown.timeout=60s",
)
# What a process says when another fault spoils its orderly stop.
EXCUSES = ("the handover is left to the next owner", "stay taken until the session times out")
RUNNING = re.compile(r"balances/(\d+): running in epoch (\d+)")


class Candidate:
    def __init__(self, name: str, partitions: Sequence[int], bank: Bank, network: Network) -> None:
        self.name = name
        self.partitions = partitions
        self.kafka = network.kafka[name]
        self.zookeeper = network.zookeeper[name]
        self._bank = bank
        self._flags = [*network.flags(name), *(f"--set={setting}" for setting in SETTINGS)]
        self._ended_on_purpose: set[Program] = set()
        self.program = self._launch()

    def restart(self) -> None:
        self.program = self._launch()

    def has_joined(self) -> bool:
        return self.program.find_line(" balances/") is not None

    def epochs(self) -> dict[int, int]:
        """The epoch in which this process last ran each partition."""
        found = RUNNING.findall("\n".join(self.program.lines()))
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
        program = self.program
        if not program.running() and program not in self._ended_on_purpose:
            raise program.failure(f"ended by itself, with status {program.wait_for_status()}")

    def _expect_end(self) -> None:
        self.require_alive()
        self._ended_on_purpose.add(self.program)

    def _launch(self) -> Program:
        return self._bank.start_balances(self.name, self.partitions, *self._flags)
