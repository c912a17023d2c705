# SPDX-License-Identifier: MIT
"""The ring's time per event on this machine's own CPU, which emulation cannot price."""
from harness import build
from harness.native import Host
from harness.table import Table, Targets


def run(options):
    build.PLAIN.make({"ring_speed"})
    host = Host(build.PLAIN, build.TESTS)
    times = Table("Nanoseconds for each event, in user space",
                  "Threads", "Counter and store", "Ring")
    targets = Targets()
    for threads in (1, 2):
        bare, ring = (float(host.run(f"ring_speed {way} {threads}").stdout)
                      for way in ("bare", "ring"))
        times.add(threads, bare, ring)
        targets.at_most(f"Ring on {threads} thread(s), ns", ring, 2 * bare, "twice the bare store")
    yield from (times, targets)
