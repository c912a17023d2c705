# SPDX-License-Identifier: MIT
"""atrace's text and counters, on traces whose every figure is known."""
import pytest

from host.scene import event
from host.story import BUSY, MIDDLE, MS, PLAYER, Story, report, table
from host.test_export import Perfetto

PRINT = {"id": 900, "name": "ftrace:print", "fields": [["ip", "u64"], ["buf", "string"]]}


@pytest.fixture(params=["rubato:mark", "ftrace:print"])
def written(request, host):
    """Makes a trace of (ms, CPU, text). CPUs 0 and 1 run two threads of one process."""
    def write(*lines):
        story = Story(host, PLAYER, MIDDLE, BUSY)
        story.traces.schema["classes"].append(PRINT)
        for ms, cpu, text in lines:
            if text is None:
                story.lose(ms, cpu, PLAYER)
            elif request.param == "rubato:mark":
                story.mark(ms, cpu, text.encode())
            else:
                story.put(cpu, event(story.at(ms), PRINT["id"], "Q", 0, text=f"{text}\n".encode()))
        return story.write(100)
    return write


def spans(rubato, trace, *selection):
    return [(span["comm"], span["fields"]["text"], span["fields"]["duration"] / MS)
            for span in rubato.events(trace, "-e", "span:mark", *selection)
            if span["event"] == "span:mark"]


def counters(rubato, trace, *options):
    rows = report(rubato, trace, "--view", "counters", *options)["views"]["counters"]
    return [row for row in rows if row["name"] != "begun"]


def test_ends_close_the_innermost_span_of_their_thread(rubato, written):
    trace = written((1, 0, "E"), (2, 0, "B|7|frame"), (3, 1, "B|7|load"), (4, 0, "B|7|a|b"),
                    (5, 0, "E|7"), (8, 0, "E|7|other"), (10, 1, "E"), (11, 0, "B|7|unfinished"),
                    (12, 0, "I|7|tick"), (13, 0, "plain words"))
    assert spans(rubato, trace) == [("player", "a|b", 1), ("player", "frame", 6),
                                    ("middle", "load", 7)]
    assert spans(rubato, trace, "--where", 'text == "f*" && duration > 5ms') == \
        [("player", "frame", 6)]
    assert sorted(table(report(rubato, trace)["views"]["marks"], "text", "count", "spans")) == [
        ("a|b", 1, 1), ("frame", 1, 1), ("load", 1, 1), ("plain words", 1, 0), ("tick", 1, 0),
        ("unfinished", 1, 0)]


def test_cookies_pair_across_threads_and_may_overlap(rubato, written):
    trace = written((1, 0, "S|7|fetch|1"), (2, 0, "S|7|fetch|2"), (3, 2, "F|8|fetch|1"),
                    (4, 1, "F|7|fetch|1"), (9, 1, "F|7|fetch|2"))
    assert spans(rubato, trace) == [("player", "fetch", 3), ("player", "fetch", 7)]


def test_no_end_goes_to_a_beginning_from_before_a_loss(rubato, written):
    trace = written((1, 0, "B|7|outer"), (5, 0, None), (6, 0, "B|7|inner"), (7, 0, "E"),
                    (8, 0, "E"))
    assert spans(rubato, trace) == [("player", "inner", 1)]


def test_other_text_is_an_instant(rubato, written):
    texts = ["B|", "B|7", "B|x|name", "Ex", "E|x", "S|7|name", "C|7|name", "C|7|name|", "C|7||1",
             "C|7|name|1x", "C|7|name|nan", "X|7|name|1", "B|12345678901|name"]
    trace = written(*((1 + at, 0, text) for at, text in enumerate(texts)))
    assert {row["text"] for row in report(rubato, trace, "--view", "marks")["views"]["marks"]} == \
        set(texts)
    assert not spans(rubato, trace) and not counters(rubato, trace)


def test_each_process_has_its_own_counters(host, rubato, written):
    large = 2**62 + 1
    trace = written((1, 0, "C|1|depth|-4"), (2, 1, "C|1|depth|10|category"), (3, 0, "C|1|depth|3"),
                    (4, 2, f"C|1|depth|{large}"), (5, 2, "C|1|load|0.25"))
    assert table(counters(rubato, trace), "name", "comm", "min", "mean", "max", "last") == [
        ("depth", "busy", *[float(large)] * 4), ("depth", "player", -4, 3, 10, 3),
        ("load", "busy", *[0.25] * 4)]
    assert table(counters(rubato, trace, "--pid", PLAYER), "samples") == [(3,)]
    query = "SELECT pid, name, value FROM counters WHERE pid IS NOT NULL"
    rows = rubato("sql", trace, query, "--format", "json").json()
    assert table(rows, "pid", "name", "value") == [
        (PLAYER, "depth", -4), (PLAYER, "depth", 10), (PLAYER, "depth", 3), (BUSY, "depth", large),
        (BUSY, "load", 0.25)]
    counted = rubato("count", trace, "-e", "span:counter", "--where", "value > 0 && value < 99",
                     "--by", "name", "--of", "value", "--format", "json").json()
    assert table(counted, "name", "count", "sum") == [("depth", 2, 13)]
    assert not rubato.events(trace, "-e", "span:*")

    exported = Perfetto(host, rubato, trace)
    assert [value for _, track, _, value, _ in exported.tracked if track == "depth"] == \
        [-4, 10, 3, large]
    tracks = exported.parts("track")
    owners = {track["uuid"]: track["process"][0]["pid"] for track in tracks if "process" in track}
    assert [owners[track["parent"]] for track in tracks if track.get("name") == "depth"] == \
        [PLAYER, BUSY]


def test_the_machines_counters_are_weighted_by_time(host, rubato):
    story = Story(host, PLAYER)
    for ms, value in (0, 100), (10, 20), (90, 60):
        story.add(ms, 0, "value", value, text=b"level")
    trace = story.write(100)
    keys = "pid", "samples", "min", "mean", "max", "last"
    assert table(counters(rubato, trace), *keys) == [(None, 3, 20, 32, 100, 60)]
    assert table(counters(rubato, trace, "--since", "+80ms"), *keys) == [(None, 1, 20, 40, 60, 60)]


def test_perfetto_gets_spans_that_nest_even_if_they_begin_at_once(host, rubato, written):
    trace = written((1, 0, "B|7|outer"), (1, 0, "B|7|inner"), (2, 0, "E"), (2, 0, "E"))
    assert [(kind, name) for _, track, kind, name, _ in Perfetto(host, rubato, trace).tracked
            if track == "Spans"] == [("BEGIN", "outer"), ("BEGIN", "inner"), ("END", None),
                                     ("END", None)]
