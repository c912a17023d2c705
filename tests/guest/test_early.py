# SPDX-License-Identifier: MIT
"""Tracing that starts before there is a disk or a daemon."""
import pytest

from harness.daemon import Daemon
from stored import chunks, numbers, unbroken

pytestmark = pytest.mark.machine(kernel="6.1")

EARLY = f"rubatod --early --config {Daemon.config} --state {Daemon.state}"


def start_early(guest, options, output="/mnt/log/boot"):
    """Before the folder of its output can be written."""
    guest.run(f"""
        mount -t tmpfs -o ro none /mnt
        printf '[boot]\\nevents = mark\\noutput = {output}\\n{options}\\n' >{Daemon.config}
        {EARLY}
        numbered-marks 0 0 5000
        mount -o remount,rw /mnt""")


def finish(guest):
    with Daemon(guest) as daemon:
        guest.run("numbered-marks 0 5000 100")
        assert "taken over" in daemon.log and "removed" not in daemon.log
    guest.run("cp -r /mnt/* .")
    return guest.dir / "log/boot"


@pytest.mark.parametrize("mode, kind", [("discard", "chunk"), ("overwrite", "snapshot")])
def test_nothing_is_lost_before_the_daemon_starts(tracer, rubato, mode, kind):
    start_early(tracer, f"mode = {mode}\\nsubbuf-size = 4K")
    [stored] = chunks(finish(tracer), kind)
    marks = [event["fields"]["text"] for event in rubato.events(stored, "-e", "mark")]
    assert marks == [f"#{number:09}" for number in range(5100)]
    assert rubato.info(stored)["lost"] == 0


def test_a_command_gets_all_of_it_too(tracer, rubato):
    start_early(tracer, "", "exec:dd of=/mnt/boot.rbt")
    finish(tracer)
    info = rubato.info("boot.rbt")
    assert (len(rubato.events("boot.rbt", "-e", "mark")), info["lost"]) == (5100, 0)


def test_what_the_buffer_cannot_hold_until_then_is_counted(tracer):
    start_early(tracer, "buffer = 16K")
    [stream] = streams = unbroken(finish(tracer), 0)
    assert numbers(streams)[:500] == list(range(500))
    assert stream.lost > 3000 and stream.recorded + stream.lost == 5100


def test_a_missing_configuration_is_an_error(guest):
    result = guest.run(EARLY, check=False)
    assert result.status == 1 and Daemon.config in result.stderr
