# SPDX-License-Identifier: MIT
"""Filters, stacks, samples and triggers, with the recorder that needs no module."""
import random
import shlex

import pytest

from harness.daemon import Daemon
from test_filters import CGROUPS, EVENTS, WORKLOAD, between_marks, named, random_expression, writers
from test_stacks import CHAIN
from test_triggers import marks, snapshots
from test_waits import EACH, names, places, stuck, waits

RECORD = "rubato record --recorder ftrace"
slow = pytest.mark.slow


def record(guest, options, command):
    return guest.run(f"{RECORD} {options} -o /tmp/trace -- {command}; cp -r /tmp/trace .",
                     timeout=120)


@slow
def test_recording_with_an_expression_equals_reading_with_it(guest, rubato):
    rng = random.Random(1)
    expressions = [f"{random_expression(rng, 4)} || rubato:mark" for _ in range(5)]
    workload = WORKLOAD.replace(">/dev/rubato", "| xargs rubato mark")
    command = f"taskset 1 bash -c {shlex.quote(workload)}"
    for name, expression in [("all", "cpu >= 0"), *enumerate(expressions)]:
        command = (f"{RECORD} -e '{EVENTS}' --cpu 0 --comm worker "
                   f"--where {shlex.quote(expression)} -o /tmp/t/{name} -- {command}")
    guest.run(f"{CGROUPS}; mkdir -p /tmp/t /sys/fs/cgroup/a/b; {command}; cp -r /tmp/t .",
              timeout=180)
    everything, narrowed = between_marks(rubato.events("t/all")), 0
    for number, expression in enumerate(expressions):
        recorded = between_marks(rubato.events(f"t/{number}"))
        assert recorded == between_marks(rubato.events("t/all", "--where", expression)), expression
        narrowed += 1 < recorded.total() < everything.total()
    assert narrowed >= 2


def test_task_filters_follow_children_and_leave_the_scheduler_whole(guest, rubato):
    guest.run(f"""
        mkfifo /tmp/go /tmp/done
        (read -r </tmp/go; {named("outsider")}; echo >/tmp/done) &
        {RECORD} -e sys_enter_write,sched_switch --only-command --where '!(count == 3)' -o trace \\
            -- bash -c '{named("child")}; {named("two")}; echo >/tmp/go; read -r </tmp/done'""")
    assert writers(rubato, "trace") == {"bash", "child", "two"}
    assert not rubato.events("trace", "--where", "count == 3")
    assert rubato.events("trace", "-e", "sched_switch", "--comm", "outsider")


@slow
def test_each_source_of_events_has_stacks_that_begin_at_the_event(guest, rubato):
    events = "sys_enter_getppid,kprobe:__x64_sys_getppid,uprobe:/tmp/chain:inner,sched_switch"
    guest.run("cp $(which call-chain) /tmp/chain")
    record(guest, f"-e sys_*_close,{events},sys_exit_getppid --stacks {events} --profile 200",
           "/tmp/chain 1 300")

    def first(name):
        return rubato.events("trace", "-e", name, "--comm", "chain")[0]

    uprobe = first("uprobe:inner")
    assert names(uprobe)[:4] == CHAIN and names(uprobe, user=False) == []
    syscall = first("sys_enter_getppid")
    assert names(syscall)[:5] == ["getppid", *CHAIN]
    assert "stack" not in first("sys_exit_getppid")
    kprobe = names(first("kprobe:__x64_sys_getppid"), user=False)
    assert kprobe[0].endswith("sys_getppid") and "do_syscall_64" in kprobe
    assert ["spin", *CHAIN] in [names(each)[:5] for each in rubato.events("trace", "-e", "sample")]
    assert "__schedule" in names(first("sched_switch"), user=False)[:2]


@pytest.mark.machine(kernel="6.12", cpus=1, icount=True)
def test_each_long_wait_has_its_stack_and_its_wakers(guest, rubato):
    """That includes a deadlock from before the trace."""
    guest.run("modprobe null_blk irqmode=2 completion_nsec=30000000; cp $(which long-waits) /tmp")
    guest.start("exec /tmp/long-waits deadlock").expect("stuck")
    record(guest, "-e mark --stacks span:offcpu --long-wait 20ms", f"/tmp/{EACH}")
    found = [event for event in waits(rubato, "trace", "long-waits") if places([event])]
    assert places(found) == ["nap", "read_pipe", "take_lock", "read_disk", "be_preempted"]
    for event, cause in zip(found, ["nanosleep", "pipe_read", "futex", "blkdev", "schedule"]):
        assert any(cause in name for name in names(event, user=False)), event
    wakers = rubato.events("trace", "-e", "waker_stack", "--where",
                           f"pid == {found[0]['fields']['pid']}")
    assert {"feed_pipe", "hold_lock"} <= {name for event in wakers for name in names(event)}
    timers = [event for event in wakers if "hrtimer_wakeup" in names(event, user=False)]
    assert timers and not any(map(names, timers))
    assert stuck(rubato, "trace") == ["left", "right"]


@slow
@pytest.mark.parametrize("trigger, event", [
    ("sys_enter_openat && filename == /tmp/fire", "syscalls:sys_enter_openat"),
    ("span:syscall && syscall == openat && filename == '*/fire' && ret == ENOENT",
     "syscalls:sys_exit_openat"),
    ("span:mark && text == step && duration > 200ms", "rubato:mark"),
], ids=["event", "call", "mark"])
def test_only_the_selected_task_s_matching_event_fires(guest, rubato, trigger, event):
    (guest.dir / "job").write_text("rubato mark --begin $1; : </tmp/$2; sleep $3\n"
                                   "rubato mark --end $1")
    result = guest.run(f"""
        cp /bin/bash /tmp/chosen
        {RECORD} --mode overwrite -o trace -e sched_process_exec --comm chosen --holdoff 1ms \\
            --trigger "{trigger}" -- bash -c '
            bash job other fire 0.3; /tmp/chosen job other none 0
            rubato mark now; /tmp/chosen job step fire 0.3
            for n in {{1..200}}; do ls trace/snapshot-* && break; sleep 0.1; done'""", timeout=120)
    assert "triggers: 1 fired, 0 held off" in result.stderr
    fired = snapshots(guest)[0]
    assert [each["event"] for each in rubato.info(fired)["triggers"]] == [event]
    assert "now" in marks(rubato, fired)


@slow
@pytest.mark.machine(kernel="6.12")
def test_rules_and_stacks_go_on_after_a_restart(guest, rubato):
    job = guest.start("""cp $(which call-chain) /tmp/chain; mkfifo /tmp/go /tmp/done; echo ready
        while read -r </tmp/go; do /tmp/chain 2; echo >/tmp/done; done""")
    job.expect("ready")
    calls = "/tmp/chain 5; echo >/tmp/go; read -r </tmp/done"
    with Daemon(guest) as daemon:
        guest.run(f"""rubato start calls --recorder ftrace -e sys_enter_getppid --pid {job.pid} \\
            --stacks sys_enter_getppid -o /tmp/calls; {calls}; rubato rotate calls""", timeout=120)
        daemon.kill()
        daemon.start()
        guest.run(f"{calls}; rubato stop calls; cp -r /tmp/calls .", timeout=120)
    events = rubato.events("calls", "-e", "sys_enter_getppid", "--comm", "chain")
    assert [names(event)[:5] for event in events] == 4 * [["getppid", *CHAIN]]
