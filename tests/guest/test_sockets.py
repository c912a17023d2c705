# SPDX-License-Identifier: MIT
"""Waits on real sockets: on the loopback, and beyond a slow link to another network namespace."""
import pytest

from host.held import verdicts
from host.story import report, table

START = """
ip link set lo up
serve() { read -r < <("$@"); }
"""
RECORD = """
export -f serve scene
rubato record -o /tmp/trace -- bash -e -c scene
cp -r /tmp/trace .
"""
SLOW_LINK = """
modprobe -a veth sch_netem
ip netns add far
trap 'ip link del near; ip netns del far' EXIT
ip -b - <<END
link add near type veth peer name far netns far
addr add 10.9.0.1/24 dev near
addr add fd00::1/64 dev near nodad
link set near up
END
ip -n far -b - <<END
addr add 10.9.0.2/24 dev far
addr add fd00::2/64 dev far nodad
link set far up
END
tc -n far qdisc add dev far root netem delay 100ms
"""


def waits(host):
    """Those for replies. Nothing but a client may have any."""
    told = verdicts(host.call("tell-reasons", "trace"))
    found = [each for each in told if each.intent == "reply"]
    assert {each.comm for each in found} <= {"reader", "poller", "latecomer", "flooder"}
    return found


def test_clients_wait_for_local_servers(tracer, host, rubato):
    """The first two are connected before the trace begins."""
    tracer.run(START + """
        serve talk server tcp ::1 7001 100
        serve talk server unix /tmp/db 0 100
        talk poller tcp ::1 7001 1000 &
        talk reader unix /tmp/db 0 1000 &
        serve talk server udp 127.0.0.1 7002 100
        scene() {
            serve talk server tcp 127.0.0.1 7003 100
            talk reader tcp 127.0.0.1 7003 5
            talk poller udp 127.0.0.1 7002 5
        }""" + RECORD)
    assert {(each.comm, each.reason, each.subject) for each in waits(host) if each.subject} == {
        ("poller", "", "[::1]:7001"), ("reader", "", "/tmp/db"), ("poller", "", "127.0.0.1:7002"),
        ("reader", "", "127.0.0.1:7003")}
    rows = report(rubato, "trace", "--view", "net")["views"]["net.services"]
    rows = [row for row in rows if row["address"] == "127.0.0.1:7003"]
    assert table(rows, "comm", "side", "sent_bytes", "received_bytes") == \
        [("reader", "client", 5, 5), ("server", "server", 5, 5)]


@pytest.mark.slow
def test_clients_wait_for_the_network(tracer, host):
    tracer.run(START + SLOW_LINK + """
        serve ip netns exec far talk server tcp :: 7001
        serve ip netns exec far talk server udp :: 7002
        scene() {
            talk reader tcp 10.9.0.2 7001 2
            talk poller tcp fd00::2 7001 2
            talk poller udp 10.9.0.2 7002 2
            talk reader udp fd00::2 7002 2
        }""" + RECORD)
    assert {(each.comm, each.reason, each.phrase) for each in waits(host)} >= {
        ("reader", "network", "for a connection to 10.9.0.2:7001"),
        ("reader", "network", "for a reply from 10.9.0.2:7001"),
        ("poller", "network", "for a reply from [fd00::2]:7001"),
        ("poller", "network", "for a reply from 10.9.0.2:7002"),
        ("reader", "network", "for a reply from [fd00::2]:7002")}


@pytest.mark.slow
def test_full_queues(tracer, host):
    tracer.run(START + """
        serve talk tardy udp 127.0.0.1 7002 900
        serve talk tardy unix /tmp/db 0 900
        scene() {
            serve talk tardy tcp 127.0.0.1 7001 900
            serve talk tardy tcp 127.0.0.1 7003 900
            talk latecomer tcp 127.0.0.1 7001 1
            talk latecomer udp 127.0.0.1 7002 1
            talk latecomer unix /tmp/db 0 1
            talk flooder tcp 127.0.0.1 7003 200
        }""" + RECORD)
    told = "\n".join(f"{each.phrase} ({each.author})" for each in waits(host))
    for words in ("as the listener's queue was full, with 1 connection waiting to be accepted",
                  "127.0.0.1:7002: the request was dropped, as the receiver's queue was full",
                  "/tmp/db: the listener's queue was full",
                  "127.0.0.1:7003: the receiver's window was closed"):
        assert f"{words} (tardy)" in told
