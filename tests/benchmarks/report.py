# SPDX-License-Identifier: MIT
"""Findings and all views of a generated trace, natively, beside babeltrace2 counting its events.

The trace has syscalls and scheduling: 40 tasks and 40 paths on 4 CPUs. Time is CPU time, user and
system. Rubato's figures are the best of three runs.
"""
import tempfile

from benchmarks.reader import EVENTS, generate, measure
from harness import build
from harness.table import Table, Targets

ALL_VIEWS = "rubato report --view all"
COUNTING = "babeltrace2 -o dummy"


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    table = Table("Reports", "Command", "Events", "ms", "ns per event", "Peak MiB")

    def add(command, events, runs):
        seconds, peak = measure(f"{command} {trace}", runs)
        table.add(command, events, seconds * 1e3, seconds * 1e9 / events, peak)
        return seconds, peak

    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        trace = f"{folder}/trace"
        generate(trace, EVENTS, 4)
        ours, peak = add(ALL_VIEWS, EVENTS, 3)
        add("rubato report --around 'span:syscall && duration > 3us'", EVENTS, 3)
        theirs, _ = add(COUNTING, EVENTS, 1)
        generate(trace, 10 * EVENTS, 4)
        _, later_peak = add(ALL_VIEWS, 10 * EVENTS, 1)
    yield table
    targets = Targets()
    targets.at_least("All views, times babeltrace2's speed with no output", theirs / ours, 1)
    targets.at_most("MiB more at ten times the events", later_peak - peak, 1)
    yield targets
