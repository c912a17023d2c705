# SPDX-License-Identifier: MIT
"""Filters in the kernel: --where, and the options that select tasks."""
import random
import shlex
from collections import Counter
from fnmatch import fnmatchcase

import pytest

EVENTS = ("sys_*_openat,sys_*_write,sys_*_read,sys_*_dup2,sys_*_close,sched_switch,"
          "sched_process_fork,sched_process_exit")
TESTS = [
    "fd == 1", "fd > 2", "fd != -1", "count >= 128", "count & 3", "(count & 6) == 2", "ret < 0",
    "ret == -ENOENT", "ret > 3", "ret <= 1", "flags & 0x40", "mode == 0666", "dfd < 0",
    "filename ~ '/tmp/[a-c]*'", "filename != '*7'", "filename == '/tmp/[x]'", "filename ~ '*/?3'",
    "prev_state == S", "prev_state & Z", "next_pid == 0", "next_comm == worker",
    "prev_comm ~ 'sw*'",
    "child_comm != ''", "prev_prio >= 120", "comm == worker", "tid & 1", "pid & 2", "cpu == 0",
    "cgroup == /a/b", "cgroup != /", "sched_switch", "sys_exit_*", "sys_*_openat",
]
WORKLOAD = """
echo -n worker >/proc/self/comm
echo begin >/dev/rubato
for n in {1..12}; do
    echo "$n$RANDOM" >/tmp/a$n; read -r line </tmp/a$n; : >'/tmp/[x]'
    (read -r line </tmp/d$n) 2>&- || :
    [ $n != 6 ] || echo $$ >/sys/fs/cgroup/a/b/cgroup.procs
done
echo end >/dev/rubato
"""
CGROUPS = "mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup"


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(TESTS)
    left, right = (random_expression(rng, rng.randrange(depth)) for _ in range(2))
    return f"{rng.choice(['', '', '!'])}({left} {rng.choice(['&&', '||', '||'])} {right})"


def between_marks(events):
    first, last = (i for i, event in enumerate(events) if event["event"] == "rubato:mark")
    return Counter((event["event"], event["tid"], str(event["fields"]))
                   for event in events[first:last])


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow)
                                       for n in range(2, 12))])
def test_recording_with_an_expression_equals_reading_with_it(tracer, rubato, seed):
    rng = random.Random(f"{seed} {tracer.kernel.release}")
    expressions = [f"{random_expression(rng, 4)} || rubato:mark" for _ in range(12)]
    # Each recorder runs the next, so all of them see the workload.
    command = f"taskset 1 bash -c {shlex.quote(WORKLOAD)}"
    for name, options in [("all", ""), *((n, f"--where {shlex.quote(expression)}")
                                         for n, expression in enumerate(expressions))]:
        command = (f"rubato record -e '{EVENTS}' --cpu 0 --buffer 1M {options} "
                   f"-o /tmp/t/{name} -- {command}")
    tracer.run(f"{CGROUPS}; mkdir -p /tmp/t /sys/fs/cgroup/a/b; {command}; cp -r /tmp/t .",
               timeout=180)

    everything, narrowed = between_marks(rubato.events("t/all")), 0
    for number, expression in enumerate(expressions):
        recorded = between_marks(rubato.events(f"t/{number}"))
        assert recorded == between_marks(rubato.events("t/all", "--where", expression)), expression
        narrowed += 1 < recorded.total() < everything.total()
    assert narrowed >= 6


VALUES = ["fd == -1", "fd < 0", "args[4] == -1", "daddr == 127.0.0.9", "daddr == ::1",
          "daddr != 127.0.0.8/29 && saddr[0] != 77", "daddr == *:7", "address == 127.0.0.9:7"]


@pytest.mark.slow
def test_the_kernel_compares_negative_numbers_addresses_and_elements(tracer, rubato):
    events = "sys_enter_mmap,sys_enter_connect,raw_syscalls:sys_enter,inet_sock_set_state,tcp_probe"
    command = "bash -c " + shlex.quote("""
        echo begin >/dev/rubato
        for to in 127.0.0.9 127.0.0.1 ::1; do (: <>/dev/tcp/$to/7) 2>&- || :; done
        python3 -Sc 'import _socket as s; a, b = s.socket(), s.socket(); a.bind(("127.0.0.1", 7))
a.listen(); b.connect(("127.0.0.1", 7)); b.send(b"x")'
        echo end >/dev/rubato""")
    for name, expression in [("all", "cpu >= 0"), *enumerate(VALUES)]:
        command = (f"rubato record -e {events} --comm bash --comm python3 --buffer 2M "
                   f"-o /tmp/t/{name} --where '{expression} || rubato:mark' -- {command}")
    tracer.run(f"ip link set lo up; mkdir /tmp/t; {command}; cp -r /tmp/t .", timeout=180)
    for number, expression in enumerate(VALUES):
        where = ["--where", f"{expression} || rubato:mark"]
        recorded = between_marks(rubato.events(f"t/{number}"))
        assert recorded == between_marks(rubato.events("t/all", *where)), expression
        assert recorded.total() > 1, expression


