# SPDX-License-Identifier: MIT
"""Where probes would go, which takes no kernel. Objdump says where the instructions are."""
import re

import pytest

from harness.process import install_packages
from host.binaries import Program
from host.probed import MARKED, SHOP, build, noted

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
WRAPPERS = """
    __attribute__((noipa)) static long work(long (*back)(long)) { return back(1) + 1; }
    __attribute__((noipa)) static long count(long n) { return n * 3; }
    long calls_back(long (*back)(long)) { return work(back); }
    long counts(long n) { return count(n + 1); }
    int main(void) { return 0; }"""


def rows(host, *patterns):
    return [line.split("\t") for line in host.call("probe-places", *patterns).stdout.splitlines()]


def places(host, pattern):
    found = [row for row in rows(host, pattern) if row[0] != "remark"]
    assert found[0][0] != "refused", found
    return sorted((row[1], int(row[2], 16)) for row in found)


def refusal(host, pattern):
    [[word, *message]] = rows(host, pattern)
    assert word == "refused"
    return "; ".join(message)


def returns(host, name, function, objdump="objdump"):
    code = host.run(f"{objdump} -d --no-show-raw-insn {name}").stdout
    parts = re.findall(rf"<{function}(?:\.cold)?>:\n(.*?)\n\n", code, re.S)
    return sorted(("exit", int(at, 16)) for at in re.findall(r"(\w+):\tret", "\n".join(parts)))


def test_functions_are_found_by_their_cxx_and_rust_names(host):
    app = Program(host, "shop", "-O2", SHOP, "cc", "c++")
    add_number, add_name = "_ZN4shop4Cart3addEi", next(
        name for name in app.functions if name.startswith("_ZNK4shop4Cart3add"))
    for typed, symbols in [
            ("shop::Cart::add", [add_number, add_name]),
            ("Cart::add (int)", [add_number]),
            (add_number, [add_number]),
            ("shop::Cart::add(const char*, const std::string&)", [add_name]),
            ("shop::Cart::operator+=", ["_ZN4shop4CartpLEi"]),
            ("shop::Cart::operator()", ["_ZN4shop4CartclEi"]),
            ("shop::twice<long>", ["_ZN4shop5twiceIlEET_S1_"]),
            ("bank::open()", ["_ZN4bank4openEv"]),
            ("shop::till::total", ["_ZN4shop4till5total17h0123456789abcdefE"]),
            ("shop::till::change", ["_RNvNtCs1234_4shop4till6change"])]:
        assert places(host, f"uprobe:shop:{typed}") == sorted(
            ("at", app.functions[symbol][0]) for symbol in symbols), typed
    for typed, reason in [("open", "bank::open() at 0x"),
                          ("Cart::add count=%si", "whose parameters differ"),
                          ("Cart::add(long)", "shop::Cart::add(int) at 0x"),
                          ("shop::Cart::ad", "shop::Cart::add"),
                          ("Cart::add(int)+1", "in the middle of an instruction"),
                          ("0x10", "has no code at 0x10")]:
        assert reason in refusal(host, f"uprobe:shop:{typed}")
    assert [row[:2] for row in rows(host, "sched, uprobe:shop:Cart::add(int) n=%si\r\nirq")] == [
        ["other", "sched"], ["uprobe:Cart::add(int)", "at"], ["other", "irq"]]


@pytest.mark.parametrize("compiler, flags", [
    ("c++", "-O2"), pytest.param("c++", "-O0", marks=pytest.mark.slow),
    pytest.param("c++", "-Os", marks=pytest.mark.slow)])
def test_a_uretprobe_is_on_the_returns_or_refused(host, compiler, flags):
    build(host, "shop", SHOP, f"{flags} -rdynamic", compiler)
    host.run("strip shop -o stripped")
    for name in "shop", "stripped":
        for function in "parse", "sort_out":
            assert places(host, f"uretprobe:{name}:{function}") == returns(host, "shop", function)
        assert "never returns" in refusal(host, f"uretprobe:{name}:give_up")
        assert "exception" in refusal(host, f"uretprobe:{name}:parse top=$stack0")
        if flags != "-O0":
            assert "exception passes it: it may end by jumping to parse" in refusal(
                host, f"uretprobe:{name}:hand_on")


def test_the_kernel_replaces_a_return_address_only_where_nothing_throws(host):
    def moments(pattern):
        return [moment for moment, _ in places(host, f"uretprobe:{pattern}")]

    build(host, "program", WRAPPERS)
    build(host, "library", WRAPPERS, "-O2 -shared -fPIC")
    for pattern in ("program:calls_back", "library:counts", "library:calls_back throws=never",
                    f"{LIBC}:fopen"):
        assert moments(pattern) == ["replace"]
    for pattern in "library:calls_back", f"{LIBC}:qsort":
        assert "throws=never" in refusal(host, f"uretprobe:{pattern}")
    assert "returns twice" in refusal(host, f"uretprobe:{LIBC}:_setjmp")


@pytest.mark.slow
def test_returns_and_operands_on_arm64(host):
    install_packages("arm64")
    compiler = "aarch64-linux-gnu-gcc"
    build(host, "library", WRAPPERS, "-O2 -shared -fPIC", compiler)
    assert places(host, "uretprobe:library:work") == returns(host, "library", "work",
                                                             "aarch64-linux-gnu-objdump")
    assert "jumping to work" in refusal(host, "uretprobe:library:calls_back")
    noted(host, "-4@w1 8@[sp, 24] 8@[x3] -4@5", compiler)
    assert rows(host, "usdt:noted:app:site")[0][3] == (
        r" arg1=%x1:s32 arg2=+24(%sp):u64 arg3=+0(%x3):u64 arg4=\5:s32")


def test_usdt_operands_become_the_kernels_or_are_absent(host):
    noted(host, "-4@%r8d 1@%al -2@-6(%rbp) 8@$-3 8f@%xmm0 4@(%rax,%rbx,4) 3@%rax "
                "8@8+variable(%rip) 8@missing(%rip) %rdi")
    variable = int(host.run("nm noted | grep -w variable").stdout.split()[0], 16)
    site, remark = rows(host, "usdt:noted:app:site text=$arg10:string")
    assert site[3].split() == ["arg1=%r8:s32", "arg2=%ax:u8", "arg3=-6(%bp):s16", r"arg4=\-3:u64",
                               f"arg8=@+{variable + 8}:u64", "arg10=%di:u64", "text=+0(%di):string"]
    assert re.findall(r"lacks (arg\d)", remark[1]) == ["arg5", "arg6", "arg7", "arg9"]
    assert "has 10 arguments" in refusal(host, "usdt:noted:app:site x=$arg11")
    assert "app:site" in refusal(host, "usdt:noted:app:sire")
    assert "has no USDT probes" in refusal(host, "usdt:/bin/true:app:site")


def test_list_shows_a_files_usdt_probes(host, rubato):
    build(host, "marked", MARKED)
    assert [line.split() for line in rubato("list", "usdt:./marked").stdout.splitlines()] == [
        ["usdt:shop:idle", "dynamic"],
        ["usdt:shop:sale__done", "dynamic", "arg1:s32", "arg2:u64", "arg3:s16", "arg4:s64",
         "arg5:s32"]]
