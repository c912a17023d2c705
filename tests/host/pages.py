# SPDX-License-Identifier: MIT
"""The data inside a report's page, read as consumer/present/page/drawing.c describes it."""
import json
import re
import string
from typing import NamedTuple

DIGITS = {digit: value for value, digit in
          enumerate(string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/")}


class Slice(NamedTuple):
    start: int
    end: int
    value: object
    count: int = 1
    mean: float = 1


def unpack(text):
    number = shift = 0
    for digit in map(DIGITS.get, text):
        number, shift = number | (digit & 31) << shift, shift + 5
        if digit < 32:
            yield number
            number = shift = 0


class Page:
    def __init__(self, path):
        self.path = path
        self.data = json.loads(re.search(r'id="data">([^<]*)</script>\n$', path.read_text())[1])
        self.timeline = self.data["timeline"]
        self.origin = self.data["origin"] * 10**9
        self.cpus = {cpu["number"]: cpu for cpu in self.timeline["cpus"]}
        self.tasks = {task["tid"]: task for task in self.timeline["tasks"]}

    def slices(self, lane, labelled=True):
        numbers, time, found = unpack(lane), self.origin + self.timeline["start"], []
        for gap in numbers:
            start, (length, value) = time + gap, (next(numbers), next(numbers))
            time = start + length
            found.append(Slice(start, time,
                               self.timeline["labels"][value // 2] if labelled else value // 2,
                               *((next(numbers), next(numbers) / 1000) if value % 2 else ())))
        return found
