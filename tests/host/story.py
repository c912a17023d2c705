# SPDX-License-Identifier: MIT
"""Traces told step by step, for reports. Times are milliseconds from the start."""
from collections import defaultdict

from host.scene import event
from host.traces import (CLOSING, ENTER_OPENAT, ENTER_READ, EXIT_READ, OPENING, OVERWRITTEN, SWITCH,
                         WAKING, Ring, Traces, context, task)

MS = 10**6
IDLE, PLAYER, HOG, BUSY, MIDDLE, HOLDER = 0, 100, 200, 300, 101, 102
RUNNABLE, ASLEEP, BLOCKED, DEAD = 0, 1, 2, 0x20
IDLE_EXIT = 2**32 - 1

REQUEST = [["dev", "u32", "device"], ["sector", "u64"], ["nr_sector", "u32"]]
FIELDS = {
    "irq:irq_handler_entry": ("i", [["irq", "s32"], ["name", "string"]]),
    "irq:irq_handler_exit": ("i", [["irq", "s32"]]),
    "irq:softirq_entry": ("B", [["vec", "u8"]]),
    "irq:softirq_exit": ("B", [["vec", "u8"]]),
    "irq_vectors:local_timer_entry": ("B", [["vector", "u8"]]),
    "irq_vectors:local_timer_exit": ("B", [["vector", "u8"]]),
    "power:cpu_idle": ("I", [["state", "u32"]]),
    "power:wakeup_source_activate": ("", [["name", "string"]]),
    "power:wakeup_source_deactivate": ("", [["name", "string"]]),
    "block:block_rq_issue": ("IQII", [*REQUEST, ["bytes", "u32"], ["rwbs", "string"]]),
    "block:block_rq_complete": ("IQIi", [*REQUEST, ["error", "s32"], ["rwbs", "string"]]),
    "vmscan:mm_vmscan_direct_reclaim_begin": ("", []),
    "vmscan:mm_vmscan_direct_reclaim_end": ("", []),
    "syscalls:sys_enter_futex": ("QiI", [["uaddr", "u64"], ["op", "s32"], ["val", "u32"]]),
    "syscalls:sys_exit_futex": ("i", [["ret", "s32"]]),
}
CLASSES = [{"id": number, "name": name, "fields": fields}
           for number, (name, (_, fields)) in enumerate(FIELDS.items(), 100)]
KNOWN = {
    "sched_switch": (SWITCH, "ihHih"), "sched_waking": (WAKING, "ihH"),
    "mark": (48, "B"), "value": (49, "q"),
    "sys_enter_read": (ENTER_READ, "IQQ"), "sys_exit_read": (EXIT_READ, "i"),
    "sys_enter_openat": (ENTER_OPENAT, "i"), "sys_exit_openat": (ENTER_OPENAT + 1, "i"),
    **{each["name"].split(":")[1]: (each["id"], FIELDS[each["name"]][0]) for each in CLASSES},
}
HISTORY = {"state": (32, "IIIIB"), "change": (33, "III"), "limits": (34, "III"),
           "suspend": (37, "BQ"), "pause": (39, "B"), "policy": (42, "IIB")}


class Story:
    """Each CPU starts with one of `running`, and its steps must be told in order."""

    def __init__(self, host, *running, start=10**10):
        self.start, self.traces = start, Traces(host)
        self.comms = {IDLE: b"swapper", PLAYER: b"player", HOG: b"hog", BUSY: b"busy",
                      MIDDLE: b"middle", HOLDER: b"holder"}
        self.pids = {MIDDLE: PLAYER, HOLDER: PLAYER}
        self.priorities = defaultdict(lambda: 120, {HOG: 10})
        self._running, self._history = list(running), []
        self._rings = [Ring(cpu) for cpu in range(len(running))]
        self._packets = [[ring.edge(OPENING, start)] for ring in self._rings]
        self._records = [[] for _ in running]
        for cpu in range(len(running)):
            self._open(cpu, start)
            self.add(0, cpu, "value", 0, text=b"begun")

    def at(self, ms):
        return self.start + round(ms * MS)

    def _open(self, cpu, time):
        self._records[cpu] = [context(time, self._running[cpu])]

    def _close(self, cpu):
        records = self._records[cpu]
        names = [task(records[0][0], tid, comm, self.pids.get(tid))
                 for tid, comm in self.comms.items()]
        self._packets[cpu].append(self._rings[cpu].packet(*names, *records))

    def add(self, ms, cpu, name, *values, text=None):
        self.put(cpu, event(self.at(ms), *KNOWN[name], *values, text=text))

    def put(self, cpu, record):
        self._records[cpu].append(record)

    def seen(self, ms, cpu, tid):
        """The next events are that task's, although no switch has led to it."""
        self._running[cpu] = tid
        self.put(cpu, context(self.at(ms), tid))

    def rename(self, ms, cpu, tid, comm):
        self.put(cpu, task(self.at(ms), tid, comm, self.pids.get(tid)))
        self.add(ms, cpu, "value", 0, text=b"renamed")

    def history(self, ms, name, *values):
        number, layout = HISTORY[name]
        self._history.append(event(self.at(ms), number, f"Q{layout}", self.at(ms), *values))

    def switch(self, ms, cpu, following, state=ASLEEP):
        previous, self._running[cpu] = self._running[cpu], following
        self.add(ms, cpu, "sched_switch", previous, self.priorities[previous],
                 state if previous else RUNNABLE, following, self.priorities[following])

    def wake(self, ms, cpu, tid, target=None):
        self.add(ms, cpu, "sched_waking", tid, self.priorities[tid],
                 cpu if target is None else target)

    def irq(self, ms, cpu, until, name=b"sound", number=30, wakes=None):
        self.add(ms, cpu, "irq_handler_entry", number, text=name)
        if wakes:
            self.wake(until, cpu, wakes)
        self.add(until, cpu, "irq_handler_exit", number)

    def read(self, ms, cpu, until, fd=3, result=100):
        self.add(ms, cpu, "sys_enter_read", fd, 0, 4096)
        self.add(until, cpu, "sys_exit_read", result)

    def open(self, ms, cpu, path, result=3):
        self.add(ms, cpu, "sys_enter_openat", -100, text=path)
        self.add(ms + 0.01, cpu, "sys_exit_openat", result)

    def mark(self, ms, cpu, text, kind=0):
        self.add(ms, cpu, "mark", kind, text=text)

    def lose(self, until, cpu, running, count=10):
        """From the CPU's last step."""
        self._close(cpu)
        self._rings[cpu].lost += count
        self._running[cpu] = running
        self._open(cpu, self.at(until))

    def overwrite(self, until, cpu):
        """All of the CPU's steps so far."""
        self._close(cpu)
        self._packets[cpu] = [self._rings[cpu].edge(OPENING | OVERWRITTEN, self.at(until))]
        self._open(cpu, self.at(until))

    def write(self, end, name="trace", without=(), **description):
        """`without` has the beginnings of the names of events that were not asked for."""
        for cpu, ring in enumerate(self._rings):
            self._close(cpu)
            self._packets[cpu].append(ring.edge(CLOSING, self.at(end)))
        history = [Ring(0, channel=1).stream(self._history)] if self._history else []
        self.traces.schema["classes"] = [each for each in self.traces.schema["classes"] + CLASSES
                                         if not each["name"].startswith(without)]
        return self.traces.write(name, *self._packets, *history, **description).name


def report(rubato, *arguments):
    return rubato("report", *arguments, "--format", "json").json()


def table(rows, *keys):
    """The rows as tuples of these columns."""
    return [tuple(row[key] for key in keys) for row in rows]
