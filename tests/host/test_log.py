# SPDX-License-Identifier: MIT
"""Programs write logs with librubato-log, and the commands read them."""
import gzip
import json
import operator
import os
import pty
import random
import struct
import subprocess

import pytest

from harness import ROOT
from logs import BUFFER, HEADER, counts, messages, totals

SAMPLES = ROOT / "tests/samples/log-1"


def test_messages_have_their_place_and_typed_arguments(host, rubato):
    host.call("logger", "sample", "log")
    events = rubato.events("log")
    first, second = (event["fields"] for event in events[:2])
    assert first.pop("file").endswith("logger.c") and second["line"] == first.pop("line") + 1
    assert first == {"level": 6, "message": "answer -42 of life\n", "arg1": -42, "arg2": "life"}
    assert [second[key] for key in ("level", "arg1", "arg2", "arg3")] == \
        [3, 0xfeedfacecafe, 0.1, 16]
    assert {(event["event"], event["comm"], event["cpu"]) for event in events} == \
        {("log:message", "logger", None)}
    assert messages(rubato, "log") == \
        "answer -42 of life\nfeedfacecafe 0.10 0x10\nevaluated 0 \033[2J\0\n"
    assert rubato("print", "log").stdout.split("\n")[0].endswith('message="answer -42 of life\\n"')
    assert rubato.info("log")["events"] == 4
    assert (host.dir / "log").stat().st_mode & 0o077 == 0


def test_a_terminal_gets_no_control_sequence(host):
    host.call("logger", "sample", "log")
    ours, theirs = pty.openpty()
    subprocess.run(["rubato", "print", "log", "--format", "message"], stdout=theirs, env=host.env,
                   cwd=host.dir, check=True)
    os.close(theirs)
    assert os.read(ours, 4096).endswith(b"0x10\r\nevaluated 0 \\x1b[2J\\x00\r\n")
    os.close(ours)


def test_times_are_within_a_microsecond_of_the_boot_clock(host, rubato):
    host.call("logger", "clocked", "log", 30000)
    events = rubato.events("log")
    times = [event["time"] for event in events]
    clock = [event["fields"]["arg1"] for event in events]
    assert len(times) == 30000 and times == sorted(times)
    assert all(before - 1000 < time < after + 1000
               for before, time, after in zip(clock, times, clock[1:]))
    since = f"{times[20000] // 10**9}.{times[20000] % 10**9:09}"
    assert int(rubato("print", "log", "--count", "--since", since).stdout) == \
        sum(time >= times[20000] for time in times)


def test_selection_search_and_export(host, rubato):
    host.call("logger", "sample", "log")
    host.call("logger", "children", "other", 2)
    assert len(rubato.events("log", "other", "log")) == 4 + 9
    pid = rubato.events("other")[1]["pid"]
    assert totals(counts(messages(rubato, "log", "other", "--pid", pid))) == {1: 3}
    assert messages(rubato, "log", "--where", "level < 6") == "feedfacecafe 0.10 0x10\n"
    assert messages(rubato, "log", "--where", "arg1 == -42") == "answer -42 of life\n"
    for needle in (["--value", "0xfeedfacecafe"], ["--string", "-42 of"]):
        assert rubato("search", "log", "--count", *needle).stdout == "1\n"
    rubato("export", "log", "--format", "ctf", "-o", "ctf")
    assert f'arg1 = {0xfeedfacecafe}, arg2 = 0.1' in host.call("babeltrace2", "ctf").stdout
    rubato("export", "log", "--format", "perfetto", "-o", "log.pftrace")
    assert b"answer -42 of life" in (host.dir / "log.pftrace").read_bytes()
    assert rubato("search", "log", "--string", "life", "--format", "message").stdout == \
        "answer -42 of life\n"


def test_a_report_on_a_log_counts_no_cpus(host, rubato):
    host.call("logger", "sample", "log")
    summary = rubato("report", "log").stdout.splitlines()[0]
    assert summary.endswith(", 4 events, none lost.") and "CPU" not in summary


def test_real_arguments_are_exact_and_can_be_compared(host, rubato):
    host.call("logger", "reals", "log")
    values = [float("-inf"), -1.5, -0.0, 0.0, 1e-300, 0.1 + 0.2, 2.0]
    assert [event["fields"]["arg1"] for event in rubato.events("log")] == [None, *values[1:]]
    for sign, holds in {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
                        "==": operator.eq, "!=": operator.ne}.items():
        for limit in (-1.5, 0, 2):
            assert messages(rubato, "log", "--where", f"arg1 {sign} {limit}") == \
                "".join(f"{value:g} " for value in values if holds(value, limit))


