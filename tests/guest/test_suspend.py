# SPDX-License-Identifier: MIT
"""Traces that go on while the machine suspends or loses a CPU.

Uses test_cpufreq, test_counter and true_time through harness/scaling.py.
"""
import base64

import pytest

from harness import scaling
from harness.firmware import NAP

NUMBERS = 3000  # fill several sub-buffers


def run_from_memory(guest, host, script, *traces):
    """Brings back these traces from /tmp."""
    guest.move_into_memory("rubato")
    packed = guest.run(f"{script}; tar c {' '.join(traces)} | base64", timeout=30).stdout
    guest.stop()
    host.call("tar", "x", input=base64.b64decode(packed))


@pytest.mark.machine(cold=True)
def test_times_hold_across_a_suspend(tracer, rubato, host):
    scaling.set_up(tracer)
    counters = ["test", "tsc", "clock"]
    stamping = "echo stamp 100 100 1 0 >/proc/true_time"
    script = scaling.recording(f"{stamping}; {NAP}; {stamping}", counters, "-e default")
    run_from_memory(tracer, host, script, *counters)
    for counter in counters:
        stamps = scaling.checked(rubato, counter, 100)
        asleep, awake = rubato.events(counter, "-e", "frequency:suspend")
        slept = awake["fields"]["slept_ns"] - asleep["fields"]["slept_ns"]
        assert 0.5e9 < slept <= awake["time"] - asleep["time"]
        assert stamps[0].time < asleep["time"] < awake["time"] < stamps[-1].time


def awaiting_readers(script, cpu):
    """Records farewell.ko's events twice, and ends once both recorders have woken for them."""
    return f"""rubato record -e mark --buffer 1M --subbuf-size 4K -o /tmp/drained -- \\
        rubato record -e mark --mode overwrite --trigger 'mark && text == farewell' \\
        -o /tmp/flight -- bash -ec '{script}
            until [ -e /tmp/flight/snapshot-* ] &&
                (($(wc -c </tmp/drained/events_{cpu}) > 9000)); do
                sleep 0.1
            done'"""


def check_farewell(rubato, folder, cpu):
    trigger, = rubato.info(min(folder.glob("flight/snapshot-*")))["triggers"]
    assert (trigger["event"], trigger["cpu"]) == ("rubato:mark", cpu)
    values = rubato.events("drained", "-e", "rubato:value")
    assert [event["fields"]["value"] for event in values] == list(range(NUMBERS))


@pytest.mark.machine(kernel="6.12", cpus=1, cold=True)
def test_the_last_events_before_a_suspend_wake_their_readers(tracer, rubato, host):
    tracer.insmod("farewell", count=NUMBERS)
    run_from_memory(tracer, host, awaiting_readers(NAP, 0), "drained", "flight")
    check_farewell(rubato, host.dir, 0)


def test_the_last_events_of_a_departing_cpu_wake_their_readers(tracer, rubato):
    tracer.insmod("farewell", count=NUMBERS)
    script = awaiting_readers("echo 0 >/sys/devices/system/cpu/cpu1/online", 1)
    tracer.run(f"{script}; cp -r /tmp/drained /tmp/flight .", timeout=20)
    check_farewell(rubato, tracer.dir, 1)
