# SPDX-License-Identifier: MIT
"""The module by itself: its rings under every kind of nesting, its device and its lifetime."""
import json
import re

import pytest

pytestmark = pytest.mark.realtime

RUN = "/sys/module/ring_stress/parameters/run"


@pytest.mark.parametrize("mode, counter",
                         [("discard", ""), ("overwrite", ""), ("discard", "clock")])
@pytest.mark.arm
@pytest.mark.newest
def test_records_from_every_context_are_whole_and_counted(tracer, mode, counter):
    tracer.insmod("ring_stress")
    rings = tracer.run(f"ring_reader {mode} '{counter}' 'echo 60000 >{RUN}'").stdout.splitlines()
    written = tracer.run(f"cat {RUN}").stdout.splitlines()

    assert len(rings) == len(written) == 2
    for ring, numbers in zip(map(json.loads, rings), written):
        missing = ring["lost"] + ring["overwritten"]
        assert sum(ring["recorded"]) + missing == sum(map(int, numbers.split()))
        assert ring["skipped"] <= missing
        contexts = ring["recorded"][:3] if tracer.machine.foreign else ring["recorded"]
        assert min(contexts) > 0, "task, softirq, IRQ and x86's NMI must all have been read"
        assert ring["partials"] > 0
        assert mode == "overwrite" or ring["overwritten"] == 0


@pytest.mark.arm
@pytest.mark.newest
def test_every_wrong_request_gets_its_errno(tracer):
    output = tracer.run("taskset 1 wrong_requests", check=False).stdout
    assert re.fullmatch(r"\d{3} right\n", output), output


def test_only_the_privileged_may_open_the_device(tracer):
    def error_of(privileges):
        return tracer.run(f"setpriv {privileges} sh -c ': </dev/rubato'", check=False).stderr

    nobody = "--reuid 65534 --regid 65534 --clear-groups"
    assert "Permission denied" in error_of(nobody)
    assert "Operation not permitted" in error_of("--bounding-set -perfmon,-sys_admin")
    assert error_of("--bounding-set -sys_admin") == ""
    tracer.run("chmod 666 /dev/rubato")
    assert "Operation not permitted" in error_of(nobody)


def kernel_memory(guest):
    text = guest.run("sleep 1; echo 3 >/proc/sys/vm/drop_caches; cat /proc/{mem,zone}info").stdout
    sizes = {name: int(size) for name, size in re.findall(r"(\w+): +(\d+) kB", text)}
    # The kernel leaves out the free pages in the CPUs' own lists, which can be tens of MiB.
    listed = 4 * sum(map(int, re.findall(r" count: +(\d+)", text)))
    print(f"{sizes['MemAvailable']} KiB available, and {listed} KiB in the CPUs' lists")
    return sizes | {"MemAvailable": sizes["MemAvailable"] + listed}


@pytest.mark.machine(icount=True)  # one thread: each cycle would risk a stale breakpoint
@pytest.mark.parametrize("cycles", [15, pytest.param(100, marks=pytest.mark.slow)])
def test_load_trace_and_unload_leak_nothing(guest, rubato, cycles):
    def cycle(count):
        guest.run(f"""
            for round in $(seq {count}); do
                insmod {guest.module("rubato")}
                rubato record --force -e default,sys_enter_openat -o /tmp/trace -- true
                rmmod rubato
            done; cp -rT /tmp/trace trace""", timeout=900)
        return kernel_memory(guest)

    before, after = cycle(3), cycle(cycles)
    # A trace has 8 MiB of buffers, 24 KiB of per-CPU memory and a 40 KiB table.
    assert before["MemAvailable"] - after["MemAvailable"] < 24000
    assert after["Percpu"] - before["Percpu"] < 12 * cycles
    assert after["VmallocUsed"] - before["VmallocUsed"] < 16 * cycles
    if guest.machine.kernel != "debug":  # where KASAN holds freed objects back, and kmemleak judges
        assert after["SUnreclaim"] - before["SUnreclaim"] < 300 + 4 * cycles
    assert rubato.info("trace")["events"] > 0
