# SPDX-License-Identifier: MIT
import functools
import json
import struct
from random import Random

import pytest

from host import dumps
from host.dumps import PAGE

VALUE = 0xfeedfacecafe0123
TEXT = "needle in a häystack"
PATTERNS = [struct.pack("<Q", VALUE), TEXT.encode()]
BOTH = ["--value", hex(VALUE), "--string", TEXT]
FORMS = ["elf", *dumps.CODECS]


@functools.cache
def random_memory(seed):
    """Touching and separate segments, with a match across every fifth page boundary and more."""
    random = Random(seed)
    size = 5 << 20
    ram = bytearray().join(random.choice([bytes(PAGE), random.randbytes(PAGE),
                                          random.randbytes(64) * 64]) for _ in range(size // PAGE))
    cuts = sorted(random.sample(range(PAGE, size, PAGE), 12))
    for at in [*range(5 * PAGE, size, 5 * PAGE), *range(1 << 17, size, 1 << 17), *cuts,
               *random.sample(range(100, size - 100), 200)]:
        pattern = random.choice(PATTERNS)
        at -= random.randrange(1, len(pattern))
        ram[at:at + len(pattern)] = pattern
    segments, shift = [], 1 << 20
    for start, end in zip([0, *cuts], [*cuts, size]):
        shift += random.choice([0, 0, PAGE, 1 << 26])
        segments.append((start + shift, bytes(ram[start:end])))
    random.shuffle(segments)
    return dict(segments)


def image_of(memory, form):
    return dumps.elf(memory) if form == "elf" else dumps.kdump(memory, form)


def expected(memory):
    return sorted(at for pattern in PATTERNS for at in dumps.find_all(memory, pattern))


def addresses(result):
    return [int(line.split()[0], 16) for line in result.stdout.splitlines()]


@pytest.fixture
def search(rubato, host):
    def search(image, *arguments, **options):
        (host.dir / "vmcore").write_bytes(image)
        return rubato("search", "vmcore", *arguments, **options)
    yield search
    (host.dir / "vmcore").unlink(missing_ok=True)


@pytest.mark.parametrize("flat", [False, True], ids=["plain", "flattened"])
@pytest.mark.parametrize("form", FORMS)
def test_agrees_with_a_naive_scan_on_any_number_of_threads(search, form, flat):
    memory = random_memory(FORMS.index(form))
    image = image_of(memory, form)
    if flat:
        image = dumps.flatten(image, Random(1))
    outputs = [search(image, *BOTH, "-j", threads) for threads in ("1", "2", "7", "64")]
    assert addresses(outputs[0]) == expected(memory)
    assert len(expected(memory)) > 400
    assert len({output.stdout for output in outputs}) == 1


@pytest.mark.parametrize("seed", range(3))
def test_flattened_reading_agrees_with_makedumpfile(search, host, rubato, seed):
    random = Random(seed)
    image = dumps.elf({PAGE: bytes(40000)})
    start = len(image) - 40000
    writes = [(start + random.randrange(37000), random.randbytes(random.choice([1, 9, 60, 3000])))
              for _ in range(100)]
    records = [*writes, (len(image) - 1, b"!"), (0, image[:start])]
    flat = dumps.FLAT_HEADER + b"".join(dumps.flat_record(*r) for r in records) + dumps.FLAT_END
    every_byte = ["--width", "8", "--mask", "1", "--value", "0", "--value", "1"]
    ours = search(flat, *every_byte).stdout
    host.run("makedumpfile -R plain < vmcore")
    assert bytes(int(line.split()[1], 16) for line in ours.splitlines()) == \
        (host.dir / "plain").read_bytes()[start:]


def test_every_place_matches_in_order(search):
    """Across the ends of chunks and units, with more output than a thread's buffer holds."""
    image = dumps.kdump({0: bytes((2 << 20) + 2 * PAGE)}, "lzo")
    assert search(image, "--value", "0", "--count").stdout == f"{(2 << 20) + 2 * PAGE - 3}\n"
    found = search(image, "--value", "0", "--width", "64", "--aligned", "-j", "2")
    assert addresses(found) == list(range(0, (2 << 20) + 2 * PAGE, 8))


def test_longest_string_across_a_unit_boundary(search):
    text = "".join(Random(0).choices("abcdefgh", k=4096))
    ram = bytes((2 << 20) - 1) + text.encode() + bytes(1)
    assert addresses(search(dumps.elf({0: ram}), "--string", text, "-j", "32")) == [(2 << 20) - 1]


SMALL = dumps.elf({0x1000: struct.pack("<QQhbx", 0x1122334455667788, 0x55667788, -2, 7) + b'a"\n'})


@pytest.mark.parametrize("arguments, lines", [
    ("--value 0x1122334455667788", ["1000  0x1122334455667788"]),
    ("--value 0x55667788", ["1000  0x55667788", "1008  0x55667788"]),
    ("--value 0x0000000055667788", ["1008  0x0000000055667788"]),
    ("--value 1432778632 --width 64", ["1008  0x0000000055667788"]),
    ("--value 0X4455 --width 16", ["1003  0x4455"]),
    ("--value 0x4455 --width 16 --aligned", []),
    ("--value -2 --width 16", ["1010  0xfffe"]),
    ("--value FFFE --width 16", ["1010  0xfffe"]),
    ("--value 7 --value 0x11 --width 8", ["1007  0x11", "1012  0x07"]),
    ("--value 0x11ff000000000088 --mask 0xff000000000000ff", ["1000  0x1122334455667788"]),
    ("--value 0x55667788 --range 0x1001-", ["1008  0x55667788"]),
    ("--value 0x55667788 --range -0x1008", ["1000  0x55667788"]),
    ("--value 0x55667788 --range 0x1000+9", ["1000  0x55667788", "1008  0x55667788"]),
    ("--value 0x55667788 --range 1+4k", ["1000  0x55667788"]),
])
def test_values(search, arguments, lines):
    assert search(SMALL, *arguments.split()).stdout == "".join(f"0x{'0' * 12}{line}\n"
                                                               for line in lines)


def test_json_and_escapes(search):
    arguments = ["--value", "-2", "--width", "16", "--string", 'a"\n']
    lines = search(SMALL, *arguments, "--format", "json").stdout.splitlines()
    assert list(map(json.loads, lines)) == [{"address": 0x1010, "value": 0xfffe},
                                            {"address": 0x1014, "string": 'a"\n'}]
    assert search(SMALL, *arguments, "--format", "csv").stdout.splitlines() == [
        "address,value,string", "0x0000000000001010,0xfffe,", '0x0000000000001014,,"a""\\n"']
    assert search(SMALL, *arguments).stdout.endswith('  "a\\"\\n"\n')


@pytest.mark.parametrize("arguments, words", [
    ("", "--value or --string"),
    ("--value twelve", "not a number"),
    ("--value 0100", "could be decimal, octal or hexadecimal"),
    ("--value 0x10000000000000000", "64 bits"),
    ("--value 256 --width 8", "does not fit in 8 bits"),
    ("--value -129 --width 8", "does not fit in 8 bits"),
    ("--value 1 --width 12", "8, 16, 32 or 64"),
    ("--value 1 --mask 0", "match everything"),
    ("--string a --mask 1", "need a --value"),
    ("--string a --range 5", "START-END"),
    ("--string a --range 9-5", "empty"),
    ("--string a --pid 1", "no events to select"),
    ("--string a -j 1000", "at most"),
    ("--string " + "a" * 4097, "4096 bytes"),
    ("--string a " * 257, "256"),
], ids=lambda text: text[:30])
def test_wrong_usage(search, arguments, words):
    result = search(SMALL, *arguments.split(), check=False)
    assert (result.status, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_range_with_no_memory_is_pointed_out(search):
    assert "no memory at those physical" in search(SMALL, *BOTH, "--range", "ffff8880-").stderr


def test_overlapping_segments_match_once(search):
    ram = bytes(PAGE) + PATTERNS[0] + bytes(PAGE)
    assert addresses(search(dumps.elf({PAGE: ram[PAGE:PAGE + 99], 0: ram}), *BOTH)) == [PAGE]


def test_pages_left_out_are_not_searched(search):
    image = dumps.elf({0: b"\1" * PAGE}, left_out=PAGE)
    assert search(image, "--value", "0", "--count").stdout == "0\n"


def test_more_segments_than_the_elf_header_can_count(search):
    memory = {at * PAGE: PATTERNS[0] for at in range(66000)}
    assert search(dumps.elf(memory), *BOTH, "--count").stdout == "66000\n"


@pytest.mark.parametrize("form", ["elf", "zlib"])
@pytest.mark.parametrize("kind", dumps.Kernel.KINDS)
def test_virtual_addresses(search, kind, form):
    """A match across two pages that only the page tables make neighbours."""
    kernel = dumps.Kernel(kind)
    second, _, first = (kernel.allocate() for _ in range(3))
    kernel.write(first + kernel.page - 3, PATTERNS[0][:3])
    kernel.write(second, PATTERNS[0][3:] + PATTERNS[1])
    scattered = kernel.linear + 0x30000000
    kernel.map(kernel.linear, kernel.RAM, huge=True)
    kernel.map(scattered, first)
    kernel.map(scattered + kernel.page, second)
    kernel.map(scattered + 2 * kernel.page, 0x9000000)  # a device

    lines = search(kernel.dump(form), *BOTH, "--virtual", "--format", "json").stdout.splitlines()
    assert [(match["address"], match["physical"]) for match in map(json.loads, lines)] == [
        (kernel.linear + second - kernel.RAM + 5, second + 5),
        (scattered + kernel.page - 3, first + kernel.page - 3),
        (scattered + kernel.page + 5, second + 5)]
    assert addresses(search(kernel.dump(form), *BOTH)) == [second + 5]


def test_page_tables_that_map_memory_endlessly_are_refused(search):
    kernel = dumps.Kernel("x86-4-levels")
    for number in range(100):
        kernel.map(kernel.linear + (number << 21), kernel.RAM, huge=True)
    result = search(kernel.dump("elf"), *BOTH, "--virtual", check=False)
    assert result.status == 1 and "page tables are damaged" in result.stderr


@pytest.mark.parametrize("form", ["elf", "zlib", "flattened"])
def test_truncated_dump_gives_what_it_has(search, form):
    memory = dict(sorted(random_memory(0).items()))
    image = image_of(memory, "zlib" if form == "flattened" else form)
    if form == "flattened":
        image = dumps.FLAT_HEADER + dumps.flat_record(0, image) + dumps.FLAT_END
    result = search(image[:len(image) // 2], *BOTH, check=False)
    assert result.status == 1 and "truncated" in result.stderr
    assert len(addresses(result)) > 150
    assert addresses(result) == expected(memory)[:len(addresses(result))]


def test_damaged_page_costs_only_itself(search):
    pages = [(PATTERNS[0] + bytes([number]) * 99).ljust(PAGE, b"\0") for number in range(3)]
    image = dumps.kdump({0: b"".join(pages)})
    packed = dumps.compress("zlib", pages[1])
    result = search(image.replace(packed, packed[:-1] + b"?"), *BOTH, check=False)
    assert (result.status, addresses(result)) == (1, [0, 2 * PAGE])
    assert "4 KiB" in result.stderr.replace(".0", "")


def patched(image, offset, code, value):
    image = bytearray(image)
    struct.pack_into(code, image, offset, value)
    return bytes(image)


ONE_PAGE = {0: b"\1" * PAGE}
REFUSED = {
    "unsupported-elf": (dumps.elf(ONE_PAGE, "ppc64le"), "unsupported machine"),
    "unsupported-kdump": (dumps.kdump(ONE_PAGE, machine="s390x"), "unsupported machine"),
    "big-endian": (patched(SMALL, 5, "B", 2), "unsupported machine"),
    "program": (patched(SMALL, 16, "<H", 2), "no vmlinux"),
    "cut-elf": (SMALL[:150], "truncated"),
    "cut-kdump": (dumps.kdump(ONE_PAGE)[:5000], "truncated"),
    "cut-flattened": (dumps.FLAT_HEADER + dumps.flat_record(4096, b"data"), "truncated"),
    "lying-count": (patched(patched(SMALL, 56, "<H", 0xffff), 108, "<I", 1 << 31), "damaged"),
    "lying-size": (patched(SMALL, 128 + 56 + 32, "<Q", 1 << 62), "truncated"),
    "lying-bitmap": (patched(dumps.kdump(ONE_PAGE), 436, "<I", 1 << 31), "truncated"),
    "lying-page-size": (patched(dumps.kdump(ONE_PAGE), 428, "<I", 1 << 30), "damaged"),
    "lying-record": (dumps.FLAT_HEADER + dumps.flat_record(0, patched(SMALL, 216, "<Q", 1 << 50))
                     + dumps.flat_record(1 << 51, b"x") + dumps.FLAT_END, "damaged"),
    "split": (patched(dumps.kdump(ONE_PAGE), PAGE + 12, "<I", 1), "--reassemble"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_names_the_cause(search, name):
    image, words = REFUSED[name]
    result = search(image, *BOTH, check=False, timeout=20)
    assert result.status == 1 and words in result.stderr


def test_virtual_needs_vmcoreinfo(search):
    assert "VMCOREINFO" in search(SMALL, *BOTH, "--virtual", check=False).stderr


def test_dump_that_shrinks_meanwhile(search, host):
    search(dumps.elf({0: bytes(8 << 20)}), *BOTH)
    result = host.run("rubato search vmcore --value 0 -j 1 | { read -r; : >vmcore; wc -l; }",
                      check=False)
    assert result.status == 1 and "has shrunk" in result.stderr


def test_closed_pipe_ends_quietly_and_full_disk_does_not(search, host):
    search(dumps.kdump({0: bytes(8 << 20)}), *BOTH)
    result = host.run("rubato search vmcore --value 0 | head -n 1")
    assert (result.stdout, result.stderr) == ("0x0000000000000000  0x00000000\n", "")
    result = host.run("rubato search vmcore --value 0 > /dev/full", check=False)
    assert result.status == 1 and "No space left" in result.stderr
