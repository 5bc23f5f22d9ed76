"""A background process that any later command can find through its pid file."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import ClusterError, missing_program

EXIT_TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Process:
    pid_file: Path

    def launch(self, command: Sequence[str], log: Path) -> None:
        try:
            with log.open("ab") as output:
                # Out of the terminal's reach: after Ctrl-C, clients still need it to shut down.
                child = subprocess.Popen(
                    command,
                    cwd=log.parent,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except FileNotFoundError:
            raise missing_program(command[0]) from None
        self.pid_file.write_text(f"{child.pid} {_birth(child.pid)}")
        threading.Thread(target=child.wait, daemon=True).start()

    def pid(self) -> int | None:
        """None once it has ended, even if another process has since been given its number."""
        try:
            pid, birth = self.pid_file.read_text().split()
            return int(pid) if _birth(int(pid)) == birth else None
        except (FileNotFoundError, ValueError):
            return None

    def send(self, number: signal.Signals) -> None:
        if (pid := self.pid()) is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self) -> None:
        """Returns when it has let go of its ports and files."""
        self.send(signal.SIGKILL)
        deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
        while (pid := self.pid()) is not None:
            if time.monotonic() > deadline:
                raise ClusterError(f"process {pid} has not ended after SIGKILL")
            time.sleep(POLL_SECONDS)


def _birth(pid: int) -> str | None:
    """The boot and the clock tick at which a live process began."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, start_tick = fields[0], int(fields[17]), fields[19]
    # A process shows as a zombie while its other threads still hold its sockets.
    if state in "ZX" and threads <= 1:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{start_tick}"
