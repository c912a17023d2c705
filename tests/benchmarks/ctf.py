# SPDX-License-Identifier: MIT
"""Reports on LTTng's CTF and on ftrace's text, conversion included, natively.

Both are recorded in a guest: the syscalls and scheduling of two programs that pass bytes through a
pipe. Time is CPU time, as in the suite `reader`, and the best of three runs.
"""
from harness import build, lttng
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.process import install_packages, progress
from harness.table import Table, Targets

from .reader import measure
from .search import shell

# The library maps up to 8 MiB of each stream, so even the small trace's are longer than that.
SIZES = {"small": 100_000, "large": 1_000_000}
LOAD = "dd if=/dev/zero bs=1 count={count} | dd of=/dev/null bs=1"
RECORD = f"""
lttng create {{name}} -o /tmp/ctf; lttng enable-channel -k c --subbuf-size 1M --num-subbuf 32
lttng enable-event -k -c c --syscall --all; lttng enable-event -k -c c 'sched_*'
lttng start; {LOAD}; lttng destroy; mv /tmp/ctf {{name}}
trace-cmd record -o /tmp/trace.dat -b 20000 -e sched -e syscalls \\
    sh -c '{LOAD.replace("count}", "tenth}")}'
mv /tmp/trace.dat {{name}}.dat
"""
COUNTER = "babeltrace2 {} -c sink.utils.counter -p step=+0"


def record(folder):
    install_packages("wide-peers")
    lttng.modules("6.1")
    with Guest(Machine(kernel="6.1"), folder) as guest:
        lttng.start_daemon(guest)
        for name, count in SIZES.items():
            progress(f"recording {name}")
            guest.run(RECORD.format(name=name, count=count, tenth=count // 10), timeout=900)
    for name in SIZES:
        shell(f"trace-cmd report {folder}/{name}.dat >{folder}/{name}.txt")


def compare(folder):
    table = Table("Reporting on other tracers' files", "Trace", "Events", "rubato report, ms",
                  "Peak MiB", "babeltrace2 counting, ms", "Peak MiB")
    targets = Targets()
    for kind, suffix in (("CTF", ""), ("text", ".txt")):
        peaks = {}
        for name in SIZES:
            trace = f"{folder}/{name}{suffix}"
            ours, peaks[name] = measure(f"rubato report {trace}", 3)
            peer = ["", ""]
            if kind == "CTF":
                theirs, their_peak = measure(COUNTER.format(trace), 3)
                peer = [theirs * 1e3, their_peak]
                targets.at_most(f"report on {name} CTF, times babeltrace2's", ours / theirs, 1.5)
            table.add(f"{kind}, {name}", int(shell(f"rubato print --count {trace}")), ours * 1e3,
                      peaks[name], *peer)
        targets.at_most(f"MiB more at ten times the {kind}", peaks["large"] - peaks["small"], 1)
    return table, targets


def run(options):
    build.PLAIN.make({"rubato"})
    with shared_folder() as folder:
        record(folder)
        yield from compare(folder)
