# SPDX-License-Identifier: MIT
"""A stand-in for the daemon, whose one trace grows by a second and a mark at each grow()."""
import contextlib
import json
import socketserver
import threading

from host.scene import PLAYER, START, mark, packet
from host.traces import CLOSING, OPENING, Ring, Traces

SECOND = 10**9


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        while self.request.recv(4096):
            self.request.sendall(json.dumps({"parameters": self.server.state}).encode() + b"\0")


class Daemon(socketserver.ThreadingUnixStreamServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, host):
        super().__init__(str(host.dir / "socket"), Handler)
        host.env["RUBATO_SOCKET"] = self.server_address
        self._traces, self._seconds = Traces(host), 0
        self.grow()

    def grow(self):
        self._seconds += 1
        ring, end = Ring(0), START + self._seconds * SECOND
        folder = self._traces.write(f"state-{self._seconds}", [
            ring.edge(OPENING, START),
            packet(ring, PLAYER, *(mark(time, b"tick") for time in range(START + 1, end, SECOND))),
            ring.edge(CLOSING, end)])
        self.state = {"traces": [{"output": str(folder), "mode": "discard"}]}

    def stop(self):
        self.state = {"traces": []}


@contextlib.contextmanager
def running(host):
    with Daemon(host) as daemon:
        threading.Thread(target=daemon.serve_forever, args=[0.02]).start()
        try:
            yield daemon
        finally:
            daemon.shutdown()
