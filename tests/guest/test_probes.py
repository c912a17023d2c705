# SPDX-License-Identifier: MIT
"""The fast probes agree with ftrace, which records the same run."""
import re
from collections import defaultdict

import pytest

STATES = {"R": 0, "S": 1, "D": 2, "T": 4, "t": 8, "X": 16, "Z": 32, "P": 64, "I": 128, "R+": 256}
# The third of ftrace's flags.
CONTEXTS = {".": 0, "s": 1, "h": 2, "H": 2, "z": 3, "Z": 3}
WAKE = r"comm=(?P<comm>.*) pid=(?P<pid>\d+) prio=(?P<prio>-?\d+)"
SOFTIRQ = r"vec=(?P<vec>\d+)"
VECTOR = r"vector=(?P<vector>\d+)"
DISK = r"(?P<dev>\d+,\d+) (?P<rwbs>\w+) "
SECTORS = r"\(\) (?P<sector>\d+) \+ (?P<nr_sector>\d+) "

# How ftrace prints the fields of each event.
SCHEDULER = {
    "sched_switch": r"prev_comm=(?P<prev_comm>.*) prev_pid=(?P<prev_pid>\d+) "
                    r"prev_prio=(?P<prev_prio>-?\d+) prev_state=(?P<prev_state>\S+) ==> "
                    r"next_comm=(?P<next_comm>.*) next_pid=(?P<next_pid>\d+) "
                    r"next_prio=(?P<next_prio>-?\d+)",
    **dict.fromkeys(["sched_waking", "sched_wakeup", "sched_wakeup_new"],
                    WAKE + r" target_cpu=(?P<target_cpu>\d+)"),
    "sched_migrate_task": WAKE + r" orig_cpu=(?P<orig_cpu>\d+) dest_cpu=(?P<dest_cpu>\d+)",
    "sched_process_fork": r"comm=(?P<parent_comm>.*) pid=(?P<parent_pid>\d+) "
                          r"child_comm=(?P<child_comm>.*) child_pid=(?P<child_pid>\d+)",
    "sched_process_exec": r"filename=(?P<filename>.*) pid=(?P<pid>\d+) old_pid=(?P<old_pid>\d+)",
    "sched_process_exit": WAKE,
}
DEVICES = {
    "irq_handler_entry": r"irq=(?P<irq>\d+) name=(?P<name>.*)",
    "irq_handler_exit": r"irq=(?P<irq>\d+) ret=(?P<ret>\w+)",
    **dict.fromkeys(["softirq_entry", "softirq_exit", "softirq_raise"], SOFTIRQ),
    **dict.fromkeys(["local_timer_entry", "local_timer_exit", "call_function_single_entry",
                     "call_function_single_exit"], VECTOR),
    "block_rq_issue": DISK + r"(?P<bytes>\d+) " + SECTORS + r".*?\[(?P<comm>.*)\]",
    "block_rq_complete": DISK + SECTORS + r".*\[(?P<error>-?\d+)\]",
    "block_bio_queue": DISK + r"(?P<sector>\d+) \+ (?P<nr_sector>\d+) \[(?P<comm>.*)\]",
    "cpu_idle": r"state=(?P<state>\d+) cpu_id=(?P<cpu_id>\d+)",
}


def value(field, text):
    if field == "prev_state":
        return STATES[text]
    if field == "ret":
        return ["unhandled", "handled"].index(text)
    if field == "dev":
        major, minor = map(int, text.split(","))
        return major << 20 | minor
    return text if field.endswith(("comm", "name", "rwbs")) else int(text)


def both(tracer, rubato, formats, load):
    """ftrace's and Rubato's (name, tid, fields) by CPU. ftrace runs for part of the time."""
    (tracer.dir / "load").write_text(f"""
        echo 1 >/sys/kernel/tracing/tracing_on
        {load}
        echo 0 >/sys/kernel/tracing/tracing_on""")
    tracer.run(f"""
        echo 0 >/sys/kernel/tracing/tracing_on
        echo {' '.join(formats)} >/sys/kernel/tracing/set_event
        rubato record -e {','.join(formats)} -o /tmp/trace -- bash -e load
        cp -r /tmp/trace trace
        cat /sys/kernel/tracing/trace >ftrace""")
    assert rubato.info("trace")["lost"] == 0
    theirs, ours = defaultdict(list), defaultdict(list)
    for tid, cpu, context, name, text in re.findall(
            r"^ .*?-(\d+) +\[(\d+)\] ..(.)\S+ +[\d.]+: (\w+): (.*)",
            (tracer.dir / "ftrace").read_text(), re.MULTILINE):
        fields = {k: value(k, v) for k, v in re.match(formats[name], text).groupdict().items()}
        if name == "sched_waking":
            fields["waker_context"] = CONTEXTS[context]
        theirs[int(cpu)].append((name, int(tid), fields))
    for event in rubato.events("trace"):
        name = event["event"].split(":")[1]
        if name in formats:
            fields = {k: v for k, v in event["fields"].items() if k not in ("args", "exit_code")}
            ours[event["cpu"]].append((name, event["tid"], fields))
    assert {name for events in theirs.values() for name, _, _ in events} == set(formats)
    return theirs, ours


