# SPDX-License-Identifier: MIT
"""Syscalls arrive with the values that a program passed, under the task that made them."""
import errno
import os
import re
from collections import Counter

import pytest

AT_FDCWD = -100


@pytest.fixture
def record(tracer, rubato):
    """Records a scene of known-calls. Returns its pid, and all events."""
    def run(events, scene, options=""):
        output = tracer.run(f"rubato record -e '{events}' {options} -o /tmp/trace"
                            f" -- known-calls {scene}; cp -r /tmp/trace .").stdout
        assert rubato.info("trace")["lost"] == 0
        return int(output.split()[0]), rubato.events("trace")
    return run


def calls(events, tid, name):
    return [event["fields"] for event in events
            if event["tid"] == tid and event["event"].split(":")[1] == name]


@pytest.mark.arm("arm64")
@pytest.mark.newest
def test_every_call_is_there_once_with_its_values(record):
    pid, events = record("sys_*_pwrite64", "count 5000")
    expected = []
    for i in range(5000):
        expected.append(("syscalls:sys_enter_pwrite64", {
            "fd": 1000 + i, "buf": 0xfedcba9876540000 + i, "count": 2**40 + i, "pos": -i}))
        expected.append(("syscalls:sys_exit_pwrite64",
                         {"ret": -errno.EINVAL if i else -errno.EBADF}))
    assert [(e["event"], e["fields"]) for e in events if e["tid"] == pid] == expected


@pytest.mark.arm("arm64")
def test_wide_results_and_nameless_calls(record):
    pid, events = record("syscalls:*", "results")
    assert [call["ret"] for call in calls(events, pid, "sys_exit_lseek")][-5:] == [
        2**31 - 1, 2**31, 2**32 - 1, 2**40, -errno.EINVAL]
    assert calls(events, pid, "sys_enter") == [
        {"id": number, "args": [1, 2, 3, 4, 5, 2**64 - 1]} for number in (1000, 100000)]
    assert calls(events, pid, "sys_exit") == [
        {"id": number, "ret": -errno.ENOSYS} for number in (1000, 100000)]


def test_raw_syscalls_take_what_is_not_named(record):
    pid, events = record("raw_syscalls:*,sys_enter_memfd_create", "results")
    numbers = Counter(call["id"] for call in calls(events, pid, "sys_enter"))
    assert numbers[8] >= 5 and numbers[319] == 0  # lseek, memfd_create
    assert calls(events, pid, "sys_enter_memfd_create") == [{"uname": "results", "flags": 0}]
    assert len(calls(events, pid, "sys_exit_memfd_create")) == 1


@pytest.mark.arm
def test_paths_are_text_and_data_is_not(record, tracer, rubato):
    pid, events = record("syscalls", "paths")
    assert calls(events, pid, "sys_enter_renameat2") == [{
        "olddfd": AT_FDCWD, "oldname": "/no/old", "newdfd": 7, "newname": '/no/new "\né',
        "flags": 1}]
    [mount] = calls(events, pid, "sys_enter_mount")
    assert (mount["dev_name"], mount["dir_name"], mount["type"]) == ("source", "/no/target", "type")
    longest, null = calls(events, pid, "sys_enter_chdir")
    assert longest["filename"] == "x" * 4095 and not null["filename"]
    assert not any(b"private data" in file.read_bytes()
                   for file in (tracer.dir / "trace").rglob("*") if file.is_file())
    text = rubato("print", "trace", "-e", "sys_*_openat", "--pid", str(pid)).stdout
    assert re.search(r"AT_FDCWD.*/no/file.*O_WRONLY\|O_CREAT\|O_CLOEXEC.*0640\n.*ENOENT", text)


def test_paths_of_every_length_at_the_edge_of_memory(record):
    pid, events = record("sys_enter_mkdirat", "lengths")
    assert calls(events, pid, "sys_enter_mkdirat") == [
        {"dfd": -1, "pathname": "x" * length, "mode": length}
        for length in range(300) for _ in range(2)]


@pytest.mark.parametrize("ends", ["*", "enter"])
@pytest.mark.arm
def test_paths_arrive_from_untouched_pages(record, ends):
    pid, events = record(f"sys_{ends}_openat,sys_{ends}_renameat2,sys_{ends}_execve", "cold")
    assert "/no/cold" in [call["filename"] for call in calls(events, pid, "sys_enter_openat")]
    assert calls(events, pid, "sys_enter_renameat2") == [
        {"olddfd": 7, "oldname": "/no/first", "newdfd": 8, "newname": "/no/second", "flags": 0}]
    assert [call["filename"] for call in calls(events, pid, "sys_enter_execve")][-2:] == [
        "/no/program", "/bin/true"]


