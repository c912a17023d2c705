# SPDX-License-Identifier: MIT
"""What recording costs a disk-bound load, on the same disk and on a board, beside trace-cmd.

The guest has one CPU, a clock that counts instructions, ext4 on a virtio disk, and the emulated
board, whose receiver runs outside. Each run gets a new file system and ends with a sync, so that
writing the trace back is included. programs/load.c counts what all tasks execute meanwhile.
"""
import re
import shlex
import shutil
from dataclasses import dataclass

from benchmarks.events import POSTMARK, total
from harness import HarnessError, build, kernel
from harness.board import Board, plug
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Host, Rubato
from harness.process import progress
from harness.table import Table, Targets

EVENTS = ",".join(POSTMARK.select("syscalls:*"))
UUID = "01234567-89ab-cdef-0123-456789abcdef"
FRESH = f"""
    umount /mnt 2>&- || true
    mkfs.ext4 -qF -U {UUID} -N 65536 -J size=64 \\
        -E hash_seed={UUID},lazy_itable_init=0,lazy_journal_init=1,nodiscard /dev/vda
    mount /dev/vda /mnt; mkdir /mnt/load; sync"""
# The recorder is the parent of this script.
MEASURED = """
    disk() { read -r _ _ _ _ _ _ sectors _ </sys/block/vda/stat; echo $((512 * sectors)); }
    own() { sed -n 's/^write_bytes: //p' /proc/$PPID/io; }
    disk=$(disk) own=$(own)
    load run sh -ec '. /tmp/load; sync'
    echo disk $(($(disk) - disk)); echo own $(($(own) - own))"""
RUN = "sh -e /tmp/measured"


def postmark(files, transactions, reads):
    """`reads` of ten transactions read a file, and the others append to one."""
    return (f"PostMark {files:,}/{transactions:,}, reads {reads}:{10 - reads}",
            f"printf '%s\\n' 'set location /mnt/load' 'set number {files}' "
            f"'set transactions {transactions}' 'set bias read {reads}' run quit | postmark")


def fio(mib):
    phases = " ".join(f"--name={name} --rw={name} --stonewall"
                      for name in ("write", "read", "randwrite", "randread"))
    return (f"fio {mib} MiB",
            f"fio --thread --gtod_reduce=1 --disk_util=0 --filename=/mnt/load/file --size={mib}M "
            f"--bs=4K --end_fsync=1 {phases}")


@dataclass
class Sample:
    instructions: int
    disk_bytes: int
    own_bytes: int  # that the recorder's process wrote to any disk
    events: int = None
    lost: int = None
    size: int = None


class Lab:
    """One method for each way to run the load."""

    def __init__(self, guest, board):
        self.guest, self.board = guest, board
        disk = guest.share / "disk"
        with open(disk, "wb") as file:
            file.truncate(8 << 30)
        plug(guest, 0x11, {"execute": "blockdev-add", "driver": "file", "node-name": "disk",
                           "filename": str(disk), "cache": {"no-flush": True}},
             driver="virtio-blk-pci", drive="disk")
        (guest.dir / "measured").write_text(MEASURED)
        guest.run("modprobe -a virtio_blk ext4; cp measured /tmp", timeout=300)
        guest.insmod("rubato")

    def choose(self, command):
        self.guest.run(f"echo {shlex.quote(command)} >/tmp/load")

    def _measure(self, recorder, afterwards=""):
        result = self.guest.run(f"{FRESH}; {recorder} {RUN}; {afterwards}", timeout=7200)
        sample = Sample(*(int(re.search(rf"^{word} (\d+)", result.stdout, re.MULTILINE)[1])
                          for word in ("busy", "disk", "own")))
        if counts := re.search(r"recorded (\d+) events .* (\d+) lost", result.stderr):
            sample.events, sample.lost = map(int, counts.groups())
        sample.size = total(r"^size (\d+)", result.stdout)
        return sample

    def _record(self, options, afterwards=""):
        return self._measure(f"rubato record -e '{EVENTS}' {options} --", afterwards)

    def untraced(self):
        return self._measure("")

    def in_memory(self):
        return self._record("--mode overwrite -o /tmp/last --force")

    def same_disk(self):
        return self._record("-o /mnt/trace")

    def compressed(self):
        return self._record("--compress -o /mnt/trace.rbt", "stat -c 'size %s' /mnt/trace.rbt")

    def to_board(self):
        receiver = self.board.receive("-o", "received", "--once")
        sample = self._record(f"-o {self.board.output}")
        receiver.wait()
        if Rubato(self.board.host).info("received")["events"] != sample.events:
            raise HarnessError("the board does not hold what was recorded")
        shutil.rmtree(self.guest.dir / "received")
        return sample

    def trace_cmd(self):
        # Version 6 skips the compression that would follow the measured span.
        return self._measure(
            f"trace-cmd record -q --file-version 6 -o /mnt/trace.dat {POSTMARK.peer_options}")


