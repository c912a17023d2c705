# SPDX-License-Identifier: MIT
"""What print and info show of a sound trace."""
import csv
import io
import json
import os
import re
import struct
from random import Random

import pytest

from host.traces import (Ring, Traces, context, late_path, openat, record, result, running, switch,
                         task, unread_openat)

HOSTILE = [b"=1+1", b"@SUM(A1)", b" -2", b'a"b,c', b"a\nb\r", b"\x1b[2J", b"\xc2\x9b2J",
           b"\xff\xfe", b"</script>", b"back\\", "é漢".encode(), "a\u202eb".encode(),
           b"\xed\xa0\x80"]


@pytest.fixture
def traces(host):
    return Traces(host)


def column(events, key):
    return [event.get(key, event["fields"].get(key)) for event in events]


def test_each_format_of_one_event(traces, rubato):
    start = 12_000_000_345
    traces.write("t", Ring(3).stream([*running(start, 8, b"make", pid=7), task(start, 9, b"cc1"),
                                      switch(start, 8, 9, state=2), result(start + 5, -2)]))
    assert rubato("print", "t").stdout.splitlines() == [
        '    12.000000345 [003] make            7/8     sched:sched_switch prev_comm="make" '
        'prev_pid=8 prev_prio=120 prev_state=D next_comm="cc1" next_pid=9 next_prio=120',
        "    12.000000350 [003] cc1             9       syscalls:sys_exit_read ret=-ENOENT"]
    last = rubato.events("t")[1]
    assert last.pop("error_ns") < 10
    assert last == {"time": start + 5, "cpu": 3, "pid": 9, "tid": 9, "comm": "cc1",
                    "event": "syscalls:sys_exit_read", "fields": {"ret": -2}}
    rows = list(csv.DictReader(io.StringIO(rubato("print", "t", "--format", "CSV").stdout)))
    assert rows[0]["fields"].startswith('prev_comm="make" prev_pid=8 ')
    assert [rows[1][key] for key in ("time", "comm", "fields")] == [str(start + 5), "cc1",
                                                                    "ret=-ENOENT"]


