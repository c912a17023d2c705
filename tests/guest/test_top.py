# SPDX-License-Identifier: MIT
"""rubato top on a real kernel: its own recording, and the daemon's."""
import re

import pytest

from harness.terminal import Terminal

RIVALS = """
    for name in first second; do
        taskset -c 1 bash -c "echo -n $name >/proc/self/comm; while :; do :; done" &>/dev/null &
    done
"""


def rows(text, name):
    """RUN%, QUEUE% and BLOCK%, and then the rest, for each interval."""
    return [(*(float(figure.replace("-", "0")) for figure in figures), rest) for *figures, rest
            in re.findall(rf"^ *\d+ {name} +(\S+) +(\S+) +(\S+) (.*)", text, re.MULTILINE)]


def check_rivals(text):
    for name, rival in ("first", "second"), ("second", "first"):
        run, queued, _, rest = rows(text, name)[-1]
        assert 20 < run < 80 and run + queued > 95 and f"CPU behind {rival}" in rest, text


def test_it_records_by_itself(tracer):
    tracer.insmod("test_cpufreq")
    text = tracer.run(f"""{RIVALS}
        modprobe null_blk gb=1 irqmode=2 completion_nsec=20000000
        taskset -c 0 dd if=/dev/nullb0 of=/dev/null bs=4k iflag=direct &>/dev/null &
        rubato top -n 3 -d 0.7""").stdout
    print(text)
    check_rivals(text)
    assert text.count("own recording") == 3 and "\x1b" not in text
    assert not rows(text, "rubato") and not rows(text, r"rubato-\S+")
    assert re.search(r"  1 \[\|+ *\] +\d+% \d\.\d\d GHz", text)
    assert re.search(r"^nullb0 +\d+ +[\d.]+ KiB/s +0 ", text, re.MULTILINE)
    assert "disk nullb0" in rows(text, "dd")[-1][3]
    assert "FINDINGS" in text


def test_it_follows_the_flight_recorder(daemon, tracer):
    text = tracer.run(f"""{RIVALS}
        rubato start narrow --mode overwrite --cpu 0 >&2; rubato start flight --mode overwrite >&2
        rubato top -n 3 -d 0.5""").stdout
    print(text)
    check_rivals(text)
    assert text.count("from 'flight'") == 3
    # The command that started the recorder may show, as it ends.
    assert all(row[3].endswith("ended") for row in rows(text, r"rubato\S*"))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["own recording", "from 'flight'"])
def test_a_key_saves_a_snapshot(daemon, tracer, rubato, source):
    tracer.run(RIVALS + ("rubato start flight --mode overwrite" if "flight" in source else ""))
    with Terminal(tracer, "rubato top", socket="/tmp/tmux") as terminal:
        print(*terminal.wait("CPU behind first"), sep="\n")
        terminal.wait(source)
        terminal.press("w")
        terminal.wait("Saved ")
        terminal.press("q")
        screen = "".join(terminal.wait("status 0"))
    tracer.run(f"cp -r {re.search('saved (.*)status', screen)[1]} saved")
    assert rubato("print", "saved", "--count").stderr == ""
    assert rubato.events("saved", "--where", "sched_switch && next_comm == first")