GLOBS = ["", "*", "**", "ab", "ab*", "*ab", "a*b", "ab*ba", "*ab*", "*a*b*", "a**b*a", "*aab*ab",
         "a?b", "?*", "a*[!a]", "[ab]*b", "ab*?ba", "a]*", "abababab", "ababababa*", "*babababab",
         "*abababab*b", "*[!a]*", "a*[!a]?*", "[]a]*", "*[a-b]", "*[!a-b]*b", "*[b"]
PATHS = ["", "a", "b", "ab", "ba", "aab", "aba", "abba", "a]b", "abxba", "aaabab", "aabab", "aab.b",
         "abababab", "abababaa", "ababababa", "ababababab", "bbabababab", "xababababxb", "ab" * 20]


def test_a_glob_matches_as_fnmatch_does(tracer, rubato):
    """Each glob has a descriptor of its own, so that one trace tries them all."""
    (tracer.dir / "try.pl").write_text(f"""
        for $fd (100 .. {99 + len(GLOBS)}) {{ syscall(263, $fd + 0, "$_", 0) for @ARGV }}""")
    where = " || ".join(f"dfd == {100 + n} && pathname ~ '{glob}'" for n, glob in enumerate(GLOBS))
    tracer.run(f"rubato record -e sys_enter_unlinkat --where {shlex.quote(where)} -o trace -- "
               f"perl try.pl {shlex.join(PATHS)}")
    kept = [(GLOBS[event["fields"]["dfd"] - 100], event["fields"]["pathname"])
            for event in rubato.events("trace", "-e", "sys_enter_unlinkat")]
    assert kept == [(glob, path) for glob in GLOBS for path in PATHS if fnmatchcase(path, glob)]


def writers(rubato, trace, *selection):
    """What was written through, by name of task."""
    return {event["comm"] for event in rubato.events(trace, "-e", "sys_enter_write", *selection)}


def named(name):
    return f"(echo -n {name} >/proc/self/comm; echo >/dev/null)"


def test_task_filters_follow_children_and_leave_the_scheduler_whole(tracer, rubato):
    tracer.run(f"""
        mkfifo /tmp/go /tmp/go2 /tmp/done
        (read -r </tmp/go; {named("outsider")}; echo >/tmp/done) &
        (read -r </tmp/go2; {named("offspring")}; echo >/tmp/go) &
        record() {{ rubato record -e sys_enter_write,sched_switch "$@"; }}; export -f record
        record -o pid --pid $! -- bash -c 'record "$@"' - -o comm --comm 'out*' --comm child -- \\
            bash -c 'record "$@"' - -o command --only-command -- \\
            bash -c '{named("child")}; echo >/tmp/go2; read -r </tmp/done'""")
    assert writers(rubato, "pid") == {"bash", "offspring"}
    assert writers(rubato, "comm") == {"outsider", "child"}
    assert writers(rubato, "command") == {"bash", "child"}
    assert rubato.events("command", "-e", "sched_switch", "--comm", "outsider")


def test_a_cgroup_is_followed_by_its_path(tracer, rubato):
    tracer.run(f"""
        {CGROUPS}; cd /sys/fs/cgroup
        within() {{ mkdir -p $1; (echo $BASHPID >$1/cgroup.procs; {named("$2")}); rmdir $1; }}
        export -f within
        rubato record -e sys_enter_write --cgroup web.service -o {tracer.dir}/trace -- bash -c '
            within s.slice/web.service first; within s.slice/web.service restarted
            within s.slice/web.service/later below; within s.slice/web.service2 other'""")
    assert writers(rubato, "trace") == {"bash", "first", "restarted", "below"}
    assert writers(rubato, "trace", "--cgroup", "/s.slice/web.service/later") == {"bash", "below"}


@pytest.mark.machine(kernel="6.1")
@pytest.mark.parametrize("options, words", [
    ("--where 'next_pod == 1'", "the fields are next_pid,"),
    ("--where 'span:wakeup'", "use this with --trigger"),
    ("--pid 99999", "there is no process 99999"),
    ("--only-command", "needs a command"),
    ("--stacks sched_swatch", "sched:sched_switch"),
    ("--trigger oops", "--mode overwrite"),
    ("--mode overwrite --trigger 'span:wakeup && lenght > 1'", "duration"),
])
def test_a_refusal_leaves_nothing_behind(tracer, options, words):
    refusal = tracer.run(f"rubato record -e default -o /tmp/trace --duration 1s {options}",
                         check=False)
    assert refusal.status in (1, 2) and words in refusal.stderr
    tracer.run("test ! -e /tmp/trace; rmmod rubato")
