# SPDX-License-Identifier: MIT
"""The page of 10 million events: its size, how soon Chromium has drawn it, and its detail.

Four CPUs make 4 million syscall and scheduler events a second. On a fifth, a real-time task keeps
five others waiting in turn. Chromium draws with no GPU. Its times are the best of five, on the
clock and in its main thread, which other work on the machine disturbs less.
"""
import tempfile
from pathlib import Path

from benchmarks.reader import EVENTS, generate, measure
from benchmarks.search import noting_load
from harness import HarnessError, build
from harness.browser import Browser
from harness.native import Host, Rubato
from harness.table import Table, Targets
from host.pages import Page
from host.scene import HOG, MS, switch, waking
from host.traces import CLOSING, OPENING, Ring, Traces, context, task

CPUS, VICTIMS, RUNS = 4, 5, 5
START, PERIOD = 100 * 10**9, 500 * MS  # the generated trace lasts five periods
USUAL, LONG = 40 * MS, 450 * MS
TASK_LANES = "running", "woken", "preempted", "blocked", "asleep", "calls"


def plant(traces, length):
    ring = Ring(CPUS)
    records = [task(START, HOG, b"hog"), context(START, HOG)]
    for tid in range(1, VICTIMS + 1):
        start = START + (tid - 1) * PERIOD + (PERIOD - length) // 2
        records += [task(start, tid, b"victim-%c" % (ord("a") + tid - 1)), waking(start, tid, CPUS),
                    switch(start + length, HOG, tid), switch(start + length + MS, tid, HOG)]
    return traces.write(f"stalls-{length}", [ring.edge(OPENING, START), ring.packet(*records),
                                             ring.edge(CLOSING, START + VICTIMS * PERIOD)])


def missing(rubato, page, stretches):
    """In those times: merged slices, and switches that begin no slice of their CPU."""
    def seconds(time):
        return f"{time // 10**9}.{time % 10**9:09}"
    cpus = {number: page.slices(cpu["key"], "tasks") for number, cpu in page.cpus.items()}
    tasks = [page.slices(row["key"], lane) for row in page.tasks.values() for lane in TASK_LANES]
    starts = {(number, each.start) for number, lane in cpus.items() for each in lane}
    merged = [each for lane in (*cpus.values(), *tasks) for each in lane if each.count > 1]
    count = 0
    for start, end in stretches:
        switches = rubato.events("busy", "-e", "sched_switch", "--since", seconds(start),
                                 "--until", seconds(end))
        if not switches:
            raise HarnessError(f"there is no switch to compare from {start} to {end}")
        count += sum((event["cpu"], event["time"]) not in starts for event in switches)
        count += sum(each.start < end and start < each.end for each in merged)
    return count


def draw(browser, path):
    """Milliseconds until it is drawn, those of the main thread, and those to go to a finding."""
    def busy():
        return 1e3 * next(metric["value"] for metric in browser.call("Performance.getMetrics")[
            "metrics"] if metric["name"] == "ThreadTime")
    drawn, opened = browser.open(path), busy()
    browser.click(".finding button")
    if browser.complaints:
        raise HarnessError(f"the page complained: {browser.complaints}")
    return drawn, opened, busy() - opened


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    table = Table("A page of 10 million events", "Stalls, ms", "Making, ms", "Peak MiB", "MB",
                  "Drawn, ms", "Main thread, ms", "To a finding, ms")
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder, noting_load(table):
        host, path = Host(build.PLAIN, Path(folder)), Path(folder) / "page.html"
        traces, rubato = Traces(host), Rubato(host)
        generate(f"{folder}/busy", EVENTS, CPUS)
        for length in USUAL, LONG:
            seconds, peak = measure(f"rubato report {folder}/busy {plant(traces, length)} "
                                    f"--format html -o {path} --force", 1)
            with Browser() as browser:
                times = list(map(min, zip(*(draw(browser, path) for _ in range(RUNS)))))
            page, size, name = Page(path), path.stat().st_size / 1e6, f"Stalls of {length // MS} ms"
            findings = page.report["findings"]
            if [finding["duration"] for finding in findings] != [length] * VICTIMS:
                raise HarnessError(f"the findings are not the stalls: {findings}")
            begins = [page.origin + finding["time"] for finding in findings]
            table.add(length // MS, seconds * 1e3, peak, size, *times)
            targets.at_most(f"{name}: MB", size, 20)
            targets.at_most(f"{name}: ms until drawn", times[0], 2000)
            targets.at_most(f"{name}: detail missing within 1 ms of their ends", missing(
                rubato, page, [(time - MS, time + MS) for begin in begins
                               for time in (begin, begin + length)]), 0)
            if length == USUAL:
                targets.at_most(f"{name}: detail missing in all that a click shows", missing(
                    rubato, page, [(begin - length // 2, begin + length * 3 // 2)
                                   for begin in begins]), 0)
    yield table
    yield targets
