# SPDX-License-Identifier: MIT
"""A report's views, on traces whose every figure is known."""
import pytest

from host import scene
from host.scene import event
from host.story import (BLOCKED, BUSY, HOG, IDLE, IDLE_EXIT, MS, PLAYER, RUNNABLE, Story, report,
                        table)
from host.traces import WAKING

DISK = 8 << 20


def views(rubato, *arguments):
    return report(rubato, *arguments)["views"]


def shared_cpus(host):
    story = Story(host, PLAYER, BUSY)
    story.switch(10, 0, HOG, RUNNABLE)
    story.switch(25, 0, IDLE)
    story.switch(15, 1, PLAYER)
    story.irq(20, 1, 22)
    story.switch(50, 1, IDLE, BLOCKED)
    story.irq(69, 1, 70, b"disk", 31, wakes=PLAYER)
    story.switch(71, 1, PLAYER)
    return story


def test_cpu(host, rubato):
    found = views(rubato, shared_cpus(host).write(100))
    assert table(found["cpu"], "comm", "cpu_ns", "percent", "irq_ns", "preemptions") == [
        ("player", 74 * MS, 74, 2 * MS, 1), ("busy", 15 * MS, 15, 0, 0), ("hog", 15 * MS, 15, 0, 0)]
    assert table(found["cpu.cpus"], "cpu", "busy_ns", "idle_ns", "irq_ns", "unknown_ns") == \
        [(1, 79 * MS, 21 * MS, 3 * MS, 0), (0, 25 * MS, 75 * MS, 0, 0)]
    assert table(found["cpu.places"], "cpu", "comm", "cpu_ns")[0] == (1, "player", 64 * MS)


@pytest.mark.parametrize("selection, rows", [
    ("--comm hog", [("hog", 15)]), ("--pid 100", [("player", 74)]),
    ("--cpu 0", [("hog", 15), ("player", 10)]),
    ("--since +20ms --until +40ms", [("player", 20), ("hog", 5)])])
def test_a_selection_chooses_what_is_counted(host, rubato, selection, rows):
    found = views(rubato, shared_cpus(host).write(100), *selection.split())
    assert [(row["comm"], row["cpu_ns"] / MS) for row in found["cpu"]] == rows


def test_offcpu(host, rubato):
    found = views(rubato, shared_cpus(host).write(100), "--comm", "player")
    assert table(found["offcpu"], "runnable_ns", "blocked_ns", "asleep_ns") == \
        [(6 * MS, 20 * MS, 0)]
    assert table(found["offcpu.stalls"], "state", "waker", "count") == \
        [("blocked", "disk", 1), ("runnable", None, 2)]


def test_wakeup(host, rubato):
    story = Story(host, BUSY)
    for step in range(1, 1001):
        story.wake(2 * step, 0, PLAYER)
        story.switch(2 * step + step / 1000, 0, PLAYER, RUNNABLE)
        story.switch(2 * step + 1.5, 0, BUSY)
    found = views(rubato, story.write(2100))
    assert found["wakeup"] == [pytest.approx({
        "count": 1000, "mean_ns": 500500, "p50_ns": 500e3, "p90_ns": 900e3, "p99_ns": 990e3,
        "p999_ns": 999e3, "max_ns": 1000e3}, rel=0.004)]
    assert table(found["wakeup.histogram"], "from_ns", "count") == \
        [(1000 << row, min(1 << row, 1001 - (1 << row))) for row in range(10)]
    assert table(found["wakeup.worst"], "comm", "latency_ns", "time", "after_comm")[:2] == \
        [("player", MS, story.at(2000), "busy"), ("player", 999000, story.at(1998), "busy")]


def test_syscalls_and_files(host, rubato):
    story = Story(host, PLAYER)
    story.open(1, 0, b"/etc/./x/../song")
    story.open(2, 0, b"/missing", -2)
    story.read(3, 0, 5)
    story.read(6, 0, 10, result=-5)
    story.read(11, 0, 12, fd=9)
    found = report(rubato, story.write(20))
    assert table(found["views"]["syscalls"], "name", "count", "errors", "total_ns", "max_ns") == \
        [("read", 3, 1, 7 * MS, 4 * MS), ("openat", 2, 1, 20000, 10000)]
    assert table(found["views"]["files"], "path", "opens", "reads", "read_bytes", "errors") == [
        ("/etc/song", 1, 2, 100, 1), ("[descriptor 9 of player]", 0, 1, 100, 0),
        ("/missing", 1, 0, 0, 1)]
    assert "how the file of 1 call was opened" in found["about"]["files"]["notes"][0]
    failed = views(rubato, "trace", "--where", "span:syscall && ret < 0")
    assert table(failed["syscalls"], "name", "count") == [("read", 1), ("openat", 1)]


