"""`piste produce` and `piste tail` exchange framed records with Confluent's Python client."""

import json

from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from scene import SCHEMAS, Scene
from test_interop import AVRO_ORDER, BY_TOPIC, LATEST, ORDER, context_of

PROTO = ["--proto", str(SCHEMAS / "proto" / "orders-value.proto"), "--type", "Order"]


class Records(Scene):
    def piste(self, *arguments: str, lines: str = "") -> str:
        result = self.run_program("piste", *arguments, lines=lines)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_avro_is_copied_with_and_without_a_message(self) -> None:
        source, copy = self.topics("in", "copy")
        self.register(self.schemas_for("avro", source, copy))
        serializer = AvroSerializer(self.client, conf=LATEST)
        self.send(source, serializer(AVRO_ORDER, SerializationContext(source, MessageField.VALUE)))
        for flags in ([], PROTO):
            lines = self.piste("tail", source, "--format=avro", *flags)
            self.piste("produce", copy, "--format=avro", *flags, lines=lines)
        self.assertEqual(json.loads(lines)["value"], ORDER)
        deserializer = AvroDeserializer(self.client, conf=BY_TOPIC)
        for record in self.read(copy, 2):
            self.assertEqual(deserializer(record.value(), context_of(record)), AVRO_ORDER)

    def test_an_app_reads_framed_records_and_its_outputs_are_read(self) -> None:
        for kind, name in (("proto", "protobuf"), ("json", "json")):
            source, output = topics = self.topics(f"{kind}-in", f"{kind}-out")
            self.register(self.schemas_for(kind, source, output))
            flags = [*PROTO, f"--format={name}", "--values"]
            for framing in ("--framed", "--id-in-header"):
                self.piste("produce", source, framing, *flags, lines=json.dumps(ORDER))
            self.assertEqual([len(r.headers() or []) for r in self.read(source, 2)], [0, 1])
            relay = self.relay(topics, [kind, kind], "until_end=true")
            self.assertEqual(relay.wait(), 0, relay.log)
            lines = self.piste("tail", output, "--framed", *flags).splitlines()
            self.assertEqual([json.loads(line) for line in lines], [{**ORDER, "hops": 1}] * 2)
