# SPDX-License-Identifier: MIT
"""Files that trace-cmd records in the guest read as trace-cmd reads them."""
import re

import pytest

from host.dats import agree_with_trace_cmd

LOAD = "echo hello there >/sys/kernel/tracing/trace_marker; cat /etc/passwd | wc -l"


def record(guest, options, load=LOAD, version=6):
    """Writes into the guest's memory first, which is many times faster."""
    guest.run(f"""
        trace-cmd record -o /tmp/trace.dat --file-version {version} {options} sh -c '{load}'
        cp /tmp/trace.dat .
        cd /sys/kernel/tracing
        echo nostacktrace >trace_options; echo >set_graph_function; echo 0 >max_graph_depth""",
              timeout=300)
    return "trace.dat"


def test_events_stacks_and_instances_agree_with_trace_cmd(guest, host, rubato):
    trace = record(guest, "-T -e 'sched_process_*' -e sched_switch -e sys_enter_openat "
                          "-B other -e task_rename")
    events = agree_with_trace_cmd(host, rubato, trace)
    named = {event["event"]: event for event in events}
    assert named["ftrace:print"]["fields"]["buf"] == "hello there"
    assert {"cat", "wc"} <= {event["comm"] for event in events}
    assert "task:task_rename" in named
    assert "__schedule" in [frame["symbol"] for frame in named["sched:sched_switch"]["stack"]]


@pytest.mark.slow
@pytest.mark.machine(kernel="6.1")
@pytest.mark.machine(kernel="6.12")
def test_a_compressed_recording_of_many_groups_agrees(guest, host, rubato):
    record(guest, "--date -b 8192 -e sched -e task -e irq -e syscalls -e timer -e signal -e block "
                  "-B other -e kmem:kmalloc", version=7)
    assert b"zstd" in (guest.dir / "trace.dat").read_bytes()[:32]
    assert len({event["event"] for event in agree_with_trace_cmd(host, rubato, "trace.dat")}) > 40
    assert rubato.info("trace.dat")["wall_offset_ns"] > 0
    assert "O_RDONLY|O_CLOEXEC" in rubato("print", "trace.dat", "--format", "strace").stdout


@pytest.mark.slow
def test_losses_add_up_to_the_kernels_count(guest, host, rubato):
    record(guest, "-b 8 -s 100000 -e raw_syscalls", "dd if=/dev/zero of=/dev/null bs=1 count=30000")
    stats = host.call("trace-cmd", "report", "--stat", "trace.dat").stdout
    overruns = sum(map(int, re.findall(r"^overrun: (\d+)", stats, re.MULTILINE)))
    assert rubato.info("trace.dat")["lost"] == overruns > 0
    agree_with_trace_cmd(host, rubato, "trace.dat")


@pytest.mark.slow
@pytest.mark.kernel_trouble  # its notice that trace_printk() is in use
def test_trace_printk_has_its_text(guest, rubato):
    guest.insmod("trace_printer")
    guest.spoiled = True
    trace = record(guest, "-e task_rename", "echo words >/sys/module/trace_printer/parameters/say")
    assert [event["fields"]["buf"] for event in rubato.events(trace, "-e", "ftrace:*")] == [
        "only text", f"wor -1 0xff {-1 << 40}     7 z 10.0.0.1 say"]


@pytest.mark.slow
def test_a_function_graph_has_its_calls(guest, host, rubato):
    trace = record(guest, "-p function_graph -g do_sys_openat2 --max-graph-depth 2")
    agree_with_trace_cmd(host, rubato, trace)
    assert "do_sys_openat2" in rubato("print", trace).stdout
