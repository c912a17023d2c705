# SPDX-License-Identifier: MIT
"""Profiles of Debian's own programs, beside perf: how many stacks are whole, and what they cost.

Instructions are counted as in the events suite, but from a recorder's start to its end. perf
unwinds only when the file is read, so its cost includes `perf script`.
"""
import re
import shlex
import shutil
from dataclasses import astuple, dataclass

from benchmarks.events import Lab
from harness import ROOT, build, kernel
from harness.guest import Guest, shared_folder
from harness.machine import Machine
from harness.native import Rubato
from harness.process import install_packages, progress
from harness.table import Table, Targets

RATE = 2000
SETUP = f"""
# Or the first stack lies at the end of memory, and perf copies less of it than on a real machine.
echo 2 >/proc/sys/kernel/randomize_va_space
cd /tmp
cat {ROOT}/consumer/model/*.c >source.c; cat {ROOT}/docs/*.md source.c >text
for copy in {{1..12}}; do cat text; done >texts
printf '#include <map>\\nint f(std::map<int, int> &m) {{ return m[1]; }}\\n' >map.cc
seq 40000 | sed 's/.*/{{"a":&,"b":"x&"}}/' >lines.json
"""
COUNT = ("with recursive n(i) as (select 1 union all select i + 1 from n where i < 120000) "
         "select count(distinct hex(i * 7919 % 10007)) from n")
PYTHON = ("python3 -c 'import json; "
          "[json.loads(json.dumps(list(map(str, range(999))))) for _ in range({})]'")
LONGER = "python3, for longer"
PROGRAMS = {
    "python3": PYTHON.format(400),
    "perl": "perl -ne '$n{$_}++ for /\\w+/g' /tmp/text /tmp/text /tmp/text",
    "sqlite3": f"sqlite3 :memory: '{COUNT}'",
    "xz": "xz -T1 -kf /tmp/text",
    "zstd, threads": "zstd -q -T2 -B1M -9 -kf /tmp/texts",
    "sort, threads": "sort --parallel=2 /tmp/texts",
    "jq": "jq -c '.a + 1' /tmp/lines.json",
    "clang-format, C++": "clang-format --lines=1:600 /tmp/source.c",
    "g++, C++": "g++ -O1 -S -o /dev/null /tmp/map.cc",
    "ripgrep, Rust": "rg -c '\\w+ \\w+ing\\b' /tmp/texts",
}
# Code at which a process or a thread begins. A stripped program's entry has no name.
STARTS = re.compile(r"__libc_start_main|clone3?$|_start$|_dl_start_user|start_thread")


@dataclass
class Profile:
    samples: int
    whole: int
    instructions: int
    bytes: int


def reaches_start(names):
    return any(STARTS.search(name or "") for name in names[-2:])


def cost(lab, script):
    return lab.measure(f"load run sh -c {shlex.quote(script)}")[0].instructions


def user_stack(event):
    return [frame for frame in event.get("stack", ()) if frame["user"]]


def rubato(lab, command):
    shutil.rmtree(lab.guest.dir / "trace", ignore_errors=True)
    instructions = cost(lab, f"rubato record -e mark --only-command --profile {RATE} -o /tmp/trace "
                             f"-- {command} >/dev/null")
    lab.guest.run("cp -r /tmp/trace .; rm -r /tmp/trace")
    samples = [event for event in Rubato(lab.host).events("trace", "-e", "sample")
               if user_stack(event)]
    whole = sum(not event["stack_cut"] and reaches_start(
        [frame["symbol"] if "ld-linux" not in (frame["object"] or "") else "_start"
         for frame in user_stack(event)]) for event in samples)
    size = sum(path.stat().st_size for path in (lab.guest.dir / "trace").rglob("*")
               if path.is_file())
    return Profile(len(samples), whole, instructions, size)


def perf_stacks(text):
    """Each sample's user frames, as (address, symbol, file)."""
    frames = (re.findall(r"^\s+([0-9a-f]{1,12}) (.*) \((.*)\)$", sample, re.MULTILINE)
              for sample in text.split("\n\n"))
    return [stack for stack in frames if stack]


def perf(lab, command, method):
    instructions = cost(lab, f"""
        perf record -q -N --no-buildid --no-bpf-event -e cpu-clock -F {RATE} \\
            --call-graph {method} -o /tmp/perf.data -- {command} >/dev/null
        perf script -i /tmp/perf.data --no-inline --max-stack 512 -F comm,ip,sym,dso \\
            >/tmp/perf.txt""")
    lab.guest.run("mv /tmp/perf.txt .")
    size = int(lab.guest.run("stat -c %s /tmp/perf.data; rm /tmp/perf.data").stdout)
    stacks = perf_stacks((lab.guest.dir / "perf.txt").read_text(errors="replace"))
    whole = sum(reaches_start([name if "ld-linux" not in file else "_start"
                               for _, name, file in stack]) for stack in stacks)
    return Profile(len(stacks), whole, instructions, size)


