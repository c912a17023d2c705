# SPDX-License-Identifier: MIT
"""The work of one rotation, with retention, by how many chunks are kept. It runs natively.

`rubato receive` adds to a series that is at its --keep-size, so each new chunk pushes out an old
one. The recorder rotates through the same code. Counting begins once the first chunks are stored,
since every start lists the series. CPU time is user and system.
"""
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.search import environment, shell
from harness import HarnessError, build
from harness.process import progress
from harness.table import Table, Targets

KEPT = 500, 5_000, 50_000
WHOLE = 200  # chunks at the old end, which get removed
RECEIVE = "rubato receive - --rotate-size 4K -o"


def fill(series, chunk, kept):
    """Returns its size. Of a chunk that it keeps, retention reads only the mark."""
    mark = chunk / "rubato/finished"
    for number in range(1, kept + 1):
        copy = series / f"chunk-{number:08}-20250101T000000Z"
        if number <= WHOLE or number == kept:
            shutil.copytree(chunk, copy, copy_function=os.link)
        else:
            (copy / "rubato").mkdir(parents=True)
            os.link(mark, copy / "rubato/finished")
    return kept * int(re.search(rb"bytes=(\d+)", mark.read_bytes())[1])


def feed(receiver, series, data):
    """Once it has stored that: its newest chunk's number, its reads and its CPU time in ns."""
    process = Path(f"/proc/{receiver.pid}")
    receiver.stdin.write(data)
    receiver.stdin.flush()
    before, spent = None, 0
    while spent != before or (process / "stat").read_text().split()[2] != "S":
        time.sleep(0.5)
        before, spent = spent, int((process / "schedstat").read_text().split()[0])
    reads = int(re.search(r"syscr: (\d+)", (process / "io").read_text())[1])
    return int(max(series.glob("chunk-*")).name.split("-")[1]), reads, spent


def measure(series, chunk, kept, trace):
    """Reads and microseconds for each rotation."""
    command = [*RECEIVE.split(), series, "--keep-size", str(fill(series, chunk, kept))]
    with subprocess.Popen(command, env=environment(build.PLAIN), stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as receiver:
        first = feed(receiver, series, trace[:len(trace) // 4])
        last = feed(receiver, series, trace[len(trace) // 4:])
    rotations, reads, spent = (after - before for before, after in zip(first, last))
    if abs(len(os.listdir(series)) - kept) > rotations / 2:
        raise HarnessError("retention did not keep the series at its size")
    return reads / rotations, spent / rotations / 1e3


def run(options):
    build.PLAIN.make({"rubato", "make_trace"})
    table, targets = Table("One rotation", "Chunks kept", "Reads", "CPU time, µs"), Targets()
    costs = {}
    with tempfile.TemporaryDirectory(prefix="rubato-") as name:
        folder = Path(name)
        shell(f"""cd {folder}; exec 2>/dev/null >&2; make_trace made 40000 1 4096
            rubato export made --format flat -o - >sent
            {RECEIVE} first <sent; mv first/chunk-00000002-* chunk""")
        for kept in KEPT:
            progress(f"{kept} chunks")
            costs[kept] = measure(folder / str(kept), folder / "chunk", kept,
                                  (folder / "sent").read_bytes())
            table.add(kept, *costs[kept])
    for kept in KEPT[1:]:
        reads, spent = (100 * cost / least for cost, least in zip(costs[kept], costs[KEPT[0]]))
        targets.at_most(f"Reads with {kept:,} chunks, % of those with {KEPT[0]}", reads, 105.0)
        targets.at_most(f"CPU time with {kept:,} chunks, the same", spent, 150.0, "for noise")
    yield table
    yield targets
