# SPDX-License-Identifier: MIT
"""Writes trace-cmd's files for any machine, and compares what Rubato and trace-cmd read of one."""
import re
import struct
import zlib
from collections import Counter, defaultdict

PAGE = 4096
HARDIRQ, SOFTIRQ = 0x08, 0x10
NEW_STATES, OLD_STATES = "SDTtXZPI", "SDTtZXxKWPN"
CODES = {"char": "b", "short": "h", "int": "i", "pid_t": "i", "unsigned int": "I", "u16": "H",
         "u32": "I", "u64": "Q", "long": "l", "unsigned long": "L", "const char *": "L",
         "void *": "L", "size_t": "L", "umode_t": "H"}
COMMON = ["u16 common_type", "char common_flags", "char common_preempt_count", "int common_pid"]


def switch_format(states):
    flags = ", ".join(f'{{ {1 << bit}, "{letter}" }}' for bit, letter in enumerate(states))
    return f'"%s", __print_flags(REC->prev_state, "|", {flags})'


def events_of(old):
    number = "int nr" if old else "int __syscall_nr"
    return {
        "ftrace:print": (["unsigned long ip", "char buf[]"], '"%ps: %s", REC->ip, REC->buf'),
        "ftrace:bprint": (["unsigned long ip", "const char * fmt", "u32 buf[]"], '""'),
        "ftrace:bputs": (["unsigned long ip", "const char * str"], '""'),
        "ftrace:kernel_stack": (["int size", "unsigned long caller[]"], '""'),
        "sched:sched_switch": (
            ["char prev_comm[16]", "pid_t prev_pid", "int prev_prio", "long prev_state",
             "char next_comm[16]", "pid_t next_pid", "int next_prio"],
            switch_format(OLD_STATES if old else NEW_STATES)),
        "sched:sched_waking": (["char comm[16]", "pid_t pid", "int prio", *["int success"] * old,
                                "int target_cpu"], '""'),
        "sched:sched_process_exec": (["__data_loc char[] filename", "pid_t pid", "pid_t old_pid"],
                                     '""'),
        "task:task_newtask": (["pid_t pid", "char comm[16]", "unsigned long clone_flags"], '""'),
        "power:cpu_frequency": (["u32 state", "u32 cpu_id"], '""'),
        "raw_syscalls:sys_enter": (["long id", "unsigned long args[6]"], '""'),
        "syscalls:sys_enter_openat": ([number, "=int dfd", "const char * filename", "=int flags",
                                       "=umode_t mode"], '""'),
        "syscalls:sys_exit_openat": ([number, "long ret"], '""'),
        "test:number": (["u64 number"], '"%llu", REC->number'),
        "test:mixed": (["short small", "long wide", "u16 pair[2]", "__data_loc u32[] list",
                        "__data_loc char[] name", "void * where"], '"%pS", REC->where'),
    }


