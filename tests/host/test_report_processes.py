# SPDX-License-Identifier: MIT
"""The tree of processes, totals by group, percentiles, and what all views have in common."""
import re
import struct

import pytest

from harness import ROOT
from host.scene import event
from host.story import DEAD, HOLDER, MS, PLAYER, Story, report, table
from host.traces import CLOSING, OPENING, Ring, Traces, context, record, switch, task

START = 10**10
FORK, EXEC, EXIT, EXIT_GROUP = range(200, 204)
SHELL = 10


class Family:
    """One CPU, on which whoever acts runs until the next one does. Times are milliseconds."""

    def __init__(self, host, comm=b"sh", old=False):
        self.host, self.old, self.ring = host, old, Ring(0)
        self.tasks = {0: (b"swapper", 0, 0), SHELL: (comm, SHELL, 1)}
        self.packets, self.running = [self.ring.edge(OPENING, START)], SHELL
        self.records = [self.name(START, SHELL), context(START, SHELL)]

    def name(self, time, tid):
        return task(time, tid, *self.tasks[tid])

    def run(self, ms, tid, state=1):
        time = START + round(ms * MS)
        if len(self.records) > 2000:
            self.cut(time)
        if tid != self.running:
            self.records += [self.name(time, tid), switch(time, self.running, tid, state)]
        self.running = tid
        return time

    def cut(self, time, lost=0):
        self.packets.append(self.ring.packet(*self.records))
        self.ring.lost += lost
        self.records = [self.name(time, self.running), context(time, self.running)]

    def fork(self, ms, parent, child, thread=False):
        time = self.run(ms, parent)
        comm, pid, _ = self.tasks[parent]
        self.tasks[child] = comm, pid if thread else child, time
        self.records += [self.name(time, child), event(time, FORK, "i", child)]

    def exec(self, ms, pid, line, old_pid=None):
        time, program = self.run(ms, pid), line.split()[0]
        self.tasks[pid] = program.split(b"/")[-1][:15], *self.tasks[pid][1:]
        text = b"/bin/" + program + (b"" if self.old else b"\0" + line)
        self.records += [self.name(time, pid), event(time, EXEC, "i", old_pid or pid, text=text)]

    def exit(self, ms, tid, code=0):
        time = self.run(ms, tid)
        if self.old and not code & 0x7f:
            self.records.append(event(time, EXIT_GROUP, "i", code >> 8))
        self.records.append(record(time, EXIT, b"" if self.old else struct.pack("<H", code)))
        self.run(ms, 0, DEAD)

    def write(self, end, command=None):
        self.cut(START + end * MS)
        classes = [{"id": number, "name": title, "fields": fields} for number, title, fields in (
            (FORK, "sched:sched_process_fork",
             [["child_comm", "comm", {"task": "child_pid"}], ["child_pid", "s32"]]),
            (EXEC, "sched:sched_process_exec", [
                ["old_pid", "s32"], ["filename", "string"], ["args", "string"]][:3 - self.old]),
            (EXIT, "sched:sched_process_exit", [] if self.old else [["exit_code", "u16"]]),
            (EXIT_GROUP, "syscalls:sys_enter_exit_group", [["error_code", "s32"]]))]
        folder = Traces(self.host).write(
            "trace", [*self.packets, self.ring.edge(CLOSING, START + end * MS)], classes=classes)
        if command is not None:
            (folder / "rubato/system-start").write_text(f"rubato-system 1 0 0\ncommand {command}\n")
        return "trace"


def processes(rubato, trace, *keys, options=()):
    return table(report(rubato, trace, "--view", "processes", *options)["views"]["processes"],
                 *keys)


def lines(rubato, trace, *options):
    """The last column of the text, with its indentation."""
    text = rubato("report", trace, "--view", "processes", *options).stdout
    _, titles, *rows = text.split("\n\n")[1].splitlines()
    return [row[titles.index("Command"):] or row.strip() for row in rows]


def build(host, **more):
    family = Family(host, b"rubato", **more)
    family.run(0, 0)
    family.run(0, SHELL)
    family.exec(1, SHELL, b"make -j2")
    family.fork(2, SHELL, 11)
    family.exec(3, 11, b"cc -c a.c")
    family.fork(4, SHELL, 12)
    family.fork(5, 11, 13)
    family.exec(6, 13, b"cc1 a.c")
    family.fork(7, 13, 14, thread=True)
    family.exit(8, 12, 11)
    family.run(10, 14)
    family.exit(30, 14, 1 << 8)
    family.exit(31, 13, 1 << 8)
    family.exit(32, 11, 1 << 8)
    family.exit(40, SHELL, 2 << 8)
    return family


