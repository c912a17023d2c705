# SPDX-License-Identifier: MIT
"""A flight recorder in reserved RAM, across resets. unit/survivor.c damages such RAM natively."""
import signal

import pytest

from harness.daemon import Daemon, marks
from harness.native import await_true
from numbered import check_numbers, finished_numbers

RESERVED = dict(memory=384, reserved=2048, append="panic=0")
PARAMETER = "/sys/module/rubato/parameters/memmap"
SURVIVE = "--mode overwrite --survive-reset"
CONFIG = """
[flight]
mode = overwrite
survive-reset = yes
events = sched_switch
buffer = 256K
subbuf-size = 16K
"""


def prepare(guest):
    """Returns a daemon, not yet started, whose state is on the host and so outlives a boot."""
    daemon = Daemon(guest)
    daemon.config, daemon.state = guest.dir / "config", guest.dir / "state"
    daemon.config.mkdir(exist_ok=True)
    (daemon.config / "flight.conf").write_text(CONFIG)
    guest.spoiled = True
    guest.insmod("rubato", **guest.machine.reserved_parameters)
    return daemon


def save_region(guest, name):
    guest.qmp("pmemsave", val=guest.machine.reserved_at, size=guest.machine.reserved << 10,
              filename=str(guest.dir / name))
    return (guest.dir / name).read_bytes()


def real_events(rubato, trace):
    return [event for event in rubato.events(trace) if event["event"] != "rubato:overwritten"]


def refusal(guest, options="--buffer 64k"):
    result = guest.run(f"rubato record -e mark {SURVIVE} {options} -o /tmp/refused -- true",
                       check=False)
    assert result.status
    return result.stderr


@pytest.mark.slow
@pytest.mark.machine(**RESERVED)
@pytest.mark.machine(arch="arm64", kernel="6.12", **RESERVED)
@pytest.mark.machine(arch="armhf", kernel="6.12", **RESERVED)
def test_the_numbers_run_unbroken_to_a_reset_from_outside(guest, rubato):
    daemon = prepare(guest)
    daemon.start()
    assert daemon.status("flight")["survivor"] is None
    guest.insmod("numbered")
    await_true(lambda: all(cpu["overwritten"] for cpu in daemon.status("flight")["cpus"]),
               "both rings were full")
    guest.qmp("stop")
    guest.qmp("dump-guest-memory", paging=False, protocol=f"file:{guest.dir}/dump")
    before = save_region(guest, "image")
    guest.press_reset()

    # Neither of these can store it, so neither may touch it.
    daemon = prepare(guest)
    early = guest.run(f"rubatod --early --config {daemon.config}", check=False)
    assert early.status and "left to the next rubatod" in early.stderr
    guest.run("mount -t tmpfs -o size=64k none /mnt")
    full = guest.run(f"rubato record {SURVIVE} -e mark --buffer 64k -o /mnt/t -- true", check=False)
    assert full.status and "must be stored first" in full.stderr
    assert save_region(guest, "untouched") == before

    daemon.start()
    status = daemon.status("flight")
    survivor = status["survivor"]
    assert status["state"] == "running" and status["healthy"]
    assert (survivor["cause"], survivor["damaged"]) == ("reset", False)
    assert survivor["path"] in guest.run("rubato status").stdout
    daemon.kill(signal.SIGTERM)
    daemon.start()
    assert daemon.status("flight")["survivor"] == survivor
    guest.stop()

    events = real_events(rubato, survivor["path"])
    check_numbers(events, dict(enumerate(finished_numbers(rubato, "dump"))), panicked=None)
    assert len(events) == survivor["events"]
    assert all(cpu["overwritten"] > 0 == cpu["lost"]
               for cpu in rubato.info(survivor["path"])["cpus"])
    rubato("recover", "image", "-o", "native")
    assert real_events(rubato, "native") == events
    rubato("recover", "image", "--checked-only", "-o", "checked")
    assert rubato.info("checked")["lost"] == survivor["unchecked"]


@pytest.mark.slow
@pytest.mark.kernel_trouble
@pytest.mark.machine(kernel="6.12", memory=384, append="panic=0 reserve_mem=2M:4K:rubato")
def test_after_a_panic_every_event_has_a_checksum(guest, rubato):
    last = 30000
    prepare(guest).start()
    guest.start(f"insmod {guest.module('numbered')} last={last}")
    await_true(lambda: "end Kernel panic" in guest.console(), "the panic", 300)
    guest.press_reset()

    daemon = prepare(guest)
    daemon.start()
    survivor = daemon.status("flight")["survivor"]
    guest.stop()
    assert (survivor["cause"], survivor["unchecked"], survivor["damaged"]) == ("panic", 0, False)
    check_numbers(real_events(rubato, survivor["path"]), {0: last})


