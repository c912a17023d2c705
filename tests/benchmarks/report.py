# SPDX-License-Identifier: MIT
"""Reports on generated traces, natively, each also at ten times the size.

A report has two threads, so time is by the wall clock, with the files in the page cache. Rubato's
figures are the best of three runs. babeltrace2 only counts the events.
"""
import tempfile

from benchmarks.search import shell
from harness import build
from harness.process import progress
from harness.table import Table, Targets

MILLION = 1_000_000
ALL_VIEWS = "rubato report --view all"


def measure(command, runs):
    """Seconds, CPU seconds and peak MiB."""
    def once():
        report = shell(f"/usr/bin/time -f '%e %U %S %M' {command} 2>&1 >/dev/null")
        wall, user, system, peak = map(float, report.split()[-4:])
        return max(wall, 0.01), user + system, peak / 1024
    progress(command)
    return min(once() for _ in range(runs))


class Loads:
    def __init__(self, trace):
        self.trace = trace
        self.table = Table("Reports", "Load", "Command", "Events", "ms", "CPU ms", "Peak MiB")

    def generate(self, title, events, cpus, load=""):
        self.title, self.events = title, events
        shell(f"rm -rf {self.trace}; make_trace {self.trace} {events} {cpus} 262144 1 {load}")

    def run(self, command=ALL_VIEWS, runs=3):
        seconds, cpu_seconds, peak = measure(f"{command} {self.trace}", runs)
        self.table.add(self.title, command, self.events, seconds * 1e3, cpu_seconds * 1e3, peak)
        return seconds, peak


def mixed(loads, targets):
    loads.generate("40 tasks", 10 * MILLION, 4)
    seconds, peak = loads.run()
    loads.run("rubato report --view cpu")
    loads.run("rubato report --around 'span:syscall && duration > 3us'")
    theirs, _ = loads.run("babeltrace2 -o dummy", 1)
    loads.generate("40 tasks", 100 * MILLION, 4)
    later_seconds, later_peak = loads.run(runs=1)
    targets.at_most("Seconds for all views of 10 million events", seconds, 1)
    targets.at_most("The same, of 100 million", later_seconds, 10)
    targets.at_least("All views, times babeltrace2's speed with no output", theirs / seconds, 1)
    targets.at_most("MiB more at ten times the events", later_peak - peak, 1)


def short_tasks(loads, targets):
    for scale in 1, 10:
        loads.generate(f"{scale * MILLION:,} short tasks", 6 * scale * MILLION, 4, "short")
        seconds, peak = loads.run(runs=3 if scale == 1 else 1)
        targets.at_most(f"Seconds for {loads.title}", seconds, 5 * scale)
        targets.at_most(f"MiB for {loads.title}", peak, 256)


def runnable_tasks(loads, targets):
    for events in MILLION, 10 * MILLION:
        seconds = []
        for tasks in 100, 10_000:
            loads.generate(f"{tasks:,} runnable tasks", events, 1, f"runnable={tasks}")
            seconds.append(loads.run()[0])
        targets.at_most(f"{events:,} events: times as long with 10,000 runnable tasks as with 100",
                        seconds[1] / seconds[0], 2)


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        loads = Loads(f"{folder}/trace")
        for suite in mixed, short_tasks, runnable_tasks:
            suite(loads, targets)
    yield loads.table
    yield targets
