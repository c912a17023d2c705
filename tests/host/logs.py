# SPDX-License-Identifier: MIT
"""Reading back what the programs that write logs have said."""
from collections import defaultdict

HEADER, BUFFER = 32768, 131072


def messages(rubato, *arguments):
    return rubato("print", "--format", "message", *arguments).stdout


def counts(text):
    """Each writer's numbers, from whole lines of the logger's say()."""
    found = defaultdict(list)
    for line in text.splitlines():
        writer, count, tail = line.split(" ")
        assert tail == "abcdef"[:int(count) % 7]
        found[int(writer)].append(int(count))
    return found


def totals(found):
    assert all(numbers == list(range(len(numbers))) for numbers in found.values())
    return {writer: len(numbers) for writer, numbers in found.items()}
