# SPDX-License-Identifier: MIT
"""Block requests of real drivers, beside the kernel's own statistics."""
from collections import Counter

import pytest

from host.story import MS, report, table

READERS = """
    for name in one two three; do
        /tmp/$name if=/dev/nullb0 of=/dev/null bs=4k count=8 iflag=direct status=none &
    done; wait"""
# Debian's 6.1 has no nvme-loop, and its SCSI modules cannot all be unloaded.
one_kernel = pytest.mark.machine(kernel="6.12")
DIRECT = "dd if=/dev/zero oflag=direct status=none"
# In /sys/block/DISK/stat: the requests, and their sectors.
COLUMNS = {"read": (0, 2), "write": (4, 6), "discard": (11, 13), "flush": (15, None)}


def record(tracer, load, options="-e io"):
    """Returns the kernel's (disk, operation, requests, bytes) for that time."""
    (tracer.dir / "load").write_text(load)
    tracer.run(f"""
        grep -H . /sys/block/*/stat >before
        rubato record {options} -o /tmp/trace -- bash -e load
        grep -H . /sys/block/*/stat >after; cp -r /tmp/trace .""")
    before, after = (dict(line.split(":") for line in (tracer.dir / name).read_text().splitlines())
                     for name in ("before", "after"))
    rows = []
    for path in after:
        grown = [int(b) - int(a) for a, b in zip(before[path].split(), after[path].split())]
        rows += [(path.split("/")[3], operation, grown[count], 512 * grown[size] if size else 0)
                 for operation, (count, size) in COLUMNS.items() if grown[count]]
    return sorted(rows)


def slow_disk(tracer, ms, depth):
    """Requests beyond `depth` wait for a kworker to issue them."""
    tracer.run(f"""
        for name in one two three; do cp /bin/dd /tmp/$name; done
        modprobe null_blk irqmode=2 completion_nsec={ms * MS} hw_queue_depth={depth}
        cd /sys/block/nullb0/queue
        echo mq-deadline >scheduler; echo 16 >nr_requests; echo 2 >nomerges""")


def views(rubato, *options):
    return report(rubato, "trace", "--view", "block", *options)["views"]


def disks(found):
    return sorted(row for row in table(found["block"], "device", "operation", "count", "bytes")
                  if row[1] != "command")


@pytest.mark.parametrize("depth, options", [(64, "-e block_rq_issue,block_rq_complete"),
                                            (1, "-e io --comm two")])
def test_tasks_that_read_the_same_sectors(tracer, rubato, depth, options):
    slow_disk(tracer, 20, depth)
    theirs = record(tracer, READERS, options)
    found = views(rubato)
    assert disks(found) == theirs == [("nullb0", "read", 24, 24 * 4096)]
    shares = dict.fromkeys(["one", "two", "three"], 8)
    if "-e io" not in options:
        # Without bios a request is of the task that issued it, which may be another reader.
        shares = Counter(event["comm"] for event in rubato.events("trace", "-e", "block_rq_issue"))
    assert dict(table(found["block.tasks"], "comm", "count")) == shares
    assert disks(views(rubato, "--comm", "two")) == \
        ([("nullb0", "read", shares["two"], shares["two"] * 4096)] if shares["two"] else [])
    lengths = [event["fields"]["duration"] for event in rubato.events("trace", "-e", "span:block")
               if event["event"] == "span:block"]
    assert len(lengths) == 24 and min(lengths) > 19 * MS


@pytest.mark.newest
@one_kernel
@pytest.mark.slow
@pytest.mark.stock_kernel
def test_a_file_system_on_a_scsi_disk_that_is_often_busy(tracer, rubato):
    """Merges, splits, flushes, discards, requeues and passthrough commands."""
    disk = tracer.run("""
        modprobe -a sd_mod ext4; modprobe scsi_debug dev_size_mb=16 lbpu=1 lbpws=1 delay=0
        until ls /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*/holders \\
            >/dev/null 2>&1; do sleep 0.05; done
        disk=$(ls /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block); echo $disk
        mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 /dev/$disk
        echo 64 >/sys/block/$disk/queue/max_sectors_kb
        echo $((0x8000)) >/sys/bus/pseudo/drivers/scsi_debug/opts
        echo 9 >/sys/bus/pseudo/drivers/scsi_debug/every_nth""").stdout.strip()
    theirs = record(tracer, f"""
        mount -o discard /dev/{disk} /mnt
        for file in 1 2 3; do head -c 1M /dev/zero >/mnt/$file; sync /mnt/$file; done
        dd if=/mnt/1 of=/dev/null bs=1M iflag=direct status=none
        rm /mnt/2; umount /mnt
        for how in -f -fz; do blkdiscard $how -l 1M /dev/{disk} 2>&1; done
        echo 1 >/sys/block/{disk}/device/rescan""")
    found = views(rubato)
    assert disks(found) == theirs and len(theirs) == len(COLUMNS)
    assert ("dd", "read", 2**20) in table(found["block.tasks"], "comm", "operation", "bytes")
    assert rubato.events("trace", "-e", "block_rq_requeue")
    commands = rubato.events("trace", "-e", "block_rq_complete",
                             "--where", f"sector == {2**64 - 1} && rwbs == N")
    assert (disk, "command", len(commands)) in table(found["block"], "device", "operation", "count")


