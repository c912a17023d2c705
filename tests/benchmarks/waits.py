# SPDX-License-Identifier: MIT
"""What the stacks of waits cost, in instructions, beside those of every switch and beside perf.

It measures as the events suite does, so unwinding and the drain are included.
"""
from benchmarks.events import SWITCH, SWITCH_ROUNDS, Lab
from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Rubato
from harness.table import Table, Targets

NAPS = 1000
# Each load's command, and how often one of its tasks waits.
PIPES = SWITCH.command, 2 * SWITCH_ROUNDS
TIMERS = f"load run long-waits naps {NAPS}", 2 * NAPS
EVENTS = "-e span:offcpu"


def rubato(lab, load, options):
    sample, _ = lab.measure(f"rubato record {options} -o /tmp/trace -- {load[0]}; "
                            "rm -rf trace; cp -r /tmp/trace .; rm -r /tmp/trace")
    # A tracer that drops events would look cheap.
    if lost := Rubato(lab.host).info("trace")["lost"]:
        raise HarnessError(f"{lost} events were lost with {options}")
    return sample.instructions


def perf(lab, load):
    return lab.measure("perf record -q -a -g --no-buildid --no-bpf-event --synth=no "
                       f"-e sched:sched_switch -o /tmp/perf.data {load[0]}; "
                       "rm /tmp/perf.data")[0].instructions


def measure(lab, load, quick):
    def added(total, base):
        return (total - base) / load[1]

    untraced = lab.measure(load[0])[0].instructions
    plain = rubato(lab, load, EVENTS)
    waits = f"{EVENTS} --stacks span:offcpu --long-wait"
    return {
        "The scheduler's events, without stacks": added(plain, untraced),
        "A short wait, above those": added(rubato(lab, load, f"{waits} 1s"), plain),
        "A long wait, above those": added(rubato(lab, load, f"{waits} 1ns"), plain),
        "--stacks sched_switch": added(
            rubato(lab, load, "-e sched_switch --stacks sched_switch"), untraced),
        "perf record -g": None if quick else added(perf(lab, load), untraced),
    }


def run(options):
    names = {"rubato", "load", "long-waits"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.insmod("rubato")
        pipes, timers = (measure(Lab(guest), load, options.quick) for load in (PIPES, TIMERS))
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")

    cost = Table(f"Instructions added for each wait, on Linux {guest.kernel.release}",
                 "", "Two tasks and a pipe", "Naps that preempt a worker")
    for row in pipes:
        cost.add(row, pipes[row], timers[row])
    yield cost
    if not options.quick:
        targets = Targets()
        targets.at_most("--stacks sched_switch, with a pipe", pipes["--stacks sched_switch"],
                        pipes["perf record -g"] / 3, "1/3 of perf")
        yield targets
