# SPDX-License-Identifier: MIT
"""A short trace with one of everything that a viewer shows, and names that are not plain text.

On CPU 0 a real-time hog keeps a player waiting for 40 ms. CPU 1 loses events.
"""
import struct

from host.traces import (CLOSING, EXIT_READ, ENTER_READ, OPENING, SWITCH, WAKING, Ring, Traces,
                         context, openat, record, task)

US, MS = 10**3, 10**6
START = 10**10
STALL, STALL_LENGTH = START + 20 * MS, 40 * MS
END = START + 100 * MS

PLAYER, HOG, DECODER, NASTY = 100, 200, 301, 400
NASTY_COMM = b'</script>"\n\x1b;\xff'
NASTY_TEXT = b'=1+1 </script><img src=x onerror=alert(1)><!--<script> "q" \'a\'\n\x1b[31m\xff\xc3'
COMMS = {0: b"swapper", PLAYER: b"player", HOG: b"hog", DECODER: b"decoder", NASTY: NASTY_COMM}

KERNEL_STACK, USER_STACK = 17, 18
STATE, CHANGE, LIMITS, PAUSE, MARK, VALUE, EXIT_OPENAT = 32, 33, 34, 39, 48, 49, 69
(IRQ_ENTRY, IRQ_EXIT, SOFTIRQ_ENTRY, SOFTIRQ_EXIT, TIMER_ENTRY, TIMER_EXIT, IDLE, FORK, ISSUE,
 COMPLETE, ODD, SAMPLE) = range(100, 112)
REQUEST = [["dev", "u32", "device"], ["sector", "u64"], ["nr_sector", "u32"], ["rwbs", "string"]]
CLASSES = [{"id": number, "name": name, "fields": fields} for number, name, fields in (
    (IRQ_ENTRY, "irq:irq_handler_entry", [["irq", "s32"], ["name", "string"]]),
    (IRQ_EXIT, "irq:irq_handler_exit", [["irq", "s32"], ["ret", "u8"]]),
    (SOFTIRQ_ENTRY, "irq:softirq_entry", [["vec", "u8"]]),
    (SOFTIRQ_EXIT, "irq:softirq_exit", [["vec", "u8"]]),
    (TIMER_ENTRY, "irq_vectors:local_timer_entry", [["vector", "u8"]]),
    (TIMER_EXIT, "irq_vectors:local_timer_exit", [["vector", "u8"]]),
    (IDLE, "power:cpu_idle", [["state", "u32"], ["cpu_id", "u32"]]),
    (FORK, "sched:sched_process_fork", [
        ["parent_comm", "comm", {"task": "parent_pid"}], ["parent_pid", "s32"],
        ["child_comm", "comm", {"task": "child_pid"}], ["child_pid", "s32"]]),
    (ISSUE, "block:block_rq_issue", REQUEST),
    (COMPLETE, "block:block_rq_complete", REQUEST),
    (ODD, "kprobe:sys_odd", [["below", "s16"], ["above", "u64"], ["list", "s8[3]"],
                             ["text", "string"]]))]


def event(time, number, layout, *values, text=None):
    payload = struct.pack(f"<{layout}", *values) + (b"" if text is None else text + b"\0")
    return record(time, number, payload)


def switch(time, previous, following, state=1):
    def priority(tid):
        return 0 if tid == HOG else 120
    return event(time, SWITCH, "ihHih", previous, priority(previous), state, following,
                 priority(following))


def waking(time, tid, cpu):
    return event(time, WAKING, "ihH", tid, 120, cpu)


def mark(time, text, kind=0):
    return event(time, MARK, "B", kind, text=text)


def packet(ring, running, *records):
    time = records[0][0]
    names = [task(time, tid, comm, pid=300 if tid == DECODER else None)
             for tid, comm in COMMS.items()]
    return ring.packet(*names, context(time, running), *records)


def at(ms, us=0):
    return START + ms * MS + us * US


