"""Keeps starts and outages apart, as a process that cannot reach the servers at first gives up."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Outages:
    def __init__(self) -> None:
        self.kafka = threading.Lock()
        self.zookeeper = threading.Lock()

    @contextmanager
    def held_off(self) -> Iterator[None]:
        with self.kafka, self.zookeeper:
            yield
