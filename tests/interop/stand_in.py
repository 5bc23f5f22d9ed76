"""A small schema registry with Confluent's interface, which can also misbehave.

Avro schemas must be backward compatible, as Apache's Python library judges it. Any JSON or
protobuf schema is compatible.
"""

import base64
import json
import ssl
import subprocess
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import avro.name
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker
from google.protobuf.descriptor_pb2 import FileDescriptorSet  # type: ignore[import-untyped]

Json = dict[str, Any]


@dataclass
class RefusalError(Exception):
    status: int
    code: int
    message: str


@dataclass
class Registry:
    url: str = ""
    credentials: str | None = None
    """USER:PASSWORD, if requests need them."""
    fault: tuple[int, bytes] | None = None
    """The status and the body of every answer, while it is set."""
    requests: list[str] = field(default_factory=list)
    _schemas: list[Json] = field(default_factory=list)
    _subjects: dict[str, list[Json]] = field(default_factory=dict)

    def get(self, path: list[str], serialized: bool) -> Json:
        match path:
            case ["schemas", "ids" | "guids" as kind, wanted]:
                found = [each for each in self._schemas if str(each[kind[:-1]]) == wanted]
                if not found:
                    raise RefusalError(404, 40403, "Schema not found")
                answer = found[0]
            case ["subjects", subject, "versions", version]:
                answer = self._version(subject, version)
            case _:
                raise RefusalError(404, 404, "No such resource")
        if serialized and answer["schemaType"] == "PROTOBUF":
            answer = {**answer, "schema": self._compile(answer)}
        # A registry leaves out the type of an Avro schema.
        return {key: value for key, value in answer.items() if value != "AVRO"}

    def post(self, path: list[str], body: Json) -> Json:
        schema = {"schemaType": "AVRO", "references": [], **body}
        match path:
            case ["subjects", subject]:
                if found := _find(schema, self._versions(subject)):
                    return found
                raise RefusalError(404, 40403, "Schema not found")
            case ["subjects", subject, "versions"]:
                return self._register(subject, schema)
            case ["compatibility", "subjects", subject, "versions"]:
                objections = self._objections(subject, schema)
                return {"is_compatible": not objections, "messages": objections}
        raise RefusalError(404, 404, "No such resource")

    def _versions(self, subject: str) -> list[Json]:
        if subject not in self._subjects:
            raise RefusalError(404, 40401, "Subject not found")
        return self._subjects[subject]

    def _version(self, subject: str, version: str | int) -> Json:
        versions = self._versions(subject)
        number = len(versions) if version == "latest" else int(version)
        if not 1 <= number <= len(versions):
            raise RefusalError(404, 40402, "Version not found")
        return versions[number - 1]

    def _register(self, subject: str, schema: Json) -> Json:
        if objections := self._objections(subject, schema):
            raise RefusalError(409, 409, "; ".join(objections))
        if not (stored := _find(schema, self._schemas)):
            stored = {**schema, "id": len(self._schemas) + 1, "guid": str(uuid.uuid4())}
            self._schemas.append(stored)
        versions = self._subjects.setdefault(subject, [])
        if not _find(schema, versions):
            versions.append({**stored, "subject": subject, "version": len(versions) + 1})
        return stored

    def _objections(self, subject: str, schema: Json) -> list[str]:
        try:
            self._imports(schema)
        except RefusalError as error:
            raise RefusalError(422, 42201, f"Invalid schema: {error.message}") from None
        if schema["schemaType"] != "AVRO" or subject not in self._subjects:
            return []
        reader, writer = self._parse(schema), self._parse(self._version(subject, "latest"))
        checker = ReaderWriterCompatibilityChecker()  # type: ignore[no-untyped-call]
        return sorted(checker.get_compatibility(reader, writer).messages)

    def _imports(self, schema: Json) -> dict[str, str]:
        texts: dict[str, str] = {}
        for reference in schema["references"]:
            imported = self._version(reference["subject"], reference["version"])
            texts |= {**self._imports(imported), reference["name"]: imported["schema"]}
        return texts

    def _parse(self, schema: Json) -> avro.schema.Schema:
        names = avro.name.Names()
        texts = [*self._imports(schema).values(), schema["schema"]]
        return [avro.schema.make_avsc_object(json.loads(text), names) for text in texts][-1]

    def _compile(self, schema: Json) -> str:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in {**self._imports(schema), "default": schema["schema"]}.items():
                Path(folder, name).write_text(text)
            subprocess.run(["protoc", "-I.", "-oout", "default"], cwd=folder, check=True)
            files = FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
        return base64.b64encode(files.file[0].SerializeToString()).decode()


def _find(schema: Json, among: list[Json]) -> Json | None:
    keys = ("schema", "schemaType", "references")
    return next((each for each in among if all(each[key] == schema[key] for key in keys)), None)


@contextmanager
def serve(tls: ssl.SSLContext | None = None) -> Iterator[Registry]:
    registry = Registry()
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with lock:
                registry.requests.append(self.path)
                status, answer = registry.fault or self._answer(body)
            self.send_response(status)
            self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(answer)

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, *_: object) -> None:
            pass

        def _answer(self, body: bytes) -> tuple[int, bytes]:
            given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
            url = urlsplit(self.path)
            path = [unquote(part) for part in url.path.split("/")[1:]]
            try:
                if registry.credentials not in (None, given.decode()):
                    raise RefusalError(401, 401, f"{given.decode()} is not known")
                if self.command == "POST":
                    return 200, json.dumps(registry.post(path, json.loads(body))).encode()
                return 200, json.dumps(registry.get(path, "serialized" in url.query)).encode()
            except RefusalError as error:
                refusal = {"error_code": error.code, "message": error.message}
                return error.status, json.dumps(refusal).encode()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        registry.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield registry
        server.shutdown()
