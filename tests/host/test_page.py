# SPDX-License-Identifier: MIT
"""What `report --format html` puts in the timeline. test_page_browser.py drives the page."""
import pytest

from harness import ROOT
from host import scene, story, told
from host.pages import OPEN_END, OPEN_START, Page, Slice
from host.scene import (DECODER, END, HOG, MS, NASTY, PAUSE, PLAYER, STALL, START, US, at, event,
                        packet, switch, waking)
from host.test_frames import long_one
from host.test_graph import graph_trace
from host.traces import CLOSING, OPENING, Ring, Traces

SAMPLE = ROOT / "tests/samples/version-1"


@pytest.fixture
def page_of(host, rubato):
    def make(*arguments):
        (host.dir / "page.html").write_text(rubato("report", *arguments, "--format", "html").stdout)
        return Page(host.dir / "page.html")
    return make


def test_each_lane_has_what_happened(host, page_of):
    page = page_of(scene.write(host))
    assert page.slices("cpu0", "tasks") == [Slice(START, at(10), "player (100)"),
                                            Slice(at(10), at(60), "hog (200)"),
                                            Slice(at(60), at(70), "player (100)")]
    assert page.slices("cpu0", "irqs") == [Slice(at(19, 900), at(20, 100), "IRQ 30 sound"),
                                           Slice(at(30), at(30, 20), "local_timer")]
    assert page.slices("cpu0", "softirqs") == [Slice(at(30, 25), at(30, 75), "softirq unnamed")]
    assert page.slices("cpu0", "khz") == [Slice(START, at(15), 2000000),
                                          Slice(at(15), END, 3000000)]
    assert page.slices("cpu1", "limit")[1] == Slice(at(50), END, 900000)
    assert page.slices(f"t{PLAYER}", "woken") == [Slice(STALL, at(60), "IRQ 30 sound")]
    assert page.slices(f"t{PLAYER}", "calls") == [Slice(at(2), at(3), "read")]
    assert page.slices(f"t{DECODER}", "blocked") == [Slice(at(95), END, "")]
    [preempted] = page.slices(f"t{DECODER}", "preempted")
    assert preempted.times == (at(2), at(2, 900)) and preempted.value.endswith(f"({NASTY})")
    assert page.slices(f"t{NASTY}", "calls")[0].value.endswith(" → ENOENT")
    assert page.slices("marks", "marked") == [Slice(at(1), at(61), "frame")]
    [disk] = page.tracks("disk")
    assert (disk["title"], page.slices(disk["key"], "requests")) == (
        "8:0", [Slice(at(5), at(5, 500), "read 4 KiB for decoder (301)")])
    [sleep] = page.slices(f"t{PLAYER}", "asleep")
    assert (sleep, sleep.link) == (Slice(at(10), STALL, ", woken by IRQ 30 sound"), "cpu0")
    assert page.slices(f"t{DECODER}", "blocked")[0].open == OPEN_END
    assert [each.open for each in page.slices("cpu0", "tasks")] == [OPEN_START, 0, 0]


def test_nothing_is_drawn_across_a_loss(host, page_of):
    page = page_of(scene.write(host))
    assert page.slices("cpu1", "lost") == [Slice(at(80), at(90), "12 events lost")]
    assert [each.times for each in page.slices("cpu1", "tasks")[-2:]] == [
        (at(2, 900), at(80)), (at(90), at(95))]
    assert page.slices(f"t{DECODER}", "calls") == []


def test_nothing_is_drawn_across_a_pause(host, page_of):
    ring = Ring(0)
    Traces(host).write("trace", [ring.edge(OPENING, START), packet(
        ring, HOG, waking(at(1), PLAYER, 0), switch(at(60), HOG, PLAYER)), ring.edge(CLOSING, END)
    ], Ring(0, channel=1).stream([event(time, PAUSE, "QB", time, paused) for time, paused in (
        (START, 0), (at(10), 1), (at(50), 0), (at(80), 1))]))
    page = page_of("trace")
    assert page.slices("stops", "paused") == [Slice(at(10), at(50), "")]
    assert [each.times for each in page.slices("cpu0", "tasks")] == [
        (START, at(10)), (at(50), at(60)), (at(60), at(80))]
    assert page.slices(f"t{PLAYER}", "woken") == []


def test_a_real_trace_has_a_slice_between_each_two_switches(rubato, page_of):
    page = page_of(SAMPLE)
    for number, cpu in page.cpus.items():
        switches = rubato.events(SAMPLE, "-e", "sched_switch", "--cpu", number)
        expected = [(first["time"], second["time"], "{prev_comm} ({prev_pid})".format(
            **second["fields"])) for first, second in zip(switches, switches[1:]) if second["tid"]]
        runs = []
        for each in page.slices(cpu["key"], "tasks"):
            is_renamed = runs and runs[-1][1] == each.start and (
                runs[-1][2].split()[-1] == each.value.split()[-1])
            runs.append((runs.pop()[0] if is_renamed else each.start, each.end, each.value))
        assert [run for run in runs
                if switches[0]["time"] < run[1] <= switches[-1]["time"]] == expected != []


