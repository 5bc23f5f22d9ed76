"""piste and Confluent's Python client read each other's bytes, and share one registry."""

import importlib
import json
import ssl
import subprocess
import sys
import unittest
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import stand_in
from confluent_kafka import Message
from confluent_kafka.schema_registry import header_schema_id_serializer, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict  # type: ignore[import-untyped]
from scene import SCHEMAS, Scene

ORDER: dict[str, Any] = {
    "id": 'o-1 "é😀"\n',
    "price": {"currency": "EUR", "cents": -(2**53) + 1},
    "state": "PAID",
    "tags": ["a", ""],
    "weights": {"box": 0.1},
    "note": "",
    "placed_at": "2025-01-31T12:00:00.250Z",
    "digest": "/wA=",
    "hops": 0,
}
AVRO_ORDER = {
    **ORDER,
    "placed_at": datetime(2025, 1, 31, 12, 0, 0, 250_000, UTC),
    "digest": b"\xff\0",
}
ORDER_TEXT = r"""id: 'o-1 "é😀"\n' price { currency: "EUR" cents: -9007199254740991 } state: PAID
    tags: ["a", ""] weights { key: "box" value: 0.1 } note: "" digest: "\377\0" hops: 1
    placed_at { seconds: 1738324800 nanos: 250000000 }"""
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
LATEST = {**BY_TOPIC, "auto.register.schemas": False, "use.latest.version": True}


def context_of(record: Message) -> SerializationContext:
    return SerializationContext(record.topic() or "", MessageField.VALUE, record.headers())


class Formats(Scene):
    def order_type(self) -> Any:  # noqa: ANN401
        protos = SCHEMAS / "proto"
        compiler = ["protoc", f"-I{protos}", f"--python_out={self.folder}"]
        subprocess.run([*compiler, *map(str, protos.iterdir())], check=True)
        sys.path.append(str(self.folder))
        return importlib.import_module("orders_value_pb2").Order

    def produce(self, topic: str, to: str) -> subprocess.CompletedProcess[str]:
        """Has a standalone producer send the order twice."""
        settings = {"output": topic, "to": to, "order": ORDER_TEXT}
        flags = [f"--set=app.{k}={v}" for k, v in settings.items()]
        return self.run_program("relay", "send", *flags)

    def exchange(
        self,
        kind: str,
        order: Callable[[int], object],
        make_serializer: Callable[[dict[str, Any]], Any],
        deserializer: Callable[[bytes | None, SerializationContext], object],
    ) -> None:
        """Each framing goes in, and comes out as each framing, from an app and a producer."""
        source, prefixed, headed = self.topics("in", "prefixed", "headed")
        self.register(self.schemas_for(kind, source, prefixed, headed))
        for framing in ({}, {"schema.id.serializer": header_schema_id_serializer}):
            context = SerializationContext(source, MessageField.VALUE, [])
            value = make_serializer({**LATEST, **framing})(order(0), context)
            self.send(source, value, headers=context.headers)

        for topic, to in ((prefixed, kind), (headed, f"{kind}-header")):
            relay = self.relay([source, topic], [kind, to], "until_end=true")
            self.assertEqual(relay.wait(), 0, relay.log)
            sent = self.produce(topic, to)
            self.assertEqual(sent.returncode, 0, sent.stderr)
            for record in self.read(topic, 4):
                self.assertEqual(len(record.headers() or []), topic == headed)
                self.assertEqual(deserializer(record.value(), context_of(record)), order(1))

    def test_avro(self) -> None:
        self.exchange(
            "avro",
            lambda hops: {**AVRO_ORDER, "hops": hops},
            lambda conf: AvroSerializer(self.client, conf=conf),
            AvroDeserializer(self.client, conf=BY_TOPIC),
        )

    def test_json(self) -> None:
        self.exchange(
            "json",
            lambda hops: {**ORDER, "hops": hops},
            lambda conf: JSONSerializer(None, self.client, conf=conf),
            JSONDeserializer(None, schema_registry_client=self.client, conf=BY_TOPIC),
        )

    def test_protobuf(self) -> None:
        order_type = self.order_type()
        self.exchange(
            "proto",
            lambda hops: ParseDict({**ORDER, "hops": hops}, order_type()),
            lambda conf: ProtobufSerializer(order_type, self.client, conf),
            ProtobufDeserializer(order_type, BY_TOPIC, self.client),
        )

    def test_a_producer_does_not_start_without_its_schema(self) -> None:
        (topic,) = self.topics("out")
        self.assertIn("piste schemas register", self.produce(topic, "avro").stderr)

    def test_avro_that_the_client_registers_comes_out_as_plain_json(self) -> None:
        source, output = topics = self.topics("in", "out")
        fields = [{"name": "extra", "type": "float"}, {"name": "id", "type": ["null", "string"]}]
        schema = json.dumps({"type": "record", "name": "Other", "fields": fields})
        serializer = AvroSerializer(self.client, schema, conf=BY_TOPIC)
        context = SerializationContext(source, MessageField.VALUE)
        self.send(source, serializer({"extra": 1, "id": "x"}, context))
        self.relay(topics, ["avro", "json-bare"])
        self.assertEqual(
            json.loads(self.read(output, 1)[0].value() or b""),
            {"id": "x", "state": "OPEN", "tags": [], "weights": {}, "digest": "", "hops": 1},
        )


