# SPDX-License-Identifier: MIT
"""A report's findings, on traces whose every figure is known."""
import shlex
from pathlib import Path

import pytest

from host.scene import event
from host.story import (BLOCKED, BUSY, DEAD, HOG, HOLDER, IDLE, MIDDLE, MS, PLAYER, RUNNABLE,
                        Story, report, table)

DISK = 8 << 20
TRIGGER = {"id": 56, "name": "rubato:trigger",
           "fields": [["trigger", "u8"], ["event", "u32"], ["duration_ns", "u64"]]}


def hogged(host, length=40, **more):
    """The player is woken at 20 ms, and waits. The other CPU is busier, and innocent."""
    story = Story(host, PLAYER, BUSY, **more)
    story.switch(10, 0, HOG)
    story.irq(19.9, 0, 20, wakes=PLAYER)
    story.switch(20 + length, 0, PLAYER)
    return story


def gist(finding):
    return (finding["cause"], finding["victim"]["comm"], (finding["culprit"] or {}).get("comm"),
            finding["duration_ns"] / MS)


def only_finding(rubato, *arguments):
    finding, = report(rubato, *arguments)["findings"]
    return finding


def test_a_finding_says_who_how_long_why_and_where_to_look(host, rubato):
    story = hogged(host)
    story.history(0, "state", 0, 1200000, 800000, 3000000, 1)
    finding = only_finding(rubato, story.write(100, "it's a trace"))
    assert finding["text"] == (
        "player (100) waited 40 ms for CPU 0 behind the real-time task hog (200), which ran for "
        "nearly all of that time. CPU 0 was at 1.2 GHz.")
    assert (finding["time"], finding["cpu"], finding["khz"]) == (story.at(20), 0, 1200000)
    shown = rubato.events(*shlex.split(finding["command"])[2:])
    assert [event["event"] for event in shown if event["event"].startswith("sched")] == \
        ["sched:sched_waking", "sched:sched_switch"]
    text = rubato("report", "it's a trace").stdout
    assert f"1. {finding['text']}\n   $ {finding['command']}\n" in text
    assert text.index("1. player") < text.index("CPU time by task")


@pytest.mark.parametrize("selection", ["--comm player", "--pid 100", "--cpu 0", "--since +30ms",
                                       "-e sched_waking"])
def test_a_selection_never_hides_the_culprit(host, rubato, selection):
    finding = only_finding(rubato, hogged(host).write(100), *selection.split())
    assert gist(finding) == ("runnable", "player", "hog", 40)


@pytest.mark.parametrize("selection, verdict", [
    ("--comm busy", "No stall reaches the threshold of 1 ms."), ("--cpu 1", "No stall"),
    ("--since +70ms", "No stall"), ("--until +15ms", "No stall"),
    ("--comm nobody", "No task of the selection"),
    ("--threshold 50ms", "The nearest was one of 40 ms for player (100)")])
def test_a_selection_chooses_the_victims(host, rubato, selection, verdict):
    found = report(rubato, hogged(host).write(100), *selection.split())
    assert found["findings"] == [] and verdict in found["verdict"]


def test_a_selected_task_has_a_lower_threshold(host, rubato):
    trace = hogged(host, 3).write(100)
    assert report(rubato, trace)["findings"] == []
    assert only_finding(rubato, trace, "--comm", "player")["duration_ns"] == 3 * MS


def test_sleeping_by_choice_is_no_stall(host, rubato):
    story = Story(host, PLAYER, BUSY)
    story.switch(10, 0, IDLE)
    story.irq(500, 0, 500.01, wakes=PLAYER)
    story.switch(500.02, 0, PLAYER)
    story.switch(510, 0, IDLE)
    story.wake(900, 1, PLAYER, 0)
    story.switch(900.02, 0, PLAYER)
    found = report(rubato, story.write(1000))
    assert (found["findings"], found["verdict"]) == ([], "No stall reaches the threshold of 10 ms.")


def test_a_wait_that_outlasts_the_trace(host, rubato):
    story = Story(host, PLAYER)
    story.switch(10, 0, HOG, RUNNABLE)
    finding = only_finding(rubato, story.write(100))
    assert gist(finding) == ("runnable", "player", "hog", 90)
    assert "at least 90 ms" in finding["text"] and "still waiting" in finding["text"]


@pytest.mark.parametrize("priority, victim", [(120, "player"), (50, "busy")])
def test_one_cause_is_one_finding_about_the_most_urgent_task(host, rubato, priority, victim):
    story = Story(host, PLAYER)
    story.priorities[BUSY] = priority
    story.switch(1, 0, BUSY, RUNNABLE)
    story.switch(2, 0, HOG, RUNNABLE)
    story.switch(50, 0, BUSY)
    story.switch(51, 0, PLAYER)
    finding = only_finding(rubato, story.write(100))
    assert finding["victim"]["comm"] == victim
    assert "The same held up 1 other task." in finding["text"]


