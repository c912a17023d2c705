# SPDX-License-Identifier: MIT
"""A report's views of real traces, beside what the kernel and other tools say of the same run."""
import json
import shlex

import pytest

from host.story import report, table
from reported import record

pytestmark = pytest.mark.machine(kernel="6.12", icount=True)
POLICY = "/sys/devices/system/cpu/cpufreq/policy0"


@pytest.mark.parametrize("command", ["ls -R tree absent", "known-calls odd-ends"])
def test_syscall_counts_agree_with_strace(tracer, rubato, command):
    program = command.split()[0]
    tracer.run("mkdir -p /tmp/tree/{a,b,c}/{d,e}; touch /tmp/tree/{a,b}/{1..9}")
    counted = record(tracer, f"strace -c -U name,calls,errors -o counts {command} || :; "
                     "cat counts", "-e syscalls", "strace", program, "cat").stdout
    rows = [line.split() for line in counted.split("---\n")[1].splitlines()[:-1]]
    theirs = {(name, int(calls), int(*errors)) for name, calls, *errors in rows}
    ours = table(report(rubato, "trace", "--comm", program)["views"]["syscalls"],
                 "name", "count", "errors")
    # strace counts a call when it returns.
    assert set(ours) == theirs | {("exit_group", 1, 0)}
    assert len(theirs) > 10 and any(errors for _, _, errors in theirs)


@pytest.mark.machine(kernel="6.12", cpus=1, icount=True)
def test_cpu_time_and_waiting_agree_with_proc(tracer, rubato):
    """Emulated CPUs take turns, and a second would part the scheduler's clock from the events."""
    lines = record(tracer, """
        for rounds in 2000 5000; do
            bash -c "for ((i = 0; i < $rounds; i++)); do :; done; exec sleep 9" &
            pids+=($!)
        done
        sleep 2
        for pid in ${pids[@]}; do echo $pid $(</proc/$pid/schedstat); done
        sleep 0.01""", "-e default", "sleep").stdout.splitlines()
    assert len(lines) == 2
    tolerance = 0.01 * tracer.machine.patience
    for pid, ran, waited, switches in (map(int, line.split()) for line in lines):
        views = report(rubato, "trace", "--pid", pid)["views"]
        assert [row["comm"] for row in views["cpu"]] == ["bash", "sleep"]
        assert sum(row["cpu_ns"] for row in views["cpu"]) == pytest.approx(ran, rel=tolerance)
        assert sum(row["switches"] for row in views["cpu"]) == switches
        assert sum(row["runnable_ns"] for row in views["offcpu"]) == \
            pytest.approx(waited, rel=tolerance)


def test_the_worst_latency_agrees_with_cyclictest(tracer, rubato):
    measured = record(tracer, """
        cyclictest -q -a1 -t1 -p5 -i2000 --json=measured >/dev/null &
        until [[ $(</proc/$!/status) == *Threads:?2* ]]; do sleep 0.01; done
        plant-stall hog 30 >/dev/null; kill $!; wait; cat measured""",
                      "", "cyclictest", "plant-stall", "sleep", "cat").stdout
    theirs = json.loads(measured)["thread"]["0"]
    ours = max(report(rubato, "trace", "--comm", "cyclictest")["views"]["wakeup.tasks"],
               key=lambda row: row["count"])
    assert theirs["max"] > 25000
    assert ours["max_ns"] / 1000 == pytest.approx(theirs["max"], rel=0.02)


def test_residency_agrees_with_time_in_state(tracer, rubato):
    """The CPU is at 1 GHz whenever nothing is recorded. The kernel counts in steps of 10 ms."""
    tracer.run("modprobe cpufreq_userspace")
    tracer.insmod("test_cpufreq")
    rest = f"echo 1000000 >{POLICY}/scaling_setspeed"
    tracer.run(f"echo userspace >{POLICY}/scaling_governor; {rest}; echo >{POLICY}/stats/reset")
    record(tracer, f"change-speed 0 60 20000 200000; {rest}", "-e default", "change-speed")
    changes, *words = map(int, tracer.run(f"cat {POLICY}/stats/{{total_trans,time_in_state}}")
                          .stdout.split())
    views = report(rubato, "trace", "--cpu", "0")["views"]
    theirs = {khz: 10 * steps + 5 for khz, steps in zip(words[::2], words[1::2]) if khz != 1000000}
    ours = {row["khz"]: row["total_ns"] / 1e6 for row in views["frequency"]}
    assert {khz: ours[khz] for khz in theirs} == pytest.approx(theirs, abs=6)
    assert min(theirs.values()) > 300
    assert views["frequency.cpus"][0]["transitions"] == changes


