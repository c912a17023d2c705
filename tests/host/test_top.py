# SPDX-License-Identifier: MIT
"""rubato top on a told trace, which a stand-in for the daemon feeds it round by round."""
import json
import re
import socket
import struct
import threading

import pytest

from harness.terminal import Terminal
from host.story import BLOCKED, BUSY, HOG, IDLE, MIDDLE, PLAYER, RUNNABLE, Story
from host.traces import CLOSING, PARTIAL, split, with_checksum

NASTY = b"\x1b[2J\x1b[H\r\n\x9b\xff\x07"
SHOWN = r"\x1b[2J\x1b[H\x"  # as far as its column goes
SECONDS = 3


def tell(host):
    """In each second a hog keeps a player from CPU 0, and on CPU 1 a task waits for a disk."""
    story = Story(host, IDLE, IDLE)
    story.comms |= {BUSY: NASTY, MIDDLE: b"rubato-keeper"}
    story.history(0, "state", 0, 1000000, 800000, 3000000, 1)
    story.history(0, "state", 1, 3000000, 800000, 3000000, 1)
    for ms in range(0, 1000 * SECONDS, 1000):
        story.history(ms + 250, "change", 0, 1000000, 3000000)
        story.history(ms + 750, "change", 0, 3000000, 1000000)
        story.wake(ms + 100, 0, HOG)
        story.switch(ms + 100, 0, HOG)
        story.irq(ms + 199.9, 0, ms + 200, wakes=PLAYER)
        story.switch(ms + 500, 0, PLAYER)
        story.switch(ms + 600, 0, IDLE)
        story.wake(ms + 100, 1, BUSY)
        story.switch(ms + 100, 1, BUSY)
        story.add(ms + 150, 1, "block_rq_issue", 8 << 20, 0, 2048, 1 << 20, text=b"R")
        story.switch(ms + 150, 1, MIDDLE, BLOCKED)
        story.add(ms + 349.99, 1, "irq_handler_entry", 9, text=b"disk")
        story.add(ms + 350, 1, "block_rq_complete", 8 << 20, 0, 2048, 0, text=b"R")
        story.wake(ms + 350, 1, BUSY)
        story.add(ms + 350, 1, "irq_handler_exit", 9)
        story.switch(ms + 350, 1, BUSY, RUNNABLE)
        story.switch(ms + 350, 1, MIDDLE)
        story.switch(ms + 900, 1, IDLE)
        for cpu in 0, 1:
            story.lose(ms + 1000, cpu, IDLE, count=0)
            story.add(ms + 1000, cpu, "value", 0, text=b"second")
    return story, host.dir / story.write(1000 * SECONDS + 1)


class Feeder(threading.Thread):
    """Answers Status and Follow. It sends all of its rounds at once."""

    def __init__(self, host, stays, knows_rounds=True):
        super().__init__(daemon=True)
        self.story, self.trace = tell(host)
        self.stays, self.knows_rounds = stays, knows_rounds
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        self.address = host.dir / "control"
        self.listener.bind(str(self.address))
        self.listener.listen()
        self.command = f"env RUBATO_SOCKET={self.address} rubato top"
        self.start()

    def rounds(self):
        streams = [split(path.read_bytes()) for path in sorted(self.trace.glob("*_[0-9]"))]
        for second in range(SECONDS + 1):
            time = self.story.at(1000 * second)
            for packets in streams:
                last = packets[min(second + 1, len(packets) - 2)]
                yield b"".join(packets[:2] if not second else
                               [last] if second < len(packets) - 2 else [])
                edge = bytearray(packets[-1])
                struct.pack_into("<H", edge, 26, CLOSING | PARTIAL)
                struct.pack_into("<QQQ", edge, 108, time, time, time)
                yield with_checksum(bytes(edge))
        if not self.stays:
            yield b"".join(packets[-1] for packets in streams)

    def answer(self, call):
        if call["method"].endswith("Status"):
            return {"parameters": {"traces": [
                {"name": "told", "state": "running", "mode": "discard"}]}}
        if "round_ns" in call["parameters"] and not self.knows_rounds:
            return {"error": "org.varlink.service.InvalidParameter",
                    "parameters": {"parameter": "round_ns"}}
        return {"parameters": {"rings": 3, "files": {
            "rubato/schema.json": (self.trace / "rubato/schema.json").read_text()}}}

    def run(self):
        with self.listener, self.listener.accept()[0] as link:
            while call := link.recv(4096):
                reply = self.answer(json.loads(call[:-1]))
                link.sendall(json.dumps(reply).encode() + b"\0")
                if "rings" in reply["parameters"]:
                    link.sendall(b"".join(self.rounds()))


