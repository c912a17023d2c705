# SPDX-License-Identifier: MIT
"""<rubato/log.h> with each compiler, language and word size."""
import platform
import re

import pytest

from harness import ROOT
from harness.process import install_packages, run

INCLUDE = f"-I{ROOT}/common/log/include"
BUILD = [INCLUDE, f"-I{ROOT}", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64",
         *sorted(ROOT.glob("common/log/*.c"))]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-O2", INCLUDE]

PLUGIN = r"""
#include <rubato/log.h>
struct bits { unsigned few : 3; };
static inline void shared_site(int level, const char *format, int n)
{
    rubato_log(level, format, n);
}
static inline void shared_span(const char *name)
{
    rubato_span_begin(name);
    rubato_span_end();
}
static void wrapper(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    rubato_vlog(RUBATO_LOG_INFO, format, arguments);
    va_end(arguments);
}
#ifdef __cplusplus
extern "C"
#endif
void plug(void)
{
    struct bits bits = { 5 };
    rubato_log(1, "none\n");
    rubato_log(1, "%d %.1f\n", bits.few, 1.5f);
    shared_site(1, "one %d\n", 1);
    shared_site(2, "two %x\n", 255);
    wrapper("%s\n", "listed");
    shared_span("first");
    shared_span("second");
    shared_span(0);
    rubato_counter("few", bits.few);
    if (rubato_spans_enabled())
        rubato_instant(bits.few ? "some" : "none");
}
"""

# It does not link the library, so dlopen brings that in too.
LOADER = r"""
#include <dlfcn.h>
int main(void)
{
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    ((int (*)(const char *))dlsym(plugin, "rubato_log_open"))("log");
    ((void (*)(void))dlsym(plugin, "plug"))();
    ((void (*)(void))dlsym(plugin, "plug"))();
    return dlclose(plugin);
}
"""

WIDTHS = r"""
#include <rubato/log.h>
int main(void)
{
    rubato_log_open("log");
    for (int i = 0; i < 2; i++) {
        rubato_log(0, "%ld %lx %zu %p %lld %s %g\n",
                   -1L, -1L, (size_t)-1, (void *)-1, -2LL, "s", .5);
        rubato_log(0, "%Lg\n", 0.25L);
    }
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "librubato-log.so"
    run("gcc", "-shared", "-fPIC", "-Wl,--no-undefined", *BUILD, "-o", path)
    return path


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang -std=c11", "g++ -std=c++11",
                                      "clang++ -std=c++17"])
def test_a_dlopened_library_logs(host, rubato, library, compiler):
    command = [*compiler.split(), *STRICT, "-x", "c++" if "++" in compiler else "c", "-"]
    host.call(*command, "-x", "none", library, "-shared", "-fPIC", "-o", "plugin.so",
              input=PLUGIN.encode())
    host.call("gcc", "-x", "c", "-", "-o", "loader", input=LOADER.encode())
    host.call("./loader")
    assert rubato("print", "log", "-e", "message", "--format", "message").stdout == \
        2 * "none\n5 1.5\none 1\ntwo ff\nlisted\n"
    assert [span["fields"]["text"] for span in rubato.events("log", "-e", "span:mark")] == \
        2 * ["first", "second", "(null)"]
    wrong = b'#include <rubato/log.h>\nvoid f(void) { rubato_log(1, "%s", 1); }'
    assert "format" in host.call(*command, "-fsyntax-only", input=wrong, check=False).stderr


@pytest.mark.parametrize("compiler, runner, bits", [
    pytest.param("gcc -m32 -idirafter /usr/include/x86_64-linux-gnu", "env", 32, id="i386"),
    pytest.param("arm-linux-gnueabihf-gcc", "qemu-arm", 32, id="armhf", marks=pytest.mark.slow),
    pytest.param("aarch64-linux-gnu-gcc", "qemu-aarch64", 64, id="arm64", marks=pytest.mark.slow)])
def test_another_machines_log_reads_here(host, rubato, compiler, runner, bits):
    if runner != "env":
        install_packages("armhf" if bits == 32 else "arm64", "qemu-user")
    host.call(*compiler.split(), "-static", *BUILD, "-x", "c", "-", input=WIDTHS.encode())
    host.call(runner, "./a.out")
    ones = 2**bits - 1
    assert rubato("print", "log", "--format", "message").stdout == \
        2 * f"-1 {ones:x} {ones} {ones:#x} -2 s 0.5\n0.25\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 instructions")
@pytest.mark.parametrize("call, flag", [
    ('rubato_log(7, "%d", g())', "log_threshold"), ('rubato_span_begin("a")', "spans_wanted"),
    ("rubato_span_end()", "spans_wanted"), ('rubato_counter("a", g())', "spans_wanted")])
def test_a_disabled_message_is_one_load_and_one_branch(host, call, flag):
    source = f"#include <rubato/log.h>\nint g(void);\nvoid f(void) {{ {call}; }}".encode()
    assembly = host.call("gcc", "-O2", INCLUDE, "-S", "-o-", "-xc", "-", input=source).stdout
    path = re.findall(r"^\t([a-z].*)", assembly.split("\tret")[0], re.MULTILINE)
    assert re.fullmatch("m[ct]j", "".join(line[0] for line in path)), path
    assert [line for line in path if "(" in line] == [f"movl\trubato_{flag}(%rip), %eax"]


def test_it_needs_libc_alone(library):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", library).stdout)
    assert [name for name in needed if not name.startswith("ld-")] == ["libc.so.6"]


def test_the_example(host, rubato, library):
    host.call("gcc", *STRICT[:2], INCLUDE, ROOT / "contrib/logging/example.c", library)
    host.call("./a.out", "/dev/null", "nowhere")
    assert rubato("print", "example.log", "--format", "message").stdout == \
        "looking at 2 files\n/dev/null has 0 bytes\n" \
        "cannot examine nowhere: No such file or directory\n"
