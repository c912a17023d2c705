# SPDX-License-Identifier: MIT
"""What a guest's console says of its kernel's health."""
import re

from .process import progress

TROUBLE = re.compile(
    r"WARNING:|BUG[: ]|Oops|: [0-9a-f]+ \[#\d+\]|Kernel panic|Call [Tt]race:|"
    r"general protection fault|UBSAN:|soft lockup|hard LOCKUP|detected (expedited )?stall|"
    r"blocked for more than|invoked oom-killer|page allocation failure|suspected memory leak|"
    r"deprecated workqueue")

# With no tracer at all, 6.12 stops a CPU's fair server twice if going offline takes long.
LINUX_OWN_WARNING = re.compile(
    r"dl_rq->running_bw > old\s(?:(?!cut here|end trace).)*"
    r" dl_server_stop\+(?:(?!cut here|end trace).)* sched_cpu_dying\+"
    r"(?:(?!cut here).)*?end trace", re.DOTALL)


def from_first_trouble(log: str) -> str:
    """The text from the first line that shows a warning, oops or lockup, or none."""
    log, excused = LINUX_OWN_WARNING.subn("", log)
    if excused:
        progress("passing over Linux's own warning about a departing CPU's fair server")
    first = TROUBLE.search(log)
    return log[log.rfind("\n", 0, first.start()) + 1:] if first else ""


def excerpt(log: str) -> str:
    """From the first trouble, whose head says whose fault it is, or else the end."""
    return from_first_trouble(log)[:20000] or log[-6000:]