def test_the_version_1_samples_still_read(host, rubato):
    for name in ("file", "ring"):
        (host.dir / name).write_bytes(gzip.decompress((SAMPLES / f"{name}.gz").read_bytes()))
    assert messages(rubato, SAMPLES / "stream") == \
        "answer -42 of life\nfeedfacecafe 0.10 0x10\nevaluated 0 \033[2J\0\n"
    assert totals(counts(messages(rubato, "file"))) == {0: 3, 1: 3, 2: 3}
    kept = counts(messages(rubato, "ring"))[0]
    assert kept == list(range(rubato.info("ring")["overwritten"], 3000)) and kept[0] > 0
    together = messages(rubato, SAMPLES / "stream", SAMPLES / "printk")
    assert together.startswith("-1 4294967295 ffffffffffffffff -2|ab  |cd|g 100%\n192.0.2.1 by")
    assert "in nmi\ngoodbye\nanswer -42" in together


def test_logs_of_two_boots_do_not_merge(host, rubato):
    host.call("logger", "sample", "log")
    assert "different boots" in rubato("print", "log", SAMPLES / "stream", check=False).stderr


@pytest.mark.parametrize("seed", range(3))
def test_killed_threads_and_children_lose_no_completed_message(host, rubato, seed):
    assert host.call("logger", "killed", "log", seed, check=False).status == 128 + 9
    completed = struct.unpack("48l", (host.dir / "completed").read_bytes())
    found = totals(counts(messages(rubato, "log")))
    assert sum(completed[8:]) > 1000
    assert all(0 <= found.get(writer, 0) - count <= 1 for writer, count in enumerate(completed))


@pytest.mark.parametrize("command", ["logger children log 100", "logger children - 100 | cat >log"])
def test_children_share_the_log_and_their_buffers_are_used_again(host, rubato, command):
    host.run(command)
    assert totals(counts(messages(rubato, "log"))) == {0: 101, **{n: 3 for n in range(1, 101)}}
    assert len({event["pid"] for event in rubato.events("log")}) == 101
    assert (host.dir / "log").stat().st_size < HEADER + 3 * BUFFER


def test_signal_handlers_may_interrupt_a_message(host, rubato):
    wanted = map(int, host.call("logger", "signals", "log", 300).stdout.split())
    assert totals(counts(messages(rubato, "log"))) == dict(enumerate(wanted))


@pytest.mark.parametrize("output", ["log 1000", "- 1000 >>log", "- 1000 | cat >log"])
def test_exit_keeps_what_other_threads_logged(host, rubato, output):
    host.run(f"logger exits {output}")
    assert totals(counts(messages(rubato, "log"))) == {**{n: 1000 for n in range(8)}, 8: 1}


def test_closing_under_running_threads(host, rubato):
    host.call("logger", "reopens", "log", 100)
    assert counts(messages(rubato, "again"))[8] == [0]


def test_a_descriptor_that_the_program_closed_is_not_written_to(host, rubato):
    host.call("logger", "closes-descriptors", "log", 20000)
    assert totals(counts(messages(rubato, "log"))) == {0: 20000}
    assert (host.dir / "own").stat().st_size == 0


def test_the_last_log_is_moved_aside(host, rubato):
    host.run("logger count log 1; logger count log 2")
    assert (rubato.info("log.old")["events"], rubato.info("log")["events"]) == (1, 2)
    assert "File exists" in host.run("logger count - 1 >>log", check=False).stderr


def test_a_ring_keeps_the_newest(host, rubato):
    host.call("logger", "count", "log:100000", 200000)
    result = rubato("print", "log", "--format", "message")
    kept = counts(result.stdout)[0]
    assert kept == list(range(kept[0], 200000)) and len(kept) > 2500
    assert rubato.info("log")["overwritten"] == kept[0] and "overwritten" in result.stderr
    assert (host.dir / "log").stat().st_size <= HEADER + 100000 * 9 // 8


@pytest.mark.parametrize("kilobytes", [40, 500])
def test_a_size_limit_costs_counted_messages_and_no_signal(host, rubato, kilobytes):
    complaint = host.run(f"ulimit -f {kilobytes}; logger count log 50000").stderr
    info = rubato.info("log")
    assert info["events"] and info["events"] + info["lost"] == 50000
    assert f"lost {info['lost']}: File too large" in complaint
    assert sum(event["fields"]["count"] for event in rubato.events("log")
               if event["event"] == "rubato:lost") == info["lost"]


