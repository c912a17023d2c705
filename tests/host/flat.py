# SPDX-License-Identifier: MIT
"""Flat files and the link's shared memory, read and written from docs/flat.md and docs/link.md."""
import mmap
import struct
from collections import namedtuple

from harness.native import await_true

MAGIC = b"\x89RBT\r\n\x1a\n"
FILE, PACKET, INDEX, END, HELLO, LINE, ACK, ADVICE = range(1, 9)
HEADER = struct.Struct("<8sBBBBIQQIIIII")  # all but its own checksum
HEADER_SIZE, LEAD = HEADER.size + 4, 144


def _crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82f63b78 if value & 1 else 0)
    return value


_CRC = [_crc_of_byte(value) for value in range(256)]


def crc(data):
    total = 0xffffffff
    for byte in data:
        total = total >> 8 ^ _CRC[(total ^ byte) & 0xff]
    return total ^ 0xffffffff


class Block(namedtuple("Block", "version kind codec channel cpu part offset total start length "
                                "body position", defaults=[None])):
    def __bytes__(self):
        header = HEADER.pack(MAGIC, *self[:10], len(self.body), crc(self.body))
        return header + struct.pack("<I", crc(header)) + self.body

    @property
    def end(self):
        return self.position + HEADER_SIZE + len(self.body)

    @property
    def events(self):
        """In the packet that it begins."""
        begins = self.kind == PACKET and not self.start and not self.channel
        return struct.unpack_from("<I", self.body, 64)[0] if begins else 0


def whole(kind, offset=0, body=b"", part=0):
    return Block(1, kind, 0, 0, 0, part, offset, len(body), 0, len(body), body)


def split(data):
    """The whole blocks at the front."""
    blocks, at = [], 0
    while at + HEADER_SIZE <= len(data):
        magic, *fields, size, _ = HEADER.unpack_from(data, at)
        assert magic == MAGIC
        if at + HEADER_SIZE + size > len(data):
            break
        blocks.append(Block(*fields, data[at + HEADER_SIZE:at + HEADER_SIZE + size], at))
        at = blocks[-1].end
    return blocks


def join(blocks):
    return b"".join(map(bytes, blocks))


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:]


def join_columns(columns):
    """The records that codec 2 rearranged."""
    count, = struct.unpack_from("<I", columns)
    shapes = list(struct.iter_unpack("<HHI", columns[4:4 + 8 * count]))
    total, order = sum(shape[2] for shape in shapes), 4 + 8 * count
    stamp, body, queues = order + 2 * total, order + 5 * total, []
    for _, size, many in shapes:
        area = columns[body:body + size * many]
        bodies = [area[n * size:(n + 1) * size] if size > 32 else area[n::many]
                  for n in range(many)]
        stamps = [int.from_bytes(columns[stamp + n:order + 5 * total:total], "little")
                  for n in range(many)]
        queues.append(zip(stamps, bodies))
        stamp, body = stamp + many, body + size * many
    records, last = bytearray(), 0
    for n in range(total):
        shape = columns[order + n] | columns[order + total + n] << 8
        stamp, body = next(queues[shape])
        if shapes[shape][0] != 0xfff:
            stamp = last = (last + stamp) & 0xfffff
        records += struct.pack("<I", stamp << 12 | shapes[shape][0]) + body
    return bytes(records)


class Peer:
    """One end of the shared memory. It beats only while it is being called."""

    HOST, BOARD, MAGIC = 0, 256, 0x4b4e4c52
    WORDS = ("magic", "version", "size", "session", "echo", "head", "tail", "beat")

    def __init__(self, path, side):
        with open(path, "r+b") as file:
            self.memory = mmap.mmap(file.fileno(), 0)
        self.words = memoryview(self.memory).cast("I")
        self.mine, self.theirs = side // 4, (self.BOARD - side) // 4
        rings = [range(65536, len(self.memory)), range(4096, 65536)]
        self.out, self.into = rings if side == self.HOST else reversed(rings)
        self.session = 1

    def set(self, **words):
        for name, value in words.items():
            self.words[self.mine + self.WORDS.index(name)] = value

    def own(self, name):
        return self.words[self.mine + self.WORDS.index(name)]

    def other(self, name):
        self.set(beat=(self.own("beat") + 1) & 0xffffffff)
        return self.words[self.theirs + self.WORDS.index(name)]

    def connect(self):
        """Returns once the other side beats, and so knows that it is connected."""
        beats = set()

        def agreed():
            self.set(echo=self.other("session"))
            if self.other("echo") == self.session:
                beats.add(self.other("beat"))
            return len(beats) > 1

        self.session += 1
        self.set(session=0)
        self.set(magic=self.MAGIC, version=1, size=len(self.memory), echo=0, head=0, tail=0)
        self.set(session=self.session)
        await_true(agreed, "the other side answered")

    def send(self, data):
        while data:
            head = self.own("head")
            await_true(lambda: (self.other("tail") - head - 1) % len(self.out), "there was room")
            size = min(len(data), (self.other("tail") - head - 1) % len(self.out),
                       len(self.out) - head)
            self.memory[self.out[head]:self.out[head] + size], data = data[:size], data[size:]
            self.set(head=(head + size) % len(self.out))

    def read(self, size):
        data = b""
        while len(data) < size:
            tail = self.own("tail")
            await_true(lambda: self.other("head") != tail, "more was sent")
            piece = min(size - len(data), (self.other("head") - tail) % len(self.into),
                        len(self.into) - tail)
            data += self.memory[self.into[tail]:self.into[tail] + piece]
            self.set(tail=(tail + piece) % len(self.into))
        return data

    def block(self):
        header = self.read(HEADER_SIZE)
        return split(header + self.read(HEADER.unpack_from(header)[-2]))[0]
