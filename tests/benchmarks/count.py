# SPDX-License-Identifier: MIT
"""`rubato count`: on a stored trace beside `print | awk`, and live beside bpftrace.

The stored trace is generated, and read natively from the page cache. Live figures come from the
guest of events.py, whose clock counts instructions. --quick leaves the guest out.
"""
import json
import re
import tempfile
import time

from benchmarks.events import open_lab
from benchmarks.reader import EVENTS, generate, measure
from benchmarks.search import shell
from harness import HarnessError, build
from harness.process import install_packages, progress
from harness.table import Table, Targets

QUESTIONS = ("--by comm,event", "--by comm,fd", "--by prev_comm,next_comm",
             "--by comm,event --of ret")
AWK = "awk '{ n[$3 FS $5]++ } END { for (key in n) print key, n[key] }'"
FEW, MANY = 100_000, 1_100_000
RUBATO = "rubato count --live -e sys_enter_getppid --by comm"
PROBE = "tracepoint:syscalls:sys_enter_getppid { @[comm] = count(); }"


def elapsed(command, runs):
    def once():
        start = time.monotonic()
        shell(f"{command} >/dev/null 2>&1")
        return time.monotonic() - start
    return min(once() for _ in range(runs))


def stored(trace, targets):
    table = Table("Counting 10 million stored events", "Command", "ms", "CPU ms", "Peak MiB")
    generate(trace, EVENTS, 4)
    peaks = {}
    for question in QUESTIONS:
        command = f"rubato count {trace} -j 2 {question}"
        seconds, (cpu, peaks[question]) = elapsed(command, 7), measure(command, 7)
        table.add(f"count {question}", seconds * 1e3, cpu * 1e3, peaks[question])
        targets.at_most(f"ms for {question}", seconds * 1e3, 300)
    script = f"{trace}.sh"
    with open(script, "w") as file:
        print(f"rubato print {trace} | {AWK}", file=file)
    cpu, peak = measure(f"sh {script}", 1)
    table.add("print | awk, by name and event", elapsed(f"sh {script}", 1) * 1e3, cpu * 1e3, peak)
    generate(trace, 10 * EVENTS, 4)
    _, peak = measure(f"rubato count {trace} -j 2 {QUESTIONS[1]}", 1)
    targets.at_most("MiB more at ten times the events", peak - peaks[QUESTIONS[1]], 2)
    return table


def untraced(calls):
    return f"load syscall {calls}", None


def with_rubato(calls):
    return (f"{RUBATO} --format json -- load syscall {calls} >/tmp/answer",
            lambda text: sum(row["count"] for row in json.loads(text) if row["comm"] == "load"))


def with_bpftrace(calls):
    return (f"bpftrace -e '{PROBE}' -c \"$(which load) syscall {calls}\" >/tmp/answer",
            lambda text: int(re.search(r"@\[load\]: (\d+)", text)[1]))


def instructions(lab, way, calls):
    """Of all tasks, from before the tracer starts until it has answered."""
    command, counted = way(calls)
    (lab.guest.dir / "script").write_text(command)
    sample, _ = lab.measure("load run bash script")
    if counted and counted(lab.guest.run("cat /tmp/answer").stdout) != calls:
        raise HarnessError(f"this did not count {calls} calls: {command}")
    return sample.instructions


def first_result_ms(lab, command):
    """Both print every 100 ms. A shell calls getppid as it starts."""
    output = lab.guest.run(f"""
        while :; do sh -c :; sleep 0.05; done >/dev/null 2>&1 &
        caller=$!
        start=$(date +%s%N)
        exec 3< <(exec {command})
        tracer=$!
        grep -m 1 -q sh <&3
        echo $(($(date +%s%N) - start))
        kill $caller $tracer; wait $tracer || true""", timeout=600).stdout
    return int(output) / 1e6


def live(series, targets):
    install_packages("count-peers")
    with open_lab(series, {"rubato", "load"}) as lab:
        lab.guest.insmod("rubato")
        each = {}
        for way in untraced, with_rubato, with_bpftrace:
            progress(way.__name__)
            few, many = (instructions(lab, way, calls) for calls in (FEW, MANY))
            each[way] = (many - few) / (MANY - FEW)
        first = [first_result_ms(lab, command) for command in (
            f"{RUBATO} --every 100ms",
            f"bpftrace -q -B line -e '{PROBE} interval:ms:100 {{ print(@); }}'")]
    ours, theirs = (each[way] - each[untraced] for way in (with_rubato, with_bpftrace))
    table = Table(f"Counting a syscall by comm, live, on Linux {lab.guest.kernel.release}", "",
                  "Instructions added for an event", "ms to the first result")
    table.add("rubato count --live", ours, first[0])
    table.add("bpftrace", theirs, first[1])
    targets.at_most("Instructions for a live event", ours, theirs / 4, "1/4 of bpftrace")
    targets.at_most("ms to the first result", first[0], first[1], "bpftrace")
    return table


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        yield stored(f"{folder}/trace", targets)
    if not options.quick:
        yield live(options.kernel, targets)
    yield targets
