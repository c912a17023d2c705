# SPDX-License-Identifier: MIT
"""`rubato record` as a command: how it ends, what it exits with, and where it will write."""
import re
import signal

import pytest

from stored import Recorder, events, summary

pytestmark = pytest.mark.machine(kernel="6.12")


@pytest.mark.parametrize("command, status", [
    ("true", 0), ("sh -c 'exit 7'", 7), ("sh -c 'kill -USR1 $$'", 128 + signal.SIGUSR1)])
def test_the_commands_status_is_passed_on(tracer, command, status):
    result = tracer.run(f"rubato record -e default -o t -- {command}", check=False)
    assert result.status == status
    assert summary(result.stderr)[0] == sum(events(tracer.dir / "t", c).recorded for c in (0, 1))


def test_the_command_inherits_nothing_of_the_recorder(tracer):
    show = "sh -c 'ulimit -n; ls /proc/$$/fd; exec grep ^Sig[BI] /proc/self/status'"
    plain = tracer.run(f"ulimit -Sn 200; {show}").stdout
    traced = tracer.run(f"ulimit -Sn 200; rubato record -e default -o /tmp/t -- {show}")
    assert traced.stdout == plain


def test_a_low_limit_on_descriptors_is_raised(tracer):
    tracer.run("ulimit -Sn 8; rubato record -e default -o /tmp/t --duration 10ms")
    result = tracer.run("ulimit -n 7; rubato record -e default -o /tmp/u --duration 10ms",
                        check=False)
    assert result.status == 1 and "ulimit -n" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_trace_cleanly(tracer, number):
    job = tracer.start("exec rubato record -e default -o t")
    tracer.run("until [ -s t/events_1 ]; do sleep 0.1; done; sleep 0.2")
    job.signal(number)
    assert summary(job.wait().stderr)[0] > 0
    assert events(tracer.dir / "t", 0).lost == 0


def test_nohup_is_respected(tracer):
    result = tracer.run("""nohup rubato record -e mark -o /tmp/t -- \
        sh -c 'kill -HUP $PPID; sleep 0.5; numbered-marks 0 0 5'""")
    assert summary(result.stderr)[0] == 5


@pytest.mark.parametrize("command", ["", "-- sleep 1000"])
def test_the_duration_ends_the_trace_and_the_command(tracer, command):
    tracer.run(f"rubato record -e default -o t --duration 700MS {command}")
    stream = events(tracer.dir / "t", 0)
    assert stream.closing.end_ns - stream.opening.begin_ns >= 700e6


def test_without_a_name_each_trace_gets_a_new_one(tracer):
    tracer.run("for _ in 1 2 3; do rubato record -e default -- true & done; wait")
    names = [path.name for path in tracer.dir.iterdir()]
    assert len(names) == 3 and all(re.fullmatch(r"rubato-\d{8}-\d{6}(-\d)?", n) for n in names)


def test_a_trace_is_private_and_belongs_to_the_caller_of_sudo(tracer):
    listing = tracer.run("""umask 0; export SUDO_UID=1234 SUDO_GID=567
        rubato record -e default -o /tmp/t -- true
        rubato record -e default -o /tmp/u --rotate-size 1M -- true
        find /tmp/t /tmp/u -printf '%y %m %U %G\\n'""").stdout
    assert set(listing.splitlines()) == {"d 700 1234 567", "f 600 1234 567"}


def test_only_force_replaces_a_trace(tracer):
    tracer.run("mkdir t; rubato record -e mark -o t -- numbered-marks 1 0 3")
    for failing in ("", "--rotate-size 1M", "--force -e sched_swich", "--force --counter none"):
        result = tracer.run(f"rubato record -e default -o t {failing} --duration 10ms", check=False)
        assert result.status != 0 and ("--force" in failing or "--force" in result.stderr)
        assert events(tracer.dir / "t", 1).numbers == [0, 1, 2]
    tracer.run("rubato record -e mark --cpu 0 -o t/ --force -- numbered-marks 0 7 1")
    assert events(tracer.dir / "t", 0).numbers == [7]
    assert not (tracer.dir / "t/events_1").exists()


@pytest.mark.parametrize("before", [
    "echo precious >t", "mkdir t; echo precious >t/metadata",
    "rubato record -e default -o t -- true; echo precious >t/notes"])
def test_force_removes_nothing_that_is_not_a_trace(tracer, before):
    contents = "find t -type f | sort | xargs md5sum"
    kept = tracer.run(f"{before}; {contents}").stdout
    result = tracer.run("rubato record -e default -o t --force -- touch ran", check=False)
    assert result.status == 125 and "-o" in result.stderr
    assert tracer.run(contents).stdout == kept
    assert not (tracer.dir / "ran").exists()


def test_force_spares_a_trace_that_is_being_written(tracer):
    recorder = Recorder(tracer, "-o /tmp/t")
    result = tracer.run("rubato record -e default -o /tmp/t --force --duration 1", check=False)
    assert result.status == 1 and "another trace is being written" in result.stderr
    recorder.end()


@pytest.mark.parametrize("options, status, words", [
    ("-o /sys/t", 1, ["/sys/t", "not permitted", "-o"]),
    ("-o /tmp/no/such/t", 1, ["/tmp/no/such/t", "create the folder"]),
    ("-o t --buffer 1G", 1, ["not enough memory", "--buffer"]),
    ("-o t --buffer 512M", 1, ["not enough memory", "--buffer"]),
    ("-o t --cpu 1-2", 1, ["--cpu", "0-1"]),
    ("-o t --counter sundial", 1, ["sundial", "tsc", "clock"]),
    ("-o t -e sched_swich", 2, ["sched_swich", "sched_switch"]),
])
def test_a_refusal_names_cause_and_remedy_and_leaves_nothing(tracer, options, status, words):
    result = tracer.run(f"rubato record -e default {options} --duration 1", check=False)
    assert result.status == status
    assert all(word in result.stderr for word in words), result.stderr
    assert not list(tracer.dir.iterdir())


def test_odd_sizes_are_rounded_up_and_any_counter_works(tracer):
    result = tracer.run("rubato record -e mark --buffer 100k --subbuf-size 5000 --counter CLOCK "
                        "-o t -- numbered-marks 0 0 2000")
    assert "--buffer is rounded up to 128 KiB" in result.stderr
    stream = events(tracer.dir / "t", 0)
    assert stream.recorded == 2000
    assert 8000 < max(packet.bits // 8 for packet in stream.packets) <= 8192
    assert 'counter = "clock"' in (tracer.dir / "t/metadata").read_text()


def test_an_installed_module_is_loaded(guest):
    guest.install("rubato")
    assert summary(guest.run("rubato record -e default -o /tmp/t -- true").stderr)[0] > 0
