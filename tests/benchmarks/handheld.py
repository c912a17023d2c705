# SPDX-License-Identifier: MIT
"""The smallest build on armhf: its size, its memory, and what the shipped flight recorder holds.

The guest has one CPU and a clock that counts instructions, like a 1 GHz CPU.
"""
import re

from harness import build, device
from harness.guest import Guest, shared_folder
from harness.machine import KERNELS, Machine
from harness.table import Table, Targets

LOADS = {
    "A program starts ten times a second": "/bin/sleep 0.1",
    "Programs start without a pause": "/bin/true",
}


def history(guest, program):
    """How many events a buffer that this load alone has filled holds, and for how many seconds."""
    def status():
        return guest.run("rubato status flight --format json").json()["traces"][0]

    before = status()
    while status()["overwritten"] <= before["overwritten"] + before["events"]:
        guest.run(f"for _ in $(seq 150); do {program}; done", timeout=600)
    guest.run("rubato snapshot flight --force -o /tmp/window")
    info = guest.run("rubato info /tmp/window --format json").json()
    return info["events"], info["duration_ns"] / 1e9


def run(options):
    build.tree_for("armhf").make({"rubato"})
    sizes = {name: size / 1024 for name, size in device.sizes("armhf").items()}
    held = Table("What 256 KiB of default events hold", "Load", "Events", "Seconds")
    machine = Machine("armhf", KERNELS[0], cpus=1, memory=256, icount=True, busybox=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.run("/etc/init.d/rubatod start")
        for name, load in LOADS.items():
            held.add(name, *history(guest, load))
        status = guest.run("rubato snapshot flight; cat /proc/$(pidof rubatod)/status").stdout
    own = sum(map(int, re.findall(r"(?:RssAnon|RssShmem|VmPTE):\s+(\d+)", status)))

    targets = Targets()
    targets.at_most("rubato.ko, KiB", sizes["rubato.ko"], 128)
    targets.at_most("rubato and rubatod, KiB", sizes["rubato"] + sizes["rubatod"], 512)
    targets.at_most("rubatod's own memory after snapshots, KiB", own, 2048)
    yield from (held, targets)