PROFILERS = {
    "Rubato": rubato,
    "perf, dwarf": lambda lab, command: perf(lab, command, "dwarf"),
    "perf -g": lambda lab, command: perf(lab, command, "fp"),
}


def profile_all(lab, profilers):
    profiles = {}
    for program, command in (PROGRAMS | {LONGER: PYTHON.format(2000)}).items():
        progress(program)
        lab.guest.run(f"{command} >/dev/null", timeout=600)
        untraced = cost(lab, f"{command} >/dev/null")
        for name in profilers:
            profile = profiles[program, name] = PROFILERS[name](lab, command)
            profile.instructions -= untraced
    return profiles


def memory_under_a_build(guest):
    """The recorder's own resident memory in MiB, after each round. Its rings are left out."""
    guest.insmod("rubato")
    output = guest.run(f"""
        rubato record -e default --profile 499 --stacks span:offcpu -o /tmp/trace & recorder=$!
        for round in 1 2 3 4; do
            ls {ROOT}/consumer/base/*.c | xargs -P4 -n1 gcc -I{ROOT} -I{build.PLAIN.path} \\
                -D_GNU_SOURCE -w -O1 -c -o /dev/null
            grep RssAnon /proc/$recorder/status
        done
        kill $recorder; wait""", timeout=3000).stdout
    return [int(size) / 1024 for size in re.findall(r"RssAnon:\s+(\d+)", output)]


MEASURES = {
    "Stacks that reach the start, %": lambda each: 100 * each.whole / each.samples,
    "Instructions added for each sample": lambda each: each.instructions // each.samples,
    "Bytes for each sample": lambda each: each.bytes // each.samples,
}


def sum_of(profiles, name):
    return Profile(*map(sum, zip(*(astuple(profiles[program, name]) for program in PROGRAMS))))


def further(profiles, name):
    """What a longer run adds, which leaves out starting and the reading of symbols."""
    longer, shorter = profiles[LONGER, name], profiles["python3", name]
    return Profile(*(a - b for a, b in zip(astuple(longer), astuple(shorter))))


def targets(profiles, memory):
    table = Targets()
    whole, instructions, size = MEASURES.values()
    ours, theirs = sum_of(profiles, "Rubato"), sum_of(profiles, "perf, dwarf")
    for program in PROGRAMS:
        table.at_least(f"{program}: stacks that reach the start, %",
                       whole(profiles[program, "Rubato"]),
                       max(99.0, whole(profiles[program, "perf, dwarf"])), "99, and perf's")
    table.at_most("Instructions for a sample", instructions(ours), instructions(theirs) // 3,
                  "1/3 of perf")
    table.at_most("Instructions for a further sample", instructions(further(profiles, "Rubato")),
                  instructions(further(profiles, "perf, dwarf")) // 3, "1/3 of perf")
    table.at_most("Bytes for a sample", size(ours), size(theirs) // 50, "1/50 of perf")
    table.at_most("Memory under a build, MiB", max(memory), 64)
    table.at_most("Its growth after the second round, MiB", memory[-1] - memory[1], 2)
    return table


def run(options):
    install_packages("stack-peers")
    names = {"rubato", "load"}
    build.PLAIN.make(names)
    build.modules(kernel.get(options.kernel), names)
    profilers = ["Rubato"] if options.quick else list(PROFILERS)
    machine = Machine(kernel=options.kernel, cpus=1, memory=2048, icount=True)
    with shared_folder() as share, Guest(machine, share) as guest:
        guest.run(SETUP, timeout=600)
        guest.insmod("rubato")
        profiles = profile_all(Lab(guest), profilers)
    for title, measure in MEASURES.items():
        table = Table(title, "", *profilers)
        for program in PROGRAMS:
            table.add(program, *(measure(profiles[program, name]) for name in profilers))
        table.add("All", *(measure(sum_of(profiles, name)) for name in profilers))
        table.add("Further samples of python3",
                  *(measure(further(profiles, name)) for name in profilers))
        yield table
    if not options.quick:
        machine = Machine(kernel=options.kernel, memory=2048)
        with shared_folder() as share, Guest(machine, share) as guest:
            memory = memory_under_a_build(guest)
        yield targets(profiles, memory)
