# SPDX-License-Identifier: MIT
"""Which events make one block request, and whose it is."""
import pytest

from host.scene import event
from host.story import BLOCKED, BUSY, HOG, IDLE, MS, PLAYER, Story, report, table

SDA, DM, NAMESPACE, PATH = 8 << 20, 253 << 20, 259 << 20 | 1, 259 << 20
NOWHERE = 2**64 - 1
LISTING = (b"rubato-system 1 0 0\ndisk 8 0\tsda\ndisk 253 0\tdm-0\n"
           b"disk 259 0\tnvme0c2n1\ndisk 259 1\tnvme0n1\n")
# The fields between `sector` and `rwbs`.
LENGTH = [["nr_sector", "u32"]]
FIELDS = {
    "rq_issue": [*LENGTH, ["bytes", "u32"]], "rq_complete": [*LENGTH, ["error", "s32"]],
    "rq_insert": [*LENGTH, ["bytes", "u32"]], "rq_requeue": LENGTH,
    "bio_queue": LENGTH, "bio_complete": [*LENGTH, ["error", "s32"]],
    "split": [["new_sector", "u32"]],
}
OLDEST = ("rq_issue", "rq_complete")
WITHOUT_BIOS = (*OLDEST, "rq_insert", "rq_requeue")
# The CPUs of the player, the hog, and the task that stands for a kworker.
P, H, K = range(3)


class Disks(Story):
    """Only the events in `recorded` get into the trace."""

    def __init__(self, host, rubato, recorded=tuple(FIELDS)):
        super().__init__(host, PLAYER, HOG, BUSY)
        self.host, self.rubato, self.ids = host, rubato, {}
        for number, name in enumerate(set(recorded) - set(OLDEST), 200):
            self.ids[name] = number
            self.traces.schema["classes"] = [*self.traces.schema["classes"], {
                "id": number, "name": f"block:block_{name}",
                "fields": [["dev", "u32"], ["sector", "u64"], *FIELDS[name], ["rwbs", "string"]]}]

    def io(self, ms, cpu, name, sector, count=8, rwbs="R", dev=SDA, **named):
        named = {"nr_sector": count, "new_sector": count, "bytes": 512 * count, "error": 0, **named}
        values = dev, sector, *(named[field] for field, _ in FIELDS[name])
        if name in OLDEST:
            self.add(ms, cpu, f"block_{name}", *values, text=rwbs.encode())
        elif name in self.ids:
            self._records[cpu].append(event(self.at(ms), self.ids[name],
                                            "IQ" + "i" * len(FIELDS[name]), *values,
                                            text=rwbs.encode()))

    def direct(self, ms, cpu, *place, **named):
        self.io(ms, cpu, "bio_queue", *place, **named)
        self.io(ms, cpu, "rq_issue", *place, **named)

    def finish(self):
        self.write(1000)
        (self.host.dir / "trace/rubato/system-start").write_bytes(LISTING)
        return self

    def rows(self, name, *keys, options=()):
        found = report(self.rubato, "trace", "--view", "block", *options)
        return sorted(table(found["views"][name], *keys))

    def spans(self):
        """Each as its task and its milliseconds."""
        return [(span["comm"], span["fields"]["duration"] / MS)
                for span in self.rubato.events("trace", "-e", "span:block")
                if span["event"] == "span:block"]


@pytest.mark.parametrize("recorded", [FIELDS, OLDEST])
def test_several_requests_for_one_sector(host, rubato, recorded):
    story = Disks(host, rubato, recorded)
    story.direct(1, P, 64)
    story.direct(5, H, 64)
    story.direct(6, H, 64, rwbs="WS")
    story.direct(7, P, 64, 16)
    story.io(8, K, "rq_complete", 64, rwbs="WS")
    story.io(10, K, "rq_complete", 64, 16)
    story.io(21, K, "rq_complete", 64)
    story.io(25, K, "rq_complete", 64)
    assert story.finish().spans() == [("hog", 2), ("player", 3), ("player", 20), ("hog", 20)]
    assert story.rows("block", "operation", "count", "bytes", "total_ns") == \
        [("read", 3, 16384, 43 * MS), ("write", 1, 4096, 2 * MS)]


@pytest.mark.parametrize("recorded", [FIELDS, WITHOUT_BIOS])
def test_a_request_is_of_the_task_that_queued_it(host, rubato, recorded):
    story = Disks(host, rubato, recorded)
    for ms, cpu, sector in (1, P, 64), (2, H, 64), (3, P, 128):
        story.io(ms, cpu, "bio_queue", sector)
        story.io(ms, cpu, "rq_insert", sector)
    for ms, sector in (10, 128), (20, 64), (30, 64):
        story.io(ms, K, "rq_issue", sector)
        story.io(ms + ms / 10, K, "rq_complete", sector)
    assert story.finish().spans() == [("player", 1), ("player", 2), ("hog", 3)]
    assert story.rows("block", "count", options=("--comm", "player")) == [(2,)]
    assert story.rows("block", "count", options=("--comm", "busy")) == []


