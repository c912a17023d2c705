# SPDX-License-Identifier: MIT
"""rubatod: starting and stopping beside trace-cmd, the delay of --follow, and its own memory.

The guest has one CPU and a clock that counts instructions, so its time is instructions and waits.
Traces go to tmpfs.
"""
import json
import re
from contextlib import contextmanager
from statistics import median

from harness import HarnessError, build, kernel
from harness.daemon import Daemon
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.table import Table, Targets

RUNS = 3
MARKS = 50
ROTATIONS, CYCLES = 10_000, 1_000
GROWTH_KIB = 64  # from the first tenth to the end, which is what "flat" allows
CYCLED = {"buffer": ["64K"], "keep-size": ["256K"], "rotate-every": ["1h"]}
TRACEFS = "/sys/kernel/tracing"
BOOT_DATE = "from time import *; print(-clock_gettime(CLOCK_BOOTTIME) + time())"

FOLLOW = f"""
    rubato start t -o /tmp/out
    rubato print --follow t -e mark | while read -r line; do
        echo delay ${{line##*=}} $EPOCHREALTIME
    done &
    sleep 1
    for _ in {{1..{MARKS}}}; do
        echo $EPOCHREALTIME >/dev/rubato; sleep 0.0$((RANDOM % 90 + 10))
    done
    sleep 1; rubato stop t; wait; rm -r /tmp/out"""

# One client for all the calls, since starting a program costs more than a rotation.
CALLER = """
import json, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect("/run/rubato/control")
for call in json.loads(sys.argv[2]) * int(sys.argv[1]):
    link.sendall(json.dumps(call).encode() + bytes(1))
    reply = link.recv(1 << 20)
    if "error" in json.loads(reply[:-1]):
        sys.exit(reply)
"""


def time_once(guest, booted, start, stop, first_event):
    """Milliseconds to the first event, until `start` returns, and until `stop` does."""
    output = guest.run(f"""
        a=$EPOCHREALTIME; {start} >&2; b=$EPOCHREALTIME; sleep 0.2
        c=$EPOCHREALTIME; {{ {stop}; }} >&2; d=$EPOCHREALTIME
        echo $a $b $c $d; set +o pipefail; {first_event}; rm -r /tmp/out""", timeout=900).stdout
    a, b, c, d, first = map(float, re.findall(r"\d+\.\d{6,}", output)[:5])
    return [1000 * seconds for seconds in (booted + first - a, b - a, d - c)]


def time_both(guest):
    default = guest.run("rubato list default --format json").stdout
    present = guest.run(f"cat {TRACEFS}/available_events").stdout.split()
    events = " ".join(f"-e {event}" for event in present if f'"{event}"' in default)
    if "sched_switch" not in events:
        raise HarnessError(f"the default events are not in:\n{default}")
    commands = {
        "rubato start, stop": ("rubato start t -o /tmp/out", "rubato stop t",
                               "rubato print /tmp/out | head -n 1"),
        "trace-cmd start, stop and extract": (
            f"trace-cmd start -C mono {events}", "trace-cmd stop; trace-cmd extract -o /tmp/out",
            "trace-cmd reset; trace-cmd report -N /tmp/out | grep -m 1 -F '[000]'"),
    }
    booted = float(guest.run(f"python3 -ISc '{BOOT_DATE}'").stdout)
    runs = {name: [time_once(guest, booted, *lines) for _ in range(RUNS)]
            for name, lines in commands.items()}
    return {name: list(map(median, zip(*rows))) for name, rows in runs.items()}


def follow_delays(guest):
    found = re.findall(r'^delay "?([\d.]+)"? (\S+)', guest.run(FOLLOW, timeout=900).stdout, re.M)
    if len(found) != MARKS:
        raise HarnessError(f"--follow showed {len(found)} of {MARKS} marks")
    return [1000 * (float(shown) - float(written)) for written, shown in found]


def footprint(daemon):
    """Resident KiB without the buffers, the part that no file backs, and descriptors."""
    process = f"/proc/{daemon.job.pid}"
    output = daemon.guest.run(f"sleep 0.1; cat {process}/smaps; ls {process}/fd | wc -l").stdout
    own = [mapping for mapping in re.split(r"^VmFlags:.*$", output, flags=re.M)
           if "rubato-ring" not in mapping]
    return [*(sum(map(int, re.findall(rf"^{key}: +(\d+)", "".join(own), re.M)))
              for key in ("Rss", "Anonymous")), int(output.split()[-1])]


def wear(daemon, times, calls):
    messages = json.dumps([{"method": f"io.rubato.Control.{method}", "parameters": parameters}
                           for method, parameters in calls])
    daemon.guest.run(f"python3 -ISc '{CALLER}' {times} '{messages}'", timeout=3000)
    return footprint(daemon)


def speed(daemon, targets):
    times, delays = time_both(daemon.guest), follow_delays(daemon.guest)
    control = Table("Milliseconds at one instruction a nanosecond, with the default events", "",
                    "To the first event", "Until start returns", "Stop, to data on disk")
    for name, row in times.items():
        control.add(name, *row)
    ours, theirs = times.values()
    targets.at_most("start to first event, ms", ours[0], theirs[0], "trace-cmd")
    targets.at_most("stop to data on disk, ms", ours[2], theirs[2], "trace-cmd")
    following = Table("Milliseconds from a mark to its line", "", "Median", "Worst")
    following.add("print --follow", median(delays), max(delays))
    targets.at_most("--follow delay, worst, ms", max(delays), 200)
    return control, following


def memory(daemon, targets, name, times, *calls):
    daemon.guest.run("rubato start t --rotate-every 1h --keep-size 256K")
    early, late = (wear(daemon, count, calls) for count in (times // 10, times - times // 10))
    table = Table("rubatod with one trace of the default events, buffers apart", "After",
                  "Resident KiB", "Of which its own data", "Descriptors")
    table.add(f"{times // 10:,} {name}", *early)
    table.add(f"{times:,} {name}", *late)
    targets.at_most(f"Memory after the {name}, KiB", late[0], 8 << 10)
    targets.at_most(f"Growth over the {name}, KiB", late[1] - early[1], GROWTH_KIB)
    targets.at_most(f"Descriptors gained over the {name}", late[2] - early[2], 0)
    return table


@contextmanager
def new_daemon(options):
    machine = Machine(kernel=options.kernel, cpus=1, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.insmod("rubato")
        with Daemon(guest) as daemon:
            yield daemon
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")


def run(options):
    names = {"rubato", "rubatod"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    targets, divisor = Targets(), 10 if options.quick else 1
    with new_daemon(options) as daemon:
        yield from speed(daemon, targets)
    with new_daemon(options) as daemon:
        yield memory(daemon, targets, "rotations", ROTATIONS // divisor, ("Rotate", {"name": "t"}))
    with new_daemon(options) as daemon:
        yield memory(daemon, targets, "start and stop cycles", CYCLES // divisor,
                     ("Start", {"name": "u", "options": CYCLED}), ("Stop", {"name": "u"}))
    yield targets
