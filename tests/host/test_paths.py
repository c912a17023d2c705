# SPDX-License-Identifier: MIT
"""Critical paths, and the findings that rest on them, on traces whose every figure is known."""
import random
import struct
from collections import Counter

import pytest

from host.held import DISK, HeldStory
from host.story import (ASLEEP, BLOCKED, BUSY, DEAD, HOG, HOLDER, IDLE, MIDDLE, MS, PLAYER,
                        RUNNABLE, report, table)
from host.traces import record
from host.waits import LOCK, NAP, UNLOCK, StackStory

NET_RX, STOPPED = 3, 4
NS = 1e-6  # events of one moment on two CPUs have no order
MORE = {
    "sched:sched_process_fork": [["child_pid", "s32"]],
    "sched:sched_wakeup_new": [["pid", "s32"], ["prio", "s32"], ["target_cpu", "s32"]],
    "sched:sched_process_exit": [],
    "irq:softirq_raise": [["vec", "s32"]],
    "syscalls:sys_enter_nanosleep": [],
    "syscalls:sys_exit_nanosleep": [["ret", "s32"]],
}
IDS = {name: number for number, name in enumerate(MORE, 400)}


class PathStory(StackStory):
    def __init__(self, host, *running):
        super().__init__(host, *running)
        self.traces.schema["classes"] = [*self.traces.schema["classes"], *(
            {"id": IDS[name], "name": name, "fields": fields} for name, fields in MORE.items())]

    def tell(self, ms, cpu, ending, *values):
        name, = (name for name in MORE if name.endswith(ending))
        self.put(cpu, record(self.at(ms), IDS[name], struct.pack(f"<{len(values)}i", *values)))

    def resume(self, ms, waker_cpu, tid, cpu):
        self.wake(ms - NS, waker_cpu, tid, cpu)
        self.switch(ms, cpu, tid)

    def lock(self, ms, until, cpu=0, tid=PLAYER, holder_cpu=1):
        self.add(ms, cpu, "sys_enter_futex", 0x1000, 128, 2)
        self.switch(ms, cpu, IDLE)
        self.resume(until, holder_cpu, tid, cpu)
        self.add(until, cpu, "sys_exit_futex", 0)

    def nap(self, ms, until, cpu=0, tid=PLAYER, stack=None):
        self.tell(ms, cpu, "enter_nanosleep")
        self.switch(ms, cpu, IDLE)
        self.timer(until, cpu, tid)
        if stack:
            self.waited(until, cpu, tid, stack)
        self.tell(until, cpu, "exit_nanosleep", 0)

    def timer(self, ms, cpu, tid):
        self.add(ms, cpu, "local_timer_entry", 236)
        self.wake(ms, cpu, tid)
        self.add(ms, cpu, "local_timer_exit", 236)
        self.switch(ms, cpu, tid)

    def fork(self, ms, child, cpu, comm):
        """By CPU 0's task."""
        self.comms[child] = comm
        self.tell(ms, 0, "fork", child)
        self.tell(ms, 0, "wakeup_new", child, 120, cpu)
        self.switch(ms + NS, cpu, child)

    def end(self, ms, cpu, parent=None):
        self.tell(ms - NS, cpu, "process_exit")
        if parent:
            self.resume(ms, cpu, parent, 0)
        self.switch(ms, cpu, IDLE, DEAD)


def findings(rubato, *arguments):
    found = report(rubato, *arguments)["findings"]
    for each in found:
        assert sum(part["duration_ns"] for part in each["path"]) == each["path_ns"]
        assert each["path_ns"] == each["duration_ns"] or "--around" in arguments
        assert each["advice"]
    return found


def gist(finding):
    return (finding["cause"], finding["victim"]["comm"], (finding["culprit"] or {}).get("comm"),
            round(finding["total_ns"] / MS, 2))


def parts(path):
    return [(part["comm"], part["cause"], round(part["duration_ns"] / MS, 2)) for part in path
            if part["duration_ns"] > 10_000]


def test_a_path_has_all_that_the_wakers_did_and_the_largest_part_first(host, rubato):
    story = PathStory(host, PLAYER, MIDDLE, HOLDER)
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    story.switch(14, 1, IDLE)
    story.switch(20, 2, HOG, RUNNABLE)
    story.switch(70, 2, HOLDER)
    story.resume(80, 2, MIDDLE, 1)
    story.nap(82, 102, 1, MIDDLE)
    story.resume(110, 1, PLAYER, 0)
    finding, = findings(rubato, story.write(200))
    assert gist(finding) == ("lock", "player", "hog", 100)
    assert parts(finding["path"]) == [("holder", "runnable", 50), ("middle", "sleeping", 20),
                                      ("holder", "running", 16), ("middle", "running", 14)]
    assert "Besides, middle (101) was asleep for 20 ms" in finding["text"]


