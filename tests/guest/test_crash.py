# SPDX-License-Identifier: MIT
"""Panics a guest while numbered events are written on two CPUs, and recovers them."""
import struct
import time

import pytest

from numbered import check_numbers, finished_numbers

LAST = 60000
MACHINE = dict(memory=384, append="panic=0", qemu=("-device", "vmcoreinfo"))
RECORD = "exec rubato record -e sched_switch --subbuf-size 16k"


def record(guest, name, options):
    job = guest.start(f"{RECORD} -o /tmp/{name} {options} -- sh -c 'echo up; exec sleep 600'")
    job.expect("up")
    return job


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)


def panic(guest):
    guest.start(f"insmod {guest.module('numbered')} last={LAST}")
    guest.spoiled = True


def mend_for_makedumpfile(path):
    """It expects the program headers just after the ELF header, where QEMU 7.2 puts others."""
    path.chmod(0o600)
    with path.open("r+b") as file:
        head = bytearray(file.read(4096))
        offset, count = struct.unpack_from("<32xQ16xH", head)
        head[64:64 + 56 * count] = head[offset:offset + 56 * count]
        struct.pack_into("<QQI6H", head, 32, 64, 0, 0, 64, 56, count, 0, 0, 0)
        file.seek(0)
        file.write(head)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


@pytest.mark.kernel_trouble
@pytest.mark.machine(**MACHINE)
def test_every_form_of_dump_gives_the_events_up_to_the_panic(tracer, host, rubato):
    tracer.run("modprobe qemu_fw_cfg")
    record(tracer, "flight", "--mode overwrite --buffer 256k")
    tracer.run(f"{RECORD} -o /tmp/ended --mode overwrite --buffer 8M -- true")
    panic(tracer)
    log = []
    wait_for(lambda: log.append(tracer.take_trouble()) or "last number" in "".join(log), "a panic")
    time.sleep(0.5)
    for name, form in (("qemu", "elf"), ("qemu-flattened", "kdump-zlib")):
        tracer.qmp("dump-guest-memory", paging=False, protocol=f"file:{tracer.dir}/{name}",
                   format=form)
    tracer.stop()

    summary = rubato("recover", "qemu", "-o", "trace").stderr
    finished = finished_numbers(rubato, "qemu")
    assert finished[0] == LAST
    events = [event for event in rubato.events("trace") if event["event"] != "rubato:overwritten"]
    check_numbers(events, dict(enumerate(finished)))
    assert f"recovered {len(events):,} events" in summary
    assert all(cpu["overwritten"] > 0 == cpu["lost"] for cpu in rubato.info("trace")["cpus"])
    assert host.run("babeltrace2 trace | grep -c 'rubato:value'").stdout.strip() == \
        str(sum(event["event"] == "rubato:value" for event in events))

    mend_for_makedumpfile(host.dir / "qemu")
    forms = {"zlib": "-c", "lzo": "-l", "raw": "", "elf": "-E"}
    for name, option in forms.items():
        host.run(f"makedumpfile -d 31 {option} qemu {name}; "
                 f"makedumpfile -d 31 {option} -F qemu >{name}-flattened")
    for dump in ["qemu-flattened", *forms, *(f"{name}-flattened" for name in forms)]:
        rubato("recover", dump, "-o", f"from-{dump}")
        assert contents(host.dir / f"from-{dump}") == contents(host.dir / "trace"), dump
    # The ended trace's root is wiped, so not even a search of all memory finds it.
    rubato("recover", "qemu", "--earlier-boots", "-o", "everything")
    assert contents(host.dir / "everything") == contents(host.dir / "trace")

    search = ["--virtual", "--string", "Linux version", "--value", hex(0x7a11ed << 40 | LAST)]
    for name in ("zlib", "elf"):
        host.run(f"makedumpfile -R {name}-unpacked <{name}-flattened")
        found = rubato("search", f"{name}-flattened", *search).stdout
        assert found == rubato("search", f"{name}-unpacked", *search).stdout
        assert len(found.splitlines()) > 2


def test_the_running_kernel_through_kcore(tracer, rubato):
    record(tracer, "first", "--mode overwrite --buffer 256k")
    record(tracer, "second", "--buffer 1M")
    tracer.run("printf 'still here' >/dev/rubato; rubato recover /proc/kcore -o both")
    for name in ("record", "record-2"):
        assert "still here" in rubato("print", f"both/{name}").stdout

    init_task = tracer.run("grep ' init_task$' /proc/kallsyms").stdout.split()[0]
    found = tracer.run("rubato search /proc/kcore --virtual --string swapper/0 --format json "
                       f"--range {init_task}+8k").json()
    assert tracer.run("rubato search /proc/kcore --string swapper/0 --count "
                      f"--range {found['physical']}+1").stdout == "1\n"


LOAD_CAPTURE_KERNEL = """
import ctypes, os, sys
KEXEC_FILE_LOAD, ON_CRASH = 320, 2
line = b"console=ttyS0 nr_cpus=1 irqpoll reset_devices panic=0 quiet\\0"
kernel, initramfs = (os.open(path, os.O_RDONLY) for path in sys.argv[1:])
libc = ctypes.CDLL(None, use_errno=True)
if libc.syscall(KEXEC_FILE_LOAD, kernel, initramfs, len(line), line, ON_CRASH):
    sys.exit(os.strerror(ctypes.get_errno()))
"""

CAPTURE_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
rubato recover /proc/vmcore -o /saved/trace 2>/saved/messages
rubato search /proc/vmcore --virtual --string 'Linux version' --count >/saved/count
stty -F /dev/ttyS1 raw 115200
{ tar -cz -C / saved | base64; echo .; } >/dev/ttyS1
sleep 600
"""


@pytest.mark.slow
@pytest.mark.kernel_trouble
@pytest.mark.machine(append="crashkernel=256M", qemu=(
    "-chardev", "file,id=saved,path={share}/serial", "-device", "isa-serial,chardev=saved,index=1"))
def test_recovery_inside_the_capture_kernel(tracer, host, rubato):
    (host.dir / "load.py").write_text(LOAD_CAPTURE_KERNEL)
    host.run("mkdir -p root/{bin,dev,proc,saved}; cp /bin/busybox $(command -v rubato) root/bin; "
             "cp --parents $(ldd root/bin/rubato | grep -o '/[^ ]*') root; "
             f"cp {tracer.kernel.image} kernel")
    (host.dir / "root/init").write_text(CAPTURE_INIT)
    host.run("cd root; chmod +x init; find . | cpio --quiet -o -H newc >../initramfs")
    tracer.run("python3 load.py kernel initramfs", timeout=180)

    record(tracer, "flight", "--mode overwrite --buffer 256k")
    panic(tracer)
    serial = tracer.share / "serial"
    wait_for(lambda: serial.read_text().endswith(".\n"), "the capture kernel", 300)
    tracer.stop()
    host.run(f"head -n -1 {serial} | base64 -d | tar -xz")
    assert "recovered" in (host.dir / "saved/messages").read_text()
    assert int((host.dir / "saved/count").read_text()) > 0
    check_numbers(rubato.events("saved/trace"), {0: LAST})
