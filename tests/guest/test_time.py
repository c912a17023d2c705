# SPDX-License-Identifier: MIT
"""Timestamps against the true time, on CPUs that change speed.

Uses test_cpufreq, test_counter and true_time through harness/scaling.py.
"""
import json
import shutil
from datetime import datetime

import pytest

from harness import scaling
from harness.scaling import assert_accurate, checked, native, percentile, record, set_up, stamp

pytestmark = pytest.mark.machine(kernel="6.1", cpus=1, icount=True)
on_both_kernels = pytest.mark.machine(cpus=1, icount=True)
on_two_cpus = pytest.mark.machine(kernel="6.12")

CHANGING = "change-speed 0 100 1000 20000"  # for about a second
# schedutil speeds up at a load of 80%, which takes a fully busy CPU 75 ms to reach.
BUSY = stamp(150, 100, 100, 40)
CPUFREQ = "/sys/devices/system/cpu/cpu0/cpufreq"
DRIVER = "/sys/module/test_cpufreq/parameters"


def changes(rubato, trace="test"):
    return [cpu["frequency_changes"] for cpu in rubato.info(trace)["time"]["cpus"]]


@on_both_kernels
@pytest.mark.arm
def test_late_reports_with_each_kind_of_counter(tracer, rubato):
    set_up(tracer)
    record(tracer, f"{CHANGING} & {stamp(1100)}; wait")
    stamps = checked(rubato)
    assert_accurate(stamps)
    assert percentile((each.bound for each in stamps), 50) < 20_000 * tracer.machine.patience
    assert changes(rubato) == [100]

    for counter in (native(tracer), "clock"):
        record(tracer, f"change-speed 0 30 1000 20000 & {stamp(350)}; wait", [counter])
        stamps = checked(rubato, counter)
        assert_accurate(stamps)
        assert percentile((each.bound for each in stamps), 50) < 1000 * tracer.machine.patience
        assert changes(rubato, counter)[0] >= 29


@pytest.mark.slow
@pytest.mark.stock_kernel  # would take hours
def test_thirty_thousand_changes(tracer, rubato):
    set_up(tracer)
    record(tracer, f"change-speed 0 30000 1000 20000 & {stamp(320_000, 300)}; wait", timeout=3000)
    stamps = checked(rubato, at_least=900_000)
    assert changes(rubato) == [30000]
    assert_accurate(stamps)
    first = [each.error for each in stamps if each.time < stamps[0].time + 60e9]
    last = [each.error for each in stamps if each.time > stamps[-1].time - 60e9]
    print("events", len(stamps), "worst", max(each.error for each in stamps),
          "p99 of the first and last minute", percentile(first, 99), percentile(last, 99))
    assert percentile(last, 99) <= percentile(first, 99) + 20


@pytest.mark.parametrize("governor, fast", [
    ("ondemand", False), ("schedutil", True),
    pytest.param("schedutil", False, marks=pytest.mark.slow)])
def test_governors(tracer, rubato, governor, fast):
    set_up(tracer, governor, {"fast_switch": fast})
    record(tracer, f"for _ in 1 2 3; do {BUSY}; {stamp(100, 300)}; done")
    assert changes(rubato)[0] >= 6
    assert percentile((each.error for each in checked(rubato)), 99) <= 1000


@on_both_kernels
def test_tracing_leaves_fast_switch_alone(tracer):
    """Even for a counter that would like announcements, and a governor chosen meanwhile."""
    set_up(tracer, driver={"fast_switch": True}, counter={"announced": True})
    output = record(tracer, f"""
        echo schedutil >{CPUFREQ}/scaling_governor
        cat {DRIVER}/{{changes,slow_changes}}
        {BUSY}; {stamp(200, 1000)}
        cat {DRIVER}/{{changes,slow_changes}}""").stdout
    every, slow, every_later, slow_later = map(int, output.split())
    assert every_later > every and slow_later == slow


