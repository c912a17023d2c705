# SPDX-License-Identifier: MIT
"""Energy against a simulated meter, and what keeps a real kernel from suspending.

Uses test_cpufreq, test_meter and bursts through harness/meter.py.
"""
import pytest

from harness import meter
from host.story import report, table
from reported import run_from_memory

WAKELOCK = "/sys/module/test_wakelock/parameters"


@pytest.mark.stock_kernel
def test_the_kernels_energy_model_is_stored_and_used(tracer, rubato):
    tracer.spoiled = True
    meter.set_up(tracer)
    tracer.insmod("test_energy_model")
    tracer.run("""
        echo 1400000 | tee /sys/devices/system/cpu/cpufreq/policy*/scaling_setspeed
        rubato record -e default,counters -o trace -- bursts 0.01 physics:1:0:1000:1000""")
    found = report(rubato, "trace", "--view", "energy")
    [row] = [row for row in found["views"]["energy"] if row["comm"] == "physics"]
    assert row["joules"] == pytest.approx(0.6 * row["cpu_ns"] / 1e9, rel=0.01)
    assert row["cycles"] == pytest.approx(1.4 * row["cpu_ns"], rel=0.01)
    assert "Nothing was measured" in found["about"]["energy"]["notes"][0]


@pytest.mark.slow
@pytest.mark.stock_kernel
@pytest.mark.parametrize("source", ["rapl", "battery"])
def test_energy_by_task_is_within_a_tenth(tracer, rubato, source):
    meter.set_up(tracer)
    truth = meter.record(tracer, "trace", 8, 100, rapl=int(source == "rapl"))
    found = report(rubato, "trace", "--view", "energy")
    errors = meter.errors(found, truth)
    assert max(map(abs, errors.values())) < 10, errors
    assert table(found["views"]["energy.parts"], "part")[0] == ("total",)


@pytest.mark.stock_kernel
def test_a_source_that_was_held_before_the_trace_is_named(tracer, rubato):
    tracer.insmod("test_wakelock")
    tracer.run(f"""
        echo 1 >{WAKELOCK}/held
        rubato record -e default,power -o trace -- sleep 0.1""")
    findings = report(rubato, "trace", "--threshold", "90ms", "--top", "50")["findings"]
    [finding] = [each for each in findings if each["cause"] == "suspend"]
    assert "wakeup source modem" in finding["text"] and "before the trace" in finding["text"]


@pytest.mark.slow
@pytest.mark.stock_kernel
@pytest.mark.machine(kernel="6.12", cold=True)
def test_failed_suspends_name_the_device_and_the_source(tracer, rubato, host):
    """The attempts get as far as the devices, after which the host's folders hang."""
    tracer.insmod("test_wakelock")
    attempts = f"""
        for obstacle in refuses interrupts; do
            echo 1 >{WAKELOCK}/$obstacle; ! echo freeze >/sys/power/state
            echo 0 >{WAKELOCK}/$obstacle
        done"""
    run_from_memory(tracer, host, f"rubato record -e default,power -o /tmp/trace -- "
                                  f"bash -c '{attempts}'; cd /tmp", "trace")
    found = [each for each in report(rubato, "trace")["findings"] if each["cause"] == "suspend"]
    texts = " ".join(each["text"] for each in found)
    assert "the device test-modem (test-modem) refused: Device or resource busy" in texts
    assert "after the wakeup source modem became active" in texts
    assert [each["victim"]["comm"] for each in found] == ["bash", "bash"]
