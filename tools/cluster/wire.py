"""Just enough of Kafka's wire protocol to put one request to a broker."""

import io
import socket
import struct

from .plan import HOST

REPLY_TIMEOUT_SECONDS = 5


class Reply(io.BytesIO):
    def integer(self, size: int) -> int:
        return int.from_bytes(self.read(size), signed=True)

    def skip_string(self) -> None:
        self.read(max(self.integer(2), 0))

    def broker_port(self) -> int:
        self.integer(4)  # id
        self.skip_string()  # host
        return self.integer(4)

    def broker_ids(self) -> set[int]:
        return {self.integer(4) for _ in range(self.integer(4))}


def ask(
    port: int, api: tuple[int, int], body: bytes, timeout: float = REPLY_TIMEOUT_SECONDS
) -> Reply:
    request = struct.pack(">hhi", *api, 0) + string("piste-cluster") + body
    with socket.create_connection((HOST, port), timeout) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as stream:
            size = int.from_bytes(stream.read(4))
            reply = stream.read(size)
    if size == 0 or len(reply) < size:
        raise ConnectionError("the broker closed the connection")
    return Reply(reply[8:])  # Past the correlation id and the throttle time.


def string(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack(">h", len(encoded)) + encoded
