# SPDX-License-Identifier: MIT
"""What an event costs, in instructions and bytes, beside ftrace and perf.

One guest with one CPU and a clock that counts instructions runs each load under each tracer.
programs/load.c counts what every task executes meanwhile, so a drain's work is included and a
tracer's start and end are not. Every tracer has its default buffers, and writes to tmpfs.
"""
import re
from contextlib import contextmanager
from dataclasses import dataclass

from harness import HarnessError, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Host, Rubato
from harness.process import progress
from harness.table import Table, Targets

SYSCALL_ROUNDS, SWITCH_ROUNDS = 200_000, 20_000


@dataclass(frozen=True)
class Load:
    name: str
    command: str
    events: int = None  # that it must cause, where that is known
    syscalls: bool = False
    sched: bool = False
    others: tuple = ()  # events, by name

    def select(self, syscall_events):
        return ([syscall_events] * self.syscalls
                + ["sched:sched_switch", "sched:sched_waking"] * self.sched + list(self.others))

    @property
    def peer_options(self):
        return " ".join(f"-e '{event}'" for event in self.select("raw_syscalls:*"))


SYSCALL = Load("Syscalls", f"load syscall {SYSCALL_ROUNDS}", 2 * SYSCALL_ROUNDS, syscalls=True)
SWITCH = Load("Scheduler", f"load switch {SWITCH_ROUNDS}", 4 * SWITCH_ROUNDS, sched=True)
POSTMARK = Load("PostMark", "load run postmark /tmp/postmark", syscalls=True, sched=True)

EXT4_IN_MEMORY = """
modprobe brd rd_nr=1 rd_size=524288
mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 /dev/ram0
mount /dev/ram0 /mnt
"""


def postmark_setup(files, transactions):
    return (f"printf '%s\\n' 'set location /mnt' 'set number {files}' "
            f"'set transactions {transactions}' run quit >/tmp/postmark; {POSTMARK.command}")


@dataclass
class Sample:
    instructions: int
    events: int = None
    lost: int = None
    bytes: int = None
    overwritten: int = 0

    @property
    def bytes_per_event(self):
        return self.bytes and self.bytes / self.events


def total(pattern, text):
    return sum(map(int, re.findall(pattern, text, re.MULTILINE)))