@pytest.mark.slow
@pytest.mark.machine(**RESERVED)
def test_the_region_from_start_to_stop(guest, rubato):
    daemon = prepare(guest)
    assert "cannot hold" in refusal(guest, "--buffer 1M")
    daemon.start()
    assert "another trace has the reserved RAM" in refusal(guest)
    assert "rubato" in guest.run("cat /proc/iomem").stdout
    if "disk" in guest.run("cat /sys/power/state").stdout:
        assert guest.run("echo disk >/sys/power/state", check=False).status
        assert "before hibernating" in guest.console()

    # With no packet sealed, only a timer can have summed these.
    def is_checked(text):
        save_region(guest, "image")
        rubato("recover", "image", "--checked-only", "--force", "-o", "checked", check=False)
        return f'text="{text}"' in rubato("print", "checked").stdout

    for text, prelude in (("first", ""), ("plugged", "echo 0 >online; echo 1 >online;")):
        guest.run(f"cd /sys/devices/system/cpu/cpu1; {prelude} taskset 2 rubato mark {text}")
        await_true(lambda: guest.run("true") and is_checked(text), f"'{text}' had a checksum")

    guest.run("rubato snapshot flight -o live")
    assert marks(rubato, "live") == ["first", "plugged"]
    guest.run("rubato stop flight")
    await_true(lambda: set(save_region(guest, "image")) == {0x5a}, "the region was wiped")
    daemon.kill(signal.SIGINT)

    guest.run(f"echo 256K@{guest.machine.reserved_at} >{PARAMETER}")
    assert "cannot hold" in refusal(guest, "--buffer 16k --frequency-buffer 64k -e 'syscalls:*'")
    guest.insmod("squatter", address=guest.machine.reserved_at + 4096)
    assert "('squatter' in /proc/iomem): another driver has that" in refusal(guest)
    guest.run("rmmod rubato")


@pytest.mark.slow
@pytest.mark.stock_kernel
@pytest.mark.machine(kernel="6.12", **RESERVED)
def test_a_reboot_and_a_trace_that_cannot_be_read(guest, rubato):
    daemon = prepare(guest)
    daemon.start()
    guest.start("rubato mark goodbye; busybox halt -f -n")
    await_true(lambda: "System halted" in guest.console(), "the halt")
    guest.press_reset()

    prepare(guest).start()
    survivor = daemon.status("flight")["survivor"]
    assert survivor["cause"] == "reboot" and marks(rubato, survivor["path"]) == ["goodbye"]
    guest.qmp("stop")
    before = save_region(guest, "image")
    guest.press_reset()

    # In half the region the rings are not where the trace says.
    daemon = prepare(guest)
    guest.run(f"echo 1M@{guest.machine.reserved_at} >{PARAMETER}")
    daemon.start()
    survivor = daemon.status("flight")["survivor"]
    assert survivor["damaged"] and survivor["path"].endswith("/reserved-ram.img")
    assert (daemon.state / "flight/reserved-ram.img").read_bytes() == before[:1 << 20]
    assert rubato.info(daemon.state / "flight")["events"]


@pytest.mark.newest
def test_memory_that_is_not_reserved_for_it_is_refused(tracer):
    assert "no RAM is reserved" in refusal(tracer)
    device = tracer.run("grep -m1 -B1 virtio-pci /proc/iomem").stdout.split("-")[0].strip()
    for where, words in (
            ("1M@512M", ["1 MiB at 0x20000000 ('System RAM'", "System RAM, which"]),
            (f"64K@{int(device, 16) & ~0xffff}", ["a device's or the firmware's"]),
            ("256K@0xfffc0000", ["'Reserved'", "a device's or the firmware's"]),
            ("1M@64G", ["a device's or the firmware's"]),
            ("1M@0x20000800", ["whole pages"]),
            ("4K@512M", ["whole pages"]),
            ("1M@0xfffffffffffff000", ["whole pages"]),
            ("1M", ["not SIZE@ADDRESS"])):
        tracer.run(f"echo {where} >{PARAMETER}")
        said = refusal(tracer)
        assert all(word in said for word in words), said
