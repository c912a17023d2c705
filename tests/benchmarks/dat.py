# SPDX-License-Identifier: MIT
"""Printing trace-cmd's files, conversion included, natively, beside `trace-cmd report`.

They are recorded in a guest: the syscalls, scheduling and interrupts of two programs that pass
bytes through a pipe. Time is CPU time, as in the suite `reader`, and the best of three runs.
"""
from harness import build
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.process import progress
from harness.table import Table, Targets

from .reader import measure
from .search import shell

BYTES = 20_000
FILES = {"small.dat": (BYTES, 7), "small-6.dat": (BYTES, 6), "large.dat": (10 * BYTES, 7)}
RECORD = """
trace-cmd record -o /tmp/trace.dat --file-version {version} -b 20000 -e sched -e irq -e syscalls \\
    sh -c 'dd if=/dev/zero bs=1 count={count} | dd of=/dev/null bs=1'
mv /tmp/trace.dat {name}
"""


def record(kernel, folder):
    with Guest(Machine(kernel=kernel), folder) as guest:
        for name, (count, version) in FILES.items():
            progress(f"recording {name}")
            guest.run(RECORD.format(name=name, count=count, version=version), timeout=900)


def compare(folder):
    table = Table("Printing a .dat file", "File", "Events", "trace-cmd report, ms", "Peak MiB",
                  "rubato print, ms", "Peak MiB")
    targets, peaks = Targets(), {}
    for name in FILES:
        theirs, their_peak = measure(f"trace-cmd report {folder}/{name}", 3)
        ours, peaks[name] = measure(f"rubato print {folder}/{name}", 3)
        table.add(name, int(shell(f"rubato print --count {folder}/{name}")), theirs * 1e3,
                  their_peak, ours * 1e3, peaks[name])
        targets.at_least(f"print of {name}, times trace-cmd report's speed", theirs / ours, 2)
    targets.at_most("MiB more at ten times the events", peaks["large.dat"] - peaks["small.dat"], 1)
    return table, targets


def run(options):
    build.PLAIN.make({"rubato"})
    with shared_folder() as folder:
        record(options.kernel, folder)
        yield from compare(folder)
