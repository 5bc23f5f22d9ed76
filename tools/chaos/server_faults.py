"""Faults of a server that a working owner uses. Each returns which, once all are whole again."""

import time
from collections.abc import Callable
from random import Random

from cluster.server import Server

from .system import System
from .team import Team

# Up to a little more than it takes the other servers to give up on a silent one.
BROKER_FREEZE_SECONDS = (1, 8)
ZOOKEEPER_FREEZE_SECONDS = (1, 6)
PROBE_SECONDS = 0.25


def kill_broker(system: System, team: Team, partition: int, _random: Random) -> str | None:
    output = team.outputs[partition]
    with system.outages.kafka:
        team.await_working_owner(partition)
        broker = output.leader
        _kill(system, broker)
        output.await_balance(system.waiter, time.time())
    _revive(system, broker)
    _await_whole_kafka(system)
    return broker.name


def freeze_broker(system: System, team: Team, partition: int, random: Random) -> str | None:
    with system.outages.kafka:
        team.await_working_owner(partition)
        broker = team.outputs[partition].leader
        _freeze(system, broker, random.uniform(*BROKER_FREEZE_SECONDS))
        team.await_progress()
    _await_whole_kafka(system)
    return broker.name


def kill_zookeeper(system: System, team: Team, partition: int, _random: Random) -> str | None:
    def kill_and_revive(server: Server) -> None:
        _kill(system, server)
        _revive(system, server)

    return _strike_zookeeper(system, team, partition, kill_and_revive)


def freeze_zookeeper(system: System, team: Team, partition: int, random: Random) -> str | None:
    seconds = random.uniform(*ZOOKEEPER_FREEZE_SECONDS)
    return _strike_zookeeper(
        system, team, partition, lambda server: _freeze(system, server, seconds)
    )


def _strike_zookeeper(
    system: System, team: Team, partition: int, strike: Callable[[Server], None]
) -> str | None:
    with system.outages.zookeeper:
        in_use = team.await_working_owner(partition).zookeeper.server_names()
        server = next((s for s in system.cluster.zookeeper_servers if s.name in in_use), None)
        if server is None:
            return None
        strike(server)
        _await_whole_zookeeper(system)
    return server.name


def _kill(system: System, server: Server) -> None:
    system.require_health()
    system.killed_servers.add(server)
    server.kill()


def _revive(system: System, server: Server) -> None:
    server.launch()
    system.killed_servers.remove(server)
    _probe_until(system, f"{server.name} to serve", server.serves)


def _freeze(system: System, server: Server, seconds: float) -> None:
    server.freeze()
    system.waiter.sleep(seconds)
    server.thaw()


def _await_whole_kafka(system: System) -> None:
    brokers = system.cluster.kafka_servers
    _probe_until(
        system,
        "all replicas to be in sync",
        lambda: all(b.sees_all_brokers() and b.sees_all_replicas_in_sync() for b in brokers),
    )


def _await_whole_zookeeper(system: System) -> None:
    def whole() -> bool:
        modes = [server.mode() for server in system.cluster.zookeeper_servers]
        return modes.count("leader") == 1 and None not in modes

    _probe_until(system, "all ZooKeepers to follow one leader", whole)


def _probe_until(system: System, goal: str, probe: Callable[[], bool]) -> None:
    def succeeds() -> bool:
        try:
            return probe()
        except OSError:
            return False

    system.waiter.until(goal, succeeds, PROBE_SECONDS)
