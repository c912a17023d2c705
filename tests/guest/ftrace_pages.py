# SPDX-License-Identifier: MIT
"""Reads ftrace's own binary pages, as a second opinion on the fields of any event."""
import re
import struct
from dataclasses import dataclass

PAGE, PAGE_HEADER = 4096, 16
PADDING = 29  # the two types above it are times
FIELD = re.compile(r"\tfield:(.*?)(\S+?)(\[[^;]*\])?;\toffset:(\d+);\tsize:(\d+);\tsigned:(\d)")


@dataclass
class Field:
    type: str
    name: str
    offset: int
    size: int
    signed: bool

    def bytes(self, record):
        here = record[self.offset:self.offset + self.size] if self.size else record[self.offset:]
        if not self.type.startswith(("__data_loc", "__rel_loc")):
            return here
        start, length = struct.unpack("<HH", here)
        if self.type.startswith("__rel_loc"):
            start += self.offset + self.size
        return record[start:start + length]


def formats(text):
    """{id: (name, fields)} from the output of `tail -n +1 */*/format`."""
    found = {}
    for group, name, body in re.findall(r"^==> (\S+)/(\S+)/format <==$(.*?)^print fmt", text,
                                        re.MULTILINE | re.DOTALL):
        fields = [Field(kind, field, int(offset), int(size), signed == "1")
                  for kind, field, _, offset, size, signed in FIELD.findall(body)]
        found[int(re.search(r"^ID: (\d+)", body, re.MULTILINE)[1])] = (
            f"{group}:{name}", [field for field in fields if not field.name.startswith("common_")])
    return found


def records(pages):
    """Yields each record's event id, thread id and bytes."""
    for page in range(0, len(pages), PAGE):
        at = page + PAGE_HEADER
        end = at + struct.unpack_from("<H", pages, page + 8)[0]
        while at < end:
            head, word = struct.unpack_from("<II", pages, at)
            kind = head & 31
            start = at + (4 if kind else 8)
            at += 4 + (4 if kind > PADDING else word if kind in (0, PADDING) else 4 * kind)
            if kind < PADDING:
                yield (*struct.unpack_from("<Hxxi", pages, start), pages[start:at])