WAYS = {Lab.untraced: "No tracing", Lab.in_memory: "Traced, not recorded",
        Lab.same_disk: "To the same disk", Lab.to_board: "To the board",
        Lab.compressed: "Same disk, compressed", Lab.trace_cmd: "trace-cmd record"}


def measure(machine, loads):
    """For each load's name, the sample of each way."""
    results = {}
    with shared_folder() as share, Guest(machine, share) as guest, \
            Board(guest, Host(build.PLAIN, share)) as board:
        lab = Lab(guest, board)
        # These bring the programs into memory.
        for _, command in (postmark(10, 10, 5), fio(1)):
            lab.choose(command)
            lab.untraced()
        for name, command in loads:
            progress(name)
            lab.choose(command)
            results[name] = {way: way(lab) for way in WAYS}
            if not results[name][Lab.same_disk].own_bytes:
                raise HarnessError("the recorder's writes to the disk were not seen")
        if trouble := guest.take_trouble():
            raise HarnessError(f"the kernel reported trouble:\n{trouble}")
    return results


def percent(samples, way, over=Lab.untraced):
    return (100 * (samples[way].instructions - samples[over].instructions)
            / samples[Lab.untraced].instructions)


def run(options):
    sizes = [(20_000, 150_000), (20_000, 300_000)] if options.full else [(2_000, 10_000)]
    loads = [postmark(*size, 5) for size in sizes]
    if not options.quick:
        loads += [postmark(*sizes[0], 1), postmark(*sizes[0], 9), fio(1024 if options.full else 32)]
    loads = [load for load in loads if options.load.lower() in load[0].lower()]
    if not loads:
        raise HarnessError(f"no load has '{options.load}' in its name")
    names = {"rubato", "load"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True, paced=True)

    cost = Table("Instructions: millions, and then percent more", "", *WAYS.values())
    disk = Table("MiB written to the disk", "", *WAYS.values())
    rate = Table(f"Events: {EVENTS}", "", "Recorded", "For each 10^9 instructions",
                 "Bytes each, compressed")
    targets = Targets()
    for name, samples in measure(machine, loads).items():
        base, board, small = (samples[way] for way in (Lab.untraced, Lab.to_board, Lab.compressed))
        cost.add(name, base.instructions / 1e6,
                 *(f"{percent(samples, way):+.2f}" for way in list(WAYS)[1:]))
        disk.add(name, *(sample.disk_bytes / 2**20 for sample in samples.values()))
        rate.add(name, board.events, round(1e9 * board.events / base.instructions),
                 f"{small.size / small.events:.2f}")
        targets.at_most(f"{name}: board above tracing alone, per mille",
                        10 * percent(samples, Lab.to_board, Lab.in_memory), 4)
        targets.at_most(f"{name}: board, bytes written to a disk", board.own_bytes, 0)
        targets.at_most(f"{name}: board, % instructions", percent(samples, Lab.to_board),
                        percent(samples, Lab.trace_cmd) / 4, "1/4 of trace-cmd")
        if "PostMark" in name:
            targets.at_most(f"{name}: compressed bytes an event", small.size / small.events, 4)
        targets.at_most(f"{name}: events lost", sum(each.lost or 0 for each in samples.values()), 0)
    yield from (cost, disk, rate, targets)
