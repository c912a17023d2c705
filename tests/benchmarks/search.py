# SPDX-License-Identifier: MIT
"""Searching dumps and traces, natively, with the files in the page cache.

Commands that are compared take turns, and each figure is the best of its runs. Scaling to two
threads shows only on an idle machine, so each table states how busy the machine was besides.
To compare with crash, install it, and set RUBATO_DUMP and RUBATO_VMLINUX to a dump and its kernel.
"""
import functools
import os
import resource
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random

from harness import HarnessError, build
from harness.native import environment
from harness.process import progress
from harness.table import Table, Targets
from host import dumps

MIB = 1 << 20
RUNS = 7
TEXT, VALUE = "deadline_missed", 0xffff8881c0ffee40
SEARCHES = {"string": f"--string {TEXT}", "value": f"--value {VALUE:#x}"}
ESCAPED = "".join(f"\\x{byte:02x}" for byte in struct.pack("<Q", VALUE))
RIPGREP = {"string": f"-F {TEXT}", "value": f"--no-unicode '{ESCAPED}'"}


def shell(command):
    return subprocess.run(command, shell=True, env=environment(build.PLAIN), check=True,
                          stdout=subprocess.PIPE, text=True).stdout


def best_times(*commands, prints=None, runs=RUNS):
    """In milliseconds."""
    def once(command):
        start = time.perf_counter()
        output = shell(command)
        if prints is not None and output.strip() != str(prints):
            raise HarnessError(f"{command} printed {output!r}, not {prints}")
        return (time.perf_counter() - start) * 1e3
    return [min(times) for times in zip(*([once(c) for c in commands] for _ in range(runs)))]


def peak_memory(command):
    """In MiB."""
    return int(shell(f"/usr/bin/time -f %M {command} 2>&1 >/dev/null").split()[-1]) / 1024


