# SPDX-License-Identifier: MIT
"""What `report --format html` puts in the timeline. test_page_browser.py drives the page."""
import pytest

from harness import ROOT
from host import scene, story, told
from host.pages import Page, Slice
from host.scene import (DECODER, END, HOG, MS, NASTY, PAUSE, PLAYER, STALL, START, US, at, event,
                        packet, switch, waking)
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
    cpu, player = page.cpus[0], page.tasks[PLAYER]
    assert page.slices(cpu["tasks"]) == [Slice(START, at(10), "player (100)"),
                                         Slice(at(10), at(60), "hog (200)"),
                                         Slice(at(60), at(70), "player (100)")]
    assert page.slices(cpu["irqs"]) == [Slice(at(19, 900), at(20, 100), "IRQ 30 sound"),
                                        Slice(at(30), at(30, 20), "local_timer")]
    assert page.slices(cpu["softirqs"]) == [Slice(at(30, 25), at(30, 75), "softirq unnamed")]
    assert page.slices(cpu["khz"], False) == [Slice(START, at(15), 2000000),
                                              Slice(at(15), END, 3000000)]
    assert page.slices(page.cpus[1]["limit"], False)[1] == Slice(at(50), END, 900000)
    assert page.slices(player["woken"]) == [Slice(STALL, at(60), "IRQ 30 sound")]
    assert page.slices(player["calls"]) == [Slice(at(2), at(3), "read")]
    assert page.slices(page.tasks[DECODER]["blocked"]) == [Slice(at(95), END, "")]
    [preempted] = page.slices(page.tasks[DECODER]["preempted"])
    assert preempted[:2] == (at(2), at(2, 900)) and preempted.value.endswith(f"({NASTY})")
    assert page.slices(page.tasks[NASTY]["calls"])[0].value.endswith(" → ENOENT")
    assert page.slices(*page.timeline["marked"]["lanes"]) == [Slice(at(1), at(61), "frame")]
    assert page.slices(*page.timeline["requests"]["lanes"]) == [
        Slice(at(5), at(5, 500), "read 4 KiB on 8:0")]


def test_nothing_is_drawn_across_a_loss(host, page_of):
    page = page_of(scene.write(host))
    assert page.slices(page.cpus[1]["lost"]) == [Slice(at(80), at(90), "12 events lost")]
    assert [each[:2] for each in page.slices(page.cpus[1]["tasks"])[-2:]] == [
        (at(2, 900), at(80)), (at(90), at(95))]
    assert page.slices(page.tasks[DECODER]["calls"]) == []


def test_nothing_is_drawn_across_a_pause(host, page_of):
    ring = Ring(0)
    Traces(host).write("trace", [ring.edge(OPENING, START), packet(
        ring, HOG, waking(at(1), PLAYER, 0), switch(at(60), HOG, PLAYER)), ring.edge(CLOSING, END)
    ], Ring(0, channel=1).stream([event(time, PAUSE, "QB", time, paused) for time, paused in (
        (START, 0), (at(10), 1), (at(50), 0), (at(80), 1))]))
    page = page_of("trace")
    assert page.slices(page.timeline["paused"]) == [Slice(at(10), at(50), "")]
    assert [each[:2] for each in page.slices(page.cpus[0]["tasks"])] == [
        (START, at(10)), (at(50), at(60)), (at(60), at(80))]
    assert page.slices(page.tasks[PLAYER]["woken"]) == []


def test_a_real_trace_has_a_slice_between_each_two_switches(rubato, page_of):
    page = page_of(SAMPLE)
    for number, cpu in page.cpus.items():
        switches = rubato.events(SAMPLE, "-e", "sched_switch", "--cpu", number)
        expected = [(first["time"], second["time"], "{prev_comm} ({prev_pid})".format(
            **second["fields"])) for first, second in zip(switches, switches[1:]) if second["tid"]]
        runs = []
        for each in page.slices(cpu["tasks"]):
            is_renamed = runs and runs[-1][1] == each.start and (
                runs[-1][2].split()[-1] == each.value.split()[-1])
            runs.append((runs.pop()[0] if is_renamed else each.start, each.end, each.value))
        assert [run for run in runs
                if switches[0]["time"] < run[1] <= switches[-1]["time"]] == expected != []


