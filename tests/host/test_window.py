# SPDX-License-Identifier: MIT
"""--since and --until on a folder of chunks, which open only those that they need."""
import json
import shutil
import subprocess

import pytest

from host.scene import MARK, event
from host.series import SECOND, SLEEPER, WORKER, write_series
from host.traces import ENTER_READ, EXIT_READ, context

COMMANDS = ["print", "print -e span:*", "print --count", "report", "search --string here",
            "export --format perfetto -o out", "export --format flat -o out"]


def warned_of(rubato, chunks, *arguments):
    """Spoils every chunk's symbols, so that the warnings tell which ones were opened."""
    (chunks[0] / "rubato/symbols").write_text("spoiled")
    result = rubato(*arguments, check=False)
    return [number for number, chunk in enumerate(chunks) if chunk.name in result.stderr]


@pytest.mark.parametrize("window, first, last", [
    ("--since -1s", 59, 60), ("--until +2.5s", 0, 2.5), ("--since 130.45 --until 132", 30.45, 32),
    ("--since 2025-03-14T08:30:40Z --until @1741941041", 40, 41), ("--since -1h", 0, 60)])
def test_a_window_has_the_events_of_the_whole(host, rubato, window, first, last):
    chunks = write_series(host, 60)
    for events in "*", "span:*":
        options = "-e", events, "--time", "start"
        expected = [event for event in rubato.events("chunks", *options)
                    if first <= event["time"] / SECOND - 100 <= last]
        assert expected and rubato.events("chunks", *options, *window.split()) == expected
    assert rubato("print", *chunks, *window.split()).stdout == \
        rubato("print", "chunks", *window.split()).stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_only_the_window_and_its_margins_are_opened(host, rubato, command):
    chunks = write_series(host, 60)
    window = "--since", "130.5", "--until", "131.5"
    assert warned_of(rubato, chunks, *command.split(), "chunks", *window) == list(range(20, 42))


@pytest.mark.parametrize("period, opened", [(SECOND // 10, range(14, 47)),
                                            (60 * SECOND, range(29, 32))])
def test_a_margin_has_one_to_sixteen_chunks(host, rubato, period, opened):
    chunks, moment = write_series(host, 60, period), f"+{30 * period + period // 2}ns"
    assert warned_of(rubato, chunks, "print", "chunks", "--since", moment, "--until", moment) == \
        list(opened)


def scripted(script):
    """For write_series(): by chunk, a task and its event late in that second."""
    def more(number, begin):
        if number not in script:
            return []
        time, (tid, *what) = begin + SECOND * 9 // 10, script[number]
        return [context(time, tid), event(time, *what[:-1], text=what[-1])]
    return more


def lengths(result):
    return [line["fields"]["duration"] for line in map(json.loads, result.stdout.splitlines())
            if line["fields"]["duration"] >= SECOND]


@pytest.mark.parametrize("began, found", [(42, [8 * SECOND]), (5, [])])
def test_a_call_from_before_the_window_has_its_length_or_is_mentioned(host, rubato, began, found):
    write_series(host, 60, more=scripted({began: (SLEEPER, ENTER_READ, "IQQ", 3, 0, 1, None),
                                          50: (SLEEPER, EXIT_READ, "i", 1, None)}))
    result = rubato("print", "chunks", "-e", "span:syscall", "--format", "json", "--since", "150")
    assert lengths(result) == found
    assert "began before 140.000000000 are left out" in result.stderr


def test_marks_pair_as_in_the_whole_trace(host, rubato):
    """In the last chunks alone, the sleeper's end would seem to close the worker's mark."""
    write_series(host, 60, more=scripted({5: (SLEEPER, MARK, "B", 1, b"job"),
                                          48: (WORKER, MARK, "B", 1, b"job"),
                                          50: (SLEEPER, MARK, "B", 2, b"job")}))
    result = rubato("print", "chunks", "-e", "span:mark", "--format", "json", "--since", "150")
    assert (lengths(result), result.stderr) == ([45 * SECOND], "")


def test_a_follower_keeps_its_spans_and_opens_no_old_chunk_again(host, rubato):
    chunks = write_series(host, 60, name="all", more=scripted({
        1: (SLEEPER, ENTER_READ, "IQQ", 3, 0, 1, None), 59: (SLEEPER, EXIT_READ, "i", 1, None)}))
    options = "-e", "span:*", "--format", "json"
    expected, shown = rubato("print", "all", *options).stdout.splitlines(True), []
    (host.dir / "live").mkdir()
    for chunk in chunks[:30]:
        chunk.rename(host.dir / "live" / chunk.name)
    command = ["timeout", "60", "rubato", "print", "--follow", "live", *options]
    with subprocess.Popen(command, cwd=host.dir, env=host.env, stdout=subprocess.PIPE,
                          text=True) as follower:
        for arrived in 30, 45, 60:
            for chunk in chunks[30:arrived]:
                if chunk.exists():
                    chunk.rename(host.dir / "live" / chunk.name)
            while len(shown) < sum(json.loads(line)["time"] < (100 + arrived) * SECOND
                                   for line in expected):
                shown.append(follower.stdout.readline())
            # Opening this one would end the follower.
            schema = host.dir / "live" / chunks[2].name / "rubato/schema.json"
            changed = {**json.loads(schema.read_text()), "boot_id": "another"}
            (host.dir / "schema").write_text(json.dumps(changed))
            (host.dir / "schema").rename(schema)
        follower.terminate()
    assert shown == expected and str(58 * SECOND) in shown[-1]


def test_unreadable_chunks_mislead_no_search(host, rubato):
    chunks = write_series(host, 90)
    for chunk in chunks[:2] + chunks[20:50] + chunks[-1:]:
        (chunk / "rubato/schema.json").unlink()
    shutil.rmtree(chunks[70])

    def read(*window):
        result = rubato("print", "chunks", "--format", "json", *window, check=False)
        return result.status, list(map(json.loads, result.stdout.splitlines()))
    whole = read()[1]
    for first, last, status in (0, 3, 1), (19, 51, 1), (68, 72, 0):
        assert read("--since", str(100 + first), "--until", str(100 + last)) == (status, [
            event for event in whole if first <= event["time"] / SECOND - 100 <= last])


@pytest.mark.parametrize("step, date, first", [(3600, "09:30:40", 140), (3600, "08:30:20", 120),
                                               (-3600, "07:30:40", 140)])
def test_a_date_is_found_after_the_clock_was_set(host, rubato, step, date, first):
    write_series(host, 60, wall_step=(30, step))
    assert rubato.events("chunks", "--since", f"2025-03-14T{date}Z") == \
        rubato.events("chunks", "--since", str(first))


def test_two_boots_in_one_folder_are_still_refused(host, rubato):
    schema = write_series(host, 9)[-1] / "rubato/schema.json"
    changed = {**json.loads(schema.read_text()), "boot_id": "another"}
    schema.unlink()
    schema.write_text(json.dumps(changed))
    assert "different boots" in rubato("print", "chunks", "--since", "-1s", check=False).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_window_that_misses_the_trace_is_refused(host, rubato, command):
    chunks = write_series(host, 5)
    for trace, end in ("chunks", 105), (chunks[0], 101):
        for window in "--since 105.1", "--until 99", "--since +0.6s --until +0.5s":
            result = rubato(*command.split(), trace, *window.split(), check=False)
            assert (result.status, result.stdout) == (2, "")
            assert f"runs from 100.000000000 to {end}.000000000" in result.stderr
    assert not (host.dir / "out").exists()
