# SPDX-License-Identifier: MIT
"""A folder of chunks, named as a recorder names them. Each has symbols."""
import os
import time

from host.scene import MARK, SWITCH, USER_STACK, WAKING, event
from host.traces import CLOSING, ENTER_READ, EXIT_READ, OPENING, Ring, Traces, context, task

SECOND = 10**9
START = 100 * SECOND
WALL_OFFSET = 1741941000 * SECOND - START       # it starts at 2025-03-14 08:30:00 UTC
WALL_CLOCK = 38
WORKER, SLEEPER = 7, 8
SYMBOLS = "".join([
    "rubato-symbols 1\nfile 1 /bin/worker\n",
    *(f"symbol {256 * number:x} 100 function_{number}\n" for number in range(500)),
    f"mapping {WORKER:x} 0 400000 100000 0\n"])


def work(begin, period):
    """A wait, a call, and a mark that has a stack."""
    step = period // 10
    return [event(begin + step, WAKING, "ihH", WORKER, 120, 0),
            event(begin + 2 * step, SWITCH, "ihHih", 0, 120, 0, WORKER, 120),
            event(begin + 3 * step, ENTER_READ, "IQQ", 3, 0, 1),
            event(begin + 4 * step, EXIT_READ, "i", 1),
            event(begin + 5 * step, MARK, "B", 0, text=b"here"),
            event(begin + 5 * step, USER_STACK, "HQ", 1, 0x400110),
            event(begin + 6 * step, SWITCH, "ihHih", WORKER, 120, 1, 0, 120)]


def write_series(host, count, period=SECOND, name="chunks", more=None, wall_step=None):
    """`more(number, begin)` gives records for a chunk's end. `wall_step` is (number, seconds)."""
    ring, frequency, chunks = Ring(), Ring(channel=1), []
    for number in range(count):
        begin, offset = START + number * period, WALL_OFFSET
        if wall_step and number >= wall_step[0]:
            offset += wall_step[1] * SECOND
        records = [task(begin, WORKER, b"worker"), task(begin, SLEEPER, b"sleeper"),
                   context(begin, 0), *work(begin, period), *(more(number, begin) if more else ())]
        streams = [[each.edge(OPENING, begin), each.packet(*inside),
                    each.edge(CLOSING, begin + period)] for each, inside in (
            (ring, records), (frequency, [event(begin, WALL_CLOCK, "Qq", begin, offset)]))]
        date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime((begin + offset) // SECOND))
        chunk = host.dir / name / f"chunk-{number + 1:08}-{date}"
        if chunks:
            (chunk / "rubato").mkdir(parents=True)
            (chunk / "events_0").write_bytes(b"".join(streams[0]))
            (chunk / "frequency_0").write_bytes(b"".join(streams[1]))
            for file in "rubato/schema.json", "rubato/symbols":
                if number % 10000:              # a file can have only so many links
                    os.link(chunks[-1] / file, chunk / file)
                else:
                    (chunk / file).write_bytes((chunks[0] / file).read_bytes())
        else:
            Traces(host).write(chunk, *streams, wall_offset_ns=WALL_OFFSET)
            (chunk / "rubato/symbols").write_text(SYMBOLS)
        chunks.append(chunk)
    return chunks