def test_a_selection_chooses_rows_and_keeps_the_culprit(host, page_of):
    page = page_of(scene.write(host), "--comm", "player", "--cpu", "0", "--since", "10.005")
    assert (set(page.tasks), set(page.cpus)) == ({PLAYER, HOG}, {0})
    assert page.slices("cpu0", "khz")[0] == Slice(at(5), at(15), 2000000)
    assert page.slices("cpu0", "tasks")[0] == Slice(START, at(10), "player (100)")


def test_a_window_has_what_began_before_it(host, page_of):
    """CPU 0 has no event at all between these times."""
    page = page_of(scene.write(host), "--since", "10.040", "--until", "10.050")
    assert page.slices("cpu0", "tasks") == [Slice(at(10), at(50), "hog (200)")]
    assert page.slices(f"t{PLAYER}", "woken") == [Slice(STALL, at(50), "IRQ 30 sound")]
    assert page.slices(f"t{PLAYER}", "woken")[0].open == OPEN_END
    assert page.tasks[HOG]["ran"] == 10 * MS
    page = page_of("scene", "--since", "10.0025")
    assert page.slices(f"t{PLAYER}", "calls") == [Slice(at(2), at(3), "read")]
    assert page.slices("marks", "marked") == [Slice(at(1), at(61), "frame")]


def test_a_slice_has_the_name_of_its_moment(host, page_of):
    tale = story.Story(host, HOG)
    tale.switch(10, 0, PLAYER, story.RUNNABLE)
    tale.rename(20, 0, PLAYER, b"tool")
    tale.switch(30, 0, HOG)
    page = page_of(tale.write(40), "--comm", "player", "--comm", "hog")
    assert page.slices("cpu0", "tasks")[1:3] == [Slice(at(10), at(20), "player (100)"),
                                                 Slice(at(20), at(30), "tool (100)")]
    assert page.slices(f"t{HOG}", "preempted") == [Slice(at(10), at(30), "player (100)")]
    assert [page.tasks[PLAYER][key] for key in ("names", "since", "ran")] == [
        ["player", "tool"], [0, 20 * MS], 20 * MS]


def test_marks_of_one_text_pair_within_their_threads(host, page_of):
    page = page_of(told.write_marks(host))
    assert sorted(each.times for depth in range(8) for each in page.slices(
        "marks", "marked", depth) if not each.open) == told.MARKED


def test_nothing_is_drawn_across_a_suspend(host, page_of):
    page = page_of(told.write_suspend(host))
    assert page.slices("stops", "suspended") == [Slice(at(10), at(50), "")]
    assert [each.times for each in page.slices("cpu0", "tasks")] == [
        (START, at(10)), (at(50), END)]
    assert page.slices(f"t{PLAYER}", "calls") == page.tracks("marks") == []
    page = page_of("trace", "--until", "10.030")
    assert page.slices("stops", "suspended") == [Slice(at(10), at(30), "")]


def test_only_the_busiest_of_many_tasks_keep_a_row(host, page_of):
    tale, now, tids = story.Story(host, story.IDLE), 0, range(1000, 4000)
    lengths = {tid: 1 + tid * 7 % len(tids) for tid in tids}
    for tid in tids:
        tale.switch(now, 0, tid, story.DEAD)
        now += lengths[tid] / 10**4
    tale.switch(now, 0, story.IDLE, story.DEAD)
    page = page_of(tale.write(now))
    assert list(page.tasks) == sorted(tids, key=lengths.get, reverse=True)[:500]
    assert page.timeline["tasksLeftOut"] == 2500


def test_a_crowded_trace_is_merged_but_not_around_its_finding(host, page_of):
    """On CPU 1 two tasks take turns, 300,000 times, while the hog holds CPU 0 for a part of it."""
    first, second, turns = Ring(0), Ring(1), 300_000
    end, stall = START + 4 * US * turns, at(600)
    pair = DECODER, NASTY
    crowd = [packet(second, DECODER, *(
        switch(START + 4 * US * turn, pair[turn % 2], pair[~turn % 2], 0)
        for turn in range(begin, begin + 2000))) for begin in range(0, turns, 2000)]
    Traces(host).write("trace", [first.edge(OPENING, START), packet(
        first, HOG, waking(stall, PLAYER, 0), switch(stall + 40 * MS, HOG, PLAYER)
    ), first.edge(CLOSING, end)], [second.edge(OPENING, START), *crowd, second.edge(CLOSING, end)])
    page = page_of("trace")
    assert page.report["findings"][0]["victim"]["tid"] == PLAYER
    slices = page.slices("cpu1", "tasks")
    assert len(slices) < turns * 0.75
    assert sum(each.count for each in slices) == turns + 1
    assert [each.count for each in slices
            if stall - 20 * MS <= each.start < stall + 60 * MS] == [1] * 20_000


