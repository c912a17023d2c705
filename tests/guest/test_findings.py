# SPDX-License-Identifier: MIT
"""Stalls planted beside a busier but innocent task: the first finding must be the planted one.

The guest's clock counts instructions, so a busy host cannot add a stall of its own.
"""
import shlex

import pytest

from host.story import report
from reported import record

pytestmark = pytest.mark.machine(kernel="6.12", icount=True)
CGROUP = "/sys/fs/cgroup/capped"
POLICY = "/sys/devices/system/cpu/cpufreq/policy1"


def plant(tracer, rubato, stall, events="default"):
    """The first finding, once it has the right victim and length; and what was planted."""
    truth = record(tracer, f"plant-stall {stall}", f"-e {events}", "plant-stall").json()
    found = report(rubato, "trace")
    findings = found["findings"]
    busiest = next(row for row in found["views"]["cpu"] if row["comm"] != "planter")
    assert busiest["comm"] == "innocent"
    assert findings[0]["victim"] == {"tid": truth["victim"], "comm": "victim", "function": None}
    assert findings[0]["duration_ns"] == pytest.approx(truth["ns"], rel=0.05), findings
    return findings[0], truth


def test_real_time_hog(tracer, rubato):
    finding, truth = plant(tracer, rubato, "hog 100")
    assert finding["cause"] == "runnable"
    assert finding["culprit"] == {"tid": truth["culprit"], "comm": "hog", "function": None}
    assert "for CPU 1 behind the real-time task hog" in finding["text"]
    shown = rubato.events(*shlex.split(finding["command"])[2:])
    assert {truth["culprit"], truth["victim"]} <= {each["fields"].get("next_pid") for each in shown}

    chosen = report(rubato, "trace", "--comm", "victim")
    assert chosen["findings"][0]["culprit"] == finding["culprit"]
    assert {row["comm"] for row in chosen["views"]["cpu"]} == {"victim"}


def test_long_irq(tracer, rubato):
    tracer.insmod("long_irq")
    finding, _ = plant(tracer, rubato, "write 100 /sys/module/long_irq/parameters/ms")
    assert (finding["cause"], finding["culprit"]) == ("interrupt", None)
    assert "(dawdler)" in finding["text"]


@pytest.mark.parametrize("stall, events, cause, words", [
    ("lock 100 asleep", "default,syscalls", "lock", "which was asleep in clock_nanosleep"),
    ("lock 100", "default", "wakers", "-e default,syscalls"),
])
def test_lock_holder_two_wakers_away(tracer, rubato, stall, events, cause, words):
    finding, truth = plant(tracer, rubato, stall, events)
    assert finding["cause"] == cause
    assert [link["tid"] for link in finding["chain"]] == [truth["middle"], truth["culprit"]]
    assert finding["culprit"]["comm"] == "holder"
    assert words in finding["text"]


@pytest.fixture
def slow_disk(tracer):
    tracer.run("modprobe null_blk irqmode=2 completion_nsec=100000000")
    return "disk 0 /dev/nullb0"


def test_slow_disk(tracer, rubato, slow_disk):
    finding, _ = plant(tracer, rubato, slow_disk, "default,io")
    assert finding["cause"] == "block"
    assert "read of /dev/nullb0 for a block request: a read of 4 KiB on nullb0" in finding["text"]


@pytest.mark.slow
def test_slow_disk_without_its_events(tracer, rubato, slow_disk):
    finding, _ = plant(tracer, rubato, slow_disk)
    assert finding["cause"] == "unknown"
    assert "-e default,block" in finding["text"]


@pytest.fixture
def cgroup(tracer):
    tracer.run(f"""
        echo +cpu +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir {CGROUP}""")
    yield CGROUP
    tracer.run(f"rmdir {CGROUP}; echo -cpu -memory >/sys/fs/cgroup/cgroup.subtree_control")


@pytest.mark.parametrize("stall", ["quota", pytest.param("crowded", marks=pytest.mark.slow)])
def test_cpu_quota(tracer, rubato, cgroup, stall):
    tracer.run(f"echo 20000 120000 >{cgroup}/cpu.max")
    finding, _ = plant(tracer, rubato, f"{stall} 300 {cgroup}")
    assert (finding["cause"], finding["culprit"]) == ("quota", None)
    assert "/capped had used up its CPU quota of 20 ms in every 120 ms" in finding["text"]