def test_both_functions_are_named(host, rubato):
    story = PathStory(host, PLAYER, HOLDER)
    story.sample(5, 1, "main before")
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    for ms, function in zip(range(15, 60, 10), ["sort", "save sort", "save sort", "log", "log"]):
        story.sample(ms, 1, f"main {function}")
    story.wake(60, 1, PLAYER, 0)
    story.woke(60, 1, PLAYER, UNLOCK)
    story.switch(60.001, 0, PLAYER)
    story.waited(60.01, 0, PLAYER, LOCK)
    for ms in range(61, 90):
        story.sample(ms, 1, "main after")
    trace = story.write(100)
    finding, = findings(rubato, trace)
    assert (finding["victim"]["function"], finding["culprit"]["function"]) == ("load", "sort")
    assert table(finding["path"], "function", "duration_ns") == [("sort", 50 * MS)]
    assert "mostly in sort (save → sort)" in finding["text"]
    assert "holder let go in save." in finding["text"]
    assert f"   To try: {finding['advice']}\n" in rubato("report", trace).stdout


def test_no_function_is_blamed_in_a_flat_profile(host, rubato):
    story = PathStory(host, PLAYER, HOLDER)
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    for ms in range(15, 300, 10):
        story.sample(ms, 1, f"main pass{ms}")
    story.resume(300, 1, PLAYER, 0)
    finding, = findings(rubato, story.write(400))
    assert finding["culprit"]["function"] is None and "in many different" in finding["text"]


def test_a_culprit_never_gets_the_function_of_its_namesake(host, rubato):
    story = PathStory(host, PLAYER)
    story.comms[MIDDLE] = b"holder"
    for start, length, tid, function in ((10, 50, MIDDLE, "mix"), (100, 50, MIDDLE, "mix"),
                                         (200, 60, HOLDER, "save")):
        story.switch(start, 0, tid, RUNNABLE)
        story.sample(start + 1, 0, f"main {function}")
        story.switch(start + length, 0, PLAYER)
    finding, = findings(rubato, story.write(300))
    assert finding["culprit"] == {"tid": HOLDER, "comm": "holder", "function": "save"}


def test_the_function_of_a_task_that_kept_the_cpu(host, rubato):
    story = PathStory(host, PLAYER)
    story.pids[HOG] = PLAYER
    story.switch(10, 0, HOG, RUNNABLE)
    for ms, function in zip(range(15, 60, 10), ["mix", "mix", "mix", "mix", "log"]):
        story.sample(ms, 0, f"main {function}")
    story.switch(60, 0, PLAYER)
    finding, = findings(rubato, story.write(100))
    assert finding["culprit"] == {"tid": HOG, "comm": "hog", "function": "mix"}


@pytest.mark.parametrize("raised_in_irq", [False, True])
def test_a_packet_leads_to_its_sender_only_if_a_task_sent_it(host, rubato, raised_in_irq):
    story = PathStory(host, PLAYER, BUSY)
    story.add(10, 0, "sys_enter_read", 3, 0, 1)
    story.switch(10, 0, IDLE)
    if raised_in_irq:
        story.add(90, 1, "irq_handler_entry", 9, text=b"eth0")
    story.tell(90, 1, "softirq_raise", NET_RX)
    if raised_in_irq:
        story.add(90, 1, "irq_handler_exit", 9)
    story.add(90, 1, "softirq_entry", NET_RX)
    story.wake(90, 1, PLAYER, 0)
    story.add(90, 1, "softirq_exit", NET_RX)
    story.switch(90.001, 0, PLAYER)
    assert [gist(each) for each in findings(rubato, story.write(100), "--comm", "player")] == \
        ([] if raised_in_irq else [("running", "player", "busy", 80)])


@pytest.mark.parametrize("pause, expected", [
    (1, [("lock", "player", "holder", 600), ("interrupt", "busy", None, 30)]),
    (20, [("interrupt", "busy", None, 30)])])
def test_short_waits_add_up_if_they_take_a_fair_part_of_the_time(host, rubato, pause, expected):
    story = PathStory(host, PLAYER, HOLDER, BUSY)
    story.irq(1, 2, 31)
    for turn in range(300):
        story.lock(1 + turn * (2 + pause), 3 + turn * (2 + pause))
    found = findings(rubato, story.write(7000))
    assert [gist(each) for each in found] == expected
    assert pause == 20 or (found[0]["count"], found[0]["duration_ns"]) == (300, 2 * MS - 1)


