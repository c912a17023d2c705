# SPDX-License-Identifier: MIT
"""Compares `print --format strace` with what strace itself made of the same run.

Values are parsed into trees, so that only the notation may differ: the order of flags, or 8*1024
for 8192. Rubato may show an address where strace shows what lies there only as UNREAD allows.
"""
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

STRACE = "strace -f -yy -s 1024 -e abbrev=execve"

# By argument: data that a program reads or writes, its environment, and what the kernel returns.
UNREAD = {
    0: "uname sysinfo getcwd getrandom capget capset sigaltstack set_thread_area rt_sigreturn",
    1: "read write pread64 pwrite64 readv writev getdents64 fstat statfs fstatfs readlink sendto "
       "recvfrom sendmsg recvmsg epoll_wait arch_prctl prctl sigaltstack capget capset getgroups "
       "pselect6 getrusage ugetrlimit clock_gettime64 nanosleep",
    2: "execve ioctl newfstatat readlinkat getxattr lgetxattr fgetxattr fsetxattr utimensat "
       "sched_getaffinity accept4 getsockname getpeername pselect6",
    3: "wait4 clock_nanosleep setsockopt getsockopt pselect6 timerfd_settime",
    4: "statx getsockopt",
    5: "recvfrom",
}
# strace shows these without a place for each argument.
NOT_BY_PLACE = {"clone", "rt_sigreturn", "sigreturn", "restart_syscall"}
SAME = {"WSTOPPED": "WUNTRACED", "RLIM_INFINITY": "RLIM64_INFINITY", "NULL": "0",
        "SCHED_OTHER": "SCHED_NORMAL", "SNDCTL_TMR_START or TCSETS": "TCSETS",
        "BTRFS_IOC_CLONE or FICLONE": "FICLONE"}

TOKEN = re.compile(r'''\s*(?:
    (?P<descriptor>(?:\d+|AT_FDCWD)<(?:"(?:\\.|[^"])*"|->|<[^>]*>|[^>])*>(?:\(deleted\))?)
  | (?P<text>@?"(?:\\.|[^"\\])*"(?:\.\.\.)?) | (?P<open>~?[\[{(]) | (?P<close>[\]})]) | (?P<comma>,)
  | (?P<word>[^\[\]{}(),"@]+?(?:(?<=\bfd=)|(?=(?:\d+<|@?"|~?[\[{(]|[\]}),]|$)))))''', re.X)


@dataclass
class Call:
    name: str
    arguments: list
    result: str
    line: str


def parse_values(text):
    """A list of values, each a list of words, texts and (bracket, values)."""
    levels, at = [[[]]], 0
    text = re.sub(r" /\* .*? \*/", "", text)
    while at < len(text):
        token = TOKEN.match(text, at)
        at, kind = token.end(), token.lastgroup
        if kind == "open":
            levels.append([[]])
            levels[-2][-1].append((token[kind], levels[-1]))
        elif kind == "close":
            levels.pop()
        elif kind == "comma":
            levels[-1].append([])
        else:
            levels[-1][-1].append(token[kind].strip())
    return [value for value in levels[0] if value]


def parse_line(line):
    """A call, or the text of a signal's or an exit's line."""
    if line.startswith("---"):
        return " ".join(re.match(r"--- (\w+) .*?(si_code=\w+)", line).groups())
    if line.startswith("+++"):
        return line
    name, arguments, result = re.match(r"(\w+)\((.*)\) += (.*?)(?: <\d+\.\d+>)?$", line).groups()
    return Call(name, parse_values(arguments), result, line)


def read_strace(text):
    tasks, begun = defaultdict(list), {}
    for line in text.splitlines():
        tid, line = re.match(r"(\d+) +(.*)", line).groups()
        if line.endswith(" <unfinished ...>"):
            begun[tid] = line.removesuffix(" <unfinished ...>")
            continue
        if resumed := re.match(r"<\.\.\. \w+ resumed>(.*)", line):
            line = begun.pop(tid) + resumed[1].replace(" <unfinished ...>", "")
        tasks[int(tid)].append(parse_line(line))
    return tasks


def read_rubato(text):
    tasks = defaultdict(list)
    for line in text.splitlines():
        tid, line = re.match(r" *[\d.]+ \[\d+\] .{15} (?:\d+/)?(\d+) +(.*)", line).groups()
        tasks[int(tid)].append(line)
    return tasks


def plain(word):
    """Flags in any order, and numbers in any base."""
    def term(text):
        text = SAME.get(text, text)
        if real_time := re.fullmatch(r"(?:SIG)?RT_(\d+)", text):
            return str(32 + int(real_time[1]))
        if product := re.fullmatch(r"(\d+)\*1024", text):
            return str(int(product[1]) * 1024)
        if re.fullmatch(r"0x[0-9a-f]+|0[0-7]+", text):
            return str(int(text, 16 if "x" in text else 8))
        return text
    if word.startswith(('"', '@"')):
        return word.encode().decode("unicode_escape")
    # The C library widens sa_flags with its sign, and the kernel ignores that half.
    label, equals, value = word.removesuffix("|0xffffffff00000000").rpartition("=")
    if " or " not in value and " " in value:
        return label + equals + " ".join(map(term, value.split()))
    return label + equals + "|".join(sorted(map(term, value.split("|"))))


