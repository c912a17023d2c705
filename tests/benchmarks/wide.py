# SPDX-License-Identifier: MIT
"""What each family of events, filter, trigger, counter and output costs, beside three peers.

It counts instructions as the events suite does. A load first runs briefly in the same trace, so
what a tracer does once is left out. Rubato and LTTng also flush on a timer, so that no event is
still in a buffer when the count ends; ftrace and perf cannot, which is in their favour.
"""
import re
import shlex
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from statistics import median

from benchmarks._wide_rows import ROWS, WARM_UP
from benchmarks.events import EXT4_IN_MEMORY, open_lab, total
from harness import HarnessError, lttng, scaling
from harness.daemon import use_route
from harness.process import install_packages, progress
from harness.table import Table, Targets

FLUSH_MS = 40  # twice in the pause that ends a count
TRACEFS = "/sys/kernel/tracing"
UNTRACED, RUBATO, FTRACE = "No tracer", "Rubato", "ftrace"


def with_rubato(lab, row):
    use_route(lab.guest, row.route)
    mode = "--mode overwrite" if row.flight else f"--flush-every {FLUSH_MS}ms"
    return lab.record(row.load, f"{mode} {row.rubato}", row.output)


@contextmanager
def in_tracefs(lab, load):
    """The load as ftrace and perf know it. They are given a dynamic probe ready made."""
    kind, place = load.others[0].split(":", 1)
    if kind not in ("kprobe", "uprobe"):
        yield load
        return
    if kind == "uprobe":
        path, function = place.split(":")
        listing = lab.host.call("objdump", "-F", f"--disassemble={function}", path)
        place = f"{path}:" + re.search(rf"<{function}> \(File Offset: (\w+)", listing.stdout)[1]
    lab.guest.run(f"echo 'p:peer/probe {place}' >>{TRACEFS}/{kind}_events")
    yield replace(load, others=("peer:probe",))
    lab.guest.run(f"echo '-:peer/probe' >>{TRACEFS}/{kind}_events")


def _event_options(load, way, filter_option, always=""):
    return " ".join(f"-e '{event}' {always}" + (f" {filter_option} '{test}'" if test else "")
                    for event, test in zip_longest(load.select("raw_syscalls:*"), way.tests))


def _ftrace_in_memory(lab, load, tests):
    triggers = [(f"{TRACEFS}/events/{event.replace(':', '/')}/trigger", test)
                for event, test in zip(load.others, tests)]
    lab.guest.run(f"echo x86-tsc >{TRACEFS}/trace_clock\n"
                  + "".join(f"echo '{test}' >>{file}\n" for file, test in triggers))
    sample = lab.ftrace(load)
    lab.guest.run("".join(f"echo '!{test}' >>{file}\n" for file, test in reversed(triggers)))
    return sample


def with_ftrace(lab, row):
    with in_tracefs(lab, replace(row.load, others=row.ftrace.events or row.load.others)) as load:
        if row.flight:
            return _ftrace_in_memory(lab, load, row.ftrace.tests)
        events = _event_options(load, row.ftrace, "-f")
        return lab.trace_cmd(load, f"-C x86-tsc {events} {row.ftrace.options}")


def with_perf(lab, row):
    with in_tracefs(lab, row.load) as load:
        # A filter is dear, but perf would never finish recording its own writes.
        events = _event_options(load, row.perf, "--filter", "--exclude-perf" * load.syscalls)
        mode = "--overwrite -m 16M" * row.flight
        return lab.perf(load, f"{mode} {events} {row.perf.options}")


def with_lttng(lab, row):
    rules = dict.fromkeys(
        lttng.selector(event) + (f" --filter {shlex.quote(test)}" if test else "")
        for event, test in zip_longest(row.load.select("syscalls:*"), row.lttng.tests))
    timers = f"--switch-timer {FLUSH_MS}000 --read-timer {FLUSH_MS // 4}000" * (not row.flight)
    before = [
        f"create wide -o /tmp/lttng {'--snapshot' * row.flight}",
        f"enable-channel -k --subbuf-size 256K --num-subbuf 32 --monitor-timer 0 {timers} wide",
        *(f"enable-event -k -c wide {rule}" for rule in rules),
        *filter(None, [row.lttng.options]), "start"]
    after = [*["snapshot record"] * row.flight, "stop", "list wide", "destroy"]
    sample, output = lab.measure("\n".join([
        *(f"lttng {command}" for command in before), row.load.command,
        *(f"lttng {command}" for command in after), "mv /tmp/lttng ."]))
    counts = lab.host.run("babeltrace2 lttng -c sink.utils.counter -p step=+0; rm -r lttng").stdout
    sample.events = total(r"(\d+) Event message", counts)
    sample.lost = total(r"Discarded events:\s+(\d+)", output)
    return sample


PEERS = {FTRACE: with_ftrace, "perf": with_perf, "LTTng": with_lttng}


