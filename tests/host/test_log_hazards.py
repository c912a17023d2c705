# SPDX-License-Identifier: MIT
"""What programs and their administrators do to a log while it is written."""
import errno
import json
import os
import random
import signal
import socket
import struct
import subprocess

import pytest

from logs import BUFFER, HEADER, counts, messages, totals

KINDS = ["log", "log:1000000"]
# Children first: a bare clone() beside other threads could copy a held lock of the sanitizer.
CROWD = ["children=2", "threads=2"]
COPYTRUNCATE = "run=cp log copy && truncate -s 0 log"


def steps(host, log, *arguments):
    host.call("log_steps", log, *arguments)
    return outcome(host)


def outcome(host):
    return json.loads((host.dir / "outcome").read_text())


def account(rubato, *logs):
    """How many messages the logs hold or tell of."""
    info = json.loads(rubato("info", "--format", "json", *logs, check=False).stdout)
    return info["events"] + info["lost"] + info["overwritten"]


def assert_whole(rubato, result, *logs):
    said = {writer: count for writer, count in enumerate(result["said"]) if count}
    assert totals(counts(messages(rubato, *logs))) == said
    assert (result["lost"], result["error"]) == (0, 0)


@pytest.mark.parametrize("before", [[], ["say=1"], ["say=20000", "sleep=1"], ["clone"]])
def test_a_vfork_child_leaves_its_parents_buffer_alone(host, rubato, before):
    result = steps(host, "log", *before, "vfork=2", "limit=20000", "threads=1", "say=20000")
    assert_whole(rubato, result, "log")
    own = counts(messages(rubato, "log", "--pid", result["pid"]))
    assert {writer: len(numbers) for writer, numbers in own.items()} == \
        {0: result["said"][0], 2: 20000}


def test_contained_children_give_their_buffers_back(host, rubato):
    result = steps(host, "log:1048576", "say=1", "contained=60")
    assert_whole(rubato, result, "log")
    assert (host.dir / "log").stat().st_size == HEADER + 1048576 + 2 * BUFFER


@pytest.mark.parametrize("habit", [[], ["closefrom"]])
def test_a_live_log_is_never_replaced(host, rubato, habit):
    result = steps(host, "log", "say=5", *habit, "run=for n in 1 2 3; do logger count log $n; done",
                   "say=20000")
    assert_whole(rubato, result, "log.old.1")
    assert [rubato.info(name)["events"] for name in ("log.old", "log")] == [2, 3]
    assert len(list(host.dir.glob("log*"))) == 3


def test_a_live_log_is_not_taken_for_an_empty_file(host, rubato):
    steps(host, "log", "say=5", "truncate=0", "run=! logger count - 1 >>log",
          "run=logger count log 3", "say=2")
    assert counts(messages(rubato, "log.old")) == {0: [5, 6]}
    assert rubato.info("log")["events"] == 3


def test_programs_that_start_at_once_keep_a_log_each(host, rubato):
    wait = "run=touch up.$$; until [ $(ls up.* | wc -l) = 8 ]; do sleep 0.02; done"
    host.run(f"for n in 1 2 3 4 5 6 7 8; do log_steps log say=$n '{wait}' & done; wait")
    assert len(list(host.dir.glob("log*"))) == 8
    assert rubato.info(host.dir / "log")["events"] and account(rubato, *host.dir.glob("log*")) == 36


@pytest.mark.parametrize("log", KINDS)
def test_what_follows_a_copytruncate_is_a_log_of_its_own(host, rubato, log):
    result = steps(host, log, "say=15000", COPYTRUNCATE, "say=15000")
    assert counts(messages(rubato, "copy")) == {0: list(range(15000))}
    assert counts(messages(rubato, "log")) == {0: list(range(15000, 30000))}
    info = rubato.info("log")
    assert (info["lost"], info["overwritten"]) == (0, 15000)
    assert (result["lost"], result["error"]) == (15000, 0)
    assert log != "log" or info["bytes"] < HEADER + 5 * BUFFER


@pytest.mark.parametrize("log", KINDS)
def test_truncation_under_threads_and_children_is_counted_exactly(host, rubato, log):
    result = steps(host, log, *CROWD, *["sleep=3", "say=6000", "truncate=0"] * 15, "sleep=20")
    kept = counts(messages(rubato, "log"))
    for writer, numbers in kept.items():
        assert numbers == list(range(numbers[0], result["said"][writer]))
    assert account(rubato, "log") == sum(result["said"])


