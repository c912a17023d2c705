# SPDX-License-Identifier: MIT
"""Stacks weighted by time: in spans, folded stacks, the view `offcpu` and the page."""
import shutil
from collections import Counter

import pytest

from host import waits
from host.pages import Page, unpack
from host.story import (ASLEEP, BLOCKED, BUSY, DEAD, HOLDER, IDLE, MS, PLAYER, RUNNABLE, report,
                        table)
from host.traces import split, task
from host.waits import LOCK, NAP, UNLOCK, StackStory, lock_and_naps

FOLDED_LOCK = "player;main;load;pthread_mutex_lock;futex_wait_[k];schedule_[k]"
FOLDED_NAP = "player;main;nap;nanosleep;do_nanosleep_[k];schedule_[k]"

either_way = pytest.mark.parametrize("long_waits", [False, True])


def folded(rubato, trace, *options):
    lines = rubato("export", trace, "--format", "folded", "-o", "-", *options).stdout.splitlines()
    weights = {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(weights) == len(lines)
    assert list(weights.values()) == sorted(weights.values(), reverse=True)
    return weights


def in_ms(rubato, trace, *options):
    return {stack: ns / MS for stack, ns in folded(rubato, trace, *options).items()}


def wall(rubato, trace, *options):
    return in_ms(rubato, trace, "--weight", "wall", "--comm", "player", *options)


def names(text):
    return text.replace("|", "").split()[::-1]


def stacks(rubato, trace, *selection):
    return [[frame["symbol"] for frame in span.get("stack", [])]
            for span in rubato.events(trace, *selection)]


@either_way
def test_one_long_wait_outweighs_many_naps(host, rubato, long_waits):
    trace = lock_and_naps(host, long_waits).write(3000)
    assert in_ms(rubato, trace) == {
        f"{FOLDED_LOCK};[asleep]": 2700, f"{FOLDED_NAP};[asleep]": 150,
        f"{FOLDED_LOCK};[waiting for a CPU]": 1}
    counts = folded(rubato, trace, "--weight", " Count", "--comm", "player")
    assert counts == {FOLDED_NAP: 50, FOLDED_LOCK: 1}
    told = rubato("export", trace, "--format", "folded", "-o", "out").stderr
    assert "2,851,000,000 nanoseconds off the CPU" in told


def test_switches_alone_do_not_tell_sleep_from_waiting_for_a_cpu(host, rubato):
    story = StackStory(host, PLAYER)
    story.switch(10, 0, IDLE)
    story.stack(10, 0, LOCK)
    story.switch(90, 0, PLAYER)
    trace = story.write(100, without=("sched:sched_wak",))
    assert in_ms(rubato, trace) == {f"{FOLDED_LOCK};[off CPU]": 80}
    rows = report(rubato, trace)["views"]["offcpu.functions"]
    assert table(rows, "function", "state", "total_ns") == [("load", None, 80 * MS)]


def test_other_events_with_stacks_are_counted(host, rubato):
    story = StackStory(host, PLAYER)
    story.mark(1, 0, b"here")
    story.stack(1, 0, "main f<int,~char>(a;b)~2", pid=PLAYER, cut=True)
    story.switch(10, 0, IDLE)
    assert folded(rubato, story.write(20)) == {"player;[cut short];main;f<int, char>(a:b) 2": 1}


@either_way
def test_the_wall_clock_shares_running_time_among_samples(host, rubato, long_waits):
    trace = lock_and_naps(host, long_waits, samples=True).write(3000)
    assert folded(rubato, trace) == {"player;main;draw": 2, "player;main;mix": 1}
    assert sum(folded(rubato, trace, "--weight", "wall").values()) == 3000 * MS
    found = folded(rubato, trace, "--weight", "wall", "--pid", str(PLAYER))
    assert found["holder;[running, no sample]"] == 3000 * MS
    assert sum(found.values()) == 2 * 3000 * MS
    assert found["player;main;mix"] == 149 * MS // 3


@either_way
def test_a_window_takes_its_part_of_a_wait(host, rubato, long_waits):
    trace = lock_and_naps(host, long_waits).write(3000)
    assert wall(rubato, trace, "--since", "11", "--until", "12") == {
        f"{FOLDED_LOCK};[asleep]": 1000}


def test_time_without_a_stack_says_why(host, rubato):
    story = StackStory(host, IDLE, HOLDER)
    story.wake(4, 1, PLAYER, 0)
    story.switch(5, 0, PLAYER)
    story.switch(10, 0, BUSY, RUNNABLE)
    story.switch(10.5, 0, PLAYER)
    story.switch(20, 0, IDLE, BLOCKED)
    story.mark(30, 1, b"last before the loss")
    story.lose(50, 1, HOLDER)
    story.switch(57, 0, PLAYER)
    story.waited(57.01, 0, PLAYER, LOCK)
    story.switch(60, 0, IDLE)
    found = wall(rubato, story.write(100))
    assert found == {
        "player;[start not recorded];[off CPU]": 4,
        "player;[start not recorded];[waiting for a CPU]": 1,
        "player;[no stack];[waiting for a CPU]": 0.5,
        "player;[end not recorded];[blocked]": 10,
        "player;[not recorded]": 20,
        f"{FOLDED_LOCK};[off CPU]": 7,
        "player;[end not recorded];[asleep]": 40,
        "player;[running, no sample]": 17.5}
    assert sum(found.values()) == 100


def test_waits_that_outlast_the_trace_have_their_stacks(host, rubato):
    story = StackStory(host, PLAYER, BUSY)
    story.switch(10, 0, IDLE)
    story.waited(99, 1, PLAYER, LOCK, waiting=True)
    story.waited(99, 1, HOLDER, NAP, waiting=True)
    assert in_ms(rubato, story.write(100)) == {
        f"{FOLDED_LOCK};[asleep]": 90, f"{FOLDED_NAP};[off CPU]".replace("player", "holder"): 100}


def test_tasks_without_any_stack_do_not_bury_the_others(host, rubato):
    story = StackStory(host, PLAYER, BUSY)
    story.switch(1, 1, IDLE)
    story.switch(10, 0, IDLE)
    story.switch(15, 0, PLAYER)
    story.waited(15, 0, PLAYER, LOCK)
    story.switch(98, 0, IDLE)
    trace = story.write(100)
    assert in_ms(rubato, trace) == {f"{FOLDED_LOCK};[asleep]": 5,
                                    "player;[end not recorded];[asleep]": 2}
    found = report(rubato, trace)
    assert {row["comm"] for row in found["views"]["offcpu.wall"]} == {"player"}
    assert found["about"]["offcpu"]["notes"][0].startswith("2 ms off the CPU has no stack")
    assert in_ms(rubato, trace, "--comm", "*")["busy;[end not recorded];[asleep]"] == 99


@pytest.mark.parametrize("comm, kept", [(b"rubato-keeper", set()), (b"kworker/1:0", {"[blocked]"})])
def test_waiting_for_work_counts_only_if_selected(host, rubato, comm, kept):
    story = StackStory(host, PLAYER, BUSY)
    story.comms[BUSY] = comm
    story.switch(1, 0, IDLE)
    story.stack(1, 0, LOCK)
    for ms, state in (10, ASLEEP), (50, BLOCKED):
        story.switch(ms, 1, IDLE, state)
        story.stack(ms, 1, "| worker_thread schedule")
        story.switch(ms + 30, 1, BUSY)
    trace = story.write(100)

    def states(*selection):
        return {stack.split(";")[-1] for stack in folded(rubato, trace, *selection)
                if stack.startswith(comm.decode())}

    assert states() == kept
    assert states("--comm", "*") == {"[asleep]", "[blocked]"}


def test_symbols_for_fields_are_not_taken_for_stacks(host, rubato):
    story = StackStory(host, PLAYER)
    story.traces.schema["classes"].append(
        {"id": 210, "name": "timer:hrtimer_start", "fields": [["function", "u64", "symbol"]]})
    story.switch(10, 0, IDLE)
    assert "offcpu.wall" not in report(rubato, story.write(20, options="--events power"))["views"]


def test_a_wait_spans_chunks(host, rubato):
    story = StackStory(host, PLAYER)
    story.switch(10, 0, IDLE)
    story.stack(10, 0, LOCK)
    story.rotate(20)
    story.switch(90, 0, PLAYER)
    whole = host.dir / story.write(100)
    packets = split((whole / "events_0").read_bytes())
    for name, part in ("early", packets[:3]), ("late", packets[3:]):
        shutil.copytree(whole, host.dir / name)
        (host.dir / name / "events_0").write_bytes(b"".join(part))
    (host.dir / "late/rubato/symbols").unlink()
    assert in_ms(rubato, "early", "late") == {f"{FOLDED_LOCK};[asleep]": 80}
    assert stacks(rubato, "early", "late", "-e", "span:offcpu") == [names(LOCK)]


def test_a_life_runs_from_birth_to_death_under_each_name(host, rubato):
    story = StackStory(host, IDLE)
    story.put(0, task(story.at(21), 500, b"shell", start=story.at(20)))
    story.switch(22, 0, 500)
    story.put(0, task(story.at(30), 500, b"child", start=story.at(20)))
    story.mark(30, 0, b"renamed")
    story.switch(45, 0, IDLE, DEAD)
    assert in_ms(rubato, story.write(100), "--weight", "wall", "--pid", "500") == {
        "shell;[no stack];[off CPU]": 2, "shell;[running, no sample]": 8,
        "child;[running, no sample]": 15}


def test_a_task_whose_switches_are_hidden_is_not_taken_to_wait(host, rubato):
    story = StackStory(host, PLAYER)
    story.switch(10, 0, BUSY)
    story.seen(20, 0, HOLDER)
    story.switch(20, 0, PLAYER)
    story.switch(30, 0, BUSY)
    story.switch(31, 0, PLAYER)
    story.switch(90, 0, BUSY)
    found = in_ms(rubato, story.write(100), "--weight", "wall", "--comm", "busy")
    assert found["busy;[not recorded]"] == 100 - 10 - 1 - 10


@either_way
def test_spans_carry_the_stack_of_their_wait(host, rubato, long_waits):
    trace = lock_and_naps(host, long_waits, BLOCKED).write(3000)
    spans = rubato.events(trace, "-e", "span:offcpu")
    assert [span["fields"]["duration"] for span in spans] == [2701 * MS] + [3 * MS] * 50
    for kind in "offcpu", "runnable":
        assert stacks(rubato, trace, "-e", f"span:{kind}") == [names(LOCK)] + [names(NAP)] * 50
    assert stacks(rubato, trace, "-e", "span:blocked") == [names(LOCK)]
    assert stacks(rubato, trace, "-e", "span:wakeup") == [names(UNLOCK)] + [[]] * 50
    assert in_ms(rubato, trace, "-e", "span:blocked") == {FOLDED_LOCK: 2700}
    assert in_ms(rubato, trace, "--where", "span:offcpu && duration < 1s") == {FOLDED_NAP: 150}


def test_a_short_wait_does_not_get_the_next_one_s_stack(host, rubato):
    story = StackStory(host, PLAYER)
    for start, end in (1, 1.1), (2, 9), (10, 10.1):
        story.switch(start, 0, IDLE)
        story.switch(end, 0, PLAYER)
        if end == 9:
            story.waited(end, 0, PLAYER, LOCK)
    trace = story.write(20)
    assert stacks(rubato, trace, "-e", "span:offcpu") == [[], names(LOCK), []]
    assert in_ms(rubato, trace) == {f"{FOLDED_LOCK};[asleep]": 7, "player;[no stack];[asleep]": 0.2}


def test_a_call_s_stack_is_named_as_of_its_entry(host, rubato):
    story = StackStory(host, PLAYER)
    story.add(1, 0, "sys_enter_read", 3, 0, 1)
    story.stack(1, 0, "main load")
    story.add(5, 0, "sys_exit_read", 1)
    story.read(6, 0, 7)
    story.more_symbols = (f"file 3 /bin/other\nsymbol 0 1000 wrong\n"
                          f"mapping {PLAYER:x} {story.at(3):x} {waits.PROGRAM:x} 1000 0\n")
    assert stacks(rubato, story.write(10), "-e", "span:syscall") == [["load", "main"], []]


@either_way
def test_the_view_tells_function_stack_and_waker(host, rubato, long_waits):
    trace = lock_and_naps(host, long_waits, samples=True).write(3000)
    views = report(rubato, trace, "--comm", "player")["views"]
    assert table(views["offcpu.functions"], "function", "call", "kernel_function", "count",
                 "total_ns", "waker", "waker_function") == [
        ("load", "pthread_mutex_lock", "futex_wait", 1, 2701 * MS, "holder", "save"),
        ("nap", "nanosleep", "do_nanosleep", 50, 150 * MS, None, None)]
    assert table(views["offcpu.stacks"], "state", "stack", "waker_stack") == [
        ("asleep", names(LOCK), names(UNLOCK)), ("asleep", names(NAP), None)]
    assert [row["function"] for row in views["offcpu.wall"]] == ["load", "nap", "draw", "mix"]
    assert sum(row["wall_ns"] for row in views["offcpu.wall"]) == 3000 * MS
    text = rubato("report", trace, "--view", "offcpu").stdout
    assert "Waker: futex_wake ← pthread_mutex_unlock ← save ← main\n" in text


def test_an_interrupt_is_not_blamed_on_the_program_that_it_met(host, rubato):
    story = StackStory(host, PLAYER, HOLDER)
    story.switch(1, 0, IDLE)
    story.stack(1, 0, NAP)
    story.add(5, 1, "irq_handler_entry", 30, text=b"sound")
    story.wake(5, 1, PLAYER, 0)
    story.stack(5, 1, "main innocent | handle_irq")
    story.add(5, 1, "irq_handler_exit", 30)
    story.switch(6, 0, PLAYER)
    rows = report(rubato, story.write(10))["views"]["offcpu.stacks"]
    assert table(rows, "waker", "waker_stack") == [("sound", ["handle_irq"])]


@either_way
def test_the_page_has_each_profile_that_the_trace_allows(host, rubato, long_waits):
    rubato("report", lock_and_naps(host, long_waits, samples=True).write(3000), "-o", "page.html")
    flame, totals = Page(host.dir / "page.html").data["flame"], Counter()
    numbers = unpack(flame["paths"])
    for samples in numbers:
        totals.update(dict(enumerate([samples, next(numbers), next(numbers), next(numbers)])))
        for _ in range(next(numbers)):
            next(numbers)
    assert [totals[weight] for weight in flame["weights"]] == [
        3, 2851 * MS, 3000 * MS, *([] if long_waits else [52])]


@pytest.mark.parametrize("options, status, hint", [
    (("--weight", "cpu"), 1, "--profile"),
    (("--weight", "duration"), 1, "-e span:KIND"),
    (("--weight", "offcpu", "--comm", "holder"), 1, "--stacks span:offcpu"),
    (("--weight", "wall", "-e", "sched_switch"), 2, "--comm"),
    (("--weight", "heavy"), 2, "offcpu"),
    (("--weight", "wall", "--format", "ctf"), 2, "--format folded")])
def test_a_weight_that_cannot_be_had_is_refused(host, rubato, options, status, hint):
    trace = lock_and_naps(host, False).write(3000)
    result = rubato("export", trace, "--format", "folded", "-o", "out", *options, check=False)
    assert result.status == status and hint in result.stderr
    assert not list(host.dir.glob("out*"))
