"""The kinds of fault, and which of them a seed picks."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from . import owner_faults, server_faults
from .candidate import Candidate
from .system import PARTITIONS, TEAMS, System, partitions_of

Strike = Callable[[System, int, Random], str | None]


@dataclass(frozen=True)
class Kind:
    name: str
    strike: Strike
    weight: int
    service: str | None = None


@dataclass(frozen=True)
class Fault:
    kind: Kind
    # A team or a service. It has one fault at a time, while the others have theirs.
    lane: str
    # It hits this partition's owner, or a server that the owner uses.
    partition: int
    seed: int


def _on_owner(fault: Callable[[System, Candidate, Random], str | None]) -> Strike:
    def strike(system: System, partition: int, random: Random) -> str | None:
        return fault(system, system.await_working_owner(partition), random)

    return strike


KINDS = (
    Kind("owner: SIGKILL", _on_owner(owner_faults.kill), 3),
    Kind("owner: SIGTERM", _on_owner(owner_faults.terminate), 2),
    Kind("owner: short SIGSTOP", _on_owner(owner_faults.freeze_briefly), 1),
    Kind("owner: SIGSTOP past the session", _on_owner(owner_faults.freeze_past_session), 3),
    Kind("link: cut from Kafka", _on_owner(owner_faults.cut_kafka), 2),
    Kind("link: cut from ZooKeeper", _on_owner(owner_faults.cut_zookeeper), 2),
    Kind("link: a commit's reply lost", _on_owner(owner_faults.lose_commit_reply), 2),
    Kind("link: delayed past a takeover", _on_owner(owner_faults.delay_past_takeover), 2),
    Kind("broker: SIGKILL", server_faults.kill_broker, 1, "kafka"),
    Kind("broker: SIGSTOP", server_faults.freeze_broker, 1, "kafka"),
    Kind("ZooKeeper: SIGKILL", server_faults.kill_zookeeper, 1, "zookeeper"),
    Kind("ZooKeeper: SIGSTOP", server_faults.freeze_zookeeper, 1, "zookeeper"),
)


def make_schedule(count: int, seed: int) -> list[Fault]:
    random = Random(seed)
    # Dealt from decks, so that every seed gives about the same mix and takes about as long.
    kinds = random.sample(KINDS, len(KINDS))
    deck = [kind for kind in KINDS for _ in range(kind.weight)]
    while len(kinds) < count:
        kinds += random.sample(deck, len(deck))

    faults = []
    teams: list[str] = []
    for kind in kinds[:count]:
        teams = teams or random.sample(list(TEAMS), len(TEAMS))
        lane = kind.service or teams.pop()
        partition = random.choice(PARTITIONS if kind.service else partitions_of(lane))
        faults.append(Fault(kind, lane, partition, random.getrandbits(64)))
    return faults
