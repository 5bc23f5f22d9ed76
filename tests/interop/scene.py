"""What the tests share: topics, a registry, piste's programs and Confluent's client."""

import os
import secrets
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import stand_in
from confluent_kafka import Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from confluent_kafka.schema_registry import SchemaRegistryClient

SCHEMAS = Path(__file__).parent / "schemas"
PROGRAMS = Path(os.environ["PISTE_PROGRAMS"])
KAFKA: dict[str, Any] = {"bootstrap.servers": os.environ["KAFKA_BROKERS"]}
PATIENCE = 60


class Scene(unittest.TestCase):
    needs_stand_in = False

    def setUp(self) -> None:
        self.name = f"interop-{secrets.token_hex(4)}"
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.stand_in = self.enterContext(stand_in.serve())
        real = None if self.needs_stand_in else os.environ.get("PISTE_TEST_REGISTRY_URL")
        self.environment = {"SCHEMA_REGISTRY_URL": real or self.stand_in.url}
        self.client = SchemaRegistryClient({"url": self.environment["SCHEMA_REGISTRY_URL"]})

    def schemas_for(self, kind: str, *topics: str) -> Path:
        """A copy of the schemas of that kind, under subjects that are this test's own."""
        folder = self.folder / kind
        folder.mkdir()
        own = f"{self.name}-{kind}-money"
        for source in (SCHEMAS / kind).iterdir():
            text = source.read_text(encoding="utf-8").replace('"money.', f'"{own}.')
            stems = [own] if source.stem == "money" else [f"{topic}-value" for topic in topics]
            for stem in stems:
                (folder / f"{stem}{source.suffix}").write_text(text, encoding="utf-8")
        return folder

    def run_program(
        self,
        name: str,
        *arguments: str | Path,
        lines: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [PROGRAMS / name, *arguments],
            env={**os.environ, **self.environment, **(variables or {})},
            input=lines,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    def register(
        self, folder: Path, *flags: str, status: int = 0, variables: Mapping[str, str] | None = None
    ) -> str:
        """Returns all that the command prints."""
        result = self.run_program(
            "piste", "schemas", "register", folder, *flags, variables=variables
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def topics(self, *names: str, partitions: int = 1) -> list[str]:
        topics = [f"{self.name}-{name}" for name in names]
        admin = AdminClient(KAFKA)
        for created in admin.create_topics([NewTopic(t, partitions) for t in topics]).values():
            created.result(PATIENCE)
        # The controller answers before the broker has heard of them.
        self.wait_until(lambda: set(topics) <= set(admin.list_topics(timeout=PATIENCE).topics))
        return topics

    def relay(self, topics: list[str], formats: list[str], *settings: str) -> "Relay":
        """From the first topic to the second."""
        names = ("input", "output", "from", "to")
        wiring = [f"app.{k}={v}" for k, v in zip(names, [*topics, *formats], strict=True)]
        everything = [f"name={topics[1]}", f"state_dir={self.folder}", *wiring, *settings]
        relay = Relay(everything, self.environment, self.folder / f"{topics[1]}.log")
        self.addCleanup(relay.stop)
        return relay

    def send(self, topic: str, value: bytes, partition: int = 0, headers: Any = None) -> None:  # noqa: ANN401
        producer = Producer(KAFKA)
        producer.produce(topic, value, b"key", partition, headers=headers or [])
        self.assertEqual(producer.flush(PATIENCE), 0)

    def read(self, topic: str, count: int) -> list[Message]:
        """The first committed records of partition 0."""
        consumer = Consumer({**KAFKA, "group.id": self.name, "enable.auto.commit": False})
        self.addCleanup(consumer.close)
        consumer.list_topics(topic, PATIENCE)
        consumer.assign([TopicPartition(topic, 0, 0)])
        records: list[Message] = consumer.consume(count, PATIENCE)
        self.assertEqual([record.error() for record in records], [None] * count)
        return records

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "timed out")
            time.sleep(0.01)


class Relay:
    def __init__(self, settings: list[str], environment: Mapping[str, str], log: Path) -> None:
        self._log = log
        with log.open("w") as stream:
            self._process = subprocess.Popen(
                [PROGRAMS / "relay", *(f"--set={setting}" for setting in settings)],
                env={**os.environ, **environment},
                stderr=stream,
            )

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait(self) -> int:
        return self._process.wait(PATIENCE)

    def stop(self) -> int:
        self._process.terminate()
        return self.wait()
