# SPDX-License-Identifier: MIT
"""The set `explain`, and the events and fields that Rubato has of its own for it."""
import shlex
import signal

import pytest

ARGS_MAX = 1024
STEAL = "/sys/module/thief/parameters/us"


def names(rubato, trace):
    return {event["event"] for event in rubato.events(trace)}


def test_record_explains_unless_told_otherwise(tracer, rubato):
    load = "bash -c 'sleep 0.05; for ((i = 0; i < 5000; i++)); do :; done'"
    tracer.run(f"""
        rubato record -o /tmp/all -- {load}
        rubato record --profile 0 --long-wait 1h --only-command -o /tmp/less -- {load}
        cp -r /tmp/all /tmp/less .""")
    stacks = {"rubato:sample", "rubato:wait_stack", "rubato:waker_stack"}
    plain = {"sched:sched_switch", "syscalls:sys_enter_execve"}
    assert stacks | plain <= names(rubato, "all")
    assert all(event["stack"] for event in rubato.events("all", "-e", "sample"))
    assert plain <= names(rubato, "less")
    assert "rubato:sample" not in names(rubato, "less")
    assert not rubato.events("less", "-e", "wait_stack", "--comm", "sleep")


@pytest.mark.slow
def test_start_explains_only_if_told_to(daemon, guest, rubato):
    guest.run("""
        rubato start plain -o /tmp/plain; rubato start all -e explain --long-wait 20ms -o /tmp/all
        sleep 0.05; rubato stop all; rubato stop plain; cp -r /tmp/all /tmp/plain .""")
    extra = {"rubato:wait_stack", "syscalls:sys_enter_execve"}
    assert extra <= names(rubato, "all")
    assert not extra & names(rubato, "plain")


@pytest.mark.arm
@pytest.mark.newest
def test_exec_has_the_arguments_and_no_environment(tracer, rubato):
    whole = [["-c", "a.c", "X=1,2"], ["", "two words", "it's", "...", "a\nb", "$é\\"], []]
    # The limit falls on each part of a word in turn.
    long = [["x" * length, "...y", "'''", "z" * 20] for length in range(995, 1012)]
    long += [["x" * 5000], ["a"] * 600, [""] * 600]
    (tracer.dir / "load").write_text(
        "".join(shlex.join(["/bin/true", *words]) + "\n" for words in whole + long))
    tracer.run("""HIDDEN=in-the-environment rubato record -e sched_process_exec -o trace \
        --where 'args == "/bin/true*"' -- bash load""")
    texts = [event["fields"]["args"] for event in rubato.events("trace", "-e", "sched")]
    assert len(texts) == len(whole + long)
    assert texts[0] == "/bin/true -c a.c X=1,2"
    assert [shlex.split(text)[1:] for text in texts[:len(whole)]] == whole
    assert "'...'" in texts[1]
    for text, words in zip(texts[len(whole):], long):
        assert text.endswith(" ...") and ARGS_MAX - 10 <= len(text) <= ARGS_MAX
        assert "..." not in text.split()[:-1]
        *kept, last = shlex.split(text)[1:-1]
        assert kept == words[:len(kept)] and words[len(kept)].startswith(last)
    for path in (tracer.dir / "trace").rglob("*"):
        assert path.is_dir() or b"in-the-environment" not in path.read_bytes()


@pytest.mark.newest
def test_exit_has_the_status_that_wait_gives(tracer, rubato):
    tracer.run("""rubato record -e sched_process_exit -o trace -- bash -c '
        sh -c "exit 3"; sh -c "kill -KILL \\$\\$"; sh -c "exit 255"; sh -c :'""")
    codes = [event["fields"]["exit_code"] for event in rubato.events("trace", "-e", "sched")
             if event["comm"] == "sh"]
    assert codes == [3 << 8, signal.SIGKILL, 255 << 8, 0]


@pytest.mark.arm
@pytest.mark.newest
def test_stolen_time_is_recorded_where_it_was_stolen(tracer, rubato):
    tracer.insmod("thief")
    pid = int(tracer.run(f"""
        taskset 2 sh -c 'echo 5000 >{STEAL}'
        rubato record -e default,steal --comm nobody -o trace -- taskset 2 sh -c '
            sleep 0.02
            for us in 30000 50 200; do echo $us >{STEAL}; sleep 0.02; done; echo $$'""").stdout)
    thefts = rubato.events("trace", "-e", "steal")
    assert [(event["cpu"], event["tid"], event["fields"]["ns"]) for event in thefts] == [
        (1, pid, 30_000_000), (1, pid, 200_000)]
