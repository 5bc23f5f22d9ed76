"""A schema registry that knows only the job's schemas, by the ids in tools/load/formats.h."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROTO = Path(__file__).parents[2] / "examples/balances/payments.proto"


def _avro(name: str, **fields: str) -> tuple[str, str]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return "AVRO", json.dumps({"type": "record", "name": name, "fields": listed})


SCHEMAS = {
    1: ("PROTOBUF", PROTO.read_text()),
    2: _avro(
        "Payment", account="string", cents="long", time_ms="long", merchant="string", note="string"
    ),
    3: _avro("Balance", cents="long", count="long"),
}
OUTPUT_IDS = {"framed": 1, "avro": 3}


@contextmanager
def serve(output_id: int) -> Iterator[str]:
    """Gives its URL. Every subject has the one schema `output_id`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            number = int(path.split("/")[-1]) if path.startswith("/schemas/ids/") else output_id
            kind, text = SCHEMAS[number]
            body = json.dumps({"id": number, "version": 1, "schemaType": kind, "schema": text})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
