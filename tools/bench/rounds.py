"""Runs in turn, so that a machine's good and bad spells fall on all contestants alike."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

ROUNDS = 3

Entry = TypeVar("Entry", bound=Hashable)
Result = TypeVar("Result")


def in_turn(
    entries: Iterable[Entry], run: Callable[[Entry], Result], rounds: int = ROUNDS
) -> dict[Entry, list[Result]]:
    """Each round goes in the opposite order to the last."""
    results: dict[Entry, list[Result]] = {entry: [] for entry in entries}
    for number in range(rounds):
        for entry in reversed(results) if number % 2 else results:
            results[entry].append(run(entry))
    return results
