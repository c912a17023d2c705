# SPDX-License-Identifier: MIT
"""`rubato sql` on a generated trace of syscalls and scheduling on 4 CPUs, natively.

Time is CPU time, opening included, with the files in the page cache. Rubato's figures are the best
of three runs. The peer exports CSV, loads it into sqlite3 and runs the first query there.
"""
import json
import shlex
import tempfile

from benchmarks.reader import EVENTS, generate, measure
from benchmarks.search import shell
from harness import HarnessError, build
from harness.process import install_packages
from harness.table import Table, Targets

RUNS = 3
JSON = " --format json"
GROUPED = "SELECT comm, event, count(*) FROM events GROUP BY comm, event"
QUERIES = {
    "By comm and event": GROUPED,
    "By cpu, with each row's time": "SELECT cpu, max(time) FROM events GROUP BY cpu",
    "By millisecond, which SQLite sorts": "SELECT time / 1000000, count(*) FROM events GROUP BY 1",
    "One event by comm, with a sum": "SELECT comm, sum(count) FROM sys_enter_read GROUP BY comm",
    "Syscalls' spans, with a percentile":
        "SELECT syscall, percentile(duration, 99) FROM span_syscall GROUP BY syscall",
    "Waits by cause": "SELECT cause, sum(duration) FROM waits GROUP BY cause",
    "A join of wakeups with switches":
        "SELECT count(*) FROM sched_waking w JOIN sched_switch s "
        "ON s.next_pid = w.field_pid AND s.time BETWEEN w.time AND w.time + 10000",
}
WINDOWED = {
    "Counting one event": "SELECT count(*) FROM sched_switch WHERE {}",
    "One task's rows": "SELECT * FROM sched_switch WHERE {} AND tid = 1003",
    "One event by comm": "SELECT comm, sum(count) FROM sys_enter_read WHERE {} GROUP BY comm",
    "All events by comm": "SELECT comm, count(*) FROM events WHERE {} GROUP BY comm",
}


def ask(trace, query):
    return f"rubato sql {trace} {shlex.quote(query)}"


def whole(folder, trace, targets):
    table = Table("SQL over 10 million events", "Query", "ms", "Peak MiB")
    figures = {query: measure(ask(trace, query), RUNS) for query in QUERIES.values()}
    for name, query in QUERIES.items():
        table.add(name, figures[query][0] * 1e3, figures[query][1])
    script = (f"cd {folder}; rubato print {trace} --format csv >e.csv && sqlite3 -list e.db "
              f"'.import --csv e.csv events' '{GROUPED}' >rows; rm e.csv e.db")
    seconds, peak = measure(f"sh -c {shlex.quote(script)}", 1)
    table.add("By comm and event, through CSV and sqlite3", seconds * 1e3, peak)
    rows = json.loads(shell(ask(trace, GROUPED) + JSON))
    if ["|".join(map(str, row.values())) for row in rows] != shell(f"cat {folder}/rows").split():
        raise HarnessError("sqlite3 has other rows")
    targets.at_least("GROUP BY, times the speed of CSV and sqlite3",
                     seconds / figures[GROUPED][0], 10)
    targets.at_most("Peak MiB", max(peak for _, peak in figures.values()), 128)
    return table


def window(trace, targets):
    """Each CPU has a million events a second. The target is for a second that has a million."""
    table = Table("One second of 100 million events", "Query", "Events in it", "ms", "Peak MiB")
    for cpus in 1, 4:
        generate(trace, 10 * EVENTS, cpus)
        [ends] = json.loads(shell(ask(trace, "SELECT trace_start(), trace_end()") + JSON))
        middle = sum(ends.values()) // 2
        second = f"time BETWEEN {middle} AND {middle + 10**9}"
        events = int(shell(ask(trace, f"SELECT count(*) FROM events WHERE {second}")).split()[-1])
        for name, query in WINDOWED.items():
            seconds, peak = measure(ask(trace, query.format(second)), RUNS)
            table.add(name, events, seconds * 1e3, peak)
            if cpus == 1:
                targets.at_most(f"ms for one second: {name.lower()}", seconds * 1e3, 200)
    return table


def run(options):
    install_packages("sql-peers")
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        trace = f"{folder}/trace"
        generate(trace, EVENTS, 4)
        yield whole(folder, trace, targets)
        yield window(trace, targets)
    yield targets
