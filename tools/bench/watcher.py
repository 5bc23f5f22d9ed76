"""What piste's watcher takes. It is no child of the app, so the app's usage leaves it out."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .arena import Arena
from .contestant import Contestant

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Watcher:
    own_bytes: int
    """Without the pages of files, which it shares with the app."""
    cpu_seconds: float


def measure(arena: Arena, piste: Contestant) -> Watcher:
    """It does all that it ever does at its start, whatever the app's load."""
    with arena.job(piste, None) as job, arena.start(piste, job) as child:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "running in epoch" not in child.log() or not (process := _asleep(child.pid)):
            if time.monotonic() > deadline:
                raise child.failure("has no watcher")
            time.sleep(0.01)
        memory = (process / "smaps_rollup").read_text().split()
        nanoseconds = int((process / "schedstat").read_text().split()[0])
        arena.stop(piste, child)
    return Watcher(int(memory[memory.index("Anonymous:") + 1]) << 10, nanoseconds / 1e9)


def _asleep(app: int) -> Path | None:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # It takes its name just before it sleeps.
            named = (process / "comm").read_text() == "piste-watcher\n"
            if named and (process / "cmdline").read_text().endswith(f" of process {app}\0"):
                return process
    return None