@pytest.mark.parametrize("options", ["-e default,io", "-e syscalls --mode overwrite"])
def test_files_have_their_names_however_they_were_opened(tracer, rubato, options):
    tracer.run("""
        cd /tmp; mkdir -p tree/deep; mkfifo go done
        head -c 700 /dev/zero >before; echo relative >tree/deep/leaf""")
    earlier = tracer.start("""
        exec 7</tmp/before 8>/tmp/outsider 5<>/tmp/go 6<>/tmp/done; echo ready
        read -r <&5; echo 12345 >&8; head -c 300 <&7 >/dev/null; echo >&6; read -r <&5""")
    earlier.expect("ready")
    record(tracer, """
        cd /tmp; echo >go; read -r <done
        grep -r nothing tree || :
        exec 4>original 9>&4 4>other
        echo 123 >&9; echo 1 >&4; cd tree; echo 12 >../up""",
           options, "grep")
    rows = table(report(rubato, "trace")["views"]["files"], "path", "read_bytes", "written_bytes")
    assert {("/tmp/before", 300, 0), ("/tmp/outsider", 0, 6), ("/tmp/tree/deep/leaf", 9, 0),
            ("/tmp/original", 0, 4), ("/tmp/other", 0, 2), ("/tmp/up", 0, 3)} <= set(rows)


def test_the_io_set_sees_copies_within_the_kernel(tracer, rubato):
    tracer.run("head -c 100000 /dev/urandom >/tmp/source")
    record(tracer, "cp source by-cp; busybox cat source >by-cat", "-e default,io", "cp", "busybox")
    rows = table(report(rubato, "trace")["views"]["files"], "path", "read_bytes", "written_bytes")
    assert {("/tmp/source", 200000, 0), ("/tmp/by-cp", 0, 100000),
            ("/tmp/by-cat", 0, 100000)} <= set(rows)


def test_a_threads_exec_is_one_whole_call(tracer, rubato):
    tracer.run("rubato record -e syscalls --only-command -o trace -- known-calls thread-exec")
    spans = rubato.events("trace", "--where", "span:syscall && syscall == execve && ret == 0")
    assert spans[-1]["fields"]["filename"] == "/proc/self/exe"
    rows = report(rubato, "trace", "--comm", "exe")["views"]["syscalls"]
    assert ("execve", 1, spans[-1]["fields"]["duration"]) in \
        table(rows, "name", "count", "total_ns")


def test_flushes_under_fsync_pair_up(tracer, rubato):
    tracer.run("""
        modprobe -a loop ext4; truncate -s 16M /tmp/disk
        mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 /tmp/disk
        mount -o loop /tmp/disk /mnt""")
    before, after = (list(map(int, line.split())) for line in record(tracer, """
        cat /sys/block/loop0/stat
        for round in 1 2 3 4 5; do echo $round >>/mnt/file; sync /mnt/file; done
        cat /sys/block/loop0/stat""", "-e default,io", "cat", "sync").stdout.splitlines())
    found = report(rubato, "trace")
    rows = {row["operation"]: row for row in found["views"]["block"] if row["device"] == "loop0"}
    sectors_written, flushes = (after[field] - before[field] for field in (6, 15))
    assert rows["flush"]["count"] == flushes >= 5
    assert rows["write"]["bytes"] == 512 * sectors_written
    assert found["about"]["block"]["left_out"] == 0
    assert ("/mnt/file", 5) in table(found["views"]["files"], "path", "syncs")


@pytest.mark.slow
def test_the_options_that_a_view_names_are_enough(tracer, rubato):
    tracer.run("rubato record -e sched_process_exec -o bare -- true")
    needs = {name: about["needs"] for name, about in report(rubato, "bare")["about"].items()
             if about["needs"]}
    assert len(needs) >= 11
    for number, options in enumerate(set(needs.values())):
        tracer.run(f"rubato record {options} -o /tmp/{number} -- true; cp -r /tmp/{number} .")
        about = report(rubato, number)["about"]
        assert not any(about[name]["needs"] for name in needs if needs[name] == options)


def test_processes(tracer, rubato):
    script = 'sleep 0.2 & sh -c "kill -KILL \\$\\$"; wait; exit 3'
    tracer.run(f"rubato record -e default -o trace -- sh -c {shlex.quote(script)} || test $? = 3")
    rows = report(rubato, "trace", "--view", "processes", "--top", "3")["views"]["processes"]
    assert table(rows, "depth", "command", "is_command", "exit_status", "signal") == [
        (0, shlex.join(["sh", "-c", script]), True, 3, None), (1, "sleep 0.2", False, 0, None),
        (1, "sh -c 'kill -KILL $$'", False, None, "SIGKILL")]
    assert rows[0]["duration_ns"] > rows[1]["duration_ns"] > 0.2e9