@pytest.mark.parametrize("habit", [
    ["block", "say=1"], ["say=1", "block"], ["say=20000", "block", "sleep=1"],
    ["handler=own", "say=1"], ["say=1", "handler=own"], ["say=20000", "handler=own", "sleep=1"],
    ["say=1", "handler=chained"], ["say=1", "closefrom"]], ids="-".join)
def test_truncation_does_not_kill(host, rubato, habit):
    said = steps(host, "log", *habit, "truncate=0", "say=2")["said"][0]
    assert counts(messages(rubato, "log")) == {0: [said - 2, said - 1]}


def test_truncation_does_not_kill_a_handler_that_blocks_all_signals(host, rubato):
    result = steps(host, "log", "alarms=200", *["sleep=1"] * 30,
                   *["say=100", "truncate=0", "sleep=1"] * 30, "alarms=0")
    assert account(rubato, "log") == sum(result["said"])


@pytest.mark.parametrize("habit, status", [
    (["fault"], -signal.SIGBUS),
    ([f"raise={signal.SIGBUS:d}"], -signal.SIGBUS),
    (["handler=own", "say=1", "fault"], 42),
    (["handler=own", "say=1", "fault=recover", "truncate=0", "say=1"], 0),
    (["handler=own", "say=1", "handler=chained", "say=1", "fault"], 42),
    (["handler=own", "say=1", "handler=restored", "say=1", "fault"], -signal.SIGBUS)])
def test_the_programs_own_bus_errors_stay_its_own(host, habit, status):
    env = {**host.env, "ASAN_OPTIONS": "handle_sigbus=0"}
    assert subprocess.run(["log_steps", "log", "say=1", *habit], cwd=host.dir, env=env,
                          timeout=20, check=False).returncode == status


@pytest.mark.parametrize("harm", [
    "truncate -s 100 log", "truncate -s 20000 log", "truncate -s 40000 log",
    "truncate -s 200000 log", "echo >log", "fallocate -p -l 4096 log",
    "fallocate -p -l 170000 log", "fallocate -p -l 9999999 log",
    "fallocate -p -o 32768 -l 4096 log", "fallocate -p -o 36864 -l 4096 log"])
def test_cuts_and_holes_cost_only_counted_messages(host, rubato, harm):
    steps(host, "log", "say=15000", f"run={harm}", "sleep=1", "say=15000")
    kept = counts(rubato("print", "--format", "message", "log", check=False).stdout)[0]
    assert kept == sorted(set(kept)) and account(rubato, "log") == 30000
    assert kept[-10000:] == list(range(20000, 30000))
    assert "-l 4096 log" not in harm or kept[:5000] == list(range(5000))


@pytest.mark.parametrize("habit", [[], ["closefrom"]])
def test_a_deleted_log_comes_back_with_a_count(host, rubato, habit):
    result = steps(host, "log", *CROWD, "say=100", *habit, "run=rm log", "say=20000", "sleep=20")
    assert counts(messages(rubato, "log"))[0][-10000:] == list(range(10100, 20100))
    assert account(rubato, "log") == sum(result["said"])
    info = rubato.info("log")
    assert result["lost"] == info["overwritten"] + info["lost"] >= 100


def test_a_log_that_is_deleted_last_stays_so_and_the_program_is_told(host):
    result = steps(host, "log", "say=3", "run=rm log")
    assert (result["lost"], result["error"]) == (3, errno.ESTALE)
    assert not (host.dir / "log").exists()


def test_a_renamed_log_is_found_after_its_descriptor_is_closed(host, rubato):
    assert_whole(rubato, steps(host, "log", "say=1", "run=mv log moved", "closefrom", "say=20000"),
                 "moved")


@pytest.mark.parametrize("log", ["log", "log:200000000"])
def test_rotation_loses_nothing_and_takes_children_along(host, rubato, log):
    rounds = [step for n in range(20) for step in
              ([f"rotate=log.{n}"], [f"run=mv log log.{n}", "rotate", "rotate"])[n % 2]]
    result = steps(host, log, *CROWD, *(s for step in rounds for s in (step, "say=100")),
                   "sleep=200")
    logs = sorted(host.dir.glob("log*"))
    assert len(logs) == 21
    assert_whole(rubato, result, *logs)
    assert set(counts(messages(rubato, "log"))) == set(range(5))


