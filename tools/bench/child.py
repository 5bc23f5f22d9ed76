"""A program that the benchmark runs, and what it cost."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import BenchError

TIMEOUT_SECONDS = 900
LOG_TAIL_LINES = 30


@dataclass(frozen=True)
class Exit:
    status: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


class Child:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str], log: IO[str]) -> None:
        self._name = Path(command[0]).name
        self._log = log
        self.started = time.monotonic()
        try:
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **variables},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from None
        assert self._process.stdout is not None
        self._output = self._process.stdout

    def expect_line(self, line: str) -> None:
        if self._output.readline().strip() != line:
            raise self.failure(f"did not print {line!r}")

    def lines(self) -> Iterator[str]:
        return iter(self._output)

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def running(self) -> bool:
        """It leaves an ended program for `wait` to reap."""
        ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self._process.returncode is None and not os.waitid(
            os.P_PID, self._process.pid, ended
        )

    def require_running(self) -> None:
        if not self.running():
            raise self.failure("ended by itself")

    @property
    def pid(self) -> int:
        return self._process.pid

    def threads(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text().split()
        return int(status[status.index("Threads:") + 1])

    def wait(self, accepted: Collection[int] = (0,)) -> Exit:
        """Its output must fit in a pipe, as it is read only after the exit."""
        exited = os.pidfd_open(self._process.pid)
        try:
            if not select.select([exited], [], [], TIMEOUT_SECONDS)[0]:
                raise self.failure(f"did not end within {TIMEOUT_SECONDS} s")
        finally:
            os.close(exited)
        seconds = time.monotonic() - self.started
        # Popen.wait would throw the resource usage away.
        _, raw_status, usage = os.wait4(self._process.pid, 0)
        status = self._process.returncode = os.waitstatus_to_exitcode(raw_status)
        if status not in accepted:
            raise self.failure(f"ended with status {status}")
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Exit(status, seconds, cpu_seconds, usage.ru_maxrss * 1024, self._output.read())

    def send(self, number: signal.Signals) -> None:
        # Popen.send_signal could reap it first.
        if self._process.returncode is None:
            os.kill(self._process.pid, number)

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait([-signal.SIGKILL])

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()

    def failure(self, problem: str) -> BenchError:
        tail = "".join(f"\n  | {line}" for line in self.log().splitlines()[-LOG_TAIL_LINES:])
        return BenchError(f"{self._name} {problem}{tail}")


@contextmanager
def launch(command: Sequence[str], variables: Mapping[str, str]) -> Iterator[Child]:
    """The program is killed if it is still running when the block ends."""
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        child = Child(command, variables, log)
        try:
            yield child
        finally:
            child.close()


def run(*command: str) -> str:
    with launch(command, {}) as child:
        return child.wait().output
