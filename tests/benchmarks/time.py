# SPDX-License-Identifier: MIT
"""How true timestamps stay while the CPU changes speed, and what that costs.

One guest, whose clock counts instructions, records events that carry their true time. The same
trace is then timed in three ways. What each kind of counter costs is counted on every architecture,
or with --quick on the host's. Seeking is measured natively, on simulated traces.
"""
import re
import shutil
from bisect import bisect_right
from contextlib import contextmanager

from benchmarks._wide_rows import PREAD, repeated
from benchmarks.events import Lab
from harness import HarnessError, build, kernel, scaling
from harness.guest import Guest, shared_folder
from harness.machine import ARCHES, HOST, Machine
from harness.native import Host, Rubato
from harness.process import progress
from harness.scaling import percentile
from harness.table import Table, Targets

SECONDS_PER_CHANGE = 0.0105
COST_ROUNDS = 200_000

# The name, parameters of the driver and of the counter, and the share of unreported changes.
MACHINES = [
    ("Reports up to 200 µs late", {}, {}, 0),
    ("Changes announced", {}, {"announced": True}, 0),
    ("10 µs stall at each change", {"stall_us": 10}, {}, 0),
    ("Counter stops in idle", {}, {"stops_in_idle": True}, 0),
    ("10% of changes unreported", {}, {}, 10),
    ("Constant TSC", {}, None, 0),
]

SWITCH = repeated("switch", "sched:sched_switch", "sched:sched_waking", each=2)
COUNTER_LOADS = {"pread": PREAD, "Scheduler": SWITCH}
# Parameters of the counter "test", and its MHz. At the highest frequency it needs no sightings.
FULL_SPEED = "Scaling, at full speed"
SCALING_COUNTERS = {
    FULL_SPEED: ({}, 1800),
    "Scaling and 32 bits wide, at full speed": ({"width": 32}, 1800),
    "Scaling, at 1 GHz": ({}, 1000),
    "Scaling, at 300 MHz": ({}, 300),
}
SIGHTED = {name for name, (_, mhz) in SCALING_COUNTERS.items() if mhz < 1800}
SIGHTING_BYTES = 10


def by_headers(packets, counters):
    """Interpolates between the two ends of each packet."""
    begins = [packet.begin_counter for packet in packets]
    for counter in counters:
        packet = packets[bisect_right(begins, counter) - 1]
        share = (counter - packet.begin_counter) / (packet.end_counter - packet.begin_counter)
        yield packet.begin_ns + share * (packet.end_ns - packet.begin_ns)


def by_summing(first, reports, counters):
    """Runs from the first anchor, at each frequency from when it was reported."""
    points = [(first.begin_counter, first.begin_ns, first.begin_khz)]
    for reported_at, new_khz in reports:
        counter, time, old_khz = points[-1]
        points.append((reported_at, time + (reported_at - counter) * 1e6 / old_khz, new_khz))
    starts = [point[0] for point in points]
    for counter in counters:
        start, time, khz = points[bisect_right(starts, counter) - 1]
        yield time + (counter - start) * 1e6 / khz


def spread(errors):
    errors = [error / 1e3 for error in errors]
    return f"{percentile(errors, 99):,.2f} / {max(errors):,.2f}"


def compare(rubato, trace):
    """Returns the stamps, and the errors of the two simpler methods."""
    # The outer packets span the load's start and end, which would be unfair to those.
    packets = [packet for packet in scaling.packets(scaling.events_stream(trace)) if packet.events]
    first, last = packets[1], packets[-2]
    events = [event for event in rubato.events(trace, "-e", "rubato:value", "--time", "cycles")
              if first.begin_counter <= event["cycles"] < last.end_counter]
    stamps, counters = scaling.stamps(events), [event["cycles"] for event in events]
    changes = rubato.events(trace, "-e", "frequency:change", "--time", "cycles")
    reports = [(change["cycles"], change["fields"]["new_khz"]) for change in changes
               if change["cycles"] > first.begin_counter]
    methods = by_headers(packets, counters), by_summing(first, reports, counters)
    return stamps, [[abs(time - each.earliest) for time, each in zip(times, stamps)]
                    for times in methods]


