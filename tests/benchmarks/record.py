# SPDX-License-Identifier: MIT
"""What `rubato record` itself costs: the drain, and starting and stopping beside trace-cmd.

The guest has one CPU and a clock that counts instructions, so its time is instructions and waits.
Traces go to tmpfs.
"""
import re
from statistics import median

from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.table import Table, Targets

ROUNDS = 1_000_000
RUNS = 3
SCHEDULER = "sched:sched_switch sched:sched_waking"
RECORDERS = {
    "rubato record": "rubato record -o /tmp/out {} --",
    "trace-cmd record": "trace-cmd record -q -o /tmp/out {}",
}


def drain_cost(guest, subbuf_size):
    """The drain threads' own running time, for each event and each byte."""
    result = guest.run(f"""
        rubato record -e 'syscalls:*' --subbuf-size {subbuf_size} -o /tmp/out -- sh -c '
            load syscall {ROUNDS}
            for task in /proc/$PPID/task/*; do echo $(cat $task/comm $task/schedstat); done'
        stat -c 'size %s' /tmp/out/events_0; rm -r /tmp/out""", timeout=600)
    events, lost = map(int, re.search(r"recorded (\d+) .* (\d+) lost", result.stderr).groups())
    if lost:
        raise HarnessError(f"the drain lost {lost} events")
    spent = sum(map(int, re.findall(r"^rubato-drain\S* (\d+)", result.stdout, re.MULTILINE)))
    return spent / events, spent / int(re.search(r"size (\d+)", result.stdout)[1])


def latencies(guest, recorder, events):
    """Milliseconds until the command runs, and from then until the recorder has exited."""
    options = " ".join(f"-e '{event}'" for event in events.split())
    output = guest.run(f"""for _ in {{1..{RUNS}}}; do
            echo at $EPOCHREALTIME
            {recorder.format(options)} bash -c 'echo at $EPOCHREALTIME'
            echo at $EPOCHREALTIME; rm -r /tmp/out
        done""", timeout=900).stdout
    times = [1000 * float(time) for time in re.findall(r"^at (\S+)", output, re.MULTILINE)]
    return [median(b - a for a, b in zip(times[step::3], times[step + 1::3])) for step in (0, 1)]


def run(options):
    names = {"rubato", "load"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    drain = Table("Instructions of the drain, the kernel's write included", "Sub-buffer",
                  "For each syscall event", "For each byte")
    delays = Table("Milliseconds at one instruction a nanosecond", "", "Start", "Stop")
    targets = Targets()
    machine = Machine(kernel=options.kernel, cpus=1, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.insmod("rubato")
        for size in ("256K", "16K"):
            drain.add(size, *drain_cost(guest, size))
        rows = {name: latencies(guest, line, SCHEDULER) for name, line in RECORDERS.items()}
        every_syscall = latencies(guest, RECORDERS["rubato record"], "syscalls:*")
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")
    for name, row in rows.items():
        delays.add(f"{name}, scheduler events", *row)
    delays.add("rubato record, every syscall", *every_syscall)
    for step, ours, theirs in zip(("Start", "Stop"), *rows.values()):
        targets.at_most(f"{step} of record, ms", ours, theirs, "trace-cmd")
    yield from (drain, delays, targets)
