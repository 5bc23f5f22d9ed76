"""Faults of a process that is at work. Each returns whom it hit once healed, or None for a miss."""

from random import Random

from .candidate import SESSION_SECONDS, Candidate
from .network import ends_transaction
from .system import System

# Longer than a writer's transaction timeout.
LONG_CUT_SECONDS = 12
LONG_CUT_SHARE = 0.15


def kill(system: System, owner: Candidate, _random: Random) -> str | None:
    owner.kill()
    system.await_successors(owner)
    system.restart(owner)
    return owner.name


def terminate(system: System, owner: Candidate, _random: Random) -> str | None:
    owner.terminate()
    system.waiter.until(f"{owner.name} to stop", lambda: not owner.program.running())
    owner.require_orderly_end()
    system.await_successors(owner)
    system.restart(owner)
    return owner.name


def freeze_briefly(system: System, owner: Candidate, random: Random) -> str | None:
    owner.program.freeze()
    system.waiter.sleep(random.uniform(0.1, 0.8) * SESSION_SECONDS)
    owner.program.thaw()
    return owner.name


def freeze_past_session(system: System, owner: Candidate, random: Random) -> str | None:
    owner.program.freeze()
    # It wakes either in the middle of the takeover or after it.
    if random.random() < 0.5:
        system.waiter.sleep(random.uniform(1.1, 1.3) * SESSION_SECONDS)
    else:
        system.await_successors(owner)
    owner.program.thaw()
    return owner.name


def cut_kafka(system: System, owner: Candidate, random: Random) -> str | None:
    seconds = LONG_CUT_SECONDS if random.random() < LONG_CUT_SHARE else random.uniform(0.1, 3)
    with owner.kafka.cut() as severed:
        system.waiter.sleep(seconds)
    return owner.name if severed else None


def cut_zookeeper(system: System, owner: Candidate, random: Random) -> str | None:
    with owner.zookeeper.cut() as severed:
        system.waiter.sleep(random.uniform(0.1, 2) * SESSION_SECONDS)
    return owner.name if severed else None


def lose_commit_reply(system: System, owner: Candidate, _random: Random) -> str | None:
    lost = owner.kafka.reply_was_lost.is_set
    with owner.kafka.losing_reply(ends_transaction):
        system.waiter.until(
            f"{owner.name} to commit",
            lambda: lost() or all(system.owner(p) is not owner for p in owner.partitions),
        )
    return owner.name if lost() else None


def delay_past_takeover(system: System, owner: Candidate, _random: Random) -> str | None:
    """Its writes reach Kafka when another process has taken over."""
    with owner.kafka.held(), owner.zookeeper.held():
        system.await_successors(owner)
    return owner.name