class Dat:
    """Events are added to each CPU in time order."""

    def __init__(self, order="<", word=8, cpus=2, old=False):
        self.order, self.word, self.cpus, self.events = order, word, cpus, events_of(old)
        self.pages = defaultdict(list)
        self.comms, self.strings, self.symbols, self.options = {}, {}, {}, []
        self.counts, self.overruns, self._lost = Counter(), Counter(), {}

    def pack(self, codes, *values):
        long = {"l": "i", "L": "I"} if self.word == 4 else {"l": "q", "L": "Q"}
        return struct.pack(self.order + codes.translate(str.maketrans(long)), *values)

    def _fields(self, event):
        """Each as (declaration, name, code, count, offset, size). '=' stores a type as a long."""
        offset = 0
        for declaration in COMMON + self.events[event][0]:
            kind, name, count = re.fullmatch(r"(.*) (\w+)(?:\[(\d*)\])?", declaration).groups()
            element = re.sub(r"^=|__data_loc |\[\]", "", kind)
            code = "L" if kind[0] == "=" else CODES[element]
            step = 4 if "__data_loc" in kind else len(self.pack(code, 0))
            offset += -offset % step
            size = step * (1 if count is None else int(count or 0))
            yield declaration.lstrip("="), name, code, count, offset, size
            offset += size

    def _format(self, event):
        lines = [f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\t"
                 f"signed:{int(code.islower())};\n"
                 for declaration, _, code, _, offset, size in self._fields(event)]
        return (f"name: {event.split(':')[1]}\nID: {list(self.events).index(event) + 1}\nformat:\n"
                f"{''.join(lines[:4])}\n{''.join(lines[4:])}\nprint fmt: {self.events[event][1]}\n")

    def _bytes(self, code, value):
        if isinstance(value, (str, bytes)):
            return value.encode() + b"\0" if isinstance(value, str) else value
        values = value if isinstance(value, list) else [value]
        return self.pack(code * len(values), *values)

    def _record(self, event, values):
        fields = list(self._fields(event))
        record = bytearray(fields[-1][4] + fields[-1][5])
        for declaration, name, code, _, offset, size in fields:
            data = self._bytes(code, values.get(name, 0))
            if "__data_loc" in declaration:
                data, record = self.pack("I", len(data) << 16 | len(record)), record + data
            record[offset:offset + min(len(data), size or len(data))] = data[:size or None]
        return bytes(record + bytes(-len(record) % 4))

    def _word(self, kind, delta):
        return self.pack("I", kind | delta << 5 if self.order == "<" else kind << 27 | delta)

    def add(self, cpu, time, event, tid, context=0, instance="", **values):
        record = self._record(event, {"common_type": list(self.events).index(event) + 1,
                                      "common_flags": context, "common_pid": tid, **values})
        pages, lost = self.pages[instance, cpu], self._lost.pop((instance, cpu), 0)
        if lost != 0 or not pages or len(pages[-1]["data"]) + len(record) > PAGE - 48:
            pages.append({"start": time, "time": time, "data": b"", "lost": lost})
        page, delta = pages[-1], time - pages[-1]["time"]
        if delta >> 27:
            page["data"] += self._word(30, delta & (1 << 27) - 1) + self.pack("I", delta >> 27)
            delta = 0
        if len(record) > 112:
            page["data"] += self._word(0, delta) + self.pack("I", len(record) + 4) + record
        else:
            page["data"] += self._word(len(record) // 4, delta) + record
        page["time"] = time
        self.counts[instance, cpu] += 1

    def lose(self, cpu, count, counted=True):
        """Before the CPU's next event."""
        self._lost["", cpu] = count if counted else None
        self.overruns["", cpu] += count

    def _page(self, page):
        flags = {0: 0, None: 1 << 31}.get(page["lost"], 3 << 30)
        data = self.pack("QL", page["start"], len(page["data"]) | flags) + page["data"]
        return (data + self.pack("L", page["lost"] or 0)).ljust(PAGE, b"\0")

    def _sized(self, code, text):
        return self.pack(code, len(text)) + text.encode()

    def _group(self, group):
        events = [event for event in self.events if event.startswith(group + ":")]
        return self.pack("I", len(events)) + b"".join(
            self._sized("Q", self._format(event)) for event in events)

    def _parts(self):
        header = ("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                  f"\tfield: local_t commit;\toffset:8;\tsize:{self.word};\tsigned:1;\n"
                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                  f"\tfield: char data;\toffset:{8 + self.word};\tsize:4080;\tsigned:1;\n")
        groups = sorted({event.split(":")[0] for event in self.events} - {"ftrace"})
        return [
            b"header_page\0" + self._sized("Q", header) + b"header_event\0" + self._sized("Q", " "),
            self._group("ftrace"),
            self.pack("I", len(groups)) + b"".join(
                group.encode() + b"\0" + self._group(group) for group in groups),
            self._sized("I", "".join(f"{at:x} t {name}\n" for at, name in self.symbols.items())),
            self._sized("I", "".join(f'{at:#x} : "{text}"\n' for at, text in self.strings.items())),
            self._sized("Q", "".join(f"{tid} {comm}\n" for tid, comm in self.comms.items()))]

    def _option(self, number, data):
        data = self._bytes("", data)
        return self.pack("HI", number, len(data)) + data

    def _options(self, instances, stats):
        options = list(self.options)
        for instance in instances if stats else []:
            options += [(2, f"\nBuffer: {instance}\n\n")] * bool(instance)
            options += [(2, f"CPU: {cpu}\nentries: 0\noverrun: {self.overruns[instance, cpu]}\n"
                            f"read events: {self.counts[instance, cpu]}\n")
                        for cpu in range(self.cpus)]
        return b"".join(self._option(*option) for option in options)

    def _data(self, instance, cpu):
        return b"".join(map(self._page, self.pages[instance, cpu]))

    def _version6(self, start, instances, options):
        def head(offsets):
            return (start + b"".join(self._parts()) + self.pack("I", self.cpus) + b"options  \0"
                    + options + b"".join(self._option(3, self.pack("Q", at) + name.encode() + b"\0")
                                         for name, at in zip(instances[1:], offsets)) + b"\0\0")
        body, offsets, base = b"", [], len(head([0] * len(instances)))
        for instance in instances:
            offsets.append(base + len(body))
            table, data = b"flyrecord\0", bytes(-(offsets[-1] + 10 + 16 * self.cpus) % PAGE)
            for cpu in range(self.cpus):
                pages = self._data(instance, cpu)
                table += self.pack("QQ", offsets[-1] + 10 + 16 * self.cpus + len(data), len(pages))
                data += pages
            body += table + data
        return head(offsets[1:]) + body

    def _version7(self, start, instances, options, compress):
        def block(data):
            packed = zlib.compress(data)
            return self.pack("II", len(packed), len(data)) + packed

        def section(number, data, flags=0):
            return self.pack("HHIQ", number, flags, 0, len(data)) + data

        def link(options):
            """The last eight bytes before it, or those of the first header, point to it."""
            file[links[-1]:links[-1] + 8] = self.pack("Q", len(file))
            file.extend(section(0, options + self._option(0, bytes(8))))
            links.append(len(file) - 8)

        file = bytearray(start + (b"zlib\0" if compress else b"none\0") + b"1\0" + bytes(8))
        links = [len(file) - 8]
        for number, part in enumerate(self._parts(), 16):
            options += self._option(number, self.pack("Q", len(file)))
            file += section(number, block(part) if compress else part, compress)
        link(options + self._option(8, self.pack("I", self.cpus)))
        for instance in instances:
            at, data, table = len(file), b"", []
            for cpu in filter(lambda cpu: self.pages[instance, cpu], range(self.cpus)):
                data += bytes(-(at + 16 + len(data)) % PAGE)
                pages = self._data(instance, cpu)
                if compress:
                    chunks = [pages[at:at + 2 * PAGE] for at in range(0, len(pages), 2 * PAGE)]
                    pages = self.pack("I", len(chunks)) + b"".join(map(block, chunks))
                table.append(self.pack("IQQ", cpu, at + 16 + len(data), len(pages)))
                data += pages
            file += section(3, data, compress)
            link(self._option(3, self.pack("Q", at) + instance.encode() + b"\0local\0"
                              + self.pack("II", PAGE, len(table)) + b"".join(table)))
        return bytes(file)

    def file(self, version=6, compress=False, stats=True):
        instances = sorted({""} | {instance for instance, _ in self.pages})
        start = (f"\027\010Dtracing{version}\0".encode() + bytes([self.order == ">", self.word])
                 + self.pack("I", PAGE))
        options = self._options(instances, stats)
        if version == 6:
            return self._version6(start, instances, options)
        return self._version7(start, instances, options, compress)


LINE = re.compile(r"^.*?-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+): *(.*)$", re.MULTILINE)
STACKS = ("kernel_stack", "user_stack")
# Rubato's classes have no place for these, or hold them in another form.
UNCOMPARED = {"__syscall_nr", "nr", "success", "group_dead", "cmd", "ioprio", "prev_state", "fmt",
              "str"}


def same_value(ours, theirs):
    """None where trace-cmd shows a name or a list in place of a number."""
    if isinstance(ours, str):
        return ours == theirs
    if not isinstance(ours, int) or not re.fullmatch(r"-?\d+|(0x)?[0-9a-f]+", theirs):
        return None
    # It shows some numbers in hexadecimal with no prefix, and a syscall's int as a whole register.
    numbers = [int(theirs, 16), *([int(theirs)] if theirs.lstrip("-").isdigit() else [])]
    return any((ours - number) % (1 << bits) == 0 and ours < 1 << bits
               for number in numbers for bits in (32, 64))


def compare_fields(event, text):
    """Returns how many it could compare."""
    theirs = dict(re.findall(r"(\w+)=(.*?)(?= \w+=|$)", text))
    if event["event"] in ("ftrace:print", "ftrace:bprint", "ftrace:bputs"):
        theirs = {"buf": text.split("buf=", 1)[1]} if event["event"] == "ftrace:print" else {}
    verdicts = []
    for name in theirs.keys() - UNCOMPARED:
        ours = event["fields"][name]
        is_path = event["event"].startswith("syscalls:") and not isinstance(ours, int)
        verdicts.append(None if is_path else same_value(ours, theirs[name]))
        assert verdicts[-1] is not False, (name, event, text)
    return verdicts.count(True)


def agree_with_trace_cmd(host, rubato, path):
    """Every event's time, CPU, thread, name and fields. Returns Rubato's events."""
    report = host.call("trace-cmd", "report", "-N", "-R", "-t", "--nodate", "-i", path).stdout
    theirs = sorted(((int(seconds + fraction), int(cpu), name, int(tid), text)
                     for tid, cpu, seconds, fraction, name, text in LINE.findall(report)
                     if name not in STACKS), key=lambda each: each[:3])
    events = [event for event in rubato.events(path) if not event["event"].startswith("rubato:")]
    ours = sorted((((each["time"], each["cpu"], each["event"].split(":")[1], each["tid"]), each)
                   for each in events if not each["event"].endswith(STACKS)),
                  key=lambda each: each[0][:3])
    assert [key for key, _ in ours] == [each[:4] for each in theirs]
    assert sum(compare_fields(event, line[4]) for (_, event), line in zip(ours, theirs)) > 0
    assert all(event["error_ns"] is None for event in events)
    return events
