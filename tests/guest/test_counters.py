# SPDX-License-Identifier: MIT
"""The machine's counters, from the kernel's own subsystems under the test drivers."""
import re

import pytest

from host.story import report, table
from stored import chunks

THERMAL = "/sys/module/test_thermal/parameters"
BUSY_WATTS = 1.673  # what test_meter.c gives a package with one CPU at its top frequency
# Keeps a CPU busy until the shell condition holds.
BUSY_UNTIL = "busy_until() { until eval \"$1\"; do :; done; }\n"
# Keeps it busy until the recorder, which is its parent, has sampled five more times.
# The debugging kernel has no such file.
UNTIL_SAMPLED = """
    for task in /proc/$PPID/task/*; do [[ $(<$task/comm) != rubato-sampler ]] || io=$task/io; done
    reads() { { read -r; read -r; read -r _ count; } <$io; }
    for _ in 1 2 3 4 5; do
        sleep 0.01; reads; before=$count
        until ((count > before)); do reads; done
    done"""


def load_drivers(guest, **meter):
    guest.run("modprobe governor_simpleondemand")
    guest.insmod("test_cpufreq")
    guest.insmod("test_thermal")
    guest.insmod("test_devfreq")
    guest.insmod("test_meter", **meter)


def values(events, kind, name):
    return [event["fields"]["value"] for event in events
            if event["event"] == f"machine:{kind}" and event["fields"]["name"] == name]


@pytest.mark.stock_kernel
@pytest.mark.machine(cpus=1, icount=True)
def test_every_kind_is_read_and_rapl_is_unwrapped(tracer, rubato):
    load_drivers(tracer, range_uj=200_000)
    tracer.run(f"""
        cat >load <<'EOF'
        timeout 0.2 sh -c 'while :; do :; done'
        echo 85000 >{THERMAL}/temperature; echo 400000000 >/sys/class/devfreq/test-gpu/min_freq
        echo 55000 >{THERMAL}/unreported
EOF
        rubato record -e counters --sample-every 20ms --only-command -o trace -- sh load""")
    events = rubato.events("trace")

    for kind, name, first, last in (("temperature", "soc", 40000, 55000),
                                    ("cooling_state", "cpufreq-cpu0", 0, 3),
                                    ("device_frequency", "test-gpu", 200e6, 400e6),
                                    ("battery_discharging", "BAT0", 1, 1),
                                    ("battery_level", "BAT0", 99, 99),
                                    ("battery_voltage", "BAT0", 3.8e6, 3.8e6)):
        found = values(events, kind, name)
        assert (found[0], found[-1]) == (first, last), kind
    for kind in ("battery_charge", "battery_energy"):
        found = values(events, kind, "BAT0")
        assert found == sorted(found, reverse=True) and found[0] > found[-1]
    assert max(values(events, "battery_current", "BAT0")) < 0 \
        < min(values(events, "battery_power", "BAT0"))
    for name in ("free", "available"):
        assert 2**27 < values(events, "free_memory", name)[0] < 2**30
    assert 0 < max(values(events, "pressure", "cpu")) <= 100_000
    assert {"thermal:thermal_temperature", "thermal:cdev_update", "devfreq:devfreq_frequency"} \
        <= {event["event"] for event in events}

    counters = {row["name"]: row for row in report(rubato, "trace")["views"]["counters"]}
    assert table([counters[name] for name in ("temperature.0.soc", "frequency.test-gpu")],
                 "min", "max", "last") == [(40, 85, 55), (200, 400, 400)]
    assert counters["battery.BAT0.voltage"]["last"] == 3.8

    # This guest's clock leaps while it waits for the host, which rightly restarts the count.
    rapl = [(event["time"], event["fields"]["value"]) for event in events
            if event["event"] == "machine:rapl_energy"]
    rises = [after - before for (start, before), (end, after) in zip(rapl, rapl[1:])
             if (after - before) / (end - start) == pytest.approx(BUSY_WATTS / 1e3, rel=0.02)]
    assert min(sum(rises), max(value for _, value in rapl)) > 200_000, "it must have wrapped"


@pytest.mark.stock_kernel
def test_the_sampler_runs_only_where_a_task_was_running(tracer, rubato):
    tracer.run(f"""
        rubato record -e default,machine:free_memory,workqueue_queue_work --sample-every 20ms \\
            -o /tmp/trace -- taskset 2 bash -c '{UNTIL_SAMPLED}; sleep 0.3'
        cp -r /tmp/trace .""")
    events = rubato.events("trace")
    beats = re.findall(r".*function=beat .*", rubato("print", "trace").stdout)
    assert beats and not [beat for beat in beats if "swapper" in beat]
    woken = [event for event in events if event["event"] == "sched:sched_wakeup"
             and event["fields"]["comm"] == "rubato-sampler" and event["comm"].endswith("H")]
    assert woken and all(event["fields"]["target_cpu"] == event["cpu"] for event in woken)


@pytest.mark.stock_kernel
def test_the_ftrace_recorder_reads_them_too(guest, rubato):
    guest.run(f"""
        rubato record --recorder ftrace -e default,counters --sample-every 20ms -o /tmp/trace -- \\
            bash -c '{UNTIL_SAMPLED}'
        cp -r /tmp/trace .; test -z "$(ls /sys/kernel/tracing/instances)"
        """)
    events = rubato.events("trace", "-e", "machine:*")
    assert len(values(events, "free_memory", "free")) > 3
    assert {event["comm"] for event in events} == {"rubato-sampler"}


@pytest.mark.slow
def test_a_temperature_fires_a_trigger(tracer, daemon, rubato):
    """One zone's rise has an event. The other rise has none, and a restarted daemon reads it."""
    tracer.insmod("test_cpufreq")
    tracer.insmod("test_thermal")
    tracer.run("""
        rubato start told --mode overwrite -e counters -o told --keep-size 1M \\
            --trigger 'thermal_temperature && temp > 80000'
        rubato start read --mode overwrite -e mark -o read --sample-every 20ms \\
            --trigger 'machine:temperature && name == soc && value > 90000'""")
    daemon.kill()
    daemon.start()
    tracer.run(BUSY_UNTIL + f"""
        echo 85000 >{THERMAL}/temperature; busy_until 'compgen -G "told/snapshot-*"'
        echo 95000 >{THERMAL}/unreported; busy_until 'compgen -G "read/snapshot-*"'
        rubato stop told; rubato stop read""")

    for name, event, field, value in (("told", "thermal:thermal_temperature", "temp", 85000),
                                      ("read", "machine:temperature", "value", 95000)):
        events = rubato.events(chunks(tracer.dir / name, "snapshot")[0])
        [trigger] = [each for each in events if each["event"] == "rubato:trigger"]
        before = [each for each in events[:events.index(trigger)] if each["event"] == event]
        assert before[-1]["fields"][field] == value
