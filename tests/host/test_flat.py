# SPDX-License-Identifier: MIT
"""Reading flat files, and repair. tests/unit/flat.c cuts and flips one at every byte."""
import json
import os
import random
import re
import shutil
import struct

import pytest

from harness import ROOT
from host import flat
from host.flat import END, FILE, INDEX, LEAD, PACKET
from host.traces import HEADER, split as packets, unsealed, unsealed_schema

SAMPLES = ROOT / "tests/samples"
EVENTS = 6000
FORMS = pytest.mark.parametrize("options", [(), ("--compress",)], ids=["plain", "compressed"])


def export(rubato, host, *options, trace="made", name="a.rbt"):
    if not (host.dir / trace).exists():
        host.call("make_trace", trace, EVENTS, "2", "4096")
    rubato("export", trace, "--format", "flat", "-o", name, *options)
    return (host.dir / name).read_bytes()


def contents(path):
    files = [path] if path.is_file() else filter(lambda each: each.is_file(), path.rglob("*"))
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def count(rubato, trace):
    result = rubato("info", trace, "--events", "--format", "json", check=False)
    return sum(result.json()["by_name"].values()), result


def test_every_reading_command_takes_it_in_place_and_from_a_pipe(rubato, host):
    export(rubato, host)
    export(rubato, host, "--compress", name="z.rbt")
    commands = ["print {} --format json", "print {} --since +1ms --cpu 1 -e 'sched*'",
                "print {} --count", "print {} -e span:syscall --where 'duration > 1us'",
                "search {} --string / -j 2", "analyse {} --plugin lister",
                "info {} --events --format json | jq '.events, .lost, .cpus, .by_name'",
                "export {} --format perfetto -o out --force; cat out",
                "report {} --format json | jq '.findings, .views'",
                "repair {} -o copy --force; cat copy/events_*"]
    for command in commands:
        expected = host.run("rubato " + command.format("made")).stdout
        assert expected.strip() not in ("", "0"), command
        for line in (f"rubato {command.format('z.rbt')}",
                     f"cat a.rbt | rubato {command.format('-')}"):
            assert host.run(line).stdout == expected, line


def test_other_ways_to_name_it(rubato, host):
    export(rubato, host)
    for line in ("rubato print - <a.rbt", "rubato print <(cat a.rbt)", "rubato print -f a.rbt",
                 "cp a.rbt nameless; rubato print nameless", "cat a.rbt a.rbt | rubato print -",
                 "mkdir alone; cp a.rbt alone/B.RBT; cd alone; rubato print",
                 "rubato export made --format flat --compress -o - | rubato print -"):
        assert host.run(line).stdout.count("\n") == EVENTS, line


@FORMS
def test_the_file_is_as_specified(rubato, host, options):
    host.call("make_trace", "made", 40000, "1", 1 << 19)
    data = export(rubato, host, *options)
    blocks = flat.split(data)
    assert flat.join(blocks) == data

    units = {}
    for block in blocks[:-2]:
        body, lead = block.body, 0 if block.start else LEAD
        if block.codec:
            rest = os.fsencode(host.call("zstd", "-dc", input=body[lead:]).stdout)
            body = body[:lead] + (flat.join_columns(rest) if block.codec == 2 else rest)
        assert len(body) == block.length
        units.setdefault((block.kind, block.channel, block.offset), {})[block.start] = body
    units = {key: b"".join(pieces.values()) for key, pieces in sorted(units.items())}
    assert {block.codec for block in blocks} == ({0, 1, 2} if options else {0})
    assert any(block.start for block in blocks)
    files = dict(unit.split(b"\0", 1) for key, unit in units.items() if key[0] == FILE)
    assert json.loads(files[b"rubato/schema.json"]) == unsealed_schema(host.dir / "made")
    assert [unit for key, unit in units.items() if key[:2] == (PACKET, 0)][1:-1] == list(
        map(unsealed, packets((host.dir / "made/events_0").read_bytes())[1:-1]))

    index, end = blocks[-2:]
    assert (index.kind, end.kind, end.position - end.offset) == (INDEX, END, index.position)
    assert index.body == b"".join(
        bytes(8) + data[each.position + 8:each.position + flat.HEADER_SIZE]
        + (b"" if each.start else each.body[:LEAD]).ljust(LEAD, b"\0") for each in blocks[:-2])