def test_every_event_agrees_with_babeltrace(host, rubato):
    host.run("make_trace t 30000 3 4096")
    lines = host.run("babeltrace2 --clock-cycles --no-delta t").stdout.splitlines()
    pattern = re.compile(r"\[(\d+)\] (?:\S+ )?((?:sched|syscalls):\w+): .*cpu_id = (\d+)")
    theirs = [match.groups() for match in map(pattern.match, lines) if match]
    theirs = sorted((int(cycles) * 2 // 5, int(cpu), name) for cycles, name, cpu in theirs)
    ours = rubato.events("t")
    assert len(ours) == len(theirs) == 30000
    for event, (time, cpu, name) in zip(ours, theirs):
        assert (event["cpu"], event["event"]) == (cpu, name)
        assert abs(event["time"] - time) <= event["error_ns"]


@pytest.mark.parametrize("shared", [True, False])
def test_cpus_merge_in_time_order(traces, rubato, shared):
    random = Random(1)
    times = random.sample(range(1, 1 << 30), 900)
    lanes = [sorted(times[cpu::9]) for cpu in range(9)]
    traces.write("t", *(Ring(2 * cpu).stream(*([*running(lane[at]), *(
        result(time, time) for time in lane[at:at + 10])] for at in range(0, 100, 10)))
        for cpu, lane in enumerate(lanes)),
        counter={"name": "c", "max_hz": 10**9, "width": 64, "properties": 4 * shared})
    events = rubato.events("t")
    assert column(events, "ret") == sorted(times)
    assert column(events, "time") == sorted(column(events, "time"))


def test_packets_larger_than_the_window_on_hundreds_of_cpus(host, rubato):
    host.run("make_trace wide 2400000 300 262144")
    counts = host.run("ulimit -n 32; rubato print wide --count; rubato print wide --count -e 's*'"
                      "; rubato print wide -e sched_waking --cpu 299 | wc -l"
                      "; rubato print wide -e sched_waking --cpu 299 --count").stdout.split()
    assert counts[:2] == ["2400000"] * 2
    assert counts[2] == counts[3] != "0"


def test_numbers_of_every_size(traces, rubato):
    values = [0, *(base**power + step for base, top in ((10, 20), (2, 64)) for power in range(top)
                   for step in (-1, 0, 1)), 2**64 - 1]
    values += [Random(seed).randrange(10**(1 + seed % 19)) for seed in range(2000)]
    traces.write("t", Ring().stream([record(5, 5000, struct.pack("<QQQ", *[value] * 3))
                                     for value in values]),
                 classes=[{"id": 5000, "name": "test:n", "fields": [
                     ["u", "u64"], ["s", "s64"], ["x", "u64", "hex"]]}])
    assert [line.split("test:n ")[1] for line in rubato("print", "t").stdout.splitlines()] == [
        f"u={value} s={value - (value >> 63 << 64)} x={value:#x}" for value in values]


def test_arrays_attached_records_and_a_huge_event(traces, rubato):
    many = list(range(65535))
    sequence = struct.pack("<H65535Q", len(many), *many)
    traces.write("t", Ring().stream([
        record(5, 90, struct.pack("<2h4s", -1, 2, b"ab") + sequence * 3),
        record(5, 31, struct.pack("<HQ", 1, 255), wide=True), record(6, 91, b"")]), classes=[
        {"id": 90, "name": "test:big", "fields": [["pair", "s16[2]"], ["tag", "char[4]"],
                                                  *([name, "u64[]"] for name in "abc")]},
        {"id": 91, "name": "test:bare", "fields": []},
        {"id": 31, "name": "test:extra", "fields": [["frames", "u64[]", "hex"]]}])
    big, bare = rubato.events("t")
    assert big["fields"] == {"pair": [-1, 2], "tag": "ab", "a": many, "b": many, "c": many}
    assert (big["attached"], bare["fields"]) == ({"test:extra": {"frames": [255]}}, {})
    assert ",65534] test:extra{ frames=[0xff] }\n" in rubato("print", "t").stdout
    assert rubato("print", "t", "--format", "csv").stdout.endswith('"test:bare",""\n')


def test_names_follow_exec_and_reuse_and_end_with_the_packet(traces, rubato):
    traces.write("t", Ring(0).stream(
        [*running(1, 5, b"sh"), result(1, 0), task(2, 5, b"ls"), result(2, 0), switch(3, 5, 0),
         result(4, 0)], [context(9, 5), result(9, 0)]),
        Ring(1).stream([*running(5, 5, b"again", start=99), result(5, 0), context(6, 0),
                        result(6, 0)]))
    assert column(rubato.events("t"), "comm") == ["sh", "ls", "ls", "swapper/0", "again",
                                                  "swapper/1", None]


def test_late_paths(traces, rubato):
    filler = [[*running(time), result(time, 0)] for time in (30, 40, 50)]
    traces.write("t", Ring(0).stream(
        [*running(1), *unread_openat(1, 1), late_path(2, 1, b"/near"), *unread_openat(3, 2),
         *unread_openat(4, 3), *unread_openat(5, 0), *unread_openat(6, 4)],
        [*running(20), late_path(20, 3, b"/next-packet")], *filler,
        [*running(60), late_path(60, 4, b"/far")]),
        Ring(1).stream([*running(10), late_path(10, 2, b"/other-cpu")]))
    events = rubato.events("t", "-e", "sys_enter_openat", "--cpu", "0")
    assert column(events[:5], "filename") == ["/near", "/other-cpu", "/next-packet", None, None]
    assert [(each["event"], each["fields"]["path"]) for each in events[5:]] == [
        ("rubato:late_path", "/far")]
    assert rubato("print", "t").stdout.count("filename=0xbeef") == 2
    assert rubato("print", "t", "--count").stdout == "8\n"


def test_frequency_events_show_only_when_asked_for(traces, rubato):
    traces.write("t", Ring().stream([*running(10), result(10, 0), result(30, 0)]),
                 Ring(channel=1).stream([record(40, 33, struct.pack("<QIII", 20, 0, 800, 900))]))
    assert rubato.info("t")["events"] == len(rubato.events("t", "-e", "*")) == 2
    events = rubato.events("t", "-e", "frequency:*,sys_*")
    assert [(each["time"], each["tid"]) for each in events] == [(10, 7), (20, None), (30, 7)]


@pytest.mark.parametrize("options, wanted", [
    (["-e", "sched_*"], lambda each: each["event"].startswith("sched:")),
    (["-e", "SYS_EXIT_READ, sched/sched_waking"],
     lambda each: each["event"].endswith(("exit_read", "waking"))),
    (["--cpu", "0,2"], lambda each: each["cpu"] != 1),
    (["--pid", "1004"], lambda each: 1004 <= each["tid"] < 1008),
    (["--pid", "1005, 1009"], lambda each: each["tid"] in (1005, 1009)),
    (["--comm", "worker-?", "--cpu", "1"], lambda each: each["tid"] < 1010 and each["cpu"] == 1),
])
def test_selection(host, rubato, options, wanted):
    host.run("make_trace t 6000 3 4096")
    expected = list(filter(wanted, rubato.events("t")))
    assert expected and rubato.events("t", *options) == expected
    assert int(rubato("print", "t", "--count", *options).stdout) == len(expected)


@pytest.mark.parametrize("arguments, status, words", [
    (["t", "-e", "sched_swich"], 2, "did you mean sched:sched_switch"),
    (["t", "--pid", "make"], 2, "--comm"),
    (["t", "--cpu", "9"], 2, "none of those CPUs"),
    (["absent"], 1, "cannot open absent: No such file"),
    (["t/metadata"], 1, "is not a trace"),
    (["t/rubato"], 1, "is not a trace"),
])
def test_mistakes_are_explained(host, rubato, arguments, status, words):
    host.run("make_trace t 10")
    outcome = rubato("print", *arguments, check=False)
    assert (outcome.status, outcome.stdout) == (status, "")
    assert words in outcome.stderr


def test_hostile_text_stays_text(traces, rubato):
    traces.write("t", Ring().stream([each for name in HOSTILE
                                     for each in (*running(1, 7, name), openat(1, name))]),
                 host="\x1b]0;x\a")
    outputs = {form: rubato("print", "t", "--format", form).stdout
               for form in ("text", "json", "csv")}
    for text in (*outputs.values(), rubato("info", "t").stdout):
        assert text.replace("\n", "").isprintable()
    shown = re.findall(r'filename="(.*)"\n', outputs["text"])
    assert [text.encode().decode("unicode_escape").encode("latin-1") for text in shown] == HOSTILE
    events = [json.loads(line) for line in outputs["json"].splitlines()]
    assert column(events, "comm") == [name.decode(errors="replace") for name in HOSTILE]
    rows = list(csv.reader(io.StringIO(outputs["csv"])))[1:]
    assert [len(row) for row in rows] == [8] * len(HOSTILE)
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize("signals", ["", "trap '' PIPE;"])
def test_a_closed_pipe_ends_quietly(host, signals):
    host.run("make_trace t 100000")
    outcome = host.run(f"{signals} rubato print t | head -1")
    assert (outcome.stdout.count("\n"), outcome.stderr) == (1, "")


@pytest.mark.parametrize("command", ["print t", "print t --count", "info t"])
def test_a_full_disk_is_an_error(host, command):
    outcome = host.run(f"make_trace t 10; rubato {command} >/dev/full", check=False)
    assert outcome.status == 1
    assert "No space left" in outcome.stderr


def test_the_newest_trace_is_the_default(host, rubato):
    assert "holds no trace" in rubato("print", check=False).stderr
    host.run("make_trace a 1; make_trace b 2; make_trace c 3; mkdir other")
    for name, time in ("a", 10), ("b", 30), ("c", 20):
        os.utime(host.dir / name, (time, time))
    assert rubato("print", "--count").stdout == "2\n"


def test_info_counts_by_cpu_and_by_name(host, rubato):
    host.run("make_trace t 5001 2")
    info = rubato("info", "t/", "--events", "--format", "json").json()
    assert [(cpu["cpu"], cpu["events"]) for cpu in info["cpus"]] == [(0, 2501), (1, 2500)]
    names = column(rubato.events("t"), "event")
    assert info["by_name"] == {name: names.count(name) for name in set(names)}
    assert re.search(r"^Events +5,001$", rubato("info", "t").stdout, re.MULTILINE)
