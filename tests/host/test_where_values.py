# SPDX-License-Identifier: MIT
"""Comparisons mean what was typed: at every width and sign, of addresses and of elements."""
import ipaddress
import operator
import socket
import struct

import pytest

from traces import Ring, Traces, record, running

RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
             ">": operator.gt, ">=": operator.ge}
ANY = 1 << 64


def write(host, *kinds):
    """Each kind is its fields and its payloads. An event's time is 100 * kind + its place."""
    classes = [{"id": 200 + n, "name": f"test:kind{n}", "fields": fields}
               for n, (fields, _) in enumerate(kinds)]
    records = [record(100 * n + at, 200 + n, payload) for n, (_, payloads) in enumerate(kinds)
               for at, payload in enumerate(payloads)]
    return Traces(host).write("t", Ring().stream([*running(0), *records]), classes=classes)


def selected(rubato, trace, expression):
    return [event["time"] for event in rubato.events(trace, "--where", expression)]


def refusal(host, trace, expression):
    result = host.call("rubato", "print", trace, "--where", expression, check=False)
    assert result.status == 2, expression
    return result.stderr


def test_minus_one_matches_at_every_width_and_sign(host, rubato):
    trace = write(host, *(([["x", f"{sign}{8 * size}"]], [b"\xff" * size, b"\1" * size])
                          for sign in "us" for size in (1, 2, 4, 8)),
                  ([["x", "u64"]], [struct.pack("<Q", 2**32 - 1), struct.pack("<Q", 255)]))
    assert selected(rubato, trace, "x == -1") == list(range(0, 900, 100))
    assert selected(rubato, trace, "x != -1") == list(range(1, 900, 100))
    assert selected(rubato, trace, "x == 0xffffffff") == [200, 600, 800]
    assert selected(rubato, trace, "x == -255") == []
    assert "x goes from 0 to 255" in refusal(host, trace, "kind0 && x == 256")
    assert "never holds" in refusal(host, trace, "(kind0 || kind1) && x < 0")


@pytest.mark.parametrize("name, kind, values", [
    ("x", "s8", [-128, -1, 0, 127]), ("x", "u8", [0, 128, 255]), ("x", "u64", [0, 2**63, ANY - 1]),
    ("x", "s64", [-2**63, -1, 0, 2**63 - 1]), ("fd", "u64", [-2**31, -100, -1, 0, 3, 2**31 - 1])])
def test_order_is_that_of_the_numbers(host, rubato, name, kind, values):
    size, modulus = int(kind[1:]) // 8, 2**32 if name == "fd" else 2 ** int(kind[1:])
    trace = write(host, ([[name, kind]], [(v % modulus).to_bytes(size, "little") for v in values]))
    for bound in {values[0], -2, 0, values[-1], min(values[-1] + 1, ANY - 1)}:
        for text in ("<", "<=", ">", ">="):
            expected = [at for at, value in enumerate(values) if RELATIONS[text](value, bound)]
            if expected:
                assert selected(rubato, trace, f"{name} {text} {bound}") == expected, (text, bound)
            else:
                assert "never holds" in refusal(host, trace, f"{name} {text} {bound}")


def mapped(text):
    return ipaddress.ip_address(text if ":" in text else f"::ffff:{text}").packed


def sockaddr(text, port):
    packed = ipaddress.ip_address(text).packed
    if len(packed) == 4:
        return struct.pack("<H", socket.AF_INET) + struct.pack(">H", port) + packed + bytes(20)
    return struct.pack("<H", socket.AF_INET6) + struct.pack(">HI", port, 0) + packed + bytes(4)


@pytest.fixture
def addresses(host):
    return write(
        host,
        ([["daddr", "u8[4]", "hex"], ["daddr_v6", "u8[16]", "hex"]],
         [socket.inet_aton(v4) + mapped(v6) for v4, v6 in (
             ("127.0.0.1", "127.0.0.1"), ("10.129.2.3", "10.129.2.3"), ("0.0.0.0", "::1"),
             ("0.0.0.0", "fe80::5"))]),
        ([["daddr", "u8[28]", "hex"]],
         [sockaddr("127.0.0.1", 80), sockaddr("::1", 80), sockaddr("::ffff:127.0.0.1", 443),
          sockaddr("10.1.2.3", 443)]))


