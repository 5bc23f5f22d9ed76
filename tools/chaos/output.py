"""Follows a partition of the output topic, to know when it last committed a balance."""

import itertools
import struct
import time
from collections.abc import Iterator, Sequence

from cluster.kafka import Broker
from cluster.wire import ask, string

from .waiting import Waiter

FETCH = (1, 4)
READ_COMMITTED = 1
FETCH_BYTES = 1 << 20
POLL_SECONDS = 0.1
# Short, so that a frozen broker does not hide what its successor commits.
REPLY_TIMEOUT_SECONDS = 1

# Of a record batch: first offset, attributes, last offset's delta, latest timestamp, producer.
BATCH_HEADER = struct.Struct(">q13xhi8xqq10x")
CONTROL_BATCH = 0x20
# A marker's key follows five fields of a byte each, and ends with its type.
MARKER_TYPE_AT = BATCH_HEADER.size + 8
COMMIT = 1


class Output:
    """Offsets would not do as a sign of progress, since aborted transactions move them too."""

    def __init__(self, brokers: Sequence[Broker], topic: str, partition: int) -> None:
        self._topic = topic
        self._partition = partition
        self.leader = brokers[0]
        # The timestamp of the latest committed balance, which was worked out no earlier.
        self.latest = 0.0
        self.longest_gap = 0.0
        self.aborted_transactions = 0
        self._brokers = brokers
        self._offset = 0
        self._uncommitted: dict[int, float] = {}
        self._last_commit_seen: float | None = None

    def __str__(self) -> str:
        return f"partition {self._partition} of {self._topic}"

    def await_balance(self, waiter: Waiter, since: float) -> None:
        waiter.until(f"{self} to make progress", lambda: self.latest > since)

    def gap(self) -> float:
        """Seconds since a commit was last seen."""
        return time.monotonic() - self._last_commit_seen if self._last_commit_seen else 0.0

    def follow(self, waiter: Waiter) -> None:
        for broker in itertools.cycle(self._brokers):
            while (records := self._fetch(broker)) is not None:
                self.leader = broker
                for batch in _whole_batches(records):
                    self._take(batch)
                waiter.sleep(POLL_SECONDS)
            waiter.sleep(POLL_SECONDS)

    def _fetch(self, broker: Broker) -> bytes | None:
        """None unless the broker leads the partition."""
        request = (
            struct.pack(">iiiibi", -1, 0, 0, FETCH_BYTES, READ_COMMITTED, 1)
            + string(self._topic)
            + struct.pack(">iiqi", 1, self._partition, self._offset, FETCH_BYTES)
        )
        try:
            reply = ask(broker.ports.client, FETCH, request, REPLY_TIMEOUT_SECONDS)
        except OSError:
            return None
        reply.integer(4)  # topics
        reply.skip_string()
        reply.read(8)  # partitions, and the first one's number
        if reply.integer(2) != 0:
            return None
        reply.read(16)  # end and stable offsets
        reply.read(16 * max(reply.integer(4), 0))  # aborted transactions
        return reply.read(max(reply.integer(4), 0))

    def _take(self, batch: bytes) -> None:
        first, attributes, last_delta, timestamp_ms, producer = BATCH_HEADER.unpack_from(batch)
        self._offset = first + last_delta + 1
        if not attributes & CONTROL_BATCH:
            self._uncommitted[producer] = timestamp_ms / 1000
        elif (timestamp := self._uncommitted.pop(producer, None)) is not None:
            if batch[MARKER_TYPE_AT] == COMMIT:
                self.latest = max(self.latest, timestamp)
                self.longest_gap = max(self.longest_gap, self.gap())
                self._last_commit_seen = time.monotonic()
            else:
                self.aborted_transactions += 1


def _whole_batches(records: bytes) -> Iterator[bytes]:
    start = 0
    while (end := start + 12 + int.from_bytes(records[start + 8 : start + 12])) <= len(records):
        yield records[start:end]
        start = end
