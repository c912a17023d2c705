# SPDX-License-Identifier: MIT
"""What a program's span costs, beside a log message and a write to trace_marker.

Instructions are counted in a guest whose clock counts them, under a real `rubato record`. CPU time
is measured natively, where the same gatherer runs without the kernel's events, and so with no
trace_marker. Both are the program's own thread's, its system calls included.
"""
import re
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, HarnessError, build, kernel, process
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.table import Table, Targets

ROUNDS = 5
NATIVE_EVENTS, GUEST_EVENTS = 1_000_000, 200_000
RECORD = "rubato record -e sched_process_exit -o /tmp/trace --force --"
MESSAGE, MARKER = "A log message with two integers", "A write to trace_marker"
BEGIN, END, OFF = "A span's beginning", "A span's end", "A beginning or end, nothing recording"
# The mode, and where the events go.
CASES = {
    MESSAGE: ("message", "log"),
    BEGIN: ("begin", "recorder"),
    END: ("end", "recorder"),
    "A beginning whose name is no literal": ("named", "recorder"),
    "A counter": ("counter", "recorder"),
    f"{BEGIN}, into a log": ("begin", "log"),
    f"{END}, into a log": ("end", "log"),
    "One whose name is no literal, into a log": ("named", "log"),
    OFF: ("span", None),
}


def compile_program():
    library = build.PLAIN.path / "common/log"
    process.run("gcc", "-O2", f"-I{ROOT}/common/log/include",
                Path(__file__).with_name("span_cost.c"), f"-L{library}", f"-Wl,-rpath,{library}",
                "-lrubato-log", "-o", BUILD / "span-cost")
    return BUILD / "span-cost"


def measure_natively(program, mode, place):
    """None if the recorder was kept from its CPU, since an event that is dropped costs less."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        command = [program, mode, NATIVE_EVENTS, *([f"{folder}/log"] if place == "log" else [])]
        if place == "recorder":
            shutil.copytree(ROOT / "tests/samples/version-2", f"{folder}/trace")
            command = [build.PLAIN.bin / "gather_into", f"{folder}/trace", 0, *command]
        cost, *counts = process.run(*command).stdout.split()
        return None if counts and int(counts[1]) else float(cost)


def measure_all_natively(program):
    rounds = [[measure_natively(program, *case) for case in CASES.values()] for _ in range(ROUNDS)]
    return {name: min((cost for cost in costs if cost is not None), default=float("inf"))
            for name, costs in zip(CASES, zip(*rounds))}


def count_in_guest(guest, program, mode, place, events=GUEST_EVENTS):
    result = guest.run(f"{RECORD if place == 'recorder' else ''} {program} {mode} {events} "
                       f"{'/tmp/log' if place == 'log' else ''}; rm -f /tmp/log", timeout=300)
    if re.search(r" [1-9]\d* lost", result.stderr):
        raise HarnessError(f"the recorder lost events: {result.stderr}")
    return float(result.stdout)


def count_recorder(guest, program):
    """Instructions of the recorder's own threads, for each event."""
    output = guest.run(f"""{RECORD} sh -c '{program} span {GUEST_EVENTS} >/dev/null
        for task in /proc/$PPID/task/*; do echo $(cat $task/comm $task/schedstat); done'""").stdout
    spent = re.findall(r"^rubato-(?:gather|keeper) (\d+)", output, re.MULTILINE)
    return sum(map(int, spent)) / (GUEST_EVENTS + 400_000)


def count_all_in_guest(options, program):
    machine = Machine(kernel=options.kernel, cpus=1, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.run("mountpoint -q /sys/kernel/tracing || mount -t tracefs - /sys/kernel/tracing")
        marker = count_in_guest(guest, program, "atrace", None, 1)
        guest.insmod("rubato")
        found = {name: count_in_guest(guest, program, *case) for name, case in CASES.items()}
        found[MARKER] = marker
        found[f"{MARKER}, recorded"] = count_in_guest(guest, program, "atrace", "recorder", 1)
        found["The recorder's own threads, for each event"] = count_recorder(guest, program)
    return found


def run(options):
    build.PLAIN.make({"rubato", "gather_into"})
    build.modules(kernel.get(options.kernel), {"rubato"})
    program = compile_program()
    timed, counted = measure_all_natively(program), count_all_in_guest(options, program)
    costs = Table("A program's spans", "Event", "Instructions", "CPU ns")
    for name, instructions in counted.items():
        costs.add(name, instructions, timed.get(name))
    targets = Targets()
    for name in BEGIN, END:
        targets.at_most(f"{name}, instructions", counted[name], counted[MESSAGE], "a message")
        targets.at_most(f"{name}, CPU ns", timed[name], timed[MESSAGE], "a message")
        targets.at_most(f"{name}, instructions", counted[name], counted[MARKER] / 20,
                        "a twentieth of trace_marker")
    targets.at_most("With nothing recording, instructions", round(counted[OFF]), 3,
                    "a load, its test and a branch")
    return costs, targets
