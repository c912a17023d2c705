# SPDX-License-Identifier: MIT
"""From an event to the advice that it prompts being applied, over both kinds of link.

A mark makes the plug-in puppet advise a frequency floor. The recorder marks that once it has
written sysfs, so both times are the traced machine's. Guests run in real time, so the figures
include the emulator's slowness and any other load on the host.
"""
import re
from statistics import median

from harness import HarnessError, build, kernel
from harness.board import Board
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Host, Rubato
from harness.table import Table, Targets

ROUNDS = 100
APPLIED = re.compile(r"advice from puppet at (\d+)\.(\d+)")
LINKS = {"pci": "pci:, received outside the guest", "exec": "exec:, received inside it"}
RECORD = "rubato record -e default --allow frequency-floor=1.8GHz --advice-rate 1000"
PROMPT = f"""bash -c 'sleep 2; for ((i = 0; i < {ROUNDS}; i++)); do
    echo do 1 6 -1 $((i % 2 ? 600000 : 1400000)) 0 >/dev/rubato
    sleep 0.0$((RANDOM % 20 + 40)); done; sleep 1'"""


def delays_ms(host, trace):
    found = [(event["time"], APPLIED.match(event["fields"]["text"]))
             for event in Rubato(host).events(trace, "-e", "mark")]
    delays = sorted((time - int(match[1] + match[2])) / 1e6 for time, match in found if match)
    if len(delays) != ROUNDS:
        raise HarnessError(f"{len(delays)} of {ROUNDS} pieces of advice were applied")
    return delays


def run(options):
    names = {"rubato", "test_cpufreq"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    table = Table("Milliseconds from an event to applied advice", "Link", "Median",
                  "95th percentile", "Worst")
    targets = Targets()
    with shared_folder() as share:
        host = Host(build.PLAIN, share)
        with Guest(Machine(kernel=options.kernel), share) as guest:
            guest.insmod("rubato")
            guest.insmod("test_cpufreq")
            with Board(guest, host) as board:
                receiver = board.receive("-o", "pci", "--once", "--plugin", "puppet")
                guest.run(f"{RECORD} -o {board.output} -- {PROMPT}", timeout=300)
                receiver.wait()
            guest.run(f"{RECORD} -o 'exec:rubato receive - -o /tmp/exec --plugin puppet' "
                      f"-- {PROMPT}; cp -r /tmp/exec .", timeout=300)
            if trouble := guest.take_trouble():
                raise HarnessError(f"the kernel reported trouble:\n{trouble}")
        for trace, name in LINKS.items():
            delays = delays_ms(host, trace)
            table.add(name, median(delays), delays[ROUNDS * 95 // 100 - 1], delays[-1])
            targets.at_most(f"Event to applied advice over {trace}:, worst, ms", delays[-1], 100)
    yield from (table, targets)
