"""A Kafka broker, from Apache's jars."""

from functools import partial
from pathlib import Path

from . import probes
from .credentials import Credentials
from .errors import run_checked
from .maven import jars
from .plan import HOST, Plan, addresses
from .server import JAVA, Server

LOGGER_VERSION = "1.7.36"
INTERNAL_PARTITIONS = 3
# In a short life, the optimising compiler takes more CPU than it saves.
SMALL_JVM = ("-Xms256m", "-Xmx768m", "-XX:TieredStopAtLevel=1")
ROOMY_JVM = ("-Xms4g", "-Xmx4g", "-XX:+AlwaysPreTouch")
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


def kafka_jars(version: str) -> Path:
    artifacts = [
        f"org.apache.kafka:kafka_2.13:{version}",
        f"org.apache.kafka:kafka-tools:{version}",
        f"org.slf4j:slf4j-simple:{LOGGER_VERSION}",
    ]
    return jars(f"kafka-{version}", artifacts)


class Broker(Server):
    def __init__(self, cluster_folder: Path, plan: Plan, index: int) -> None:
        super().__init__(cluster_folder / f"kafka-{index}")
        self.id = index
        self._plan = plan
        self.ports = plan.brokers[index]
        self._credentials = Credentials(cluster_folder)

    def settings(self) -> dict[str, object]:
        replicas = min(3, len(self._plan.brokers))
        in_sync = 2 if replicas == 3 else 1
        return {
            **self._membership_settings(),
            **self._listener_settings(),
            **self._security_settings(),
            "log.dirs": self.data.name,  # A comma in the whole path would make it a list.
            "auto.create.topics.enable": "false",
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.num.partitions": INTERNAL_PARTITIONS,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": INTERNAL_PARTITIONS,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 32 << 20,
        }

    def prepare(self) -> None:
        if self._plan.options.kraft and not (self.data / "meta.properties").exists():
            command = [
                *self._java("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
                *("kafka.tools.StorageTool", "format"),
                f"--cluster-id={self._plan.cluster_id}",
                f"--config={self.config}",
            ]
            run_checked(f"format the storage of {self.name}", command, self.folder)

    def command(self) -> list[str]:
        jvm = ROOMY_JVM if self._plan.options.roomy else SMALL_JVM
        return [
            *self._java(*jvm, "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
            "kafka.Kafka",
            str(self.config),
        ]

    def serves(self) -> bool:
        return self.ports.client in probes.live_broker_ports(self.ports.client)

    def sees_all_brokers(self) -> bool:
        return len(probes.live_broker_ports(self.ports.client)) == len(self._plan.brokers)

    def sees_all_replicas_in_sync(self) -> bool:
        return probes.replicas_are_in_sync(self.ports.client)

    def warm_up(self) -> None:
        """Has the internal topics created and loaded, so that no first client waits for that."""
        for probe in (probes.transactions_are_served, probes.group_is_served):
            # Consecutive names have consecutive hashes, and so reach every partition.
            for number in range(INTERNAL_PARTITIONS):
                served = partial(probe, self.ports.client, f"warm-up-{number}")
                self.wait_until("load the internal topics", served)

    def _java(self, *options: str) -> list[str]:
        folder = kafka_jars(self._plan.options.kafka)
        # The first logger on the class path wins, and some versions bring another.
        class_path = f"{folder}/slf4j-simple-{LOGGER_VERSION}.jar:{folder}/*"
        # Compression libraries unpack themselves, and a killed broker would leave them in /tmp.
        return [*JAVA, *options, f"-Djava.io.tmpdir={self.folder}", "-cp", class_path]

    def _membership_settings(self) -> dict[str, object]:
        # The timeouts are short because a killed broker cannot rejoin until they have passed.
        if not self._plan.options.kraft:
            return {
                "broker.id": self.id,
                "zookeeper.connect": addresses(ports.client for ports in self._plan.zookeepers),
                "zookeeper.session.timeout.ms": 6000,
                "zookeeper.connection.timeout.ms": 30000,
            }
        voters = (f"{i}@{HOST}:{ports.controller}" for i, ports in enumerate(self._plan.brokers))
        return {
            "node.id": self.id,
            "process.roles": "broker,controller",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 6000,
        }

    def _listener_settings(self) -> dict[str, object]:
        advertised = [f"PLAINTEXT://{HOST}:{self.ports.client}"]
        if self._plan.options.secure:
            advertised.append(f"SASL_SSL://{HOST}:{self.ports.secure}")
        listeners = advertised.copy()
        if self._plan.options.relayed:
            advertised.append(f"RELAYED://{HOST}:{self.ports.relay}")
            listeners.append(f"RELAYED://{HOST}:{self.ports.behind_relay}")
        if self._plan.options.kraft:
            listeners.append(f"CONTROLLER://{HOST}:{self.ports.controller}")
        return {
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(advertised),
            "inter.broker.listener.name": "PLAINTEXT",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT"
            ),
        }

    def _security_settings(self) -> dict[str, object]:
        if not self._plan.options.secure:
            return {}
        account = f'user_{self._credentials.user}="{self._credentials.password}"'
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._credentials.keystore,
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{PLAIN_LOGIN} required {account};",
        }