def measure(lab, row, peers):
    """The row's samples, by tracer."""
    tracers = {UNTRACED: lambda lab, row: lab.untraced(row.load), RUBATO: with_rubato,
               **{name: PEERS[name] for name in peers if getattr(row, name.lower())}}
    lab.guest.run(row.before or "true", timeout=600)
    if row.counter is not None:
        scaling.set_up(lab.guest, counter=row.counter)
    samples = {}
    for name, tracer in tracers.items():
        began = time.monotonic()
        if row.load.events is None:
            lab.guest.run("sync")  # or its write-back is charged to the next run
        sample = samples[name] = tracer(lab, row)
        progress(f"{row.name}, {name}: {sample.instructions:,} instructions, "
                 f"{sample.events or 0:,} events, {time.monotonic() - began:.1f} s")
    if row.counter is not None:
        lab.guest.run("rmmod true_time test_counter test_cpufreq")
    lab.guest.run(row.after or "true")
    return samples


def faults(row, samples, plain_samples):
    """A tracer that missed the load would look cheap, and one that saw other events dear."""
    if samples[UNTRACED].instructions > 1.005 * plain_samples[UNTRACED].instructions:
        yield f"{row.name}: an earlier tracer still slows the load"
    traced = {name: sample for name, sample in samples.items() if name != UNTRACED}
    counts = {name: sample.events + sample.overwritten for name, sample in traced.items()}
    if row.rejects:
        least, most = 0, 0.01 * row.load.events
    elif row.load.events:
        least, most = (share * (1 + WARM_UP) * row.load.events for share in (0.995, 1.4))
    else:
        least, most = (share * max(median(counts.values()), 1000) for share in (0.9, 1.25))
    for name, sample in traced.items():
        if sample.lost or not least <= counts[name] <= most:
            yield (f"{row.name}: {name} lost {sample.lost or 0:,} events and recorded "
                   f"{counts[name]:,}, where {least:,.0f} to {most:,.0f} were due")


def added(row, samples):
    """By tracer: instructions for each event, or in percent where the events are not known."""
    untraced = samples[UNTRACED].instructions
    return {name: (sample.instructions - untraced) / (row.load.events or untraced / 100)
            for name, sample in samples.items() if name != UNTRACED}


def tabulate(title, rows, costs, peers):
    """A peer that has no such form is shown, in brackets, with its cost on the plain row."""
    table = Table(title, "", RUBATO, *peers, *["Share of the fastest"] * bool(peers))
    for row in rows:
        own = costs[row.name]
        cost = {**costs[row.plain.name], **own}
        figures = {name: f"{value:,.0f}" if row.load.events else f"{value:.2f}%"
                   for name, value in cost.items()}
        cells = [figures[name] if name in own else f"({figures[name]})" for name in peers]
        if peers:
            cells.append(f"{cost[RUBATO] / min(cost[name] for name in peers):.2f}")
        table.add(row.name, figures[RUBATO], *cells)
    return table


def targets(rows, costs, wrong):
    table = Targets()
    for row in rows:
        ours, plain = costs[row.name][RUBATO], costs[row.plain.name]
        if row.of_trace_cmd and FTRACE in plain:
            table.at_most(row.name, ours, row.of_trace_cmd * plain[FTRACE],
                          f"{row.of_trace_cmd} of trace-cmd")
        if row.of_base:
            table.at_most(row.name, ours, row.of_base * plain[RUBATO],
                          f"{row.of_base} times without")
    table.at_most("Runs that lost events, or recorded the wrong number", len(wrong), 0)
    return table


def choose(text):
    """The rows with any of these texts in their name, and the plain rows that they vary."""
    parts = text.lower().split("|")
    chosen = [row for row in ROWS if any(part in row.name.lower() for part in parts)]
    if not chosen:
        raise HarnessError(f"no row has {text!r} in its name, which are:\n"
                           + "\n".join(row.name for row in ROWS))
    return [row for row in ROWS if any(row in (each, each.plain) for each in chosen)]


def run(options):
    rows, peers = choose(options.load), () if options.quick else tuple(PEERS)
    install_packages("wide", *["wide-peers"] * bool(peers))
    if peers:
        lttng.modules(options.kernel)
    names = {"rubato", "load"}
    if any(row.counter is not None for row in rows):
        names |= {"test_cpufreq", "test_counter", "true_time"}
    samples = {}
    with open_lab(options.kernel, names) as lab:
        lab.guest.insmod("rubato")
        lab.guest.run(EXT4_IN_MEMORY)
        if peers:
            lttng.start_daemon(lab.guest)
        for row in rows:
            samples[row.name] = measure(lab, row, peers)
    costs = {row.name: added(row, samples[row.name]) for row in rows}
    wrong = [fault for row in rows
             for fault in faults(row, samples[row.name], samples[row.plain.name])]
    yield tabulate("Instructions added for each event, or to a whole program, on Linux "
                   + lab.guest.kernel.release, rows, costs, peers)
    yield from wrong
    yield targets(rows, costs, wrong)