def test_addresses_print_as_they_are_typed(addresses, rubato):
    lines = rubato("print", addresses).stdout.splitlines()
    assert [line[line.index("daddr="):] for line in lines[::2]] == [
        "daddr=127.0.0.1 daddr_v6=::ffff:127.0.0.1", "daddr=0.0.0.0 daddr_v6=::1",
        "daddr=127.0.0.1:80", "daddr=[::ffff:127.0.0.1]:443"]
    assert rubato.events(addresses)[0]["fields"]["daddr"] == [127, 0, 0, 1]
    query = "SELECT daddr_v6 FROM kind0 WHERE daddr = '10.129.2.3'"
    assert rubato("sql", addresses, query, "--format", "json").json() == [
        {"daddr_v6": "::ffff:10.129.2.3"}]


def test_addresses_compare_with_prefixes_and_ports(addresses, host, rubato):
    for expression, times in {
            "daddr == 127.0.0.1": [0, 100, 102], "daddr == ::1": [2, 101],
            "daddr != 127.0.0.0/8": [1, 2, 3, 101, 103], "daddr == 10.128.0.0/9": [1],
            "daddr_v6 == 10.0.0.0/8": [1], "daddr == FE80::/10": [3], "daddr == [::1]:80": [101],
            "daddr == 127.0.0.1:443": [102], "daddr == *:80": [100, 101],
            "daddr[0] == 10": [1, 101, 102],
            "daddr == 0.0.0.0/0 && kind1": [100, 102, 103]}.items():
        assert selected(rubato, addresses, expression) == times, expression
    for expression, words in {
            "daddr == 127.0.0.256": "10.0.0.0/8", "daddr == 10.0.0.0/33": "is none",
            "daddr < 10.0.0.1": "only == and !=", "daddr_v6 == 127.0.0.1:80": "without a port",
            "daddr == /run/a.sock && kind1": "never holds", "daddr_v6[16] == 0": "0 to 15"}.items():
        assert words in refusal(host, addresses, expression), expression


def test_arrays_are_indexed(host, rubato):
    def sequence(*values):
        return b"a\0" + struct.pack(f"<H{len(values)}h", len(values), *values) + b"\7\0"

    trace = write(host, ([["args", "u64[2]"]], [struct.pack("<2Q", 5, 2**32 - 1), bytes(16)]),
                  ([["name", "string"], ["ids", "s16[]"], ["last", "u16"]],
                   [sequence(), sequence(7), sequence(1, -7)]))
    for expression, times in {
            "args[0] == 5": [0], "args[1] == -1": [0], "args[1] != -1": [1], "args[0] & 4": [0],
            "ids[0] == 7": [101], "ids[1] < 0": [102], "ids[1] != 3": [102],
            "ids[0] != 100K": [101, 102], "!(ids[1] == 7) && kind1": [100, 101, 102]}.items():
        assert selected(rubato, trace, expression) == times, expression
    assert "such as args[0]" in refusal(host, trace, "args == 5")


def test_a_syscalls_address_compares_as_it_prints(host, rubato):
    def local(name):
        return struct.pack("<H", socket.AF_UNIX) + name

    given = [sockaddr("127.0.0.1", 80)[:8], sockaddr("::1", 80), local(b"/run/a.sock"),
             local(b"/run/a.sock2"), local(b"\0bus"), local(b"/" + b"x" * 107),
             struct.pack("<HHII", socket.AF_NETLINK, 0, 7, 0), struct.pack("<H", 17)]
    trace = write(host, ([["address", "u8[]", "sockaddr"]],
                         [struct.pack("<H", len(each)) + each for each in given]))
    for event in rubato.events(trace):
        printed = event["fields"]["address"]
        assert selected(rubato, trace, f"address == {printed}") == [event["time"]]
    assert selected(rubato, trace, "address == /run/*") == [2, 3]
    assert selected(rubato, trace, "address != *:80") == [2, 3, 4, 5, 6, 7]
    assert "only at its end" in refusal(host, trace, "address == /run/*.sock")
