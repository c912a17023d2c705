# SPDX-License-Identifier: MIT
"""Reading the records of the kernel's graph tracer, from the graph channel or among events."""
import json
import struct

import pytest

from host.test_export import Perfetto
from host.traces import CLOSING, OPENING, Ring, Traces, record, result, running

GRAPH = 2
ENTRY, EXIT = 90, 91
FUNCTIONS = {name: 0xffffffff81000000 + 0x100 * index
             for index, name in enumerate(("vfs_read", "check", "fill", "copy"))}
FIELDS = [["func", "u64", "symbol"], ["depth", "s32"]]

either_channel = pytest.mark.parametrize("channel", [GRAPH, 0], ids=["graph", "events"])


def enter(time, name, depth):
    return record(time, ENTRY, struct.pack("<Qi", FUNCTIONS[name], depth))


def leave(time, name, depth):
    return record(time, EXIT, struct.pack("<Qi", FUNCTIONS[name], depth))


def write(host, channel, *streams):
    folder = Traces(host).write("t", *streams, classes=[
        {"id": number, "name": f"ftrace:funcgraph_{end}", "channel": channel, "fields": FIELDS}
        for number, end in ((ENTRY, "entry"), (EXIT, "exit"))])
    (folder / "rubato/symbols").write_text("rubato-symbols 1\nkernel kernel\n" + "".join(
        f"symbol {address:x} 100 {name}\n" for name, address in FUNCTIONS.items()))
    return folder


def graph_trace(host, channel=GRAPH):
    """A read, whose task moves to another CPU within it."""
    calls = [[*running(1000), enter(1000, "vfs_read", 0), enter(2000, "check", 1),
              leave(2250, "check", 1), enter(3000, "fill", 1)],
             [*running(5000), enter(5000, "copy", 2), leave(6000, "copy", 2),
              leave(7000, "fill", 1), leave(9000, "vfs_read", 0)]]
    events = [[*running(500), result(500, 1)], [*running(9500), result(9500, 2)]]
    if channel != GRAPH:
        return write(host, channel, Ring(0).stream(events[0], calls[0]),
                     Ring(1).stream(calls[1], events[1]))
    return write(host, channel, *(Ring(cpu).stream(events[cpu]) for cpu in (0, 1)),
                 *(Ring(cpu, GRAPH).stream(calls[cpu]) for cpu in (0, 1)))


def spans(rubato, trace, pattern="span:function"):
    return [tuple(span["fields"][key] for key in ("name", "depth", "duration"))
            for span in rubato.events(trace, "-e", pattern) if span["event"] == "span:function"]


@either_channel
def test_print_nests_calls_among_the_other_events(host, rubato, channel):
    lines = rubato("print", graph_trace(host, channel)).stdout.splitlines()
    assert [line.split(" 7 ", 1)[1].strip() for line in lines] == [
        "syscalls:sys_exit_read ret=1",
        "| vfs_read() {",
        "0.250 us |   check();",
        "|   fill() {",
        "1.000 us |     copy();",
        "4.000 us |   } fill",
        "8.000 us | } vfs_read",
        "syscalls:sys_exit_read ret=2"]


def test_calls_are_spans_for_count_sql_and_perfetto(host, rubato):
    trace = graph_trace(host)
    durations = {"vfs_read": 8000, "fill": 4000, "copy": 1000, "check": 250}
    assert spans(rubato, trace, "graph:fill") == [("copy", 2, 1000), ("fill", 1, 4000)]
    rows = rubato("count", trace, "-e", "span:function", "--by", "name", "--of", "duration",
                  "--format", "json").stdout
    assert {row["name"]: row["sum"] for row in json.loads(rows)} == durations
    rows = rubato("sql", trace, "select name, duration from span_function", "--format", "json")
    assert {row["name"]: row["duration"] for row in json.loads(rows.stdout)} == durations
    assert Perfetto(host, rubato, trace).on("Kernel functions") == [
        (1000, "BEGIN", "vfs_read"), (2000, "BEGIN", "check"), (2250, "END", None),
        (3000, "BEGIN", "fill"), (5000, "BEGIN", "copy"), (6000, "END", None),
        (7000, "END", None), (9000, "END", None)]


def test_the_graph_channel_survives_a_copy(host, rubato):
    trace = graph_trace(host)
    rubato("export", trace, "--format", "flat", "-o", "copy.rbt")
    rubato("repair", "copy.rbt", "-o", "copy")
    assert rubato.events("copy") == rubato.events(trace)
    assert len(host.call("babeltrace2", "copy").stdout.split("funcgraph_")) == 1 + 8


@either_channel
def test_no_call_is_joined_across_a_loss(host, rubato, channel):
    ring = Ring(0, channel)
    packets = [ring.edge(OPENING, 1000),
               ring.packet(*running(1000), enter(1000, "vfs_read", 0), enter(2000, "fill", 1))]
    ring.lost += 4
    packets += [ring.packet(*running(5000), enter(5000, "copy", 2), leave(6000, "copy", 2),
                            leave(7000, "fill", 1), leave(8000, "vfs_read", 0),
                            leave(8500, "check", 3), enter(8600, "check", 2**31 - 1)),
                ring.edge(CLOSING, 9000)]
    others = [Ring(0).stream([*running(500), result(500, 1), result(9500, 2)])] * bool(channel)
    trace = write(host, channel, *others, packets)
    assert spans(rubato, trace) == [("copy", 2, 1000)]
    text = rubato("print", trace).stdout
    assert "lost 4 events" in text and text.count(" us ") == 1 and "} vfs_read" in text
