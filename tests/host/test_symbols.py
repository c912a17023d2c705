# SPDX-License-Identifier: MIT
"""Names from programs' files, as the recorder takes them, and as the commands then show them."""
import os
import re
import shutil
import struct

import pytest

from host.binaries import BASE, PID, Program, go_source, write_crowded, write_named, write_samples
from host.series import WORKER, write_series

OURS = ["exported", "first_hidden", "second_hidden", "main"]
SPLIT = "objcopy --only-keep-debug app app.debug; objcopy -S --add-gnu-debuglink=app.debug app"
ASSEMBLY = """
    .text
    .globl bare, framed
bare:
    nop; nop; nop; ret
quiet:
    nop; ret
    .type framed, @function
framed:
    .cfi_startproc
    nop; nop; ret
    .cfi_endproc
    .type behind, @function
behind:
    .cfi_startproc
    nop
inside:
    ret
    .cfi_endproc
    .size behind, . - behind
"""


def shown(rubato, trace="trace"):
    return [event["stack"][0]["symbol"] for event in rubato.events(trace)]


@pytest.mark.parametrize("flags", ["", "-no-pie", "-static", "-m32 -static",
                                   "-Wl,-z,noseparate-code"])
def test_a_stripped_file_has_one_range_for_each_function(host, flags):
    app = Program(host, flags=flags)
    wanted = {app.functions[name]: name for name in OURS}
    offsets = [offset for each in wanted for offset in each]
    assert app.found(offsets) == wanted
    host.run("strip app")
    assert app.found(offsets) == dict.fromkeys(wanted)


