# SPDX-License-Identifier: MIT
"""Checks every interleaving of tests/model/ring.pml with spin."""
import re

import pytest

from harness import ROOT

MODEL = ROOT / "tests/model/ring.pml"


def violation(host, overwrites, events, without=0):
    """The assertion that fails, or None after a complete search."""
    host.call("spin", f"-DOVERWRITES={overwrites:d}", f"-DEVENTS={events}", f"-DWITHOUT={without}",
              "-a", MODEL)
    # Partial order reduction is unsound with `provided`.
    host.call("gcc", "-w", "-O0" if without else "-O1", "-DSAFETY", "-DNOREDUCE", "-DCOLLAPSE",
              "-DMEMLIM=8000", "-o", "pan", "pan.c")
    output = host.call("./pan", "-n", timeout=1800).stdout
    print(output)
    if found := re.search(r"assertion violated (.*) \(at depth", output):
        return found[1]
    assert "errors: 0" in output and not re.search("not completed|depth too small", output)


# With 150 the interrupts alone fill the ring; 221 has three levels.
@pytest.mark.parametrize("overwrites", [False, True])
@pytest.mark.parametrize("events", [150, *(pytest.param(n, marks=pytest.mark.slow)
                                           for n in (320, 221))])
def test_the_protocol_holds(host, overwrites, events):
    assert violation(host, overwrites, events) is None


@pytest.mark.parametrize("step", re.findall(r"#define (\w+) \d+\s+/\*", MODEL.read_text()))
def test_each_step_is_needed(host, step):
    assert violation(host, True, 150 if step == "ROOM_TEST" else 320, step)
