# SPDX-License-Identifier: MIT
"""search in traces, and print where it reads slices of time on several threads."""
import json
import struct

import pytest

from host.traces import (Ring, Traces, late_path, openat, record, result, running, split, switch,
                         task, unread_openat)


@pytest.fixture
def long_trace(host):
    """Some five slices long."""
    host.run("make_trace t 90000 3 4096")
    return host.dir / "t"


def lines(outcome):
    return outcome.stdout.splitlines()


def for_any_threads(rubato, *arguments, **options):
    outcomes = [rubato(*arguments, "-j", threads, **options) for threads in ("1", "2", "5")]
    assert len({(each.status, each.stdout, each.stderr) for each in outcomes}) == 1
    return outcomes[0]


@pytest.mark.parametrize("selection", ["", "--cpu 1 -e sys_*", "--since +0.01s --until -0.01s"])
def test_agrees_with_a_filter_on_print(long_trace, rubato, selection):
    def matches(line):
        return any(value in (-2, 17) or "file-3" in str(value)
                   for value in json.loads(line)["fields"].values())

    everything = lines(rubato("print", "t", "--format", "json", *selection.split()))
    search = ["search", "t", "--value", "-2", "--value", "17", "--string", "file-3",
              *selection.split()]
    found = lines(for_any_threads(rubato, *search, "--format", "json"))
    assert found == list(filter(matches, everything)) and len(found) > 500
    assert for_any_threads(rubato, *search, "--count").stdout == f"{len(found)}\n"


def test_print_of_a_selection_agrees_with_one_reader(long_trace, rubato):
    """With a hole in a stream and a damaged packet in another, each told once and in its place."""
    packets = split((long_trace / "events_1").read_bytes())
    (long_trace / "events_1").write_bytes(b"".join(packets[:20] + packets[50:]))
    packets = split((long_trace / "events_2").read_bytes())
    packets[40] = packets[40][:144] + bytes(len(packets[40]) - 144)
    (long_trace / "events_2").write_bytes(b"".join(packets))

    whole = rubato("print", "t", check=False)
    sliced = for_any_threads(rubato, "print", "t", "-e", "sched_waking", check=False)
    assert lines(sliced) == [line for line in lines(whole) if "waking" in line or "***" in line]
    assert sliced.stdout.count("*** lost") == 2 and sliced.stderr.count("skipped") == 1
    assert (sliced.status, sliced.stderr) == (1, whole.stderr)
    counted = rubato("print", "t", "-e", "sched_waking", "--count", check=False)
    assert counted.stdout == f"{len(lines(sliced)) - 2}\n"

    found = for_any_threads(rubato, "search", "t", "--value", "17", check=False)
    assert found.status == 1 and "***" not in found.stdout
    assert "could not be searched" in found.stderr


@pytest.mark.parametrize("selection", ["-e span:syscall,span:wakeup", "--pid 1017", "-e sys_*",
                                       "--where ret<0 --since +0.01s --until -0.01s"])
def test_threads_print_what_one_reader_would(long_trace, rubato, selection):
    """With another style of time, print reads from end to end."""
    def items(outcome):
        return [(each["time"], each["event"], each["comm"], each["fields"])
                for each in map(json.loads, lines(outcome))]

    arguments = ["print", "t", "--format", "json", *selection.split()]
    found = items(for_any_threads(rubato, *arguments))
    assert found == items(rubato(*arguments, "--time", "start")) and len(found) > 100


@pytest.mark.parametrize("arguments, times", [
    ("--value -2", [11]),
    ("--value 0xfffffffe", [11]),
    ("--value 0xfffe", []),
    ("--value 0x1234", [12]),
    ("--value 0x1200 --mask 0xff00", [12, 13]),
    ("--value 0x3412", []),
    ("--value 77", [17]),
    ("--string passwd", [14, 15]),
    ("--string /etc/passwd", [14]),
    ("--string cc1", [18]),
    ("--string seven", [18]),
    ("--string passwd --value -2 --until 0.000000014", [11, 14]),
])
def test_which_fields_match(host, rubato, arguments, times):
    Traces(host).write("t", Ring().stream([
        *running(10), result(11, -2), result(12, 0x1234), result(13, 0x7f1256),
        openat(14, b"/etc/passwd"), *unread_openat(15, 1), late_path(16, 1, b"/late/passwd"),
        record(17, 100, struct.pack("<3H", 2, 5, 77)), task(18, 9, b"cc1"), switch(18, 7, 9)]),
        classes=[{"id": 100, "name": "test:list", "fields": [["list", "u16[]"]]}])
    found = rubato("search", "t", *arguments.split(), "--format", "json")
    assert [json.loads(line)["time"] for line in lines(found)] == times


def test_lines_are_those_of_print(long_trace, rubato):
    for form in ("text", "csv"):
        assert rubato("search", "t", "--string", "/usr", "--format", form).stdout == \
            rubato("print", "t", "-e", "sys_enter_openat", "--format", form).stdout


def test_options_for_dumps_are_refused(long_trace, rubato):
    outcome = rubato("search", "t", "--value", "1", "--virtual", check=False)
    assert outcome.status == 2 and "for dumps" in outcome.stderr


def test_closed_pipe_ends_quietly(long_trace, host):
    outcome = host.run("rubato search t --value 4096 | head -n 1")
    assert (len(lines(outcome)), outcome.stderr) == (1, "")
