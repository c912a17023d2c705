# SPDX-License-Identifier: MIT
"""What the page gets from a file or a server, read as consumer/present/page/answer/ writes it."""
import json
import re
import string
import struct
from dataclasses import dataclass, field

DIGITS = {digit: value for value, digit in
          enumerate(string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/")}
OPEN_START, OPEN_END, MERGED, HAS_ERROR, LABEL_UNIT = 1, 2, 4, 8, 16
LEVELS = "khz", "limit", "counter"


@dataclass
class Slice:
    start: int
    end: int
    value: object
    count: int = 1
    open: int = field(default=0, compare=False)
    link: str = field(default="", compare=False)
    error: int = field(default=None, compare=False)
    busy: int = field(default=0, compare=False)

    @property
    def times(self):
        return self.start, self.end


def unpack(text):
    number = shift = 0
    for digit in map(DIGITS.get, text):
        number, shift = number | (digit & 31) << shift, shift + 5
        if digit < 32:
            yield number
            number = shift = 0


class Sheet:
    def __init__(self, data, origin):
        self.lanes, self.labels, self.origin = data["tracks"], data["labels"], origin

    def slices(self, key, kind, depth=0):
        def level():
            return struct.unpack(">d", struct.pack(">II", next(numbers), next(numbers)))[0]
        lanes = self.lanes[key].get(kind, [])
        numbers, time, error, found = unpack("".join(lanes[depth:depth + 1])), self.origin, 0, []
        for gap in numbers:
            start, length, head = time + gap, next(numbers), next(numbers)
            time, label = start + length, head // LABEL_UNIT * 2
            if head & HAS_ERROR:
                error = bound - 1 if (bound := next(numbers)) else None
            count, busy = (next(numbers), next(numbers)) if head & MERGED else (1, length)
            link, value = self.labels[label:label + 2] if kind not in LEVELS else (
                "", (level(), level(), level()) if head & MERGED else level())
            found.append(Slice(start, time, value, count, head & 3, link, error, busy))
        return found


class Page(Sheet):
    def __init__(self, path):
        self.path = path
        self.data = json.loads(re.search(r'id="data">([^<]*)</script>\n$', path.read_text())[1])
        super().__init__(self.data["sheet"], self.data["origin"] * 10**9)
        self.timeline, self.report = self.data["timeline"], self.data["report"]
        self.cpus, self.tasks = ({track["id"]: track for track in self.tracks(kind)}
                                 for kind in ("cpu", "task"))

    def tracks(self, kind):
        return [track for track in self.timeline["tracks"] if track["kind"] == kind]