@pytest.mark.parametrize("name", ["plain", "compressed"])
def test_the_samples_stay_readable(rubato, name):
    assert rubato.events(SAMPLES / f"flat-1/{name}.rbt") == rubato.events(SAMPLES / "version-1")


@FORMS
def test_a_cut_file_gives_all_before_the_cut(rubato, host, options):
    data = export(rubato, host, *options)
    blocks = flat.split(data)
    middle = blocks[len(blocks) // 2]
    for cut in (middle.position, middle.position + 3, middle.position + 60, middle.end - 1):
        (host.dir / "cut.rbt").write_bytes(data[:cut])
        found, result = count(rubato, "cut.rbt")
        assert found == sum(block.events for block in blocks if block.end <= cut)
        assert result.status == 1 and "cut.rbt" in result.stderr


@FORMS
def test_a_flipped_bit_costs_one_block_and_is_reported(rubato, host, options):
    data = export(rubato, host, *options)
    blocks = flat.split(data)
    middle = next(block for block in blocks[len(blocks) // 2:] if block.events)
    for block, at in [(blocks[0], 0), (blocks[0], 300), (middle, 20), (middle, 100), (middle, 400),
                      (blocks[-2], 100), (blocks[-1], 60)]:
        (host.dir / "bad.rbt").write_bytes(flat.flip(data, block.position + at))
        result = rubato("print", "bad.rbt", "--format", "json", check=False)
        lines = list(map(json.loads, result.stdout.splitlines()))
        lost = [line["fields"]["count"] for line in lines if line["event"] == "rubato:lost"]
        assert (len(lines) - len(lost), sum(lost)) == (EVENTS - block.events, block.events)
        assert result.status == 1 and result.stderr.count("skipped bytes") == 1, result.stderr


def test_the_next_sound_block_is_found_after_any_damage(rubato, host):
    data = export(rubato, host)
    first, second, third = [block for block in flat.split(data) if block.events][5:8]
    noise = random.Random(1).randbytes(20000) + flat.MAGIC * 100
    for damaged, cost in [(data[:first.end] + noise + data[first.end:], 0), (noise + data, 0),
                          (data[:first.position + 500] + data[third.position + 500:],
                           first.events + second.events + third.events),
                          (data[:first.end - 600] + data[first.end - 500:], first.events)]:
        (host.dir / "bad.rbt").write_bytes(damaged)
        found, result = count(rubato, "bad.rbt")
        assert (found, result.status) == (EVENTS - cost, 1)


@FORMS
def test_blocks_may_come_in_any_order(rubato, host, options):
    blocks = [block for block in flat.split(export(rubato, host, *options)) if block.kind <= PACKET]
    random.Random(2).shuffle(blocks)
    (host.dir / "mixed.rbt").write_bytes(flat.join(blocks))
    assert rubato("print", "mixed.rbt").stdout == rubato("print", "made").stdout


def test_what_is_no_flat_trace_is_refused_with_the_cause(rubato, host):
    blocks = flat.split(export(rubato, host))
    for data, words in [(b"", "not a flat trace"), (b"text\n" * 100, "not a flat trace"),
                        (bytes(blocks[0])[:100], "cut short"),
                        (flat.join(each._replace(version=2) for each in blocks), "newer Rubato"),
                        (flat.join(each for each in blocks if each.kind == PACKET), "schema"),
                        (bytes(blocks[0]._replace(total=1 << 31)), "cut short")]:
        (host.dir / "bad.rbt").write_bytes(data)
        result = rubato("print", "bad.rbt", check=False)
        assert result.status == 1 and words in result.stderr and not result.stdout
    for line, status, words in [("rubato print - </dev/zero", 1, "not a flat trace"),
                                ("TMPDIR=/absent rubato print <(cat a.rbt)", 1, "set TMPDIR"),
                                ("rubato print -f - < <(cat a.rbt)", 2, "cannot be followed")]:
        result = host.run(line, check=False)
        assert result.status == status and words in result.stderr


def test_a_side_file_cannot_name_another_place(rubato, host):
    blocks = [block for block in flat.split(export(rubato, host)) if block.kind <= PACKET]
    names = [b"../outside", b"rubato/../../outside", b"events_0", b"rubato/fine"]
    files = [flat.whole(FILE, 100 + n, name + b"\0text", blocks[0].part)
             for n, name in enumerate(names)]
    (host.dir / "bad.rbt").write_bytes(flat.join(blocks + files))
    assert rubato("repair", "bad.rbt", "-o", "copy").stderr.count("does not hold what it says") == 3
    assert (host.dir / "copy/rubato/fine").read_text() == "text"
    assert not (host.dir / "outside").exists() and rubato.info("copy")["events"] == EVENTS


def test_an_export_replaces_only_a_flat_trace_and_only_if_forced(rubato, host):
    before = export(rubato, host)
    (host.dir / "notes.rbt").write_text("mine")
    for options, words in [(("a.rbt",), "--force"), (("notes.rbt", "--force"), "not a flat trace"),
                           (("absent/a.rbt",), "absent"), (("/dev/full",), "No space")]:
        result = rubato("export", "made", "--format", "flat", "-o", *options, check=False)
        assert result.status == 1 and words in result.stderr
    assert (host.dir / "a.rbt").read_bytes() == before
    assert (host.dir / "notes.rbt").read_text() == "mine"
    export(rubato, host, "--force", "-e", "sched_switch", "--cpu", "1")
    assert rubato.events("a.rbt") == rubato.events("made", "-e", "sched_switch", "--cpu", "1")


def damage_folder(rubato, host):
    """Both return the trace, and the events in the packet that they spoil. They also tear it."""
    export(rubato, host)
    shutil.copytree(host.dir / "made", host.dir / "bad")
    stream = packets((host.dir / "bad/events_0").read_bytes())
    cost, = struct.unpack_from("<I", stream[3], 64)
    stream[3] = flat.flip(stream[3], 40)
    (host.dir / "bad/events_0").write_bytes(b"".join(stream)[:-HEADER - 100])
    (host.dir / "bad/metadata").write_text("spoiled")
    return host.dir / "bad", cost


def damage_file(rubato, host):
    data = export(rubato, host, "--compress")
    blocks = [block for block in flat.split(data) if block.events]
    (host.dir / "bad.rbt").write_bytes(flat.flip(data, blocks[3].end - 9)[:blocks[-1].end - 100])
    return host.dir / "bad.rbt", blocks[3].events


@pytest.mark.parametrize("output", ["sound", "sound.rbt"])
@pytest.mark.parametrize("damage", [damage_folder, damage_file])
def test_repair_writes_a_sound_copy_and_leaves_its_input(rubato, host, damage, output):
    trace, cost = damage(rubato, host)
    before, readable = contents(trace), rubato("print", trace, "-e", "sys*,sched*", check=False)
    said = rubato("repair", trace, "-o", output).stderr
    assert contents(trace) == before and readable.status == 1
    assert f"{cost} events are missing" in said and "cut short" in said and "torn off" in said
    kept, result = count(rubato, output)
    assert (result.status, result.stderr, result.json()["lost"]) == (0, "", cost)
    assert f"wrote {kept:,} events" in said

    def events(text):
        return [line for line in text.splitlines() if "***" not in line]
    assert events(rubato("print", output).stdout) == events(readable.stdout)
    said = rubato("repair", output, "-o", "again").stderr
    assert "found no damage" in said and "torn" not in said
    assert len(re.findall(r"(?m)^.*cpu_id", host.call("babeltrace2", "again").stdout)) >= kept


def test_repair_never_writes_over_its_input(rubato, host):
    export(rubato, host)
    host.run("ln -s made link; ln -s a.rbt link.rbt; ln a.rbt hard.rbt; mkdir up; cp -r made up")
    before = contents(host.dir)
    for arguments in ("made -o made", "made -o ./made/", "made -o made/in.rbt", "made -o link",
                      "a.rbt -o a.rbt", "a.rbt -o link.rbt", "link.rbt -o a.rbt", "up -o up",
                      "- -o a.rbt <a.rbt", "a.rbt -o - >>a.rbt"):
        result = host.run(f"rubato repair --force {arguments}", check=False)
        assert result.status == 2 and "would change the trace" in result.stderr, arguments
    assert contents(host.dir) == before
    rubato("repair", "a.rbt", "-o", "hard.rbt", "--force", "--compress")
    assert contents(host.dir / "a.rbt").items() <= before.items()
