# SPDX-License-Identifier: MIT
"""Reading 500,000 samples that each have another stack, and naming the code of large files.

The samples are of 20 processes, in 20,000 functions of the kernel and of seven files. A stack has 4
frames in the kernel and 12 in the program. Each function calls one of four others; or, in the
scattered trace, any at all. The first has shared frames, as the recorder stores them, and the
second whole stacks, as a ring has them. Time is CPU time, and the best of three runs.
"""
import struct
import tempfile
from pathlib import Path
from random import Random
from types import SimpleNamespace

from benchmarks.reader import measure
from benchmarks.search import shell
from harness import build
from harness.process import progress
from harness.table import Table, Targets
from host.binaries import FRAMES, SAMPLE_CLASS, SHARED_STACK, write_crowded
from host.scene import KERNEL_STACK, SAMPLE, USER_STACK
from host.traces import CLOSING, OPENING, Ring, Traces, record, running

EVENTS, PER_PACKET, PROCESSES = 500_000, 1000, 20
FILES, FUNCTIONS, FUNCTION_SIZE = 7, 2500, 0x180
KERNEL, USER, FILE_SIZE = 0xffffffff81000000, 0x7f0000000000, 1 << 24
COMMANDS = ("print", "report --view profile", "export --format folded -o -")


def symbols() -> str:
    def functions(base: int, word: str) -> list[str]:
        return [f"symbol {base + each * FUNCTION_SIZE:x} {FUNCTION_SIZE:x} {word}_function_{each}"
                for each in range(FUNCTIONS)]
    lines = ["rubato-symbols 1", "kernel kernel", *functions(KERNEL, "kernel")]
    for file in range(FILES):
        lines += [f"file {file:x} /usr/lib/libpart{file}.so.1", *functions(0, f"part{file}"),
                  *(f"mapping {100 + each:x} 0 {USER + file * FILE_SIZE:x} {FILE_SIZE:x} 0"
                    for each in range(PROCESSES))]
    return "\n".join(lines) + "\n"


def stack(random: Random, starts: list[int], depth: int, fan: int) -> bytes:
    function, frames = 0, []
    for level in range(depth):
        call = random.randrange(fan)
        frames.append(starts[function] + 0x20 + 0x50 * (call % 4))
        function = (function * 7919 + call * 4729 + level + 1) % len(starts)
    return struct.pack(f"<H{depth}Q", depth, *reversed(frames))


class Sharing:
    """Numbers one packet's frames, as docs/format.md says."""

    def __init__(self):
        self.numbers = {}

    def number(self, time: int, whole: bytes, records: list) -> int:
        # A frame is known by the bytes of it and its callers.
        tails = [whole[at:] for at in range(2, len(whole), 8)]
        new = [each for each in tails if each not in self.numbers]
        if new:
            head = struct.pack("<IH", self.numbers.get(new[-1][8:], 0), len(new))
            records.append(record(time, FRAMES, head + whole[2:2 + 8 * len(new)]))
        for each in reversed(new):
            self.numbers[each] = len(self.numbers) + 1
        return self.numbers[tails[0]]


def write_trace(folder: Path, name: str, fan: int, shared: bool) -> Path:
    progress(f"writing the {name} trace")
    random, ring, seen = Random(1), Ring(), set()
    kernel = [KERNEL + each * FUNCTION_SIZE for each in range(FUNCTIONS)]
    user = [USER + file * FILE_SIZE + each * FUNCTION_SIZE
            for each in range(FUNCTIONS) for file in range(FILES)]
    while len(seen) < EVENTS:
        seen.add((stack(random, kernel, 4, fan), stack(random, user, 12, fan)))
    stacks, packets = sorted(seen), [ring.edge(OPENING, 1000)]
    random.shuffle(stacks)
    for first in range(0, EVENTS, PER_PACKET):
        pid, sharing = 100 + random.randrange(PROCESSES), Sharing()
        records = running(1000 + first, pid, b"worker")
        for time, (inner, outer) in enumerate(stacks[first:first + PER_PACKET], 1000 + first):
            if shared:
                numbers = [sharing.number(time, each, records) for each in (inner, outer)]
                attached = [record(time, SHARED_STACK, struct.pack("<IIiB", *numbers, pid, 0))]
            else:
                attached = [record(time, KERNEL_STACK, inner), record(time, USER_STACK, outer)]
            records += [record(time, SAMPLE, inner[2:10]), *attached]
        packets.append(ring.packet(*records))
    host = SimpleNamespace(dir=folder, call=lambda *words: shell(
        f"cd {folder}; rm -rf .template; {' '.join(words)}"))
    trace = Traces(host).write(name, [*packets, ring.edge(CLOSING, 1000 + EVENTS)],
                               classes=[SAMPLE_CLASS])
    (trace / "rubato/symbols").write_text(symbols())
    return trace


def reading(folder: Path, targets: Targets) -> Table:
    table = Table("Reading 500,000 distinct stacks", "Trace", "Command", "ns per event", "Peak MiB")
    for name, fan, shared in ("calls", 4, True), ("scattered", FILES * FUNCTIONS, False):
        trace = write_trace(folder, name, fan, shared)
        for command in COMMANDS:
            seconds, peak = measure(f"rubato {command} {trace}", 3)
            table.add(name, command, seconds * 1e9 / EVENTS, peak)
            targets.at_most(f"ns an event, {command.split()[0]}, {name}", seconds * 1e9 / EVENTS,
                            2000)
    return table


def naming(folder: Path, targets: Targets) -> Table:
    table = Table("Naming 10,000 places all over one file", "File", "ms", "Peak MiB")
    write_crowded(folder / "two-million-functions", 2_000_000)
    for file in shell("cc -print-file-name=libc.so.6; cc -print-prog-name=cc1;"
                      f"ls {folder}/two-million-functions /usr/lib/*/libLLVM-*.so.1").split():
        size = Path(file).stat().st_size
        (folder / "offsets").write_text("".join(f"{size * each // 10_000:x}\n"
                                                for each in range(10_000)))
        seconds, peak = measure(f"name_offsets {file} < {folder}/offsets", 3)
        table.add(Path(file).name, seconds * 1e3, peak)
        targets.at_most(f"MiB to read {Path(file).name}", peak, 16)
    return table


def run(options):
    build.PLAIN.make({"rubato", "make_trace", "name_offsets"})
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="rubato-") as folder:
        yield reading(Path(folder), targets)
        yield naming(Path(folder), targets)
    yield targets
