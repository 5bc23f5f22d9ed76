"""The hardware and the versions that a run's figures belong to."""

import os
import platform
import re
from pathlib import Path

from . import streams
from .arena import Arena
from .child import run
from .report import Table


def describe(arena: Arena, broker: str) -> Table:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return Table(
        "Hardware and versions",
        ["", ""],
        [
            ["Processor", f"{model[1] if model else platform.machine()}, {cores} cores"],
            ["Memory", f"{memory / 2**30:.0f} GiB"],
            ["System", platform.freedesktop_os_release()["PRETTY_NAME"]],
            ["Broker", broker],
            ["Kafka Streams", streams.VERSION],
            ["Java", run("java", "--version").splitlines()[0]],
            ["C++ libraries", f"{arena.payments('--version').strip()}, {_protobuf()}"],
        ],
    )


def _protobuf() -> str:
    return f"protobuf {run('protoc', '--version').split()[-1]}"
