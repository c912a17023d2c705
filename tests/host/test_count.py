# SPDX-License-Identifier: MIT
"""`rubato count` on stored traces, against what `print` shows of them."""
import csv
import io
import json
from collections import Counter, defaultdict
from random import Random

import pytest

from host.scene import event
from host.story import HOG, MS, PLAYER, Story, table
from host.traces import HEADER, Ring, Traces, late_path, result, running, unread_openat
from host.waits import lock_and_naps

CONTEXT = ("cpu", "tid", "pid", "comm", "event")


def count(rubato, *arguments):
    return rubato("count", *arguments, "--format", "json").json()


def value(record, name):
    return record["fields"].get(name, record[name] if name in CONTEXT else None)


def check_against_print(rubato, trace, records, by, of=None, every=None, selection=()):
    options = ["--by", ",".join(by), *selection, *(["--of", of] if of else []),
               *(["--every", f"{every}ns"] if every else [])]
    rows = count(rubato, trace, *options, "-j", "3")
    assert rows == count(rubato, trace, *options, "-j", "1")
    start = rows[0]["time"] if every else 0
    groups = defaultdict(list)
    for record in records:
        time = record["time"] - (record["time"] - start) % every if every else None
        groups[(time, *(value(record, name) for name in by))].append(value(record, of))
    found = {(row.get("time"), *(row[name] for name in by)): row for row in rows}
    assert len(found) == len(rows)
    assert {key: row["count"] for key, row in found.items()} == \
        {key: len(values) for key, values in groups.items()}
    for key, row in found.items() if of else ():
        values = sorted(each for each in groups[key] if each is not None)
        assert (row["sum"], row["min"], row["max"]) == \
            ((sum(values), values[0], values[-1]) if values else (None,) * 3)
        for name, part in (("p50", 50), ("p99", 99)) if values else ():
            exact = values[-(-len(values) * part // 100) - 1]
            assert abs(row[name] - exact) <= (abs(exact) / 250 if len(values) > 128 else 0)


def test_slices_and_intervals_count_each_event_once(host, rubato):
    host.call("make_trace", "trace", "40000", "3", "4096")
    everything = rubato.events("trace")
    check_against_print(rubato, "trace", everything, ["comm", "fd"], "ret")
    check_against_print(rubato, "trace", everything, ["event", "cpu"], every=777_777)
    check_against_print(rubato, "trace", everything, ["filename", "next_comm", "tid"])
    times = [f"{everything[at]['time'] / 1e9:.9f}" for at in (9000, 31000)]
    for selection in (["--since", times[0], "--until", times[1], "--cpu", "0,2"],
                      ["--where", "fd > 20 || sched_waking", "--pid", "1003,1004,1017"],
                      ["-e", "span:syscall"]):
        check_against_print(rubato, "trace", rubato.events("trace", *selection), ["pid", "fd"],
                            "duration" if "-e" in selection else "tid", selection=selection)


def write_values(host, values, kind="s64", code="q"):
    records = [event(1000 + at, 200, code, each) for at, each in enumerate(values)]
    classes = [{"id": 200, "name": "test:number", "fields": [["n", kind]]}]
    return Traces(host).write("trace", Ring().stream([*running(1000), *records]),
                              classes=classes).name


def test_usual_sizes_and_negative_values_have_exact_percentiles(host, rubato):
    values = [4096] * 500 + [65536] * 100 + [-2**63] + [-11] * 200 + [0, 1000000]
    Random(1).shuffle(values)
    row, = count(rubato, write_values(host, values), "--of", "n", "--histogram")
    assert table([row], "count", "sum", "min", "p50", "p99", "max") == \
        [(len(values), sum(values), -2**63, 4096, 65536, 1000000)]
    assert table(row["histogram"], "from", "to", "count") == [
        (-2**63, -2**63, 1), (-15, -8, 200), (0, 0, 1), (4096, 8191, 500), (65536, 131071, 100),
        (524288, 1048575, 1)]
    lines = rubato("count", "trace", "--of", "n", "--histogram").stdout.splitlines()
    assert ["4,096", "to", "8,191", "500", "#" * 40] in [line.split() for line in lines]


def test_a_sum_does_not_wrap(host, rubato):
    row, = count(rubato, write_values(host, [2**64 - 1] * 200, "u64", "Q"), "--of", "n")
    assert (row["sum"], row["max"]) == (float(200 * 2**64), 2**64 - 1)


def test_too_many_groups_are_refused(host, rubato):
    trace = write_values(host, range(25000))
    assert len(count(rubato, trace, "--by", "n", "--max-groups", "25000")) == 25000
    outcome = rubato("count", trace, "--by", "n", "--max-groups", "24999", check=False)
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "more groups than the limit of 24,999" in outcome.stderr


def test_a_followed_trace_gathers_them(host, rubato):
    trace = write_values(host, [*range(25000), 0, 24999])
    rows = count(rubato, trace, "--follow", "--by", "n", "--max-groups", "2")
    assert table(rows, "n", "count") == [(0, 2), (1, 1), ("(other)", 24999)]


def test_rows_are_sorted_and_the_rest_is_told_of(host, rubato):
    story = Story(host, PLAYER)
    for ms, (fd, size) in enumerate([(3, 1), (3, 1), (3, 1), (4, 60), (4, 60), (5, 100)], 1):
        story.read(ms, 0, ms + 0.5, fd, size)
    question = [story.write(10), "-e", "span:syscall", "--by", "fd"]
    for options, order in (([], [3, 4, 5]), (["--of", "ret"], [4, 5, 3]),
                           (["--of", "ret", "--sort", "max", "--top", "2"], [5, 4])):
        assert [row["fd"] for row in count(rubato, *question, *options)] == order
    assert rubato("count", *question, "--of", "duration", "--top", "1").stdout.splitlines() == [
        "fd  count     sum     min     p50     p99     max",
        " 3      3  1.5 ms  500 us  500 us  500 us  500 us",
        "and 2 more, with a count of 3; --top N shows more"]
    assert count(rubato, "trace", "-e", "sys_enter_read", "--by", " COUNT\r") == \
        [{"fields.count": 4096, "count": 6}]
    assert count(rubato, "trace", "-e", "sched_switch") == [{"count": 0}]


def test_losses_stand_beside_the_intervals_that_they_touch(host, rubato):
    story = Story(host, PLAYER)
    for ms in 1, 11:
        story.mark(ms, 0, b"a")
    story.lose(25, 0, PLAYER, 7)
    for ms in 26, 35:
        story.mark(ms, 0, b"a")
    trace = story.write(40)
    rows = count(rubato, trace, "-e", "mark", "--every", "10ms")
    assert table(rows, "time", "count", "lost") == [
        (story.start + ms * MS, 1, lost) for ms, lost in ((0, 0), (10, 7), (20, 7), (30, 0))]
    outcome = rubato("count", trace, "-e", "mark")
    assert outcome.stdout.split() == ["count", "lost", "4", "7"]
    assert "7 events were lost" in outcome.stderr


def test_damage_is_told_and_counted_as_lost(host, rubato):
    ring = Ring()
    packets = ring.stream(*([*running(time), result(time, 1)] for time in (1, 2, 3)))
    packets[2] = packets[2][:HEADER] + b"\xfe" * (len(packets[2]) - HEADER)
    outcome = rubato("count", Traces(host).write("trace", packets), "--format", "json", check=False)
    assert (outcome.status, outcome.json()) == (1, [{"count": 2, "lost": 1}])
    assert "skipped bytes" in outcome.stderr


def test_calls_have_the_path_of_their_descriptor(host, rubato):
    story = Story(host, PLAYER, HOG)
    story.open(1, 0, b"/music/../song")
    story.read(2, 0, 3, result=70)
    story.open(4, 0, b"/cover")
    story.read(5, 0, 6, result=5)
    story.read(7, 0, 8, result=6)
    story.read(2, 1, 3, result=900)
    trace = story.write(10)
    for events in "sys_exit_read", "span:syscall":
        rows = count(rubato, trace, "-e", events, "--where", "ret != 3", "--by", "path", "--of",
                     "ret")
        assert table(rows, "path", "sum") == [(None, 900), ("/song", 70), ("/cover", 11)]
    rows = count(rubato, trace, "-e", "sys_enter_read", "--since", "+4.5ms", "--by", "path")
    assert rows == [{"path": "/cover", "count": 2}]
    assert count(rubato, trace, "--by", "path", "--follow") == count(rubato, trace, "--by", "path")


def test_a_path_that_was_read_late_counts_once(host, rubato):
    records = [*running(1), result(1, 0), *unread_openat(2, 9), result(3, 0),
               late_path(4, 9, b"/late"), result(5, 0), late_path(6, 77, b"/alone")]
    trace = Traces(host).write("trace", Ring().stream(records))
    assert table(count(rubato, trace, "--by", "filename"), "filename", "count") == \
        [(None, 3), ("/late", 1)]


def test_names_are_shown_only_where_all_events_agree(host, rubato):
    classes = [{"id": 200, "name": "test:hex", "fields": [["n", "u8", "hex"], ["a", "u8[2]"]]},
               {"id": 201, "name": "test:plain", "fields": [["n", "u64"]]}]
    records = [*running(1), event(1, 200, "BBB", 16, 1, 2), event(2, 200, "BBB", 17, 1, 3),
               event(3, 201, "Q", 16)]
    trace = Traces(host).write("trace", Ring().stream(records), classes=classes)
    assert rubato("count", trace, "--by", "n").stdout.split()[2:] == ["16", "2", "0x11", "1"]
    assert [row["a"] for row in count(rubato, trace, "--by", "a")] == [[1, 2], [1, 3], None]
    assert table(count(rubato, trace, "--by", "a[0]", "--of", "a[1]"), "a[0]", "sum") == \
        [(1, 5), (None, None)]


def test_texts_of_programs_stay_text(host, rubato):
    story = Story(host, PLAYER)
    story.mark(1, 0, b'=HYPERLINK("x")\x1b[2J\n')
    question = ["count", story.write(10), "-e", "mark", "--by", "text"]
    assert "\x1b" not in rubato(*question).stdout
    assert list(csv.reader(io.StringIO(rubato(*question, "--format", "csv").stdout))) == \
        [["text", "count"], ['\'=HYPERLINK("x")\\x1b[2J\\n', "1"]]
    assert json.loads(rubato(*question, "--format", "json").stdout)[0]["text"] == \
        '=HYPERLINK("x")\x1b[2J\n'


def test_stacks_are_counted_by_their_names(host, rubato):
    trace = lock_and_naps(host, True).write(3000)
    stacks = Counter(tuple(frame["symbol"] for frame in span.get("stack", ())) or None
                     for span in rubato.events(trace, "-e", "span:offcpu"))
    question = [trace, "-e", "span:offcpu", "--of", "duration", "--by"]
    rows = count(rubato, *question, "stack,function")
    assert {row["stack"] and tuple(row["stack"]): row["count"] for row in rows} == stacks
    assert rows[0]["function"] == "schedule" and "pthread_mutex_lock" in rows[0]["stack"]
    assert "\n    pthread_mutex_lock\n" in rubato("count", *question, "stack").stdout


@pytest.mark.parametrize("options, told", [
    ("--by flename", "did you mean filename?"),
    ("--by com", "did you mean comm"),
    ("-e sys_enter_read --by size", "the fields are fd, buf, count, and cpu"),
    ("-e sched_switch --by path", "syscalls have one"),
    ("--of duration", "spans have one"),
    ("--of filename", "'filename' is no integer"),
    ("--of fd,ret", "it takes one field"),
    ("--by fd,FD", "'FD' is named twice"),
    ("--by fd[0]", "an array 'fd'"),
    ("--by fd[-1]", "no element of an array"),
    ("--by ,", "the list of fields is empty"),
    ("--by " + ",".join("abcdefghijklmnopq"), "at most 16 fields"),
    ("--histogram", "name the field with --of"),
    ("--top 0", "at least 1"),
    ("--every 1ns", "at least 1 us"),
    ("--duration 1s", "need --live"),
    ("--live --since +1s", "takes no --since"),
    ("--live", "name them with -e"),
])
def test_mistakes_are_named(host, rubato, options, told):
    host.call("make_trace", "trace", "10")
    outcome = rubato("count", "trace", *options.split(), check=False)
    assert (outcome.status, outcome.stdout) == (2, "") and told in outcome.stderr
