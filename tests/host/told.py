# SPDX-License-Identifier: MIT
"""Stories that both the page and the exports have to show."""
from host.scene import at
from host.story import HOG, PLAYER, Story

BEGIN, END = 1, 2
MARKED = [(at(1), at(6)), (at(2), at(7)), (at(3), at(4)), (at(10), at(13)), (at(11), at(14))]


def write_marks(host):
    """One text on two threads: nested, overlapping, and once ended by the other thread."""
    story = Story(host, PLAYER, HOG)
    for ms, cpu, kind in ((1, 0, BEGIN), (2, 1, BEGIN), (3, 0, BEGIN), (4, 0, END), (6, 0, END),
                          (7, 1, END), (10, 0, BEGIN), (11, 0, BEGIN), (13, 1, END), (14, 0, END)):
        story.mark(ms, cpu, b"job", kind)
    return story.write(20)


def write_suspend(host):
    """A call and a pair of marks have one end on each side of it."""
    story = Story(host, PLAYER)
    story.mark(1, 0, b"job", BEGIN)
    story.read(2, 0, 60)
    story.mark(70, 0, b"job", END)
    story.history(10, "suspend", 1, 0)
    story.history(50, "suspend", 0, 40 * 10**6)
    return story.write(100)
