# SPDX-License-Identifier: MIT
"""Logs beside kernel traces, on a full disk, and rubato_printk."""
import json
import time

import pytest

from harness.process import install_packages

CONTEXTS = "in task\nin softirq\nin irq\nin nmi\n"
RECORD = "rubato record -e sched_process_exec"


def messages(rubato, *arguments):
    return rubato("print", "--format", "message", *arguments).stdout


@pytest.mark.machine(kernel="6.1")
def test_messages_and_kernel_events_share_one_timeline(tracer, rubato):
    tracer.run("rubato record -e 'sys_enter_close' -o trace -- logger syscalls /tmp/log 2000\n"
               "cp /tmp/log .")
    steps = [event["fields"].get("message") or event["fields"]["fd"]
             for event in rubato.events("trace", "log", "--comm", "logger")
             if event["fields"].get("fd", 1000) >= 1000]
    assert steps == [step for i in range(2000)
                     for step in (f"before {i}\n", 1000 + i, f"after {i}\n")]


@pytest.mark.machine(kernel="6.1")
def test_a_full_disk_counts_its_losses(guest, rubato):
    complaint = guest.run("mount -t tmpfs -o size=500k none /mnt\n"
                          "logger count /mnt/log 50000; cp /mnt/log .").stderr
    info = rubato.info("log")
    assert info["events"] > 10000 and info["events"] + info["lost"] == 50000
    assert f"lost {info['lost']}: No space left on device" in complaint
    assert messages(rubato, "log").endswith("0 49999 abcde\n")


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12")
def test_a_full_copy_on_write_disk_counts_its_losses(guest, rubato):
    """The snapshot makes Btrfs copy the buffer's pages when they are next written."""
    install_packages("btrfs")
    guest.run("modprobe -a loop btrfs; truncate -s 128M /tmp/disk; mkfs.btrfs -q /tmp/disk\n"
              "mount -o loop /tmp/disk /mnt\n"
              "log_steps /mnt/log say=100 'run=btrfs -q subvolume snapshot /mnt /mnt/then; "
              "for size in 1M 4k 4k; do dd if=/dev/zero bs=$size >>/mnt/fill; sync; done' say=20 "
              "'run=rm /mnt/fill; btrfs filesystem sync /mnt' say=2000\n"
              "cp /mnt/log .", timeout=110)
    info, lost = rubato.info("log"), json.loads((guest.dir / "outcome").read_text())["lost"]
    assert (info["events"], info["lost"], lost) == (2100, 20, 20)
    assert messages(rubato, "log").endswith("0 2119 abcde\n")


def test_printk_reaches_every_trace_and_outlives_its_module(tracer, host, rubato):
    tracer.run(f"{RECORD} -o outer -- {RECORD} --mode overwrite -o inner -- "
               f"sh -c 'insmod {tracer.module('printer')}; rmmod printer'")
    text = messages(rubato, "outer")
    first, cut = text.split("xxx", 1)
    assert first == \
        "-1 4294967295 ffffffffffffffff -2|ab  |cd|g 100%\n192.0.2.1 by the kernel\n(null)\n"
    assert 500 < cut.count("x") < 640 and cut.lstrip("x") == CONTEXTS + "goodbye\n"
    assert messages(rubato, "inner") == text
    fields = rubato.events("outer", "-e", "printk")[0]["fields"]
    assert (fields["file"], fields["arguments"][:2]) == ("printer.c", [-1, 2**32 - 1])
    assert host.run("babeltrace2 outer | grep -c rubato:printk").stdout == "9\n"


@pytest.mark.machine(kernel="6.1")
def test_a_filter_in_the_kernel_sees_the_text_of_printk(tracer, rubato):
    tracer.run(f"""{RECORD} -o trace --where 'message == "in *irq*"' -- """
               f"insmod {tracer.module('printer')}")
    assert messages(rubato, "trace") == "in softirq\nin irq\n"


@pytest.mark.slow
@pytest.mark.kernel_trouble
@pytest.mark.machine(kernel="6.12", memory=384, append="panic=0", qemu=("-device", "vmcoreinfo"))
def test_printk_reads_from_a_crash_dump(tracer, rubato):
    tracer.run("modprobe qemu_fw_cfg")
    tracer.start(f"exec {RECORD} -o /tmp/flight --mode overwrite --buffer 64k --subbuf-size 16k "
                 "-- sh -c 'echo up; exec sleep 600'").expect("up")
    tracer.run(f"taskset 1 insmod {tracer.module('printer')} count=5000; taskset 1 rmmod printer")
    tracer.spoiled = True
    tracer.start("echo c >/proc/sysrq-trigger")
    trouble, deadline = "", time.monotonic() + 60
    while "Kernel panic" not in trouble:
        assert time.monotonic() < deadline
        time.sleep(0.1)
        trouble += tracer.take_trouble()
    time.sleep(0.5)
    tracer.qmp("dump-guest-memory", paging=False, protocol=f"file:{tracer.dir}/dump", format="elf")
    tracer.stop()
    rubato("recover", "dump", "-o", "trace")
    text = messages(rubato, "trace")
    assert "number 0\n" not in text
    assert text.endswith("".join(f"number {i}\n" for i in range(4500, 5000))
                         + CONTEXTS + "goodbye\n")