def test_32_bit_calls(record):
    pid, events = record("syscalls", "compat")
    assert calls(events, pid, "sys_enter_read")[-1] == {"fd": 1001, "buf": 0xfffff000, "count": 9}
    assert calls(events, pid, "sys_exit_read")[-1] == {"ret": -errno.EBADF}
    assert calls(events, pid, "sys_enter_lseek")[-1] == {"fd": 1002, "offset": -2, "whence": 2}
    assert calls(events, pid, "sys_enter_openat")[-1] == {
        "dfd": AT_FDCWD, "filename": "/no/compat", "flags": os.O_RDWR, "mode": 4}
    [stat] = calls(events, pid, "sys_enter_stat64")
    assert (stat["arg0"], stat["arg1"]) == ("/no/compat", 0x1234)
    assert calls(events, pid, "sys_exit_stat64") == [{"ret": -errno.ENOENT}]
    [pwrite] = calls(events, pid, "sys_enter_pwrite64")
    assert [pwrite[f"arg{i}"] for i in range(5)] == [1003, 2, 3, 4, 5]
    [nameless] = calls(events, pid, "sys_enter")
    assert (nameless["id"], nameless["args"][:5]) == (1000, [1, 2, 3, 4, 5])


def signatures(events):
    return [(event["fields"]["fd"], event["tid"], event["comm"]) for event in events
            if event["event"] == "syscalls:sys_enter_fsync" and event["fields"]["fd"] > 1000]


@pytest.mark.parametrize("others", ["sched_process_exec", "default"])
@pytest.mark.arm
def test_a_second_thread_that_calls_exec(record, others):
    pid, events = record(f"sys_enter_fsync,{others}", "thread-exec")
    thread = calls(events, pid, "sched_process_exec")[-1]["old_pid"]
    assert thread != pid
    assert signatures(events) == [
        (1001, pid, "first"), (1002, thread, "second"), (1003, pid, "exe")]


def ends(events, tid, pattern):
    return [(event["event"].split(":")[1], event["fields"].get("ret")) for event in events
            if event["tid"] == tid and re.search(pattern, event["event"])]


@pytest.mark.arm
@pytest.mark.newest
def test_a_return_from_a_signal_handler_has_its_exit(record):
    pid, events = record("sys_*_rt_sigreturn,sys_*_sigreturn", "odd-ends")
    [(entry, _), (leaving, _)] = ends(events, pid, "sys_")
    assert entry.endswith("sigreturn") and leaving == entry.replace("enter", "exit")


@pytest.mark.parametrize("selected", ["sys_exit_execve*", "sys_exit_execve"])
def test_an_exec_ends_under_its_own_name_in_either_abi(record, selected):
    chain = "exec-at $(command -v exec-at32) $(command -v known-calls) after-exec"
    pid, events = record(selected, chain)
    assert [name for name, result in ends(events, pid, "sys_") if not result] == \
        ["sys_exit_execve", *["sys_exit_execveat"] * 2 * selected.endswith("*")]


@pytest.mark.parametrize("others", ["mark", "default"])
@pytest.mark.machine(cpus=1)
def test_a_pid_that_is_used_again(record, others):
    _, events = record(f"sys_enter_fsync,{others}", "reuse-pid")
    assert signatures(events) == [(1001, 20001, "earlier"), (1002, 20001, "later")]


def test_tracefs_need_not_be_mounted(tracer):
    result = tracer.run("""unshare -m sh -ec 'umount /sys/kernel/tracing
                           rubato list sys_enter_openat; cat /proc/mounts'""")
    assert "dfd:s32 filename:string flags:s32 mode:u32" in result.stdout
    assert "tracefs" not in result.stdout and not result.stderr


@pytest.mark.parametrize("counter", ["tsc", "clock"])
# With two CPUs, patching every tracepoint invites stale breakpoints. Counting instructions keeps
# the host's load out of the TSC's calibration, which is all that babeltrace2 has to go by.
@pytest.mark.machine(cpus=1, icount=True)
def test_babeltrace_reads_the_same(record, host, counter):
    pid, events = record("*", "compat", f"--counter {counter}")
    result = host.call("babeltrace2", "--clock-seconds", "trace")
    assert not result.stderr
    lines = re.findall(r"^\[([\d.]+)\] \S+ \S+ (\w+:\w+): (.*)", result.stdout, re.MULTILINE)

    def count(names):
        return Counter(name for name in names if not name.startswith(("rubato:", "frequency:")))
    assert count(name for _, name, _ in lines) == count(event["event"] for event in events)
    assert any('dfd = -100, filename = "/no/compat", flags = 0x2' in rest for _, _, rest in lines)

    # Its clock is the wall clock, which the frequency channel states in its own way.
    offset = int(re.search(r"offset_ns = (-?\d+)", result.stdout)[1])
    [theirs] = [time for time, name, _ in lines if name == "syscalls:sys_enter_stat64"]
    [ours] = [event["time"] for event in events if event["event"] == "syscalls:sys_enter_stat64"]
    assert float(theirs) == pytest.approx((ours + offset) / 1e9, abs=0.005)
