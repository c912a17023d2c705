# SPDX-License-Identifier: MIT
"""rubato top beside procps' top, on an idle machine, each drawing a terminal once a second.

The guest has one CPU and a clock that counts instructions, so a nanosecond that the CPU is not idle
is an instruction. That takes in the probes, the daemon, the kernel and the terminal's reader.
"""
from harness import build, kernel
from harness.daemon import Daemon
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.table import Table, Targets

SETTLING, SECONDS = 3, 6

MEASURE = f"""
import fcntl, glob, os, pty, re, struct, subprocess, sys, termios, time

def spent():
    timers = open("/proc/timer_list").read()
    now, *asleep = map(int, re.findall(r"(?:now at|_sleeptime *:) (\\d+)", timers))
    return now - sum(asleep)

master, terminal = pty.openpty()
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
reader = subprocess.Popen("cat", stdin=master, stdout=open("/tmp/screen", "w"))
program = subprocess.Popen(sys.argv[2:], stdin=terminal, stdout=terminal,
                           env={{**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"}})
# The clock runs on while a program is read from the host's folders.
while sys.argv[1].encode() not in open("/tmp/screen", "rb").read():
    assert program.poll() is None, open("/tmp/screen").read()
    time.sleep(0.2)
time.sleep({SETTLING}.5)
before = spent()
time.sleep({SECONDS})
after = spent()
assert program.poll() is None
print((after - before) // {SECONDS}, len(glob.glob("/proc/[0-9]*")))
program.terminate(); program.wait(); reader.terminate()
"""


def measure(guest, command, shows=""):
    """Instructions a second, and the number of processes."""
    output = guest.run(f"python3 /tmp/measure.py '{shows}' {command}", timeout=600).stdout
    return tuple(map(int, output.split()))


def run(options):
    names = {"rubato", "rubatod"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    machine = Machine(kernel=options.kernel, cpus=1, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.insmod("rubato")
        guest.run(f"cat >/tmp/measure.py <<'END'\n{MEASURE}\nEND")
        idle, _ = measure(guest, "sleep infinity")
        peer, processes = measure(guest, "top -d 1", "PID")
        own, _ = measure(guest, "rubato top", "events/s")
        with Daemon(guest):
            guest.run("rubato start flight --mode overwrite")
            recorder, _ = measure(guest, "sleep infinity")
            following, _ = measure(guest, "rubato top", "flight")
    table = Table(f"An idle machine with {processes} processes", "Command", "Instructions a second")
    table.add("top -d 1", peer - idle)
    table.add("rubato top, recording by itself", own - idle)
    table.add("rubato top, on a flight recorder", following - recorder)
    targets = Targets()
    targets.at_most("Recording by itself", own - idle, peer - idle, "top -d 1")
    targets.at_most("On a flight recorder", following - recorder, peer - idle, "top -d 1")
    yield from (table, targets)
