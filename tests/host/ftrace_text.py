# SPDX-License-Identifier: MIT
"""One small story as ftrace's text, in each way that it gets written."""

HEADER = """# tracer: nop
#
# entries-in-buffer/entries-written: {kept}/{written}   #P:2
#
#           TASK-PID     CPU#  |||||  TIMESTAMP  FUNCTION
#              | |         |   |||||     |         |
"""
ODD = "a-1 [0] pid=2:3"
IDLE, HOG, PLAYER = ("<idle>", 0, None), (ODD, 71, 70), ("player", 90, 90)


def switch(previous, priority, state, following, its_priority):
    old, new = [("swapper/1" if not tid else comm, tid) for comm, tid, _ in (previous, following)]
    return (f"sched_switch: prev_comm={old[0]} prev_pid={old[1]} prev_prio={priority} "
            f"prev_state={state} ==> next_comm={new[0]} next_pid={new[1]} next_prio={its_priority}",
            f"sched_switch:         {old[0]}:{old[1]} [{priority}] {state} ==> "
            f"{new[0]}:{new[1]} [{its_priority}]")


# Microseconds, task, flags, and the text as the kernel prints it; then as trace-cmd does, if that
# is different. The player waits 50 ms behind a real-time hog.
STORY = [
    (0, IDLE, "d..2.", *switch(IDLE, 120, "R", PLAYER, 120)),
    (10, PLAYER, "...1.", "tracing_mark_write: B|90|draw it",
     "print:                tracing_mark_write: B|90|draw it"),
    (20, PLAYER, "...1.", "sys_openat(dfd: ffffff9c, filename: 5555a0, flags: 241, mode: 1b6)",
     "sys_enter_openat:     dfd: 0xffffff9c, filename: 0x005555a0, flags: 0x00000241, "
     "mode: 0x000001b6"),
    (30, PLAYER, "...1.", "sys_openat -> 0xfffffffffffffffe",
     "sys_exit_openat:      0xfffffffffffffffe"),
    (40, PLAYER, ".....", "block_rq_issue: 8,16 WS 4096 () 2048 + 8 be,0,4 [player]",
     "block_rq_issue:       8,16 WS 4096 () 2048 + 8 0x2,0,4 [player]"),
    (50, PLAYER, "d..2.", *switch(PLAYER, 120, "S", HOG, 49)),
    (60, HOG, "d.h1.", "irq_handler_entry: irq=35 name=the disk"),
    (70, HOG, "d.h1.", "block_rq_complete: 8,16 WS () 2048 + 8 [-5]"),
    (80, HOG, "d.h3.", "sched_wakeup: comm=player pid=90 prio=120 target_cpu=001",
     "sched_wakeup:         player:90 [120] CPU:001"),
    (90, HOG, "d.h1.", "irq_handler_exit: irq=35 ret=handled"),
    (100, HOG, "..s1.", "softirq_entry: vec=7 [action=SCHED]"),
    (110, HOG, "..s1.", "hrtimer_expire_entry: hrtimer=00000000c0ffee00 function=tick now=5",
     "hrtimer_expire_entry: hrtimer=0xc0ffee00 now=5 function=tick/0x0"),
    (120, HOG, "..s1.", "softirq_exit: vec=7 [action=SCHED]"),
    (130, HOG, ".....", 'my_probe: (f+0x0/0x9) count=-3, mask=0x10 who=two words path="a b=c"'),
    (50_080, HOG, "d..2.", *switch(HOG, 49, "D", PLAYER, 120)),
    (50_090, PLAYER, "...1.", "tracing_mark_write: E|90",
     "print:                tracing_mark_write: E|90"),
    (50_100, PLAYER, "d..2.", *switch(PLAYER, 120, "R+", IDLE, 120)),
]


def line(microseconds, task, flags, *texts, form="kernel", with_tgid=False, with_flags=False):
    comm, tid, pid = task
    tgid = f"({pid or '-------':>7}) " if with_tgid else ""
    time = f"{100 + microseconds / 1e6:12.6f}"
    if form == "latency":
        return f"{comm:>8}-{tid:<7}   1{flags} {100_000_000 + microseconds}us+: {texts[0]}\n"
    text = texts[0] if form == "kernel" else texts[-1]
    return f"{comm:>16}-{tid:<7} {tgid}[001] {flags + ' ' if with_flags else ''}{time}: {text}\n"


def lines(**style):
    return [line(*row, **style) for row in STORY]


def text(overwritten=0, **style):
    header = HEADER.format(kept=len(STORY), written=len(STORY) + overwritten)
    return header + "".join(lines(**style))
