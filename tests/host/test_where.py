# SPDX-License-Identifier: MIT
"""Expressions and spans when reading."""
import struct

import pytest

from traces import (CLOSING, ENTER_READ, OPENING, WAKING, Ring, Traces, openat, record, result,
                    running, switch, task)


def waking(time, tid):
    return record(time, WAKING, struct.pack("<ihH", tid, 120, 0))


def read(time, fd, count=1):
    return record(time, ENTER_READ, struct.pack("<IQQ", fd, 0, count))


def mark(time, kind, text):
    return record(time, 48, bytes([kind]) + text + b"\0")


@pytest.fixture
def traces(host):
    return Traces(host)


@pytest.fixture
def varied(traces):
    cgroup = record(10, 5, struct.pack("<Q", 9) + b"/system.slice/a\\x2db.service/main\0")
    member = record(10, 2, struct.pack("<iiQQ16s", 8, 7, 1, 9, b"worker[1]"))
    return traces.write("varied", Ring().stream([
        *running(10), cgroup, member, read(11, 3, 4096), result(12, -2), openat(13, b"/etc/a b"),
        switch(14, 7, 8, state=2), read(15, 2**32 - 1, 2**63), result(16, 5_000_000)]))


@pytest.mark.parametrize("expression, times", [
    ("fd == 3", [11]), ("FD=3", [11]), ("fd != 3", [15]), ("fd == -1", [15]), ("fd > -1", [11]),
    ("count == 4K", [11]), ("count >= 0x1000", [11, 15]), ("count > 4KiB", [15]),
    ("count < 4096", []), ("count <= 010000", [11]), ("ret < 0", [12]), ("ret == 5ms", [16]),
    ("ret == -ENOENT", [12]), ("ret == enoent", [12]), ("ret < 18446744073709551615", [12, 16]),
    ("count & 4096", [11]), ("(fd & 6) == 2", [11]), ("fd & (1 | 4) == 5", [15]),
    ("prev_state == D", [14]), ("prev_state & (S|D)", [14]), ("next_comm == 'worker[1]'", [14]),
    ("filename ~ /etc/*", [13]), ('filename == "/etc/a b"', [13]), ("filename != '*a b'", []),
    ("sched_switch", [14]), ("sys_exit_* && ret > 0", [16]), ("!syscalls", [14]),
    ("fd == 3 || ret > 0 && tid == 7", [11]), ("(fd == 3 or ret > 0) AND not tid == 7", [16]),
    ("!(fd == 3) && pid == 7 && comm ~ w*", [15, 16]), ("cgroup == '/*/main'", [15, 16]),
    ("cgroup == / && cpu == 0 && ret != 0", [12]), ("\ttid==8\r\n&&ret>0\r\n", [16]),
])
def test_an_expression_selects(varied, rubato, expression, times):
    assert [event["time"] for event in rubato.events(varied, "--where", expression)] == times
    assert rubato("print", varied, "--count", "--where", expression).stdout == f"{len(times)}\n"


@pytest.mark.parametrize("path, count", [
    ("/system.slice", 2), ("system.slice/", 2), ("/sys/fs/cgroup/system.slice", 2), ("/", 6),
    ("a\\x2db.service", 2), ("/system", 0)])
def test_a_cgroup_covers_its_descendants(varied, rubato, path, count):
    assert len(rubato.events(varied, "--cgroup", path)) == count


