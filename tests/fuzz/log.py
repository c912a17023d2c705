# SPDX-License-Identifier: MIT
import struct

STREAM_HEADER, BLOCK_HEADER = 224, 96


def seeds(host):
    host.run("logger sample - | cat >stream; logger children ring:65536 2")
    stream = (host.dir / "stream").read_bytes()
    yield stream
    yield stream[STREAM_HEADER + BLOCK_HEADER:]
    yield (host.dir / "ring").read_bytes()
    host.run("logger sample file")
    yield (host.dir / "file").read_bytes()[:34000]
    yield struct.pack("<IHBI", 2, 16, 0, 0) + b"f\0%2$*1$La %3$#.3hho %m\0\x10\0\0\0" + bytes(31)
