"""A loopback proxy in front of MinIO that counts requests, and delays each as a distant S3 would."""

import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from http.client import parse_headers
from io import BytesIO
from urllib.parse import urlsplit

CHUNK_BYTES = 1 << 20


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, endpoint: str, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.upstream = ("127.0.0.1", urlsplit(endpoint).port)
        self.delay = delay
        self.methods: list[str] = []
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def summary(self, runs: int) -> str:
        methods = ", ".join(f"{count // runs:,} {method}" for method, count in Counter(self.methods).most_common())
        return f"{len(self.methods) // runs:,} requests: {methods}"


class _Connection(socketserver.StreamRequestHandler):
    server: Proxy
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with socket.create_connection(self.server.upstream) as upstream, suppress(ConnectionError):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            threading.Thread(target=self._pass_responses, args=(upstream,), daemon=True).start()
            while request := self.rfile.readline():
                self._pass_request(request, upstream)
            upstream.shutdown(socket.SHUT_RDWR)

    def _pass_request(self, request: bytes, upstream: socket.socket) -> None:
        headers = b""
        while (line := self.rfile.readline()).strip():
            headers += line
        self.server.methods.append(request.split()[0].decode())
        time.sleep(self.server.delay)
        upstream.sendall(request + headers + line)
        # S3 requires the length of every body.
        left = int(parse_headers(BytesIO(headers)).get("Content-Length", 0))
        while left and (chunk := self.rfile.read(min(left, CHUNK_BYTES))):
            upstream.sendall(chunk)
            left -= len(chunk)

    def _pass_responses(self, upstream: socket.socket) -> None:
        buffer = memoryview(bytearray(CHUNK_BYTES))
        # Either side may close first.
        with suppress(OSError):
            while size := upstream.recv_into(buffer):
                self.connection.sendall(buffer[:size])
            self.connection.shutdown(socket.SHUT_RDWR)