@contextmanager
def noting_load(table):
    def others():
        ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
        ours = sum(sum(resource.getrusage(who)[:2])
                   for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return (sum(ticks) - ticks[3] - ticks[4]) / os.sysconf("SC_CLK_TCK") - ours

    start, before = time.perf_counter(), others()
    yield table
    busy = max(others() - before, 0) / (time.perf_counter() - start)
    table.title += f" (other work kept {busy:.1f} of {os.cpu_count()} CPUs busy)"


@functools.cache
def memory():
    """32 MiB like a kernel's: a quarter each of zeros, pointers, code and text. One match each."""
    def files(folder):
        data = bytearray()
        for path in sorted(Path(folder).rglob("*")):
            if len(data) < 8 * MIB and path.is_file() and not path.is_symlink():
                data += path.read_bytes()[:MIB // 4]
        return bytes(data[:8 * MIB]).ljust(8 * MIB, b"\0")

    random = Random(0)
    pointers = (0xffff888100000000 + 64 * random.randrange(1 << 24) for _ in range(MIB))
    words = [random.choice([0, 0, random.randrange(4096), pointer]) for pointer in pointers]
    parts = [bytes(8 * MIB), struct.pack(f"<{MIB}Q", *words), files("/usr/bin"),
             files("/usr/include")]
    pages = [part[at:at + dumps.PAGE] for part in parts for at in range(0, len(part), dumps.PAGE)]
    pages[0] = (TEXT.encode() + struct.pack("<Q", VALUE)).ljust(dumps.PAGE, b"\n")
    random.shuffle(pages)
    return b"".join(pages)


def elf_dump(folder, targets):
    path, copies = folder / "elf", 64
    with path.open("wb") as file:
        file.write(dumps.elf_headers({0: copies * len(memory())}))
        for _ in range(copies):
            file.write(memory())
        os.fsync(file.fileno())

    def read(parts):
        blocks = 16384 // parts
        return "".join(f"dd if={path} of=/dev/null bs=128k count={blocks} skip={part * blocks} "
                       "status=none & " for part in range(parts)) + f"wait; echo {copies}"

    with noting_load(Table("A 2 GiB ELF dump, in ms", "Search", "1 thread", "2 threads", "rg -a",
                           "Reading alone", "Reading on 2")) as table:
        for name, search in SEARCHES.items():
            times = best_times(*(f"rubato search {path} {search} --count -j {n}" for n in (1, 2)),
                               f"rg -a -c {RIPGREP[name]} {path}", read(1), read(2), prints=copies)
            table.add(name, *times)
            targets.at_most(f"ELF, {name}, ms on 1 thread", times[0], times[2], "rg")
            targets.at_least(f"ELF, {name}, % of that speed on 2", 100 * times[0] / times[1],
                             min(180.0, 100 * times[3] / times[4]), "180, or as reading scales")
    targets.at_most("Peak MiB, 18 million matches", peak_memory(
        f"rubato search {path} --value 0 --range 0+48M -j 16"), 256)
    path.unlink()
    return table


def compressed_dumps(folder, targets):
    path, copies = folder / "compressed", 16
    dumps.compress = functools.cache(dumps.compress)
    with noting_load(Table("Compressed dumps of 512 MiB, in ms", "Search", "1 thread",
                           "2 threads")) as table:
        for codec in ("zlib", "lzo", "snappy", "zstd"):
            path.write_bytes(dumps.kdump({0: memory() * copies}, codec))
            for name, search in SEARCHES.items():
                one, two = best_times(*(f"rubato search {path} {search} --count -j {n}"
                                        for n in (1, 2)), prints=copies, runs=5)
                table.add(f"{codec}, {name}", one, two)
                targets.at_least(f"{codec}, {name}, % of the speed on 2", 100 * one / two, 180.0)
    path.unlink()
    return table


def real_dump(folder, targets):
    dump, vmlinux = os.environ["RUBATO_DUMP"], os.environ["RUBATO_VMLINUX"]
    with noting_load(Table("A real dump, in ms", "Search", "1 thread", "2 threads",
                           "crash, less its start")) as table:
        for name, theirs in (("string", f"-c {TEXT}"), ("value", f"{VALUE:#x}")):
            start, whole = best_times(*(f"echo '{command}' | crash -s {vmlinux} {dump}"
                                        for command in ("quit", f"search -p {theirs}")), runs=2)
            table.add(name, *best_times(*(f"rubato search {dump} {SEARCHES[name]} -j {n}"
                                          for n in (1, 2))), whole - start)
    return table


def write_flattened(path, records):
    """A record for each page, in no order, and the bitmaps written five times on the way."""
    page = dumps.PAGE
    bitmaps = b"\xff" * (-(-records // (8 * page)) * page * 2)
    head = dumps.kdump_headers(records, len(bitmaps) // 2, "zlib")
    first = len(head) + len(bitmaps)
    descriptor = struct.pack("<QIIQ", first + 24 * records, page, 0, 0)
    with path.open("wb") as file:
        file.write(dumps.FLAT_HEADER + dumps.flat_record(0, head))
        for done in range(records):
            if done % (records // 5) == 0:
                for at in range(0, len(bitmaps), page):
                    file.write(dumps.flat_record(len(head) + at, bitmaps[at:at + page]))
            file.write(dumps.flat_record(first + 24 * (done * 618033989 % records), descriptor))
        file.write(dumps.flat_record(first + 24 * records, TEXT.encode().ljust(page)))
        file.write(dumps.FLAT_END)


def flattened_dumps(folder, targets):
    counts = 1_000_000, 10_000_000
    for records in counts:
        write_flattened(folder / str(records), records)
    commands = [f"rubato search {folder}/{n} --string {TEXT} --range 0+4k --count" for n in counts]
    with noting_load(Table("Opening a flattened dump", "Records", "ms", "Peak MiB")) as table:
        times = best_times(*commands, prints=1, runs=3)
        for row in zip(counts, times, map(peak_memory, commands)):
            table.add(*row)
    targets.at_most("Opening a million records, ms", times[0], 1000)
    targets.at_most("Ten times the records, times as long", times[1] / times[0], 15)
    return table


def trace(folder, targets):
    shell(f"make_trace {folder}/t 10000000 4")
    searches = {"string": ("--string file-17.so", "file-17.so"),
                "value": ("--value 0x7ffd00001063", "0x7FFD00001063")}
    with noting_load(Table("A trace of 10 million events, in ms", "Search", "1 thread", "2 threads",
                           "babeltrace2 \\| grep")) as table:
        for name, (search, text) in searches.items():
            ours = [f"rubato search {folder}/t {search} -j {n} | wc -l" for n in (1, 2)]
            theirs = f"babeltrace2 {folder}/t | grep -F {text} | wc -l"
            times = best_times(*ours) + best_times(theirs, prints=int(shell(ours[0])), runs=1)
            table.add(name, *times)
            targets.at_least(f"Trace, {name}, times babeltrace2 \\| grep", times[2] / times[1], 20)
        table.add("print -e sched_switch --pid 1017", *best_times(*(
            f"rubato print {folder}/t -e sched_switch --pid 1017 -j {n} >/dev/null"
            for n in (1, 2))), None)
    return table


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    targets = Targets()
    optional = [real_dump] if "RUBATO_DUMP" in os.environ else []
    for part in (elf_dump, compressed_dumps, *optional, flattened_dumps, trace):
        progress(part.__name__.replace("_", " "))
        with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
            yield part(Path(folder), targets)
    yield targets
