# SPDX-License-Identifier: MIT
"""Kprobes and uprobes: their hits and arguments, what is refused, and what is left behind."""
import errno
import shlex

import pytest

from harness.process import install_packages

TRACING = "/sys/kernel/tracing"
LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
one_kernel = pytest.mark.machine(kernel="6.1")


def fields(rubato, name):
    return [event["fields"] for event in rubato.events("trace") if event["event"] == name]


def definitions(guest):
    return guest.run(f"cat {TRACING}/dynamic_events").stdout


@pytest.fixture
def rmdir(guest):
    """The function that the syscall calls with the path, which Linux has renamed."""
    return guest.run("grep -m 1 -owE '(do|filename)_rmdir$' /proc/kallsyms").stdout.strip()


def refusal(guest, *probes):
    """The message, once it is clear that nothing was started."""
    result = guest.run(f"rubato record -e {shlex.quote(','.join(probes))} -o trace -- touch ran",
                       check=False)
    assert result.status in (2, 125)
    assert not (guest.dir / "trace").exists() and not (guest.dir / "ran").exists()
    assert guest.run(f"cat {TRACING}/dynamic_events /sys/module/rubato/refcnt").stdout == "0\n"
    return result.stderr


def test_each_kind_of_probe_gives_its_hits_and_arguments(tracer, rubato, host, rmdir):
    """Also where tracefs is not mounted."""
    tracer.run(f"""
        unshare -m sh -c 'umount /sys/kernel/tracing && exec "$@"' sh \\
            rubato record -o trace --comm call-chain --comm rmdir \\
            -e 'kprobe:{rmdir} path=+0(+0($arg2)):string, kretprobe:{rmdir}' \\
            -e 'uprobe:call-chain:inner number=%di:s64 text=+0(%si):string' \\
            -e uretprobe:call-chain:inner -- sh -c 'call-chain 3; ! rmdir /no/such'""")
    assert fields(rubato, f"kprobe:{rmdir}") == [{"path": "/no/such"}]
    # The debugging kernel has no BTF to say that the result is an int.
    result = -errno.ENOENT % 2**32 if tracer.machine.kernel == "debug" else -errno.ENOENT
    assert [each["ret"] for each in fields(rubato, f"kretprobe:{rmdir}")] == [result]
    assert fields(rubato, "uprobe:inner") == [{"number": n, "text": "hello"} for n in range(3)]
    assert [each["ret"] for each in fields(rubato, "uretprobe:inner")] == [0, -1, -2]
    assert "sys_rmdir+0x" in rubato("print", "trace", "-e", "kretprobe:*").stdout
    assert host.run("babeltrace2 trace").stdout.count("probe:") == 8
    assert definitions(tracer) == ""


@pytest.mark.parametrize("threads, lost", [(100, 0),
                                           pytest.param(4200, 104, marks=pytest.mark.slow)])
def test_each_sleeper_under_a_kretprobe_returns_or_is_counted(tracer, rubato, threads, lost):
    result = tracer.run(f"""
        echo 10000 >/proc/sys/kernel/threads-max  # KASAN's large stacks lower the default
        rubato record -e kretprobe:__x64_sys_semtimedop -o trace -- many-sleepers {threads}""",
                        timeout=300)
    returns = [event for event in rubato.events("trace") if event["event"].startswith("kret")]
    assert len({event["tid"] for event in returns}) == len(returns) == threads - lost
    assert rubato.info("trace")["lost"] == lost
    assert ("is incomplete: kprobes were hit" in result.stderr) == bool(lost)


def test_hits_inside_another_probe_are_counted(tracer, rubato):
    """The second probe is on the function that the first one's hit is handed to."""
    result = tracer.run("""
        rubato record -e kprobe:__x64_sys_semtimedop,kprobe:perf_tp_event -o trace -- \\
            many-sleepers 5""")
    assert len(fields(rubato, "kprobe:__x64_sys_semtimedop")) == 5
    assert rubato.info("trace")["lost"] == 5
    assert "is incomplete: kprobes were hit" in result.stderr


