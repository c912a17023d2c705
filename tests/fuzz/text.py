# SPDX-License-Identifier: MIT
import zlib

from host import ftrace_text


def seeds(host):
    yield ftrace_text.text(overwritten=3, with_tgid=True, with_flags=True).encode()
    yield ftrace_text.text(form="trace-cmd").encode() + b"CPU:1 [LOST 5 EVENTS]\n"
    yield ftrace_text.text(form="latency").encode("utf-16")
    yield b"TRACE:\n" + zlib.compress(ftrace_text.text().encode())
    for body in ("<stack trace>\n => f", "sys_enter: NR 1 (1, 2, 3, 4, 5, 6)", "f <-g",
                 "contention_begin: c0 (flags=SPIN|READ)", "cpu_frequency: state=1 cpu_id=0",
                 "sched_process_exec: filename=/a pid=1 old_pid=1", "x: saddr=::1 id=0x1 (1)",
                 "task_newtask: pid=2 comm=a clone_flags=10000 oom_score_adj=0"):
        yield ftrace_text.line(0, ftrace_text.HOG, "", body).encode()
