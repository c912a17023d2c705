# SPDX-License-Identifier: MIT
"""What bridged events, dynamic probes and stacks cost, and starting and stopping with everything.

All of it in instructions, as in the events suite. A second of that guest is 10^9 of them.
"""
import re
from dataclasses import dataclass, replace

from benchmarks.events import EXT4_IN_MEMORY, Lab, Load, open_lab
from harness import HarnessError
from harness.daemon import use_route
from harness.native import Rubato
from harness.process import progress
from harness.table import Table, Targets

ROUNDS = 50_000
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


@dataclass(frozen=True)
class Bridged(Load):
    definition: str = None  # of a dynamic probe, for the peers


def loads(host):
    def row(name, command, event, definition=None):
        return Bridged(name, command, ROUNDS, others=(event,), definition=definition)

    def driver(parameter):
        return f"load run sh -c 'echo {ROUNDS} >/sys/module/driver/parameters/{parameter}'"

    calls, lookups = f"load syscall {ROUNDS}", f"load stat {ROUNDS} /tmp"
    getppid = "__do_sys_getppid"
    getname = "getname_flags path=+0($arg1):ustring flags=$arg2:u32"
    offset = re.search(r"(\w+) T syscall@", host.run(f"nm -D {LIBC}").stdout)[1]
    return (
        row("Four numbers", driver("burst"), "driver:driver_numbers"),
        row("A string and a number", driver("burst"), "driver:driver_text"),
        row("Five numbers, a text and four arrays", driver("kinds"), "driver:driver_kinds"),
        row("kmem_cache_alloc", lookups, "kmem:kmem_cache_alloc"),
        row("ext4_da_write_begin", f"load write {ROUNDS} /mnt/file", "ext4:ext4_da_write_begin"),
        row("A kprobe", calls, f"kprobe:{getppid}", f"p:peer/probe {getppid}"),
        row("A kprobe with a string and a number", lookups, f"kprobe:{getname}",
            f"p:peer/probe {getname}"),
        row("A kretprobe", calls, f"kretprobe:{getppid}", f"r:peer/probe {getppid} $retval:s64"),
        row("A uprobe with a number", calls, f"uprobe:{LIBC}:syscall n=%di:u32",
            f"p:peer/probe {LIBC}:0x{offset} n=%di:u32"),
    )


def rubato(options):
    return lambda lab, load: lab.record(load, options)


def peer(tracer):
    def measure(lab, load):
        if not load.definition:
            return tracer(lab, load)
        definitions = "/sys/kernel/tracing/dynamic_events"
        lab.guest.run(f"echo '{load.definition}' >>{definitions}")
        sample = tracer(lab, replace(load, others=("peer:probe",)))
        lab.guest.run(f"echo '-:peer/probe' >>{definitions}")
        return sample
    return measure


OURS, THEIRS = "Rubato, to a file", "trace-cmd record"
TRACERS = {
    "Rubato, in memory": rubato("--mode overwrite"),
    OURS: rubato(""),
    "The same, with stacks": rubato("--stacks '*'"),
    "ftrace, in memory": peer(Lab.ftrace),
    THEIRS: peer(Lab.trace_cmd),
    "perf record": peer(Lab.perf),
}


def costs(lab, load, tracers):
    progress(load.name)
    lab.untraced(load)  # fills the caches
    untraced = lab.untraced(load).instructions
    samples = {name: TRACERS[name](lab, load) for name in tracers}
    for name, sample in samples.items():
        if sample.lost is None:
            continue
        if sample.events + sample.lost + sample.overwritten < load.events:
            raise HarnessError(f"{name} accounts for too few events: {sample}")
    return {name: (sample.instructions - untraced) / samples[OURS].events
            for name, sample in samples.items()}


def start_and_stop(lab):
    """Seconds until the command runs, then until the recorder exits, then until rmmod does."""
    use_route(lab.guest, "generated")
    begun, running, ended, unloaded = map(float, lab.guest.run("""
        echo $EPOCHREALTIME
        rubato record -e '*' -o /tmp/trace -- bash -c 'echo $EPOCHREALTIME'
        echo $EPOCHREALTIME; rmmod rubato; echo $EPOCHREALTIME
        cp -r /tmp/trace all""", timeout=600).stdout.split())
    if not Rubato(lab.host).events("all", "-e", "kmem:*"):
        raise HarnessError("no bridged event was recorded")
    return running - begun, ended - running, unloaded - ended


def run(options):
    tracers = (OURS, THEIRS) if options.quick else tuple(TRACERS)
    with open_lab(options.kernel, {"rubato", "load", "driver"}) as lab:
        lab.guest.insmod("driver")
        lab.guest.run(EXT4_IN_MEMORY)
        lab.guest.insmod("rubato")
        use_route(lab.guest, "bridged")
        added = {load: costs(lab, load, tracers) for load in loads(lab.host)}
        seconds = None if options.quick else start_and_stop(lab)

    table = Table(f"Instructions added for each bridged event, on Linux {lab.guest.kernel.release}",
                  "", *tracers)
    targets = Targets()
    for load, row in added.items():
        table.add(load.name, *row.values())
        targets.at_most(f"{load.name}: instructions, to a file", row[OURS], row[THEIRS], THEIRS)
    yield table
    if seconds:
        start, stop, release = (round(1000 * each) for each in seconds)
        targets.at_most("Start with every tracepoint, ms", start, 5000)
        targets.at_most("Stop with every tracepoint, ms", stop, 5000)
        after = Table("After the stop with every tracepoint", "", "ms")
        after.add("Until the kernel has released them all", release)
        yield after
    yield targets
