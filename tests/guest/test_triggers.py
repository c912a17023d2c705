# SPDX-License-Identifier: MIT
"""A flight recorder that takes its own snapshots."""
import time

import pytest

from reported import record

pytestmark = pytest.mark.realtime

RECORD = "rubato record --mode overwrite -o trace"


def snapshots(guest):
    return sorted((guest.dir / "trace").glob("snapshot-*"))


def marks(rubato, trace):
    return [event["fields"]["text"] for event in rubato.events(trace, "-e", "rubato:mark")
            if event["event"] == "rubato:mark"]


def test_a_slow_wakeup_is_caught_with_what_came_before_and_after(tracer, rubato):
    result = tracer.run(f"""
        cp /bin/bash /tmp/victim
        {RECORD} -e default \\
            --trigger 'span:wakeup && duration > 400ms && comm == victim' --post-trigger 1s \\
            -- taskset 2 bash -c '
            /tmp/victim -c "kill -STOP \\$\\$" &
            until [[ $(</proc/$!/stat) == *") T "* ]]; do sleep 0.05; done
            echo before >/dev/rubato
            chrt -f 1 bash -c "kill -CONT $!; end=\\$((\\${{EPOCHREALTIME/./}} + 800000))
                while ((\\${{EPOCHREALTIME/./}} < end)); do :; done"
            echo after >/dev/rubato; sleep 2.5; echo late >/dev/rubato'""")
    fired, last = snapshots(tracer)
    assert marks(rubato, fired) == ["before", "after"] and marks(rubato, last)[-1] == "late"
    assert "triggers: 1 fired" in result.stderr

    trigger, = rubato.info(fired)["triggers"]
    span, = rubato.events(fired, "--where", "span:wakeup && duration > 400ms && comm == victim")
    assert (trigger["event"], trigger["cpu"]) == ("sched:sched_switch", 1)
    assert trigger["trigger"].startswith("span:wakeup && duration > 400ms")
    assert trigger["duration_ns"] == pytest.approx(span["fields"]["duration"], rel=0.02)


@pytest.mark.parametrize("trigger, event", [
    ("sys_enter_openat && filename == /tmp/fire", "syscalls:sys_enter_openat"),
    ("span:syscall && syscall == openat && filename == '*/fire' && ret == ENOENT",
     "syscalls:sys_exit_openat"),
    ("span:mark && text == step && duration > 200ms", "rubato:mark"),
])
def test_only_the_selected_task_s_matching_event_fires(tracer, rubato, trigger, event):
    result = tracer.run(f"""
        printf '%s\\n' 'printf "\\2$1" >/dev/rubato; : </tmp/$2; sleep $3' \\
            'printf "\\3$1" >/dev/rubato' >/tmp/job
        cp /bin/bash /tmp/chosen
        {RECORD} -e sched_process_exec --comm chosen --holdoff 1ms \\
            --trigger "{trigger}" -- bash -c '
            bash /tmp/job other fire 0.3; /tmp/chosen /tmp/job other none 0
            echo now >/dev/rubato; /tmp/chosen /tmp/job step fire 0.3; sleep 0.5'""")
    assert "triggers: 1 fired, 0 held off" in result.stderr
    fired = snapshots(tracer)[0]
    assert [each["event"] for each in rubato.info(fired)["triggers"]] == [event]
    assert "now" in marks(rubato, fired)


# Each write to its comm renames the one task, within a span.
@pytest.mark.parametrize("options, test, count", [
    ("", "comm == one", 3),
    ("", "ret == 5 && !(comm == one) && context.pid > 1", 1),
    ("--comm two", "duration > 1h || count == 5", 1),
])
def test_a_span_is_judged_by_its_task_as_it_began(tracer, options, test, count):
    result = tracer.run(f"""{RECORD} -e sched_process_exec {options} --holdoff 1h \
        --trigger 'span:syscall && syscall == write && fd == 1 && ({test})' -- bash -c '
            for name in one one two one three two three; do
                printf $name >/proc/self/comm
            done'""")
    assert f"triggers: 1 fired, {count - 1} held off" in result.stderr


