# SPDX-License-Identifier: MIT
"""Stories with stacks. One is told as "main lock | futex_wait schedule", the outermost first."""
from host.scene import KERNEL_STACK, USER_STACK, event
from host.story import ASLEEP, HOLDER, IDLE, PLAYER, Story
from host.traces import CLOSING, OPENING

ORIGIN, SAMPLE, WAIT_STACK, WAKER_STACK = 19, 200, 201, 202
KERNEL, PROGRAM, LIBRARY = 0xffffffff81000000, 0x400000, 0x7f0000000000
IN_LIBRARY = ("pthread_mutex_lock", "pthread_mutex_unlock", "nanosleep")
TASK = [["comm", "comm", {"task": "pid"}], ["pid", "s32"]]
EVENTS = {
    SAMPLE: ("rubato:sample", [["ip", "u64", "hex"]]),
    WAIT_STACK: ("rubato:wait_stack", [*TASK, ["waiting", "u8"]]),
    WAKER_STACK: ("rubato:waker_stack", TASK),
}

LOCK = "main load pthread_mutex_lock | futex_wait schedule"
NAP = "main nap nanosleep | do_nanosleep schedule"
UNLOCK = "main save pthread_mutex_unlock | futex_wake"


class StackStory(Story):
    def __init__(self, host, *running):
        super().__init__(host, *running)
        self._names = {KERNEL: [], PROGRAM: [], LIBRARY: []}
        self._used = set()
        self.more_symbols = ""

    def _address(self, base, name):
        names = self._names[base]
        if name not in names:
            names.append(name)
        return base + 0x100 * names.index(name) + 0x10

    def stack(self, ms, cpu, text, pid=None, cut=False):
        """Of the CPU's last event. A "~" in a name stands for a space."""
        user, _, kernel = text.partition("|")
        for number, frames in (
                (KERNEL_STACK, [self._address(KERNEL, name) for name in kernel.split()]),
                (USER_STACK, [self._address(LIBRARY if name in IN_LIBRARY else PROGRAM, name)
                              for name in user.split()])):
            if frames:
                self.put(cpu, event(self.at(ms), number, f"H{len(frames)}Q", len(frames),
                                    *reversed(frames)))
        if pid:
            self.put(cpu, event(self.at(ms), ORIGIN, "BiiI", int(cut), pid, 0, 0))

    def _stacked(self, ms, cpu, text, number, layout, *values, **origin):
        self._used.add(number)
        self.put(cpu, event(self.at(ms), number, layout, *values))
        self.stack(ms, cpu, text, **origin)

    def sample(self, ms, cpu, text, **origin):
        self._stacked(ms, cpu, text, SAMPLE, "Q", 0, **origin)

    def waited(self, ms, cpu, tid, text, waiting=False):
        self._stacked(ms, cpu, text, WAIT_STACK, "iB", tid, waiting, pid=self.pids.get(tid, tid))

    def woke(self, ms, cpu, tid, text):
        self._stacked(ms, cpu, text, WAKER_STACK, "i", tid)

    def rotate(self, ms):
        """CPU 0 closes a chunk and opens the next."""
        self._close(0)
        self._packets[0] += [self._rings[0].edge(flag, self.at(ms)) for flag in (CLOSING, OPENING)]
        self._open(0, self.at(ms))

    def write(self, end, **options):
        self.traces.schema["classes"] += [
            {"id": number, "name": EVENTS[number][0], "fields": EVENTS[number][1]}
            for number in self._used]
        name = super().write(end, **options)
        lines = ["rubato-symbols 1"]
        for base, title in ((KERNEL, "kernel kernel"),
                            (PROGRAM, "file 1 /bin/player\nidentity 0 0123456789abcdef"),
                            (LIBRARY, "file 2 /lib/libc.so.6")):
            start = base if base == KERNEL else 0
            lines += [title, *(f"symbol {start + 0x100 * at:x} 100 {text.replace('~', ' ')}"
                               for at, text in enumerate(self._names[base]))]
            if base != KERNEL:
                lines.append(f"mapping {PLAYER:x} 0 {base:x} 100000 0")
        (self.traces.dir / name / "rubato/symbols").write_text(
            "\n".join(lines) + "\n" + self.more_symbols)
        return name


def lock_and_naps(host, long_waits, state=ASLEEP, samples=False):
    """In 3,000 ms the player waits 2,700 ms for a lock and then naps 50 times for 3 ms.

    It waits 1 ms for its CPU after the lock, and runs for the other 149 ms. The stacks are those of
    long waits, or else on the scheduler's events.
    """
    story = StackStory(host, PLAYER, HOLDER)

    def wait(start, woken, end, text, state, waker=None):
        story.switch(start, 0, IDLE, state)
        if not long_waits:
            story.stack(start, 0, text)
        story.wake(woken, 1 if waker else 0, PLAYER, 0)
        if waker:
            story.woke(woken, 1, PLAYER, waker) if long_waits else story.stack(woken, 1, waker)
        story.switch(end, 0, PLAYER)
        if long_waits:
            story.waited(end + 0.01, 0, PLAYER, text)

    for ms, text in enumerate(["main draw", "main draw", "main mix"] if samples else [], 1):
        story.sample(ms, 0, text)
    wait(10, 2710, 2711, LOCK, state, UNLOCK)
    for ms in range(2720, 2920, 4):
        wait(ms, ms + 3, ms + 3, NAP, ASLEEP)
    return story
