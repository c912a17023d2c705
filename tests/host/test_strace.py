# SPDX-License-Identifier: MIT
"""`print --format strace` on traces with no names for constants, and calls that lack an end."""
import re

from host.story import HOG, PLAYER, Story
from host.test_report_calls import DESCRIPTOR_CALLS


def lines(rubato, trace, *options):
    text = rubato("print", "--format", "strace", trace, *options).stdout
    return [re.sub(r"^ *[\d.]+ \[\d+\] \S+ +\S+ +", "", line) for line in text.splitlines()]


def tell(host, **description):
    story = Story(host, PLAYER, HOG)
    story.add(1, 0, "sys_exit_read", 7)
    story.open(2, 0, b"/a \033\"file")
    story.read(3, 0, 9)
    story.read(4, 1, 5, fd=2**32 - 1, result=-9)
    story.read(10, 0, 11, result=-512)
    story.add(12, 0, "sys_enter_read", 3, 0, 1)
    return story.write(20, **description)


def test_each_call_is_a_line_when_it_ends(host, rubato):
    file = r'3</a \x1b\"file>'
    assert lines(rubato, tell(host, classes=DESCRIPTOR_CALLS)) == [
        "read(...) = 7",
        rf'openat(-100, "/a \x1b\"file") = {file} <0.000010000>',
        "read(-1, NULL, 4096) = -1 EBADF (Bad file descriptor) <0.001000000>",
        f"read({file}, NULL, 4096) = 100 <0.006000000>",
        f"read({file}, NULL, 4096) = ? ERESTARTSYS <0.001000000>",
        f"read({file}, NULL, 1) = ?"]


def test_either_end_or_the_span_selects_a_call(host, rubato):
    trace = tell(host)
    slow = ["read(3, NULL, 4096) = 100 <0.006000000>"]
    assert lines(rubato, trace, "--where", "ret == 100") == slow
    assert lines(rubato, trace, "-e", "span:syscall", "--where", "duration > 2ms") == slow
    assert lines(rubato, trace, "--where", "count == 1") == ["read(3, NULL, 1) = ?"]
    assert len(lines(rubato, trace, "--pid", str(HOG))) == 1


def test_a_loss_parts_a_call_and_ends_the_names(host, rubato):
    story = Story(host, PLAYER)
    story.open(1, 0, b"/file")
    story.add(2, 0, "sys_enter_read", 3, 0, 1)
    story.lose(5, 0, PLAYER)
    story.add(6, 0, "sys_exit_read", 1)
    story.read(7, 0, 8)
    _, loss, *rest = lines(rubato, story.write(10, classes=DESCRIPTOR_CALLS))
    assert "lost 10 events" in loss
    assert rest == ["read(3</file>, NULL, 1) = ?", "read(...) = 1",
                    "read(3, NULL, 4096) = 100 <0.001000000>"]
