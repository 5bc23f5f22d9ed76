"""What a process and its app use, and whether that stays flat."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path

Usage = dict[str, float]

# Files are merged and segments cleaned in bursts, so peaks differ a little.
MOST_GROWTH = 1.2


def measure(pid: int, state_folder: Path, claims_folder: Path) -> Usage:
    process = Path(f"/proc/{pid}")
    status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return {
        "Memory, MiB": int(status["VmRSS"].split()[0]) / 1024,
        "Threads": int(status["Threads"]),
        "File handles": len(list((process / "fd").iterdir())),
        "Local state, MiB": _mebibytes(state_folder.rglob("*")),
        "Claims topic, MiB": _mebibytes(claims_folder.glob("*.log")),
    }


def _mebibytes(files: Iterable[Path]) -> float:
    total = 0
    with contextlib.suppress(FileNotFoundError):  # Its owner deletes files as we look.
        for file in files:
            total += file.stat().st_size
    return total / 2**20


def judge(samples: Sequence[Usage]) -> list[str]:
    """Prints the peaks of each third of the run, and returns the names of those that grew."""
    size = len(samples) // 3
    thirds = (samples[:size], samples[size : 2 * size], samples[2 * size :])
    print("| Peak | First third | Second | Last |\n| --- | --- | --- | --- |")
    grown = []
    for name in samples[0]:
        peaks = [max(sample[name] for sample in third) for third in thirds]
        print(f"| {name} |", *(f"{round(peak, 1):g} |" for peak in peaks))
        if peaks[2] > MOST_GROWTH * max(peaks[:2]):
            grown.append(name)
    return grown
