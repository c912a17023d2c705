# SPDX-License-Identifier: MIT
"""What each form of filter and trigger costs a flight recorder, in instructions.

--load chooses rows by a part of their name, with | between several.
"""
from dataclasses import dataclass

from benchmarks.events import SWITCH, SYSCALL, Load, open_lab
from harness import HarnessError
from harness.table import Table, Targets

ROUNDS = 10_000


def rounds_of(kind, *events, file=""):
    return Load(kind, f"load {kind} {ROUNDS} {file}", ROUNDS * len(events), others=events)


PREAD = rounds_of("read", "sys_enter_pread64", "sys_exit_pread64")
STAT = rounds_of("stat", "sys_enter_newfstatat", file="/tmp/some/folder/and-a-file.txt")
WAKING = rounds_of("switch", "sched_waking", "sched_waking")
PACKET = rounds_of("udp", "net_dev_queue")
ALLOCATION = rounds_of("gather", "kmalloc")
PING_PONG = rounds_of("switch")
MARKS = Load("marks", f"""load run bash -c 'for ((i = 0; i < {ROUNDS // 10}; i++)); do
    printf "\\2step"; printf "\\3step"; done >/dev/rubato'""")
SET_UP = """modprobe null_blk irqmode=0
    mkdir -p /tmp/some/folder; touch /tmp/some/folder/and-a-file.txt"""

# Each rejects every event of its load: Rubato's options, and ftrace's commands.
BESIDE_FTRACE = [
    ("Scheduler, by a field", SWITCH, "--where 'next_prio < 50 || prio < 50'",
     "echo 'next_prio < 50' >events/sched/sched_switch/filter;"
     "echo 'prio < 50' >events/sched/sched_waking/filter"),
    ("Syscalls, by pid", SYSCALL, "--pid 1", "echo 'common_pid == 1' >events/raw_syscalls/filter"),
    ("Syscalls, by name of task", SYSCALL, "--comm none",
     "echo 'comm == \"none\"' >events/raw_syscalls/filter"),
]

# Each holds for every event of its load, and is measured negated too.
FILTERS = [
    ("pread, a number", PREAD, "count > 8 || ret > 8"),
    ("pread, three numbers", PREAD, "fd > 2 && count > 8 && pos >= 0 || ret > 8"),
    ("pread, the task's name", PREAD, "comm ~ 'lo*d'"),
    ("pread, the cgroup", PREAD, "cgroup != '/system.slice/*'"),
    ("stat, a whole path", STAT, "filename == /tmp/some/folder/and-a-file.txt"),
    ("stat, a path's end", STAT, "filename ~ '*.txt'"),
    ("stat, a path's middle", STAT, "filename ~ '*/folder/*'"),
    ("stat, a number after the path", STAT, "statbuf != 0"),
    ("sched_waking, the woken task's name", WAKING, "comm == load"),
    ("net_dev_queue, a string", PACKET, "name == lo"),
    ("kmalloc, a number", ALLOCATION, "bytes_req > 0"),
]


@dataclass(frozen=True)
class Span:
    kind: str
    load: Load
    field: str  # a test that holds for the load


SPANS = [
    Span("wakeup", PING_PONG, "prio > 100"),
    Span("runnable", PING_PONG, "next_prio > 100"),
    Span("blocked", PING_PONG, "prev_prio > 100"),
    Span("offcpu", PING_PONG, "prev_prio > 100"),
    Span("syscall", PREAD, "count > 8"),
    Span("irq", rounds_of("timer"), "vector > 0"),
    Span("softirq", rounds_of("udp"), "vec == NET_RX"),
    Span("block", rounds_of("direct", file="/dev/nullb0"), "nr_sector > 0"),
    Span("mark", MARKS, "text == step"),
]
# An expression that never fires, and the options that go with it.
FORMS = {
    "Duration": ("duration > 5s", ""),
    "Task first": ("comm == load && cgroup == / && context.pid > 1 && duration > 5s", ""),
    "--comm": ("duration > 5s", "--comm load"),
    "Field first": ("{field} && duration > 5s", ""),
    "No duration": ("comm == none", ""),
}


def rubato(lab, load, options):
    sample, output = lab.measure(
        f"rubato record --mode overwrite {options} -o /tmp/trace -- {load.command} 2>&1; "
        "rm -r /tmp/trace")
    if "' fired at " in output:
        raise HarnessError(f"a trigger fired, and its snapshot was counted: {options}")
    return sample.instructions


def ftrace(lab, load, commands):
    return lab.measure(f"""
        cd /sys/kernel/tracing; {commands}
        echo '{" ".join(load.select("raw_syscalls:*"))}' >set_event
        echo 1 >tracing_on; {load.command}; echo >set_event
        for filter in events/raw_syscalls/filter events/sched/filter; do echo 0 >$filter; done
        """)[0].instructions


def events_of(load):
    return f"-e '{','.join(load.select('syscalls:*'))}'"


def beside_ftrace(lab, rows, targets):
    table = Table("Instructions above the empty probe for a rejected event", "", "Rubato", "ftrace")
    floors = {load: lab.floor(load).instructions for load in {row[1] for row in rows}}
    for name, load, ours, theirs in rows:
        ours, theirs = ((total - floors[load]) / load.events for total in (
            rubato(lab, load, f"{events_of(load)} {ours}"), ftrace(lab, load, theirs)))
        table.add(name, ours, theirs)
        targets.at_most(f"Rejected: {name}", ours, theirs / 4, "1/4 of ftrace")
    return table


def filters(lab, rows):
    table = Table("Instructions added for an event", "", "No filter", "Kept", "Rejected")
    bases = {load: (lab.untraced(load).instructions, rubato(lab, load, events_of(load)))
             for load in {row[1] for row in rows}}
    for name, load, test in rows:
        untraced, plain = bases[load]
        filtered = [rubato(lab, load, f'{events_of(load)} --where "{sign}({test})"')
                    for sign in ("", "!")]
        table.add(name, *((total - untraced) / load.events for total in (plain, *filtered)))
    return table


def triggers(lab, spans, targets):
    table = Table("A span trigger's cost, as a multiple of the same recorder's without it",
                  "", *FORMS)
    for span in spans:
        untraced = lab.untraced(span.load).instructions

        def added(options):
            return rubato(lab, span.load, f"-e default,span:{span.kind} {options}") - untraced

        plain = {options: added(options) for options in {form[1] for form in FORMS.values()}}
        ratios = []
        for test, options in FORMS.values():
            trigger = f"span:{span.kind} && {test.format(field=span.field)}"
            ratios.append(added(f"{options} --trigger '{trigger}'") / plain[options])
        table.add(f"span:{span.kind}", *(f"{ratio:.2f}" for ratio in ratios))
        targets.at_most(f"span:{span.kind}: its dearest form, in %", 100 * max(ratios), 150)
    return table


def run(options):
    def is_chosen(name):
        return any(part in name.lower() for part in (options.load or "").lower().split("|"))

    spans = [span for span in SPANS if is_chosen(f"span:{span.kind}")]
    targets = Targets()
    with open_lab(options.kernel, {"rubato", "load", "empty_probe"}) as lab:
        lab.guest.run(SET_UP)
        lab.guest.insmod("rubato")
        tables = [beside_ftrace(lab, [row for row in BESIDE_FTRACE if is_chosen(row[0])], targets),
                  filters(lab, [row for row in FILTERS if is_chosen(row[0])]),
                  triggers(lab, spans, targets)]
    yield from (*tables, targets)
