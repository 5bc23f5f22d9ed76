"""The kinds of fault, and which of them a seed picks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from . import cache_faults, fleet_faults, owner_faults, server_faults
from .candidate import Candidate
from .roster import FLEETS, PINNED, ROSTERS, Roster
from .system import System
from .team import Team

Strike = Callable[[System, Team, int, Random], str | None]


@dataclass(frozen=True)
class Kind:
    name: str
    strike: Strike
    weight: int
    rosters: Sequence[Roster] = ROSTERS
    service: str | None = None
    needs_zookeeper: bool = False


@dataclass(frozen=True)
class Fault:
    kind: Kind
    team: str
    # It hits this partition's owner, or a server that the owner uses.
    partition: int
    seed: int

    @property
    def lane(self) -> str:
        """A team or a service. It has one fault at a time, while the others have theirs."""
        return self.kind.service or self.team


def _on_owner(fault: Callable[[Team, Candidate, Random], str | None]) -> Strike:
    def strike(_system: System, team: Team, partition: int, random: Random) -> str | None:
        return fault(team, team.await_working_owner(partition), random)

    return strike


def _on_server(name: str, strike: Strike, service: str) -> Kind:
    # A fleet may be wholly down for a switch of ownership, and waiting for the outage to end.
    return Kind(name, strike, 1, [PINNED], service, needs_zookeeper=service == "zookeeper")


KINDS = (
    Kind("owner: SIGKILL", _on_owner(owner_faults.kill), 3),
    Kind("owner: SIGKILL, watcher too", _on_owner(owner_faults.kill_with_watcher), 2),
    Kind("owner: SIGTERM", _on_owner(owner_faults.terminate), 2),
    Kind("owner: short SIGSTOP", _on_owner(owner_faults.freeze_briefly), 1),
    Kind("owner: SIGSTOP past the session", _on_owner(owner_faults.freeze_past_session), 3),
    Kind("link: cut from Kafka", _on_owner(owner_faults.cut_kafka), 2),
    Kind(
        "link: cut from ZooKeeper", _on_owner(owner_faults.cut_zookeeper), 2, needs_zookeeper=True
    ),
    Kind("link: a commit's reply lost", _on_owner(owner_faults.lose_commit_reply), 2),
    Kind("link: delayed past a takeover", _on_owner(owner_faults.delay_past_takeover), 2),
    Kind("fleet: one joins", _on_owner(fleet_faults.join), 1, FLEETS),
    Kind("fleet: all but one leave", _on_owner(fleet_faults.leave), 1, FLEETS),
    Kind("fleet: rolling restart", _on_owner(fleet_faults.restart_each), 1, FLEETS),
    Kind("fleet: switch of ownership", _on_owner(fleet_faults.switch_ownership), 1, FLEETS),
    Kind("cache: deleted", _on_owner(cache_faults.delete), 1, FLEETS),
    Kind("cache: corrupted", _on_owner(cache_faults.corrupt), 1, FLEETS),
    Kind("cache: an older copy put back", _on_owner(cache_faults.put_back_older), 1, FLEETS),
    _on_server("broker: SIGKILL", server_faults.kill_broker, "kafka"),
    _on_server("broker: SIGSTOP", server_faults.freeze_broker, "kafka"),
    _on_server("ZooKeeper: SIGKILL", server_faults.kill_zookeeper, "zookeeper"),
    _on_server("ZooKeeper: SIGSTOP", server_faults.freeze_zookeeper, "zookeeper"),
)


def make_schedule(count: int, seed: int, ownership: str) -> list[Fault]:
    random = Random(seed)
    possible = [kind for kind in KINDS if ownership == "zookeeper" or not kind.needs_zookeeper]
    # Dealt from decks, so that every seed gives about the same mix and takes about as long.
    kinds = random.sample(possible, len(possible))
    deck = [kind for kind in possible for _ in range(kind.weight)]
    while len(kinds) < count:
        kinds += random.sample(deck, len(deck))

    faults: list[Fault] = []
    for kind in kinds[:count]:
        shuffled = random.sample(kind.rosters, len(kind.rosters))
        roster = min(shuffled, key=lambda each: sum(fault.lane == each.name for fault in faults))
        partition = random.randrange(roster.partitions)
        faults.append(Fault(kind, roster.name, partition, random.getrandbits(64)))
    return faults
