"""A running program whose output can be waited for."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence

TIMEOUT_SECONDS = 120
TAIL_LINES = 20


class RunError(Exception):
    """The programs did not behave as they should."""


class Program:
    def __init__(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.name = name
        self._lines: list[str] = []
        self._output_ended = False
        self._output_changed = threading.Condition()
        self._process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def running(self) -> bool:
        return self._process.poll() is None

    def lines(self) -> list[str]:
        with self._output_changed:
            return self._lines.copy()

    def find_line(self, text: str) -> str | None:
        with self._output_changed:
            return next((line for line in self._lines if text in line), None)

    def wait_for_line(self, text: str) -> str:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with self._output_changed:
            while (line := self.find_line(text)) is None:
                if self._output_ended:
                    raise self.failure(f'ended without logging "{text}"')
                if not self._output_changed.wait(deadline - time.monotonic()):
                    raise self.failure(f'did not log "{text}" within {TIMEOUT_SECONDS} s')
            return line

    def wait_for_status(self) -> int:
        try:
            status = self._process.wait(TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise self.failure(f"did not end within {TIMEOUT_SECONDS} s") from None
        self._reader.join()
        return status

    def wait_for_success(self) -> list[str]:
        """Returns all of its output."""
        if (status := self.wait_for_status()) != 0:
            raise self.failure(f"ended with status {status}")
        return self._lines

    def terminate(self) -> None:
        self._process.terminate()

    def freeze(self) -> None:
        """Returns when all its threads have stopped."""
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def failure(self, problem: str) -> RunError:
        return RunError(f"{self.name} {problem}{self.tail()}")

    def tail(self) -> str:
        with self._output_changed:
            return "".join(f"\n  | {line}" for line in self._lines[-TAIL_LINES:])

    def _read_output(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as output:
            for line in output:
                with self._output_changed:
                    self._lines.append(line.rstrip())
                    self._output_changed.notify_all()
        with self._output_changed:
            self._output_ended = True
            self._output_changed.notify_all()
