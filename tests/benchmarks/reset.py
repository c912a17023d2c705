# SPDX-License-Identifier: MIT
"""What --survive-reset adds to a flight recorder: instructions an event, and wake-ups when idle.

The method is that of events.py. Both recorders have the same buffers.
"""
import re

from benchmarks.events import SWITCH, SYSCALL, Lab
from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import HOST, Machine
from harness.table import Table, Targets

FLIGHT = "--mode overwrite --buffer 1M --subbuf-size 64K"
RECORDERS = (FLIGHT, f"{FLIGHT} --survive-reset")


def idle_interrupts(guest, options):
    """Of the CPU's timer, in ten seconds."""
    output = guest.run(f"""rubato record {options} -e default -o /tmp/idle -- sh -c '
        sleep 3; cat /proc/interrupts; sleep 10; cat /proc/interrupts'; rm -r /tmp/idle""").stdout
    before, after = map(int, re.findall(r"(\d+) .*(?:Local timer|arch_timer)", output)[-2:])
    return after - before


def measure(arch, series, cost, targets):
    names = {"rubato", "load"}
    build.PLAIN.make(names)
    build.tree_for(arch).make(names)
    build.modules(kernel.get(series, arch), names)
    machine = Machine(arch, series, cpus=1, memory=384, icount=True, reserved=2048)
    with shared_folder() as share, Guest(machine, share) as guest:
        lab = Lab(guest)
        guest.insmod("rubato", **machine.reserved_parameters)
        for load in (SYSCALL, SWITCH):
            untraced = lab.untraced(load).instructions
            plain, kept = ((lab.record(load, options).instructions - untraced) / load.events
                           for options in RECORDERS)
            cost.add(f"{arch}: {load.name}", plain, kept, 100 * (kept / plain - 1))
            targets.at_most(f"{arch}: {load.name}: more instructions", round(kept - plain), 0)
        if arch == HOST:
            plain, kept = (idle_interrupts(guest, options) for options in RECORDERS)
            # Its timers tick 100 times meanwhile. The kernel's own come and go by a few.
            targets.at_most("Timer interrupts in 10 idle seconds", kept, plain + 10,
                            f"{plain} without, and noise")
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")


def run(options):
    cost = Table("Instructions added for each event", "", "Ordinary memory", "Reserved RAM",
                 "More, %")
    targets = Targets()
    for arch in (HOST,) if options.quick else (HOST, "armhf"):
        measure(arch, options.kernel, cost, targets)
    yield from (cost, targets)
