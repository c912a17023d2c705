# SPDX-License-Identifier: MIT
"""Traces that go on while the machine suspends or loses a CPU.

Uses test_cpufreq, test_counter and true_time through harness/scaling.py.
"""
import time

import pytest

from harness import scaling
from harness.firmware import NAP
from host.story import report
from reported import run_from_memory

NUMBERS = 3000  # fill several sub-buffers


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


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12", cold=True)
def test_no_span_fires_on_time_spent_suspended(tracer, rubato, host):
    """In this guest's s2idle the clocks run on. A span that lasts as long awake must still fire."""
    def press_the_button(job):
        """QEMU's clock cannot end an s2idle."""
        job.expect("dozing")
        time.sleep(5)
        tracer.qmp("system_powerdown")

    scaling.set_up(tracer)
    tracer.run("modprobe button")
    counters = ["test", "tsc", "clock"]
    doze = "echo dozing >&2; sleep 0.1; echo freeze >/sys/power/state"
    steps = "; ".join(f"rubato mark --begin {name}; {step}; rubato mark --end {name}"
                      for name, step in (("doze", doze), ("nap", NAP), ("awake", "sleep 1")))
    recorders = " ".join(f"rubato record -e default --counter {counter} --mode overwrite "
                         "--holdoff 1ms --trigger 'span:mark && duration > 900ms' "
                         f"-o /tmp/{counter} --"
                         for counter in counters)
    run_from_memory(tracer, host, f"cd /tmp; {recorders} bash -ec '{steps}; sleep 0.5'", *counters,
                    meanwhile=press_the_button)
    for counter in counters:
        last = max(host.dir.glob(f"{counter}/snapshot-*"))
        spans = rubato.events(last, "--where", "span:mark && duration > 900ms")
        assert [span["fields"]["text"] for span in spans] == ["awake"]
        dozed, napped = report(rubato, last)["views"]["power"]
        assert dozed["suspended_ns"] > 1e9 and napped["suspended_ns"] > 0.5e9
        trigger, = rubato.info(last)["triggers"]
        assert trigger["time"] >= spans[-1]["time"]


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
