# SPDX-License-Identifier: MIT
"""Every event is shown once or counted: across losses, chunks, snapshots and damage."""
import copy
import json
import struct
import subprocess
from random import Random

import pytest

from host.traces import (CLOSING, HEADER, OPENING, OVERWRITTEN, PARTIAL, Ring, Traces, record,
                         split, with_checksum)


@pytest.fixture
def traces(host):
    return Traces(host)


def story(rubato, *paths, status=0):
    """Numbered events as their numbers, and losses as "lost N"."""
    outcome = rubato("print", *paths, "--format", "json", check=False)
    assert (outcome.status, bool(outcome.stderr)) == (status, bool(status)), outcome.stderr
    return [f"{line['event'][7:]} {line['fields']['count']}" if "count" in line["fields"]
            else line["fields"]["ret"] for line in map(json.loads, outcome.stdout.splitlines())]


def chunk(ring, *times, flags=0):
    return [ring.edge(OPENING | flags, times[0]), ring.numbered(*times),
            ring.edge(CLOSING, times[-1])]


def three_packets():
    ring = Ring()
    return [ring.edge(OPENING, 1), ring.numbered(1, 2), ring.numbered(3, 4, 5), ring.numbered(6),
            ring.edge(CLOSING, 7)]


def test_losses_stand_where_they_happened(traces, rubato):
    ring = Ring()
    packets = [ring.edge(OPENING, 1), ring.numbered(1, 2)]
    ring.lost += 5
    packets.append(ring.numbered(10))
    ring.numbered(11, 12, 13)
    packets.append(ring.numbered(20))
    ring.lost += 1
    traces.write("t", [*packets, ring.edge(CLOSING, 30)], chunk(Ring(1), 4, 25))
    assert story(rubato, "t") == [1, 2, 4, "lost 5", 10, "lost 3", 20, 25, "lost 1"]
    assert story(rubato, "t", "--cpu", "1") == [4, 25]
    assert "*** lost 5 events since 0.000000002 ***" in rubato("print", "t").stdout
    info = rubato.info("t")
    assert (info["events"], info["lost"], [cpu["lost"] for cpu in info["cpus"]]) == (6, 9, [9, 0])


def test_chunks_read_as_one_or_alone(traces, rubato):
    ring = Ring()
    for name, times in ("c", (1, 2)), ("b", (3, 4, 5)), ("a", (6,)):
        traces.write(f"all/{name}", chunk(ring, *times))
    assert story(rubato, "all") == story(rubato, "all/a", "all", "all/") == [1, 2, 3, 4, 5, 6]
    assert story(rubato, "all/b") == [3, 4, 5]
    assert story(rubato, "all/a", "all/c") == [1, 2, "lost 3", 6]


@pytest.mark.parametrize("ends_meanwhile, between", [(True, 9000), (False, "rubato:lost")])
def test_a_follower_looks_again_at_a_chunk_that_seems_cut(traces, host, ends_meanwhile, between):
    """The first look fills the pipe, so the follower waits there until its output is read."""
    ring, early = Ring(), list(range(1, 5001))
    start = [ring.edge(OPENING, 1), ring.numbered(*early)]
    end = [ring.numbered(9000), ring.edge(CLOSING, 9000)]
    file = traces.write("all/1", start) / "events_0"
    traces.write("all/2", chunk(ring, 9001))
    command = ["timeout", "60", "rubato", "print", "--follow", "all", "--format", "json"]
    with subprocess.Popen(command, cwd=host.dir, env=host.env, stdout=subprocess.PIPE) as follower:
        lines = [follower.stdout.readline()]
        if ends_meanwhile:
            file.write_bytes(b"".join(start + end))
        lines += [follower.stdout.readline() for _ in range(len(early) + 1)]
        follower.terminate()
    shown = [line["fields"].get("ret", line["event"]) for line in map(json.loads, lines)]
    assert shown == [*early, between, 9001]


def test_overlapping_snapshots_count_once(traces, rubato):
    ring = Ring()
    ring.numbered(1, 2, 3)
    shared = [ring.edge(OPENING | OVERWRITTEN, 4), ring.numbered(4, 5)]
    early, opening = copy.copy(ring), ring.edge(OPENING | OVERWRITTEN, 6)
    traces.write("s/1", [*shared, early.numbered(6, flags=PARTIAL), early.edge(CLOSING, 6)])
    traces.write("s/2", [opening, ring.numbered(6, 7, 8), ring.edge(CLOSING, 9)])
    ring.numbered(10, 11)
    traces.write("s/3", chunk(ring, 12, flags=OVERWRITTEN))
    assert story(rubato, "s") == ["overwritten 3", 4, 5, 6, 7, 8, "overwritten 2", 12]
    assert story(rubato, "s/2") == ["overwritten 5", 6, 7, 8]
    info = rubato.info("s")
    assert (info["events"], info["lost"], info["cpus"][0]["overwritten"]) == (6, 0, 5)


