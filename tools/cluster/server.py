"""What Kafka and ZooKeeper share: a folder, a process, and the faults that can hit them."""

import contextlib
import json
import shutil
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path

from .errors import ClusterError, tail
from .process import Process

READY_TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.05
JAVA = (
    "java",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",  # Its file in /tmp would outlive a killed server.
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
)


class Server(ABC):
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "server.log"
        self.config = folder / "server.properties"
        self._process = Process(folder / "pid")

    @abstractmethod
    def settings(self) -> Mapping[str, object]:
        """The contents of its configuration file."""

    @abstractmethod
    def prepare(self) -> None:
        """Does what must come before each start."""

    @abstractmethod
    def command(self) -> list[str]:
        """The command that runs it in the foreground."""

    @abstractmethod
    def serves(self) -> bool:
        """Asks it whether it is ready for clients. May raise OSError for "no"."""

    def running(self) -> bool:
        return self._process.pid() is not None

    def launch(self) -> None:
        """Starts it unless it is running, without waiting for it to serve."""
        if self.running():
            return
        self.data.mkdir(parents=True, exist_ok=True)
        # Java reads the file as Latin-1, with the escapes of JSON.
        lines = (f"{k}={json.dumps(str(v))[1:-1]}\n" for k, v in self.settings().items())
        self.config.write_text("".join(lines))
        self.prepare()
        self._process.launch(self.command(), self.log)

    def wait_until(self, goal: str, condition: Callable[[], bool]) -> None:
        """Polls `condition`, giving up at once if the server ends."""
        deadline = time.monotonic() + READY_TIMEOUT_SECONDS
        while True:
            if not self.running():
                raise self._failure(f"ended before it could {goal}")
            with contextlib.suppress(OSError):
                if condition():
                    return
            if time.monotonic() > deadline:
                raise self._failure(f"did not {goal} within {READY_TIMEOUT_SECONDS} s")
            time.sleep(POLL_SECONDS)

    def kill(self) -> None:
        self._process.kill()

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def wipe(self) -> None:
        self.kill()
        if self.data.exists():
            shutil.rmtree(self.data)

    def _signal(self, number: signal.Signals) -> None:
        if not self.running():
            raise ClusterError(f"{self.name} is not running")
        self._process.send(number)

    def _failure(self, problem: str) -> ClusterError:
        log = tail(self.log.read_text(errors="replace"))
        return ClusterError(f"{self.name} {problem}. Its log ends:\n{log}")