def test_a_closed_pipe_raises_no_signal(host):
    assert "Broken pipe" in host.run("logger count - 50000 | head -c 9999 >/dev/null").stderr


def test_a_message_may_be_larger_than_a_buffer(host, rubato):
    host.call("logger", "large", "log", 1000000)
    assert messages(rubato, "log") == f"before\n{'x' * 1000000}\nafter\n"
    assert "lost 1: Message too long" in host.call("logger", "large", "log", 1 << 24).stderr


@pytest.mark.parametrize("harm", ["flip", "zero", "cut"])
def test_damage_costs_only_its_block_and_is_told(host, rubato, harm):
    host.call("logger", "count", "log", 30000)
    data = bytearray((host.dir / "log").read_bytes())
    at = HEADER + 2 * BUFFER + 5000
    if harm == "cut":
        del data[-1000:]
    elif harm == "zero":
        data[at - 6000:at] = bytes(6000)
    else:
        data[at] ^= 1
    (host.dir / "log").write_bytes(data)
    result = rubato("print", "log", "--format", "message", check=False)
    kept = counts(result.stdout)[0]
    assert result.status == 1 and f"{30000 - len(kept)} messages are missing" in result.stderr
    assert kept == sorted(set(kept)) and 19000 < len(kept) < 30000


def test_a_hostile_log_is_only_damage(host, rubato):
    host.call("logger", "sample", "log")
    sound = (host.dir / "log").read_bytes()
    (host.dir / "bad").write_bytes(sound.replace(b"%d of %s", b"%n of %s"))
    result = rubato("print", "bad", check=False)
    assert (result.status, result.stdout) == (1, "") and "damaged bytes" in result.stderr
    (host.dir / "bad").write_bytes(sound[:8] + b"\2" + sound[9:])
    assert "newer Rubato" in rubato("print", "bad", check=False).stderr
    chance = random.Random(1)
    for _ in range(20):
        data = bytearray(sound)
        for _ in range(3):
            data[HEADER + chance.randrange(500)] = chance.randrange(256)
        (host.dir / "bad").write_bytes(data)
        assert rubato("print", "bad", "--format", "json", check=False).status in (0, 1)


def test_follow_shows_each_message_once_as_it_comes(host):
    pipes = {"cwd": host.dir, "env": host.env, "text": True}
    with subprocess.Popen(["logger", "on-demand", "log"], stdin=subprocess.PIPE, **pipes) as writer:
        host.run("until rubato info log; do sleep 0.02; done", timeout=20)
        command = ["timeout", "30", "rubato", "print", "log", "--follow", "--format", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **pipes) as reader:
            def next_fields():
                return json.loads(reader.stdout.readline())["fields"]

            try:
                done = 0
                for more in (1, 2, 20000, 1):
                    print(more, file=writer.stdin, flush=True)
                    assert [next_fields()["arg2"] for _ in range(more)] == \
                        list(range(done, done + more))
                    done += more
                os.truncate(host.dir / "log", 0)
                print(1, file=writer.stdin, flush=True)
                assert (next_fields()["count"], next_fields()["arg2"]) == (done, done)
                writer.stdin.close()
                assert next_fields()["arg1"] == 2.5
                writer.wait()
                host.call("logger", "sample", "log")
                assert next_fields()["arg2"] == "life"
            finally:
                reader.terminate()


def test_follow_counts_as_overwritten_only_what_it_has_not_shown(host):
    pipes = {"cwd": host.dir, "env": host.env, "text": True}
    with subprocess.Popen(["logger", "on-demand", "log:65536"], stdin=subprocess.PIPE,
                          **pipes) as writer:
        print(10, file=writer.stdin, flush=True)
        host.run("until [ $(rubato print log --count) = 10 ]; do sleep 0.02; done", timeout=20)
        command = ["timeout", "30", "rubato", "print", "log", "--follow", "--format", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **pipes) as reader:
            try:
                events = [json.loads(reader.stdout.readline()) for _ in range(10)]
                print(50000, file=writer.stdin, flush=True)
                while events[-1]["fields"].get("arg2") != 50009:
                    events.append(json.loads(reader.stdout.readline()))
            finally:
                reader.terminate()
    assert len(events) < 50000
    assert sum(event["fields"].get("count", 1) for event in events) == 50010
