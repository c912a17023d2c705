# SPDX-License-Identifier: MIT
"""Function graphs, from the kernel's own graph tracer."""
import pytest

pytestmark = pytest.mark.stock_kernel
# The tracer patches every function, which QEMU can get wrong with a thread for each CPU.
one_cpu = pytest.mark.machine(kernel="6.12", cpus=1, icount=True)

SETTINGS = """cd /sys/kernel/tracing; ls instances
    cat current_tracer tracing_on trace_clock set_graph_function max_graph_depth \\
        set_ftrace_notrace_pid options/function-fork"""
RECORD = "rubato record --only-command -o trace"
THREE_CALLS = "perl -e 'getppid for 1 .. 3'"


def settings(guest):
    return guest.run(SETTINGS).stdout


def check_calls(rubato, trace):
    """Each call of the graph lies within its syscall."""
    spans = rubato.events(trace, "-e", "span:function,span:syscall")
    spans = [span for span in spans if span["event"].startswith("span:")]
    tops = [span for span in spans if not span["fields"].get("depth")]
    assert len(tops) == 6
    for inner, outer in zip(tops[::2], tops[1::2]):
        assert inner["fields"]["name"].endswith("sys_getppid") and inner["tid"] == outer["tid"]
        slack = inner["error_ns"] + outer["error_ns"]
        assert inner["time"] <= outer["time"] + slack
        assert inner["fields"]["duration"] <= outer["fields"]["duration"] + slack
    assert {span["fields"].get("depth", 0) for span in spans} == {0, 1}
    assert "__task_pid_nr_ns" in {span["fields"].get("name") for span in spans}


@one_cpu
@pytest.mark.parametrize("recorder", ["module", pytest.param("ftrace", marks=pytest.mark.slow)])
def test_a_graph_shares_the_timeline_of_either_recorder(tracer, rubato, host, recorder):
    before = settings(tracer)
    tracer.run(f"{RECORD} --recorder {recorder} -e 'graph:*sys_getppid,sys_*_getppid' "
               f"--graph-depth 2 -- {THREE_CALLS}", timeout=180)
    assert settings(tracer) == before
    check_calls(rubato, "trace")
    assert " us | } " in rubato("print", "trace").stdout
    assert host.call("babeltrace2", "trace").stdout.count("funcgraph_entry") >= 6


@pytest.mark.slow
@pytest.mark.machine(kernel="6.1", cpus=1, icount=True)
def test_an_older_kernel_lends_its_top_instance(guest, rubato):
    before = settings(guest)
    guest.run(f"{RECORD} --recorder ftrace -e 'graph:*sys_getppid,sys_*_getppid' --graph-depth 2 "
              f"--mode overwrite -- {THREE_CALLS}", timeout=180)
    assert settings(guest) == before
    check_calls(rubato, "trace")


@one_cpu
def test_a_graph_is_refused_by_name_and_leaves_nothing(tracer):
    before = settings(tracer)
    for options, words in [("-e graph:no_such_function", "knows no function 'no_such_function'"),
                           ("--graph-depth 3", "needs -e graph:FUNCTION"),
                           ("-e graph:vfs_read --graph-depth 99", "at most 50")]:
        assert words in tracer.run(f"rubato record {options} -- true", check=False).stderr
    assert settings(tracer) == before

    refusal = tracer.run("""cd /tmp; echo 5 >/sys/kernel/tracing/max_graph_depth
        rubato record -e graph:vfs_read -- true || cat /sys/kernel/tracing/max_graph_depth
        echo 0 >/sys/kernel/tracing/max_graph_depth""")
    assert "another tracer uses max_graph_depth" in refusal.stderr and refusal.stdout == "5\n"


@pytest.mark.slow
@one_cpu
def test_the_next_start_puts_back_what_a_killed_recorder_left(guest):
    before = settings(guest)
    guest.run("cd /tmp; rubato record --recorder ftrace -e graph:vfs_read -- sh -c 'kill -9 $PPID'",
              check=False, timeout=180)
    assert "vfs_read" in settings(guest)
    guest.run("cd /tmp; rubato record --recorder ftrace -e mark -- true", timeout=180)
    assert settings(guest) == before


@pytest.mark.slow
@one_cpu
def test_a_graph_is_counted_live_and_its_trace_outlasts_the_daemon(tracer, daemon, rubato):
    before = settings(tracer)
    rows = tracer.run("rubato count --live -e 'graph:*sys_getppid' --graph-depth 1 --comm perl "
                      f"--by name --format json -- {THREE_CALLS}", timeout=180).json()
    assert [(row["name"][-11:], row["count"]) for row in rows] == [("sys_getppid", 3)]

    tracer.run(f"""rubato start calls -e 'graph:*sys_getppid,sys_*_getppid' --graph-depth 2 \\
        --comm perl -o /tmp/calls; {THREE_CALLS}; rubato rotate calls""", timeout=180)
    daemon.kill()
    daemon.start()
    tracer.run(f"{THREE_CALLS}; rubato stop calls; cp -r /tmp/calls .", timeout=180)
    assert settings(tracer) == before
    first, second = sorted(tracer.dir.glob("calls/chunk-*"))
    check_calls(rubato, first)
    assert rubato("print", second, check=False).stdout.count("sys_enter_getppid") == 3