def first_cpu(stretch=b"frame"):
    ring = Ring(0)
    return [ring.edge(OPENING, START), packet(
        ring, PLAYER,
        mark(at(1), stretch, 1),
        event(at(2), ENTER_READ, "IQQ", 3, 0x7ffd0000, 4096), event(at(3), EXIT_READ, "i", 4096),
        switch(at(10), PLAYER, HOG),
        event(at(19, 900), IRQ_ENTRY, "i", 30, text=b"sound"),
        waking(STALL, PLAYER, 0),
        event(at(20, 100), IRQ_EXIT, "iB", 30, 1),
        event(at(30), TIMER_ENTRY, "B", 236), event(at(30, 20), TIMER_EXIT, "B", 236),
        event(at(30, 25), SOFTIRQ_ENTRY, "B", 1), event(at(30, 75), SOFTIRQ_EXIT, "B", 1),
        switch(STALL + STALL_LENGTH, HOG, PLAYER),
        mark(at(61), stretch, 2),
        event(at(62), VALUE, "q", -7, text=b"queue"),
        switch(at(70), PLAYER, 0),
        event(at(70, 5), IDLE, "II", 1, 0), event(at(99), IDLE, "II", 2**32 - 1, 0),
    ), ring.edge(CLOSING, END)]


def second_cpu():
    ring = Ring(1)
    before = packet(
        ring, DECODER,
        event(at(1), FORK, "ii", DECODER, NASTY),
        switch(at(2), DECODER, NASTY, 256),
        openat(at(2, 100), NASTY_TEXT), event(at(2, 600), EXIT_OPENAT, "i", -2),
        mark(at(2, 700), NASTY_TEXT),
        event(at(2, 800), ODD, "hQbbb", -5, 2**63, 1, -2, 3, text=NASTY_TEXT * 3),
        switch(at(2, 900), NASTY, DECODER, 128),
        event(at(5), ISSUE, "IQI", 8 << 20, 2048, 8, text=b"R"),
        event(at(5, 500), COMPLETE, "IQI", 8 << 20, 2048, 8, text=b"R"),
        event(at(80), ENTER_READ, "IQQ", 4, 0, 1))
    ring.lost += 12
    after = packet(ring, DECODER, event(at(90), EXIT_READ, "i", 1), switch(at(95), DECODER, 0, 2))
    return [ring.edge(OPENING, START), before, after, ring.edge(CLOSING, END)]


def frequency():
    def about(time, number, layout, *values):
        return event(time, number, f"Q{layout}", time, *values)
    return Ring(0, channel=1).stream([
        about(START, STATE, "IIIIB", 0, 2000000, 800000, 3000000, 1),
        about(START, STATE, "IIIIB", 1, 1000000, 800000, 3000000, 1),
        about(at(15), CHANGE, "III", 0, 2000000, 3000000),
        about(at(16), STATE, "IIIIB", 0, 3000000, 800000, 3000000, 1),
        about(at(50), LIMITS, "III", 1, 800000, 900000),
        about(at(50, 1), CHANGE, "III", 1, 1000000, 900000),
        about(at(51), CHANGE, "III", 77, 1, 2)])


def write_profile(host, name="profile"):
    """Eleven samples in four stacks, and a mark with a stack of its own."""
    main, work, nasty, tick = 0x400010, 0x400110, 0x400210, 0xffffffff81000010

    def stacked(first, user, kernel=()):
        return [first, *(event(first[0], number, f"H{len(frames)}Q", len(frames), *frames)
                         for number, frames in ((KERNEL_STACK, kernel), (USER_STACK, user))
                         if frames)]
    stacks = [*[([work, main],)] * 6, *[([work, main], [tick])] * 3, ([nasty, main],), ([0x9999],)]
    records = [each for place, stack in enumerate(stacks)
               for each in stacked(event(at(1 + place), SAMPLE, "Q", 0), *stack)]
    ring = Ring(0)
    folder = Traces(host).write(name, [
        ring.edge(OPENING, START),
        packet(ring, PLAYER, *records, *stacked(mark(at(50), b"here"), [main])),
        ring.edge(CLOSING, END)
    ], classes=[{"id": SAMPLE, "name": "rubato:sample", "fields": [["ip", "u64", "hex"]]}])
    (folder / "rubato/symbols").write_bytes(
        b"rubato-symbols 1\nkernel kernel\nsymbol ffffffff81000000 100 tick\nfile 1 /bin/player\n"
        b"symbol 0 100 main\nsymbol 100 100 work\nsymbol 200 100 %s\nmapping %x 0 400000 1000 0\n"
        % (NASTY_COMM.replace(b"\n", b""), PLAYER))
    return folder


def write(host, name="scene", stretch=b"frame"):
    return Traces(host).write(name, first_cpu(stretch), second_cpu(), frequency(), classes=CLASSES,
                              kernel="6.1.0-test", machine="x86_64")
