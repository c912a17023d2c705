# SPDX-License-Identifier: MIT
"""The memory of a machine with traces in it, written from docs/crash.md."""
import json
import struct

from host import dumps
from host.traces import HEADER


class Crashed(dumps.Kernel):
    def __init__(self, schema, kind="x86-4-levels", pages=128):
        super().__init__(kind, pages * self.KINDS[kind][1])
        self.schema = schema
        self.subbuf = max(4 * dumps.PAGE, self.page)
        self.vmalloc = self.linear + 0x30000000
        self.map(self.vmalloc, self.RAM)

    def area(self, data):
        """Its pages lie in reverse order."""
        pages = [self.allocate() for _ in range(0, len(data), self.page)][::-1]
        for number, page in enumerate(pages):
            self.write(page, data[number * self.page:][:self.page])
        name = self.allocate()
        self.write(name, struct.pack(f"<QQ{len(pages)}Q", 0, len(data),
                                     *(page // self.page for page in pages)))
        return name // self.page

    def ring(self, ring, packets, last="open", first=1, overwrites=True, uncommitted=b""):
        """Four sub-buffers, after these packets. `last` says how far the last one got:

        open: it has half a header; sealed: it is complete but not published; closed: it is both.
        """
        data = bytearray(4 * self.subbuf)
        for sequence, packet in enumerate(packets, first):
            if packet is packets[-1] and last == "open":
                packet = packet[:32] + b"?" * 16 + packet[48:56] + b"?" * 16 + packet[72:108] \
                    + b"?" * 36 + packet[HEADER:]
            at = (sequence - 1) % 4 * self.subbuf
            data[at:at + len(packet)] = packet

        whole = packets[:-1] if last == "open" else packets
        sealed = first - 1 + len(whole)
        committed = (first - 1 + len(packets)) * self.subbuf
        if packets and last != "closed":
            committed -= self.subbuf - len(packets[-1])
        at = committed % len(data)
        data[at:at + len(uncommitted)] = uncommitted
        head = sealed * self.subbuf if last == "sealed" else committed + len(uncommitted)
        lost, written = struct.unpack_from("<QQ", whole[-1], 48) if whole else (0, 0)
        state = self.allocate()
        self.write(state, struct.pack("<6I5Q", head % 2**32, committed % 2**32, 0, len(data),
                                      self.subbuf, overwrites, ring.written, ring.lost, sealed,
                                      written, lost))
        return struct.pack("<QQII", state, self.area(data), ring.channel, ring.cpu)

    def trace(self, *rings, name="", uuid=1, mapped=True, version=1, **description):
        """Returns the root's address."""
        text = f"{uuid:02x}" * 16
        schema = self.area(json.dumps({
            **self.schema, "name": name, "cpus": list(range(len(rings))), "mode": "overwrite",
            "uuid": "-".join((text[:8], text[8:12], text[12:16], text[16:20], text[20:])),
            "counter": {"name": "tsc", "max_hz": 10**9, "width": 64, "properties": 4},
            **description}).encode())
        root, self.vmalloc = self.allocate(), self.vmalloc + 2 * self.page
        fields = struct.pack("<QQII16sQ", root, self.vmalloc, version, self.page,
                             bytes.fromhex(text), self.area(b"".join(rings)))
        checksum = 0xcbf29ce484222325
        for byte in fields:
            checksum = (checksum ^ byte) * 0x100000001b3 % 2**64
        self.write(root, b"\x89Rubato\xe5" + fields + struct.pack("<QQ", checksum, schema))
        if mapped:
            self.map(self.vmalloc, root)
        return root
