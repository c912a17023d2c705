# SPDX-License-Identifier: MIT
"""The library's spans, instants and counters: in its own log, and gathered into a trace."""
from collections import Counter

import pytest

from host.story import PLAYER, Story, report, table
from host.test_export import Perfetto

RING_FRAMES = 60_000  # more than a thread's ring holds


def gather(host, steps, history=0, start=10**6):
    """Into "trace". Returns the lines of the output: the last has the recorder's counts."""
    Story(host, PLAYER, start=start).write(1, mode="overwrite" if history else "discard")
    result = host.run(f"gather_into trace {history} {steps}")
    assert not result.stderr
    return [[*map(int, line.split())] for line in result.stdout.splitlines()]


@pytest.fixture(params=["log", "trace"])
def written(request, host):
    def write(steps):
        if request.param == "log":
            host.run(f"spanner log=log {steps}")
        else:
            gather(host, f"spanner {steps}")
        return request.param
    return write


def counted(rubato, trace, *options):
    return rubato("count", trace, *options, "--format", "json").json()


def spans(rubato, trace, *selection):
    rows = counted(rubato, trace, "-e", "span:mark", "--by", "text", *selection)
    return dict(table(rows, "text", "count"))


def totals(rubato, trace):
    """Without the story's own event."""
    info = rubato("info", trace, "--format", "json", check=False).json()
    return [info["events"] - 1, info["lost"], info["overwritten"]]


def test_with_nothing_recording_no_argument_is_evaluated(host):
    host.run("spanner off frames=2; RUBATO_SPANS=short spanner off")
    host.run(f"RUBATO_SPANS={'0' * 48} spanner frames=2 off")


def test_spans_nest_and_reach_every_reader(host, rubato, written):
    trace = written("end frames=10 begin=unfinished")
    found = rubato.events(trace, "-e", "span:mark")
    assert [span["fields"]["text"] for span in found] == ["part 0", "frame", "part 1", "frame"] * 5
    for inner, outer in zip(found[::2], found[1::2]):
        assert outer["time"] - outer["fields"]["duration"] <= \
            inner["time"] - inner["fields"]["duration"] <= inner["time"] <= outer["time"]
    assert {span["comm"] for span in found} == {"spanner"}
    assert spans(rubato, trace, "--where", 'text == "part*"') == {"part 0": 5, "part 1": 5}

    views = report(rubato, trace, "--comm", "spanner")["views"]
    assert sorted(table(views["marks"], "text", "count", "spans")) == [
        ("100% drawn", 10, 0), ("frame", 10, 10), ("part 0", 5, 5), ("part 1", 5, 5),
        ("unfinished", 1, 0)]
    assert ("number", "spanner", 0, 4.5, 9, 9) in \
        table(views["counters"], "name", "comm", "min", "mean", "max", "last")
    query = ("SELECT count(*) AS n FROM counters c JOIN span_mark m ON m.text = 'frame' "
             "AND c.time BETWEEN m.start_time AND m.time AND c.tid = m.tid")
    assert rubato("sql", trace, query, "--format", "json").json()[0]["n"] >= 10
    exported = Counter(event[1:3] for event in Perfetto(host, rubato, trace).tracked)
    assert exported["Spans", "BEGIN"] == exported["Spans", "END"] == 20
    assert exported["number", "COUNTER"] == 10
    rubato("export", trace, "--format", "ctf", "-o", "ctf")
    assert host.run("babeltrace2 ctf").stdout.count("100% drawn") == 10
    rubato("report", trace, "-o", "page.html")


def test_a_programs_span_claims_no_cgroup(rubato, written):
    rows = rubato("sql", written("frames=1"), "select distinct cgroup from span_mark",
                  "--format", "json").json()
    assert rows == [{"cgroup": None}]


def test_any_name_will_do(rubato, written):
    *instants, counter = rubato.events(written("names"), "-e", "rubato:mark,rubato:value",
                                       "--comm", "spanner")
    assert [event["fields"]["text"] for event in instants] == [
        "(null)", "", "B|1|no atrace", *["a literal that is too long for the quickest way"] * 2]
    assert counter["fields"] == {"name": "x" * 255, "value": -2**63}


