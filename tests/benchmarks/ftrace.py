# SPDX-License-Identifier: MIT
"""The ftrace recorder: its instructions beside trace-cmd's, and its bytes beside the module's.

The guest and the method are those of the suite `events`, so the conversion and the drain count.
"""
from harness import HarnessError
from harness.table import Table, Targets

from .events import EXT4_IN_MEMORY, POSTMARK, SWITCH, SYSCALL, open_lab, postmark_setup

# What is in the kernel's buffer when the load ends is not counted. Of this one that is at most a
# quarter, which is less than trace-cmd's half of 1.4 MiB.
OURS = "--recorder ftrace --buffer 2M"

# Left to itself, trace-cmd records only the addresses of paths.
PATHS = "r:paths getname_flags.part.0 address=+8($retval) text=+0(+8($retval)):ustring"


def record(lab, load, options):
    sample = lab.record(load, options)
    if sample.lost or sample.events < 0.999 * (load.events or 1):
        raise HarnessError(f"rubato record {options} missed events: {sample}")
    # Without the schema, whose size has nothing to do with the number of events.
    sample.bytes = sum(path.stat().st_size for path in lab.guest.dir.glob("trace/events_*"))
    return sample


def measure(lab, load):
    samples = {}
    for name, method in {"untraced": lab.untraced, "trace-cmd": lab.trace_cmd,
                         "ftrace": lambda load: record(lab, load, OURS)}.items():
        lab.guest.run("sync")
        samples[name] = method(load)
    if load is POSTMARK:
        lab.guest.run(f"echo '{PATHS}' >>/sys/kernel/tracing/kprobe_events; sync")
        samples["paths"] = lab.trace_cmd(load, f"{load.peer_options} -e kprobes:paths")
    lab.guest.insmod("rubato")
    samples["module"] = record(lab, load, "--recorder module")
    lab.guest.run("rmmod rubato", timeout=600)
    return samples


def run(options):
    loads = (SYSCALL, SWITCH) if options.quick else (SYSCALL, SWITCH, POSTMARK)
    with open_lab(options.kernel, {"rubato", "load"}) as lab:
        if POSTMARK in loads:
            lab.guest.run(EXT4_IN_MEMORY + postmark_setup(500, 2500), timeout=600)
        rows = {load: measure(lab, load) for load in loads}
    table = Table(f"For each event, on Linux {lab.guest.kernel.release}", "",
                  "Instructions: ftrace recorder", "trace-cmd record", "Module",
                  "Bytes: ftrace recorder", "Module")
    targets = Targets()
    for load, samples in rows.items():
        events = load.events or samples["ftrace"].events
        ours, peer, module = (
            (samples[name].instructions - samples["untraced"].instructions) / events
            for name in ("ftrace", "trace-cmd", "module"))
        sizes = [samples[name].bytes_per_event for name in ("ftrace", "module")]
        table.add(load.name, ours, peer, module, *sizes)
        targets.at_most(f"{load.name}: instructions", ours, 1.2 * peer, "1.2 times trace-cmd")
        if "paths" in samples:
            peer = (samples["paths"].instructions - samples["untraced"].instructions) / events
            table.add(f"{load.name}, trace-cmd with paths too", ours, peer, module, *sizes)
        targets.at_most(f"{load.name}: bytes", sizes[0], 1.1 * sizes[1], "1.1 times the module")
    yield from (table, targets)
