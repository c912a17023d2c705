# SPDX-License-Identifier: MIT
"""The command `rubato report`: its options, its output, and input that is not what it should be."""
import json
import os
import re

import pytest

from host import scene
from host.story import HOG, PLAYER, RUNNABLE, Story, report


def test_hostile_text_stays_text(host, rubato):
    story = Story(host, PLAYER)
    story.comms[PLAYER] = story.comms[HOG] = scene.NASTY_COMM
    story.open(1, 0, b"/" + scene.NASTY_TEXT)
    story.irq(2, 0, 3, scene.NASTY_TEXT)
    story.add(4, 0, "wakeup_source_activate", text=scene.NASTY_TEXT)
    story.switch(10, 0, HOG, RUNNABLE)
    story.switch(50, 0, PLAYER)
    story.mark(51, 0, scene.NASTY_TEXT)
    trace = story.write(100, "a\033[2J\nb")
    for options in "", "--view all", "--around rubato:mark":
        host.run(f"rubato report a*b {options} >text")
        text = (host.dir / "text").read_bytes().decode()
        assert not re.search(r"[\0-\t\x0b-\x1f\x7f-\x9f]", text)
        assert r"\x1b;\xff (100) waited 40 ms" in text and r"\x1b[31m\xff\xc3" in text

    rubato("report", trace, "--format", "json", "-o", "json")
    found = json.loads((host.dir / "json").read_bytes().decode())
    nasty = scene.NASTY_TEXT.decode(errors="replace")
    assert found["findings"][0]["victim"]["comm"] == scene.NASTY_COMM.decode(errors="replace")
    assert found["views"]["files"][0]["path"] == "/" + nasty
    assert found["views"]["marks"][0]["text"] == found["views"]["irq"][0]["name"] == nasty
    assert host.run(found["findings"][0]["command"] + " --count").stdout == "2\n"


@pytest.mark.parametrize("options, names", [
    ("--view CPU", {"cpu"}), ("--view irq,marks --view wakeup.worst", {"irq", "marks", "wakeup"})])
def test_view_chooses(host, rubato, options, names):
    found = report(rubato, scene.write(host), *options.split())
    assert set(found["about"]) == names and found["findings"] == []


def test_top_limits_rows_and_findings(host, rubato):
    host.call("make_trace", "trace", "20000", "4")
    found = report(rubato, "trace", "--top", "2", "--threshold", "1us")
    assert (len(found["findings"]), len(found["views"]["cpu"])) == (2, 2)
    assert found["findings_omitted"] > 0
    assert "and 35 more" in rubato("report", "trace").stdout
    assert " more\n" not in rubato("report", "trace", "--top", "all").stdout


@pytest.mark.parametrize("options, status, said", [
    ("--view cpus", 2, "cpu, wakeup"), ("--view ,", 2, "the list is empty"),
    ("--top 0", 2, "neither a number above 0"), ("--threshold soon", 2, "not a length of time"),
    ("--around frame --baseline scene", 2, "give one of them"),
    ("--around fram", 2, "--around is no mark's text"), ("--baseline absent", 1, "--baseline: "),
    ("--format xml", 2, "text"), ("-o /dev/full", 1, "No space left"),
    ("-o absent/file", 1, "absent")])
def test_mistakes_name_their_cause(host, rubato, options, status, said):
    result = rubato("report", scene.write(host), *options.split(), check=False)
    assert (result.status, result.stdout) == (status, "") and said in result.stderr


def test_a_file_is_replaced_only_by_force(host, rubato):
    scene.write(host)
    (host.dir / "notes").write_text("mine")
    assert "--force" in rubato("report", "scene", "-o", "notes", check=False).stderr
    assert (host.dir / "notes").read_text() == "mine"
    rubato("report", "scene", "-o", "notes", "--force")
    assert (host.dir / "notes").read_text() == rubato("report", "scene").stdout


def test_an_empty_trace(host, rubato):
    host.call("make_trace", "trace", "0")
    found = report(rubato, "trace")
    assert (found["events"], found["findings"]) == (0, [])


def test_a_damaged_trace_is_reported_as_far_as_it_is_sound(host, rubato):
    host.call("make_trace", "trace", "20000", "1", "4096")
    os.truncate(host.dir / "trace/events_0", 100000)
    result = rubato("report", "trace", "--format", "json", check=False)
    assert result.status == 1 and "events_0" in result.stderr
    assert 1000 < result.json()["events"] < 20000


def test_a_terminal_shows_progress_and_wraps_sentences(host, rubato):
    host.call("make_trace", "trace", "600000", "4")
    assert rubato("report", "trace", "--view", "cpu").stderr == ""
    shown = host.call("script", "-qec", "stty cols 60; rubato report trace --view findings "
                      "--threshold 1us", "/dev/null").stdout
    progress, text = shown.rsplit("\033[K", 1)
    assert re.findall(r"reading 600,000 events: (\d+)%", progress) == ["87"]
    assert "1. worker" in text
    assert max(len(line) for line in text.splitlines() if line[:4] not in ("   $", "trac")) <= 60
