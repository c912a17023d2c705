# SPDX-License-Identifier: MIT
"""Guests on the simulated meter of modules/test_meter.c, and a load for it."""

TASKS = ("encoder", "indexer", "physics", "mixer")


def truth(path):
    """Joules by name, from a copy of /proc/test_meter."""
    lines = (line.split(" ", 1) for line in path.read_text().splitlines())
    return {name: int(microjoules) / 1e6 for microjoules, name in lines}


def set_up(guest):
    guest.run("modprobe cpufreq_userspace")
    guest.insmod("test_cpufreq")
    guest.run("echo userspace | tee /sys/devices/system/cpu/cpufreq/policy*/scaling_governor")


def record(guest, name, seconds, sample_ms, **meter):
    """Leaves that trace in guest.dir, and returns the truth about it.

    Three tasks have a frequency each, and bursts about as long as the time between two readings.
    The fourth wakes 250 times a second, at whichever frequency it finds.
    """
    us = sample_ms * 1000
    guest.insmod("test_meter", **meter)
    guest.run(f"""
        rubato record -e default,counters --sample-every {sample_ms}ms -o /tmp/{name} -- \\
            bursts {seconds} encoder:0:1800000:{us // 2}:{2 * us} indexer:0:600000:{us}:{2 * us} \\
                physics:1:1400000:{us}:{us} mixer:1:0:400:3600
        cp /proc/test_meter {name}.truth; rmmod test_meter; cp -r /tmp/{name} .""", timeout=240)
    return truth(guest.dir / f"{name}.truth")


def errors(report, true_joules):
    """How far off each task's energy is, in percent."""
    found = {row["comm"]: row["joules"] for row in report["views"]["energy"]}
    return {name: 100 * (found[name] / true_joules[name] - 1) for name in TASKS}