# All marks have one text. `long_end` closes the first, and no other span holds the sleep.
@pytest.mark.parametrize("story, options", [
    ("begin; sleep 1; (begin; end); (begin; end); long_end", ""),
    ("begin; sleep 1; begin; end; echo req; long_end", ""),
    ("(begin); sleep 1; (begin); begin; end; (end); (long_end)", ""),
    ("begin; sleep 1; for n in {1..200}; do begin; done; for n in {1..200}; do end; done; long_end",
     ""),
    ("begin; sleep 1; (printf other >/proc/self/comm; begin; end); long_end", "--comm bash"),
], ids=["threads", "nested", "handed-on", "deep", "unselected"])
def test_marks_of_one_text_pair_within_a_thread_first(tracer, rubato, story, options):
    (tracer.dir / "story").write_text(f"""
        exec >/dev/rubato
        begin() {{ printf '\\2req'; }}
        end() {{ printf '\\3req'; }}
        long_end() {{ echo next; end; }}
        {story}""")
    result = tracer.run(f"""{RECORD} -e sched_process_exec {options} --holdoff 1ms \\
        --trigger 'span:mark && text == req && duration > 1s' -- bash story""")
    assert "triggers: 1 fired, 0 held off" in result.stderr
    texts = [event["fields"].get("text", "fired") for event in
             rubato.events(snapshots(tracer)[-1], "-e", "rubato:mark,rubato:trigger")]
    assert texts[texts.index("next"):][:3] == ["next", "req", "fired"]


@pytest.mark.slow
def test_the_oldest_marks_give_way_when_too_many_are_open(tracer):
    result = tracer.run(f"""{RECORD} -e default --trigger 'span:mark && text == last' \\
        -- bash -c '
        for text in {{1..4100}} last; do printf "\\002$text"; done
        printf "\\3last"' >/dev/rubato""")
    assert "triggers: 1 fired" in result.stderr and "rubato: 5 open spans gave way" in result.stderr


@pytest.mark.machine(kernel="6.12", icount=True)
@pytest.mark.parametrize("test", ["duration > 25ms", "!(duration <= 25ms)"])
def test_a_span_fires_only_past_its_length(tracer, rubato, test):
    extra_ms = 6 if tracer.machine.kernel == "debug" else 0  # by which its stalls overrun
    stalls = "; ".join(f"plant-stall hog {ms - extra_ms}" for ms in (22, 28))
    record(tracer, stalls, f"""-e default --mode overwrite --holdoff 1ms \\
           --comm victim --trigger 'span:runnable && {test}'""", "plant-stall")
    trigger, = rubato.info(snapshots(tracer)[-1])["triggers"]
    assert 27e6 < trigger["duration_ns"] < 30e6


def test_a_trigger_as_the_trace_stops_is_saved_once(tracer):
    for _ in range(4):
        tracer.run(f"{RECORD} -e sched_process_exec --force --trigger 'text == now' -- "
                   "sh -c 'echo now >/dev/rubato'")
        assert 1 <= len(snapshots(tracer)) <= 2


def test_a_flood_cannot_overwrite_the_pinned_window(tracer, rubato):
    tracer.run(f"""{RECORD} -e 'sys_*_getppid' --buffer 256K --trigger 'text == now' \\
        --post-trigger 2s -- taskset 1 bash -c 'load syscall 50000; echo now >/dev/rubato
                                                load syscall 50000; sleep 2.5'""")
    fired, last = snapshots(tracer)
    names = [event["event"] for event in rubato.events(fired)]
    assert names.index("rubato:trigger") == names.index("rubato:mark") + 1 > 15000
    for snapshot in fired, last:
        info = rubato.info(snapshot)
        assert info["lost"] > 0
    assert info["events"] + info["lost"] + sum(cpu["overwritten"] for cpu in info["cpus"]) >= 200000


@pytest.mark.machine(kernel="6.1")
def test_a_storm_is_held_off_and_counted_across_a_restart(daemon, guest):
    def storm(fired):
        guest.run("for n in {1..20}; do echo storm >/dev/rubato; done")
        for _ in range(100):
            if len(snapshots(guest)) == fired:
                return daemon.status("alarm")
            time.sleep(0.1)
        raise AssertionError(f"{len(snapshots(guest))} snapshots, not {fired}")

    guest.run("rubato start alarm --mode overwrite --trigger 'text == storm' --holdoff 1h "
              f"-o {guest.dir}/trace")
    daemon.kill()
    guest.run("echo storm >/dev/rubato")
    daemon.start()
    status = storm(1)
    assert (status["triggers_fired"], status["triggers_held_off"]) == (1, 20)
    assert "triggers 1 fired, 20 held off" in guest.run("rubato status").stdout


@pytest.mark.kernel_trouble
def test_a_kernel_warning_fires(tracer, rubato):
    tracer.run(f"{RECORD} -e default --trigger oops -- "
               f"bash -c 'insmod {tracer.module('misbehave')}; sleep 1'")
    fired, _ = snapshots(tracer)
    assert [each["trigger"] for each in rubato.info(fired)["triggers"]] == ["oops"]
