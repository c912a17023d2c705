# SPDX-License-Identifier: MIT
"""`rubato view` on 10 and 100 million events, in Chromium with no GPU, and beside Perfetto's UI.

Times are on the clock, from the command's start, with the browser already running and the trace in
the page cache. The first picture has what has been read so far. RUBATO_PERFETTO names a program
that opens its argument in Perfetto's UI and ends once that shows it. Its time for a tiny trace,
which is that of starting a browser, is taken off. With --quick there is only the smaller trace.
"""
import math
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.reader import EVENTS, generate
from benchmarks.search import noting_load
from harness import HarnessError, build
from harness.browser import Browser
from harness.native import Host
from harness.process import progress
from harness.table import Table, Targets
from harness.viewer import Viewer

CPUS, RUNS, HALVINGS = 4, 3, 27
WHOLE = """document.querySelector("#lanes").dataset.read === "all" """
# From a key to the end of the frame that has the server's answer.
STEP = """(async key => {
    const lanes = document.querySelector("#lanes"), start = performance.now();
    do {
        if (key === "page")
            lanes.scrollTop = lanes.scrollTop ? 0 : lanes.clientHeight;
        else if (key)
            lanes.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
        key = "";
        await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    } while (lanes.dataset.read !== "all");
    return performance.now() - start;
})"""


def steps(browser):
    """Milliseconds for each zoom, pan and scroll, down to nanoseconds and back."""
    keys = ["+", "d", "d", "page"] * HALVINGS + ["-"] * HALVINGS
    return [browser.evaluate(f"{STEP}('{key}')") for key in keys]


def visit(host, browser):
    """Seconds to the first picture, the whole timeline and the findings; and then the server."""
    browser.load("about:blank")
    start = time.monotonic()
    viewer = Viewer(host, "busy")
    try:
        browser.open(viewer.address, whole=False)
        times = [time.monotonic() - start]
        shows_progress = bool(browser.texts("#progress"))
        for condition in WHOLE, "document.querySelector('#summary').textContent":
            browser.wait_for(condition)
            times.append(time.monotonic() - start)
        if browser.complaints:
            raise HarnessError(f"the page complained: {browser.complaints}")
    except BaseException:
        viewer.__exit__()
        raise
    return times, shows_progress, viewer


def perfetto_seconds(host, program):
    def opening(trace):
        host.call("rubato", "export", trace, "--format", "perfetto", "-o", "export", "--force",
                  timeout=900)
        start = time.monotonic()
        result = host.call(program, "export", timeout=900, check=False)
        if result.status:
            progress(f"Perfetto's UI has failed on {trace}: {result.stderr}")
        return math.nan if result.status else time.monotonic() - start
    progress("Perfetto's UI")
    generate(f"{host.dir}/tiny", 1000, CPUS)
    idle = min(opening("tiny") for _ in range(2))
    return opening("busy") - idle


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    table = Table("rubato view", "Events", "First picture, ms", "Whole timeline, ms",
                  "Findings, ms", "A step, median ms", "Slowest, ms", "Peak MiB")
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder, noting_load(table):
        host = Host(build.PLAIN, Path(folder))
        for events, limit in [(EVENTS, 1000), (10 * EVENTS, 5000)][:1 if options.quick else 2]:
            name, runs = f"{events // 10**6} million", []
            generate(f"{folder}/busy", events, CPUS)
            with Browser() as browser:
                for left in reversed(range(RUNS if events == EVENTS else 1)):
                    progress(f"{name} events")
                    times, shows_progress, viewer = visit(host, browser)
                    runs.append([1e3 * each for each in times])
                    with viewer:
                        moves = [] if left else steps(browser)
                        peak = viewer.peak_mib()
            first, whole, found = map(min, zip(*runs))
            table.add(name, first, whole, found, statistics.median(moves), max(moves), peak)
            targets.at_most(f"{name}: ms to the first picture", first, limit)
            targets.at_most(f"{name}: ms for the slowest zoom or pan", max(moves), 100)
            if events > EVENTS:
                targets.at_least(f"{name}: progress is shown", int(shows_progress), 1)
                targets.at_most(f"{name}: the server's MiB", peak, 512)
            elif program := os.environ.get("RUBATO_PERFETTO"):
                peer = 1e3 * perfetto_seconds(host, program)
                table.add(f"{name}, Perfetto's UI", peer, peer, None, None, None, None)
                targets.at_least("Times as fast as Perfetto's UI, to the first picture",
                                 peer / first, 10)
                targets.at_least("The same, to the whole timeline", peer / whole, 10)
    yield table
    yield targets