def test_spans_across_a_loss_are_left_out_and_counted(host, rubato):
    story = Story(host, PLAYER)
    story.open(1, 0, b"/song")
    story.mark(2, 0, b"frame", 1)
    story.add(3, 0, "sys_enter_read", 3, 0, 1)
    story.add(4, 0, "block_rq_issue", DISK, 64, 8, 4096, text=b"R")
    story.add(4, 0, "wakeup_source_activate", text=b"modem")
    story.add(5, 0, "irq_handler_entry", 30, text=b"sound")
    story.lose(50, 0, PLAYER)
    story.add(51, 0, "irq_handler_exit", 30)
    story.add(52, 0, "block_rq_complete", DISK, 64, 8, 0, text=b"R")
    story.add(52, 0, "wakeup_source_deactivate", text=b"modem")
    story.add(53, 0, "sys_exit_read", 1)
    story.mark(54, 0, b"frame", 2)
    story.read(55, 0, 56)
    found = report(rubato, story.write(100))
    assert {name: each["left_out"] for name, each in found["about"].items() if each["left_out"]} \
        == dict.fromkeys(["syscalls", "files", "irq", "block", "power", "frames", "marks"], 1)
    assert table(found["views"]["syscalls"], "name", "count", "total_ns")[0] == ("read", 2, MS)
    assert found["views"]["irq"] == found["views"]["block"] == []
    assert table(found["views"]["cpu.cpus"], "busy_ns", "unknown_ns") == [(55 * MS, 45 * MS)]
    # The descriptor may have been replaced meanwhile.
    assert table(found["views"]["files"], "path", "reads") == \
        [("[descriptor 3 of player]", 1), ("/song", 0)]


def test_irq_leaves_out_what_is_nested(host, rubato):
    story = Story(host, PLAYER)
    story.add(1, 0, "local_timer_entry", 236)
    story.irq(2, 0, 5)
    story.add(6, 0, "local_timer_exit", 236)
    story.irq(7, 0, 8)
    assert table(views(rubato, story.write(10))["irq"], "name", "count", "total_ns", "max_ns") == \
        [("sound", 2, 4 * MS, 3 * MS), ("local_timer", 1, 2 * MS, 2 * MS)]


def test_block_requests_that_overtake_each_other(host, rubato):
    story = Story(host, PLAYER, BUSY)
    story.add(1, 0, "block_rq_issue", DISK, 64, 8, 4096, text=b"R")
    story.add(2, 0, "block_rq_issue", DISK, 128, 16, 8192, text=b"WS")
    story.add(3, 1, "block_rq_complete", DISK, 128, 16, -5, text=b"WS")
    story.add(9, 1, "block_rq_complete", DISK, 64, 8, 0, text=b"R")
    found = views(rubato, story.write(10))
    assert table(found["block.tasks"], "comm", "operation", "bytes", "errors", "total_ns") == \
        [("player", "read", 4096, 0, 8 * MS), ("player", "write", 8192, 1, MS)]


def test_frequency(host, rubato):
    story = Story(host, PLAYER)
    story.history(0, "state", 0, 2000000, 500000, 2000000, 1)
    story.history(40, "limits", 0, 500000, 1000000)
    story.history(40, "change", 0, 2000000, 1000000)
    story.history(70, "change", 0, 1000000, 500000)
    story.switch(60, 0, IDLE)
    found = views(rubato, story.write(100))
    assert table(found["frequency"], "khz", "total_ns") == \
        [(500000, 30 * MS), (1000000, 30 * MS), (2000000, 40 * MS)]
    assert table(found["frequency.cpus"], "mean_khz", "transitions", "held_ns") == \
        [(1250000, 2, 30 * MS)]
    assert table(found["frequency.tasks"], "comm", "khz", "cpu_ns", "cycles") == \
        [("player", 2000000, 40 * MS, 80 * MS), ("player", 1000000, 20 * MS, 20 * MS)]