class Faults(Scene):
    needs_stand_in = True

    def avro_order(self, topic: str) -> bytes:
        self.register(self.schemas_for("avro", topic))
        serializer = AvroSerializer(self.client, conf=LATEST)
        value: bytes = serializer(AVRO_ORDER, SerializationContext(topic, MessageField.VALUE))
        return value

    def test_only_an_unknown_id_is_a_dead_letter(self) -> None:
        source, output = topics = self.topics("in", "out")
        good, unknown = self.avro_order(source), b"\0\0\0\1\0"
        for value in (good, unknown, good):
            self.send(source, value)
        faults = [
            (503, b""),
            (401, b'{"error_code": 40403, "message": "no"}'),
            (404, b"<html>Not found</html>"),
            (200, b'{"schema": 5}'),
            (500, b'{"error_code": 50001, "message": "store"}'),
        ]
        self.stand_in.fault = faults[0]
        relay = self.relay(topics, ["avro", "json-bare"], "on_error=dead_letter")
        for fault in faults:
            self.stand_in.fault = fault
            self.stand_in.requests.clear()
            self.wait_until(lambda: bool(self.stand_in.requests))
        self.stand_in.fault = None

        for record in self.read(output, 2):
            self.assertEqual(json.loads(record.value() or b"")["id"], ORDER["id"])
        self.assertEqual(self.read(f"{output}.relay.dead-letters", 1)[0].value(), unknown)
        self.assertIn("Trying again", relay.log)
        self.assertEqual(relay.stop(), 0, relay.log)

    def test_an_outage_holds_up_only_the_partition_that_needs_a_schema(self) -> None:
        source, output = topics = [*self.topics("in", partitions=2), *self.topics("out")]
        good = self.avro_order(source)
        relay = self.relay(topics, ["avro", "json-bare"])
        self.send(source, good)
        self.read(output, 1)

        self.stand_in.fault = (503, b"")
        self.send(source, b"\0\0\0\1\0", partition=1)
        self.wait_until(lambda: "Trying again" in relay.log and "partition 1" in relay.log)
        self.send(source, good)
        self.read(output, 2)
        self.assertEqual(relay.stop(), 0, relay.log)

    def test_an_app_that_cannot_write_does_not_start(self) -> None:
        topics = self.topics("in", "out")
        relay = self.relay(topics, ["json-bare", "avro"])
        self.assertEqual(relay.wait(), 1)
        self.assertIn(f"{topics[1]}-value: the registry has no such subject", relay.log)

    def test_an_app_may_register_its_own_protobuf(self) -> None:
        source, output = topics = self.topics("in", "out")
        self.send(source, b"{}")
        self.relay(topics, ["json-bare", "proto"], "registry.auto_register=true")
        self.read(output, 1)
        # The stand-in compiles the text for this.
        latest = self.client.get_latest_version(f"{output}-value", "serialized")
        self.assertEqual([r.subject for r in latest.schema.references or []], ["money.proto"])

    def certify(self, name: str, *options: str) -> None:
        command = [
            *("openssl", "req", "-x509", "-days", "1", "-subj", f"/CN={name}"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt", *options),
        ]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def test_tls_and_passwords(self) -> None:
        self.certify("server", "-noenc", "-addext", "subjectAltName=IP:127.0.0.1")
        self.certify("client", "-passout", "pass:key-secret")
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.folder / "client.crt")
        tls.load_cert_chain(self.folder / "server.crt", self.folder / "server.key")
        tls.verify_mode = ssl.CERT_REQUIRED
        registry = self.enterContext(stand_in.serve(tls))
        registry.credentials = "ann:user-secret"
        right = {
            "SCHEMA_REGISTRY_URL": registry.url,
            "PISTE_REGISTRY_CA": str(self.folder / "server.crt"),
            "PISTE_REGISTRY_CERTIFICATE": str(self.folder / "client.crt"),
            "PISTE_REGISTRY_KEY": str(self.folder / "client.key"),
            "PISTE_REGISTRY_KEY_PASSWORD": "key-secret",
            "PISTE_REGISTRY_USER": "ann",
            "PISTE_REGISTRY_PASSWORD": "user-secret",
        }
        folder = self.schemas_for("avro", "orders")
        for variable, value, cause in (
            ("PISTE_REGISTRY_CA", "", "certificate"),
            ("PISTE_REGISTRY_CERTIFICATE", "", "the schema registry at"),
            ("PISTE_REGISTRY_KEY_PASSWORD", "wrong-secret", "key"),
            ("PISTE_REGISTRY_PASSWORD", "wrong-secret", "refuses access"),
            ("SCHEMA_REGISTRY_URL", registry.url.replace("//", "//ann:secret@"), "credentials"),
        ):
            printed = self.register(folder, status=1, variables={**right, variable: value})
            self.assertIn(cause, printed)
            self.assertNotIn("secret", printed)
        self.assertIn("registered as version 1", self.register(folder, variables=right))

    def test_a_second_url_stands_in_for_the_first(self) -> None:
        broken = self.enterContext(stand_in.serve())
        broken.fault = (502, b"")
        self.register(self.schemas_for("json"), "--registry", f"{broken.url},{self.stand_in.url}/")
        self.assertEqual(len(broken.requests), 1)


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")


