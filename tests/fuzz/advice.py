# SPDX-License-Identifier: MIT
import struct


def seeds(host):
    yield b"mark,readahead=128K..4M@/dev/vda"
    yield struct.pack("<BBHiQQQ32s", 1, 6, 0, -1, 1500000, 0, 1, b"tuner")
    yield struct.pack("<BBHiQQQ32s", 1, 9, 2, 0, 4096, 4096, 1, b"cache") + b"/a"