def test_idle_and_what_ends_it(host, rubato):
    story = Story(host, IDLE, BUSY)
    for start in 0, 10, 20, 30, 40, 50:
        story.add(start, 0, "cpu_idle", 1 + (start == 50))
        story.add(start + 8, 0, "cpu_idle", IDLE_EXIT)
        if start < 30:
            story.add(start + 8, 0, "local_timer_entry", 236)
            story.add(start + 8.1, 0, "local_timer_exit", 236)
            continue
        if start < 50:
            story.irq(start + 8, 0, start + 8.1, wakes=PLAYER)
        else:
            story.wake(start + 7.9, 1, PLAYER, 0)
        story.switch(start + 8.2, 0, PLAYER)
        story.switch(start + 9, 0, IDLE)
    found = report(rubato, story.write(60))
    assert table(found["views"]["idle"], "state", "count", "total_ns") == \
        [(1, 5, 40 * MS), (2, 1, 8 * MS)]
    assert table(found["views"]["idle.wakers"], "kind", "name", "comm", "count") == [
        ("timer", "local_timer", None, 3), ("irq", "sound", "player", 2),
        ("task", "busy", "player", 1)]
    assert "CPU 1 never idled" in found["about"]["idle"]["notes"][-1]


def test_the_pause_that_ends_a_trace_leaves_nothing_out(host, rubato):
    story = Story(host, IDLE)
    story.add(10, 0, "cpu_idle", 1)
    story.history(90, "pause", 1)
    found = report(rubato, story.write(100))
    assert table(found["views"]["idle"], "total_ns") == [(80 * MS,)]
    assert (found["about"]["idle"]["left_out"], found["end"]) == (0, story.at(90))


def test_power(host, rubato):
    story = Story(host, PLAYER)
    story.switch(5, 0, IDLE, BLOCKED)
    story.history(10, "suspend", 1, 3 * MS)
    story.history(910, "suspend", 0, 900 * MS)
    story.irq(911, 0, 912, b"rtc0", 8, wakes=PLAYER)
    story.switch(913, 0, PLAYER)
    story.add(914, 0, "wakeup_source_activate", text=b"alarm")
    story.add(920, 0, "wakeup_source_deactivate", text=b"alarm")
    story.add(950, 0, "wakeup_source_activate", text=b"modem")
    found = report(rubato, story.write(1000))
    assert found["findings"] == []
    assert table(found["views"]["power"], "suspended_ns", "irq", "source") == \
        [(897 * MS, "IRQ 8 (rtc0)", "alarm")]
    assert table(found["views"]["power.sources"], "name", "total_ns", "still_held") == \
        [("modem", 50 * MS, "held"), ("alarm", 6 * MS, None)]


def test_profile(host, rubato):
    rows = views(rubato, scene.write_profile(host))["profile"]
    assert {("work", 6, 9), ("tick", 3, 3), ("main", 0, 10)} < \
        set(table(rows, "function", "samples", "total_samples"))


def test_marks(host, rubato):
    story = Story(host, PLAYER)
    for start, length in (10, 2), (20, 6):
        story.mark(start, 0, b"frame", 1)
        story.mark(start + length, 0, b"frame", 2)
    story.mark(30, 0, b"done")
    assert table(views(rubato, story.write(40))["marks"], "text", "count", "mean_ns", "max_ns") == \
        [("frame", 2, 4 * MS, 6 * MS), ("done", 1, None, None)]


def test_marks_pair_within_a_thread_first_and_nest(host, rubato):
    story = Story(host, PLAYER, BUSY, HOG)
    # The player's first end has no beginning, and must not take that of the busy task.
    for time, cpu, kind in [(1, 1, 1), (2, 0, 2), (3, 0, 1), (4, 0, 1), (5, 0, 2), (6, 2, 1),
                            (21, 1, 2), (53, 0, 2), (54, 1, 1), (55, 0, 2), (56, 1, 2)]:
        story.mark(time, cpu, b"req", kind)
    trace = story.write(100)
    assert [(span["comm"], span["fields"]["duration"] / MS)
            for span in rubato.events(trace, "-e", "span:mark")] == [
        ("player", 1), ("busy", 20), ("player", 50), ("hog", 49), ("busy", 2)]
    assert table(views(rubato, trace)["marks"], "spans", "max_ns") == [(5, 50 * MS)]


