# SPDX-License-Identifier: MIT
"""The real frequency of CPUs that choose it themselves, as test_pstate's do."""
import shlex

import pytest

from harness.scaling import stamp  # of true_time

pytestmark = pytest.mark.machine(kernel="6.1", cpus=1, icount=True)

MS = 10**6
POLICY = "/sys/devices/system/cpu/cpufreq/policy0"
HARDWARE = "/sys/module/test_pstate/parameters"
QUIET = "-e sched_process_exit"


def set_up(guest, kind, governor=None, **parameters):
    guest.run("mkfifo /tmp/never")
    guest.insmod("test_pstate", kind=kind, **parameters)
    if governor:
        guest.run(f"echo {governor} >{POLICY}/scaling_governor")


def burst(ms, khz=4000000):
    return f"echo {ms} {khz} >{HARDWARE}/burst"


def pause(seconds):
    """With no new process, so that the CPU is idle at once."""
    return f"read -t {seconds} <>/tmp/never || :"


def record(guest, script, options="-e sched_switch", name="trace"):
    return guest.run(f"rubato record {options} -o /tmp/{name} -- bash -ec {shlex.quote(script)}\n"
                     f"cp -r /tmp/{name} .")


def last_burst(guest):
    return map(int, guest.run(f"cat {HARDWARE}/burst_{{start,end}}").stdout.split())


def measurements(rubato, trace="trace"):
    return [event["fields"] for event in rubato.events(trace, "-e", "frequency:measured")]


def report(rubato):
    return rubato("report", "trace", "--format", "json").json()


def caps(found):
    return [finding["khz"] for finding in found["findings"] if finding["cause"] == "frequency"]


@pytest.mark.parametrize("kind, governor", [
    ("active", None), ("passive", "schedutil"), ("acpi", "performance")])
def test_a_short_trace_has_the_real_frequency_from_its_first_event(tracer, rubato, kind, governor):
    set_up(tracer, kind, governor)
    record(tracer, burst(30))
    events, measured = rubato.events("trace"), measurements(rubato)
    assert measured[0]["since"] <= events[0]["time"] and events[-1]["time"] <= measured[-1]["time"]
    assert all(one["time"] == other["since"] for one, other in zip(measured, measured[1:]))

    cpu, = rubato.info("trace")["time"]["cpus"]
    assert (cpu["min_khz"], cpu["max_khz"]) == pytest.approx((4000000, 4000000), rel=0.001)
    assert "khz=unknown" in rubato("print", "trace", "-e", "frequency:state").stdout
    found = report(rubato)
    assert {row["khz"] for row in found["views"]["frequency.tasks"]} == {4000000}
    cpu, = found["views"]["frequency.cpus"]
    assert (cpu["mean_khz"], cpu["held_ns"], caps(found)) == (4000000, 0, [])


@pytest.mark.parametrize("around, late_ms", [
    pytest.param(pause(0.05), 0.6, id="idle"),
    pytest.param("while ((i++ % 2000 != 1999)); do :; done", 4.1, id="ticks"),
    pytest.param(stamp(30), 4.1, id="events")])
def test_a_burst_of_10_ms_is_followed(tracer, rubato, around, late_ms):
    set_up(tracer, "active", khz=800000)
    tracer.insmod("true_time")
    record(tracer, f"{around}; {burst(10)}; {around}", QUIET)
    start, end = last_burst(tracer)
    fast = [each for each in measurements(rubato) if each["khz"] > 850000]
    assert max(each["khz"] for each in fast) == pytest.approx(4000000, rel=0.02)
    assert start - 4.1 * MS <= fast[0]["since"] and fast[-1]["time"] <= end + late_ms * MS
    extra_cycles = sum((each["khz"] - 800000) * each["busy_ns"] for each in fast)
    assert extra_cycles == pytest.approx(3200000 * (end - start), rel=0.02)


def test_an_idle_cpu_is_not_woken(tracer, rubato):
    def wakeups(name):
        record(tracer, "sleep 2", "-e cpu_idle", name)
        return len(rubato.events(name)) / 2

    without = wakeups("without")
    set_up(tracer, "active")
    assert wakeups("with") <= without * 1.2 + 5
    assert measurements(rubato, "with")


