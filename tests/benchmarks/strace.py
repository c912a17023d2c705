# SPDX-License-Identifier: MIT
"""What it costs to see a program's syscalls, beside strace, in the guest of the suite `events`.

Both write their text to tmpfs. `print` runs afterwards, so it does not slow the program down; its
figure includes its start.
"""
from harness import HarnessError
from harness.process import progress
from harness.table import Table, Targets

from .events import open_lab

ROUNDS = 20_000
LOADS = {
    "getppid": f"load syscall {ROUNDS}",
    "pread": f"load read {ROUNDS}",
    "stat": f"load stat {ROUNDS} /tmp/file",
    "UDP to itself": f"load udp {ROUNDS // 2}",
    "tar of 2,000 files": "load run tar cf /dev/zero -C /tmp tree",
}
SETUP = """
ip link set lo up
touch /tmp/file
mkdir /tmp/tree; cd /tmp/tree; head -c 200000 /dev/zero | split -b 100 -a 4
rubato --version
"""


def measure(lab, command):
    """Instructions added for each call: by strace, by recording, and by printing."""
    def busy(script):
        return lab.measure(script)[0].instructions

    busy(command)
    alone = busy(command)
    straced = busy(f"strace -f -o /tmp/theirs {command}")
    recorded = busy(f"rm -rf /tmp/trace; rubato record -e strace -o /tmp/trace -- {command}")
    printed = busy("load run sh -c 'rubato print --format strace /tmp/trace >/tmp/ours'")
    theirs, ours = map(int, lab.guest.run("wc -l </tmp/theirs; wc -l </tmp/ours").stdout.split())
    if ours < 0.99 * theirs:
        raise HarnessError(f"{command}: {ours} lines, where strace has {theirs}")
    return (straced - alone) / theirs, (recorded - alone) / theirs, printed / theirs


def run(options):
    cost = Table("Instructions added for each call", "", "strace -f", "record", "print")
    targets = Targets()
    with open_lab(options.kernel, {"rubato", "load"}) as lab:
        lab.guest.run(SETUP, timeout=600)
        lab.guest.insmod("rubato")
        for name, command in LOADS.items():
            straced, recorded, printed = measure(lab, command)
            cost.add(name, round(straced), round(recorded), round(printed))
            targets.at_most(f"{name}: the program's slowdown", recorded, straced / 20,
                            "1/20 of strace")
            progress(f"{name}: {straced:.0f}, {recorded:.0f} and {printed:.0f}")
    yield cost
    yield targets
