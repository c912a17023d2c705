# SPDX-License-Identifier: MIT
"""User stacks of programs that have no frame pointers."""
import re

import pytest

from harness.process import install_packages

GETPPID = "-e sys_enter_getppid --stacks sys_enter_getppid"
# The program's own functions in each shape, from the caller of leaf() on.
WHOLE = {
    "plain": ["plain", "main"],
    "library": ["compare", "library", "main"],
    "thread": ["in_thread"],
    "child": ["forks"],
    "signalled": ["handler", "raises", "signalled", "main"],
    "signal_stack": ["handler", "raises", "signal_stack", "main"],
    "wide": ["takes", "wide", "main"],
    "deep": ["descend"] * 400 + ["deep", "main"],
}
OWN = {"leaf", "left", "right", "turns", "secret", "reads_clock", "in_coroutine",
       *(name for names in WHOLE.values() for name in names)}
one_kernel = pytest.mark.machine(kernel="6.12")


@pytest.fixture(autouse=True)
def random_addresses(guest):
    guest.run("echo 2 >/proc/sys/kernel/randomize_va_space")


def record(guest, options, command):
    guest.run(f"rubato record {options} -o /tmp/trace -- {command}; cp -r /tmp/trace .",
              timeout=120)


def user_frames(event):
    return [frame for frame in event["stack"] if frame["user"]]


def own(event):
    return [frame["symbol"] for frame in user_frames(event) if frame["symbol"] in OWN]


def of_program(rubato, event="sys_enter_getppid"):
    return rubato.events("trace", "-e", event, "--where", 'comm ~ "stack-shapes*"')


def check_shapes(guest, rubato, program, options=""):
    record(guest, f"{GETPPID} {options}",
           f"{program} {' '.join(WHOLE)} too_wide too_deep coroutine")
    *whole, too_wide, too_deep, coroutine = of_program(rubato)
    assert [own(event) for event in whole] == [["leaf", *names] for names in WHOLE.values()]
    assert [event["stack_cut"] for event in whole] == [None] * len(WHOLE)
    assert user_frames(whole[0])[-1]["symbol"] == "_start"
    assert own(too_wide) == ["leaf", "takes"] and "not copied" in too_wide["stack_cut"]
    assert len(user_frames(too_deep)) == 512 and "too many" in too_deep["stack_cut"]
    assert own(coroutine) == ["leaf", "in_coroutine"]


@pytest.mark.newest
@pytest.mark.arm("arm64")
def test_stacks_of_each_shape_are_whole_or_say_why_not(tracer, rubato):
    check_shapes(tracer, rubato, "stack-shapes")
    text = rubato("print", "trace", "-e", "sys_enter_getppid").stdout
    assert 2 <= text.count("[cut short: ") <= 3


@one_kernel
def test_a_flight_recorder_has_them_too(tracer, rubato):
    check_shapes(tracer, rubato, "stack-shapes", "--mode overwrite")


@one_kernel
def test_a_32_bit_program_has_them_too(tracer, rubato):
    check_shapes(tracer, rubato, "stack-shapes32")


@pytest.mark.arm("arm64")
@one_kernel
def test_samples_lead_out_of_the_vdso(tracer, rubato):
    record(tracer, "-e mark --profile 1000", "stack-shapes reads_clock")
    inside = [event for event in of_program(rubato, "sample")
              if user_frames(event)[:1] and user_frames(event)[0]["object"] == "[vdso]"]
    assert len(inside) >= 5
    assert {(*own(event), event["stack_cut"]) for event in inside} == {
        ("reads_clock", "main", None)}
    callers = [next(frame for frame in user_frames(event) if frame["object"] != "[vdso]")
               for event in inside]
    assert all("clock_gettime" in frame["symbol"] for frame in callers)


@pytest.mark.realtime
@one_kernel
def test_a_known_stack_is_not_taken_for_one_that_is_like_it(tracer, rubato):
    record(tracer, GETPPID, "stack-shapes turns")
    assert [own(event) for event in of_program(rubato)] == [
        ["leaf", "plain", "left" if turn % 3 else "right", "turns", "main"] for turn in range(3000)]
    stored = sum(path.stat().st_size for path in (tracer.dir / "trace").glob("events*"))
    assert 0 < stored < 3000 * 40