def test_the_meter_is_not_read_for_each_event(tracer, rubato):
    set_up(tracer, "active")
    tracer.insmod("true_time")
    said = record(tracer, f"cat {HARDWARE}/readings; {stamp(100, 0, 100)}; cat {HARDWARE}/readings",
                  QUIET).stdout
    before, after = map(int, said.split())
    info = rubato.info("trace")
    assert info["events"] > 10000
    # The trace is longer than the load by however long the host takes to serve the programs.
    assert 80 <= after - before <= min(3 * info["duration_ns"] / 1e6, info["events"] / 10)


@pytest.mark.slow
def test_a_quiet_flight_recorder_keeps_its_history_and_its_last_detail(tracer, rubato):
    set_up(tracer, "active", khz=1600000, restless=1)
    # Written as they come, these would lap the frequency ring more than once.
    work = f"for ((n = 0; n < 1500; n++)); do {pause(0.003)}; {burst(1, 0)}; done"
    record(tracer, f"/bin/true; {work}; {burst(10)}",
           f"{QUIET} --mode overwrite --frequency-buffer 64K")
    first = rubato.events("trace")[0]["time"]
    measured = measurements(rubato)
    assert rubato.info("trace")["time"]["history_start"] <= first
    assert measured[0]["since"] <= first
    assert all(one["time"] == other["since"] for one, other in zip(measured, measured[1:]))
    assert max(each["time"] - each["since"] for each in measured) > 1000 * MS
    assert max(each["khz"] for each in measured[-10:]) == pytest.approx(4000000, rel=0.02)


@pytest.mark.parametrize("kind, governor", [
    ("active", None), ("passive", "performance"), ("acpi", "performance")])
def test_without_a_meter_no_figure_is_given(tracer, rubato, kind, governor):
    set_up(tracer, kind, governor, meter=0)
    record(tracer, burst(30))
    assert rubato.info("trace")["time"]["cpus"][0]["max_khz"] is None
    assert "CPU 0: not known" in rubato("info", "trace").stdout
    assert not caps(report(rubato))
    assert "it was not measured" in rubato("report", "trace", "--view", "frequency").stdout


@pytest.mark.parametrize("kind, meter, khz", [
    ("active", 1, 1200000), ("acpi", 1, 2400000), ("acpi", 0, 2400000)])
def test_a_real_cap_is_found(tracer, rubato, kind, meter, khz):
    set_up(tracer, kind, "performance", meter=meter)
    record(tracer, f"""{burst(50)}; echo {khz} >{HARDWARE}/thermal_cap
        {burst(200)}; echo 0 >{HARDWARE}/thermal_cap; {burst(50)}""")
    found = report(rubato)
    assert caps(found) == [khz]
    cpu, = found["views"]["frequency.cpus"]
    assert cpu["held_ns"] == pytest.approx(200 * MS, rel=0.08)
    assert cpu["possible_khz"] == 4000000


@pytest.mark.machine(kernel="6.12")
def test_hotplug_and_cpus_that_are_not_traced(tracer, rubato):
    set_up(tracer, "active")
    on_second = f"taskset -c 1 sh -c '{burst(20)}'"
    online = "/sys/devices/system/cpu/cpu1/online"
    record(tracer, f"{on_second}; echo 0 >{online}; echo 1 >{online}; {on_second}",
           "-e default --cpu 1")
    gone, back = (each["time"] for each in rubato.events("trace", "-e", "frequency:hotplug"))
    measured = measurements(rubato)
    assert {each["cpu"] for each in measured} == {1}
    assert {each["since"] > back for each in measured} == {False, True}
    assert not any(each["since"] < gone and each["time"] > back for each in measured)
    assert [cpu["max_khz"] for cpu in rubato.info("trace")["time"]["cpus"]] == \
        [None, pytest.approx(4000000, rel=0.001)]


def test_a_flight_recorder_keeps_measurements_rather_than_requests(tracer, rubato):
    set_up(tracer, "acpi", "performance")
    script = f"for khz in 1200000 0; do echo $khz >{HARDWARE}/thermal_cap; {burst(20)}; done"
    for mode, changes in ("discard", 2), ("overwrite", 0):
        record(tracer, script, f"{QUIET} --mode {mode}", mode)
        cpu, = rubato.info(mode)["time"]["cpus"]
        assert cpu["frequency_changes"] == changes
        assert (cpu["min_khz"], cpu["max_khz"]) == pytest.approx((1200000, 4000000), rel=0.02)
