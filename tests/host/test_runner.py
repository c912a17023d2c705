# SPDX-License-Identifier: MIT
"""tests/run and tests/vm give the verdicts that they should, and guests take turns."""
import os
import threading
import time

from harness import ROOT, stale_code
from harness.guest import shows_trouble
from harness.lock import Turn
from harness.process import run
from harness.qemu import excerpt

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
    assert not shows_trouble(its_own)
    for other in (warning("dl_rq->running_bw > old", "other"), warning("other", "sched_cpu_dying")):
        assert all(map(shows_trouble, (other, other + its_own, its_own + other)))


def test_a_stale_breakpoint_is_recognised_however_long_its_oops():
    def console(byte):
        return ("booting\n" * 1000 + f"[ 1.4] Oops: int3: 0000 [#1] SMP\nCode: 00 {byte} <0a> 48\n"
                + " caller+0x1/0x2\n" * 5000)

    assert stale_code.SIGNS.search(excerpt(console("eb")))
    assert not stale_code.SIGNS.search(excerpt(console("cc")))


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
