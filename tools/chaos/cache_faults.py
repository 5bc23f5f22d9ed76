"""Faults of an owner's state folder. Each returns once the owner has worked from what is left."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from .candidate import Candidate
from .team import Team

# Several times the cache's interval.
WRITING_SECONDS = 2
DAMAGE_BYTES = 64


def delete(team: Team, owner: Candidate, _random: Random) -> str | None:
    """Under the running process, whose tables may have spilled there."""
    team.waiter.sleep(WRITING_SECONDS)
    with _frozen(team, owner):
        shutil.rmtree(owner.state_folder)
    team.waiter.sleep(WRITING_SECONDS)
    team.await_progress()
    with _down(team, owner):
        return owner.name


def corrupt(team: Team, owner: Candidate, random: Random) -> str | None:
    team.waiter.sleep(WRITING_SECONDS)
    with _down(team, owner):
        files = [path for path in sorted(owner.state_folder.rglob("*")) if _has_content(path)]
        if not files:
            return None
        for path in random.sample(files, random.randint(1, len(files))):
            _damage(path, random)
    return owner.name


def put_back_older(team: Team, owner: Candidate, _random: Random) -> str | None:
    backup = owner.state_folder.with_suffix(".backup")
    team.waiter.sleep(WRITING_SECONDS)
    with _frozen(team, owner):
        shutil.copytree(owner.state_folder, backup)
    team.waiter.sleep(WRITING_SECONDS)
    team.await_progress()
    with _down(team, owner):
        shutil.rmtree(owner.state_folder)
        backup.rename(owner.state_folder)
    return owner.name


def _users_of_folder(team: Team, owner: Candidate) -> list[Candidate]:
    return [member for member in team.members if member.state_folder == owner.state_folder]


@contextmanager
def _frozen(team: Team, owner: Candidate) -> Iterator[None]:
    users = _users_of_folder(team, owner)
    for user in users:
        user.program.freeze()
    yield
    for user in users:
        user.program.thaw()


@contextmanager
def _down(team: Team, owner: Candidate) -> Iterator[None]:
    users = _users_of_folder(team, owner)
    team.stop(*users)
    yield
    team.start(*users)
    for user in users:
        team.await_share(user)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _damage(path: Path, random: Random) -> None:
    place = random.randrange(path.stat().st_size)
    with path.open("r+b") as file:
        if random.random() < 0.25:
            file.truncate(place)
        else:
            file.seek(place)
            file.write(random.randbytes(DAMAGE_BYTES))
