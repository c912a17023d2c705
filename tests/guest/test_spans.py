# SPDX-License-Identifier: MIT
"""Programs' spans and counters, and writes to trace_marker, in real recordings."""
from collections import Counter

import pytest

TRACING = "/sys/kernel/tracing"
MOUNT = f"mountpoint -q {TRACING} || mount -t tracefs tracefs {TRACING}"
FRAME = 'span:mark && text == "frame"'
RECORDERS = pytest.mark.parametrize(
    "recorder", ["module", pytest.param("ftrace", marks=pytest.mark.slow)])


def spans(rubato, trace, where=FRAME):
    return [span for span in rubato.events(trace, "--where", where) if span["event"] == "span:mark"]


@pytest.mark.arm
def test_record_gathers_from_all_that_its_command_starts(tracer, rubato):
    tracer.run("""rubato record -e sched -o trace -- sh -c '
        spanner frames=1 fork=2 late=5
        spanner drop frames=4
        unshare --net --pid --fork --time --boottime 1000 spanner frames=5'
        ! ls /dev/shm/.rubato-spans-*""")
    found = spans(rubato, "trace")
    assert sorted(Counter(span["pid"] for span in found).values()) == [2, 2, 4, 5]
    assert rubato.info("trace")["lost"] == 0
    # The kernel's events agree on who wrote each, and on when.
    events = rubato.events("trace", "-e", "sched_process_fork,sched_process_exit")
    born = {event["fields"].get("child_pid"): event["time"] for event in events}
    ended = {event["tid"]: event["time"] for event in events if event["event"].endswith("exit")}
    assert all(born[span["tid"]] < span["time"] < ended[span["tid"]] for span in found)


def test_every_output_holds_them(tracer, rubato):
    tracer.run("""
        record="rubato record -e sched_process_exit"
        $record -o flat.rbt -- spanner frames=50
        $record -o - -- spanner frames=50 >piped.rbt
        $record -o ring --mode overwrite -- spanner frames=50
        $record -o chunks --rotate-every 100ms -- spanner frames=25 \\
            run='until [ $(ls chunks | wc -l) -ge 3 ]; do sleep 0.05; done' frames=25
        $record -o some --where 'text == frame' -- spanner frames=50
        rubato count --live -e span:mark --by text --format json -- spanner frames=50 >counted""")
    for trace in "flat.rbt", "piped.rbt", "ring", "chunks", "some":
        assert len(spans(rubato, trace)) == 50, trace
    assert rubato.info("some")["events"] == 100
    assert '"frame"' in (counted := (tracer.dir / "counted").read_text()) and "50" in counted


@pytest.mark.newest
@RECORDERS
def test_trace_marker_is_recorded_and_ftrace_keeps_it_too(tracer, rubato, recorder):
    option = f"{MOUNT}; test -e {TRACING}/options/copy_trace_marker"
    if recorder == "ftrace" and tracer.run(option, check=False).status:
        pytest.skip("this kernel gives an instance no copy")
    tracer.run(f"""{MOUNT}
        settings() (cd {TRACING}; cat tracing_on current_tracer trace_options set_event)
        settings >before
        export -f settings
        rubato record --recorder {recorder} -e sched_process_exit -o trace -- bash -c '
            for text in "B|$$|frame" "C|$$|depth|3" E hello; do
                echo "$text" >{TRACING}/trace_marker
            done
            printf %2000s >{TRACING}/trace_marker
            rubato mark once
            settings >during'
        cmp before during
        grep -q hello {TRACING}/trace""")
    assert [span["comm"] for span in spans(rubato, "trace")] == ["bash"]
    texts = [event["fields"]["text"] for event in rubato.events("trace", "-e", "rubato:mark")]
    assert texts[2:4] == ["E", "hello"] and len(texts[4]) >= 1024 and texts[5:] == ["once"]
    counters = rubato("report", "trace", "--view", "counters", "--format", "json").json()
    assert [(row["name"], row["last"]) for row in counters["views"]["counters"]] == [("depth", 3)]


@RECORDERS
@pytest.mark.parametrize("program", [
    "spanner begin=other run='sleep 0.2' end late=200",
    """rubato mark --run -- bash -c 'exec >&$RUBATO_MARK_FD; echo "B|1|frame"; echo "B|1|other"
                                     sleep 0.2; echo E; echo "E|1"'"""], ids=["library", "atrace"])
def test_a_late_frame_fires_a_trigger_and_is_in_the_snapshot(guest, rubato, recorder, program):
    if recorder == "module":
        guest.insmod("rubato")
    wait = "until ls saved/snapshot-*; do sleep 0.05; done"
    (guest.dir / "program").write_text(f"{program}\n{wait}")
    guest.run(f"""
        rubato record -e sched --mode overwrite -o saved --trigger '{FRAME} && duration > 150ms' \\
            --recorder {recorder} -- sh program""")
    snapshot = min((guest.dir / "saved").glob("snapshot-*"))
    (fired,) = rubato.info(snapshot)["triggers"]
    (late,) = spans(rubato, snapshot)
    assert fired["duration_ns"] == pytest.approx(late["fields"]["duration"], rel=0.5)
    assert fired["time"] >= late["time"]
