# SPDX-License-Identifier: MIT
import re

from harness import ROOT
from host import dumps
from host.crashed import Crashed
from host.traces import Ring, Traces


def seeds(host):
    yield (ROOT / "tests/samples/reserved-1").read_bytes()
    schema = Traces(host).schema
    for last in ("open", "sealed", "closed"):
        machine, ring = Crashed(schema), Ring()
        machine.trace(machine.ring(ring, [ring.numbered(n, n + 1) for n in range(1, 12, 2)], last))
        # Without the zeros, so that changes hit something.
        runs = re.finditer(rb"(?s)[^\0](.{0,63}[^\0])*.{32}", machine.ram)
        yield dumps.elf({machine.RAM + run.start(): bytes(run[0]) for run in runs},
                        info=machine.info)
