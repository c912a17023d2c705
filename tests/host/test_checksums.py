# SPDX-License-Identifier: MIT
"""A flipped bit anywhere in a stored trace. unit/seal.c and unit/flat.c flip every single one."""
import json
import random
import re
import shutil
import struct

import pytest

from harness import ROOT
from host import flat
from host.traces import CLOSING, HEADER, OPENING, Ring, Traces, split, with_checksum

SAMPLES = ROOT / "tests/samples"
SAMPLE = SAMPLES / "version-2"
FILES = ["events_0", "events_1", "frequency_0", "frequency_1", "metadata", "rubato/finished",
         "rubato/schema.json", "rubato/symbols", "rubato/system-end", "rubato/system-start"]
READERS = ["print {} --format json --time utc", "print {} --count", "info {} --format json",
           "info {} --events", "report {} --format json", "search {} --string /",
           "export {} --format perfetto -o -", "export {} --format folded -o -",
           "export {} --format ctf -o ctf --force", "export {} --format flat -o copy.rbt --force",
           "analyse {} --plugin lister"]


@pytest.fixture
def trace(host):
    return shutil.copytree(SAMPLE, host.dir / "trace")


def flip(path, bit):
    data = bytearray(path.read_bytes())
    data[bit // 8] ^= 1 << bit % 8
    path.write_bytes(data)


def events(result):
    return {line for line in result.stdout.splitlines() if '"rubato:lost"' not in line}


def assert_sealed_as_specified(folder):
    for path in filter(lambda each: each.is_file(), folder.rglob("*")):
        data = path.read_bytes()
        if re.fullmatch(r"(events|frequency)_\d+", path.name):
            for packet in split(data):
                version, low, high = struct.unpack_from("<H80xH34xH", packet, 24)
                assert (version, high << 16 | low) == (2, flat.crc(packet[HEADER:]))
                assert packet == with_checksum(packet)
            continue
        form = {"schema.json": b',\n"crc32c":"%08x"}\n',
                "metadata": b"/* crc32c=%08x */\n"}.get(path.name, b"crc32c=%08x\n")
        length = len(form % 0)
        assert data[-length:] == form % flat.crc(data[:-length]), path


def test_the_version_2_sample_still_reads(host, rubato):
    assert sorted(str(path.relative_to(SAMPLE)) for path in SAMPLE.rglob("*")
                  if path.is_file()) == FILES
    assert_sealed_as_specified(SAMPLE)
    info, found = rubato.info(SAMPLE), rubato.events(SAMPLE)
    assert (info["format_version"], info["events"], len(found)) == (2, 352, 352)
    assert any(frame["symbol"] == "__schedule" for event in found
               for frame in event.get("stack", []))
    assert host.call("babeltrace2", SAMPLE).stdout.count(" sched:") == sum(
        event["event"].startswith("sched:") for event in found)


@pytest.mark.parametrize("command", [
    "repair {} -o got/copy", "export {} --format flat -o - | rubato receive - -o got"])
@pytest.mark.parametrize("sample", ["version-1", "flat-1/compressed.rbt", "version-2"])
def test_every_folder_that_is_written_is_sealed_and_plain_ctf(host, rubato, command, sample):
    host.run("mkdir got; rubato " + command.format(SAMPLES / sample))
    folder, = host.dir.glob("got/[!.]*")
    assert_sealed_as_specified(folder)
    assert rubato.events(folder) == rubato.events(SAMPLES / sample)
    assert host.call("babeltrace2", folder).stdout.count(" sched:") == len(
        rubato.events(folder, "-e", "sched:*"))


def test_what_replaces_a_folder_of_version_1_is_sealed(host, rubato):
    rubato("repair", SAMPLE, "-o", shutil.copytree(SAMPLES / "version-1", host.dir / "old"),
           "--force")
    assert_sealed_as_specified(host.dir / "old")


def test_a_folder_of_version_1_is_finished_as_it_was_begun(host, rubato):
    chunk = shutil.copytree(SAMPLES / "version-1", host.dir / "got/chunk-00000001-20260101T000000Z")
    for stream in chunk.glob("*_[01]"):
        stream.write_bytes(stream.read_bytes()[:-HEADER])
    host.run(f"rubato export {SAMPLES}/version-1 --format flat -o - | rubato receive - -o got")
    assert (chunk / "rubato/finished").exists() and rubato.info(chunk)["format_version"] == 1
    assert {packet[24] for packet in split((chunk / "events_0").read_bytes())} == {1}
    assert rubato.events("got") == rubato.events(SAMPLES / "version-1")
    host.call("babeltrace2", chunk)


def test_babeltrace2_reads_a_series_with_chunks_of_both_versions(host, rubato):
    traces, ring = Traces(host), Ring()
    for name, start in ("series/1", 10), ("later", 20):
        traces.write(name, [ring.edge(OPENING, start), ring.numbered(start + 1, start + 2),
                            ring.edge(CLOSING, start + 10)])
    rubato("repair", "later", "-o", "series/2")
    rubato("export", "series/1", "--format", "flat", "-o", "1.rbt")
    blocks = flat.split((host.dir / "1.rbt").read_bytes())
    (host.dir / "series/1/metadata").write_bytes(next(
        block.body[9:] for block in blocks if block.body.startswith(b"metadata\0")))
    assert re.findall(r"ret = (\d+)", host.call("babeltrace2", "series").stdout) == [
        "11", "12", "21", "22"]


@pytest.mark.parametrize("name", FILES)
def test_a_flipped_bit_is_reported_and_gives_no_wrong_event(rubato, trace, name):
    path, chance = trace / name, random.Random(name)
    sound, bits = events(rubato("print", trace, "--format", "json")), 8 * path.stat().st_size
    for bit in (0, bits - 1, bits - 100, *chance.sample(range(bits), 17)):
        flip(path, bit)
        result = rubato("print", trace, "--format", "json", check=False)
        assert result.status == 1 and name in result.stderr, bit
        assert events(result) <= sound if name.startswith("events") else events(result) == sound
        flip(path, bit)


@pytest.mark.parametrize("name", ["events_1", "frequency_1", "rubato/system-start"])
def test_every_reader_reports_it(host, trace, name):
    flip(trace / name, 8 * (trace / name).stat().st_size // 2)
    for reader in READERS:
        result = host.run("rubato " + reader.format("trace"), check=False)
        assert result.status == 1 and name in result.stderr, reader


def test_every_reader_reports_it_in_a_flat_file(host, rubato):
    rubato("export", SAMPLE, "--format", "flat", "-o", "sound.rbt")
    data = (host.dir / "sound.rbt").read_bytes()
    for channel in (0, 1):
        block = next(each for each in flat.split(data)
                     if (each.kind, each.channel) == (flat.PACKET, channel) and each.total > HEADER)
        (host.dir / "bad.rbt").write_bytes(flat.flip(data, block.end - 1))
        for reader in READERS:
            result = host.run("rubato " + reader.format("bad.rbt"), check=False)
            assert result.status == 1 and "checksum" in result.stderr, reader


def test_a_packet_that_is_read_in_pieces_is_checked_whole(host, rubato):
    host.call("make_trace", "large", 150000, "1", 1 << 22)
    assert rubato("print", "large", "--count").stdout == "150000\n"
    stream = host.dir / "large/events_0"
    flip(stream, 8 * (stream.stat().st_size - HEADER - 1))
    result = rubato("print", "large", check=False)
    assert "wrong checksum" in result.stderr and "worker" not in result.stdout


def test_no_bit_makes_it_pass_for_version_1(rubato, trace):
    schema = trace / "rubato/schema.json"
    for path, at in [(schema, schema.read_bytes().index(b":2,") + 1),
                     (trace / "events_0", HEADER + 24)]:
        for bit in range(8 * at, 8 * at + 8):
            flip(path, bit)
            result = rubato("info", trace, "--format", "json", check=False)
            assert (result.status, result.json()["format_version"]) == (1, 2)
            flip(path, bit)


@pytest.mark.parametrize("spoil", [lambda data: data[:len(data) // 2], lambda data: b"",
                                   lambda data: data.replace(b"1", b"7")],
                         ids=["cut", "emptied", "changed"])
def test_a_file_beyond_mending_is_not_used_and_not_copied(host, rubato, trace, spoil):
    count = rubato("print", trace, "--count").stdout
    for name in ("metadata", "rubato/symbols", "rubato/system-start", "rubato/finished"):
        (trace / name).write_bytes(spoil((trace / name).read_bytes()))
    result = rubato("print", trace, check=False)
    assert result.stderr.count("damaged") == 4 and "__schedule" not in result.stdout
    rubato("repair", trace, "-o", "copy")
    assert sorted(path.name for path in host.dir.glob("copy/rubato/*")) == [
        "schema.json", "system-end"]
    assert rubato("print", "copy", "--count").stdout == count

    schema = trace / "rubato/schema.json"
    schema.write_bytes(spoil(schema.read_bytes()))
    result = rubato("print", trace, check=False)
    assert (result.status, result.stdout) == (1, "") and "schema.json" in result.stderr


def test_repair_stores_a_mended_file_whole(host, rubato, trace):
    for name in ("rubato/schema.json", "rubato/symbols"):
        flip(trace / name, 999)
    assert rubato("repair", trace, "-o", "copy").stderr.count("put right") == 2
    assert rubato.events("copy") == rubato.events(SAMPLE)
    assert json.loads((host.dir / "copy/rubato/schema.json").read_text()) == json.loads(
        (SAMPLE / "rubato/schema.json").read_text())
