# SPDX-License-Identifier: MIT
"""The rows of the suite `wide`: each a load, and how every tracer is asked to record it."""
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.events import POSTMARK, Load, postmark_setup
from harness import build

EVENTS = 100_000  # that a load is measured on
WARM_UP = 0.02  # of that, beforehand and in the same trace; a whole program runs twice


@dataclass(frozen=True)
class Way:
    """What a peer is told, beyond the events."""
    options: str = ""  # for LTTng, a command to its session
    tests: tuple = ()  # a filter for each event in turn, or for ftrace in memory a trigger
    events: tuple = ()  # for ftrace: in place of the load's


@dataclass(frozen=True)
class Row:
    name: str
    load: Load
    rubato: str = ""  # options
    ftrace: Way = Way()  # None for a peer that has no such form
    perf: Way = Way("-a")
    lttng: Way = Way()
    base: "Row" = None  # the plain row that this one varies
    output: str = "/tmp/trace"
    flight: bool = False
    route: str = "generated"  # or "bridged", for events that can go either way
    rejects: bool = False  # every event of the load
    before: str = ""  # scripts around the row
    after: str = ""
    counter: dict = None  # parameters for modules/test_counter.c
    of_trace_cmd: float = None  # the target, as a share of trace-cmd on the plain row
    of_base: float = None  # or as a multiple of Rubato on the plain row

    @property
    def plain(self):
        return self.base or self


def _after_warm_up(warm_up, command):
    return f"sh -ec '{warm_up} >/dev/null; sleep 1; {command}'"


def repeated(kind, *events, file="", each=1):
    """A load of programs/load.c, whose round has each of these events so many times."""
    per_round = each * len(events)
    rounds = EVENTS // per_round
    commands = (f"load {kind} {count} {file}" for count in (int(WARM_UP * rounds), rounds))
    return Load(kind, _after_warm_up(*commands), rounds * per_round, others=events)


def program(name, command, before, after=""):
    """Touching the files that it opens copies them into the guest's memory.

    Otherwise it would wait for the host, while the guest's clock ran on and tracers' timers fired.
    """
    load = Load(name, _after_warm_up(command, command), syscalls=True, sched=True,
                others=("exceptions:page_fault_user",))
    return Row(name, load, after=after, before=f"""{before}
        strace -fzqq --seccomp-bpf -e openat,execve -o /tmp/opened {command}
        grep -o '"/[^"]*"' /tmp/opened | sort -u | xargs realpath -m /lib64/ld-* |
            grep -E '^/(usr|etc)/' | xargs touch -c""")


def vary(base, name, rubato, **changes):
    peers = {"ftrace": None, "perf": None, "lttng": None}
    return replace(base, name=name, rubato=rubato, base=base,
                   **{**peers, "of_trace_cmd": None, **changes})


def raw(options="", tests=()):
    """ftrace records calls fastest by number, but then cannot test their arguments."""
    return Way(options, tests, ("raw_syscalls:sys_enter", "raw_syscalls:sys_exit"))


def filtered(*tests, ftrace=Way, lttng=None):
    return {"ftrace": ftrace(tests=tests), "perf": Way("-a", tests),
            "lttng": Way(tests=lttng or tests)}


def latency(begin_key, end_key, test=""):
    """ftrace's form of a span: two histograms, with an action when the time between is longest."""
    return (f"hist:keys={begin_key}:began=common_timestamp:clock=x86-tsc{test}",
            f"hist:keys={end_key}:took=common_timestamp-$began:clock=x86-tsc"
            ":onmax($took).save(common_pid)")


PREAD = repeated("read", "syscalls:sys_enter_pread64", "syscalls:sys_exit_pread64")
PATH = "/tmp/some/folder/and-a-file.txt"
MAKE_PATH = f"mkdir -p {Path(PATH).parent}; touch {PATH}"

CALLS = Row("Syscalls: pread", PREAD, ftrace=raw(), of_trace_cmd=0.2)
PATHS = Row("Syscalls: stat, with its path",
            repeated("stat", "syscalls:sys_enter_newfstatat", "syscalls:sys_exit_newfstatat",
                     file=PATH), ftrace=raw(), before=MAKE_PATH)
WRITES = Row("File system: ext4", repeated(
    "write", "ext4:ext4_da_write_begin", "ext4:ext4_da_write_end", file="/mnt/written"))
FLIGHT_CALLS = Row("Flight recorder: pread", PREAD, ftrace=raw(), flight=True)
FLIGHT_SWITCHES = Row("Flight recorder: scheduler", repeated(
    "switch", "sched:sched_waking", "sched:sched_switch", "sched:sched_wakeup", each=2),
    flight=True)

