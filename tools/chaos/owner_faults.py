"""Faults of a process that is at work. Each returns whom it hit once healed, or None for a miss."""

from random import Random

from .candidate import SESSION_SECONDS, Candidate
from .network import ends_transaction
from .team import Team
from .watcher import kill_watcher

# Longer than a writer's transaction timeout.
LONG_CUT_SECONDS = 12
LONG_CUT_SHARE = 0.15


def kill(team: Team, owner: Candidate, _random: Random) -> str | None:
    owner.kill()
    team.await_successors(owner)
    team.start(owner)
    return owner.name


def kill_with_watcher(team: Team, owner: Candidate, random: Random) -> str | None:
    if not kill_watcher(owner.program):
        return None
    owner.kill()
    # Its session ends either by timing out or at the hands of the restarted process.
    if random.random() < 0.5:
        team.await_successors(owner)
    team.start(owner)
    return owner.name


def terminate(team: Team, owner: Candidate, _random: Random) -> str | None:
    team.stop(owner)
    team.await_successors(owner)
    team.start(owner)
    return owner.name


def freeze_briefly(team: Team, owner: Candidate, random: Random) -> str | None:
    owner.program.freeze()
    team.waiter.sleep(random.uniform(0.1, 0.8) * SESSION_SECONDS)
    owner.program.thaw()
    return owner.name


def freeze_past_session(team: Team, owner: Candidate, random: Random) -> str | None:
    owner.program.freeze()
    # It wakes either in the middle of the takeover or after it.
    if random.random() < 0.5:
        team.waiter.sleep(random.uniform(1.1, 1.3) * SESSION_SECONDS)
    else:
        team.await_successors(owner)
    owner.program.thaw()
    return owner.name


def cut_kafka(team: Team, owner: Candidate, random: Random) -> str | None:
    seconds = LONG_CUT_SECONDS if random.random() < LONG_CUT_SHARE else random.uniform(0.1, 3)
    with owner.kafka.cut() as severed:
        team.waiter.sleep(seconds)
    return owner.name if severed else None


def cut_zookeeper(team: Team, owner: Candidate, random: Random) -> str | None:
    with owner.zookeeper.cut() as severed:
        team.waiter.sleep(random.uniform(0.1, 2) * SESSION_SECONDS)
    return owner.name if severed else None


def lose_commit_reply(team: Team, owner: Candidate, _random: Random) -> str | None:
    lost = owner.kafka.reply_was_lost.is_set
    with owner.kafka.losing_reply(ends_transaction):
        team.waiter.until(
            f"{owner.name} to commit",
            lambda: lost() or not team.owns_any(owner),
        )
    return owner.name if lost() else None


def delay_past_takeover(team: Team, owner: Candidate, _random: Random) -> str | None:
    """Its writes reach Kafka when another process has taken over."""
    with owner.kafka.held(), owner.zookeeper.held():
        team.await_successors(owner)
    return owner.name