def test_a_selection_chooses_rows_and_keeps_the_culprit(host, page_of):
    page = page_of(scene.write(host), "--comm", "player", "--cpu", "0", "--since", "10.005")
    assert (set(page.tasks), set(page.cpus)) == ({PLAYER, HOG}, {0})
    assert page.slices(page.cpus[0]["khz"], False)[0] == Slice(at(5), at(15), 2000000)
    assert page.slices(page.cpus[0]["tasks"])[0] == Slice(at(5), at(10), "player (100)")


def test_a_window_has_what_began_before_it(host, page_of):
    """CPU 0 has no event at all between these times."""
    page = page_of(scene.write(host), "--since", "10.040", "--until", "10.050")
    assert page.slices(page.cpus[0]["tasks"]) == [Slice(at(40), at(50), "hog (200)")]
    assert page.slices(page.tasks[PLAYER]["woken"]) == [Slice(at(40), at(50), "IRQ 30 sound")]
    assert page.tasks[HOG]["ran"] == 10 * MS
    page = page_of("scene", "--since", "10.0025")
    assert page.slices(page.tasks[PLAYER]["calls"]) == [Slice(at(2, 500), at(3), "read")]
    assert page.slices(*page.timeline["marked"]["lanes"]) == [Slice(at(2, 500), at(61), "frame")]


def test_a_slice_has_the_name_of_its_moment(host, page_of):
    tale = story.Story(host, HOG)
    tale.switch(10, 0, PLAYER, story.RUNNABLE)
    tale.rename(20, 0, PLAYER, b"tool")
    tale.switch(30, 0, HOG)
    page = page_of(tale.write(40), "--comm", "player", "--comm", "hog")
    assert page.slices(page.cpus[0]["tasks"])[1:3] == [Slice(at(10), at(20), "player (100)"),
                                                       Slice(at(20), at(30), "tool (100)")]
    assert page.slices(page.tasks[HOG]["preempted"]) == [Slice(at(10), at(30), "player (100)")]
    assert (page.tasks[PLAYER]["comm"], page.tasks[PLAYER]["ran"]) == ("tool", 20 * MS)


def test_marks_of_one_text_pair_within_their_threads(host, page_of):
    page = page_of(told.write_marks(host))
    assert sorted(each[:2] for lane in page.timeline["marked"]["lanes"]
                  for each in page.slices(lane)) == told.MARKED


def test_nothing_is_drawn_across_a_suspend(host, page_of):
    page = page_of(told.write_suspend(host))
    assert page.slices(page.timeline["suspended"]) == [Slice(at(10), at(50), "")]
    assert [each[:2] for each in page.slices(page.cpus[0]["tasks"])] == [
        (START, at(10)), (at(50), END)]
    assert page.slices(page.tasks[PLAYER]["calls"]) == page.timeline["marked"]["lanes"] == []
    page = page_of("trace", "--until", "10.030")
    assert page.slices(page.timeline["suspended"]) == [Slice(at(10), at(30), "")]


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
    assert page.data["findings"][0]["victim"]["tid"] == PLAYER
    slices = page.slices(page.cpus[1]["tasks"])
    assert len(slices) < turns * 0.75
    assert sum(each.count for each in slices) == turns + 1
    assert [each.count for each in slices
            if stall - 20 * MS <= each.start < stall + 60 * MS] == [1] * 20_000


def test_messages_are_in_the_timeline(host, rubato, page_of):
    host.call("logger", "sample", "log")
    page = page_of("log")
    assert [(each.start, each.value.replace("\0", "\x1a"))  # as a field has it
            for each in page.slices(page.timeline["messages"])] == [
        (line["time"], "logger: " + line["fields"]["message"].removesuffix("\n"))
        for line in rubato.events("log")]


def test_top_limits_findings_and_rows_but_no_histogram(page_of):
    whole, cut = (page_of(SAMPLE, "--threshold", "1us", "--top", top).data for top in ("all", "1"))
    assert len(cut["findings"]) == 1 < cut["findingsLeftOut"] + 1 == len(whole["findings"])
    tables = [[table for view in data["views"] for table in view["tables"]]
              for data in (whole, cut)]
    assert {table["whole"] for table in tables[0] if table["total"] > 1} == {0, 1}
    assert [table["rows"] for table in tables[1]] == [
        table["rows"][:None if table["whole"] else 1] for table in tables[0]]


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
