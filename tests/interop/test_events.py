"""Named events in Avro, between piste and Confluent's Python client."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from scene import KAFKA, PATIENCE, Scene

SCHEMAS = Path(__file__).parent.parent / "events" / "schemas"
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}


def schema_of(folder: str, event: str) -> Any:  # noqa: ANN401
    """With the metadata's schema in place of its name."""
    schema = json.loads((SCHEMAS / folder / f"{event}.avsc").read_text())
    schema["fields"][0]["type"] = json.loads((SCHEMAS / folder / "meta.avsc").read_text())
    return schema


class Events(Scene):
    def run_till(self, source: str, sink: str, *settings: str) -> None:
        wiring = [f"name={self.name}", f"app.input={source}", f"app.output={sink}", *settings]
        flags = [f"--state-dir={self.folder}", *(f"--set={setting}" for setting in wiring)]
        result = self.run_program("till", "--until-end", *flags)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_framed_envelope(self) -> None:
        source, sink = self.topics("in", "out")
        for event in ("charged", "event.error"):
            schema = Schema(json.dumps(schema_of("enveloped", event)), "AVRO")
            self.client.register_schema(f"{sink}-{event}", schema)
        write = AvroSerializer(
            self.client, json.dumps(schema_of("enveloped", "charge")), conf=BY_TOPIC
        )
        for name, cents in (("charge", 7), ("other", 1), ("charge", -1)):
            meta = {"name": name, "version": "1", "uuid": f"u{cents}", "time": datetime.now(UTC)}
            context = SerializationContext(source, MessageField.VALUE)
            self.send(source, write({"meta": meta, "data": {"cents": cents}}, context))
        self.run_till(source, sink)

        read = AvroDeserializer(self.client, conf=BY_TOPIC)
        records = self.read(sink, 2)
        reply, error = (
            read(record.value(), SerializationContext(sink, MessageField.VALUE))
            for record in records
        )
        self.assertEqual((reply["meta"]["name"], reply["data"]), ("charged", {"cents": 7}))
        self.assertIsInstance(reply["meta"]["time"], datetime)
        self.assertEqual(records[0].headers(), [("event.correlation_id", b"u7")])
        self.assertEqual(error["meta"]["name"], "event.error.charge")
        self.assertEqual(error["data"], {"error": "negative"})

    def test_bare_with_the_name_as_key(self) -> None:
        source, sink = self.topics("in", "out")
        producer = Producer(KAFKA)
        for cents in (7, -1):
            meta = {
                "message_id": "m",
                "emitter_service": "web",
                "emitter_service_id": "web-1",
                "callback_id": f"c{cents}",
                "message_name": "charge",
                "timestamp": "2019-03-05 12:00:00.000000Z",
                "callback_topic": {"topic": sink, "partition": 0},
            }
            value = io.BytesIO()
            event = {"meta": meta, "payload": {"cents": cents}}
            fastavro.schemaless_writer(value, schema_of("keyed", "charge"), event)
            producer.produce(source, value.getvalue(), b"charge")
        self.assertEqual(producer.flush(PATIENCE), 0)
        self.run_till(source, sink, f"app.files={SCHEMAS}/keyed/{{event}}.avsc")

        answers = []
        for record, name in zip(self.read(sink, 2), ("charged", "event.error"), strict=True):
            value = io.BytesIO(record.value() or b"")
            answer: Any = fastavro.schemaless_reader(value, schema_of("keyed", name), None)
            answers.append((record.key(), answer["meta"]["callback_id"], answer["payload"]))
        self.assertEqual(
            answers,
            [
                (b"charged", "c7", {"cents": 7}),
                (b"event.error.charge", "c-1", {"error": "negative"}),
            ],
        )