@pytest.mark.parametrize("recorded", [FIELDS, WITHOUT_BIOS])
def test_merged_bios_are_one_request_and_leave_nothing_behind(host, rubato, recorded):
    story = Disks(host, rubato, recorded)
    story.io(1, P, "bio_queue", 72)
    story.io(1, P, "rq_insert", 72)
    story.io(2, H, "bio_queue", 64)
    story.io(3, H, "bio_queue", 80)
    story.io(4, K, "rq_issue", 64, 24)
    story.io(5, K, "rq_complete", 64, 24)
    for ms, sector in (10, 64), (12, 72), (14, 80):
        story.direct(ms, K, sector)
        story.io(ms + 1, K, "rq_complete", sector)
    assert story.finish().rows("block.tasks", "comm", "count", "bytes") == \
        [("busy", 3, 12288), ("player", 1, 12288)]


def test_the_parts_of_a_split_bio_in_any_order(host, rubato):
    story = Disks(host, rubato)
    story.io(1, P, "bio_queue", 0, 24)
    story.io(1, P, "split", 0, new_sector=8)
    story.io(1, P, "split", 8, new_sector=16)
    for ms, sector in (2, 8), (4, 16), (6, 0):
        story.io(ms, K, "rq_issue", sector)
        story.io(ms + 1, K, "rq_complete", sector)
    assert story.finish().spans() == [("player", 1)] * 3


def test_a_request_that_completes_in_parts_and_is_requeued(host, rubato):
    story = Disks(host, rubato)
    story.direct(1, P, 64, 24)
    story.io(2, K, "rq_complete", 64, 8, error=-5)
    story.io(2, K, "rq_requeue", 72, 16)
    story.io(3, K, "rq_insert", 72, 16)
    story.io(4, K, "rq_issue", 72, 16)
    story.io(5, K, "rq_complete", 72, 8)
    story.io(9, K, "rq_complete", 80, 8)
    assert story.finish().rows("block.tasks", "comm", "count", "bytes", "errors", "total_ns") == \
        [("player", 1, 12288, 1, 5 * MS)]


def test_an_unrecorded_requeue_does_not_shift_later_requests(host, rubato):
    story = Disks(host, rubato, OLDEST)
    story.io(1, P, "rq_issue", 64)
    story.io(2, K, "rq_issue", 64)
    story.io(3, K, "rq_complete", 64)
    for ms in 100, 200:
        story.io(ms, H, "rq_issue", 64)
        story.io(ms + 1, K, "rq_complete", 64)
    assert story.finish().spans() == [("player", 2), ("hog", 1), ("hog", 1)]


def test_a_lost_completion_does_not_shift_later_requests(host, rubato):
    story = Disks(host, rubato)
    story.direct(1, P, 64)
    story.lose(50, K, BUSY)
    for ms in 100, 200:
        story.direct(ms, H, 64)
        story.io(ms + 1, K, "rq_complete", 64)
    assert story.finish().spans() == [("hog", 1), ("hog", 1)]
    assert report(rubato, "trace")["about"]["block"]["left_out"] == 1


def test_a_passthrough_command_beside_a_flush(host, rubato):
    story = Disks(host, rubato)
    story.io(1, H, "rq_insert", 0, 0, "N", bytes=4096)
    story.io(2, K, "rq_issue", 0, 0, "N", bytes=4096)
    story.io(3, P, "bio_queue", 0, 0, "FWS")
    story.io(4, K, "rq_issue", 0, 0, "FF")
    story.io(6, K, "rq_complete", NOWHERE, 0, "FF")
    story.io(6, K, "rq_complete", 0, 0, "WS")
    story.io(9, K, "rq_complete", NOWHERE, 8, "N")
    assert story.finish().rows("block.tasks", "comm", "operation", "bytes", "total_ns") == \
        [("hog", "command", 4096, 7 * MS), ("player", "flush", 0, 2 * MS),
         ("player", "write", 0, 3 * MS)]


def test_a_mapped_device_has_rows_of_its_own_and_explains_a_stall(host, rubato):
    story = Disks(host, rubato)
    story.io(10, P, "bio_queue", 64, 16, "WS", DM)
    story.io(10, P, "split", 72, 0, "WS", DM, new_sector=72)
    story.switch(10, P, IDLE, BLOCKED)
    story.direct(39, K, 64, 16, "WS")
    story.io(40, K, "rq_complete", 64, 16, "WS")
    story.io(40, K, "bio_complete", 72, 8, "WS", DM)
    story.wake(40, K, PLAYER, P)
    story.switch(40.02, P, PLAYER)
    assert story.finish().rows("block", "device", "count", "bytes", "max_ns") == \
        [("dm-0", 2, 8192, 30 * MS), ("sda", 1, 8192, MS)]
    finding, = report(rubato, "trace")["findings"]
    assert "a write of 8 KiB on dm-0, which took the disk 30 ms." in finding["text"]


def test_a_path_and_its_namespace_each_count_a_request_once(host, rubato):
    story = Disks(host, rubato)
    story.io(1, P, "bio_queue", 64, dev=NAMESPACE)
    story.io(2, K, "rq_issue", 64, dev=PATH)
    story.io(5, K, "bio_complete", 64, dev=PATH)
    story.io(5, K, "rq_complete", 64, dev=PATH)
    assert story.finish().spans() == [("player", 3)]
    assert story.rows("block", "device", "count") == [("nvme0c2n1", 1), ("nvme0n1", 1)]
