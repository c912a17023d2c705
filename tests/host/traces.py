# SPDX-License-Identifier: MIT
"""Traces written record by record, from docs/format.md. For long ones, run make_trace itself.

Times are nanoseconds, and so is the counter. They have version 1, as in a ring, so tests can edit
them; `rubato repair` makes version 2 of one.
"""
import json
import struct

OPENING, CLOSING, OVERWRITTEN, PARTIAL = 1, 2, 4, 8
HEADER = 144
SWITCH, WAKING, ENTER_READ, EXIT_READ, ENTER_OPENAT = range(64, 69)


def anchor(time):
    return struct.pack("<QQQIII", time, time, time, 0, 0, 0)


def record(time, number, payload, wide=False):
    return time, number, payload, wide


def task(time, tid, comm, pid=None, start=1):
    return record(time, 2, struct.pack("<iiQQ16s", tid, pid or tid, start, 1, comm))


def context(time, tid):
    return record(time, 3, struct.pack("<i", tid))


def running(time, tid=7, comm=b"seven", **more):
    return [task(time, tid, comm, **more), context(time, tid)]


def result(time, value):
    return record(time, EXIT_READ, struct.pack("<i", value))


def switch(time, previous, following, state=1):
    return record(time, SWITCH, struct.pack("<ihHih", previous, 120, state, following, 120))


def openat(time, path):
    return record(time, ENTER_OPENAT, struct.pack("<i", -100) + path + b"\0")


def unread_openat(time, ticket, address=0xbeef):
    return [openat(time, b""), record(time, 16, struct.pack("<BIQ", 1, ticket, address))]


def late_path(time, ticket, path):
    return record(time, 4, struct.pack("<I", ticket) + path + b"\0")


def encode(records):
    data, last = bytearray(), records[0][0] if records else 0
    for time, number, payload, wide in records:
        if wide or number >= 0xfff or time - last >= 1 << 20:
            data += struct.pack("<IQ", 0xfff | number << 12, time)
        else:
            data += struct.pack("<I", number | (time & 0xfffff) << 12)
        data += payload
        last = time
    return bytes(data)


def with_checksum(packet):
    total = 0x811c9dc5
    for word in struct.unpack("<36I", packet[:68] + bytes(4) + packet[72:HEADER]):
        total = (total ^ word) * 0x01000193 & 0xffffffff
    return packet[:68] + struct.pack("<I", total) + packet[72:]


def unsealed(packet):
    """A packet of version 2, as it was in its ring."""
    return with_checksum(packet[:24] + b"\1\0" + packet[26:106] + bytes(2) + packet[108:142]
                         + bytes(2) + packet[HEADER:])


def unsealed_schema(folder):
    schema = json.loads((folder / "rubato/schema.json").read_text())
    del schema["crc32c"]
    return {**schema, "format_version": 1}


def split(data):
    """A stream's packets."""
    packets = []
    while data:
        size = struct.unpack_from("<I", data, 36)[0] // 8
        packets.append(data[:size])
        data = data[size:]
    return packets


class Ring:
    """Keeps the running counts. Raise `lost` to drop events."""

    def __init__(self, cpu=0, channel=0, uuid=1):
        self.cpu, self.channel, self.uuid = cpu, channel, bytes([uuid] * 16)
        self.sequence = self.written = self.lost = 0

    def _packet(self, flags, events, begin, end, data):
        bits = 8 * (HEADER + len(data))
        return with_checksum(struct.pack(
            "<I16sIHHIIIQQQII", 0xc1fc1fc1, self.uuid, self.channel, 1, flags, self.cpu, bits, bits,
            self.sequence, self.lost, self.written, events, 0) + anchor(begin) + anchor(end) + data)

    def edge(self, flags, time):
        return self._packet(flags, 0, time, time, b"")

    def packet(self, *records, flags=0):
        events = sum(number >= 32 for _, number, _, _ in records)
        self.sequence += 1
        self.written += events
        return self._packet(flags, events, records[0][0], records[-1][0], encode(records))

    def numbered(self, *times, **more):
        """Each event's `ret` is its time."""
        return self.packet(*running(times[0]), *(result(time, time) for time in times), **more)

    def stream(self, *packets):
        """From lists of records."""
        return [self.edge(OPENING, packets[0][0][0]), *(self.packet(*each) for each in packets),
                self.edge(CLOSING, packets[-1][-1][0])]


class Traces:
    def __init__(self, host):
        host.call("make_trace", ".template", "0")
        self.dir = host.dir
        self.schema = unsealed_schema(host.dir / ".template")

    def write(self, name, *streams, classes=(), **description):
        """Each stream is a list of packets."""
        folder, cpus = self.dir / name, []
        (folder / "rubato").mkdir(parents=True)
        for packets in streams:
            uuid, channel, cpu = struct.unpack_from("<16sI4xI", packets[0], 4)
            stem = ("events", "frequency", "graph")[channel]
            (folder / f"{stem}_{cpu}").write_bytes(b"".join(packets))
            cpus += [] if channel else [cpu]
        text = uuid.hex()
        (folder / "rubato/schema.json").write_text(json.dumps({
            **self.schema, "cpus": sorted(cpus),
            "uuid": "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:])),
            "counter": {"name": "clock", "max_hz": 10**9, "width": 64, "properties": 4 | 16},
            "classes": [*self.schema["classes"], *classes], **description}))
        return folder
