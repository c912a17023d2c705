# SPDX-License-Identifier: MIT
"""What it costs to see a program's syscalls, beside strace, in the guest of the suite `events`.

Both write their text to tmpfs. Rubato's figure has all of `print`, its start included.
"""
from harness import HarnessError
from harness.table import Table, Targets

from .events import open_lab

ROUNDS = 50_000
LOADS = {
    "getppid": f"load syscall {ROUNDS}",
    "pread": f"load read {ROUNDS} /tmp/file",
    "stat": f"load stat {ROUNDS} /tmp/file",
    "UDP to itself": f"load udp {ROUNDS // 2}",
    "tar of 10,000 files": "load run tar cf /dev/zero -C /tmp tree",
}
SETUP = """
ip link set lo up
head -c 1M /dev/zero >/tmp/file
mkdir /tmp/tree; cd /tmp/tree; head -c 1000000 /dev/zero | split -b 100 -a 4
cp "$(command -v rubato)" /tmp/rubato; /tmp/rubato --version
"""


def measure(lab, command):
    """Instructions added for each call: by strace, by recording, and by printing."""
    def busy(script):
        return lab.measure(script)[0].instructions

    busy(command)
    alone = busy(command)
    straced = busy(f"strace -f -o /tmp/theirs {command}")
    recorded = busy(f"rm -rf /tmp/trace; rubato record -e strace -o /tmp/trace -- {command}")
    printed = busy("load run sh -c '/tmp/rubato print --format strace /tmp/trace >/tmp/ours'")
    theirs, ours = map(int, lab.guest.run("wc -l </tmp/theirs; wc -l </tmp/ours").stdout.split())
    if not 0.99 < ours / theirs < 1.01:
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
            targets.at_most(f"{name}: record and print", recorded + printed, straced / 20,
                            "1/20 of strace")
    yield cost
    yield targets
