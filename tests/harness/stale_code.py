# SPDX-License-Identifier: MIT
"""Tells one fault of the emulator from faults of the kernel.

Linux patches its running code by way of a breakpoint. With a thread for each CPU, QEMU (7.2, 10.0
and 11.1 alike) can go on running that breakpoint after it has left memory. Linux 6.12 then oopses,
and 6.1 tries the instruction again for ever. Either counts only if it is the guest's first trouble,
and the byte in memory is no breakpoint.
"""
import re
import tempfile
import time
from collections import Counter

from .channel import GuestLost

TRIES = 8  # a new guest has all its code to translate, so one fault makes another likely

OOPS = re.compile(r"([\w ]+): [0-9a-f]+ \[#\d+\]")
# The byte before the address that an oops or one of its frames gives.
BYTE_BEFORE = re.compile(r"Code: (?:(?:[0-9a-f]{2} )*([0-9a-f]{2}) <|Unable .* 0xffff)")
# What the kernel itself says of a CPU in the loop.
SYMPTOM_OF_LOOP = re.compile(r".*(soft lockup|detected (expedited )?stall)")

# A run too long to repeat keeps Linux from patching. Hotplug flips a static key for broadcast IPIs,
# and a suspend flips the freezer's, unless a frozen cgroup, even an empty one, holds it.
NO_PATCH_ON_HOTPLUG = "no_ipi_broadcast=1"
NO_PATCH_ON_SUSPEND = """
    mkdir /tmp/freezer; mount -t cgroup -o freezer none /tmp/freezer
    mkdir /tmp/freezer/empty; echo FROZEN >/tmp/freezer/empty/freezer.state"""


class StaleAtBoot(GuestLost):
    """The fault struck before there was a guest to ask."""


def find_oops(trouble: str) -> str:
    """Describes such an oops, if the text begins with one.

    Several CPUs can hit one breakpoint, and their lines then mix. So there must be no other kind
    of oops, and no byte that is a breakpoint or could not be read.
    """
    kinds = {kind.strip() for kind in OOPS.findall(trouble)}
    if "int3: 0000 [#1]" not in trouble.partition("\n")[0] or kinds != {"int3"}:
        return ""
    place = re.search(r"RIP: 0010:(\S+)", trouble)
    if not place or "Code: " not in trouble.partition("Call Trace:")[0]:
        return ""
    if {"cc", ""} & set(BYTE_BEFORE.findall(trouble)):
        return ""
    return f"QEMU ran a breakpoint that is not in memory, before {place[1]}"


def find_loop(qemu) -> str:
    """Describes such a loop, if a CPU is in one."""
    def monitor(line):
        return qemu.qmp("human-monitor-command", **{"command-line": line})

    def busy_breakpoints():
        with tempfile.NamedTemporaryFile("r") as log:
            monitor(f"logfile {log.name}")
            monitor("log int")
            time.sleep(0.2)
            monitor("log none")
            hits = Counter(re.findall(r" v=03 .* pc=(ffff\w+)", log.read()))
        return {address for address, count in hits.items() if count > 10}

    for address in busy_breakpoints():
        # One that Linux was patching just then has gone from memory, but is hit no more either.
        is_gone = re.search(r": 0x(?!cc)", monitor(f"x/1xb 0x{address}"))
        if is_gone and address in busy_breakpoints():
            return f"QEMU keeps running a breakpoint that is not in memory, at {address}"
    return ""
