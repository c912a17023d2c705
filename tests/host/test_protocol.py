# SPDX-License-Identifier: MIT
"""rubatod's socket under odd clients. No call here is valid enough to reach for the module."""
import json
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT

CONTROL = "io.rubato.Control"


class Server:
    def __init__(self, host):
        self.path = str(host.dir / "socket")
        host.env["RUBATO_SOCKET"] = self.path
        self.process = subprocess.Popen(["rubatod", "--config", "none", "--state", "state"],
                                        cwd=host.dir, env=host.env, stderr=subprocess.PIPE)
        assert self.process.stderr.readline() == b"rubatod: ready\n"

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.path)
        connection.settimeout(20)
        return connection

    def send(self, data):
        with self.connect() as connection:
            try:
                connection.sendall(data)
            except BrokenPipeError:
                pass
            return receive(connection)

    def call(self, method, **parameters):
        return self.send(encode(method, **parameters))


def encode(method, **parameters):
    method = method if "." in method else f"{CONTROL}.{method}"
    return json.dumps({"method": method, "parameters": parameters}).encode() + b"\0"


def receive(connection):
    data = b""
    while not data.endswith(b"\0"):
        data += connection.recv(1) or pytest.fail(f"the daemon hung up after {data}")
    return json.loads(data[:-1])


@pytest.fixture
def server(host):
    server = Server(host)
    yield server
    assert server.call("Status")["parameters"]["traces"] == []
    server.process.send_signal(signal.SIGINT)
    log = server.process.communicate(timeout=20)[1].decode()
    assert server.process.returncode == 0, log


def test_it_describes_itself(server):
    names = server.call("org.varlink.service.GetInfo")["parameters"]["interfaces"]
    texts = {name: server.call("org.varlink.service.GetInterfaceDescription", interface=name)
             ["parameters"]["description"] for name in names}
    assert texts[CONTROL] == (ROOT / f"daemon/control/{CONTROL}.varlink").read_text()
    assert "method GetInfo" in texts["org.varlink.service"]
    methods = re.findall(r"^method (\w+)", texts[CONTROL], re.M)
    assert len(methods) > 10
    for method in methods:
        assert server.call(method, nonsense=1)["error"] == "org.varlink.service.InvalidParameter"


def test_wrong_calls_are_answered(server):
    for data, error in [
        (b"{nonsense\0", "InvalidArgument"), (b"\0", "InvalidArgument"),
        (b"[1]\0", "InvalidArgument"), (b"{} {}\0", "InvalidArgument"),
        (b'{"method": "\xff"}\0', "InvalidArgument"), (b"[" * 100000 + b"\0", "InvalidArgument"),
        (b" " * (10 << 20), "InvalidArgument"), (b"{}\0", "InvalidParameter"),
        (b'{"method": "io.rubato.Control.Stop", "parameters": 7}\0', "InvalidParameter"),
        (encode("Nothing"), "MethodNotFound"), (encode("no.such.Thing"), "InterfaceNotFound"),
        (encode("org.varlink.service.GetInterfaceDescription", interface="a.b"),
         "InterfaceNotFound"),
        (encode("Stop"), "InvalidParameter"), (encode("Stop", name=7), "InvalidParameter"),
        (encode("Stop", name="a\0b"), "InvalidParameter"),
        (encode("Stop", name="a"), "NoSuchTrace"),
        (encode("Follow", name="a", since_ns=0), "InvalidArgument"),
        (encode("Mark", text=""), "InvalidArgument"),
        (encode("Mark", text="x" * 2000), "InvalidArgument"),
        *((encode("Start", name=name), "InvalidArgument")
          for name in ("../x", "", ".", "a/b", "-a", "a\n", "é", "a" * 64)),
        *((encode("Start", name="a", options=options), "InvalidArgument")
          for options in ({"what": ["1"]}, {"buffer": "1M"}, {"buffer": [1]}, {"buffer": [None]},
                          {"buffer": None}, {"buffer": ["x"]}, {"output": ["relative"]},
                          {"output": ["-"]})),
    ]:
        assert server.send(data)["error"].split(".")[-1] == error, data[:80]


def test_a_reply_is_utf8_wherever_its_quotation_is_cut(server):
    for name in ("é" * 60, "a" + "é" * 60):
        assert "éé" in server.call("Start", name=name)["parameters"]["cause"]


def test_calls_may_be_split_joined_and_oneway(server):
    oneway = b'{"method": "io.rubato.Control.Status", "oneway": true}\0'
    with server.connect() as connection:
        for byte in encode("Status"):
            connection.send(bytes([byte]))
        connection.sendall(oneway + encode("Stop", name="a"))
        assert "parameters" in receive(connection)
        assert receive(connection)["error"].endswith("NoSuchTrace")


def test_bad_clients_time_out_and_disturb_nobody(server):
    half, deaf, silent = server.connect(), server.connect(), server.connect()
    half.send(b'{"method": "io.rub')
    deaf.sendall(encode("org.varlink.service.GetInterfaceDescription", interface=CONTROL) * 500)
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(lambda _: server.call("Status"), range(500)))
    assert all(reply["parameters"]["traces"] == [] for reply in replies)

    assert "timed out" in receive(half)["parameters"]["cause"]
    with pytest.raises(ConnectionError):
        for _ in range(200):
            deaf.send(b" ")
            time.sleep(0.1)
    silent.sendall(encode("Status"))
    assert "parameters" in receive(silent)


def test_connections_are_bounded(server, rubato):
    held = [server.connect() for _ in range(128)]
    assert "too many connections" in rubato("status", check=False).stderr
    for connection in held:
        connection.shutdown(socket.SHUT_WR)
        while connection.recv(4096):
            pass


def test_a_second_daemon_leaves_the_socket_alone(server, host):
    result = host.call("rubatod", "--config", "none", check=False)
    assert result.status == 1 and "already listens" in result.stderr


def test_commands_explain_themselves(server, rubato, host):
    assert rubato("status").stdout == "No trace is running.\n"
    for arguments, status, text in [
        (["stop", "none"], 1, "no trace named 'none'"), (["stop"], 2, "name is missing"),
        (["start", "../x"], 2, "cannot be a trace's name"), (["mark"], 2, "text is missing"),
        (["start", "a", "-o", "-"], 2, "rubato record"),
        (["start", "a", "--comm", "caf\udce9"], 2, "0xe9 in an argument is not UTF-8"),
        (["print", "--follow", "none"], 1, "no trace named 'none'"),
    ]:
        result = rubato(*arguments, check=False)
        assert result.status == status and text in result.stderr, arguments

    host.env["RUBATO_SOCKET"] += "-unused"
    result = rubato("status", "--format", "prometheus", check=False)
    assert result.status == 1 and "rubato_up 0\n" in result.stdout
    assert "rubatod is not running" in result.stderr