@one_kernel
def test_probes_that_would_mislead_or_cannot_work_are_refused(tracer):
    for probe, reason in [
            (f"uprobe:{LIBC}:memcmp", "is an IFUNC"),
            ("uprobe:call-chain:iner", "inner"),
            ("uprobe:call-chain:inner+100000", "bytes long"),
            ("uretprobe:call-chain:_start", "no return address"),
            ("uprobe:/no/such:main", "No such file"),
            ("uprobe:/etc/passwd:main", "not an ELF"),
            ("kprobe:vfs_*", "not the name of one function"),
            ("kprobe:vfs_write x=%nope", "Invalid register name")]:
        assert reason in refusal(tracer, "kprobe:vfs_read", probe)


def test_an_unknown_function_leaves_nothing_half_started(tracer):
    message = refusal(tracer, "default", "kprobe:vfs_write", "kprobe:vfs_reed")
    assert "no function 'vfs_reed'" in message and "vfs_read" in message


@pytest.mark.machine(kernel="6.12")
@pytest.mark.slow
def test_a_go_program_takes_a_uprobe_but_no_uretprobe(tracer, rubato, host):
    install_packages("go")
    (tracer.dir / "main.go").write_text("""package main
        //go:noinline
        func work() {}
        func main() { work(); work() }""")
    host.run("GOCACHE=$PWD/cache go build -o program main.go", timeout=600)
    assert "it is a Go program" in refusal(tracer, "uretprobe:program:main.work")
    tracer.run("cp program /tmp; rubato record -e uprobe:/tmp/program:main.work -o trace -- "
               "/tmp/program")
    assert len(fields(rubato, "uprobe:main.work")) == 2


@one_kernel
def test_a_file_with_the_sections_of_go_takes_no_uretprobe(tracer, host):
    host.run("objcopy --add-section .go.buildinfo=/etc/hostname $(which call-chain) program")
    assert "it is a Go program" in refusal(tracer, "uretprobe:program:inner")


def test_probes_of_a_killed_recorder_go_at_the_next_start_and_others_stay(tracer, rubato, rmdir):
    settings = f"""cd {TRACING}
        cat dynamic_events set_event tracing_on trace_clock current_tracer events/other/open/filter
        cat events/signal/signal_generate/filter"""
    try:
        before = tracer.run(f"""cd {TRACING}
            echo 'p:other/open {rmdir}' >>kprobe_events
            echo 'p:other/idle vfs_fsync' >>kprobe_events
            echo 'common_pid != 1' >events/other/open/filter
            echo 'sig == 99' >events/signal/signal_generate/filter
            echo other:open signal:signal_generate >set_event
            {settings}""").stdout
        tracer.run(f"""
            rubato record -e kprobe:{rmdir},uprobe:call-chain:inner -o killed -- \\
                sh -c 'kill -KILL $PPID' || true
            until [[ $(</sys/module/rubato/refcnt) == 0 ]]; do sleep 0.05; done""")
        assert definitions(tracer).count("rubato_probes/") == 2

        tracer.run("rubato record -e signal_generate -o swept -- true")
        assert tracer.run(settings).stdout == before
        # A trace that starts and ends meanwhile leaves a running one's probe alone.
        tracer.run(f"""
            rubato record -e kprobe:{rmdir},signal_generate -o trace -- sh -ec '
                rubato record -e kprobe:{rmdir} -o inner -- true
                rmdir /no/such || kill -CONT $$'""")
        assert len(fields(rubato, f"kprobe:{rmdir}")) == 1
        assert 18 in [each["sig"] for each in fields(rubato, "signal:signal_generate")]
        assert tracer.run(settings).stdout == before
        assert f"open: ({rmdir}" in tracer.run(f"cat {TRACING}/trace").stdout
    finally:
        tracer.run(f"echo 0 >{TRACING}/events/signal/signal_generate/filter")