@pytest.mark.parametrize("driver, counter, load, p99", [
    pytest.param({"stall_us": 10}, {}, CHANGING, 1000, id="stalls"),
    pytest.param({}, {}, f"{CHANGING} 30", None, id="unreported"),
    pytest.param({"wrong": 30}, {}, CHANGING, None, id="wrong"),
    pytest.param({"wrong": 30}, {"announced": True}, CHANGING, None, id="wrongly-announced"),
    pytest.param({"late_us": 20}, {}, "change-speed 0 4000 25 75", None, id="50us-apart"),
    pytest.param({}, {"stops_in_idle": True}, CHANGING, 1000, id="stops-in-idle"),
    pytest.param({}, {"width": 26}, CHANGING, 1000, id="narrow"),
])
def test_awkward_machines(tracer, rubato, driver, counter, load, p99):
    set_up(tracer, driver=driver, counter=counter)
    record(tracer, f"{load} & {stamp(1100, 600, 4, 2)}; wait")
    stamps = checked(rubato)
    assert p99 is None or percentile((each.error for each in stamps), 99) <= p99


def test_sightings_tighten_the_bound_on_a_cpu_that_never_idles(tracer, rubato):
    set_up(tracer)
    record(tracer, f"change-speed 0 10 1000 20000 & {stamp(100, 1, 2000, 3)}; wait")
    assert percentile((each.bound for each in checked(rubato)), 50) < 20_000


def test_sparse_events(tracer, rubato):
    set_up(tracer)
    record(tracer, f"change-speed 0 300 1000 20000 & {stamp(3000, 5000)}; wait")
    assert percentile((each.error for each in checked(rubato, at_least=500)), 95) <= 1000


def test_a_coarse_reference_clock(tracer, rubato):
    tracer.spoiled = True
    set_up(tracer)
    tracer.run("echo acpi_pm >/sys/devices/system/clocksource/clocksource0/current_clocksource")
    record(tracer, f"change-speed 0 30 1000 20000 & {stamp(350)}; wait", ["tsc", "clock"])
    for counter in ("tsc", "clock"):
        # The true times come from the same clock, so they lag by up to one of its steps.
        stamps = scaling.stamps(rubato.events(counter))
        assert len(stamps) > 1000
        assert not any(each._replace(latest=each.latest + 280).is_outside for each in stamps)
        assert min(each.bound for each in stamps) >= 279 // 2


def test_announced_changes_tighten_the_bound(tracer, rubato):
    set_up(tracer, counter={"announced": True})
    record(tracer, f"{CHANGING} & {stamp(1100)}; wait")
    stamps = checked(rubato)
    assert_accurate(stamps)
    assert percentile((each.bound for each in stamps), 90) < 2000 * tracer.machine.patience


@pytest.mark.arm
def test_a_narrow_counter_on_a_cpu_that_is_silent_for_many_wraps(tracer, rubato):
    set_up(tracer, counter={"width": 26})  # 67 ms at 1 GHz
    burst = stamp(20, 500, 10, 5)
    spin = "timeout 0.15 sh -c 'while :; do :; done' || true"
    record(tracer, f"{burst}; sleep 20; {burst}; {spin}; {burst}")
    assert_accurate(checked(rubato, at_least=500))


@pytest.mark.parametrize("width", [64, 32])
@pytest.mark.arm
def test_counter_resets(tracer, rubato, width):
    set_up(tracer, counter={"width": width})
    record(tracer, f"""
        {stamp(500, 200, 4, 2)} &
        for count in 0 0 999999999999 5 0; do
            sleep 0.07; echo $count >/sys/module/test_counter/parameters/count
        done; wait""")
    assert_accurate(checked(rubato))


@pytest.mark.arm
def test_a_clock_slewed_by_8_percent(tracer, rubato):
    set_up(tracer)
    record(tracer, f"{CHANGING} & slew-clock 150 0 8 0 -8 8 -8 & {stamp(1100)}; wait",
           ["test", native(tracer)])
    for counter in ("test", native(tracer)):
        # Only the six segments in which the slew changes are off.
        assert percentile((each.error for each in checked(rubato, counter)), 90) <= 2000


