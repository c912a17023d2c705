# SPDX-License-Identifier: MIT
"""The stacks of long waits, and of their wakers."""
import re

import pytest

from harness.firmware import NAP
from test_suspend import run_from_memory

WAITS = {"nap", "read_pipe", "take_lock", "read_disk", "be_preempted", "chat"}
EACH = "long-waits each /dev/nullb0"
# Its clock counts instructions, so a busy host makes no short wait long.
exact = pytest.mark.machine(kernel="6.12", cpus=1, icount=True)


@pytest.fixture
def slow_disk(tracer):
    tracer.run("modprobe null_blk irqmode=2 completion_nsec=30000000")


def record(guest, options, command, trace="trace"):
    return guest.run(f"rubato record -e mark {options} -o /tmp/{trace} -- {command}; "
                     f"cp -r /tmp/{trace} .")


def names(event, user=True):
    return [frame["symbol"] for frame in event.get("stack", ()) if frame["user"] == user]


def waits(rubato, trace, comm, waiting=0):
    return [event for event in rubato.events(trace, "-e", "wait_stack")
            if (event["fields"]["comm"], event["fields"]["waiting"]) == (comm, waiting)]


def places(events):
    return [name for event in events for name in names(event) if name in WAITS]


def stuck(rubato, trace):
    """The threads of the deadlock that have their stacks, once for each time."""
    return [comm for comm in ("left", "right") for event in waits(rubato, trace, comm, waiting=1)
            if {"take_lock", "lock_both"} <= set(names(event))
            and any("futex" in name for name in names(event, user=False))]


def start_deadlock(guest):
    job = guest.start("exec long-waits deadlock")
    job.expect("stuck")
    return job


@pytest.mark.newest
@pytest.mark.realtime
@pytest.mark.machine(cpus=1, icount=True)
def test_each_long_wait_has_its_stack_and_its_wakers(tracer, rubato, slow_disk):
    record(tracer, "--stacks span:offcpu --long-wait 20ms --only-command", EACH)
    events = rubato.events("trace")
    found = [event for event in waits(rubato, "trace", "long-waits") if places([event])]
    assert places(found) == ["nap", "read_pipe", "take_lock", "read_disk", "be_preempted"]
    wakers = []
    for event, cause in zip(found, ["nanosleep", "pipe_read", "futex", "blkdev", "schedule"]):
        tid = event["fields"]["pid"]
        assert event["tid"] == tid and names(event)[-1] == "_start"
        assert any(cause in name for name in names(event, user=False)), event
        before = events[:events.index(event)]
        *_, left, came = [i for i, each in enumerate(before)
                          if tid in map(each["fields"].get, ("prev_pid", "next_pid"))]
        assert before[came]["fields"]["next_pid"] == tid
        assert before[came]["time"] - before[left]["time"] > 20e6
        wakers.append([each for each in before[left:] if each["event"] == "rubato:waker_stack"
                       and each["fields"]["pid"] == tid])

    [timer], [feeder], [holder], [disk], [] = wakers
    assert "hrtimer_wakeup" in names(timer, user=False) and not names(timer)
    assert feeder["comm"] == "feeder" and "feed_pipe" in names(feeder)
    assert holder["comm"] == "holder" and "hold_lock" in names(holder)
    assert "futex_wake" in names(holder, user=False)
    assert "blk_update_request" in names(disk, user=False)
    assert rubato.info("trace")["lost"] == 0


@exact
def test_each_trace_takes_its_own_kind_of_wait(tracer, rubato, slow_disk):
    asked = {
        "blocked": "--stacks span:blocked --long-wait 20ms",
        "runnable": "--stacks span:runnable --long-wait 20ms",
        "longer": "--stacks span:offcpu --long-wait 1s",
        "short": "--stacks span:offcpu --long-wait 1us",
    }
    tracer.run("cd /tmp; " + "".join(f"rubato record -e mark --comm long-waits {options} "
                                     f"-o {trace} -- " for trace, options in asked.items())
               + f"{EACH}; cp -r {' '.join(asked)} {tracer.dir}")
    found = {trace: places(waits(rubato, trace, "long-waits")) for trace in asked}
    assert found["blocked"] == ["read_disk"]
    assert found["runnable"] == ["be_preempted"]
    assert found["longer"] == []
    assert found["short"].count("chat") >= 100
    assert "rubato:waker_stack" not in {event["event"] for event in rubato.events("runnable")}


@pytest.mark.newest
@pytest.mark.machine(cpus=1, icount=True)
def test_an_interrupts_stack_is_the_same_once_it_is_known(tracer, rubato):
    """The kernel's unwinder walks the first, and the module the others."""
    record(tracer, "--stacks span:offcpu --comm sleep",
           "sh -c 'for n in 1 2 3 4 5; do sleep 0.2; done'")
    first, *others = [event for event in rubato.events("trace", "-e", "waker_stack")
                      if event["tid"] == 0 and "hrtimer_wakeup" in names(event, user=False)]
    assert "do_idle" in names(first, user=False)
    assert [event["stack"] for event in others].count(first["stack"]) >= 3


@exact
def test_tasks_are_selected_by_who_waited(tracer, rubato, slow_disk):
    record(tracer, "--stacks span:offcpu --long-wait 20ms --comm long-waits", EACH)
    events = rubato.events("trace", "-e", "wait_stack,waker_stack")
    assert {event["fields"]["comm"] for event in events} == {"long-waits"}
    assert {"feeder", "holder"} <= {event["comm"] for event in events}