def test_messages_are_in_the_timeline(host, rubato, page_of):
    host.call("logger", "sample", "log")
    page = page_of("log")
    assert [(each.start, each.value.replace("\0", "\x1a"))  # as a field has it
            for each in page.slices("messages", "messages")] == [
        (line["time"], "logger: " + line["fields"]["message"].removesuffix("\n"))
        for line in rubato.events("log")]


def test_top_limits_findings_but_no_table(page_of):
    whole, cut = (page_of(SAMPLE, "--threshold", "1us", "--top", top).report
                  for top in ("all", "1"))
    assert len(cut["findings"]) == 1 < cut["findingsLeftOut"] + 1 == len(whole["findings"])
    assert cut["views"] == whole["views"]
    assert any(len(table["rows"]) > 1 for table in cut["views"][0]["tables"])


def test_a_slice_has_the_bounds_of_its_two_events(rubato, page_of):
    page = page_of(SAMPLE)
    errors = {event["time"]: event["error_ns"] for event in rubato.events(SAMPLE, "--cpu", 0)}
    runs = [each for each in page.slices("cpu0", "tasks") if not each.open]
    assert [run.error for run in runs] == [errors[run.start] + errors[run.end] for run in runs]
    assert any(run.error for run in runs)


def test_functions_nest_under_their_task(host, page_of):
    page = page_of(graph_trace(host))
    assert [[(each.value, each.end - each.start) for each in page.slices("t7", "functions", depth)]
            for depth in range(3)] == [
        [("vfs_read", 8000)], [("check", 250), ("fill", 4000)], [("copy", 1000)]]


def test_spans_nest_under_their_thread_and_counters_have_tracks(host, page_of):
    ring, texts = Ring(0), [b"B|100|load", b"C|100|queue|3", b"B|100|parse", b"E|100",
                            b"C|100|queue|-7", b"E|100", b"done"]
    Traces(host).write("trace", [ring.edge(OPENING, START), packet(ring, PLAYER, *(
        scene.mark(at(1 + place), text) for place, text in enumerate(texts))),
        ring.edge(CLOSING, END)])
    page = page_of("trace")
    assert [page.slices(f"t{PLAYER}", "sections", depth) for depth in (0, 1)] == [
        [Slice(at(1), at(6), "load")], [Slice(at(3), at(4), "parse")]]
    assert page.slices("marks", "marks") == [Slice(at(7), at(7), "done")]
    [counter] = page.tracks("counter")
    assert (counter["title"], counter["pid"]) == ("queue", PLAYER)
    assert page.slices(counter["key"], "counter") == [Slice(at(2), at(5), 3), Slice(at(5), END, -7)]


def test_a_long_frame_is_drawn_as_late(host, rubato, page_of):
    trace = long_one(host)
    page, views = page_of(trace), rubato("report", trace, "--format", "json").json()["views"]
    [series], [late] = page.tracks("frames"), views["frames.late"]
    assert [each.times for each in page.slices(series["key"], "late")] == [
        (late["time"], late["time"] + late["duration_ns"])]
    assert len(page.slices(series["key"], "frames")) == views["frames"][0]["count"] - 1


def test_a_page_is_private_and_never_goes_to_a_terminal(host, rubato):
    rubato("report", scene.write(host), "--format", "html", "-o", "page.html")
    assert (host.dir / "page.html").stat().st_mode & 0o077 == 0
    result = host.run("script -qec 'rubato report scene --format html' /dev/null", check=False)
    assert result.status == 2 and "-o report.html" in result.stdout and "<" not in result.stdout
    result = rubato("report", "scene", "--format", "html", "-o", "/dev/full", check=False)
    assert result.status == 1 and "/dev/full" in result.stderr


@pytest.mark.parametrize("options, start", [
    ("-o out.html", "<!DOCTYPE"), ("-o out.HTML", "<!DOCTYPE"), ("-o out.json", "{"),
    ("-o out.txt", "scene:"), ("-o out.html --format text", "scene:")])
def test_the_name_of_the_file_chooses_the_format(host, rubato, options, start):
    scene.write(host)
    rubato("report", "scene", *options.split())
    assert (host.dir / options.split()[1]).read_text().startswith(start)
