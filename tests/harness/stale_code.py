# SPDX-License-Identifier: MIT
"""Tells one fault of the emulator from faults of the kernel.

Linux patches its running code by way of a breakpoint. With a thread for each CPU, QEMU 7.2 can go
on running that breakpoint after it has left memory. Linux 6.12 then oopses, and 6.1 tries the
instruction again for ever. Either is recognised only if the byte in memory is no breakpoint.
"""
import re
import tempfile
import time
from collections import Counter

TRIES = 8  # a new guest has all its code to translate, so one fault makes another likely
LOOP = "QEMU keeps running a breakpoint that is not in memory"
SIGNS = re.compile(rf"int3: 0000 \[#1\].*?Code: [0-9a-f ]*(?<!cc) <|{LOOP}", re.DOTALL)

# A run too long to repeat keeps Linux from patching. Hotplug flips a static key for broadcast IPIs,
# and a suspend flips the freezer's, unless a frozen cgroup, even an empty one, holds it.
NO_PATCH_ON_HOTPLUG = "no_ipi_broadcast=1"
NO_PATCH_ON_SUSPEND = """
    mkdir /tmp/freezer; mount -t cgroup -o freezer none /tmp/freezer
    mkdir /tmp/freezer/empty; echo FROZEN >/tmp/freezer/empty/freezer.state"""


def find_loop(qemu) -> str:
    """Describes such a loop, if a CPU is in one."""
    def monitor(line):
        return qemu.qmp("human-monitor-command", **{"command-line": line})

    with tempfile.NamedTemporaryFile("r") as log:
        monitor(f"logfile {log.name}")
        monitor("log int")
        time.sleep(0.2)
        monitor("log none")
        hits = Counter(re.findall(r" v=03 .* pc=(ffff\w+)", log.read()))
    for address, count in hits.items():
        if count > 10 and re.search(r": 0x(?!cc)", monitor(f"x/1xb 0x{address}")):
            return f"{LOOP}, at {address}\n"
    return ""