def test_equals_that_take_turns_are_no_victims_unless_they_are_named(host, rubato):
    story = PathStory(host, PLAYER)
    for turn in range(200):
        story.switch(12 * turn + 1, 0, PLAYER if turn % 2 else BUSY, RUNNABLE)
    trace = story.write(2390)
    assert findings(rubato, trace) == []
    assert gist(findings(rubato, trace, "--comm", "player")[0]) == \
        ("runnable", "player", "busy", 1200)


def test_a_worker_that_waits_for_work_is_no_victim(host, rubato):
    story = PathStory(host, MIDDLE, PLAYER)
    for start in range(1, 2000, 100):
        story.add(start, 0, "sys_enter_futex", 0x1000, 128, 0)
        story.switch(start, 0, IDLE)
        story.resume(start + 95, 1, MIDDLE, 0)
        story.add(start + 95, 0, "sys_exit_futex", 0)
    assert findings(rubato, story.write(2000)) == []


def test_a_wait_that_timed_out_joins_the_next_one(host, rubato):
    story = PathStory(host, PLAYER, HOLDER)
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    story.timer(110, 0, PLAYER)
    story.add(110, 0, "sys_exit_futex", -110)
    story.lock(111, 113)
    assert [gist(each) for each in findings(rubato, story.write(200))] == \
        [("lock", "player", "holder", 102)]


