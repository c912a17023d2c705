# SPDX-License-Identifier: MIT
"""tests/run and tests/vm give the verdicts that they should, and guests take turns."""
import os
import threading
import time
from itertools import chain

import pytest

from harness import ROOT, stale_code
from harness.console import from_first_trouble
from harness.lock import Turn
from harness.process import run

SAMPLE = """
def test_warns(guest):
    guest.insmod("misbehave")

def test_gets_a_new_guest(guest):
    assert guest.run("cat /proc/sys/kernel/tainted").stdout == "0\\n"
"""


def test_kernel_warning_fails_only_its_own_test(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    result = run(ROOT / "tests/run", "--kernel", "6.1", tmp_path / "test_sample.py", check=False,
                 env={**os.environ, "TMPDIR": tmp_path})
    assert result.status == 1
    assert "misbehave_init" in result.stdout
    assert result.stdout.splitlines()[-1] == "1 passed, 1 failed, 0 skipped"


def test_only_linux_s_own_warning_is_passed_over():
    def warning(what, caller):
        return (f"[ cut here ]\n{what}\nWARNING: CPU: 1\nCall Trace:\n dl_server_stop+0x1/0x2\n"
                f" {caller}+0x1/0x2\n[ end trace 0 ]\n")

    its_own = warning("dl_rq->running_bw > old", "sched_cpu_dying")
    assert not from_first_trouble(its_own)
    for other in (warning("dl_rq->running_bw > old", "other"), warning("other", "sched_cpu_dying")):
        assert all(map(from_first_trouble, (other, other + its_own, its_own + other)))


def oops(code, kind="int3", number=1):
    return (f"[ 1.4] Oops: {kind}: 0000 [#{number}] SMP\r\n[ 1.4] Hardware name: QEMU\r\n"
            f"[ 1.4] RIP: 0010:site+0x1/0x2\r\n[ 1.4] Code: {code}\r\n"
            + "[ 1.4] Call Trace:\r\n" + "[ 1.4]  caller+0x1/0x2\r\n" * 5000
            + "[ 1.5] RIP: 0033:0x7f00\r\n[ 1.5] Code: 0f 05 <48> 3d\r\n")


def mixed(*texts):
    return "".join(chain(*zip(*(text.splitlines(True) for text in texts))))


STALE, REAL = "00 eb <0a> 48", "00 cc <0a> 48"


@pytest.mark.parametrize("console, excused", [
    pytest.param(oops(STALE), True, id="stale"),
    pytest.param(mixed(oops(STALE), oops(STALE, number=2)), True, id="stale on two CPUs"),
    pytest.param(mixed(oops(STALE), oops(REAL, number=2)), False, id="beside a real one"),
    pytest.param(oops(STALE).replace(f"Code: {STALE}", ""), False, id="without code of its own"),
    pytest.param(oops(REAL), False, id="real, with the caller's code after it"),
    pytest.param(oops("Unable to access opcode bytes at 0xffffffffc0000ff5."),
                 False, id="unreadable"),
    pytest.param(oops(STALE, "invalid opcode"), False, id="no breakpoint"),
    pytest.param(oops(REAL) + oops(STALE, number=2), False, id="after an oops"),
    pytest.param("WARNING: CPU: 1\n" + oops(STALE), False, id="after a warning")])
def test_only_a_stale_breakpoint_that_came_first_is_excused(console, excused):
    assert bool(stale_code.find_oops(from_first_trouble("booting\n" * 1000 + console))) == excused


def test_vm_passes_on_output_status_and_files(tmp_path):
    result = run(ROOT / "tests/vm", "-d", tmp_path, "echo out; echo kept >f; exit 7", check=False)
    assert (result.status, result.stdout) == (7, "out\n")
    assert (tmp_path / "f").read_text() == "kept\n"


def test_whoever_waits_has_the_next_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(Turn, "FAIR_SECONDS", 0)
    order = []

    def take_turn(name):
        turn = Turn(tmp_path)
        order.append(name)
        turn.end()

    first = Turn(tmp_path)
    assert not first.overdue()
    waiter = threading.Thread(target=take_turn, args=["waiter"], daemon=True)
    waiter.start()
    while not first.overdue():
        assert waiter.is_alive()
        time.sleep(0.01)
    first.end()
    take_turn("first again")
    assert order == ["waiter", "first again"]