def test_a_file_without_section_headers_has_its_ranges(host):
    app = Program(host)
    data = bytearray(app.path.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    app.path.write_bytes(data)
    assert app.found(app.functions["first_hidden"]) == {app.functions["first_hidden"]: None}


def test_every_view_groups_a_stripped_program_by_function(host, rubato):
    app = Program(host, flags="-rdynamic")
    host.run("strip app")
    first, second = app.functions["first_hidden"], app.functions["second_hidden"]
    app.trace([first[0], first[1], first[-1], second[0], second[2], app.functions["exported"][-1]])
    wanted = {f"app+{first[0]:#x}": 3, f"app+{second[0]:#x}": 2, "exported": 1}
    rows = rubato("report", "trace", "--view", "profile", "--format", "json").json()
    assert {row["function"]: row["samples"] for row in rows["views"]["profile"]} == wanted
    folded = rubato("export", "trace", "--format", "folded", "-o", "-").stdout
    assert folded.splitlines() == [f"seven;{name} {count}" for name, count in wanted.items()]
    assert rubato.events("trace")[1]["stack"] == [{
        "address": BASE + first[1], "symbol": None, "offset": first[1], "object": str(app.path),
        "user": True, "label": f"app+{first[0]:#x}", "build_id": app.build_id, "file": None,
        "line": None, "inlined": False}]
    assert (f"({app.path}+{first[1]:#x}) in app+{first[0]:#x} build_id={app.build_id}\n"
            in rubato("print", "trace").stdout)


def test_a_symbol_with_no_size_or_type_ends_where_the_next_function_begins(host):
    app = Program(host, flags="-shared -nostdlib", source=ASSEMBLY, suffix="s")
    bare, quiet, framed, behind = (app.functions[name][0]
                                   for name in ("bare", "quiet", "framed", "behind"))
    offsets = range(bare, behind + 2)
    assert app.found(offsets) == {range(bare, quiet): "bare", range(quiet, framed): "quiet",
                                  range(framed, behind): "framed",
                                  range(behind, behind + 2): "behind"}
    # Nothing then tells where `bare` ends and `quiet` begins.
    host.run("strip app")
    assert app.found(offsets) == {range(framed, behind): "framed", range(behind, behind + 2): None}


@pytest.mark.parametrize("magic, known",
                         [(0xfffffff0, True), (0xfffffff1, True), (0xfffffffa, False)],
                         ids=["1.18", "1.20", "1.16"])
def test_a_stripped_go_program_has_its_runtime_s_names(host, magic, known):
    names = ["runtime.main", "main.(*Cart).total", "main.main.func1"]
    app = Program(host, flags="-static -nostdlib", source=go_source(names, magic), suffix="s")
    host.run("strip app")
    text = app.functions["text"][0]
    wanted = {range(text + 16 * at, text + 16 * at + 16): name for at, name in enumerate(names)}
    assert app.found(range(text, text + 48)) == (wanted if known else {})


def check_stubs(app, objdump):
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", app.host.run(f"{objdump} -d app").stdout, re.M)
    app.host.run(f"{objdump.replace('objdump', 'strip')} app")
    found = app.found(app.at(start) + 4 for start, _ in stubs)
    assert {each[0]: name for each, name in found.items()} == {
        app.at(start): name for start, name in stubs}
    assert "puts@plt" in found.values()


@pytest.mark.parametrize("flags", ["", "-fcf-protection -Wl,-z,ibtplt,-z,now"])
def test_stubs_have_the_names_that_objdump_gives(host, flags):
    check_stubs(Program(host, flags=flags), "objdump")


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm-linux-gnueabihf"])
def test_arm_programs(host, target):
    if not shutil.which(f"{target}-gcc"):
        pytest.skip(f"gcc-{target} is not installed")
    app = Program(host, flags="-funwind-tables", compiler=f"{target}-gcc")
    offsets = [offset for name in OURS for offset in app.functions[name]]
    assert app.found(offsets) == {app.functions[name]: name for name in OURS}
    if target.startswith("aarch64"):
        check_stubs(app, f"{target}-objdump")
    host.run(f"{target}-strip app")
    hidden = app.functions["second_hidden"]
    assert app.found(hidden) == {hidden: None}


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"], ids=["build-id", "checksum"])
def test_a_debug_link_is_followed_only_to_the_right_file(host, flags):
    app = Program(host, flags=flags)
    Program(host, "other", flags=f"{flags} -Dsink=other_sink")
    host.run(SPLIT)
    assert app.name("first_hidden") == "first_hidden"
    host.run("mkdir .debug; mv app.debug .debug; mkfifo app.debug")
    assert app.name("first_hidden") == "first_hidden"
    host.run("objcopy --only-keep-debug other .debug/app.debug")
    assert app.name("first_hidden") is None


def test_debug_files_are_sought_under_the_process_s_root(host):
    app = Program(host)
    host.run(f"{SPLIT}; mv app.debug kept")
    place = "root", "/opt/shop/app"
    for path in ("opt/shop/app.debug", "usr/lib/debug/opt/shop/app.debug",
                 f"usr/lib/debug/.build-id/{app.build_id[:2]}/{app.build_id[2:]}.debug"):
        host.run(f"rm -rf root; install -D kept root/{path}")
        assert app.name("first_hidden", *place) == "first_hidden"
    host.run(f"mv root/{path} root/inside; ln -s /inside root/{path}")
    assert app.name("first_hidden", *place) == "first_hidden"
    host.run(f"ln -sf $PWD/kept root/{path}")
    assert app.name("first_hidden", *place) is None


def test_another_user_s_private_debug_file_is_not_read(host):
    if os.geteuid():
        pytest.skip("only root can read it at all")
    app = Program(host)
    host.run(f"{SPLIT}; chmod 600 app.debug; chown 1234 app.debug")
    assert app.name("first_hidden") is None
    host.run("chown 1234 app")
    assert app.name("first_hidden") == "first_hidden"


@pytest.mark.parametrize("damage, name", [
    ("", "first_hidden"), ("truncate -s -40 mini.xz", None),
    ("head -c 13M /dev/zero | cat mini - | xz -0 > mini.xz", None)], ids=["sound", "cut", "huge"])
def test_compressed_symbols(host, damage, name):
    app = Program(host)
    host.run(f"objcopy --only-keep-debug app mini; xz -k mini\n{damage}\n"
             "objcopy -S --add-section .gnu_debugdata=mini.xz app")
    assert app.name("first_hidden") == name


def test_a_file_with_more_functions_than_are_held_at_once(host):
    count = 800_000
    write_crowded(host.dir / "crowded", count)
    numbers = [*range(0, count, 97), count - 1, 5]
    text = host.call("name_offsets", "crowded",
                     input=b"".join(b"%x\n" % (0x1003 + 16 * each) for each in numbers)).stdout
    assert text.splitlines()[2:] == [f"symbol {0x1000 + 16 * each:x} 10 f{each % 10}"
                                     for each in sorted(numbers)]


def test_sizes_that_a_sparse_file_claims_are_not_believed(host):
    write_crowded(host.dir / "sparse", 10)
    with open(host.dir / "sparse", "r+b") as file:
        file.truncate(1 << 36)
        os.pwrite(file.fileno(), struct.pack("<Q", 1 << 35), 120 + 2 * 64 + 32)
        assert host.call("name_offsets", "sparse", input=b"1000\n").stdout == "rubato-symbols 1\n"
        # The number of sections is then the first one's size.
        os.pwrite(file.fileno(), bytes(2), 60)
        os.pwrite(file.fileno(), struct.pack("<Q", 1 << 28), 120 + 32)
        assert "not an ELF" in host.call("name_offsets", "sparse", input=b"", check=False).stderr
    (host.dir / "sparse").unlink()


def test_names_are_demangled(host, rubato):
    names = {
        "_ZN4shop4CartIlE5totalEv": "shop::Cart<long>::total",
        "_ZNK4shop5Shelf4findEPKci.cold": "shop::Shelf::find",
        "_Znwm@plt": "operator new@plt",
        "_ZN4shop4cart5total17h0123456789abcdefE": "shop::cart::total",
        "_ZN4shop13Cart$LT$T$GT$3add17h0123456789abcdefE.llvm.123": "shop::Cart<T>::add",
        "_RNvNtCs1234_4shop4cart5total": "shop::cart::total",
        f"_ZN4shop1500{'a' * 1500}Ev": f"shop::{'a' * 1500}",
        "_Zebra": "_Zebra", "_Run": "_Run", "main": "main"}
    write_named(host, names)
    assert shown(rubato) == list(names.values())


def doubling(levels):
    """Template arguments of which each holds the one before it twice."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "1AIiiE" + "".join(f"S0_IS{digits[each]}_S{digits[each]}_E"
                              for each in range(1, levels))


def test_names_that_blow_up_are_cut_or_left_alone(host, rubato):
    endless = "_RNvC1a1fINvC1a1gFGzzzzzzzzzz_EuE"
    deep = "_Z1fI" + "P" * 4000 + "iEvv"
    write_named(host, [f"_Z1fI{doubling(35)}Evv", endless, deep, "_ZN4shop4openEv"])
    cut, *others = shown(rubato)
    assert cut.startswith("f<A<int, int>, A<A<int") and cut.endswith("...") and len(cut) == 4096
    assert others == [endless, deep, "shop::open"]


def test_one_path_s_files_stay_apart(host, rubato):
    write_samples(host, "trace", [[0x1000], [0x2000]], "rubato-symbols 1\n" + "".join(
        f"file 5 /bin/app\nidentity 0 {name}\nsymbol 0 10 {name}\nmapping {PID} 0 {at} 100 0\n"
        for name, at in (("abcd", 1000), ("beef", 2000))))
    assert shown(rubato) == ["abcd", "beef"]


def test_mappings_may_be_in_files_of_their_own(host, rubato):
    heading = "rubato-symbols 1\nfile 5 /bin/app\n"
    folder = write_samples(host, "trace", [[0x1000], [0x2010]],
                           f"{heading}symbol 0 10 one\nsymbol 10 10 two\n")
    for at in (1000, 2000):
        (folder / f"rubato/mappings-{at}").write_text(f"{heading}mapping {PID} 0 {at} 100 0\n")
    host.run("""rubato export trace --format flat -o flat.rbt; rubato repair trace -o sealed
                rubato receive - -o received <flat.rbt""")
    for trace in ("trace", "flat.rbt", "sealed", "received"):
        assert shown(rubato, trace) == ["one", "two"], trace
    host.run("sed -i s/app/xyz/ sealed/rubato/mappings-1000")
    assert "mappings-1000 is damaged" in rubato("print", "sealed", check=False).stderr


def test_a_copy_of_a_series_has_the_names_of_every_chunk(host, rubato):
    for number, chunk in enumerate(write_series(host, 2)):
        (chunk / "rubato/symbols").unlink()
        (chunk / "rubato/symbols").write_text("rubato-symbols 1\nfile 1 /bin/worker\n" + (
            "symbol 100 100 work\n" if number else f"mapping {WORKER} 0 400000 1000 0\n"))
    rubato("export", "chunks", "--format", "flat", "-o", "flat.rbt")
    marks = rubato.events("flat.rbt", "-e", "mark")
    assert [each["stack"][0]["symbol"] for each in marks] == ["work", "work"]


@pytest.mark.parametrize("line, warning", [("incomplete", "reached its limit of 64 MiB"),
                                           ("identity 0 ../../x", "is damaged")])
def test_the_reader_tells_of_missing_names(host, rubato, line, warning):
    with open(write_named(host, ["main"]) / "rubato/symbols", "a") as file:
        print(line, file=file)
    result = rubato("print", "trace", check=False)
    assert "\tmain (/bin/app)" in result.stdout and warning in result.stderr