@one_kernel
@pytest.mark.parametrize("mode", ["discard", "overwrite"])
def test_no_bytes_of_a_stack_are_stored(tracer, rubato, mode):
    record(tracer, f"{GETPPID} --mode {mode}", "stack-shapes secret")
    [event] = of_program(rubato)
    assert own(event) == ["leaf", "secret", "main"]
    files = [path for path in (tracer.dir / "trace").rglob("*") if path.is_file()]
    assert files and not [path for path in files if b"adgjmpsv" in path.read_bytes()]


@one_kernel
def test_a_walk_by_frame_pointers_stores_no_data(tracer, rubato):
    """The recorder stands still, so the queue of copies overflows."""
    record(tracer, f"{GETPPID} --buffer 512K", f"""sh -c '
        kill -STOP $PPID; taskset 1 stack-shapes {"wide " * 8} false_frames; kill -CONT $PPID'""")
    event = of_program(rubato)[-1]
    assert event["stack_cut"] == "frame pointers only"
    assert [frame["symbol"] for frame in user_frames(event)] == ["false_frames", "plain"]


@pytest.mark.arm("arm64")
@pytest.mark.machine(kernel="6.12", cpus=1)
def test_the_interrupt_that_wakes_the_unwinder_does_not_raise_itself(tracer, rubato):
    record(tracer, "-e irq_handler_exit,softirq_exit --stacks 'irq_handler_exit,softirq_exit'",
           "stack-shapes reads_clock")
    assert any(own(event) == ["reads_clock", "main"] for event in of_program(rubato, "*_exit"))


@one_kernel
def test_a_stripped_program_gets_its_names_and_lines_later(tracer, host, rubato):
    tracer.run("mkdir kept; cp -L $(which stack-shapes) kept/whole")
    host.run("strip -o stack-shapes-bare kept/whole")
    # By the host's clock, which dates the shared file, it can seem to change after it is mapped.
    tracer.run("cp stack-shapes-bare /tmp")
    record(tracer, GETPPID, "/tmp/stack-shapes-bare plain")
    [bare] = of_program(rubato)
    assert own(bare) == [] and not bare["stack_cut"]
    named = rubato.events("trace", "-e", "sys_enter_getppid", "--symbols", "kept")[-1]
    assert own(named) == ["leaf", "plain", "main"]
    assert all(frame["file"].endswith("stack-shapes.c") and frame["line"]
               for frame in named["stack"] if frame["symbol"] in OWN)


@one_kernel
def test_a_restarted_daemon_goes_on_unwinding_for_its_flight_recorder(tracer, daemon, rubato):
    tracer.run(f"rubato start stacks --mode overwrite {GETPPID}")
    daemon.kill()
    daemon.start()
    tracer.run("""
        cp $(which stack-shapes) /tmp; /tmp/stack-shapes library; sleep 0.5; rm /tmp/stack-shapes
        rubato snapshot stacks -o /tmp/trace; cp -r /tmp/trace .""")
    [event] = of_program(rubato)
    assert own(event) == ["leaf", *WHOLE["library"]] and not event["stack_cut"]


@pytest.mark.slow
@one_kernel
@pytest.mark.parametrize("command", ["python3 -c 'import json, sys; json.load(sys.stdin)'",
                                     "clang-format", "rg word", "zstd -T1 -c"])
def test_frames_are_those_that_gdb_finds(tracer, rubato, command):
    install_packages("debugger")
    shown = tracer.run(f"""
        mkfifo /tmp/input; exec 3<>/tmp/input
        rubato record -e sys_enter_read --stacks sys_enter_read -o /tmp/trace -- \\
            {command} </tmp/input >/dev/null 3>&- &
        until task=$(grep -ls pipe_read /proc/$(pgrep -P $!)/task/*/wchan); do sleep 0.2; done
        echo "tid $(cut -d/ -f5 <<<$task)"
        # With debug information it would also show inlined calls.
        gdb -batch -nx -iex 'set debug-file-directory /none' -p $(cut -d/ -f5 <<<$task) \\
            -ex 'set backtrace past-main' -ex 'frame apply all -q p/x $pc' 3>&-
        exec 3>&-; wait $! || true; cp -r /tmp/trace .""", timeout=300).stdout
    [tid] = re.findall(r"^tid (\d+)", shown, re.MULTILINE)
    expected = [int(address, 16) for address in re.findall(r"^\$\d+ = (\w+)", shown, re.MULTILINE)]
    read = rubato.events("trace", "-e", "sys_enter_read", "--where", f"tid == {tid} && fd == 0")[0]
    assert [frame["address"] for frame in user_frames(read)] == expected
    assert len(expected) > 4 and not read["stack_cut"]
