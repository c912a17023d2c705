# SPDX-License-Identifier: MIT
"""The memory of reports on many forks and many paths, each also at ten times the size.

The traces are generated. A report has to keep each living task, and `--view files` a sum for each
path, so those two targets grow with the load. The others do not.
"""
import tempfile

from benchmarks.report import MILLION, Loads
from harness import build
from harness.table import Targets


def forks(loads, targets):
    for scale in 1, 10:
        count = 1000 * scale
        for load, fate, limit in ("forks", "end", 32), ("stayers", "stay", 32 * scale):
            for held in 1, 60_000:
                loads.generate(f"{count:,} children that {fate}, of a parent with {held:,} open",
                               2 * held + 10 * count, 1, f"{load}={held}")
                targets.at_most(f"MiB for {loads.title}", loads.run(runs=1)[1], limit)


def paths(loads, targets):
    for scale in 1, 10:
        loads.generate(f"{scale * MILLION:,} paths", 5 * scale * MILLION, 1, "paths")
        targets.at_most(f"MiB for {loads.title}", loads.run(runs=1)[1], 256 * scale)
        for view in "cpu", "findings":
            targets.at_most(f"The same, for --view {view} alone",
                            loads.run(f"rubato report --view {view}", 1)[1], 16)


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        loads = Loads(f"{folder}/trace")
        for suite in forks, paths:
            suite(loads, targets)
    yield loads.table
    yield targets
