# SPDX-License-Identifier: MIT
"""What the stacks of waits cost, in instructions, beside those of every switch and beside perf.

It measures as the events suite does, so unwinding and the drain are included. The load has run once
before in the same trace, so what is paid once for each file, such as reading its symbols, is not.
Perf's figures have neither names nor unwinding.
"""
from benchmarks.events import open_lab
from harness import HarnessError
from harness.native import Rubato
from harness.table import Table, Targets

# Each load's command, and its waits. It must fill a sub-buffer, for its addresses to be named.
PIPES = "load switch 50000", 100_000
TIMERS = "load run long-waits naps 2500", 5000

EVENTS = "-e span:offcpu"
WAITS = f"{EVENTS} --stacks span:offcpu --long-wait"


def second_run(lab, command, tracer="", afterwards="true"):
    script = f"{tracer} sh -ec '{command} >/dev/null; sleep 2; {command}'; {afterwards}"
    return lab.measure(script)[0].instructions


def rubato(lab, command, options):
    total = second_run(lab, command, f"rubato record {options} -o /tmp/trace --",
                       "rm -rf trace; cp -r /tmp/trace .; rm -r /tmp/trace")
    # A tracer that drops events would look cheap.
    if lost := Rubato(lab.host).info("trace")["lost"]:
        raise HarnessError(f"{lost} events were lost with {options}")
    return total


def perf(lab, command):
    return second_run(lab, command, "perf record -q -a -g --no-buildid --no-bpf-event --synth=no "
                                    "-e sched:sched_switch -o /tmp/perf.data", "rm /tmp/perf.data")


def measure(lab, command, waits, quick):
    untraced, plain = second_run(lab, command), rubato(lab, command, EVENTS)
    added = {
        "The scheduler's events, without stacks": plain - untraced,
        # Or the waits from before the trace would get stacks. A short one never asks who it is.
        "A short wait, above those": rubato(lab, command, f"{WAITS} 1h --comm none") - plain,
        "A long wait, above those": rubato(lab, command, f"{WAITS} 1ns") - plain,
        "--stacks sched_switch":
            rubato(lab, command, "-e sched_switch --stacks sched_switch") - untraced,
    }
    if not quick:
        added["perf record -g"] = perf(lab, command) - untraced
    return {row: round(total / waits) for row, total in added.items()}


def run(options):
    with open_lab(options.kernel, {"rubato", "load", "long-waits"}) as lab:
        lab.guest.insmod("rubato")
        pipes, timers = (measure(lab, *load, options.quick) for load in (PIPES, TIMERS))

    cost = Table(f"Instructions added for each wait, on Linux {lab.guest.kernel.release}",
                 "", "Two tasks and a pipe", "Naps that preempt a worker")
    for row in pipes:
        cost.add(row, pipes[row], timers[row])
    yield cost
    if not options.quick:
        targets = Targets()
        targets.at_most("--stacks sched_switch, with a pipe", pipes["--stacks sched_switch"],
                        pipes["perf record -g"] / 3, "1/3 of perf")
        yield targets
