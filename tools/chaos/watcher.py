"""The detached process that ends a program's session when the program dies."""

import contextlib
import os
import re
import signal
from pathlib import Path

from demo.program import Program


def kill_watcher(program: Program) -> bool:
    """Returns whether it had one. It is no child of the program, so only its title tells."""
    title = re.compile(rb"piste-watcher: the \w+ session of process %d\0" % program.pid)
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if title.fullmatch(command_line.read_bytes()):
                os.kill(int(command_line.parent.name), signal.SIGKILL)
                return True
    return False
