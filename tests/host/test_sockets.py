# SPDX-License-Identifier: MIT
"""Which sleeps are waits for a reply, what held the reply up, and the view `net`."""
import errno

import pytest

from host.story import BUSY, IDLE, MS, PLAYER, report, table
from host.talks import (CLIENT, CLOSE, ESTABLISHED, FIN_WAIT, SERVER, SYN_RECV, SYN_SENT, TCP, UDP,
                        UNIX, Talk)

STOPPED = 4
NEAR, SERVICE = "127.0.0.1:40000", "127.0.0.1:80"
OWN, FAR = "10.0.0.1:40000", "10.0.0.2:5432"
REPLY, FAR_REPLY = f"for a reply from {SERVICE}", f"for a reply from {FAR}"


def connected(host):
    """The client has 3, and the server 4."""
    talk = Talk(host)
    talk.listen("0.0.0.0:80")
    talk.connect(NEAR, SERVICE)
    talk.call(SERVER, "accept", 3, result=4)
    return talk


def exchange(talk, call="recvfrom", near=NEAR, service=SERVICE):
    """The server waits for a request, and then the client for the answer."""
    with talk.asleep(SERVER, call, 4):
        talk.deliver(CLIENT, 3, service, near)
    talk.receive(SERVER, 4)
    with talk.asleep(CLIENT, call):
        talk.deliver(SERVER, 4, near, service)
    talk.receive(CLIENT)


# Who is a victim

@pytest.mark.parametrize("call", ["recvfrom", "poll", "epoll_wait"])
@pytest.mark.parametrize("without", [(), ("tcp:tcp_probe",)])
def test_a_client_waits_for_replies_and_its_server_does_not(host, call, without):
    talk = connected(host)
    if without:
        talk.segment = lambda *_: None
    exchange(talk, call)
    exchange(talk, call)
    talk.sleep_for_good(SERVER, call, 4)
    talk.sleep_for_good(CLIENT, call)
    assert talk.replies("comm", "reason", "phrase", "waker", without=without) == \
        2 * [("client", "", REPLY, "server")]


@pytest.mark.parametrize("call", ["recvfrom", "epoll_wait"])
def test_unix_sockets(host, call):
    talk = Talk(host)
    talk.connect_unix()
    exchange(talk, call, None, None)
    exchange(talk, call, None, None)
    assert talk.replies("comm", "reason", "phrase") == 2 * [("client", "", "for a reply")]


@pytest.mark.parametrize("call", ["nanosleep", "poll"])
def test_a_nap_or_a_timeout_is_no_wait_for_a_reply(host, call):
    talk = connected(host)
    talk.send(CLIENT)
    with talk.asleep(CLIENT, call, result=0):
        talk.time_out(CLIENT)
    assert talk.replies("comm") == []


def test_a_wait_that_a_signal_ends_leads_to_nobody(host):
    talk = connected(host)
    talk.send(CLIENT)
    with talk.asleep(CLIENT, "recvfrom", result=-errno.EINTR):
        talk.deliver(SERVER, PLAYER, name="kill")
    assert talk.replies("comm") == []


def test_a_subscriber_is_owed_nothing(host):
    talk = connected(host)
    talk.send(CLIENT)
    talk.receive(CLIENT)
    with talk.asleep(CLIENT, "recvfrom"):
        talk.deliver(SERVER, 4, NEAR, SERVICE)
    assert talk.replies("comm") == []


def test_a_server_that_only_logs_through_a_socket_is_idle(host):
    talk = Talk(host)
    talk.connect_unix()
    talk.call(SERVER, "socket", *UNIX, result=5)
    talk.call(SERVER, "connect", 5)
    for _ in range(2):
        talk.send(SERVER, 5)
        with talk.asleep(SERVER, "epoll_wait"):
            talk.deliver(CLIENT, 3)
        talk.receive(SERVER, 4)
    talk.sleep_for_good(SERVER, "epoll_wait")
    assert talk.replies("comm") == []


