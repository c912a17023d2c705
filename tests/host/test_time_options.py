# SPDX-License-Identifier: MIT
"""--since, --until, --time, info and export, on the trace of a simulated CPU.

It runs from 5 to 7 seconds after boot, which is 08:30:00 to 08:30:02 UTC on 2025-03-14.
"""
import csv
import re

import pytest

WALL_OFFSET = 1741941000 * 10**9 - 5 * 10**9


@pytest.fixture
def events(host, rubato):
    host.env["TZ"] = "CET-1CEST,M3.5.0,M10.5.0/3"
    host.call("clock-trace", "make", "trace", "2", "200")
    return rubato.events("trace")


def column(rubato, style):
    lines = rubato("print", "trace", "--time", style).stdout.splitlines()
    return [line.split()[0] for line in lines]


def ns(seconds):
    return int(seconds.replace(".", ""))


@pytest.mark.parametrize("since, until", [
    ("5.5", "6.25"), ("09:30:00.5", "2025-03-14T08:30:01.25Z"), ("@1741941000.5", "6250ms")])
def test_a_span(rubato, events, since, until):
    assert rubato.events("trace", "--since", since, "--until", until) == [
        event for event in events if 5.5e9 <= event["time"] <= 6.25e9]


def test_a_span_from_both_ends(rubato, events):
    info = rubato.info("trace")
    assert rubato.events("trace", "--since", "+300ms", "--until", "-1s") == [
        event for event in events if info["start"] + 3e8 <= event["time"] <= info["end"] - 1e9]


@pytest.mark.parametrize("style", ["boot", "start", "local", "utc"])
def test_a_printed_time_selects_its_event(rubato, events, style):
    when = column(rubato, style)[4321]
    assert rubato.events("trace", "--since", when, "--until", when) == [events[4321]]


def test_time_styles(rubato, events):
    times = [event["time"] for event in events]
    assert list(map(ns, column(rubato, "delta"))) == [
        later - earlier for earlier, later in zip(times[:1] + times, times)]
    assert column(rubato, "utc")[0] == f"2025-03-14T08:30:00.{times[0] % 10**9:09}Z"
    assert column(rubato, "local")[0] == f"2025-03-14T09:30:00.{times[0] % 10**9:09}+01:00"
    cycles = list(map(int, column(rubato, "cycles")))
    assert rubato.events("trace", "--time", "cycles") == [
        {**event, "cycles": count} for event, count in zip(events, cycles)]
    table = rubato("print", "trace", "--time", "utc", "--format", "csv").stdout.splitlines()
    row = next(csv.DictReader(table))
    assert (row["utc"], int(row["time"])) == (column(rubato, "utc")[0], times[0])


@pytest.mark.parametrize("options, cause", [
    (["--since", "03/04/2025"], "either way round"), (["--until", "soon"], "not a time"),
    (["--since", "6", "--until", "5.5"], "later than"), (["--time", "moon"], "cycles")])
def test_mistakes(rubato, events, options, cause):
    result = rubato("print", "trace", *options, check=False)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr


def test_info(rubato, events):
    time = rubato.info("trace")["time"]
    assert time["counter"]["scales"] and time["gaps"] == []
    assert time["worst_error_ns"] == max(event["error_ns"] for event in events)
    changes = len(rubato.events("trace", "-e", "frequency:change"))
    assert time["cpus"][0]["frequency_changes"] == changes > 100
    assert f"CPU 0: {changes} changes, 300 to 1800 MHz" in rubato("info", "trace").stdout


def test_info_marks_lost_frequency_changes(host, rubato):
    host.call("clock-trace", "make", "trace", "20", "1000")
    stream = host.dir / "trace/frequency_0"
    packets = stream.read_bytes().split(bytes.fromhex("c11ffcc1"))
    stream.write_bytes(bytes.fromhex("c11ffcc1").join(packets[:3] + packets[4:]))
    [gap] = rubato.info("trace")["time"]["gaps"]
    assert (gap["kind"], gap["lost"]) == ("overflow", 512)


def test_babeltrace_shows_the_times_of_an_export(host, rubato, events):
    rubato("export", "trace", "--format", "ctf", "-o", "all")
    shown = re.findall(r"^\[([\d.]+)\].* error_ns = (\d+).* value = (\d+)",
                       host.call("babeltrace2", "--clock-seconds", "all").stdout, re.MULTILINE)
    assert [(ns(time) - WALL_OFFSET, int(error), int(value)) for time, error, value in shown] == [
        (event["time"], event["error_ns"], event["fields"]["value"]) for event in events]

    rubato("export", "trace", "--format", "CTF", "-o", "all", "--force", "--since", "6")
    assert len(host.call("babeltrace2", "all").stdout.splitlines()) == sum(
        event["time"] >= 6e9 for event in events)


def test_an_export_keeps_the_losses(host, rubato):
    host.call("clock-trace", "make", "trace", "2", "200", "2")
    rubato("export", "trace", "--format", "ctf", "-o", "out")
    discarded = re.findall(r"discarded (\d+) events", host.call("babeltrace2", "out").stderr)
    assert sum(map(int, discarded)) == rubato.info("trace")["lost"] > 0


def test_an_export_replaces_only_an_export_and_only_by_force(host, rubato, events):
    export = ("export", "trace", "--format", "ctf", "-o")
    rubato(*export, "out")
    assert "--force" in rubato(*export, "out", check=False).stderr
    assert "not an export" in rubato(*export, "trace", "--force", check=False).stderr
    assert rubato.events("trace") == events


def test_an_export_that_fails_leaves_nothing(host, events):
    result = host.run("trap '' XFSZ; ulimit -f 100; rubato export trace --format ctf -o out",
                      check=False)
    assert result.status == 1 and "cannot write to out" in result.stderr
    assert not (host.dir / "out").exists()