def test_a_build(host, rubato):
    trace = build(host).write(50, command=SHELL)
    assert processes(rubato, trace, "pid", "ppid", "depth", "comm", "command", "is_command") == [
        (10, None, 0, "make", "make -j2", True), (11, 10, 1, "cc", "cc -c a.c", False),
        (13, 11, 2, "cc1", "cc1 a.c", False), (12, 10, 1, "make", None, False)]
    assert processes(rubato, trace, "threads", "exit_status", "signal") == \
        [(1, 2, None), (1, 1, None), (2, 1, None), (1, None, "SIGSEGV")]
    assert processes(rubato, trace, "start", "end", "duration_ns", "cpu_ns") == [
        (START + start * MS, START + end * MS, (end - start) * MS, cpu * MS)
        for start, end, cpu in ((0, 40, 4), (2, 32, 2), (5, 31, 22), (4, 8, 0))]
    assert lines(rubato, trace) == ["$ make -j2", "    cc -c a.c", "      cc1 a.c", "    [make]"]


def test_an_old_trace_has_file_names_and_the_arguments_of_exit_group(host, rubato):
    assert processes(rubato, build(host, old=True).write(50), "command", "is_command",
                     "exit_status", "signal") == [
        ("/bin/make", True, 2, None), ("/bin/cc", False, 1, None), ("/bin/cc1", False, 1, None),
        (None, False, None, None)]


def test_a_recorder_that_ran_no_command_is_believed(host, rubato):
    assert set(processes(rubato, build(host).write(50, command=0), "is_command")) == {(False,)}


@pytest.mark.parametrize("options, rows", [
    ("--top 3", [(10, 40), (11, 30), (13, 26)]), ("--comm cc1 --top 1", [(13, 26)]),
    ("--comm cc1", [(10, 40), (11, 30), (13, 26)]),
    ("--since +20ms --until +31.5ms", [(10, 11.5), (11, 11.5), (13, 11)])])
def test_a_part_of_the_tree(host, rubato, options, rows):
    found = processes(rubato, build(host).write(50), "pid", "duration_ns", options=options.split())
    assert found == [(pid, pytest.approx(ms * MS, abs=1)) for pid, ms in rows]


def test_the_longest_come_with_their_short_lived_ancestors(host, rubato):
    family = Family(host)
    for ms, pid in enumerate((11, 12)):
        family.fork(ms, SHELL, pid)
    family.fork(2, 12, 13)
    family.exit(3, 12)
    family.exit(20, 11)
    trace = family.write(50)
    assert processes(rubato, trace, "pid", "end", options=("--top", "3")) == \
        [(SHELL, None), (12, START + 3 * MS), (13, None)]
    assert processes(rubato, trace, "pid", options=("--top", "3", "--baseline", trace)) == \
        [(SHELL,), (12,), (13,)]
    assert lines(rubato, trace, "--top", "3")[-1] == "and 1 more"


def test_a_pid_that_is_used_again_is_another_process(host, rubato):
    family = Family(host)
    for code in 1, 2:
        family.fork(10 * code, SHELL, 11)
        family.exit(11 * code, 11, code << 8)
    assert processes(rubato, family.write(50), "pid", "duration_ns", "exit_status")[1:] == \
        [(11, MS, 1), (11, 2 * MS, 2)]


def test_a_process_goes_on_when_a_thread_calls_exec(host, rubato):
    family = Family(host)
    family.fork(1, SHELL, 11, thread=True)
    family.exit(2, SHELL)
    family.exec(3, SHELL, b"new", old_pid=11)
    assert processes(rubato, family.write(9), "command", "end", "exit_status", "threads") == \
        [("new", None, None, 2)]


@pytest.mark.parametrize("reused", [False, True])
def test_a_process_whose_end_may_be_lost_has_no_length(host, rubato, reused):
    family = Family(host)
    family.fork(1, SHELL, 11)
    family.cut(START + 20 * MS, lost=5)
    family.fork(30, SHELL, 11 if reused else 12)
    assert processes(rubato, family.write(50), "end", "duration_ns")[1:] == \
        [(None, None), (None, 20 * MS)]


def test_a_command_line_is_text_and_is_shortened_only_for_people(host, rubato):
    family, line = Family(host), "/usr/lib/cc1 \x1b[2J\n" + "é" * 200 + " last.c"
    family.exec(1, SHELL, line.encode())
    trace = family.write(9)
    assert processes(rubato, trace, "command") == [(line,)]
    assert lines(rubato, trace) == [f"cc1 \\x1b[2J\\n{'é' * 12}…{'é' * 14} last.c"]


def test_a_name_that_the_command_line_lacks_is_shown(host, rubato):
    family = Family(host)
    family.exec(1, SHELL, b"python3 serve.py")
    family.tasks[SHELL] = b"gunicorn", SHELL, 1
    family.run(2, 0)
    family.run(3, SHELL)
    assert lines(rubato, family.write(9)) == ["[gunicorn] python3 serve.py"]


def test_steady_processes_take_no_room_unless_selected(host, rubato):
    family = Family(host)
    family.run(1, 0)
    trace = family.write(9)
    assert "processes" not in rubato("report", trace).stdout
    assert processes(rubato, trace, "comm", "cpu_ns", options=("--comm", "sh")) == [("sh", MS)]


def chain(host, length):
    """Each forks the next and exits, and lives a little longer than the last."""
    family, ms = Family(host), 0
    for pid in range(SHELL, SHELL + length):
        ms += 0.01 + pid / 1e6
        family.fork(ms, pid, pid + 1)
        family.exit(ms, pid)
    return family.write(round(ms) + 100)