class Lab:
    """One method for each way to trace, which runs a load and returns its Sample."""

    def __init__(self, guest):
        self.guest = guest
        self.host = Host(build.PLAIN, guest.dir)

    def measure(self, script):
        output = self.guest.run(script, timeout=600).stdout
        return Sample(int(re.search(r"^busy (\d+)", output, re.MULTILINE)[1])), output

    def untraced(self, load):
        return self.measure(load.command)[0]

    def _with_module(self, load, name, **parameters):
        self.guest.insmod(name, **parameters)
        return self.measure(f"{load.command}; rmmod {name}")[0]

    def loaded(self, load):
        return self._with_module(load, "rubato")

    def floor(self, load):
        return self._with_module(load, "empty_probe", syscalls=load.syscalls, sched=load.sched)

    def ftrace(self, load):
        sample, output = self.measure(f"""
            cd /sys/kernel/tracing
            echo '{" ".join(load.select("raw_syscalls:*"))}' >set_event
            echo 1 >tracing_on; {load.command}; echo 0 >tracing_on
            cat per_cpu/cpu0/stats
            # The read fails once the ring is empty.
            dd if=per_cpu/cpu0/trace_pipe_raw iflag=nonblock bs=4096 of=/tmp/pages || true
            stat -c 'size: %s' /tmp/pages
            echo >set_event; echo 1 >tracing_on""")
        sample.events = total(r"^entries: (\d+)", output)
        sample.overwritten = total(r"^overrun: (\d+)", output)
        sample.bytes = total(r"^size: (\d+)", output)
        return sample

    def trace_cmd(self, load, options=None):
        # Version 6 skips the compression that would follow the measured span.
        sample, _ = self.measure(
            f"trace-cmd record -q --file-version 6 -o /tmp/trace.dat "
            f"{options or load.peer_options} {load.command}; mv /tmp/trace.dat .")
        stats = self.host.run("trace-cmd report --stat trace.dat").stdout
        sample.events = total(r"^(?:read events|entries): (\d+)", stats)
        sample.lost = total(r"^(?:overrun|commit overrun|dropped events): (\d+)", stats)
        return sample

    def perf(self, load, options=None):
        options = options or "-a " + re.sub(r"(-e \S+)", r"\1 --exclude-perf", load.peer_options)
        sample, _ = self.measure(
            f"perf record -q --no-buildid --no-bpf-event --synth=no -o /tmp/perf.data {options} "
            f"{load.command}; mv /tmp/perf.data .")
        lines = self.host.run("perf script -f -i perf.data --show-lost-events -F event").stdout
        sample.events = len(re.findall(r"^ *\w+:\w+:", lines, re.MULTILINE))
        sample.lost = total(r"PERF_RECORD_LOST lost (\d+)", lines)
        return sample

    def record(self, load, options="", output="/tmp/trace"):
        """With the module loaded. The output must lead to /tmp/trace, or to /tmp/trace.rbt."""
        self.host.run("rm -rf trace trace.rbt")
        sample, _ = self.measure(
            f"rubato record {options} -e '{','.join(load.select('syscalls:*'))}' -o {output} "
            f"-- {load.command}; for trace in /tmp/trace /tmp/trace.rbt; do "
            "[ ! -e $trace ] || { cp -r $trace .; rm -r $trace; }; done")
        trace = self.guest.dir / "trace"
        trace = trace if trace.exists() else trace.with_suffix(".rbt")
        info = Rubato(self.host).info(trace)
        sample.events, sample.lost = info["events"], info["lost"]
        sample.overwritten = info["overwritten"]
        sample.bytes = sum(path.stat().st_size for path in (trace, *trace.rglob("*"))
                           if path.is_file())
        return sample

    def _record_alone(self, load, mode):
        self.guest.insmod("rubato")
        sample = self.record(load, f"--mode {mode}")
        self.guest.run("rmmod rubato", timeout=600)
        return sample

    def in_memory(self, load):
        return Sample(self._record_alone(load, "overwrite").instructions)

    def draining(self, load):
        return self._record_alone(load, "discard")

    def idle_wakeups(self):
        """Of all the recorder's threads, in ten seconds whose events fill no sub-buffer."""
        self.guest.insmod("rubato")
        output = self.guest.run("""
            rubato record -e sched_process_exec -o /tmp/trace -- bash -ec '
                grep -q rubato-drain /proc/$PPID/task/*/comm
                sleep 2; cat /proc/$PPID/task/*/status; echo later
                for second in {1..10}; do sleep 1; done
                cat /proc/$PPID/task/*/status'""").stdout
        before, after = (total(r"ctxt_switches:\s+(\d+)", part) for part in output.split("later\n"))
        return after - before


