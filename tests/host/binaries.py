# SPDX-License-Identifier: MIT
"""Programs to name, what binutils says of them, and traces of samples in them."""
import re
import struct

from host.scene import SAMPLE, USER_STACK, event
from host.traces import Traces, Ring, running

PID, BASE = 7, 0x550000000000
FRAMES, SHARED_STACK = 6, 20
SAMPLE_CLASS = {"id": SAMPLE, "name": "rubato:sample", "fields": [["ip", "u64", "hex"]]}
SOURCE = """\
volatile int sink;
int puts(const char *);
static inline __attribute__((always_inline)) void leaf(int n)
{
    sink = n * 77;
}
static inline __attribute__((always_inline)) void twig(int n)
{
    leaf(n + 1);
}
static void first_hidden(int n), second_hidden(int n);
void exported(int n) { first_hidden(n); second_hidden(n); sink++; }
__attribute__((noinline)) static void first_hidden(int n)
{
    twig(n);
}
__attribute__((noinline)) static void second_hidden(int n) { while (n--) puts("x"); }
int main(int count, char **words) { exported(count); return 0; }
"""


class Program:
    """What an unstripped file says, which stays true of it once it is stripped."""

    def __init__(self, host, name="app", flags="", source=SOURCE, suffix="c", compiler="cc"):
        self.host, self.path = host, host.dir / name
        (host.dir / f"{name}.{suffix}").write_text(source)
        host.run(f"{compiler} -g -O1 -w {name}.{suffix} -o {name} {flags}")
        headers = host.run(f"readelf -lnW {name}").stdout
        self.offset, self.address, self.size = (int(each, 16) for each in re.search(
            r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", headers).groups())
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", headers))
        self.thumb_bit = int("EXIDX" in headers)
        self.functions = {
            name: range(self.at(start), self.at(start) + int(size or "1", 16))
            for start, size, name in re.findall(r"^(\w+) (?:(\w+) )?[tTW] (\S+)$",
                                                host.run(f"nm -S {name}").stdout, re.M)}

    def at(self, address):
        return (int(address, 16) & ~self.thumb_bit) - self.address + self.offset

    def stored(self, offsets, *place):
        return self.host.call("name_offsets", self.path, *place,
                              input=b"".join(b"%x\n" % each for each in offsets)).stdout

    def found(self, offsets, *place):
        """Each stored range with its name, or None."""
        return {range(int(start, 16), int(start, 16) + int(size, 16)): name or None
                for start, size, name in re.findall(r"^(?:symbol|range) (\w+) (\w+) ?(.*)$",
                                                    self.stored(offsets, *place), re.M)}

    def name(self, function, *place):
        return next(iter(self.found([self.functions[function][-1]], *place).values()), None)

    def trace(self, offsets, name="trace"):
        """A sample at each offset, recorded with the file as it is now."""
        start = self.offset & ~0xfff
        size = (self.offset + self.size + 0xfff & ~0xfff) - start
        symbols = (f"{self.stored(offsets)}file 0 {self.path}\nidentity 0 {self.build_id}\n"
                   f"mapping {PID:x} 0 {BASE + start:x} {size:x} {start:x}\n")
        return write_samples(self.host, name, [[BASE + each] for each in offsets], symbols)


def frames(caller, *addresses):
    return event(1000, FRAMES, f"IH{len(addresses)}Q", caller, len(addresses), *addresses)


def sample(kernel=0, user=0, end=0):
    """Its stacks are numbers of the frames before it."""
    return [event(1000, SAMPLE, "Q", 0), event(1000, SHARED_STACK, "IIiB", kernel, user, PID, end)]


def go_source(names, magic=0xfffffff1):
    """Assembly for functions of 16 bytes, with the table that Go's linker would write of them."""
    numbers = range(len(names))
    return "\n".join([
        ".text", "text:", f".fill {16 * len(names)}, 1, 0x90", '.section .gopclntab, "a"',
        f"head: .long {magic}; .byte 0, 0, 1, 8",
        f".quad {len(names)}, 0, text, names - head, list - head, 0, 0, list - head",
        "names:", *(f'name{each}: .asciz "{names[each]}"' for each in numbers),
        "list:", *(f".long {16 * each}, about{each} - list" for each in numbers),
        f".long {16 * len(names)}",
        *(f"about{each}: .long {16 * each}, name{each} - names" for each in numbers), ""])


def write_samples(host, name, stacks, symbols):
    records = [each for time, stack in enumerate(stacks, 1000) for each in (
        event(time, SAMPLE, "Q", stack[0]),
        event(time, USER_STACK, f"H{len(stack)}Q", len(stack), *stack))]
    folder = Traces(host).write(name, Ring().stream([*running(1000), *records]),
                                classes=[SAMPLE_CLASS])
    host.run("rm -r .template")  # which make_trace has left
    (folder / "rubato/symbols").write_text(symbols)
    return folder


def write_named(host, names):
    """A trace with a sample in a function of each name."""
    stacks = [[BASE + 16 * each] for each in range(len(names))]
    return write_samples(host, "trace", stacks, "".join([
        "rubato-symbols 1\nfile 1 /bin/app\n",
        *(f"symbol {16 * number:x} 10 {name}\n" for number, name in enumerate(names)),
        f"mapping {PID:x} 0 {BASE:x} 100000 0\n"]))


def write_crowded(path, count):
    """An ELF file with that many functions of 16 bytes from the offset 0x1000 on, out of order.

    The one at 0x1000 + 16 * N is called by the last digit of N.
    """
    strings = b"\0" + b"".join(b"f%d\0" % digit for digit in range(10))
    code, entry = 16 * count, struct.Struct("<IBBHQQ").pack
    table = b"".join(entry(1 + 3 * (number % 10), 2, 0, 1, 0x1000 + 16 * number, 16)
                     for number in (each * 1_000_003 % count for each in range(count)))
    at = 0x1000 + code
    sections = [(0, 0, 0, 0, 0, 0), (1, 6, 0x1000, 0x1000, code, 0), (2, 0, 0, at, len(table), 3),
                (3, 0, 0, at + len(table), len(strings), 0)]
    with open(path, "wb") as file:
        file.write(struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 120, 0, 64,
                               56, 1, 64, len(sections), 3))
        file.write(struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, at, at, 0x1000))
        file.writelines(struct.pack("<IIQQQQIIQQ", 0, *each, 0, 1, 0) for each in sections)
        file.seek(at)
        file.write(table + strings)