@pytest.mark.arm("arm64")
@pytest.mark.realtime
@pytest.mark.machine(kernel="6.12")
def test_a_deadlock_from_before_the_trace_has_its_stacks_at_the_stop(tracer, rubato):
    job = start_deadlock(tracer)
    switches = f"cat /proc/{job.pid}/task/*/status | grep ctxt"
    before = tracer.run(switches).stdout
    said = record(tracer, "--stacks span:offcpu", "sh -c 'ls /proc/$PPID/task; sleep 0.1'")
    assert tracer.run(switches).stdout == before
    assert stuck(rubato, "trace") == ["left", "right"]
    assert any("__libc_start_main" in names(event) and names(event, user=False)
               for event in waits(rubato, "trace", "sleep"))
    recorder = set(map(int, said.stdout.split()))
    waiters = {event["fields"]["pid"] for event in rubato.events("trace", "-e", "wait_stack")}
    assert recorder and not recorder & waiters
    assert not waits(rubato, "trace", "kthreadd", waiting=1)

    record(tracer, """--stacks span:offcpu --where 'comm == "left"'""", "true", "where")
    assert stuck(rubato, "where") == ["left"]
    record(tracer, "--stacks span:blocked", "true", "blocked")
    assert stuck(rubato, "blocked") == []


@pytest.mark.machine(kernel="6.12")
def test_a_snapshot_has_the_waits_that_last_across_a_restart(tracer, daemon, rubato):
    job = start_deadlock(tracer)
    tracer.run(f"rubato start slow --mode overwrite -e mark --stacks span:offcpu --pid {job.pid} "
               "-o /tmp/slow; rubato snapshot slow")
    daemon.kill()
    daemon.start()
    tracer.run("rubato snapshot slow; rubato pause slow; rubato stop slow; cp -r /tmp/slow .")
    first, second, paused = sorted(tracer.dir.glob("slow/snapshot-*"))
    assert stuck(rubato, first) == ["left", "right"]
    counts = [len(waits(rubato, snapshot, "left", waiting=1)) for snapshot in (second, paused)]
    assert counts == [2, 2]
    assert "take_lock" in names(waits(rubato, second, "left", waiting=1)[-1])


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12")
def test_many_waiting_threads_fit_or_are_told_of(tracer, rubato):
    tracer.start("""exec python3 -c 'if 1:
        import threading, time
        for _ in range(600):
            threading.Thread(target=time.sleep, args=[600]).start()
        print("asleep", flush=True)'""").expect("asleep")
    options = "--stacks span:offcpu --comm python3"
    assert "no stacks" not in record(tracer, f"{options} --buffer 512K", "true").stderr
    found = waits(rubato, "trace", "python3", waiting=1)
    assert len({event["fields"]["pid"] for event in found}) == len(found) == 601
    assert all("_PyEval_EvalFrameDefault" in names(event) for event in found)

    said = record(tracer, f"{options} --buffer 512K --mode overwrite", "true", "small").stderr
    first_without = int(re.search(r"threads from (\d+) on .* a larger --buffer", said)[1])
    assert [event["fields"]["pid"] for event in waits(rubato, "small", "python3", waiting=1)] == \
        [event["fields"]["pid"] for event in found if event["fields"]["pid"] < first_without]


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.machine(kernel="6.12")
def test_only_traced_cpus_have_stacks_and_they_may_come_and_go(tracer, rubato):
    online = "/sys/devices/system/cpu/cpu1/online"
    record(tracer, "--stacks span:offcpu --long-wait 1us --cpu 1", f"""bash -c '
        for round in 1 2 3; do
            taskset 2 sleep 0.1 & sleep 0.05; echo 0 >{online}; wait; echo 1 >{online}
        done
        taskset 2 long-waits deadlock & sleep 1'""")
    assert {event["cpu"] for event in rubato.events("trace", "-e", "wait_stack,waker_stack")} == {1}
    assert stuck(rubato, "trace") == ["left", "right"]


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12", cold=True)
def test_waits_have_stacks_after_a_suspend(tracer, rubato, host):
    run_from_memory(tracer, host, "cd /tmp; rubato record -e mark --stacks span:offcpu -o trace "
                                  f"-- bash -ec '{NAP}; sleep 0.1'", "trace")
    awake = rubato.events("trace", "-e", "frequency:suspend")[-1]["time"]
    assert any(event["time"] > awake and "do_nanosleep" in names(event, user=False)
               for event in waits(rubato, "trace", "sleep"))


@pytest.mark.machine(kernel="6.12")
def test_other_spans_have_stacks_at_their_beginnings(tracer, rubato):
    record(tracer, "--stacks span:wakeup", "sleep 0.01")
    with_stacks = {event["event"] for event in rubato.events("trace") if "stack" in event}
    assert with_stacks - {"sched:sched_wakeup_new"} == {"sched:sched_waking"}
    for options, reason in [("--stacks offcpu", "write span:offcpu"),
                            ("--stacks span:ofcpu", "no kind of span matches"),
                            ("--long-wait 1ms", "none are asked for"),
                            ("--stacks span:offcpu --long-wait 2h", "at most")]:
        assert reason in tracer.run(f"rubato record -e default {options} -- true",
                                    check=False).stderr