@contextmanager
def open_lab(series, names):
    """Builds these programs and modules, and boots the guest. Trouble in its kernel is an error."""
    build.PLAIN.make(names)
    build.modules(kernel.get(series), names)
    machine = Machine(kernel=series, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        yield Lab(guest)
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")


TRACERS = {
    Lab.untraced: "No tracer",
    Lab.loaded: "Rubato loaded, nothing enabled",
    Lab.floor: "Empty probe",
    Lab.in_memory: "Rubato, in memory",
    Lab.draining: "Rubato, to a file",
    Lab.ftrace: "ftrace, in memory",
    Lab.trace_cmd: "trace-cmd record",
    Lab.perf: "perf record",
}
QUICK = (Lab.untraced, Lab.floor, Lab.in_memory, Lab.draining)


def measure(lab, tracers, loads):
    samples = {}
    if POSTMARK in loads:
        lab.guest.run(EXT4_IN_MEMORY + postmark_setup(2000, 10_000), timeout=600)
    for tracer in tracers:
        progress(TRACERS[tracer])
        for load in loads:
            if POSTMARK in loads:
                lab.guest.run("sync")  # or its write-back is charged to the next load
            sample = samples[tracer, load] = tracer(lab, load)
            # A tracer that missed the load would look cheap. A tick may save a round a waking.
            expected = 0.999 * (load.events or 1)
            if sample.lost is not None and sample.events + sample.lost < expected:
                raise HarnessError(f"{TRACERS[tracer]} accounts for too few events: {sample}")
    return samples


def added(samples, tracer, load, over=Lab.untraced):
    """Instructions for each event, or in percent where the load's events are not known."""
    extra = samples[tracer, load].instructions - samples[over, load].instructions
    return extra / (load.events or samples[Lab.untraced, load].instructions / 100)


def tables(samples, tracers, loads):
    names = [load.name if load.events else f"{load.name}, %" for load in loads]
    cost = Table("Instructions added for each event", "", *names)
    for tracer in tracers[1:]:
        cost.add(TRACERS[tracer], *(added(samples, tracer, load) for load in loads))
    for tracer in (Lab.in_memory, Lab.ftrace):
        if tracer in tracers:
            cost.add(f"{TRACERS[tracer]}, above the empty probe",
                     *(added(samples, tracer, load, Lab.floor) for load in loads))
    size = Table("Bytes for each event, headers included", "", *(load.name for load in loads))
    loss = Table("Events recorded / lost", "", *(load.name for load in loads))
    for tracer in tracers:
        row = [samples[tracer, load] for load in loads]
        if row[0].bytes:
            size.add(TRACERS[tracer], *(sample.bytes_per_event for sample in row))
        if row[0].lost is not None:
            loss.add(TRACERS[tracer], *(f"{sample.events:,} / {sample.lost:,}" for sample in row))
    return cost, size, loss


def targets(samples, loads, wakeups):
    table = Targets()
    for load in (SYSCALL, SWITCH):
        ours, theirs = (added(samples, t, load, Lab.floor) for t in (Lab.in_memory, Lab.ftrace))
        table.at_most(f"{load.name}: instructions above the empty probe", ours, theirs / 6,
                      "1/6 of ftrace")
    for load in loads:
        ours, theirs = (added(samples, tracer, load) for tracer in (Lab.draining, Lab.trace_cmd))
        table.at_most(f"{load.name}: {'' if load.events else '% '}instructions, to a file", ours,
                      theirs / 4, "1/4 of trace-cmd")
    for load in loads:
        ours, theirs = (samples[t, load].bytes_per_event for t in (Lab.draining, Lab.ftrace))
        table.at_most(f"{load.name}: bytes", ours, theirs / 3, "1/3 of ftrace")
    table.at_most("Syscalls: bytes", samples[Lab.draining, SYSCALL].bytes_per_event, 12)
    table.at_most("Events lost, all loads", sum(samples[Lab.draining, x].lost for x in loads), 0)
    for load in (SYSCALL, SWITCH):
        # Timer ticks fall differently in each run, which shows as a fraction of an instruction.
        table.at_most(f"{load.name}: instructions with nothing enabled",
                      round(added(samples, Lab.loaded, load)), 0)
    table.at_most("Wake-ups of an idle drain in 10 s", wakeups, 0)
    return table


def run(options):
    tracers = QUICK if options.quick else tuple(TRACERS)
    loads = (SYSCALL, SWITCH) if options.quick else (SYSCALL, SWITCH, POSTMARK)
    with open_lab(options.kernel, {"rubato", "load", "empty_probe"}) as lab:
        samples = measure(lab, tracers, loads)
        wakeups = None if options.quick else lab.idle_wakeups()
    cost, *others = tables(samples, tracers, loads)
    cost.title += f", on Linux {lab.guest.kernel.release}"
    yield from (cost, *others)
    if not options.quick:
        yield targets(samples, loads, wakeups)
