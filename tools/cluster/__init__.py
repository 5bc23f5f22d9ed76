"""Real Kafka and ZooKeeper servers on loopback, for demos, tests and benchmarks."""

from .errors import ClusterError
from .lifecycle import Cluster
from .maven import jars
from .plan import Options
from .signals import exit_on_signals

__all__ = ["Cluster", "ClusterError", "Options", "exit_on_signals", "jars"]
