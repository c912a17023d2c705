# SPDX-License-Identifier: MIT
"""A CPU outside --cpu is left alone, over a trace's whole life. ftrace counts what reaches it."""
import re

import pytest

pytestmark = pytest.mark.machine(kernel="6.12")  # 6.1 has no events for IPIs

TRACING = "/sys/kernel/tracing"
UNBOUND_CPUS = "/sys/devices/virtual/workqueue/cpumask"  # isolcpus= narrows it in the same way
WATCHED = ("ipi:ipi_send_cpu csd:csd_function_entry workqueue:workqueue_execute_start "
           "timer:timer_expire_entry timer:hrtimer_expire_entry")
CHANGES = 3000  # more than its frequency ring holds, so its reader has to be woken


def ours(lines, cpu):
    """The module's functions that the CPU was made to run, and perf's for the bridge."""
    found = []
    for line in lines:
        function = re.search(r"(?:callback=|func=|function[= ])(\w+)(\S* \[rubato\])?", line)
        target = re.search(r"ipi_send_cpu: cpu=(\d+)", line) or re.search(r"\[(\d+)\]", line)
        if function and int(target[1]) == cpu and (function[2] or function[1] == "remote_function"):
            found.append(function[1])
    return found


def test_a_cpu_outside_is_never_interrupted(daemon, tracer, rubato):
    tracer.run("modprobe cpufreq_userspace")
    tracer.insmod("test_cpufreq")
    tracer.insmod("test_counter", meter=1)
    options = "--cpu 0 -e sched_process_exec,signal_generate --frequency-buffer 64K"
    tracer.run(f"""
        echo userspace >/sys/devices/system/cpu/cpufreq/policy1/scaling_governor
        mountpoint -q {TRACING} || mount -t tracefs none {TRACING}
        echo 1 >{UNBOUND_CPUS}; trap 'echo 3 >{UNBOUND_CPUS}' EXIT
        echo {WATCHED} >{TRACING}/set_event
        rubato start steady {options}
        rubato start flight {options} --mode overwrite
        echo running >{TRACING}/trace_marker
        taskset -c 1 change-speed 1 {CHANGES} 100 200
        rubato rotate steady; rubato snapshot flight; rubato status
        for name in steady flight; do rubato pause $name; rubato resume $name; done
        echo stopping >{TRACING}/trace_marker
        rubato stop steady; rubato stop flight
        echo >{TRACING}/set_event
        cat {TRACING}/trace >/tmp/counted; cp -r /tmp/counted {daemon.state}/steady .""")
    counted = (tracer.dir / "counted").read_text()
    assert len(set(re.search(r"entries-written: (\d+)/(\d+)", counted).groups())) == 1
    lines = [line for line in counted.splitlines() if not line.startswith("#")]
    assert ours(lines, 1) == []
    assert "wake_reader" in ours(lines, 0)
    # Linux itself interrupts every CPU to patch its tracepoints, but only at the two ends.
    assert "do_sync_core" not in re.search(r"write: running(.*)write: stopping", counted, re.S)[1]

    time = rubato.info("steady")["time"]
    assert time["cpus"][1]["frequency_changes"] >= CHANGES - 1 and time["gaps"] == []
