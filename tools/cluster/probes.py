"""Questions that show whether a broker is ready."""

import struct

from .wire import ask, string

# Each request's key, and a version that Kafka 3 and 4 both speak.
METADATA = (3, 4)
OFFSET_FETCH = (9, 3)
FIND_COORDINATOR = (10, 2)
INIT_PRODUCER_ID = (22, 1)

GROUP_COORDINATOR = 0
TRANSACTION_COORDINATOR = 1


def live_broker_ports(port: int) -> set[int]:
    """The brokers that the one on `port` would tell a client about."""
    reply = ask(port, METADATA, struct.pack(">i?", 0, False))
    ports = set()
    for _ in range(reply.integer(4)):
        ports.add(reply.broker_port())
        reply.skip_string()  # rack
    return ports


def replicas_are_in_sync(port: int) -> bool:
    """Whether the broker on `port` believes that no partition of any topic lacks a replica."""
    reply = ask(port, METADATA, struct.pack(">i?", -1, False))
    for _ in range(reply.integer(4)):
        reply.broker_port()
        reply.skip_string()  # rack
    reply.skip_string()  # cluster id
    reply.integer(4)  # controller
    for _ in range(reply.integer(4)):
        reply.integer(2)  # error
        reply.skip_string()  # topic
        reply.integer(1)  # whether it is internal
        for _ in range(reply.integer(4)):
            reply.read(10)  # error, partition and leader
            replicas, in_sync = reply.broker_ids(), reply.broker_ids()
            if replicas != in_sync:
                return False
    return True


def group_is_served(port: int, group: str) -> bool:
    coordinator = _coordinator_port(port, GROUP_COORDINATOR, group)
    if coordinator is None:
        return False
    all_topics = struct.pack(">i", -1)
    reply = ask(coordinator, OFFSET_FETCH, string(group) + all_topics)
    return reply.integer(4) == 0 and reply.integer(2) == 0  # No topics, and no error.


def transactions_are_served(port: int, transactional_id: str) -> bool:
    coordinator = _coordinator_port(port, TRANSACTION_COORDINATOR, transactional_id)
    if coordinator is None:
        return False
    timeout_ms = struct.pack(">i", 10000)
    reply = ask(coordinator, INIT_PRODUCER_ID, string(transactional_id) + timeout_ms)
    return reply.integer(2) == 0


def _coordinator_port(port: int, kind: int, key: str) -> int | None:
    reply = ask(port, FIND_COORDINATOR, string(key) + bytes([kind]))
    if reply.integer(2) != 0:
        return None
    reply.skip_string()  # error message
    return reply.broker_port()
