"""Changes to a fleet's membership. Each returns whom it hit, once the fleet is as it was."""

from random import Random

from .candidate import OWNERSHIPS, Candidate
from .team import Team


def join(team: Team, owner: Candidate, random: Random) -> str | None:
    guest = next(candidate for candidate in team.candidates if candidate.guest)
    team.start(guest)
    if random.random() < 0.5:
        # While the guest is loading its share.
        team.stop(owner)
        team.start(owner)
    team.await_share(guest)
    team.await_progress()
    team.stop(guest)
    team.await_successors(guest)
    return guest.name


def leave(team: Team, owner: Candidate, _random: Random) -> str | None:
    """All the others go at once, so some partitions lose their owner and their standby."""
    others = [member for member in team.members if member is not owner]
    team.stop(*others)
    team.await_progress()
    team.start(*others)
    for member in others:
        team.await_share(member)
    return ", ".join(member.name for member in others)


def restart_each(team: Team, _owner: Candidate, random: Random) -> str | None:
    order = random.sample(team.members, len(team.members))
    for member in order:
        team.stop(member)
        team.start(member)
    return ", ".join(member.name for member in order)


def switch_ownership(team: Team, owner: Candidate, _random: Random) -> str | None:
    """There one at a time, so that for a while both kinds name an owner. Back all at once."""
    usual = owner.ownership
    other = next(ownership for ownership in OWNERSHIPS if ownership != usual)
    for member in team.members:
        team.stop(member)
        member.ownership = other
        team.start(member)
    team.await_progress()
    team.stop(*team.members)
    for member in team.members:
        member.ownership = usual
    team.start(*team.members)
    return f"to {other} and back"