def test_parts_of_a_trace(tracer, rubato):
    set_up(tracer)
    load = f"{CHANGING} & {stamp(1100)}; wait"
    small = "-e sched_process_exec --subbuf-size 4K"
    record(tracer, load, options=small)
    stream = scaling.events_stream(tracer.dir / "test")
    packets = list(scaling.packets(stream))
    assert len(packets) > 30

    us = 1000 * tracer.machine.patience
    # A packet's first and last segments lack a neighbour, and hold an eighth of its events.
    for kept, percent in ((packets[20:21], 85), (packets[1::2], 95)):
        stream.write_bytes(b"".join(packet.data for packet in kept))
        expected = sum(packet.events for packet in kept)
        # The missing closing packet is reported as damage.
        lines = rubato("print", "test", "--format", "json", check=False).stdout.splitlines()
        events = list(map(json.loads, lines))
        assert sum(event["event"] != "rubato:lost" for event in events) == expected
        # The last event before a gap has lost the event that said how long it took.
        stamps = [each._replace(latest=each.earliest + 5 * us) for each in scaling.stamps(events)]
        assert not any(each.is_outside for each in stamps)
        assert percentile((each.error for each in stamps), percent) <= us

    shutil.rmtree(tracer.dir / "test")
    record(tracer, load, options=f"{small} --mode overwrite --buffer 32K")
    assert rubato.info("test")["cpus"][0]["overwritten"] > 5000
    assert percentile((each.error for each in checked(rubato)), 99) <= 1000


def test_a_stepped_wall_clock(tracer, rubato):
    tracer.spoiled = True
    tracer.insmod("true_time")
    tracer.run("date -us '2030-01-01 12:00:00'")
    record(tracer, f"""
        {stamp(70)}; date -us '2030-01-01 15:00:00'
        {stamp(70)}; date -us '2029-06-01 08:00:00'; {stamp(70)}""", ["tsc"])
    stamps = checked(rubato, "tsc")
    assert_accurate(stamps)
    lines = rubato("print", "tsc", "-e", "rubato:value", "--time", "utc").stdout.splitlines()
    hours = [datetime.fromisoformat(line.split()[0][:19]).hour for line in lines]
    assert list(dict.fromkeys(hours)) == [12, 15, 8]
    later = rubato.events("tsc", "-e", "rubato:value", "--since", "2030-01-01 15:00 UTC")
    assert len(later) == len(hours) - hours.count(12)


def test_reports_that_make_no_sense_are_marked(tracer, rubato):
    set_up(tracer)
    record(tracer, f"""
        {stamp(70)}; echo report 0 0 >/proc/true_time
        {stamp(70)}; echo report 77 600000 >/proc/true_time; echo report 0 1000000 >/proc/true_time
        {stamp(70)}""")
    assert_accurate(checked(rubato))
    gaps = rubato.info("test")["time"]["gaps"]
    assert [(gap["kind"], gap["cpu"]) for gap in gaps] == [("zero_frequency", 0),
                                                           ("unknown_cpu", 77)]
    assert "CPU 77" in rubato("info", "test").stdout


def test_limits_and_measured_frequencies_are_recorded(tracer, rubato):
    set_up(tracer, counter={"meter": True})
    record(tracer, f"""
        echo 1400000 >{CPUFREQ}/scaling_max_freq; sleep 0.01
        echo 0 600000 >{DRIVER}/unreported; {stamp(100)}""",
           ["tsc"], "-e sched_process_exec --subbuf-size 4K")
    assert_accurate(checked(rubato, "tsc", 500))
    limits = rubato.events("tsc", "-e", "frequency:limits")
    assert limits[-1]["fields"]["max_khz"] == 1400000
    measured = rubato.events("tsc", "-e", "frequency:measured")
    assert measured[-1]["fields"]["khz"] == pytest.approx(600000, rel=0.001)


def test_a_meter_that_leaps_gives_no_frequency(tracer, rubato):
    set_up(tracer, counter={"meter": True})
    leap = f"echo {2**63} >/sys/module/test_counter/parameters/count"
    record(tracer, f"{stamp(300)}; {leap}; {stamp(300)}", ["tsc"],
           "-e sched_process_exec --subbuf-size 4K")
    measured = [each["fields"] for each in rubato.events("tsc", "-e", "frequency:measured")]
    # The leap may end a measurement that has only just begun.
    right = [1000000 if each["busy_ns"] >= 10_000 else 0 for each in measured]
    assert right.count(1000000) > 4
    assert [each["khz"] for each in measured] == pytest.approx(right, rel=0.01)