@pytest.mark.parametrize("expression, column, words", [
    ("fd == ", 7, "a value is missing"), ("fd == 3 ret < 0", 9, "'&&' or '||' is missing"),
    ("(fd == 3", 9, "')' is missing"), ("fd == 3)", 8, "closes nothing"),
    ("filename == 'é' && 'x", 20, "a field or an event"), ("comm == 'a", 9, "no end"),
    ("ret < 0 && fdd == 3", 12, " fd,"), ("duration > 1", 1, "spans have one"),
    ("ret == ENOINT", 8, "ENOENT"), ("comm == \u201csh\u201d", 9, "word processor's quotes"),
    ("count == 09", 10, "'09' is none"), ("count == 1.5", 10, "'1.5' is none"),
    ("filename < 3", 1, "is text"), ("sched_swich", 1, "sched:sched_switch"),
    ("count < 0", 9, "never holds: count goes from 0 to 18446744073709551615"),
    ("prev_prio == 64K", 14, "never holds: prev_prio goes from -32768 to 32767"),
    ("(fd & 6) == 1", 13, "keeps only the bits 0x6"), ("fd & 0", 6, "stands for 0"),
    ("comm == systemd-journald", 9, "'systemd-journal'"), ("cgroup == a.slice", 11, "*/a.slice"),
    ("fd[0] == 1", 1, "no array"), ("fd[x] == 1", 3, "no index"),
    ("ret", 1, "ret != 0"),
    ("(" * 33 + "fd == 3" + ")" * 33, 34, "32 deep"), ("||".join(["fd==3"] * 65), 449, "64 tests"),
])
def test_a_mistake_is_pointed_at(varied, host, expression, column, words):
    refusal = host.call("rubato", "print", varied, "--where", expression, check=False)
    assert refusal.status == 2 and refusal.stdout == ""
    assert f"--where: column {column}: " in refusal.stderr and words in refusal.stderr
    if column < 60:
        assert f"rubato: {expression[:column]}" in refusal.stderr
        assert f"rubato: {' ' * (column - 1)}^\n" in refusal.stderr


def spans(rubato, trace, *selection):
    return [(span["event"], span["tid"], span["time"], span["fields"]["duration"])
            for span in rubato.events(trace, *selection) if span["event"].startswith("span:")]


def test_scheduler_spans_belong_to_the_waiting_task(traces, rubato):
    trace = traces.write("trace", Ring().stream([
        *running(10), task(10, 8, b"eight"),
        waking(11, 7), switch(20, 7, 8, state=2),  # woken while it still ran, so it never waited
        waking(50, 7), switch(57, 8, 7, state=0x100), switch(70, 7, 8)]))
    assert spans(rubato, trace, "-e", "span:*") == [
        ("span:blocked", 7, 50, 30), ("span:wakeup", 7, 57, 7), ("span:runnable", 7, 57, 7),
        ("span:offcpu", 7, 57, 37), ("span:runnable", 8, 70, 13), ("span:offcpu", 8, 70, 13)]
    assert spans(rubato, trace, "--where", "span:runnable && duration > 10ns && comm == eight") == [
        ("span:runnable", 8, 70, 13)]
    assert spans(rubato, trace, "-e", "span:blocked", "--since", "0.00000004") == [
        ("span:blocked", 7, 50, 30)]
    assert spans(rubato, trace, "-e", "*") == []


def test_a_span_has_the_fields_of_both_ends_across_cpus(traces, rubato):
    trace = traces.write("trace", Ring(0).stream([*running(10), read(11, 3, 9), mark(12, 1, b"a")]),
                         Ring(1).stream([*running(20), result(21, 4), mark(22, 2, b"b"),
                                         mark(23, 0, b"a"), mark(25, 2, b"a")]))
    call, marked = rubato.events(trace, "-e", "span:syscall,span:mark")
    assert call["cpu"] == 1
    assert call["fields"] == {"duration": 10, "syscall": "read", "fd": 3, "buf": 0, "count": 9,
                              "ret": 4}
    assert (marked["fields"]["text"], marked["fields"]["duration"]) == ("a", 13)


def test_a_span_that_crosses_a_loss_on_any_cpu_is_left_out(traces, rubato):
    lossy = Ring(1)
    packets = [lossy.edge(OPENING, 0), lossy.packet(*running(30, tid=9))]
    lossy.lost += 5
    packets += [lossy.packet(*running(60, tid=9)), lossy.edge(CLOSING, 60)]
    calls = [each for start in (10, 25, 55, 70) for each in (read(start, 3), result(start + 10, 0))]
    trace = traces.write("trace", Ring(0).stream([*running(10), *calls]), packets)
    assert [time for _, _, time, _ in spans(rubato, trace, "-e", "span:syscall")] == [20, 80]