def test_a_deadline_task_is_throttled_by_its_own_runtime(tracer, rubato):
    record(tracer, """timeout 0.3 chrt -d --sched-runtime 20000000 --sched-period 100000000 0 \\
           yes >/dev/null || :""", "", "chrt", "timeout", "yes")
    finding = report(rubato, "trace", "--comm", "yes")["findings"][0]
    assert finding["cause"] == "quota" and "SCHED_DEADLINE" in finding["text"], finding
    assert finding["duration_ns"] == pytest.approx(80e6, rel=0.1)


@pytest.mark.slow
def test_a_trigger_on_a_lock_holder_does_not_hide_it(tracer, rubato):
    record(tracer, "plant-stall lock 60 preempted", """-e default,sys_*_futex --mode overwrite \\
           --trigger 'span:runnable && duration > 50ms && comm == holder' --post-trigger 50ms""",
           "plant-stall")
    finding = report(rubato, min((tracer.dir / "trace").glob("snapshot-*")))["findings"][0]
    assert (finding["victim"]["comm"], finding["culprit"]["comm"]) == ("victim", "hog"), finding


def test_frequency_cap(tracer, rubato):
    tracer.insmod("test_cpufreq")
    tracer.run(f"echo performance >{POLICY}/scaling_governor")
    finding, _ = plant(tracer, rubato, f"cap 100 {POLICY}")
    assert (finding["cause"], finding["khz"]) == ("frequency", 600000)
    assert "at 600 MHz, of a possible 1.8 GHz" in finding["text"]


@pytest.mark.slow
def test_memory_reclaim(tracer, rubato, cgroup):
    tracer.run(f"modprobe null_blk irqmode=0; echo 16M >{cgroup}/memory.max")
    record(tracer, f"echo 0 >{cgroup}/cgroup.procs; dd if=/dev/nullb0 of=/dev/null bs=1M count=64",
           "-e default,vmscan", "dd")
    findings = report(rubato, "trace", "--comm", "dd")["findings"]
    assert any(finding["cause"] == "reclaim" and "memory limit" in finding["text"]
               for finding in findings), findings


@pytest.mark.parametrize("events", ["default",
                                    pytest.param("default,syscalls", marks=pytest.mark.slow)])
def test_sleeping_by_choice_is_no_stall(tracer, rubato, events):
    record(tracer, "sleep 0.3 | cat | cat; sh -c 'sleep 0.2; echo' | cat; timeout 0.2 sleep 5 || :",
           f"-e {events}", "sleep", "cat", "sh", "timeout")
    found = report(rubato, "trace", "--threshold", "40ms")
    assert found["findings"] == [] and found["verdict"].startswith("No stall")
    assert max(row["asleep_ns"] for row in found["views"]["offcpu"]) > 250e6


def test_a_flight_recorder_with_a_flooded_cpu_invents_no_stall(tracer, rubato):
    """The flood starts on the quiet CPU, where it was last seen waiting to run."""
    record(tracer, "taskset -c 0 sh -c 'sleep 0.05; exec taskset -c 1 load syscall 100000'",
           "-e default,sys_*_getppid --mode overwrite --buffer 128k",
           "taskset", "sh", "sleep", "load")
    found = report(rubato, "trace", "--threshold", "30ms")
    quiet, flooded = (rubato.events("trace", "--cpu", cpu, "-e", "sched:*,sys_*")[0]["time"]
                      for cpu in "01")
    assert found["start"] == pytest.approx(flooded, abs=1e5) and flooded - quiet > 50e6
    assert found["notes"][0].startswith("All CPUs cover the window from ")
    assert found["findings"] == []


def test_a_trigger_and_the_finding_that_it_fired_for(tracer, rubato):
    record(tracer, "plant-stall hog 8", """--mode overwrite \\
           --trigger 'span:runnable && duration > 7ms && comm == "victim"'""", "plant-stall")
    fired = min((tracer.dir / "trace").glob("snapshot-*"))
    assert rubato.info(fired)["triggers"][0]["trigger"].endswith("comm == 'victim'")
    assert report(rubato, fired)["findings"][0]["victim"]["comm"] == "victim"


def test_a_finding_shows_the_messages_of_drivers(tracer, rubato):
    tracer.run(f"cp {tracer.module('printer')} /tmp")
    record(tracer, "insmod printer.ko; plant-stall hog 100", "", "insmod", "plant-stall")
    finding, = report(rubato, "trace", "--comm", "victim", "--top", "1")["findings"]
    assert [each["text"] for each in finding["messages"]] == ["in softirq", "in irq", "in nmi"]
