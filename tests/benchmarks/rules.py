# SPDX-License-Identifier: MIT
"""What filters and triggers cost, in instructions, on the loads of the events suite."""
from benchmarks.events import SWITCH, SYSCALL, Lab
from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.table import Table, Targets

TRIGGER = "--trigger 'span:wakeup && duration > 5s'"
# Each rejects every event of its load: Rubato's options, and ftrace's commands.
FILTERS = [
    ("Scheduler, by a field", SWITCH, "--where 'next_prio < 50 || prio < 50'",
     "echo 'next_prio < 50' >events/sched/sched_switch/filter;"
     "echo 'prio < 50' >events/sched/sched_waking/filter"),
    ("Syscalls, by pid", SYSCALL, "--pid 1", "echo 'common_pid == 1' >events/raw_syscalls/filter"),
    ("Syscalls, by name of task", SYSCALL, "--comm none",
     "echo 'comm == \"none\"' >events/raw_syscalls/filter"),
]


def rubato(lab, load, options):
    lab.guest.insmod("rubato")
    return lab.measure(f"rubato record --mode overwrite {options} -o /tmp/trace -- {load.command}; "
                       "rm -r /tmp/trace; rmmod rubato")[0].instructions


def ftrace(lab, load, commands):
    return lab.measure(f"""
        cd /sys/kernel/tracing; {commands}
        echo '{" ".join(load.select("raw_syscalls:*"))}' >set_event
        echo 1 >tracing_on; {load.command}; echo >set_event
        for filter in events/raw_syscalls/filter events/sched/filter; do echo 0 >$filter; done
        """)[0].instructions


def run(options):
    names = {"rubato", "load", "empty_probe"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    rejected = Table("Instructions above the empty probe for a rejected event",
                     "", "Rubato", "ftrace")
    armed = Table("Instructions added to a round of the scheduler load, default events",
                  "", "Rubato")
    targets = Targets()

    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        lab = Lab(guest)
        floors = {load: lab.floor(load).instructions for load in (SWITCH, SYSCALL)}
        for name, load, ours, theirs in FILTERS:
            events = f"-e '{','.join(load.select('syscalls:*'))}'"
            ours, theirs = ((total - floors[load]) / load.events for total in (
                rubato(lab, load, f"{events} {ours}"), ftrace(lab, load, theirs)))
            rejected.add(name, ours, theirs)
            targets.at_most(f"Rejected: {name}", ours, theirs / 4, "1/4 of ftrace")

        untraced = lab.untraced(SWITCH).instructions
        plain, triggered = ((rubato(lab, SWITCH, extra) - untraced) / (SWITCH.events / 4)
                            for extra in ("", TRIGGER))
        armed.add("Flight recorder", plain)
        armed.add("With a span trigger armed", triggered)
        targets.at_most("An armed span trigger", triggered, 1.5 * plain, "1.5 times without")
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")
    yield from (rejected, armed, targets)