def test_each_trace_has_its_own_schema_and_it_may_grow(traces, rubato):
    def named(name):
        return [{"id": 99, "name": name, "fields": []}]
    ring = Ring()
    traces.write("all/1", chunk(ring, 1))
    traces.write("all/2", ring.stream([record(3, 99, b"")]), classes=named("new:one"))
    traces.write("other", Ring(uuid=2).stream([record(2, 99, b"")]), classes=named("other:one"))
    assert [event["event"] for event in rubato.events("all", "other")] == [
        "syscalls:sys_exit_read", "other:one", "new:one"]


def test_two_boots_are_refused(traces, rubato):
    traces.write("both/a", chunk(Ring(), 1))
    traces.write("both/b", chunk(Ring(uuid=2), 2), boot_id="another")
    outcome = rubato("print", "both", check=False)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "both/a and both/b are from different boots" in outcome.stderr


def test_thousands_of_chunks_need_few_descriptors(traces, host):
    ring = Ring()
    for time in range(1, 2001):
        traces.write(f"all/{time}", chunk(ring, time))
    assert host.run("ulimit -n 16; rubato print all | wc -l").stdout == "2000\n"


def test_a_cut_at_any_byte_keeps_the_packets_before_it(traces, rubato):
    packets = three_packets()
    file, data = traces.write("t", packets) / "events_0", b"".join(packets)
    ends = [len(b"".join(packets[:count])) for count in (2, 3, 4)]
    for size in {*range(0, len(data), 23), *ends, *(end - 1 for end in ends)}:
        file.write_bytes(data[:size])
        kept = (0, 2, 5, 6)[sum(size >= end for end in ends)]
        assert story(rubato, "t", status=1) == list(range(1, kept + 1))


def patched(packet, offset, data):
    return packet[:offset] + data + packet[offset + len(data):]


@pytest.mark.parametrize("spoil, words", [
    (lambda packet: patched(packet, 0, b"junk"), "no packet starts there"),
    (lambda packet: patched(packet, 80, b"\x55"), "wrong checksum"),
    (lambda packet: with_checksum(patched(packet, 4, b"\x55")), "another trace"),
    (lambda packet: with_checksum(patched(packet, 28, b"\x55")), "another stream"),
    (lambda packet: with_checksum(patched(packet, 32, bytes(8))), "impossible size"),
    (lambda packet: with_checksum(patched(packet, 32, struct.pack("<II", *[1 << 28] * 2))),
     "cut short"),
    (lambda packet: patched(packet, len(packet) - 8, b"\xf0"), "unknown id"),
    (lambda packet: patched(packet, len(packet) - 8, b"\x03"), "events that it counts"),
    (lambda packet: patched(packet, len(packet) - 8, b"\x40"), "passes the end"),
    (lambda packet: patched(packet, len(packet) - 5, b"\x40"), "end anchor"),
    (lambda packet: packet[:HEADER + 10], "skipped bytes"),
    (lambda packet: bytes(100_000), "no packet starts there"),
])
def test_a_damaged_packet_costs_only_itself(traces, rubato, spoil, words):
    packets = three_packets()
    start = len(packets[0] + packets[1])
    packets[2] = spoil(packets[2])
    traces.write("t", packets)
    assert story(rubato, "t", status=1) == [1, 2, "lost 3", 6]
    outcome = rubato("print", "t", "--count", check=False)
    assert (outcome.status, outcome.stdout) == (1, "3\n")
    assert f"t/events_0: skipped bytes {start} to " in outcome.stderr
    assert words in outcome.stderr
    info = rubato("info", "t", "--events", "--format", "json", check=False)
    assert (info.status, info.json()["events"], info.json()["lost"]) == (1, 3, 3)


def test_a_missing_stream_or_schema_is_named(traces, rubato):
    rings = Ring(0), Ring(1)
    (traces.write("all/1", *(chunk(ring, 1) for ring in rings)) / "events_1").unlink()
    (traces.write("all/2", *(chunk(ring, 2) for ring in rings)) / "rubato/schema.json").unlink()
    assert story(rubato, "all", status=1) == [1]
    warnings = rubato("info", "all", check=False).stderr
    assert "all/1/events_1 is missing" in warnings
    assert "cannot read all/2/rubato/schema.json" in warnings


def test_flipped_bits_never_lose_events_silently(host, rubato):
    host.run("make_trace t 2000 1 4096")
    file = host.dir / "t/events_0"
    sound, random = file.read_bytes(), Random(2)
    largest = max(struct.unpack_from("<I", packet, 64)[0] for packet in split(sound))
    for _ in range(60):
        at = random.randrange(HEADER, len(sound) - HEADER)
        file.write_bytes(patched(sound, at, bytes([sound[at] ^ 1 << random.randrange(8)])))
        outcome = rubato("print", "t", "--format", "json", check=False)
        lines = [json.loads(line) for line in outcome.stdout.splitlines()]
        lost = [line["fields"]["count"] for line in lines if line["event"] == "rubato:lost"]
        assert len(lines) - len(lost) + sum(lost) == 2000
        assert outcome.status == bool(lost) and sum(lost) <= largest