def row(lines, name):
    return next((line.split(maxsplit=2)[2].split() for line in lines
                 if re.match(rf" *\d+ {re.escape(name)} ", line)), None)


def names(lines):
    return [found[1] for line in lines if (found := re.match(r" +\d{3} (\S+)", line))]


@pytest.mark.parametrize("knows_rounds", [True, False])
def test_plain_text_has_each_interval(host, knows_rounds):
    result = host.run(f"{Feeder(host, False, knows_rounds).command} told")
    intervals = result.stdout.rstrip().split("\n\n")
    assert len(intervals) == SECONDS and "'told' has stopped" in result.stderr
    lines = intervals[-1].splitlines()
    assert names(lines) == ["hog", "player", SHOWN]
    assert row(lines, "hog")[:5] == "40.0 - - - 1".split()
    assert row(lines, "player") == "10.0 30.0 - 300 ms 1 CPU behind hog".split()
    assert row(lines, SHOWN) == "5.0 - 20.0 200 ms 2 disk 8:0".split()
    assert re.findall(r"(\d+)% (\S+) GHz", lines[1]) == [("50", "2.00"), ("5", "3.00")]
    assert lines[3].split() == "8:0 1 1 MiB/s 0 200 ms 200 ms 0".split()
    assert re.search(r"FINDINGS\n.* player \(100\) .*300 ms", intervals[0])
    assert re.fullmatch(r"[\n -~]*", result.stdout)


def test_the_screen_and_its_keys(host, rubato):
    with Terminal(host, f"{Feeder(host, True).command} told") as terminal:
        lines = terminal.wait("FINDINGS")
        assert lines[0].startswith("rubato top") and lines[23].startswith("q quit")
        assert names(lines) == ["hog", "player", SHOWN]
        terminal.press("s")
        terminal.wait(lambda lines: names(lines)[:1] == ["player"])
        terminal.press("Enter")
        lines = terminal.wait("player (100) of process 100, nice 0, last on CPU 0")
        assert "30.0 300 ms 1 300 ms CPU behind hog" in [" ".join(line.split()) for line in lines]
        terminal.press("Enter", "/", "HOx", "BSpace", "Enter")
        terminal.wait(lambda lines: names(lines) == ["hog"] and "only 'HO'" in lines[0])
        terminal.press("Escape")
        terminal.wait(lambda lines: len(names(lines)) == 3)
        for columns, height in (3, 2), (40, 10), (132, 40):
            terminal.resize(columns, height)
            terminal.wait(lambda lines: columns < 10 or lines[-1].startswith("q quit")
                          and len(lines) == height and "TID" in "".join(lines))
        terminal.press("?")
        terminal.wait("Write a snapshot")
        terminal.press("w")
        terminal.wait("Saved rubato-top-")
        terminal.press("q")
        terminal.wait("status 0")
    snapshot, = host.dir.glob("rubato-top-*")
    assert rubato("print", snapshot, "--count").stderr == ""
    assert rubato.events(snapshot, "-e", "sched_switch") == rubato.events("trace", "-e",
                                                                          "sched_switch")


@pytest.mark.parametrize("arguments, words", [
    ("--every 1ms", "from 100ms to 1h"), ("flight --own", "no trace's name"),
    ("--sort cpu", "queued")])
def test_a_mistake_is_named(host, arguments, words):
    refusal = host.run(f"rubato top {arguments}", check=False)
    assert refusal.status == 2 and words in refusal.stderr