def unload(guest):
    guest.run("rmmod true_time test_counter test_cpufreq")


def record_machines(guest, changes):
    load = scaling.stamp(int(1000 * SECONDS_PER_CHANGE * changes), 300, 3, 2)
    for name, driver, counter, unreported in MACHINES:
        progress(name)
        chosen = "tsc" if counter is None else "test"
        scaling.set_up(guest, driver=driver, counter=counter)
        scaling.record(guest, f"change-speed 0 {changes} 1000 20000 {unreported} & {load}; wait",
                       [chosen], "-e sched_process_exec --subbuf-size 32K", timeout=1200)
        unload(guest)
        (guest.dir / chosen).rename(guest.dir / name)


def accuracy(rubato, folder, targets, changes):
    table = Table(f"Error in µs, 99th percentile / worst, over {changes:,} changes", "Machine",
                  "Headers alone", "Summed frequencies", "Rubato", "Median bound", "Outside it")
    outside = 0
    for name, _, counter, _ in MACHINES:
        stamps, (headers, summed) = compare(rubato, folder / name)
        errors, bound = [each.error for each in stamps], percentile((s.bound for s in stamps), 50)
        missed = sum(each.is_outside for each in stamps)
        outside += missed
        table.add(name, spread(headers), None if counter is None else spread(summed),
                  spread(errors), f"{bound / 1e3:,.2f}", f"{missed} of {len(stamps):,}")
        if name == MACHINES[0][0]:
            targets.at_most("Late reports: error at the 99th percentile, ns",
                            percentile(errors, 99), 1000)
            targets.at_most("Late reports: worst error, ns", max(errors), 10_000)
        if counter is not None:
            targets.at_most(f"{name}: median bound, ns", bound, 20_000)
        else:
            targets.at_most("Constant TSC: median bound, ns", bound, 1000)
    targets.at_most("Events outside their bound", outside, 0)
    return table


def cost(guest, rubato, targets):
    """Changing speed costs the kernel something too, so each run has an untraced twin."""
    table = Table("At 1,000 changes a second", "Counter", "Changes", "Instructions per event",
                  "Packets")
    scaling.set_up(guest, driver={"late_us": 0})
    load = f"load syscall {COST_ROUNDS}"
    scripts = {0: load, 1000: f"change-speed 0 1000000 1000 1000 & {load}; kill $!"}

    def busy(result):
        return int(re.search(r"^busy (\d+)", result.stdout, re.MULTILINE)[1])

    for counter in ("tsc", "test"):
        samples = {}
        for rate, script in scripts.items():
            plain = busy(guest.run(script))
            traced = busy(scaling.record(guest, script, [counter], "-e 'sys_*_getppid'"))
            info = rubato.info(guest.dir / counter)
            if info["events"] < 2 * COST_ROUNDS or info["lost"]:
                raise HarnessError(f"the trace lacks events: {info}")
            shutil.rmtree(guest.dir / counter)
            samples[rate] = (traced - plain) / info["events"], info["packets"]
            table.add(counter, info["time"]["cpus"][0]["frequency_changes"], *samples[rate])
        targets.at_most(f"{counter}: more instructions per event with changes, %",
                        100 * (samples[1000][0] / samples[0][0] - 1), 10)
        targets.at_most(f"{counter}: more packets", samples[1000][1] - samples[0][1], 0)
    unload(guest)
    return table


