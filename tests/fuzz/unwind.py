# SPDX-License-Identifier: MIT
import shutil
import struct

from host.binaries import Program

SMALL = "-g0 -shared -fPIC -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=4096"
STACK, JIT, TRAMPOLINE = 0x70000000, 0x10010, 0x11000
STACK_POINTERS = {62: 7, 3: 4, 183: 31, 40: 13}


def function(name, *directives):
    return "\n".join([f".type {name}, @function", f"{name}:", ".cfi_startproc", *directives,
                      "nop; nop; nop; ret", ".cfi_endproc", ""])


def expression(*operations):
    """The frame's base is the stack pointer plus 8, put through the operations."""
    return f".cfi_escape 0x0f, {len(operations) + 2}, 0x77, 8, {', '.join(map(str, operations))}"


RULES = "".join([
    function("signal", ".cfi_signal_frame", ".cfi_escape 0x10, 16, 2, 0x77, 16"),
    function("computed", expression(0x06, 0x33, 0x24, 0x08, 15, 0x1a, 0x3b, 0x2a, 0x23, 8)),
    function("moved", ".cfi_register 16, 3", ".cfi_val_offset 7, 8", ".cfi_remember_state"),
    function("outermost", ".cfi_undefined 16")])
# A rule for register 100,000,000, which libdw would make room for.
GREEDY = function("greedy", ".cfi_escape 0x07, 0x80, 0xc2, 0xd7, 0x2f")


def with_task(app, data=None):
    """Its stack holds frame pointers, and returns to each function and to each kind of code."""
    data = data or app.path.read_bytes()
    machine = struct.unpack_from("<H", data, 18)[0]
    first = min(each[0] for each in app.functions.values())
    code = [*(each[-1] for each in app.functions.values()), JIT, TRAMPOLINE]
    word = "Q" if data[4] == 2 else "I"
    count = 512 // struct.calcsize(word)
    words = [code[each // 2 % len(code)] if each % 2 else STACK + 512 // count * (each + 2)
             for each in range(count)]
    registers = [STACK + 16] * 32
    registers[STACK_POINTERS[machine]], registers[14], registers[30] = STACK + 8, code[0], code[0]
    return struct.pack(f"<20xH10xQ32QQ16xQ16x4Q{count}{word}", machine, first, *registers, STACK,
                       STACK + 256, STACK + 64, code[0], STACK + 128, code[0], *words) + data


def assemble(host, source):
    app = Program(host, flags=SMALL, source=source, suffix="s")
    host.run("strip -g app")
    return app


def seeds(host):
    compilers = [("cc", ""), ("cc", "-m32"), ("aarch64-linux-gnu-gcc", ""),
                 ("arm-linux-gnueabihf-gcc", "")]
    for compiler, flags in compilers:
        if shutil.which(compiler):
            app = Program(host, flags=f"{SMALL} {flags} -funwind-tables", compiler=compiler)
            yield with_task(app)
    yield with_task(assemble(host, RULES))
    # Each operation of DWARF's, for libdw's parser, which was written for other sections.
    for first in range(0, 256, 64):
        yield with_task(assemble(host, "".join(
            function(f"f{each}", expression(each, 1, *[0x30] * 9))
            for each in range(first, first + 64))))
    # Also with an index that says that it is empty, which is then made from the entries.
    app = assemble(host, GREEDY)
    yield with_task(app)
    data = app.path.read_bytes()
    count = data.index(b"\x01\x1b\x03\x3b") + 8
    yield with_task(app, data[:count] + bytes(4) + data[count + 4:])