def test_spans_across_a_suspend_are_left_out_and_counted(host, rubato):
    story = Story(host, PLAYER)
    story.mark(2, 0, b"frame", 1)
    story.add(3, 0, "sys_enter_read", 3, 0, 1)
    story.add(4, 0, "block_rq_issue", DISK, 64, 8, 4096, text=b"R")
    story.history(10, "suspend", 1, 0)
    story.history(50, "suspend", 0, 40 * MS)
    story.add(52, 0, "block_rq_complete", DISK, 64, 8, 0, text=b"R")
    story.add(53, 0, "sys_exit_read", 1)
    story.mark(54, 0, b"frame", 2)
    found = report(rubato, story.write(100))
    assert {name: each["left_out"] for name, each in found["about"].items() if each["left_out"]} \
        == dict.fromkeys(["syscalls", "files", "block", "frames", "marks"], 1)
    assert found["views"]["block"] == [] and found["views"]["marks"][0]["spans"] == 0
    assert rubato.events("trace", "-e", "span:*") == []


def test_time_goes_to_the_name_that_a_task_had(host, rubato):
    story = Story(host, PLAYER)
    story.read(10, 0, 11)
    story.rename(30, 0, PLAYER, b"dd")
    story.read(40, 0, 42)
    trace = story.write(100)
    found = views(rubato, trace)
    assert table(found["cpu"], "comm", "tid", "cpu_ns") == \
        [("dd", PLAYER, 70 * MS), ("player", PLAYER, 30 * MS)]
    assert table(found["syscalls.tasks"], "comm", "total_ns") == [("dd", 2 * MS), ("player", MS)]
    assert table(views(rubato, trace, "--comm", "player")["cpu"], "cpu_ns") == [(30 * MS,)]


@pytest.mark.parametrize("context, waker", [(0, "busy"), (1, "softirq"), (2, "interrupt")])
def test_an_interrupt_without_events_is_not_its_victims_doing(host, rubato, context, waker):
    story = Story(host, PLAYER, BUSY)
    waking = next(each for each in story.traces.schema["classes"] if each["id"] == WAKING)
    waking["fields"].append(["waker_context", "u8"])
    story.switch(10, 0, IDLE)
    story.put(1, event(story.at(50), WAKING, "ihHB", PLAYER, 120, 0, context))
    story.switch(51, 0, PLAYER)
    assert table(views(rubato, story.write(100))["offcpu.sleeps"], "waker") == [(waker,)]


def test_a_softirq_that_is_preempted_goes_on_later(host, rubato):
    story = Story(host, PLAYER)
    story.add(10, 0, "softirq_entry", 3)
    story.switch(11, 0, HOG, RUNNABLE)
    story.switch(20, 0, PLAYER)
    story.add(22, 0, "softirq_exit", 3)
    trace = story.write(100)
    assert table(views(rubato, trace)["irq"], "count", "total_ns") == [(1, 3 * MS)]
    span, = rubato.events(trace, "-e", "span:softirq")
    assert span["fields"]["duration"] == 12 * MS


def test_tasks_that_have_been_forgotten_keep_their_rows(host, rubato):
    host.call("make_trace", "trace", "30000", "1", "65536", "1", "short")
    everything, first = views(rubato, "trace"), views(rubato, "trace", "--top", "7")
    assert len({row["tid"] for row in everything["cpu"]}) == len(everything["cpu"]) == 5001
    assert {name: rows[:7] for name, rows in everything.items() if "histogram" not in name} == \
        {name: rows for name, rows in first.items() if "histogram" not in name}
    assert "4,996 more" in rubato("report", "trace").stdout


def test_a_figure_below_its_time_error_says_so(host, rubato):
    """The counter has no steady rate, and nothing is known of it but the packet's two ends."""
    story = Story(host, PLAYER)
    story.read(50, 0, 50.001)
    story.mark(100, 0, b"end")
    story.write(100)
    schema = host.dir / "trace/rubato/schema.json"
    schema.write_text(schema.read_text().replace('"max_hz": 1000000000', '"max_hz": 2000000000')
                      .replace('"properties": 20', '"properties": 1'))
    row, = views(rubato, "trace")["syscalls"]
    assert row["total_ns"] < row["below_error_ns"]["total_ns"]
    assert "1 us ±" in rubato("report", "trace", "--view", "syscalls").stdout


def test_a_view_names_the_events_that_it_needs(host, rubato):
    Story(host, PLAYER).write(10, without=("sched:", "sys", "irq", "block:", "power:", "vmscan:"))
    found = report(rubato, "trace")
    needs = {name: about["needs"] for name, about in found["about"].items() if about["needs"]}
    assert set(found["about"]) - set(needs) == {"counters", "frames", "frequency", "marks"}
    assert len(needs) >= 11
    assert needs["syscalls"] == "-e syscalls" and found["views"]["syscalls"] == []
    for name, options in needs.items():
        assert f"record with {options}." in rubato("report", "trace", "--view", name).stdout
