# SPDX-License-Identifier: MIT
"""Builds Rubato, traces a small build with a planted stall in a throwaway QEMU guest, and reports.

The trace and its report are left in the current folder. Nothing is loaded into this machine's
kernel.
"""
import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import HarnessError, build, kernel, stale_code
from .channel import GuestLost
from .guest import Guest, shared_folder
from .machine import KERNELS, Machine
from .native import Host, Rubato
from .process import progress

FINDINGS = 3
STORY = """
The guest will compile a small program, while a "player" wakes 50 times a second on CPU 0.
Before the link, a real-time "hog" takes that CPU for a while. The guest's CPUs are emulated,
so they are slow, and their frequencies come from a test driver."""

# The first make brings the compiler into the guest's memory, from the host's slow shared folder.
SETUP = r"""
modprobe cpufreq_ondemand
echo ondemand | tee /sys/devices/system/cpu/cpufreq/policy*/scaling_governor
mkdir /tmp/hello && cd /tmp/hello
echo 'void greet(void); int main(void) { greet(); }' >hello.c
echo 'int puts(const char *); void greet(void) { puts("Hello from the guest"); }' >greet.c
printf 'CC = gcc\nrun: hello\n\t./hello\nhello: hello.o greet.o\n' >Makefile
make -j2 && rm hello *.o

mkfifo silence start
cp /bin/bash player
cp /bin/bash hog
cat >demo <<'EOF'
rubato mark --begin build
make -j2 hello.o greet.o
echo >start
make
rubato mark --end build
EOF
"""

CAST = r"""
taskset -c 0 ./player -c 'while :; do read -t 0.02 <>silence; done' &>/dev/null &
taskset -c 0 chrt -f 50 ./hog -c 'read <start; end=$((${EPOCHREALTIME/.} + 400000))
    while ((${EPOCHREALTIME/.} < end)); do :; done' &>/dev/null &
"""


def perform(guest, trace):
    guest.insmod("rubato")
    guest.insmod("test_cpufreq")
    guest.run(SETUP, timeout=600)
    command = f"rubato record -e default,syscalls --profile 99 -o {trace} -- bash demo"
    print(f"{STORY}\n\nguest# {command}", flush=True)
    job = guest.run(f"cd /tmp/hello; {CAST} {command} 2>&1; kill %1; cp -r {trace} "
                    + shlex.quote(str(guest.share)), timeout=600)
    print(job.stdout, end="")
    if trouble := guest.take_trouble():
        raise HarnessError(f"the guest's kernel reported trouble:\n{trouble}")
    shutil.copytree(guest.share / trace, trace)


def record(series, trace):
    progress("building Rubato")
    build.PLAIN.make({"rubato"})
    build.modules(kernel.get(series), {"rubato", "test_cpufreq"})
    for left in reversed(range(stale_code.TRIES)):
        progress(f"starting a guest with Linux {series}")
        with shared_folder() as share, Guest(Machine(kernel=series), share) as guest:
            try:
                return perform(guest, trace)
            except GuestLost:
                if not left or not guest.emulator_fault():
                    raise
        progress("QEMU ran a stale breakpoint, which is a fault of its own")


def report(trace):
    rubato, page = Rubato(Host(build.PLAIN, Path.cwd())), trace.with_suffix(".html")
    rubato("report", trace, "-o", page)
    command = ["report", str(trace), "--view", "findings", "--top", str(FINDINGS)]
    print(f"\n$ rubato {shlex.join(command)}", flush=True)
    subprocess.run([build.PLAIN.bin / "rubato", *command], check=True)  # fitted to the terminal
    print(f"\nTo run such commands yourself: export PATH={shlex.quote(str(build.PLAIN.bin))}:$PATH")
    print(f"The whole report with its timeline, for a browser: {page.resolve()}")


def main():
    parser = argparse.ArgumentParser(prog="contrib/try", description=__doc__)
    parser.add_argument("-k", "--kernel", choices=KERNELS, default=KERNELS[0])
    series = parser.parse_args().kernel
    if not os.access(".", os.W_OK):
        raise HarnessError("the trace goes in the current folder: change to a writable one")
    trace = Path(time.strftime("rubato-%Y%m%d-%H%M%S"))
    record(series, trace)
    report(trace)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"try: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
