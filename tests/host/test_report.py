# SPDX-License-Identifier: MIT
"""The command `rubato report`: its options, its output, and input that is not what it should be."""
import json
import os
import re
from random import Random

import pytest

from host import scene
from host.story import HOG, KNOWN, PLAYER, RUNNABLE, Story, report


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


def nonsense(host, dice):
    """Every kind of event, in no sensible order."""
    story, ms = Story(host, PLAYER, HOG, 0), 0
    for _ in range(3000):
        ms += dice.choice([0, 0.001, 0.2, 5])
        cpu, tid = dice.randrange(3), dice.choice([*story.comms, 999])
        name, khz = dice.choice(list(KNOWN)), dice.choice([0, 500000, 2000000])
        values = [dice.choice([0, 1, 2, 100]) for _ in KNOWN[name][1]]
        has_text = re.search("mark|value|handler_entry|source|block|enter_openat", name)
        rare = dice.choice([("pause", ms > 2000 and cpu % 2), ("suspend", cpu % 2, tid),
                            ("state", cpu, khz, 0, khz, tid % 3), ("limits", cpu + 1, 0, khz)])
        dice.choices([
            lambda: story.add(ms, cpu, name, *values, text=has_text and dice.choice([b"", b"/F"])),
            lambda: story.switch(ms, cpu, tid, dice.choice([0, 1, 2, 16])),
            lambda: story.wake(ms, cpu, tid, dice.randrange(5)),
            lambda: story.history(ms, "change", cpu, 0, khz),
            lambda: story.history(ms, *rare),
            lambda: story.lose(ms, cpu, tid)], [200, 100, 100, 10, 3, 1])[0]()
    return story.write(ms + 1)


@pytest.mark.parametrize("seed", range(4))
def test_events_that_make_no_sense_give_no_impossible_figure(host, rubato, seed):
    trace = nonsense(host, Random(seed))
    length = rubato.info(trace)["duration_ns"]
    for options in "--threshold 1ns", "--around span:*", "--around mark", "--comm p* --since +1s":
        found = report(rubato, trace, *options.split(), "--top", "all")
        assert all(each["duration_ns"] <= length for each in found["findings"])
        assert all(row["busy_ns"] + row["idle_ns"] <= length for row in found["views"].get(
            "cpu.cpus", []))
        assert all(value <= 100 * length for rows in found["views"].values() for row in rows
                   for key, value in row.items() if key.endswith("_ns") and isinstance(value, int))


@pytest.mark.parametrize("listing, path", [
    (b"process 100\t/\nfd 3 0\t/a\\012b\n", "/a\nb"),
    (b"news 1 2\ncpu 99 1\nquota 1 0\t/\nfd 3 0\t/early\n", "[descriptor 3 of player]"),
    (b"process 100\nfd 18446744073709551615 0\t/\n\0\xff\nfd 3 0\t/cut",
     "[descriptor 3 of player]")])
def test_the_listing_names_descriptors_if_it_is_sound(host, rubato, listing, path):
    story = Story(host, PLAYER)
    story.read(5, 0, 6)
    story.write(10)
    heading = b"rubato-system 1 %d %d\n" % (story.at(1), story.at(2))
    (host.dir / "trace/rubato/system-start").write_bytes(heading + listing)
    assert report(rubato, "trace")["views"]["files"][0]["path"] == path
