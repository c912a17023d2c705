# SPDX-License-Identifier: MIT
"""What the stacks of waits cost, in instructions, beside those of every switch and beside perf.

It measures as the events suite does, so unwinding and the drain are included. Each load runs at
two lengths, which tells what a wait costs from what is paid once, such as reading the C library's
symbols. Perf's figures have neither names nor unwinding.
"""
from benchmarks.events import Lab
from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Rubato
from harness.table import Table, Targets

# Each load's command, and its rounds in the shorter run. A round has two waits.
# Even that run must fill a sub-buffer, or what is paid once falls into the longer one alone.
PIPES = "load switch", 20_000
TIMERS = "load run long-waits naps", 2500
LONGER = 3

EVENTS = "-e span:offcpu"
WAITS = f"{EVENTS} --stacks span:offcpu --long-wait"
EVERY_SWITCH = "-e sched_switch --stacks sched_switch"


def untraced(lab, command):
    return lab.measure(command)[0].instructions


def rubato(lab, command, options):
    sample, _ = lab.measure(f"rubato record {options} -o /tmp/trace -- {command}; "
                            "rm -rf trace; cp -r /tmp/trace .; rm -r /tmp/trace")
    # A tracer that drops events would look cheap.
    if lost := Rubato(lab.host).info("trace")["lost"]:
        raise HarnessError(f"{lost} events were lost with {options}")
    return sample.instructions


def perf(lab, command):
    return untraced(lab, "perf record -q -a -g --no-buildid --no-bpf-event --synth=no "
                         f"-e sched:sched_switch -o /tmp/perf.data {command}; rm /tmp/perf.data")


def measure(lab, command, rounds, quick):
    """By row: the instructions added for each wait, and the millions that are added once."""
    def totals(tracer, *options):
        return [tracer(lab, f"{command} {count}", *options) for count in (rounds, LONGER * rounds)]

    def added(traced, base):
        short, long = (ours - theirs for ours, theirs in zip(traced, base))
        each = (long - short) / (2 * rounds * (LONGER - 1))
        return round(each), round((short - each * 2 * rounds) / 1e6)

    base, plain = totals(untraced), totals(rubato, EVENTS)
    rows = {
        "The scheduler's events, without stacks": added(plain, base),
        "A short wait, above those": added(totals(rubato, f"{WAITS} 1s"), plain),
        "A long wait, above those": added(totals(rubato, f"{WAITS} 1ns"), plain),
        "--stacks sched_switch": added(totals(rubato, EVERY_SWITCH), base),
    }
    if not quick:
        rows["perf record -g"] = added(totals(perf), base)
    return rows


def run(options):
    names = {"rubato", "load", "long-waits"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.insmod("rubato")
        pipes, timers = (measure(Lab(guest), *load, options.quick) for load in (PIPES, TIMERS))
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")

    cost = Table(f"Instructions added for each wait, on Linux {guest.kernel.release}",
                 "", "With a pipe", "Once, millions", "With naps", "Once, millions")
    for row in pipes:
        cost.add(row, *pipes[row], *timers[row])
    yield cost
    if not options.quick:
        targets = Targets()
        targets.at_most("--stacks sched_switch, with a pipe", pipes["--stacks sched_switch"][0],
                        pipes["perf record -g"][0] / 3, "1/3 of perf")
        yield targets
