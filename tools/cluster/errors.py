"""The error that is shown to the user in place of a stack trace."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

TAIL_LINES = 30
PACKAGES = "default-jre-headless maven libzookeeper-java libslf4j-java openssl"


class ClusterError(Exception):
    """A failure whose message says all that the user needs."""


def tail(text: str) -> str:
    return "\n".join(f"  | {line}" for line in text.splitlines()[-TAIL_LINES:])


def missing_program(program: str) -> ClusterError:
    return ClusterError(f"{program} is not installed; on Debian, run `apt-get install {PACKAGES}`")


def run_checked(purpose: str, command: Sequence[str], folder: Path) -> None:
    """Runs a program in `folder`, showing its output only if it fails."""
    try:
        subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=True,
        )
    except FileNotFoundError:
        raise missing_program(command[0]) from None
    except subprocess.CalledProcessError as failure:
        raise ClusterError(f"could not {purpose}:\n{tail(failure.output)}") from None