def test_a_proxy_waits_for_its_upstream_but_not_for_its_clients(host):
    talk = connected(host)
    talk.receive(SERVER, 4)
    talk.connect(OWN, FAR, 5, SERVER)
    talk.send(SERVER, 5)
    with talk.asleep(SERVER, "epoll_wait", ms=30):
        talk.deliver(CLIENT, 3, SERVICE, NEAR)
    talk.receive(SERVER, 4)
    with talk.asleep(SERVER, "epoll_wait"):
        talk.arrive(SERVER, OWN, FAR)
    [(comm, ns, reason, phrase)] = talk.replies("comm", "ns", "reason", "phrase")
    assert (comm, ns // MS, reason, phrase) == ("server", 20, "network", FAR_REPLY)


def test_a_client_that_has_shut_its_end_still_waits(host):
    """tcp_probe shows nothing in that state."""
    talk = connected(host)
    talk.send(CLIENT)
    talk.state(CLIENT, NEAR, SERVICE, ESTABLISHED, FIN_WAIT)
    with talk.asleep(CLIENT, "poll"):
        talk.deliver(SERVER, 4)
    assert talk.replies("phrase") == [(REPLY,)]


@pytest.mark.parametrize("maker_speaks_first", [True, False])
def test_the_maker_of_a_pair_asks_only_if_it_speaks_first(host, maker_speaks_first):
    talk = Talk(host, f"process {PLAYER}|/", *(f"fd {fd} 0|/dev/null" for fd in range(3)))
    talk.pids[BUSY] = PLAYER
    talk.call(CLIENT, "socketpair", *UNIX)
    if not maker_speaks_first:
        talk.send(SERVER, 4)
        talk.receive(CLIENT)
    exchange(talk, "recvfrom", None, None)
    assert talk.replies("comm") == [("client",)] * maker_speaks_first


@pytest.mark.parametrize("binds", [False, True])
def test_a_udp_sender_asks_unless_it_has_a_servers_port(host, binds):
    talk = Talk(host)
    talk.call(CLIENT, "socket", *UDP, result=3)
    if binds:
        talk.call(CLIENT, "bind", 3)
    with talk.inside(CLIENT, "sendto", 3, result=10):
        talk.route(CLIENT, 5353, "10.0.0.2:53")
    with talk.asleep(CLIENT, "poll"), talk.packet(CLIENT):
        talk.rouse(CLIENT, CLIENT)
    assert talk.replies("reason", "subject") == [("network", "10.0.0.2:53")] * (not binds)


# Connections that were open already

def test_the_listing_tells_sides_whatever_the_ports(host):
    near, service = "127.0.0.1:2000", "127.0.0.1:50051"
    talk = Talk(host, f"process {PLAYER}|/", "tcp 1 10 0|[::]:50051 [::]:0",
                f"tcp 2 1 0|{near} {service}", f"tcp 3 1 0|{service} {near}", "fd 3 0|socket:[2]",
                f"process {BUSY}|/", "fd 3 0|socket:[1]", "fd 4 0|socket:[3]")
    exchange(talk, "epoll_wait", near, service)
    assert talk.replies("comm", "subject") == [("client", service)]


def test_a_listed_unix_client_is_known_by_who_answers(host):
    talk = Talk(host, f"process {PLAYER}|/", "unix 2|", "unix 3|/run/db", "fd 3 0|socket:[2]",
                f"process {BUSY}|/", "fd 4 0|socket:[3]")
    exchange(talk, "recvfrom", None, None)
    exchange(talk, "poll", None, None)
    assert talk.replies("comm", "subject") == 2 * [("client", "/run/db")]


@pytest.mark.parametrize("call, found", [("recvfrom", 2), ("epoll_wait", 1)])
def test_without_a_listing_the_ports_tell(host, call, found):
    """A poll's descriptor is known only from the read after it."""
    talk = Talk(host)
    for _ in range(2):
        talk.send(CLIENT)
        with talk.asleep(CLIENT, call):
            talk.arrive(CLIENT, OWN, FAR)
        talk.receive(CLIENT)
        talk.send(SERVER, 4)
        with talk.asleep(SERVER, call, 4):
            talk.arrive(SERVER, "10.0.0.1:80", "10.0.0.3:50000")
        talk.receive(SERVER, 4)
    assert talk.replies("comm", "phrase") == found * [("client", FAR_REPLY)]


def test_a_request_is_forgotten_when_events_are_lost(host):
    talk = connected(host)
    talk.send(CLIENT)
    talk.lose(talk.tick(5), CLIENT, PLAYER)
    with talk.asleep(CLIENT, "poll"):
        talk.deliver(SERVER, 4, NEAR, SERVICE)
    assert talk.replies("comm") == []


def test_a_damaged_listing_names_nothing(host):
    talk = Talk(host, f"process {PLAYER}|/", "tcp 2 1 0|[: :", "udp 2|" + 200 * "1" + ":1 :",
                "tcp", "tcp 4 10 99999999999999|[::]:1 [::]:0", "fd 3 0|socket:[2]")
    talk.sleep_for_good(CLIENT, "sendto")
    assert talk.replies("subject", "phrase") == [("", "for room to send")]


# The network

@pytest.mark.parametrize("own, far", [(OWN, FAR), ("[fd00::1]:40000", "[fd00::2]:443")])
def test_a_remote_peer_is_named(host, rubato, own, far):
    talk = Talk(host)
    talk.connect(own, far)
    talk.send(CLIENT)
    with talk.asleep(CLIENT, "recvfrom", ms=300):
        talk.arrive(CLIENT, own, far)
    [finding] = report(rubato, talk.store(), "--view", "findings")["findings"]
    assert (finding["victim"]["comm"], finding["cause"]) == ("client", "network")
    assert f"for a reply from {far}" in finding["text"]


@pytest.mark.parametrize("near, peer, expected", [
    (OWN, FAR, ("network", FAR, "")), (NEAR, SERVICE, ("", SERVICE, "server"))])
def test_a_reply_that_never_comes(host, near, peer, expected):
    talk = Talk(host)
    talk.listen(SERVICE)
    talk.connect(near, peer)
    talk.send(CLIENT)
    talk.sleep_for_good(CLIENT, "poll")
    assert talk.replies("reason", "subject", "author") == [expected]


def test_a_local_server_that_never_answers_is_the_culprit(host, rubato):
    talk = connected(host)
    talk.send(CLIENT)
    talk.sleep_for_good(CLIENT, "recvfrom")
    talk.tick(500)
    [finding] = report(rubato, talk.store(), "--view", "findings")["findings"]
    assert (finding["victim"]["comm"], finding["culprit"]["comm"]) == ("client", "server")


def test_the_path_of_a_reply_that_never_comes_leads_into_the_server(host, rubato):
    talk = connected(host)
    talk.switch(talk.tick(), SERVER, IDLE, STOPPED)
    talk.send(CLIENT)
    talk.sleep_for_good(CLIENT, "recvfrom")
    talk.tick(500)
    [finding] = report(rubato, talk.store(), "--view", "findings")["findings"]
    assert (finding["victim"]["comm"], finding["cause"], finding["culprit"]["comm"]) == \
        ("client", "stopped", "server")


def test_polls_that_time_out_before_the_reply_are_one_wait(host, rubato):
    talk = connected(host)
    talk.send(CLIENT)
    for _ in range(9):
        with talk.asleep(CLIENT, "poll", result=0):
            talk.time_out(CLIENT)
    with talk.asleep(CLIENT, "poll"):
        talk.deliver(SERVER, 4, NEAR, SERVICE)
    [finding] = report(rubato, talk.store(), "--view", "findings")["findings"]
    assert table(finding["path"], "comm", "cause", "duration_ns") == \
        [("server", "running", pytest.approx(200 * MS, rel=0.01))]


@pytest.mark.parametrize("listing, backlog, fillers, ending, author", [
    ((), 1, 2, ", as the listener's queue was full, with 2 connections waiting to be accepted",
     "server"),
    ((), 1, 0, "", ""),
    ((f"process {BUSY}|/", "tcp 1 10 1|0.0.0.0:80 0.0.0.0:0", "tcp 2 10 0|[::]:80 [::]:0",
      "fd 3 0|socket:[1]", "fd 9 0|socket:[2]"), None, 0,
     ", while the listener had 1 connection waiting to be accepted", "server"),
], ids=["full", "empty", "listed"])
def test_a_syn_is_sent_again(host, listing, backlog, fillers, ending, author):
    talk = Talk(host, *listing)
    if backlog:
        talk.listen(SERVICE, backlog)
    for number in range(fillers):
        talk.connect(f"127.0.0.1:{41000 + number}", SERVICE, 10 + number)
    talk.call(CLIENT, "socket", *TCP, result=3)
    with talk.inside(CLIENT, "connect", 3):
        talk.syn(CLIENT, NEAR, SERVICE)
        talk.switch(talk.tick(), CLIENT, 0)
        for _ in range(2):
            talk.tick(1000)
            talk.flow(CLIENT, "retransmit_skb", NEAR, SERVICE)
        with talk.packet(CLIENT):
            talk.state(CLIENT, NEAR, SERVICE, SYN_SENT, ESTABLISHED)
            talk.rouse(CLIENT, CLIENT)
    assert talk.replies("reason", "phrase", "author") == [
        ("network", f"for a connection to {SERVICE}: the SYN was sent again 2 times{ending}",
         author)]


def test_a_unix_listeners_queue_is_full(host):
    talk = Talk(host, f"process {BUSY}|/", "unix 1|/run/db", "fd 3 0|socket:[1]")
    talk.call(CLIENT, "socket", *UNIX, result=3)
    with talk.asleep(CLIENT, "connect", result=0):
        talk.deliver(SERVER, 3, name="accept")
    assert talk.replies("reason", "phrase", "author") == [
        ("network", "for a connection to /run/db: the listener's queue was full", "server")]


@pytest.mark.parametrize("ends, rest_ms, expected", [
    ((NEAR, SERVICE), 1, ("network", f"{REPLY}: data was sent again once")),
    ((SERVICE, NEAR), 1, ("network", f"{REPLY}: the reply was sent again once")),
    ((NEAR, SERVICE), 900, ("", REPLY)),
], ids=["request", "reply", "early"])
def test_a_retransmit_explains_a_wait_if_it_comes_late(host, ends, rest_ms, expected):
    talk = connected(host)
    talk.flow(CLIENT, "retransmit_skb", NEAR, SERVICE)
    talk.send(CLIENT)
    with talk.asleep(CLIENT, "poll", ms=200):
        talk.flow(CLIENT, "retransmit_skb", *ends)
        talk.tick(rest_ms)
        talk.deliver(SERVER, 4, NEAR, SERVICE)
    assert talk.replies("reason", "phrase") == [expected]


def test_a_closed_window_leads_to_a_local_reader_or_to_the_network(host):
    talk = connected(host)
    with talk.asleep(CLIENT, "write"):
        talk.deliver(SERVER, 4, NEAR, SERVICE, "recvfrom", window=0)
    talk.connect(OWN, FAR, 5)
    with talk.asleep(CLIENT, "write", 5):
        talk.segment(CLIENT, OWN, FAR, window=0)
        talk.arrive(CLIENT, OWN, FAR)
    assert talk.replies("reason", "phrase", "author") == [
        (reason, f"for room to send to {peer}: the receiver's window was closed", author)
        for reason, peer, author in (("", SERVICE, "server"), ("network", FAR, ""))]


def dropped_request(host):
    talk = Talk(host, f"process {BUSY}|/", "udp 1 7 0|0.0.0.0:80 0.0.0.0:0", "fd 3 0|socket:[1]")
    talk.call(CLIENT, "socket", *UDP, result=3)
    with talk.inside(CLIENT, "sendto", 3, result=10), talk.packet(CLIENT, sent=True):
        talk.drop(CLIENT, NEAR, SERVICE)
    with talk.asleep(CLIENT, "poll", result=0):
        talk.time_out(CLIENT)
    return talk


def test_a_full_udp_queue_explains_a_timeout(host):
    assert dropped_request(host).replies("reason", "phrase", "author") == [
        ("network", f"{REPLY}: the request was dropped, as the receiver's queue was full",
         "server")]


# The view

def test_the_view_has_both_ends_of_a_connection(host, rubato):
    talk = connected(host)
    exchange(talk, "poll")
    talk.send(CLIENT, size=1000)
    talk.flow(CLIENT, "retransmit_skb", NEAR, SERVICE)
    talk.flow(CLIENT, "receive_reset", NEAR, SERVICE)
    talk.state(CLIENT, NEAR, SERVICE, ESTABLISHED, CLOSE)
    trace = talk.store()
    rows = report(rubato, trace, "--view", "net")["views"]["net"]
    assert table(rows, "comm", "side", "protocol", "local", "remote", "sent_bytes",
                 "received_bytes", "waits", "connect_ns", "retransmits", "resets") == [
        ("client", "client", "tcp", NEAR, SERVICE, 1010, 10, 1, 10_000, 1, 1),
        ("server", "server", "tcp", SERVICE, NEAR, 10, 10, 0, None, 0, 0)]
    assert rows[0]["waited_ns"] // MS == 20
    assert report(rubato, trace)["views"]["net"] == rows
    assert report(rubato, trace, "--view", "net", "--comm", "server")["views"]["net"] == rows[1:]


def test_the_view_counts_drops(host, rubato):
    views = report(rubato, dropped_request(host).store(), "--view", "net")["views"]
    assert table(views["net"], "comm", "protocol", "remote", "drops") == \
        [("client", "udp", SERVICE, 1)]
    assert table(views["net.drops"], "port", "comm", "drops") == [(80, "server", 1)]


def test_many_short_connections_add_up_by_service(host, rubato):
    """There are enough for the model to forget the first."""
    talk, count = Talk(host), 5000
    talk.listen(SERVICE)
    for number in range(count):
        near = f"127.0.0.1:{40000 + number}"
        talk.connect(near, SERVICE)
        talk.call(SERVER, "accept", 3, result=4)
        talk.send(CLIENT)
        talk.receive(SERVER, 4)
        talk.state(CLIENT, near, SERVICE, ESTABLISHED, CLOSE)
        talk.state(SERVER, SERVICE, near, ESTABLISHED, CLOSE)
    rows = report(rubato, talk.store(), "--view", "net")["views"]["net.services"]
    assert sorted(table(rows, "comm", "address", "connections", "sent_bytes", "received_bytes")) \
        == [("client", SERVICE, count, 10 * count, 0), ("server", SERVICE, count, 0, 10 * count)]


def test_without_syscalls_the_view_has_only_what_tcp_tells(host, rubato):
    talk = Talk(host)
    talk.state(SERVER, SERVICE, NEAR, SYN_RECV, ESTABLISHED)
    talk.flow(SERVER, "retransmit_skb", SERVICE, NEAR)
    rows = report(rubato, talk.store(without=("syscalls:",)), "--view", "net")["views"]["net"]
    assert table(rows, "comm", "side", "remote", "sent_bytes", "waited_ns", "retransmits") == \
        [(None, "server", NEAR, None, None, 1)]
