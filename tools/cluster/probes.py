"""Just enough of Kafka's wire protocol to ask a broker whether it is ready."""

import io
import socket
import struct

from .plan import HOST

REPLY_TIMEOUT_SECONDS = 5

# Each request's key, and a version that Kafka 3 and 4 both speak.
METADATA = (3, 4)
OFFSET_FETCH = (9, 3)
FIND_COORDINATOR = (10, 2)
INIT_PRODUCER_ID = (22, 1)

GROUP_COORDINATOR = 0
TRANSACTION_COORDINATOR = 1


class _Reply(io.BytesIO):
    def integer(self, size: int) -> int:
        return int.from_bytes(self.read(size), signed=True)

    def skip_string(self) -> None:
        self.read(max(self.integer(2), 0))

    def broker_port(self) -> int:
        self.integer(4)  # id
        self.skip_string()  # host
        return self.integer(4)


def live_broker_ports(port: int) -> set[int]:
    """The brokers that the one on `port` would tell a client about."""
    reply = _ask(port, METADATA, struct.pack(">i?", 0, False))
    ports = set()
    for _ in range(reply.integer(4)):
        ports.add(reply.broker_port())
        reply.skip_string()  # rack
    return ports


def group_is_served(port: int, group: str) -> bool:
    coordinator = _coordinator_port(port, GROUP_COORDINATOR, group)
    if coordinator is None:
        return False
    all_topics = struct.pack(">i", -1)
    reply = _ask(coordinator, OFFSET_FETCH, _string(group) + all_topics)
    return reply.integer(4) == 0 and reply.integer(2) == 0  # No topics, and no error.


def transactions_are_served(port: int, transactional_id: str) -> bool:
    coordinator = _coordinator_port(port, TRANSACTION_COORDINATOR, transactional_id)
    if coordinator is None:
        return False
    timeout_ms = struct.pack(">i", 10000)
    reply = _ask(coordinator, INIT_PRODUCER_ID, _string(transactional_id) + timeout_ms)
    return reply.integer(2) == 0


def _coordinator_port(port: int, kind: int, key: str) -> int | None:
    reply = _ask(port, FIND_COORDINATOR, _string(key) + bytes([kind]))
    if reply.integer(2) != 0:
        return None
    reply.skip_string()  # error message
    return reply.broker_port()


def _ask(port: int, api: tuple[int, int], body: bytes) -> _Reply:
    request = struct.pack(">hhi", *api, 0) + _string("piste-cluster") + body
    with socket.create_connection((HOST, port), REPLY_TIMEOUT_SECONDS) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as stream:
            size = int.from_bytes(stream.read(4))
            reply = stream.read(size)
    if size == 0 or len(reply) < size:
        raise ConnectionError("the broker closed the connection")
    return _Reply(reply[8:])  # Past the correlation id and the throttle time.


def _string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack(">h", len(encoded)) + encoded