def test_a_child_that_cannot_reach_the_new_file_goes_on_in_the_old(host, rubato):
    result = steps(host, "log", "jailed", "children=2", "sleep=50", "rotate=old", "sleep=20",
                   "say=1")
    assert_whole(rubato, result, "old", "log")


def test_a_rotation_that_fails_loses_nothing(host, rubato):
    complaint = host.run("log_steps log say=3 rotate=no/such rotate=log say=3").stderr
    assert "No such file" in complaint and "busy" in complaint
    assert_whole(rubato, outcome(host), "log")
    assert "not supported" in host.run("log_steps - rotate | cat >stream").stderr


@pytest.mark.parametrize("command", ["log_steps log {}", "log_steps - {} | cat >log"])
def test_messages_between_close_and_open_are_counted(host, rubato, command):
    rounds = " ".join(f"sleep=3 close say=2 sleep=1 open=log.{n}" for n in range(10))
    host.run(command.format(f"threads=3 {rounds}"))
    result, logs = outcome(host), list(host.dir.glob("log*"))
    assert result["lost"] >= 20
    assert account(rubato, *logs) == sum(result["said"])
    assert len(messages(rubato, *logs).splitlines()) + result["lost"] == sum(result["said"])


def connect(kind):
    if kind == "pipe":
        return os.pipe()
    if kind == "unix":
        ours, theirs = socket.socketpair()
    else:
        with socket.create_server(("127.0.0.1", 0)) as server:
            theirs = socket.create_connection(server.getsockname())
            ours = server.accept()[0]
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    return ours.detach(), theirs.detach()


def start_on(host, kind, *arguments):
    ours, theirs = connect(kind)
    writer = subprocess.Popen(["log_steps", "-", *arguments], stdout=theirs, cwd=host.dir,
                              env=host.env)
    os.close(theirs)
    return writer, os.fdopen(ours, "rb")


@pytest.mark.parametrize("kind", ["pipe", "unix", "tcp"])
@pytest.mark.parametrize("size", [1001, 30001])
def test_long_messages_stay_whole_on_a_stream(host, rubato, kind, size):
    writer, stream = start_on(host, kind, f"text={size}", "limit=20", *CROWD, "say=20")
    with stream:
        (host.dir / "log").write_bytes(stream.read())
    assert writer.wait() == 0
    assert sorted(messages(rubato, "log").splitlines()) == \
        sorted(f"{w} {n} {chr(ord('a') + w) * size}" for w in range(5) for n in range(20))


def test_a_signal_handler_does_not_cut_into_a_long_message(host, rubato):
    host.run("log_steps - text=100000 alarms=3000 say=20 alarms=0 | (sleep 0.1; cat >log)")
    assert len(messages(rubato, "log").splitlines()) == sum(outcome(host)["said"]) > 20


def test_a_writer_that_is_ended_in_mid_message_costs_only_that(host, rubato):
    writer, stream = start_on(host, "unix", "limit=500", "gate=go", "children=1",
                              "text=200001", "say=1")
    with stream:
        begun = stream.read(1001)
        writer.terminate()
        assert writer.wait(10) == -signal.SIGTERM
        (host.dir / "go").touch()
        (host.dir / "log").write_bytes(begun + stream.read())
    result = rubato("print", "--format", "message", "log", check=False)
    assert result.status == 1 and "damaged" in result.stderr
    assert counts(result.stdout)[1][:100] == list(range(100))


@pytest.mark.parametrize("ending", [[], ["sleep=1", "say=1", f"raise={signal.SIGKILL:d}"]])
def test_a_flipped_bit_in_a_buffer_gives_no_wrong_message(host, rubato, ending):
    host.call("log_steps", "log", "say=30", *ending, check=False)
    sound, text = (host.dir / "log").read_bytes(), messages(rubato, "log")
    checked = struct.unpack_from("<I", sound, HEADER + 88)[0] % 2**31
    size = struct.unpack_from("<I", sound, HEADER + 32)[0]
    assert size - checked < (50 if ending else 1)
    chance = random.Random(2)
    places = [265, *range(HEADER + 24, HEADER + 96, 4),
              *(HEADER + 96 + chance.randrange(checked) for _ in range(6))]
    for at in places:
        data = bytearray(sound)
        data[at] ^= 0x80 if at == 265 else 1 << chance.randrange(8)
        (host.dir / "bad").write_bytes(data)
        result = rubato("print", "--format", "message", "bad", check=False)
        assert result.status == 1 and text.startswith(result.stdout), at
