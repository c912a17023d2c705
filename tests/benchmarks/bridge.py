# SPDX-License-Identifier: MIT
"""What bridged events, dynamic probes and stacks cost, and starting and stopping with everything.

All of it in instructions, as in the events suite. A second of that guest is 10^9 of them.
"""
import re
from dataclasses import dataclass

from benchmarks.events import Lab, Load
from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Rubato
from harness.process import progress
from harness.table import Table, Targets

ROUNDS = 20_000
BURST = "/sys/module/driver/parameters/burst"


@dataclass(frozen=True)
class Named(Load):
    event: str = ""

    def select(self, syscall_events):
        return [self.event]


def burst(name, event):
    return Named(name, f"load run sh -c 'echo {ROUNDS} >{BURST}'", ROUNDS, event=event)


NUMBERS = burst("Four numbers", "driver:driver_numbers")
STRING = burst("A string and a number", "driver:driver_text")
KPROBE = Named("A kprobe", f"load syscall {ROUNDS}", ROUNDS, event="kprobe:__do_sys_getppid")


def perf(lab, load):
    sample, _ = lab.measure(f"""
        perf record -a --no-buildid --no-bpf-event --synth=no -o /tmp/perf.data \\
            -e {load.event} --exclude-perf {load.command} 2>&1; mv /tmp/perf.data .""")
    lines = lab.host.run("perf script -f -i perf.data --show-lost-events -F event").stdout
    sample.events = lines.count(load.event)
    sample.lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", lines)))
    return sample


def with_stacks(lab, load):
    lab.guest.insmod("rubato")
    return lab.measure(f"rubato record -e {load.event} --stacks {load.event} -o /tmp/trace "
                       f"-- {load.command}; rm -r /tmp/trace; rmmod rubato")[0]


def with_kprobe(tracer):
    """The peers are given the probe ready made."""
    def measure(lab, load):
        if load is not KPROBE:
            return tracer(lab, load)
        definitions = "/sys/kernel/tracing/kprobe_events"
        lab.guest.run(f"echo 'p:peer/probe {load.event.split(':')[1]}' >>{definitions}")
        sample = tracer(lab, Named(load.name, load.command, load.events, event="peer:probe"))
        lab.guest.run(f"echo '-:peer/probe' >>{definitions}")
        return sample
    return measure


TRACERS = {
    "Rubato, in memory": Lab.in_memory,
    "Rubato, to a file": Lab.draining,
    "Rubato, to a file, with stacks": with_stacks,
    "ftrace, in memory": with_kprobe(Lab.ftrace),
    "perf record": with_kprobe(perf),
}


def costs(lab, loads):
    added = {}
    for load in loads:
        progress(load.name)
        untraced = lab.untraced(load).instructions
        for name, tracer in TRACERS.items():
            sample = tracer(lab, load)
            if sample.lost is not None and sample.events + sample.lost < load.events:
                raise HarnessError(f"{name} accounts for too few events: {sample}")
            added[name, load] = (sample.instructions - untraced) / load.events
    return added


def start_and_stop(lab):
    """Seconds until the command runs, then until the recorder exits, then until rmmod does."""
    lab.guest.insmod("rubato")
    begun, running, ended, unloaded = map(float, lab.guest.run("""
        echo $EPOCHREALTIME
        rubato record -e '*' -o /tmp/trace -- bash -c 'echo $EPOCHREALTIME'
        echo $EPOCHREALTIME; rmmod rubato; echo $EPOCHREALTIME
        cp -r /tmp/trace all""", timeout=600).stdout.split())
    if not Rubato(lab.host).events("all", "-e", "kmem:*"):
        raise HarnessError("no bridged event was recorded")
    return running - begun, ended - running, unloaded - ended


def run(options):
    names = {"rubato", "load", "driver"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    loads = (NUMBERS, STRING, KPROBE)
    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        lab = Lab(guest)
        guest.insmod("driver")
        added = costs(lab, loads)
        start, stop, release = start_and_stop(lab)
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")

    table = Table(f"Instructions added for each bridged event, on Linux {guest.kernel.release}", "",
                  *(load.name for load in loads))
    for name in TRACERS:
        table.add(name, *(added[name, load] for load in loads))
    targets = Targets()
    for load in loads:
        targets.at_most(f"{load.name}: instructions, to a file", added["Rubato, to a file", load],
                        added["perf record", load], "perf record")
    targets.at_most("Start with every tracepoint, ms", round(1000 * start), 5000)
    targets.at_most("Stop with every tracepoint, ms", round(1000 * stop), 5000)
    after = Table("After the stop with every tracepoint", "", "ms")
    after.add("Until the kernel has released them all", round(1000 * release))
    yield from (table, after, targets)
