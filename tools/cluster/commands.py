"""What each command does. Each returns the exit status."""

import fcntl
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .errors import ClusterError
from .lifecycle import Cluster
from .plan import PLAN_FILE, Options
from .server import Server

GRACE_SECONDS = 10


def run(options: Options, command: Sequence[str]) -> int:
    with Cluster.temporary(options) as cluster:
        try:
            child = subprocess.Popen(command, env=cluster.clean_environment())
        except OSError as error:
            raise ClusterError(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            status = child.wait()
        finally:
            _end(child)
    return status if status >= 0 else 128 - status


def up(folder: Path, options: Options, any_version: bool, as_json: bool) -> int:
    is_new = not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _alone_in(folder):
        if (folder / PLAN_FILE).exists():
            cluster = Cluster(folder)
            if any_version:
                options = replace(options, kafka=cluster.options.kafka)
            if cluster.options != options:
                raise ClusterError(f"the cluster in {folder} has other options; run `down` first")
            cluster.start(cluster.servers)
        else:
            if sys.stderr.isatty():
                print("Starting Kafka and ZooKeeper...", file=sys.stderr)
            cluster = Cluster.create(folder, options, owns_folder=is_new)
    variables = cluster.environment()
    exports = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    print(json.dumps(variables) if as_json else "\n".join(exports))
    return 0


def down(folder: Path, as_json: bool) -> int:
    message = f"There is no cluster in {folder}."
    if (folder / PLAN_FILE).exists():
        with _alone_in(folder):
            Cluster(folder).destroy()
        message = f"Stopped the cluster in {folder}, and deleted its data."
    print(json.dumps({"message": message}) if as_json else message)
    return 0


def act_on_servers(folder: Path, action: str, kind: str, index: int | None) -> int:
    cluster = Cluster(folder)
    servers: Sequence[Server] = (
        cluster.kafka_servers if kind == "kafka" else cluster.zookeeper_servers
    )
    if index is not None:
        if index not in range(len(servers)):
            raise ClusterError(f"there is no {kind} {index}: INDEX is 0 to {len(servers) - 1}")
        servers = [servers[index]]
    if action == "start":
        cluster.start(servers)
        return 0
    faults = {
        "kill": Server.kill,
        "freeze": Server.freeze,
        "thaw": Server.thaw,
        "wipe": Server.wipe,
    }
    for server in servers:
        faults[action](server)
    return 0


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two terminals that start one cluster at once would each launch its servers."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