FAMILIES = [
    CALLS,
    PATHS,
    Row("Scheduler", repeated("switch", "sched:sched_waking", "sched:sched_switch", each=2)),
    Row("IRQs and timers",
        repeated("timer", "irq_vectors:local_timer_entry", "irq_vectors:local_timer_exit",
                 "timer:hrtimer_expire_entry", "timer:hrtimer_expire_exit")),
    Row("Block requests",
        repeated("direct", "block:block_rq_issue", "block:block_rq_complete", file="/dev/nullb0"),
        before="modprobe null_blk irqmode=0"),
    Row("Page faults", repeated("fault", "exceptions:page_fault_user"), of_trace_cmd=0.3),
    Row("Network", repeated("udp", "net:net_dev_queue", "net:netif_receive_skb", "skb:consume_skb"),
        of_trace_cmd=0.3),
    Row("Memory: kmalloc, kfree", repeated("gather", "kmem:kmalloc", "kmem:kfree"),
        of_trace_cmd=0.3),
    # The target is for Linux 6.1. On 6.12 these events need a private struct, and are bridged.
    Row("Memory: kmem_cache_*",
        repeated("stat", "kmem:kmem_cache_alloc", "kmem:kmem_cache_free", file=PATH),
        before=MAKE_PATH, of_trace_cmd=0.3),
    WRITES,
    vary(WRITES, "File system: ext4, bridged", "", route="bridged", of_trace_cmd=1),
    Row("A kprobe", repeated("syscall", "kprobe:__do_sys_getppid"), of_trace_cmd=1),
    Row("A uprobe", repeated("function", f"uprobe:{build.PLAIN.bin}/load:probed_function"),
        of_trace_cmd=1),
]

FILTERS = [
    vary(CALLS, "Filter: fields, kept", "--where 'count > 8 || ret > 8'", of_trace_cmd=0.3,
         **filtered("count > 8", "ret > 8")),
    vary(CALLS, "Filter: fields, rejected", "--where 'count > 1M || ret > 1M'", rejects=True,
         **filtered("count > 1048576", "ret > 1048576")),
    vary(PATHS, "Filter: a path's glob, kept",
         """--where 'filename == "/tmp/some/*" || ret == 0'""",
         **filtered('filename.ustring ~ "/tmp/some/*"', "ret == 0",
                    lttng=('filename == "/tmp/some/*"', "ret == 0"))),
    vary(CALLS, "Filter: task's name, kept", "--comm load",
         **filtered(*['comm == "load"'] * 2, ftrace=raw, lttng=['$ctx.procname == "load"'] * 2)),
    vary(CALLS, "Filter: one command, kept", "--only-command", ftrace=raw("-F -c"), perf=Way()),
    vary(CALLS, "Filter: pid, rejected", "--pid 2", rejects=True, ftrace=raw("-P 2"),
         perf=Way("-p 2"), lttng=Way("track -k --pid 2")),
    vary(CALLS, "Filter: cgroup, rejected", "--cgroup /other", rejects=True,
         perf=Way("-a -G other"), before="""
             cd /sys/fs/cgroup
             # The kernel gives cgroups their perf state only once the controllers have changed.
             echo +pids >cgroup.subtree_control; echo -pids >cgroup.subtree_control
             mkdir other"""),
]

# None of them fires. LTTng's is not run: its probes stay attached until its daemon ends.
TRIGGERS = [
    FLIGHT_CALLS,
    vary(FLIGHT_CALLS, "Trigger: an event's field", "--trigger 'sys_enter_pread64 && count > 1M'",
         ftrace=Way(tests=("traceoff if count > 1048576",))),
    vary(FLIGHT_CALLS, "Trigger: a syscall's span", "--trigger 'span:syscall && duration > 5s'",
         ftrace=raw(tests=latency("common_pid", "common_pid")), of_base=1.5),
    FLIGHT_SWITCHES,
    vary(FLIGHT_SWITCHES, "Trigger: a wake-up's span", "--trigger 'span:wakeup && duration > 5s'",
         ftrace=Way(tests=latency("pid", "next_pid")), of_base=1.5),
    vary(FLIGHT_SWITCHES, "Trigger: the same, of one task",
         """--trigger 'span:wakeup && comm == "load" && duration > 5s'""",
         ftrace=Way(tests=latency("pid", "next_pid", ' if comm == "load"')), of_base=1.5),
]

COUNTERS_AND_OUTPUTS = [
    vary(CALLS, "Counter: clock", "--counter clock", of_trace_cmd=0.4),
    vary(CALLS, "Counter: scaling", "--counter test", counter={}),
    vary(CALLS, "Counter: scaling, 32 bits", "--counter test", counter={"width": 32}),
    vary(CALLS, "Output: flat file", "", output="/tmp/trace.rbt"),
    vary(CALLS, "Output: compressed", "--compress", output="/tmp/trace.rbt", of_trace_cmd=0.4,
         perf=Way("-a -z")),
    vary(CALLS, "Output: a command's pipe", "", output="'exec:cat >/tmp/trace.rbt'"),
]

BUILD = "load run env PATH=/usr/bin make -B -C /tmp/build CFLAGS=-D_GNU_SOURCE load busy-waker"
REDIS = "load run redis-benchmark -s /tmp/redis -c 1 -n 2000 -t set,get"
PROGRAMS = [
    program("Program: a build", BUILD,
            f"mkdir /tmp/build; cp {build.TESTS}/programs/*.c /tmp/build"),
    # The server is in the package of the tools, which starts no service on the host.
    program("Program: redis", REDIS, """
        (exec -a redis-server redis-check-rdb --port 0 --unixsocket /tmp/redis --save '' \\
            --daemonize yes --pidfile /tmp/redis.pid)
        until [ -S /tmp/redis ]; do sleep 0.1; done""", "kill $(</tmp/redis.pid)"),
    program("Program: PostMark", POSTMARK.command, postmark_setup(500, 2000)),
]

ROWS = [*FAMILIES, *FILTERS, *TRIGGERS, *COUNTERS_AND_OUTPUTS, *PROGRAMS]