@pytest.mark.newest
@pytest.mark.stock_kernel
def test_devices_that_make_no_requests(tracer, rubato):
    tracer.run("""
        modprobe null_blk nr_devices=3 irqmode=2 completion_nsec=1000000
        modprobe -a dm-delay zram; echo 4M >/sys/block/zram0/disksize
        dmsetup create slow --noudevsync --table '0 8192 delay /dev/nullb0 0 30'
        dmsetup create wide --noudevsync --table '0 8192 striped 2 16 /dev/nullb1 0 /dev/nullb2 0'
        """)
    try:
        theirs = record(tracer, f"""
            {DIRECT} of=/dev/dm-0 bs=4k count=5
            {DIRECT} of=/dev/dm-1 bs=32k count=5
            {DIRECT} of=/dev/zram0 bs=8k count=5""", "-e io --comm dd")
    finally:
        tracer.run("dmsetup remove_all --noudevsync")
    found = views(rubato)
    assert disks(found) == theirs and len(theirs) == 6
    slowest = found["block.worst"][0]
    assert (slowest["device"], slowest["comm"]) == ("dm-0", "dd")
    assert slowest["duration_ns"] > 25 * MS


@pytest.mark.newest
@one_kernel
@pytest.mark.slow
@pytest.mark.stock_kernel
def test_multipath_nvme(tracer, rubato):
    tracer.run("""
        modprobe -a null_blk nvme-loop; mount -t configfs none /sys/kernel/config
        cd /sys/kernel/config/nvmet; mkdir -p subsystems/box/namespaces/1 ports/1
        echo 1 >subsystems/box/attr_allow_any_host
        echo -n /dev/nullb0 >subsystems/box/namespaces/1/device_path
        echo 1 >subsystems/box/namespaces/1/enable
        echo loop >ports/1/addr_trtype; ln -s $PWD/subsystems/box ports/1/subsystems/
        echo transport=loop,nqn=box >/dev/nvme-fabrics
        until [[ -e /dev/nvme0n1 ]]; do sleep 0.05; done; sleep 0.3""")
    try:
        theirs = record(tracer, f"{DIRECT} of=/dev/nvme0n1 bs=4k count=5")
    finally:
        tracer.run("""
            echo 1 >/sys/class/nvme/nvme0/delete_controller; cd /sys/kernel/config/nvmet
            rm ports/1/subsystems/box; rmdir ports/1 subsystems/box/namespaces/1 subsystems/box""")
    assert {(disk, "write", 5, 5 * 4096) for disk in ("nvme0n1", "nvme0c0n1")} <= set(theirs)
    assert disks(views(rubato)) == theirs
    assert ("dd", "nvme0c0n1", 5) in table(views(rubato)["block.tasks"], "comm", "device", "count")


def fired(tracer, rubato, options, load):
    """The durations for which a trigger fired."""
    (tracer.dir / "load").write_text(load)
    tracer.run(f"""rm -rf trace
        rubato record --mode overwrite -e span:block {options} -o trace -- bash -e load""")
    return {trigger["duration_ns"] for snapshot in (tracer.dir / "trace").glob("snapshot-*")
            for trigger in rubato.info(snapshot)["triggers"]}


@pytest.mark.slow
def test_a_trigger_tells_requests_for_one_sector_apart(tracer, rubato):
    slow_disk(tracer, 400, 64)
    load = READERS.replace("count=8", "count=1").replace("&", "& sleep 0.1")
    assert not fired(tracer, rubato, "--trigger 'span:block && duration < 390ms'", load)
    duration, = fired(tracer, rubato, "--trigger 'span:block && comm == one'", load)
    assert duration > 390 * MS


@pytest.mark.slow
def test_a_trigger_knows_who_queued_a_request(tracer, rubato):
    slow_disk(tracer, 400, 1)
    load = """
        /tmp/one if=/dev/nullb0 of=/dev/null bs=4k count=1 iflag=direct & sleep 0.1
        /tmp/two if=/dev/nullb0 of=/dev/null bs=4k count=1 skip=9 iflag=direct; wait"""
    assert fired(tracer, rubato, "--comm two --trigger span:block", load)
    issue, = rubato.events(min((tracer.dir / "trace").glob("snapshot-*")),
                           "-e", "block_rq_issue", "--where", "sector == 72")
    assert issue["comm"].startswith("kworker")
    assert not fired(tracer, rubato, "--trigger 'span:block && comm ~ \"kworker*\"'", load)


@pytest.mark.slow
@pytest.mark.stock_kernel
def test_a_trigger_on_a_mapped_device(tracer, rubato):
    tracer.run("""
        modprobe -a null_blk dm-delay
        dmsetup create slow --noudevsync --table '0 8192 delay /dev/nullb0 0 300'""")
    try:
        duration, = fired(tracer, rubato, "--comm dd --trigger 'span:block && duration > 250ms'",
                          f"{DIRECT} of=/dev/dm-0 bs=4k count=1")
    finally:
        tracer.run("dmsetup remove_all --noudevsync")
    assert duration > 290 * MS
