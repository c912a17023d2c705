# SPDX-License-Identifier: MIT
"""The harness keeps the promises that every other guest test leans on."""
import re
import signal

import pytest

from harness import debug_kernel, firmware
from harness.channel import GuestLost

one_kernel = pytest.mark.machine(kernel="6.12")


def test_script_gives_its_output_and_status(guest):
    result = guest.run("uname -r; seq 100000 >&2; exit 3", check=False)
    assert result.stdout == guest.kernel.release + "\n"
    assert result.stderr == "".join(f"{n}\n" for n in range(1, 100001))
    assert result.status == 3


def test_folder_is_shared_both_ways(guest):
    (guest.dir / "question").write_text("ping")
    guest.run(f"tr i o <question >{guest.dir}/answer")
    assert (guest.dir / "answer").read_text() == "pong"


@one_kernel
def test_job_runs_in_the_background(guest):
    job = guest.start("echo up; exec sleep 100")
    job.expect("up")
    assert guest.run(f"test -d /proc/{job.pid}").status == 0
    job.signal(signal.SIGINT)
    assert job.wait(check=False).status == 128 + signal.SIGINT


def test_reset_undoes_a_test(guest):
    state = """cut -d ' ' -f 1 /proc/modules; cat /proc/mounts /sys/devices/system/cpu/online \
        /proc/sys/kernel/pid_max /sys/kernel/tracing/{set_event,trace_clock}; ls -A /tmp
        pgrep -c sleep || true"""
    before = guest.run(state).stdout
    guest.insmod("empty_probe", sched=True)
    guest.run("""mount -t tmpfs none /dev/shm; mount -t tmpfs none /mnt; cd /mnt
        setsid sleep 100 &
        echo 0 >/sys/devices/system/cpu/cpu1/online; echo 999 >/proc/sys/kernel/pid_max
        cd /sys/kernel/tracing; echo sched_switch >set_event; echo mono >trace_clock; >/tmp/file""")
    assert guest.run(state).stdout != before
    assert guest.reset() == ""
    assert guest.run(state).stdout == before


@one_kernel
@pytest.mark.wrecks_guest
def test_lockdown_calls_for_a_new_guest(guest):
    guest.run("echo integrity >/sys/kernel/security/lockdown")
    guest.reset()
    assert guest.spoiled


@pytest.mark.wrecks_guest
def test_warning_is_noticed(guest):
    guest.insmod("misbehave")
    assert "misbehave_init" in guest.take_trouble()


@one_kernel
@pytest.mark.wrecks_guest
def test_panic_is_noticed(guest):
    with pytest.raises(GuestLost, match="the guest died"):
        guest.insmod("misbehave", how="panic")
    assert "Kernel panic - not syncing: on request" in guest.take_trouble()


@one_kernel
@pytest.mark.wrecks_guest
def test_a_real_breakpoint_is_not_blamed_on_the_emulator(guest):
    with pytest.raises(GuestLost, match="the guest died"):
        guest.insmod("misbehave", how="breakpoint")
    assert "int3: 0000 [#1]" in guest.take_trouble()
    assert guest.emulator_fault() == ""


@pytest.mark.machine(kernel="debug")
@pytest.mark.wrecks_guest
def test_the_checkers_are_noticed(guest):
    def misbehave(how):
        guest.insmod("misbehave", how=how)
        guest.run("rmmod misbehave")
        return guest.take_trouble()

    misbehave("leak")
    assert "do_init_module" in debug_kernel.leaks(guest)
    assert "circular locking dependency" in misbehave("lock_order")
    assert "smp_processor_id() in preemptible" in misbehave("preemptible")
    assert "KASAN: slab-use-after-free" in misbehave("use_after_free")


@one_kernel
@pytest.mark.wrecks_guest
def test_timeout_shows_where_the_script_hangs(guest):
    with pytest.raises(GuestLost, match="nanosleep"):
        guest.run("sleep 100", timeout=2)


@pytest.mark.machine(kernel="6.12", cpus=4, nodes=2)
def test_numa_nodes(guest):
    assert guest.run("cat /sys/devices/system/node/node*/cpulist").stdout == "0-1\n2-3\n"


@pytest.mark.machine(kernel="6.12")
@pytest.mark.machine(kernel="6.1", old_cpu=True)
def test_only_an_old_cpu_lacks_a_constant_tsc(guest):
    assert ("constant_tsc" in guest.run("cat /proc/cpuinfo").stdout) != guest.machine.old_cpu


@pytest.mark.stock_kernel
@pytest.mark.machine(kernel="6.12", cold=True)
@pytest.mark.slow
def test_a_wake_up_leaves_an_offline_cpu_halted_in_the_firmware(guest):
    guest.move_into_memory()
    guest.run(f"echo 0 >/sys/devices/system/cpu/cpu1/online; {firmware.NAP}")
    registers = guest.qmp("human-monitor-command", **{"command-line": "info registers 1"})
    assert re.search(r"EIP=000[ef]\w{4} .* HLT=1", registers), registers
