# SPDX-License-Identifier: MIT
"""What the set `explain` adds to programs, beside trace-cmd with the same tracepoints.

It measures as the events suite does, so the drain, unwinding and naming are included. Each program
runs twice in one trace, a second apart: the second run finds most functions and rules known.
trace-cmd takes no samples and no stacks, and its raw_syscalls have no paths.
"""
import re

from benchmarks._wide_rows import BUILD
from benchmarks.events import EXT4_IN_MEMORY, POSTMARK, Load, open_lab, postmark_setup
from harness import build
from harness.table import Table, Targets

SET_UP = f"""{EXT4_IN_MEMORY}
    {postmark_setup(1000, 5000)}
    mkdir /tmp/build; cp {build.TESTS}/programs/*.c /tmp/build; {BUILD}"""
PROGRAMS = {"PostMark": POSTMARK.command, "A build": BUILD}
STACKS = {"rubato:sample", "rubato:wait_stack", "rubato:waker_stack"}

PEER = "trace-cmd record, explain's tracepoints"
ALIKE = "Rubato, the same tracepoints"
FIRST = "Rubato, explain, the first run"
SECOND = "Rubato, explain, the second run"


def record(lab, events, *commands):
    """The instructions of each command, and the events that were lost."""
    result = lab.guest.run(f"""
        rubato record -e '{events}' -o /tmp/trace -- sh -ec '{"; sync; sleep 1; ".join(commands)}'
        rm -r /tmp/trace; sync""", timeout=600)
    lost = int(re.search(r"(\d+) lost", result.stderr)[1])
    return [(int(busy), lost) for busy in re.findall(r"^busy (\d+)", result.stdout, re.MULTILINE)]


def measure(lab, load, events):
    """The untraced instructions, and by row the traced ones with the events that were lost."""
    named = [event for event in events if not event.startswith("syscalls:")]
    tracepoints = [event for event in named if not event.startswith("rubato:")]
    untraced = lab.untraced(load).instructions
    lab.guest.run("sync")  # or one run's write-back is charged to the next
    peer = lab.trace_cmd(load, " ".join(f"-e {event}" for event in tracepoints))
    lab.guest.run("sync")
    alike, = record(lab, ",".join(["syscalls", *sorted(set(named) - STACKS)]), load.command)
    first, second = record(lab, "explain", load.command, load.command)
    return untraced, {PEER: (peer.instructions, peer.lost), ALIKE: alike, FIRST: first,
                      SECOND: second}


def run(options):
    with open_lab(options.kernel, {"rubato", "load"}) as lab:
        lab.guest.insmod("rubato")
        lab.guest.run(f"{SET_UP}; sync", timeout=600)
        listed = lab.guest.run("rubato list explain --format json").json()["events"]
        events = [event["name"] for event in listed if event["kind"] != "always"]
        results = {name: measure(lab, Load(name, command), events)
                   for name, command in PROGRAMS.items()}

    cost = Table(f"Instructions added, on Linux {lab.guest.kernel.release}", "", "Millions", "%",
                 "Events lost")
    targets = Targets()
    for name, (untraced, rows) in results.items():
        added = {row: 100 * (total / untraced - 1) for row, (total, _) in rows.items()}
        for row, (total, lost) in rows.items():
            cost.add(f"{name} ({untraced / 1e6:.0f} M): {row}", (total - untraced) / 1e6,
                     added[row], lost)
            if row != PEER:
                targets.at_most(f"{name}: {row}, %", added[row], added[PEER] / 2,
                                "1/2 of trace-cmd")
        targets.at_most(f"{name}: events lost with explain", rows[FIRST][1], 0)
    yield from (cost, targets)