def costs_by_counter(guest):
    """For each counter: the instructions of a read, and for each load those and bytes an event."""
    lab = Lab(guest)
    untraced = {load: lab.untraced(load).instructions for load in COUNTER_LOADS.values()}

    def cost_of(load, counter):
        sample = lab.record(load, f"--flush-every 40ms --counter {counter}")
        if sample.lost or sample.events < load.events:
            raise HarnessError(f"the trace lacks events: {sample}")
        size = scaling.events_stream(guest.dir / "trace").stat().st_size
        return (sample.instructions - untraced[load]) / load.events, size / sample.events

    def row(counter, read):
        return read, [cost_of(load, counter) for load in COUNTER_LOADS.values()]

    guest.insmod("rubato")
    rows = {"Constant": row(scaling.native(guest), 0)}
    for name, (parameters, mhz) in SCALING_COUNTERS.items():
        progress(f"{guest.machine.arch}: {name}")
        scaling.set_up(guest, counter=parameters)
        read, clock_read = map(int, guest.run(f"""
            echo {mhz}000 >/sys/devices/system/cpu/cpu0/cpufreq/scaling_setspeed
            cat /sys/module/test_counter/parameters/read_costs""").stdout.split())
        rows[name] = row("test", read)
        unload(guest)
    rows["clock"] = row("clock", clock_read)
    return rows


def counter_table(arch, rows, targets):
    """Ratios leave out the counter's reads. A constant counter's is too short to matter."""
    table = Table(f"For each event on {arch}, drain included", "Counter", "One read", *(
        column for load in COUNTER_LOADS for column in (f"{load}: instructions", "Ratio", "Bytes")))
    for name, (read, costs) in rows.items():
        cells = []
        for load, (instructions, size), (constant, _), (unsighted, unsighted_size) in zip(
                COUNTER_LOADS, costs, rows["Constant"][1], rows[FULL_SPEED][1]):
            what, rest = f"{arch}, {load}, {name}", instructions - read
            if name in SIGHTED:
                # Each sighting reads the counter once more.
                rest -= read * (size - unsighted_size) / SIGHTING_BYTES
                more = max(rest / (unsighted - rows[FULL_SPEED][0]), size / unsighted_size)
                targets.at_most(f"{what}: % added by sightings", 100 * (more - 1), 10)
            elif read:
                targets.at_most(f"{what}: % of a constant counter", 100 * rest / constant, 125)
            cells += [instructions, f"{rest / constant:.2f}", f"{size:.2f}"]
        table.add(name, read or None, *cells)
    return table


@contextmanager
def boot(series, arch, share):
    names = {"rubato", "load", "change-speed", "test_cpufreq", "test_counter", "true_time"}
    build.tree_for(arch).make(names)
    build.modules(kernel.get(series, arch), names)
    with Guest(Machine(arch, series, cpus=1, icount=True), share) as guest:
        yield guest
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")


def seeking(host, targets, largest):
    table = Table("Seeking, µs", "Changes", "To an event", "Time to cycles", "Opening the trace")
    seeks = []
    for changes in (1000, largest):
        host.call("clock-trace", "make", "simulated", str(changes * SECONDS_PER_CHANGE), "2000")
        runs = [host.call("clock-trace", "seek", "simulated").stdout.split() for _ in range(3)]
        seek, convert, opening = (min(map(int, column)) / 1e3 for column in zip(*runs))
        shutil.rmtree(host.dir / "simulated")
        table.add(f"{changes:,}", seek, convert, opening)
        seeks.append(seek)
    targets.at_most(f"Seek among {largest:,} changes, against 1,000", seeks[1] / seeks[0], 4)
    return table


def run(options):
    build.PLAIN.make({"rubato", "clock-trace"})
    targets, changes = Targets(), 100 if options.quick else 500
    with shared_folder() as share:
        host = Host(build.PLAIN, share)
        with boot(options.kernel, HOST, share) as guest:
            record_machines(guest, changes)
            costs = cost(guest, Rubato(host), targets)
        yield accuracy(Rubato(host), share, targets, changes)
        yield costs
        for arch in [HOST] if options.quick else ARCHES:
            with boot(options.kernel, arch, share) as guest:
                rows = costs_by_counter(guest)
            yield counter_table(arch, rows, targets)
        yield seeking(host, targets, 100_000 if options.quick else 1_000_000)
    yield targets
