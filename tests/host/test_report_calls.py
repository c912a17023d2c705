# SPDX-License-Identifier: MIT
"""Syscalls whose ends do not match, and the files of many processes and paths."""
from host.scene import event
from host.story import BLOCKED, IDLE, MS, PLAYER, Story, report, table
from host.traces import ENTER_OPENAT, ENTER_READ, Ring, Traces, openat, result, running, switch

DEAD, EXEC = 0x20, 100
RET = [["ret", "s32"]]
(ENTER_FORK, EXIT_FORK, ENTER_SIGRETURN, _, ENTER_EXECVEAT, _, _, EXIT_EXECVE,
 RAW_EXIT) = range(100, 109)
ODD_CALLS = [{"id": number, "name": name, "fields": fields} for number, (name, fields) in enumerate(
    [*((f"syscalls:sys_{end}_{call}", fields)
       for call in ("fork", "rt_sigreturn", "execveat", "execve")
       for end, fields in (("enter", []), ("exit", RET))),
     ("raw_syscalls:sys_exit", [["id", "s32"], *RET])], ENTER_FORK)]
DESCRIPTOR_CALLS = [{"id": 200, "name": "syscalls:sys_exit_dup3", "fields": RET},
                    {"id": 201, "name": "syscalls:sys_enter_close", "fields": [["fd", "u32"]]}]


def files(rubato, trace, *keys):
    return {row["path"]: tuple(row[key] for key in keys)
            for row in report(rubato, trace, "--view", "files")["views"]["files"]}


def test_children_share_their_parents_descriptors(host, rubato):
    host.call("make_trace", "trace", str(2 * 300 + 10 * 2000), "1", "65536", "1", "forks=300")
    assert files(rubato, "trace", "opens", "read_bytes") == \
        {"/inherited": (300, 2000), "/own": (2000, 0)}


def test_tasks_that_have_ended_keep_their_share_of_a_label(host, rubato):
    host.call("make_trace", "trace", str(6 * 20000), "1", "65536", "1", "short")
    reads = files(rubato, "trace", "reads")
    assert sum(count for count, in reads.values()) == 20000 and len(reads) <= 40


def test_a_finding_names_a_file_that_was_closed_many_paths_ago(host, rubato):
    story = Story(host, PLAYER)
    story.add(1, 0, "sys_enter_openat", -100, text=b"/slow/disk/song")
    story.switch(2, 0, IDLE, BLOCKED)
    story.wake(502, 0, PLAYER)
    story.switch(503, 0, PLAYER)
    story.add(504, 0, "sys_exit_openat", -2)
    for number in range(20000):
        story.open(505 + number / 50, 0, b"/other/%d" % number)
    trace = story.write(1000, classes=DESCRIPTOR_CALLS)
    [finding] = report(rubato, trace, "--view", "findings")["findings"]
    assert finding["duration_ns"] == 500 * MS and "openat of /slow/disk/song" in finding["text"]


def write_calls(host, *records):
    return Traces(host).write("trace", Ring(0).stream(list(records)), classes=ODD_CALLS).name


def calls_and_spans(rubato, trace, *selection):
    rows = report(rubato, trace, "--view", "syscalls", *selection)["views"]["syscalls"]
    spans = rubato.events(trace, "-e", "span:syscall")
    return (sorted(table(rows, "name", "count", "errors", "total_ns")),
            [(each["fields"]["syscall"], each["fields"]["ret"], each["fields"]["duration"])
             for each in spans])


def test_a_refused_call_has_only_an_exit(host, rubato):
    trace = write_calls(host, *running(1000), event(1000, ENTER_READ, "IQQ", 3, 0, 1),
                        result(1010, 1), result(1050, -1), result(1060, -1))
    assert calls_and_spans(rubato, trace) == \
        ([("read", 3, 2, 10)], [("read", 1, 10), ("read", -1, 0), ("read", -1, 0)])
    assert calls_and_spans(rubato, trace, "--where", "span:syscall && ret < 0")[0] == \
        [("read", 2, 2, None)]
    assert rubato.events(trace, "-e", "span:syscall")[1]["error_ns"] >= 40


def test_a_childs_return_is_no_second_fork(host, rubato):
    trace = write_calls(host, *running(1000), event(1000, ENTER_FORK, ""),
                        event(1010, EXIT_FORK, "i", 8),
                        *running(1020, 8), event(1020, EXIT_FORK, "i", 0))
    assert calls_and_spans(rubato, trace) == ([("fork", 1, 0, 10)], [("fork", 8, 10)])


def test_exits_under_the_kernels_own_numbers(host, rubato):
    """As a module that does not note them records them."""
    trace = write_calls(host, *running(1000), event(1000, ENTER_SIGRETURN, ""),
                        event(1010, RAW_EXIT, "ii", -1, -4),
                        event(1020, ENTER_EXECVEAT, ""), event(1050, EXIT_EXECVE, "i", 0))
    assert calls_and_spans(rubato, trace) == (
        [("execveat", 1, 0, 30), ("rt_sigreturn", 1, 1, 10)],
        [("rt_sigreturn", -4, 10), ("execveat", 0, 30)])


def test_a_thread_returns_from_exec_as_the_leader(host, rubato):
    trace = write_calls(host, *running(1000, 8, pid=7), event(1000, ENTER_EXECVEAT, ""),
                        *running(1050, 7, b"new"), event(1050, EXIT_EXECVE, "i", 0))
    assert calls_and_spans(rubato, trace) == ([("execveat", 1, 0, 50)], [("execveat", 0, 50)])


def test_a_leader_that_a_thread_replaces_keeps_its_descriptors(host, rubato):
    """The model forgets a task some time after its end, when enough others have ended."""
    others = [each for tid in range(100, 1300)
              for each in (*running(2000 + tid, tid), switch(2000 + tid, tid, 0, DEAD))]
    records = [*running(1000), openat(1000, b"/log"), event(1010, ENTER_OPENAT + 1, "i", 3),
               switch(1020, 7, 0, DEAD), *running(1030), event(1030, EXEC, "i", 8), *others,
               *running(5000), event(5000, ENTER_READ, "IQQ", 3, 0, 1), result(5010, 1)]
    Traces(host).write("trace", Ring(0).stream(records), classes=[
        {"id": EXEC, "name": "sched:sched_process_exec", "fields": [["old_pid", "s32"]]}])
    assert files(rubato, "trace", "reads") == {"/log": (1,)}