def test_the_path_stops_at_a_stopped_task_and_not_at_who_let_it_go_on(host, rubato):
    story = PathStory(host, PLAYER, HOLDER, BUSY)
    story.switch(5, 1, IDLE, STOPPED)
    story.add(10, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(10, 0, IDLE)
    story.resume(100, 2, HOLDER, 1)
    story.resume(101, 1, PLAYER, 0)
    finding, = findings(rubato, story.write(200))
    assert gist(finding) == ("lock", "player", "holder", 91)
    assert parts(finding["path"]) == [("holder", "stopped", 90), ("holder", "running", 1)]


@pytest.mark.parametrize("state, cause, culprit", [(RUNNABLE, "runnable", "hog"),
                                                   (ASLEEP, "block", None)])
def test_a_request_leads_to_the_thread_that_ends_it_unless_that_slept(host, rubato, state, cause,
                                                                      culprit):
    story = HeldStory(host)
    story.comms[HOLDER] = b"kworker/1:0"
    story.switch(5, 1, HOG, state)
    story.issue(10, 0)
    story.switch(10, 0, IDLE, BLOCKED)
    if state == ASLEEP:
        story.irq(58.9, 1, 59, wakes=HOLDER)
    story.switch(59, 1, HOLDER)
    story.add(60, 1, "block_rq_complete", DISK, 0, 8, 0, text=b"R")
    story.wake(60, 1, PLAYER, 0)
    story.back(60.01)
    assert gist(findings(rubato, story.write(100))[0]) == (cause, "player", culprit, 50)


def test_a_kill_comes_first(host, rubato):
    story = HeldStory(host)
    story.irq(1, 0, 80)
    story.tell(90, 1, "signal_generate", 9, 128, PLAYER, 0)
    story.tell(90, 1, "mark_victim", PLAYER, 1, 1, 1, text=b"player")
    assert [gist(each) for each in findings(rubato, story.write(100))] == \
        [("oom", "player", "holder", 0), ("interrupt", "player", None, 79)]


def test_reclaim_names_its_cgroup_and_the_function_that_asked_for_memory(host, rubato):
    story = HeldStory(host, b"/service")
    story.tell(10, 0, "memcg_reclaim_begin")
    story.sample(20, 0, "main grow | shrink_node")
    story.tell(40, 0, "memcg_reclaim_end")
    finding, = findings(rubato, story.write(100))
    assert (finding["cause"], finding["victim"]["function"]) == ("reclaim", "grow")
    assert "That cgroup is /service." in finding["text"]


def test_spinning_for_a_lock_of_the_kernel_is_no_work(host, rubato):
    story = HeldStory(host)
    for ms in range(5, 100, 10):
        story.sample(ms, 0, "main append | rwsem_down_write_slowpath rwsem_spin_on_owner")
    finding, = findings(rubato, story.write(100))
    assert gist(finding) == ("lock", "player", None, 100)
    assert finding["victim"]["function"] == "append"


def test_stolen_time_is_a_stall_and_a_part_of_paths(host, rubato):
    story = HeldStory(host)
    story.add(5, 0, "sys_enter_futex", 0x1000, 128, 2)
    story.switch(5, 0, IDLE)
    story.tell(50, 1, "steal", 40 * MS)
    story.wake(55, 1, PLAYER, 0)
    story.back(55.001)
    trace = story.write(100)
    assert parts(findings(rubato, trace)[0]["path"]) == \
        [("holder", "steal", 40), ("holder", "running", 10)]
    assert gist(findings(rubato, trace, "--comm", "holder")[0]) == ("steal", "holder", None, 40)


def test_a_frame_is_explained_by_its_largest_part(host, rubato):
    story = PathStory(host, PLAYER)
    story.history(0, "state", 0, 500000, 400000, 2000000, 1)
    story.history(1, "limits", 0, 400000, 500000)
    story.mark(10, 0, b"frame", 1)
    story.nap(14, 45, stack=NAP)
    story.mark(45, 0, b"frame", 2)
    finding, = findings(rubato, story.write(46), "--around", "span:mark")
    assert gist(finding) == ("sleeping", "player", None, 31)
    assert finding["victim"]["function"] == "nap"
    assert parts(finding["path"]) == \
        [("player", "sleeping", 31), ("player", "frequency", 3), ("player", "running", 1)]


@pytest.mark.parametrize("stall, expected", [
    (0, ("running", "player", None, 990)), (50, ("interrupt", "player", None, 50))])
def test_a_named_task_s_own_work_is_told_if_nothing_held_it_up(host, rubato, stall, expected):
    story = PathStory(host, PLAYER)
    story.sample(100, 0, "main compress")
    if stall:
        story.irq(200, 0, 200 + stall)
    story.switch(990, 0, IDLE)
    trace = story.write(1000)
    finding, = findings(rubato, trace, "--comm", "player")
    assert gist(finding) == expected
    assert stall or (finding["victim"]["function"], findings(rubato, trace)) == ("compress", [])


def build(host, slow_ms, comm=b"make"):
    """CPU 1 has the first job, and CPU 2 one after another. Each begins with a vfork."""
    story = PathStory(host, PLAYER, IDLE, IDLE)
    story.comms[PLAYER] = comm
    story.fork(0.5, 1000, 1, b"first")
    for job in range(5):
        start = 1 + 100 * job
        story.fork(start, 1001 + job, 2, b"cc")
        story.switch(start, 0, IDLE, BLOCKED)
        story.resume(start + 20, 2, PLAYER, 0)
        story.switch(start + 20, 0, IDLE, ASLEEP)
        if start + 20 < slow_ms < start + 99:
            story.end(slow_ms, 1, PLAYER)
            story.switch(slow_ms, 0, IDLE)
        story.end(start + 99, 2, PLAYER)
    if slow_ms > 500:
        story.switch(501, 0, IDLE)
        story.end(slow_ms, 1, PLAYER)
    story.end(max(slow_ms, 500) + 1, 0)
    return story.write(1000)


def test_a_slow_step_counts_from_its_fork_although_others_ran_beside_it(host, rubato):
    finding, = findings(rubato, build(host, 900))
    assert gist(finding) == ("running", "make", "first", 899.5)
    assert parts(finding["path"]) == [("first", "running", 899.5), ("make", "running", 1.5)]


def test_a_step_that_ended_early_is_not_on_the_path(host, rubato):
    found = report(rubato, build(host, 350), "--comm", "make")
    assert found["findings"] == []
    assert parts(found["views"]["processes.path"]) == \
        [("cc", "running", 99)] * 5 + [("make", "running", 6)]


def test_a_script_s_longest_step_is_no_news(host, rubato):
    assert findings(rubato, build(host, 900, b"sh")) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_long_path_through_many_wakeups_keeps_its_sums(host, rubato, seed):
    """Three tasks pass the work around for far more steps than are kept in order."""
    chance, spent = random.Random(seed), Counter()
    tids, names = [MIDDLE, HOLDER, BUSY], ["middle", "holder", "busy"]
    story = PathStory(host, PLAYER, MIDDLE, HOLDER, BUSY)
    for cpu in 2, 3:
        story.switch(0.5, cpu, IDLE)
    ms, active = 1, 0
    for turn in range(6000):
        if turn == 1500:
            story.add(ms, 0, "sys_enter_futex", 0x1000, 128, 2)
            story.switch(ms, 0, IDLE)
            spent.clear()
        length = chance.randint(1, 4 * (1 + active)) / 8
        if chance.random() < 0.2:
            story.nap(ms, ms + length, 1 + active, tids[active])
            spent[names[active], "sleeping"] += length
            ms += length
            continue
        spent[names[active], "running"] += length
        ms += length
        following = (active + chance.randint(1, 2)) % 3
        story.resume(ms, 1 + active, tids[following], 1 + following)
        story.switch(ms, 1 + active, IDLE)
        active = following
    spent[names[active], "running"] += 1
    story.resume(ms + 1, 1 + active, PLAYER, 0)
    finding, = findings(rubato, story.write(ms + 2), "--comm", "player")[:1]
    assert finding["duration_ns"] == sum(spent.values()) * MS - 1
    assert {(comm, cause): ns for comm, cause, ns in parts(finding["path"])} == \
        pytest.approx(dict(spent), abs=sum(spent.values()) * 0.02)