@pytest.mark.parametrize("fired, victim", [(True, "busy"), (False, "player")])
def test_the_stall_that_fired_a_trigger_comes_first(host, rubato, fired, victim):
    story = Story(host, PLAYER, BUSY)
    story.priorities[HOLDER] = 10
    story.switch(1, 0, HOG, RUNNABLE)
    story.switch(10, 1, HOLDER, RUNNABLE)
    story.switch(22, 1, BUSY)
    if fired:
        story.put(1, event(story.at(22.001), 56, "BIQ", 0, 64, 12 * MS))
    story.switch(60, 0, PLAYER)
    findings = report(rubato, story.write(100, classes=[TRIGGER]))["findings"]
    assert len(findings) == 2 and findings[0]["victim"]["comm"] == victim


def test_a_storm_of_short_interrupts_is_one_stall(host, rubato):
    story = Story(host, PLAYER)
    for start in range(100, 400):
        story.irq(start / 10, 0, start / 10 + 0.09, b"eth0")
    finding = only_finding(rubato, story.write(100))
    assert gist(finding) == ("interrupt", "player", None, 27)
    assert "by IRQ 30 (eth0). That took 300 interrupts" in finding["text"]


def test_reclaim(host, rubato):
    story = Story(host, PLAYER)
    for start in 10, 20, 30:
        story.add(start, 0, "mm_vmscan_direct_reclaim_begin")
        story.add(start + 8, 0, "mm_vmscan_direct_reclaim_end")
    assert gist(only_finding(rubato, story.write(100))) == ("reclaim", "player", None, 24)


def test_a_lock_whose_holder_is_held_up(host, rubato):
    story = Story(host, PLAYER, MIDDLE, HOLDER)
    story.switch(5, 2, HOG, RUNNABLE)
    for cpu in 0, 1:
        story.add(10 - cpu, cpu, "sys_enter_futex", 0x1000, 128, 2)
        story.switch(10 - cpu, cpu, IDLE)
    story.switch(58, 2, HOLDER)
    story.wake(59, 2, MIDDLE, 1)
    story.switch(59.1, 1, MIDDLE)
    story.wake(60, 1, PLAYER, 0)
    story.switch(60.1, 0, PLAYER)
    finding = only_finding(rubato, story.write(100))
    assert gist(finding) == ("lock", "player", "hog", 50)
    assert table(finding["chain"], "comm") == [("middle",), ("holder",)]


@pytest.mark.parametrize("without, cause, words", [
    ((), "block", "for a block request: a read of 4 KiB on 8:0, which took the disk 30 ms."),
    (("block:", "vmscan:"), "unknown", "what for: record with -e default,block,memory")])
def test_a_slow_disk_or_the_events_that_would_show_it(host, rubato, without, cause, words):
    story = Story(host, PLAYER)
    if not without:
        story.add(10, 0, "block_rq_issue", DISK, 64, 8, 4096, text=b"R")
    story.switch(10, 0, IDLE, BLOCKED)
    story.add(40, 0, "irq_handler_entry", 9, text=b"ahci")
    if not without:
        story.add(40, 0, "block_rq_complete", DISK, 64, 8, 0, text=b"R")
    story.wake(40, 0, PLAYER)
    story.add(40.01, 0, "irq_handler_exit", 9)
    story.switch(40.02, 0, PLAYER)
    finding = only_finding(rubato, story.write(100, without=without))
    assert gist(finding) == (cause, "player", None, 30) and words in finding["text"]


def test_the_quick_requests_of_one_call_are_one_stall(host, rubato):
    story = Story(host, PLAYER)
    for call, requests in (10, 20), (150, 3):
        story.add(call, 0, "sys_enter_read", 3, 0, 1)
        for step in range(requests):
            start, end = call + 5 * step, call + 5 * step + (4 if step == 7 else 2)
            story.add(start, 0, "block_rq_issue", DISK, 64, 8, 4096, text=b"R")
            story.switch(start, 0, IDLE, BLOCKED)
            story.add(end, 0, "block_rq_complete", DISK, 64, 8, 0, text=b"R")
            story.wake(end, 0, PLAYER)
            story.switch(end, 0, PLAYER)
        story.add(end, 0, "sys_exit_read", 1)
    assert only_finding(rubato, story.write(200))["text"] == (
        "player (100) waited 42 ms in read for 20 block requests, one after another. The longest "
        "wait was for a read of 4 KiB on 8:0, which took the disk 4 ms.")


