# SPDX-License-Identifier: MIT
"""What the drain stored, read without Rubato's reader. The marks come from numbered-marks."""
import re
import struct
from collections import namedtuple

OPENING, CLOSING, OVERWRITTEN, PARTIAL = 1, 2, 4, 8
HEADER = struct.Struct("<I22xHIIIQQQI12xQ28xQ20x")
MARK = re.compile(rb"#(\d{9})\0")
Packet = namedtuple("Packet", "magic flags cpu bits packet_bits sequence lost written events "
                              "begin_ns end_ns")


class Stream:
    def __init__(self, path, torn=False):
        data, at = path.read_bytes(), 0
        self.packets, self.numbers = [], []
        while at + HEADER.size <= len(data):
            packet = Packet._make(HEADER.unpack_from(data, at))
            assert packet.magic == 0xc1fc1fc1, f"{path} is damaged at {at}"
            end = at + packet.bits // 8
            if end > len(data):
                break
            self.packets.append(packet)
            self.numbers += map(int, MARK.findall(data, at + HEADER.size, end))
            at = end
        assert torn or at == len(data), f"{path} has a torn tail"
        self.recorded = sum(packet.events for packet in self.packets)

    @property
    def opening(self):
        assert self.packets[0].flags & OPENING
        return self.packets[0]

    @property
    def closing(self):
        assert self.packets[-1].flags & CLOSING
        return self.packets[-1]

    @property
    def dropped(self):
        """By the module, for want of room."""
        return self.closing.lost - self.opening.lost

    @property
    def missing(self):
        """In packets that the output did not keep."""
        return self.closing.written - self.opening.written - self.recorded

    @property
    def lost(self):
        return self.dropped + self.missing

    @property
    def overwritten(self):
        return self.opening.written if self.opening.flags & OVERWRITTEN else 0


def events(trace, cpu, **options):
    return Stream(trace / f"events_{cpu}", **options)


def chunks(series, kind="chunk"):
    return sorted(series.glob(f"{kind}-????????-*Z"))


def unbroken(series, cpu, name="events"):
    """A CPU's stream in each chunk, having checked that each begins where the last one ends."""
    streams = [Stream(chunk / f"{name}_{cpu}") for chunk in chunks(series)]
    for before, after in zip(streams, streams[1:]):
        assert before.closing._replace(flags=0) == after.opening._replace(flags=0)
    return streams


def numbers(streams):
    return [number for stream in streams for number in stream.numbers]


def written(output):
    """How many marks each CPU wrote, by what numbered-marks printed."""
    counts = {}
    for cpu, count in re.findall(r"^marks (\d+) (\d+)$", output, re.MULTILINE):
        counts[int(cpu)] = counts.get(int(cpu), 0) + int(count)
    return counts


def summary(stderr):
    """The counts in the last line of `rubato record`: recorded, lost, overwritten."""
    found = re.search(r"recorded (\d+) events in .*, (\d+) lost(?:, (\d+) overwritten)?: ", stderr)
    assert found, stderr
    return tuple(int(count or 0) for count in found.groups())


def babeltrace(host, trace):
    """How many marks babeltrace2 reads, and how many events it says were lost on each CPU."""
    result = host.run(f"babeltrace2 '{trace}' | {{ grep -c 'text = \"#' || true; }}")
    lost = {}
    for count, cpu in re.findall(r"discarded (\d+) events? .*/events_(\d+)", result.stderr):
        lost[int(cpu)] = lost.get(int(cpu), 0) + int(count)
    return int(result.stdout), lost


class Recorder:
    """`rubato record` in the background, of marks alone unless the options add events."""

    def __init__(self, guest, options):
        self.guest = guest
        self.job = guest.start(
            f"exec rubato record -e mark {options} -- sh -c 'echo ready; exec sleep 1000 >&- 2>&-'")
        self.job.expect("ready")
        self.pid = self.job.pid

    def send(self, name):
        self.guest.run(f"kill -{name} {self.pid}")

    def freeze(self):
        self.guest.run(f"""kill -STOP {self.pid}
            while grep -qv ') T ' /proc/{self.pid}/task/*/stat; do sleep 0.01; done""")

    def threads(self, field):
        """Each drain thread's name, and one field of its status."""
        status = self.guest.run(f"cat /proc/{self.pid}/task/*/status").stdout
        return re.findall(rf"^Name:\t(rubato-drain\S*)$.*?^{field}:\t(\S+)", status, re.M | re.S)

    def end(self, status=128 + 15):
        self.guest.run(f"kill -TERM {self.pid}; kill -CONT {self.pid} 2>/dev/null || true")
        result = self.job.wait(check=False)
        assert result.status == status, result.stderr
        return result.stderr