def test_threads_and_killed_children_keep_their_own_spans(rubato, written):
    trace = written("begin=all threads=3 fork=5 clone=7 frames=2 end")
    rows = counted(rubato, trace, "-e", "span:mark", "--where", 'text == "frame"',
                   "--by", "pid,tid,comm", "--top", 100)
    assert Counter(table(rows, "comm", "count")) == {
        ("worker", 3): 40, ("spanner", 5): 1, ("spanner", 7): 1, ("spanner", 2): 1}
    assert len({row["pid"] for row in rows}) == 3 and spans(rubato, trace)["all"] == 1


def test_a_recorder_gets_the_spans_and_the_log_its_messages(host, rubato):
    gather(host, "spanner log=log frames=3 run='spanner frames=4'")
    assert spans(rubato, "trace")["frame"] == 7
    assert [event["event"] for event in rubato.events("log")] == ["log:message"]


def test_a_full_ring_loses_events_that_are_counted_and_pair_with_nothing(host, rubato):
    stop = 'run="kill -STOP $PPID"'
    go = 'run="kill -CONT $PPID; until ls trace/rubato | grep -q spans-; do sleep 0.01; done"'
    *_, counts = gather(host, f"sh -c 'spanner begin=outer {stop} frames={RING_FRAMES} {go} "
                              "begin=later end end'")
    assert counts == totals(rubato, "trace") and counts[1] > 0
    assert sum(counts) == 6 * RING_FRAMES + 4
    found = spans(rubato, "trace")
    assert "outer" not in found and found["later"] == 1 and found["frame"] < RING_FRAMES


def test_rings_wrap_and_signal_handlers_may_write(host, rubato):
    (signalled,), counts = gather(host, f"spanner frames={RING_FRAMES} interrupted=20")
    assert counts == totals(rubato, "trace") and sum(counts) == 6 * RING_FRAMES + signalled
    assert set(spans(rubato, "trace")) == {"frame", "part 0", "part 1"}


def test_a_flight_recorder_keeps_the_latest(host, rubato):
    (counts,) = gather(host, "spanner frames=10000", history=100_000)
    assert counts == totals(rubato, "trace") and sum(counts) == 60_000 and counts[2] > 0
    values = [event["fields"]["value"] for event in
              rubato.events("trace", "--where", 'name == "number"') if "name" in event["fields"]]
    assert values == list(range(values[0], 10_000))
    rubato("export", "trace", "--format", "flat", "-o", "copy.rbt")
    assert totals(rubato, "copy.rbt") == counts


def test_a_snapshot_keeps_those_before_the_kernels_first_event(host, rubato):
    gather(host, "spanner frames=3", history=100_000, start=10**18)
    assert totals(rubato, "trace") == [18, 0, 0]


def test_a_copy_has_what_is_selected(host, rubato):
    gather(host, "spanner frames=4 threads=2")
    rubato("export", "trace", "--format", "flat", "-o", "all.rbt")
    rubato("export", "trace", "--format", "flat", "-o", "some.rbt", "--where", 'text == "frame"',
           "--comm", "worker")
    assert spans(rubato, "all.rbt") == spans(rubato, "trace")
    assert spans(rubato, "some.rbt") == {"frame": 80}


def test_damage_is_told_and_counted_and_repaired(host, rubato):
    (counts,) = gather(host, "spanner frames=5000")
    piece = next((host.dir / "trace/rubato").glob("spans-*"))
    data = bytearray(piece.read_bytes())
    data[1000] ^= 1
    piece.write_bytes(data)
    events, lost, _ = totals(rubato, "trace")
    assert lost > 0 and events > 0 and events + lost == counts[0]
    result = rubato("print", "trace", "--count", check=False)
    assert result.status == 1 and "the log of spans in trace" in result.stderr
    rubato("repair", "trace", "-o", "sound", check=False)
    assert totals(rubato, "sound")[0] == events and not rubato("print", "sound").stderr