def test_a_deep_chain(host, rubato):
    trace = chain(host, 10_000)
    assert processes(rubato, trace, "pid", "depth") == [(SHELL + n, n) for n in range(10_001)]
    assert lines(rubato, trace, "--top", "2") == \
        ["(9999) [sh]", "  [sh]", "and 9,999 more"]
    assert lines(rubato, trace, "--top", "all")[-1] == " " * 24 + "(10000) [sh]"


def brood(host, size):
    family = Family(host)
    for number in range(size):
        family.fork(number / 10, SHELL, 11 + number)
        family.exec(number / 10, 11 + number, b"cc -c %d.c" % number)
        family.exit(number / 10 + 0.05, 11 + number)
    return family.write(size // 10 + 1)


@pytest.mark.slow
@pytest.mark.parametrize("load", [chain, brood])
def test_memory_does_not_follow_the_processes_that_have_ended(host, load):
    def peak_kib(size):
        return int(host.run(
            "ASAN_OPTIONS=quarantine_size_mb=0 /usr/bin/time -f %M "
            f"rubato report {load(host, size)} 2>&1 >/dev/null; rm -r trace .template").stdout)
    assert peak_kib(100_000) < peak_kib(30_000) + 4096


def test_cpu_time_by_name_and_by_cgroup(host, rubato):
    def member(ms, tid, comm, cgroup):
        return record(START + ms * MS, 2, struct.pack("<iiQQ16s", tid, tid, 1, cgroup, comm))
    Traces(host).write("trace", Ring(0).stream([
        record(START, 5, struct.pack("<Q", 9) + b"/build\0"), member(0, 7, b"cc", 9),
        member(0, 8, b"cc", 1), member(0, 9, b"ld", 77), context(START, 7),
        switch(START, 7, 8),
        member(2, 8, b"cc", 9), event(START + 2 * MS, 48, "B", 0, text=b"moved"),
        switch(START + 5 * MS, 8, 7), switch(START + 9 * MS, 7, 9), switch(START + 10 * MS, 9, 0)]))
    views = report(rubato, "trace")["views"]
    assert table(views["cpu.names"], "comm", "tasks", "cpu_ns", "percent") == \
        [("cc", 2, 9 * MS, 90), ("ld", 1, MS, 10)]
    assert table(views["cpu.cgroups"], "cgroup", "tasks", "cpu_ns") == \
        [("/build", 2, 7 * MS), ("/", 1, 2 * MS), (None, 1, MS)]
    assert "(cpu.names)" in rubato("report", "trace").stdout
    assert "(cpu.names)" not in rubato("report", "trace", "--comm", "ld").stdout


def test_percentiles_of_syscalls_and_requests(host, rubato):
    story = Story(host, PLAYER)
    for step in range(200):
        ms, length = 300 * step, (1 + (step * 7 + 100) % 200) ** 2 / 200
        story.add(ms, 0, "block_rq_issue", 8 << 20, step, 8, 4096, text=b"R")
        story.read(ms, 0, ms + length)
        story.add(ms + length, 0, "block_rq_complete", 8 << 20, step, 8, 0, text=b"R")
    story.open(60_000, 0, b"/once")
    story.add(60_001, 0, "sys_enter_futex", 0, 0, 0)
    views, keys = report(rubato, story.write(60_002))["views"], ("p50_ns", "p90_ns", "p99_ns")
    expected = pytest.approx([rank**2 / 200 * MS for rank in (100, 180, 198)], rel=0.004)
    assert table(views["syscalls"], *keys) == [expected, (10_000,) * 3, (None,) * 3]
    assert table(views["block"], *keys) == [expected]


def test_a_baseline_compares_locks_and_memory(host, rubato):
    for name, ms in ("old", 10), ("new", 40):
        story = Story(host, PLAYER)
        story.add(1, 0, "mm_vmscan_direct_reclaim_begin")
        story.add(1 + ms, 0, "mm_vmscan_direct_reclaim_end")
        story.add(50, 0, "sys_enter_futex", 0x1000, 0, 2)
        story.switch(50, 0, HOLDER)
        story.wake(50 + ms, 0, PLAYER)
        story.switch(50 + ms, 0, PLAYER)
        story.write(1000, name)
        host.run("rm -r .template")
    changes = table(report(rubato, "new", "--baseline", "old")["views"]["baseline"],
                    "measure", "subject", "old", "new")
    assert {("locks.total_ns", "player", 10, 40), ("memory.total_ns", "player", 10, 40)} \
        <= set(changes)


def test_every_view_is_in_the_manuals(host, rubato):
    found = report(rubato, build(host).write(50), "--view", "all")
    views = set(found["about"])
    assert {name.split(".")[0] for name in found["views"]} == views
    helped = re.search(r"The views are (.*?)\.", rubato("report", "--help").stdout, re.S)[1]
    manual = re.search(r"Only these views(.*?)\.", (ROOT / "docs/man/rubato.1.scd").read_text(),
                       re.S)[1]
    for text in helped, manual:
        assert views <= set(re.findall(r"\w+", text))
    assert views <= set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/views.md").read_text(), re.M))
