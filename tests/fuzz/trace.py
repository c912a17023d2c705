# SPDX-License-Identifier: MIT
import struct

from host.binaries import SAMPLE_CLASS, frames, sample
from host.traces import Ring, Traces, late_path, openat, record, running, switch, unread_openat


def seeds(host):
    ring = Ring(1)
    ring.lost = 3
    written = Traces(host).write(
        "written",
        Ring().stream([*running(1), *unread_openat(2, 1), switch(3, 7, 8), frames(0, 30, 20, 10),
                       frames(2, 40), *sample(kernel=1, user=4)],
                      [*running(1 << 30), openat(1 << 31, b"/etc/passwd")]),
        ring.stream([*running(5), late_path(6, 1, b"/late"),
                     record(9, 1, struct.pack("<QQIII", 9, 9, 0, 0, 0), wide=True)]),
        Ring(channel=1).stream([record(4, 39, struct.pack("<QB", 4, 1))]),
        classes=[SAMPLE_CLASS])
    host.call("make_trace", "made", "100", "2", "4096")
    for folder in (written, host.dir / "made"):
        files = [folder / "rubato/schema.json", *sorted(folder.glob("*_[01]"))]
        yield b"\n--file--\n".join(path.read_bytes() for path in files)
