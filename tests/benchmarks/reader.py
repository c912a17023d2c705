# SPDX-License-Identifier: MIT
"""Reading a generated trace of syscalls and scheduling on 4 CPUs, natively, beside babeltrace2.

The files are in the page cache, and the output goes to /dev/null. Time is CPU time, user and
system, which other work on the machine disturbs least. Rubato's figures are the best of five runs.
"""
import shlex
import tempfile
from pathlib import Path
from types import SimpleNamespace

from benchmarks.search import shell
from harness import HarnessError, build
from harness.process import progress
from harness.table import Table, Targets
from host.series import write_series

EVENTS = 10_000_000
WINDOWED = ("print", "print -e 'span:*'", "search --string here", "report --view all",
            "report --format html -o -", "export --format perfetto -o -",
            "analyse --plugin profiler")


def measure(command, runs):
    """Seconds and peak MiB."""
    def once():
        report = shell(f"/usr/bin/time -f '%U %S %M' {command} 2>&1 >/dev/null")
        user, system, peak = map(float, report.split()[-3:])
        return max(user + system, 0.01), peak / 1024
    progress(command)
    return min(once() for _ in range(runs))


def generate(trace, events, cpus):
    shell(f"rm -rf {trace}; make_trace {trace} {events} {cpus}")
    if int(shell(f"rubato print {trace} --count")) != events:
        raise HarnessError(f"{trace} does not hold {events} events")


def speed(trace, targets):
    table = Table("Reading 10 million events", "Command", "ms", "ns per event", "Peak MiB")
    times = {}
    for command in ("rubato print", "rubato print --format json", "rubato print --format csv",
                    "rubato print --count", "rubato print --count -e sched_switch",
                    "babeltrace2", "babeltrace2 -o dummy"):
        times[command], peak = measure(f"{command} {trace}", 5 if "rubato" in command else 1)
        table.add(command, times[command] * 1e3, times[command] * 1e9 / EVENTS, peak)
    targets.at_least("print, times babeltrace2's speed",
                     times["babeltrace2"] / times["rubato print"], 5)
    targets.at_least("print --count, times babeltrace2's with no output",
                     times["babeltrace2 -o dummy"] / times["rubato print --count"], 10)
    return table


def memory(trace, targets):
    table, peaks = Table("Memory of print", "Events", "CPUs", "Peak MiB"), []
    for events, cpus in (EVENTS, 4), (10 * EVENTS, 4), (EVENTS, 512):
        generate(trace, events, cpus)
        peaks.append(measure(f"rubato print {trace}", 1)[1])
        table.add(events, cpus, peaks[-1])
    targets.at_most("Peak MiB", max(peaks), 64)
    targets.at_most("MiB more at ten times the events", peaks[1] - peaks[0], 1)
    return table


def last_second(folder, targets):
    """Each chunk is a second of one CPU with a few events, and has 500 symbols."""
    table = Table("The last second of a folder of chunks", "Command", "Chunks", "ms", "Peak MiB")
    for count in 10_000, 100_000:
        place, slowest = Path(folder) / str(count), 0
        place.mkdir()
        progress(f"writing {count} chunks")
        write_series(SimpleNamespace(dir=place, call=lambda *words: shell(
            f"cd {place}; {shlex.join(words)}")), count)
        for command in WINDOWED:
            seconds, peak = measure(f"rubato {command} {place}/chunks --since -1s", 5)
            table.add(command, count, seconds * 1e3, peak)
            slowest = max(slowest, seconds)
        targets.at_most(f"ms for the last second of {count:,} chunks", slowest * 1e3, 100)
    return table


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        generate(f"{folder}/trace", EVENTS, 4)
        yield speed(f"{folder}/trace", targets)
        yield memory(f"{folder}/trace", targets)
        yield last_second(folder, targets)
    yield targets
