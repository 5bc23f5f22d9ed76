"""The command line."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import commands
from .errors import ClusterError
from .kafka import kafka_jars
from .lifecycle import default_folder
from .plan import Options
from .signals import exit_on_signals

SERVER_ACTIONS = {
    "kill": "end servers with SIGKILL",
    "freeze": "pause servers with SIGSTOP",
    "thaw": "resume frozen servers",
    "start": "restart servers on the same ports and data, and wait until they serve",
    "wipe": "kill servers and delete their data",
}


def make_parser() -> ArgumentParser:
    version = ArgumentParser(add_help=False)
    version.add_argument(
        "--kafka",
        metavar="VERSION",
        help=f"default {Options.kafka}; a version before 4 runs in ZooKeeper mode",
    )
    shape = ArgumentParser(add_help=False, parents=[version])
    shape.add_argument("--brokers", type=int, default=1, metavar="N", help="default 1")
    shape.add_argument("--zookeepers", type=int, default=1, metavar="N", help="default 1")
    shape.add_argument("--secure", action="store_true", help="add a SASL_SSL listener")
    place = ArgumentParser(add_help=False)
    place.add_argument(
        "--dir",
        type=Path,
        default=os.environ.get("PISTE_CLUSTER") or default_folder(),
        help="the cluster's folder; default $PISTE_CLUSTER, or else one in the user's cache",
    )
    output = ArgumentParser(add_help=False)
    output.add_argument("--json", action="store_true", help="print the result as JSON")

    parser = ArgumentParser(prog="cluster", description="Real Kafka and ZooKeeper on loopback.")
    parser.add_argument("--called", default="cluster", metavar="NAME", help="its name in errors")
    add = parser.add_subparsers(dest="action", required=True, metavar="ACTION").add_parser
    run = add("run", parents=[shape], help="run a command against a temporary cluster")
    run.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")
    add("up", parents=[shape, place, output], help="start a cluster and print its export lines")
    add("down", parents=[place, output], help="stop a cluster and delete its data")
    add("fetch", parents=[version], help="download Kafka and print the folder of its jars")
    for action, summary in SERVER_ACTIONS.items():
        fault = add(action, parents=[place], help=summary)
        fault.add_argument("kind", choices=["kafka", "zookeeper"])
        fault.add_argument("index", type=int, nargs="?", help="from 0; default all of that kind")
    return parser


def options_of(arguments: Namespace) -> Options:
    kafka = arguments.kafka or Options.kafka
    return Options(arguments.brokers, arguments.zookeepers, kafka, arguments.secure)


def dispatch(arguments: Namespace) -> int:
    match arguments.action:
        case "run":
            return commands.run(options_of(arguments), arguments.command)
        case "up":
            options = options_of(arguments)
            return commands.up(arguments.dir, options, not arguments.kafka, arguments.json)
        case "down":
            return commands.down(arguments.dir, arguments.json)
        case "fetch":
            print(kafka_jars(Options(kafka=arguments.kafka or Options.kafka).kafka))
            return 0
        case action:
            return commands.act_on_servers(arguments.dir, action, arguments.kind, arguments.index)


if __name__ == "__main__":
    exit_on_signals()
    given = make_parser().parse_args()
    try:
        sys.exit(dispatch(given))
    except (ClusterError, OSError) as error:
        sys.exit(f"{given.called}: {error}")
