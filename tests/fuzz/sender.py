# SPDX-License-Identifier: MIT
import struct

from host.flat import ACK, ADVICE, join, whole


def seeds(host):
    for word in range(8):
        yield (join([whole(ACK, word % 3), whole(ADVICE, 0, b"advice" * word), whole(ACK, 1)])
               + struct.pack("<BI", word, 60000))