def assert_is_slice(part, whole):
    """Fails with the first difference at the place that fits best."""
    def agreement(start):
        pairs = zip(part, whole[start:])
        return next((i for i, (a, b) in enumerate(pairs) if a != b),
                    min(len(part), len(whole) - start))
    start = max(range(len(whole)), key=agreement, default=0)
    same = agreement(start)
    assert part[same:same + 3] == whole[start + same:start + len(part)][:3], \
        f"after {same} of {len(part)} events"


def only(names, events):
    return [event for event in events if event[0] in names]


@pytest.mark.arm
@pytest.mark.newest
def test_scheduler_events_match_ftrace(tracer, rubato):
    theirs, ours = both(tracer, rubato, SCHEDULER, """
        for cpu in 0 1 0 1; do taskset -c $cpu nice -n 5 sh -c 'sleep 0.01; ls /' | cat; done
        chrt -f 10 sleep 0.01""")
    # These run with interrupts on, so one may come between the two tracers' probes.
    interruptible = {"sched_process_fork", "sched_process_exec", "sched_process_exit"}
    for cpu, events in theirs.items():
        for names in (interruptible, set(SCHEDULER) - interruptible):
            assert_is_slice(only(names, events), only(names, ours[cpu]))


@pytest.mark.newest
def test_irq_block_and_idle_events_match_ftrace(tracer, rubato):
    tracer.run("modprobe loop; truncate -s 8M /tmp/disk; losetup /dev/loop0 /tmp/disk")
    try:
        theirs, ours = both(tracer, rubato, DEVICES, """
            for cpu in 0 1; do
                taskset -c $cpu dd if=/dev/zero of=/dev/loop0 bs=8k seek=3 count=5 oflag=direct
                taskset -c $cpu dd if=/dev/loop0 of=/dev/null bs=4k count=5 iflag=direct
            done
            sync /dev/loop0; ls; sleep 0.05""")
    finally:
        tracer.run("losetup -d /dev/loop0")
    for cpu, events in theirs.items():
        for name in DEVICES:
            assert_is_slice(only({name}, events), only({name}, ours[cpu]))


def test_a_wakeup_tells_of_an_interrupt_that_is_not_recorded(tracer, rubato):
    tracer.run("""
        cp /bin/sleep /tmp/sleeper
        rubato record -e sched_waking -o trace -- taskset 2 bash -c '
            while :; do :; done &
            for round in 1 2 3; do /tmp/sleeper 0.1; done; kill $!'""")

    def woken(where):
        return [(event["fields"]["comm"], event["comm"], event["fields"]["waker_context"])
                for event in rubato.events("trace", "--where", f"sched_waking && {where}")]

    # Its timer interrupts the spinning shell, and then its exit wakes its parent.
    assert woken("waker_context == hardirq").count(("sleeper", "bash", 2)) >= 3
    assert woken("waker_context == task").count(("bash", "sleeper", 0)) >= 3
    assert 1 in {context for _, _, context in woken("comm == 'rcu_*'")}


def test_tasks_from_before_the_trace_have_names(tracer, rubato):
    pid = int(tracer.run("""
        cp /bin/sleep /tmp/old-timer
        /tmp/old-timer 100 &
        until [[ $(</proc/$!/stat) == *'(old-timer) S'* ]]; do sleep 0.05; done
        rubato record -e default -o trace -- sh -c "kill -STOP $!; sleep 0.3"
        kill -KILL $!; echo $!""").stdout)
    events = rubato.events("trace")
    assert {event["comm"] for event in events if event["tid"] == pid} == {"old-timer"}
    for field in ("", "prev_", "next_"):
        assert {event["fields"][field + "comm"] for event in events
                if event["event"].startswith("sched:")
                and event["fields"].get(field + "pid") == pid} == {"old-timer"}
