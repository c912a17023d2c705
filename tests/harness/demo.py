# SPDX-License-Identifier: MIT
"""Builds Rubato, traces a small parallel make in a throwaway QEMU guest, and shows the trace.

The trace is left in the current folder. Nothing is loaded into this machine's kernel.
"""
import argparse
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

from . import HarnessError, build, kernel
from .guest import Guest, shared_folder
from .machine import KERNELS, Machine
from .native import Host, Rubato
from .process import progress

FIRST_EVENTS = 20

WORKLOAD = r"""
mkdir /tmp/hello && cd /tmp/hello
echo 'void greet(void); int main(void) { greet(); }' >hello.c
echo 'int puts(const char *); void greet(void) { puts("Hello from the guest"); }' >greet.c
printf 'run: hello\n\t./hello\nhello: hello.o greet.o\n' >Makefile
"""


def record(series, trace):
    progress("building Rubato")
    build.PLAIN.make({"rubato"})
    build.module(kernel.get(series), "rubato")
    progress(f"starting a guest with Linux {series}")
    with shared_folder() as share, Guest(Machine(kernel=series), share) as guest:
        guest.insmod("rubato")
        guest.run(WORKLOAD)
        command = f"rubato record -e 'default,syscalls:*' -o {trace.name} -- make -j2 CC=gcc"
        print(f"\nguest# {command}", flush=True)
        job = guest.run(f"cd /tmp/hello; {command} 2>&1; cp -r {trace.name} "
                        + shlex.quote(str(share)), timeout=600)
        print(job.stdout, end="")
        if trouble := guest.take_trouble():
            raise HarnessError(f"the guest's kernel reported trouble:\n{trouble}")
        shutil.copytree(share / trace.name, trace)


def show(trace):
    rubato = Rubato(Host(build.PLAIN, Path.cwd()))
    print(f"\n$ rubato info {trace}\n{rubato('info', trace).stdout}")
    print(f"$ rubato print {trace} | head -n {FIRST_EVENTS}")
    print(*rubato("print", trace).stdout.split("\n")[:FIRST_EVENTS], sep="\n")
    print(f"\nTo see the rest: {shlex.quote(str(build.PLAIN.bin / 'rubato'))} print {trace} | less")


def main():
    parser = argparse.ArgumentParser(prog="contrib/try", description=__doc__)
    parser.add_argument("-k", "--kernel", choices=KERNELS, default=KERNELS[0])
    series = parser.parse_args().kernel
    if not os.access(".", os.W_OK):
        raise HarnessError("the trace goes in the current folder: change to a writable one")
    trace = Path(time.strftime("rubato-%Y%m%d-%H%M%S"))
    record(series, trace)
    show(trace)


if __name__ == "__main__":
    try:
        main()
    except HarnessError as error:
        sys.exit(f"try: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