def test_without_the_scheduler_no_stall_is_looked_for(host, rubato):
    story = Story(host, PLAYER)
    story.read(1, 0, 90)
    found = report(rubato, story.write(100, without="sched:"))
    assert found["findings"] == [] and "-e default" in found["verdict"]


def test_a_wait_across_a_loss_is_left_out_and_counted(host, rubato):
    story = hogged(host)
    story.mark(30, 1, b"last")
    story.lose(35, 1, BUSY)
    found = report(rubato, story.write(100))
    assert (found["findings"], found["views"]["wakeup"], found["lost"]) == ([], [], 10)
    assert found["about"]["wakeup"]["left_out"] == 1
    assert "Left out: 1 span that crossed" in rubato("report", "trace", "--view", "wakeup").stdout


def test_a_wait_across_a_pause_is_left_out_and_counted(host, rubato):
    story = hogged(host)
    story.mark(55, 1, b"still here")
    story.history(30, "pause", 1)
    story.history(50, "pause", 0)
    found = report(rubato, story.write(100))
    assert (found["findings"], found["about"]["wakeup"]["left_out"]) == ([], 1)
    assert "paused for 20 ms" in found["notes"][0]
    assert table(found["views"]["cpu.cpus"], "unknown_ns") == [(20 * MS,)] * 2


def test_a_flight_recorder_states_the_window_that_all_cpus_cover(host, rubato):
    """The player seems to wait from 10 ms to 900, but it ran where events are overwritten."""
    story = Story(host, PLAYER, BUSY)
    story.switch(10, 0, HOG, RUNNABLE)
    story.switch(11, 1, PLAYER)
    story.switch(700, 1, BUSY)
    story.overwrite(800, 1)
    story.mark(850, 1, b"flood")
    story.switch(900, 0, PLAYER)
    found = report(rubato, story.write(1000))
    assert (found["findings"], found["start"]) == ([], story.at(800))
    assert "All CPUs cover the window from 10.800000 to 11.000000" in found["notes"][0]


def framed(host):
    story = Story(host, PLAYER, BUSY)
    for start, stall in (100, 0), (200, 7), (300, 3):
        story.mark(start, 0, b"frame", 1)
        if stall:
            story.switch(start + 1, 0, HOG, RUNNABLE)
            story.switch(start + 1 + stall, 0, PLAYER)
        story.mark(start + 2 + stall, 0, b"frame", 2)
        story.mark(start + 20, 0, b"drawn it")
    return story.write(400)


@pytest.mark.parametrize("around, occasion", [
    ("drawn it", "Before rubato:mark 'drawn it' at 10.220000, "),
    ('rubato:mark && text == "drawn*"', "Before rubato:mark 'drawn it' at 10.220000, "),
    ("span:mark", "During span:mark 'frame', which took 9 ms up to 10.209000, ")])
def test_around_explains_each_match_the_worst_first(host, rubato, around, occasion):
    findings = report(rubato, framed(host), "--around", around)["findings"]
    assert [gist(each) for each in findings] == [
        ("runnable", "player", "hog", 7), ("runnable", "player", "hog", 3),
        ("none", "player", None, 0)]
    assert findings[0]["text"].startswith(occasion + "player (100) waited 7 ms")


def test_around_with_no_match_says_so(host, rubato):
    found = report(rubato, framed(host), "--around", "span:mark && duration > 1s")
    assert found["findings"] == [] and found["verdict"].startswith("Nothing matches")


@pytest.mark.parametrize("changes, khz, words", [
    ([(0, 600000), (59.96, 1800000)], 600000, "CPU 0 was at 600 MHz."),
    ([(0, 600000), (40, 1800000)], 1200000, "CPU 0 averaged 1.2 GHz."),
    ([(55, 1800000)], None, "of that time.")])
def test_the_frequency_is_that_of_the_whole_stall(host, rubato, changes, khz, words):
    story = hogged(host)
    for time, new in changes:
        story.history(time, "change", 0, 0, new)
    finding = only_finding(rubato, story.write(100))
    assert finding["khz"] == khz and finding["text"].endswith(words)


def test_an_event_of_the_old_task_after_a_switch_hides_nothing(host, rubato):
    """A trigger's event is one: it comes between the tracepoint and the switch itself."""
    story = Story(host, PLAYER, HOLDER)
    story.switch(5, 1, HOG, RUNNABLE)
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    story.switch(58, 1, HOLDER)
    story.seen(58, 1, HOG)
    story.mark(58, 1, b"fired")
    story.seen(59, 1, HOLDER)
    story.wake(60, 1, PLAYER, 0)
    story.switch(60.1, 0, PLAYER)
    assert gist(only_finding(rubato, story.write(100))) == ("lock", "player", "hog", 50)


