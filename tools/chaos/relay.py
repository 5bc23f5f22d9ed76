"""Loopback proxies through which one process's connections can be cut or held up."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from io import BufferedIOBase

from cluster.plan import HOST

CHUNK_BYTES = 1 << 16


class Connection:
    def __init__(self, client: socket.socket, server: socket.socket, server_name: str) -> None:
        self.client = client
        self.server = server
        self.server_name = server_name
        self.reply_is_doomed = False

    def sever(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Link:
    """All the connections between one process and one service."""

    def __init__(self) -> None:
        self.reply_was_lost = threading.Event()
        self._flowing = threading.Event()
        self._flowing.set()
        self._lock = threading.Lock()
        self._connections: set[Connection] = set()
        self._refusing = False
        self._dooms_reply: Callable[[bytes], bool] | None = None

    def server_names(self) -> set[str]:
        with self._lock:
            return {connection.server_name for connection in self._connections}

    @contextlib.contextmanager
    def cut(self) -> Iterator[int]:
        """Closes the connections, and any new ones. Yields how many there were."""
        with self._lock:
            self._refusing = True
            severed = len(self._connections)
            for connection in self._connections:
                connection.sever()
        try:
            yield severed
        finally:
            self._refusing = False

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Passes nothing on until the block ends, and then all of it, late."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextlib.contextmanager
    def losing_reply(self, to_request: Callable[[bytes], bool]) -> Iterator[None]:
        """The next such request gets through, but its connection closes in place of the reply."""
        self.reply_was_lost.clear()
        self._dooms_reply = to_request
        try:
            yield
        finally:
            self._dooms_reply = None

    def carry(self, connection: Connection, first: bytes, requests: Iterator[bytes]) -> None:
        """Returns when the connection has ended."""
        with self._lock:
            if self._refusing:
                return
            self._connections.add(connection)
        replies = threading.Thread(target=self._carry_replies, args=[connection], daemon=True)
        replies.start()
        try:
            self._pass_on(first, connection)
            for request in requests:
                self._pass_on(request, connection)
        finally:
            connection.sever()
            with self._lock:
                self._connections.remove(connection)
            replies.join()

    def _pass_on(self, request: bytes, connection: Connection) -> None:
        self._flowing.wait()
        if (dooms_reply := self._dooms_reply) and dooms_reply(request):
            connection.reply_is_doomed = True
        connection.server.sendall(request)

    def _carry_replies(self, connection: Connection) -> None:
        with contextlib.suppress(OSError):
            while chunk := connection.server.recv(CHUNK_BYTES):
                self._flowing.wait()
                if connection.reply_is_doomed:
                    self._dooms_reply = None
                    self.reply_was_lost.set()
                    break
                connection.client.sendall(chunk)
        connection.sever()


class Relay:
    """Stands in front of one server. A connection's first request says which link it is part of."""

    def __init__(
        self, server_name: str, server_port: int, link_of: Callable[[bytes], Link], port: int = 0
    ) -> None:
        self._server_name = server_name
        self._server_port = server_port
        self._link_of = link_of
        self._listener = socket.create_server((HOST, port))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with (
            contextlib.suppress(OSError),
            client,
            client.makefile("rb") as stream,
            socket.create_connection((HOST, self._server_port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = _frames(stream)
            if first := next(requests, None):
                connection = Connection(client, server, self._server_name)
                self._link_of(first).carry(connection, first, requests)


def _frames(stream: BufferedIOBase) -> Iterator[bytes]:
    """Kafka's and ZooKeeper's requests both begin with their size."""
    while len(size := stream.read(4)) == 4:
        yield size + stream.read(int.from_bytes(size))