def test_an_unknown_counter_is_refused(tracer):
    result = tracer.run("rubato record --counter sundial -o trace -- true", check=False)
    assert result.status != 0
    assert "sundial" in result.stderr and "tsc" in result.stderr
    assert not (tracer.dir / "trace").exists()


@pytest.mark.parametrize("width", [8, 20, 65])
def test_a_counter_that_cannot_work_is_refused(tracer, width):
    tracer.insmod("test_cpufreq")
    result = tracer.run(f"insmod {tracer.module('test_counter')} width={width}", check=False)
    assert "Invalid parameters" in result.stderr


@on_two_cpus
@pytest.mark.arm
def test_two_cpus_pass_a_token(tracer, rubato):
    set_up(tracer)
    record(tracer, """
        change-speed 0 50 1000 20000 & change-speed 1 50 1000 20000 &
        for cpu in 0 1; do taskset -c $cpu sh -c "echo token $cpu 6000 >/proc/true_time" & done
        wait""", ["test", native(tracer)])
    turns = sorted(checked(rubato, at_least=6000), key=lambda each: int(each.name))
    assert [each.cpu for each in turns] == [0, 1] * 3000
    assert all(one.time - one.bound <= other.time + other.bound
               for one, other in zip(turns, turns[1:]))
    assert changes(rubato) == [50, 50]
    assert [int(each.name) for each in checked(rubato, native(tracer))] == list(range(6000))


@on_two_cpus
def test_interrupted_readings_while_another_cpu_changes_the_speed(tracer, rubato):
    set_up(tracer, driver={"late_us": 0})
    record(tracer, """
        cyclictest -q -a1 -t1 -p5 -i150 -D4 &
        timeout 4 taskset -c 0 change-speed 1 1000000 5 10 &
        timeout 4 numbered-marks 1 0 999999999 || true; wait""",
           options="-e mark --mode overwrite --buffer 256K")
    times = [event["time"] for event in rubato.events("test", "-e", "mark")]
    assert len(times) > 100 and times == sorted(times)


@pytest.mark.machine(kernel="6.1", icount=True)
def test_the_token_is_in_order_by_the_estimates_alone(tracer, rubato):
    set_up(tracer)
    record(tracer, """
        echo 300000 >/sys/devices/system/cpu/cpu1/cpufreq/scaling_setspeed
        change-speed 0 10 1000 20000 &
        for cpu in 0 1; do taskset -c $cpu sh -c "echo token $cpu 6000 >/proc/true_time" & done
        wait""")
    assert [int(each.name) for each in checked(rubato)] == list(range(6000))


@on_two_cpus
@pytest.mark.arm
def test_hotplug(tracer, rubato):
    set_up(tracer)
    record(tracer, f"""
        {stamp(100, cpu=1)}
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 0 >/sys/module/test_counter/parameters/count; {stamp(100)}
        echo 1 >/sys/devices/system/cpu/cpu1/online
        {stamp(100, cpu=1)}""", ["test", native(tracer)], "-e default")
    for counter in ("test", native(tracer)):
        stamps = checked(rubato, counter, 100)
        hotplug = rubato.events(counter, "-e", "frequency:hotplug")
        assert [event["fields"]["online"] for event in hotplug] == [0, 1]
        assert {each.time > hotplug[1]["time"] for each in stamps if each.cpu == 1} == {False, True}


@pytest.mark.machine(kernel="6.1", old_cpu=True)
def test_an_untrusted_tsc(tracer, rubato):
    tracer.insmod("true_time")
    both = f"{stamp(200, 200, 4)} & {stamp(200, 200, 4, cpu=1)}; wait"
    tracer.run(f"rubato record -e default -o default -- {stamp(10)}")
    assert rubato.info("default")["time"]["counter"]["name"] == "clock"
    record(tracer, both, ["tsc"])
    assert not rubato.info("tsc")["time"]["counter"]["shared"]
    checked(rubato, "tsc", 200)