def test_switches_that_a_filter_hid_blame_nobody(host, rubato):
    story = Story(host, PLAYER)
    story.switch(10, 0, BUSY, RUNNABLE)
    story.seen(50, 0, HOG)
    story.switch(50, 0, PLAYER)
    found = report(rubato, story.write(100))
    assert gist(found["findings"][0]) == ("runnable", "player", None, 40)
    assert table(found["views"]["cpu.cpus"], "unknown_ns") == [(40 * MS,)]


def test_a_crowd_is_counted_in_full_and_its_largest_is_found(host, rubato):
    """The hog's turns are the shortest and the last, and more than a short history holds."""
    story, crowd = Story(host, PLAYER), range(1000, 1183)
    story.comms.update(dict.fromkeys(crowd, b"busy"))
    story.switch(1, 0, crowd[0], RUNNABLE)
    for turn, tid in enumerate(crowd[1:], 1):
        story.switch(1 + 5 * turn, 0, tid)
    for turn in range(6000):
        story.switch(916 + turn / 20, 0, HOG)
        story.switch(916.04 + turn / 20, 0, BUSY)
    story.switch(1216, 0, PLAYER)
    finding = only_finding(rubato, story.write(1300))
    assert finding["text"] == ("player (100) waited 1.22 s for CPU 0 behind 185 other tasks, "
                               "above all hog (200), which ran for 240 ms of that time.")


@pytest.mark.parametrize("priority, instead, kernel, words", [
    (-1, IDLE, "6.1.0", "SCHED_DEADLINE"), (-1, BUSY, "6.12.0", "SCHED_DEADLINE"),
    (10, IDLE, "6.1.0", "sched_rt_runtime_us"), (10, BUSY, "6.9.1-x", "sched_rt_runtime_us"),
    (10, BUSY, "6.12.9+deb", "fair_server"), (10, BUSY, "7.3.0", "fair_server")])
def test_what_throttles_a_real_time_task(host, rubato, priority, instead, kernel, words):
    story = Story(host, PLAYER)
    story.priorities[PLAYER] = priority
    story.switch(10, 0, instead, RUNNABLE)
    story.switch(60, 0, PLAYER)
    finding = only_finding(rubato, story.write(100, kernel=kernel))
    assert gist(finding) == ("quota", "player", None, 50) and words in finding["text"]


def test_a_culprit_has_the_name_that_it_had_then_and_is_known_after_its_end(host, rubato):
    story = Story(host, PLAYER)
    story.switch(10, 0, HOG, RUNNABLE)
    story.switch(50, 0, PLAYER, RUNNABLE)
    story.switch(50.5, 0, HOG)
    story.rename(50.6, 0, HOG, b"later")
    story.switch(51, 0, BUSY, DEAD)
    for step in range(2000):
        story.comms[1000 + step] = b"short"
        story.switch(52 + step / 100, 0, 1000 + step, DEAD)
    assert gist(only_finding(rubato, story.write(100))) == ("runnable", "player", "hog", 40)


def test_baseline_ranks_rates_and_not_totals(host, rubato):
    for name, length, reads in ("old", 1000, 100), ("new", 500, 250):
        story = Story(host, PLAYER, BUSY)
        for step in range(reads):
            story.read(step, 0, step + 0.1)
        story.write(length, name)
        host.run("rm -r .template")
    found = report(rubato, "new", "--baseline", "old")
    assert [each["text"] for each in found["findings"]] == \
        ["Calls of read rose from 100 to 500 a second."]
    assert table(found["views"]["baseline"], "measure", "old", "new", "ratio")[0] == \
        ("syscalls.count", 100, 500, 5)
    assert "Nothing changed" in report(rubato, "new", "--baseline", "new")["verdict"]


def test_a_finding_shows_the_messages_around_it(host, rubato):
    host.call("logger", "count", "log", "100")
    logged = rubato.events("log")
    story = hogged(host, start=logged[-1]["time"] - 19 * MS)
    story.write(100, boot_id=Path("/proc/sys/kernel/random/boot_id").read_text().strip())
    assert report(rubato, "log")["events"] == 100
    finding = only_finding(rubato, "trace", "log")
    assert table(finding["messages"], "time", "text") == \
        [(each["time"], each["fields"]["message"][:-1]) for each in logged[-3:]]
    assert "): 0 99 a\n   $ rubato print trace log " in rubato("report", "trace", "log").stdout