class Command(Scene):
    def latest(self, subject: str) -> int | None:
        self.client.clear_latest_caches()  # type: ignore[no-untyped-call]
        try:
            return self.client.get_latest_version(subject).version
        except SchemaRegistryError:
            return None

    def test_a_dry_run_registers_nothing_and_a_second_run_changes_nothing(self) -> None:
        for kind in ("avro", "json", "proto"):
            self.schemas_for(kind, f"{self.name}-{kind}")
        for kind in ("avro", "json", "proto"):
            folder, subject = self.folder / kind, f"{self.name}-{kind}-value"
            self.assertEqual(self.register(folder, "--dry-run").count("would register"), 2)
            self.assertIsNone(self.latest(subject))
            self.assertEqual(self.register(folder).count("registered as version 1"), 2)
            for file in folder.iterdir():
                file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
            self.assertEqual(self.register(folder).count("unchanged"), 2)
            self.assertEqual(self.latest(subject), 1)

    def test_one_incompatible_schema_keeps_all_from_being_registered(self) -> None:
        folder = self.schemas_for("avro", self.name)
        self.register(folder)
        orders, address = folder / f"{self.name}-value.avsc", f"{self.name}-address"
        schema = {"type": "enum", "name": "shop.Address", "symbols": ["HOME"]}
        (folder / f"{address}.avsc").write_text(json.dumps(schema))
        edit(orders, '"fields": [', '"fields": [{"name": "ship_to", "type": "Address"},')

        printed = self.register(folder, status=1)
        self.assertIn(f"{orders}: it is not compatible", printed)
        self.assertIn("ship_to", printed)
        self.assertIsNone(self.latest(address))

        edit(orders, '"Address"', '["null", "Address"], "default": null')
        self.register(folder)
        self.assertEqual((self.latest(address), self.latest(f"{self.name}-value")), (1, 2))

    def test_what_cannot_be_checked_beforehand_needs_a_flag(self) -> None:
        folder = self.schemas_for("proto", self.name)
        self.register(folder)
        (folder / f"{self.name}-more.proto").write_text('syntax = "proto3"; message More {}')
        edit(
            folder / f"{self.name}-value.proto",
            "import",
            f'import "{self.name}-more.proto"; import',
        )
        self.assertIn("--check-late", self.register(folder, status=1))
        self.assertIn("registered as version 2", self.register(folder, "--check-late"))

    def test_a_bad_file_is_named(self) -> None:
        for name, text, cause in (
            ("a.avsc", '{"type": "record", "name": "A"}', "a record needs fields"),
            ("b.proto", "\nmessage {", "line 2"),
            ("B.PROTO", "", "it is empty"),
            ("c.json", '{"$ref": "absent.json"}', "absent.json, which no file"),
        ):
            file = self.folder / name
            file.write_text(text)
            printed = self.register(self.folder, status=1)
            self.assertIn(f"{file}: ", printed)
            self.assertIn(cause, printed)
            file.unlink()


if __name__ == "__main__":
    unittest.main()