class Comparison:
    def __init__(self):
        self.calls, self.notices, self.descriptors = Counter(), Counter(), Counter()
        self.differences, self.missed = [], []

    def same_descriptor(self, ours, theirs):
        number, _, name = theirs.removesuffix("(deleted)").partition("<")
        our_number, _, our_name = ours.partition("<")
        name, our_name = name[:-1], our_name[:-1]
        self.descriptors["named" if our_name else "unnamed"] += 1
        if number != our_number or not our_name or not name:
            return number == our_number
        if our_name.startswith("/"):
            # strace has the path that links lead to, and a device's numbers.
            name = re.sub(r"^/proc/\d+/", "/proc/self/", name.partition("<")[0])
            return name in (our_name, os.path.realpath(our_name)) or (
                our_name.startswith("/proc/") and name.endswith(os.path.basename(our_name)))
        kind, _, ends = our_name.partition(":")
        their_kind, _, their_ends = name.partition(":")
        if kind == "UNIX":
            return their_kind.startswith(kind)
        # It shows an inode for a socket that the kernel does not list.
        if kind in ("TCP", "UDP"):
            return their_kind.startswith(kind) and (
                not ends or ends == their_ends or their_ends.strip("[]").isdigit())
        return kind in name

    def same_part(self, ours, theirs):
        if isinstance(ours, str) and isinstance(theirs, str):
            if any(re.match(r"(\d+|AT_FDCWD)<", part) for part in (ours, theirs)):
                return self.same_descriptor(ours, theirs)
            return plain(ours) == plain(theirs)
        if isinstance(ours, str) or isinstance(theirs, str) or ours[0] != theirs[0]:
            return False
        if ours[0] == "{":
            return self.same_struct(ours[1], theirs[1])
        ours, theirs = ours[1], theirs[1]
        if ours[-1] == ["..."]:
            ours, theirs = ours[:-1], theirs[:len(ours) - 1]
        return len(ours) == len(theirs) and all(map(self.same_value, ours, theirs))

    def same_struct(self, ours, theirs):
        """Either may leave out members, but not the first."""
        def by_label(members):
            return {str(member[0]).partition("=")[0]: member for member in members}
        ours, theirs = by_label(ours), by_label(theirs)
        return next(iter(theirs)) in ours and all(
            self.same_value(ours[label], theirs[label]) for label in ours.keys() & theirs.keys())

    def same_value(self, ours, theirs):
        # "{...} => {...}" also has what the kernel wrote back.
        theirs = theirs[:theirs.index("=>")] if "=>" in theirs else theirs
        return len(ours) == len(theirs) and all(map(self.same_part, ours, theirs))

    def same_arguments(self, ours, theirs):
        if theirs.name == "clone":
            flags = next(value[0] for value in theirs.arguments if value[0].startswith("flags="))
            return plain("flags=" + ours.arguments[0][0]) == plain(flags)
        if theirs.name in NOT_BY_PLACE:
            return True
        # These take as many as their request needs.
        if len(ours.arguments) != len(theirs.arguments) and theirs.name not in ("ioctl", "prctl"):
            return False
        for place, (our, their) in enumerate(zip(ours.arguments, theirs.arguments)):
            if self.same_value(our, their):
                continue
            if not re.fullmatch(r"0x[0-9a-f]{5,}", str(our[0])) or len(our) > 1:
                return False
            if theirs.name not in UNREAD[place].split():
                self.missed.append((place, ours.line))
        return True

    def same_result(self, ours, theirs):
        # What follows the number explains it, and strace knows more of that.
        if theirs.startswith("-1 "):
            return ours == theirs
        if theirs.startswith("?"):
            # A bare one: the thread was killed in the call.
            return ours.split()[:2] == theirs.split()[:2] or theirs == ours[0]
        return self.same_part(ours.split(" (")[0], theirs.split(" (")[0])

    def compare_task(self, ours, theirs):
        assert len(ours) == len(theirs), (ours[-3:], theirs[-3:])
        for our, their in zip(map(parse_line, ours), theirs):
            if isinstance(their, str) or isinstance(our, str):
                self.notices[str(their).split()[0]] += 1
                if our != their:
                    self.differences.append((str(our), str(their)))
                continue
            self.calls[their.name] += 1
            if not (our.name == their.name and self.same_arguments(our, their)
                    and self.same_result(our.result, their.result)):
                self.differences.append((our.line, their.line))


def compare(rubato_text, strace_text):
    comparison = Comparison()
    ours, theirs = read_rubato(rubato_text), read_strace(strace_text)
    first = ours[next(iter(theirs))]
    # Until its exec, the first task is strace's own.
    del first[:next(i for i, line in enumerate(first) if line.startswith("execve("))]
    for tid, lines in theirs.items():
        comparison.compare_task(ours[tid], lines)
    return comparison
