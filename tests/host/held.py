# SPDX-License-Identifier: MIT
"""Stories with the events that tell what a task was held up for, and the model's verdicts."""
import struct
from collections import namedtuple

from host.scene import event
from host.story import BLOCKED, HOLDER, IDLE, PLAYER
from host.traces import record
from host.waits import KERNEL, StackStory

Verdict = namedtuple("Verdict", "comm kind ns call reason intent subject phrase author waker")
DISK, TASK, CGROUP = 8 << 20, 2, 5
TYPES = {"Q": "u64", "q": "s64", "I": "u32", "i": "s32", "s": "string"}
EVENTS = {
    "lock:contention_begin": "lock_addr:Q flags:I",
    "lock:contention_end": "lock_addr:Q",
    "signal:signal_generate": "sig:i code:i pid:i result:i",
    "cgroup:cgroup_freeze": "id:Q",
    "oom:mark_victim": "pid:i anon_rss:Q file_rss:Q shmem_rss:Q comm:s",
    "writeback:balance_dirty_pages": "pause:q",
    "filemap:mm_filemap_add_to_page_cache": "order:I",
    "vmscan:mm_vmscan_memcg_reclaim_begin": "",
    "vmscan:mm_vmscan_memcg_reclaim_end": "",
    "workqueue:workqueue_execute_start": "function:Q",
    "workqueue:workqueue_execute_end": "",
    "block:block_bio_queue": "dev:I sector:Q nr_sector:I rwbs:s",
    "block:block_bio_complete": "dev:I sector:Q nr_sector:I rwbs:s",
    "raw_syscalls:sys_enter": "id:q",
    "raw_syscalls:sys_exit": "id:q ret:q",
    "syscalls:sys_enter_io_uring_enter": "",
    "rubato:steal": "ns:Q",
}
FIELDS = {name: [field.split(":") for field in fields.split()] for name, fields in EVENTS.items()}
IDS = {name: number for number, name in enumerate(EVENTS, 300)}


def verdicts(told):
    """From a run of tell-reasons."""
    lines = told.stdout.splitlines()
    return [Verdict(comm, kind, int(ns), *rest)
            for comm, kind, ns, *rest in (line.split("\t") for line in lines)]


class HeldStory(StackStory):
    """The player has CPU 0 and the holder CPU 1."""

    def __init__(self, host, cgroup=None):
        super().__init__(host, PLAYER, HOLDER)
        self.host, self.cgroup = host, cgroup
        self.traces.schema["classes"] = [*self.traces.schema["classes"], *(
            {"id": IDS[name], "name": name,
             "fields": [[field, TYPES[code]] for field, code in fields]}
            for name, fields in FIELDS.items())]

    def _close(self, cpu):
        if self.cgroup:
            time, player = self._records[cpu][0][0], self.comms.pop(PLAYER)
            self._records[cpu][:0] = [
                record(time, CGROUP, struct.pack("<Q", 7) + self.cgroup + b"\0"),
                record(time, TASK, struct.pack("<iiQQ16s", PLAYER, PLAYER, 1, 7, player))]
        super()._close(cpu)
        self.comms[PLAYER] = b"player"

    def tell(self, ms, cpu, ending, *values, text=None):
        name, = (name for name in EVENTS if name.endswith(ending))
        layout = "".join(code for _, code in FIELDS[name] if code != "s")
        self.put(cpu, event(self.at(ms), IDS[name], layout, *values, text=text))

    def work(self, ms, cpu, function):
        self.tell(ms, cpu, "execute_start", self._address(KERNEL, function))

    def back(self, ms, stack=None):
        self.switch(ms, 0, PLAYER)
        if stack:
            self.waited(ms, 0, PLAYER, stack)

    def wait(self, ms, until, stack=None, state=BLOCKED, waker_stack=None):
        """The player's, which the holder ends."""
        self.switch(ms, 0, IDLE, state)
        self.wake(until, 1, PLAYER, 0)
        if waker_stack:
            self.woke(until, 1, PLAYER, waker_stack)
        self.back(until + 0.01, stack)

    def issue(self, ms, cpu, rwbs=b"R"):
        self.tell(ms, cpu, "bio_queue", DISK, 0, 8, text=rwbs)
        self.add(ms, cpu, "block_rq_issue", DISK, 0, 8, 4096, text=rwbs)

    def complete(self, ms, wakes=PLAYER, cpu=0, rwbs=b"R"):
        self.add(ms, cpu, "irq_handler_entry", 30, text=b"disk")
        self.add(ms, cpu, "block_rq_complete", DISK, 0, 8, 0, text=rwbs)
        self.wake(ms, cpu, wakes)
        self.add(ms, cpu, "irq_handler_exit", 30)

    def read_disk(self, ms, until, stack=None, rwbs=b"R"):
        self.issue(ms, 0, rwbs)
        self.switch(ms, 0, IDLE, BLOCKED)
        self.complete(until, rwbs=rwbs)
        self.back(until + 0.01, stack)

    def verdicts(self, *keys, comm="player", **options):
        """Of that task, as tuples of these fields."""
        found = verdicts(self.host.call("tell-reasons", self.write(1000, **options)))
        return [tuple(getattr(each, key) for key in keys) for each in found if each.comm == comm]
