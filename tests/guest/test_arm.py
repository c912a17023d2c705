# SPDX-License-Identifier: MIT
"""What only ARM has: its two counters, and its mixes of 32 and 64 bits.

Uses true_time through harness/scaling.py. Tests marked `arm` in other files run on ARM too.
"""
import errno
import os

import pytest

from harness import build, device, scaling
from harness.scaling import checked, percentile, record, stamp

pytestmark = [pytest.mark.slow, pytest.mark.machine(arch="arm64"),
              pytest.mark.machine(arch="armhf")]

AT_FDCWD = -100


def test_the_timer_is_the_default_and_cycles_are_on_offer(tracer):
    report = tracer.run("rubato doctor --format json").json()
    assert [(each["name"], each["max_hz"], each["shared"]) for each in report["counters"]] == [
        ("arch", 62_500_000, True), ("clock", 10**9, True),
        ("cycles", pytest.approx(10**9, rel=0.02), False)]


def test_cycles_survive_hotplug(tracer, rubato):
    tracer.insmod("true_time")
    both = f"{stamp(100, 100, 8)}; {stamp(100, 100, 8, cpu=1)}"
    record(tracer, f"""
        {both}
        echo 0 >/sys/devices/system/cpu/cpu1/online; {stamp(50)}
        echo 1 >/sys/devices/system/cpu/cpu1/online; {both}""",
           ["cycles", "arch"], "-e default")
    for counter in ("cycles", "arch"):
        stamps = checked(rubato, counter, 100)
        _, back = rubato.events(counter, "-e", "frequency:hotplug")
        # A counter that had not come back would leave only the anchors around idle.
        later = [each for each in stamps if each.cpu == 1 and each.time > back["time"]]
        assert percentile((each.bound for each in later), 50) < 50_000


@pytest.mark.machine(arch="arm64", kernel="6.1", cpus=1, icount=True)
@pytest.mark.machine(arch="armhf", kernel="6.12", cpus=1, icount=True)
def test_cycles_are_accurate_while_the_register_wraps(tracer, rubato):
    """At 1 GHz 32 bits last 4.3 seconds."""
    tracer.insmod("true_time")
    record(tracer, stamp(10_000, 2000, 4, 2), ["cycles", "arch"])
    for counter in ("cycles", "arch"):
        stamps = checked(rubato, counter)
        print(counter, "error p99, worst:", percentile((each.error for each in stamps), 99),
              max(each.error for each in stamps))
        scaling.assert_accurate(stamps)


def check_narrow_calls(rubato, pid, named):
    def last(name):
        found = rubato.events("trace", "-e", name, "--pid", pid)[-1]["fields"]
        return list(found.values()), list(found)

    assert last("sys_enter_read")[0][:3] == [1001, 0xfffff000, 9]
    assert last("sys_exit_read")[0] == [-errno.EBADF]
    # A 64-bit argument takes an even pair of registers.
    values, _ = last("sys_enter_pwrite64")
    assert values[:3] + values[4:] == [1003, 0, 3, 5, 1 << 8]
    values, names = last("sys_enter_openat")
    assert values[1:3] == ["/no/compat", os.O_RDWR]
    if named:
        assert (names[:2], values[0]) == (["dfd", "filename"], AT_FDCWD)
        assert last("sys_enter_lseek")[0] == [1002, -2, os.SEEK_END]


@pytest.mark.machine(arch="armhf", kernel="6.12")
def test_syscalls_of_a_32_bit_kernel(tracer, rubato):
    pid = tracer.run("rubato record -e syscalls -o trace -- known-calls compat").stdout.strip()
    check_narrow_calls(rubato, pid, named=True)


@pytest.fixture(scope="module")
def armhf():
    """A command that runs a 32-bit program, and where such programs are."""
    tree = build.tree_for("armhf")
    tree.make({"known-calls"})
    libraries = device.image("armhf") / "usr/lib"
    return f"{libraries}/ld-linux-armhf.so.3 --library-path {libraries} {tree.bin}"


@pytest.mark.machine(arch="arm64")
@pytest.mark.parametrize("tools", [64, 32])
def test_32_bit_programs_on_a_64_bit_kernel(armhf, tracer, rubato, tools):
    recorder = "rubato" if tools == 64 else f"{armhf}/rubato"
    result = tracer.run(f"{recorder} record -e syscalls -o trace -- {armhf}/known-calls compat")
    check_narrow_calls(rubato, result.stdout.strip(), named=tools == 64)


@pytest.mark.machine(arch="arm64")
def test_an_exec_into_the_other_abi_ends_under_its_own_name(armhf, tracer, rubato):
    tracer.run(f"""rubato record -e syscalls --only-command -o trace -- \\
                   known-calls exec-at {armhf}/known-calls exec-at $(command -v known-calls) \\
                   after-exec""")
    exits = rubato.events("trace", "-e", "sys_exit_execveat")
    assert [event["fields"]["ret"] for event in exits] == [0, 0]
