# SPDX-License-Identifier: MIT
"""Recording into flat files, pipes and commands. The format itself is tested on the host."""
import re
import signal

import pytest

from harness import ROOT
from harness.daemon import marks
from stored import Recorder, chunks, numbers, summary, unbroken

pytestmark = pytest.mark.machine(kernel="6.1")

COUNT = 20000
MARKS = f"numbered-marks 0 0 {COUNT}"


def numbered(count):
    return [f"#{number:09}" for number in range(count)]


def until(guest, condition):
    guest.run(f"until {condition}; do sleep 0.05; done", timeout=90)


def test_it_is_read_from_a_shared_folder(tracer):
    """Linux 6.1's 9p ends a read early if the file was opened with O_NONBLOCK."""
    tracer.run(f"rubato record -e mark -o plain.rbt -- {MARKS}")
    assert tracer.run("rubato print plain.rbt -e mark --count").stdout == f"{COUNT}\n"


def test_every_output_holds_the_same(tracer, rubato):
    record = "rubato record -e mark --subbuf-size 64K"
    result = tracer.run(f"""
        {record} -o plain.rbt -- {MARKS}
        {record} -o small.rbt --compress -- {MARKS}
        {record} -o - -- {MARKS} | cat >piped.rbt
        {record} -o 'exec:cat >command.rbt' --compress -- {MARKS}
        {record} -o 'exec:rubato receive - -o received' -- {MARKS}
        {record} -o - --compress -- {MARKS} | rubato receive - -o one-way
        {record} -o - -- {MARKS} | rubato print - -e mark --count""")
    assert result.stdout.endswith(f"\n{COUNT}\n")
    for trace in ("plain.rbt", "small.rbt", "piped.rbt", "command.rbt", "received", "one-way"):
        assert marks(rubato, trace) == numbered(COUNT), trace
    plain, small = ((tracer.dir / name).stat() for name in ("plain.rbt", "small.rbt"))
    assert small.st_size < plain.st_size / 3 and plain.st_mode & 0o077 == 0


def test_the_recipes_for_adb_work_on_the_terminal_that_adbd_gives(daemon, guest, rubato):
    recipes = re.findall(r"(?m)^adb (exec-out .*)", (ROOT / "docs/porting.md").read_text())
    guest.run(f"""rubato start flight --mode overwrite -e mark; rubato mark kept
        {"; ".join(recipes).replace("10s", "100ms")}
        exec-out 'rubato record -e mark -o - -- sh -c "echo out; echo err >&2; {MARKS}"' >a.rbt""")
    assert marks(rubato, "flight.rbt") == ["kept"]
    assert rubato.events("busy.rbt", "-e", "sched_switch")
    assert marks(rubato, "a.rbt") == numbered(COUNT)


@pytest.mark.arm
def test_another_machine_reads_the_file(tracer, rubato):
    tracer.run("rubato record -e mark,syscalls -o /tmp/a.rbt -- numbered-marks 0 0 300; "
               "rubato print /tmp/a.rbt >printed; cp /tmp/a.rbt .")
    assert marks(rubato, "a.rbt") == numbered(300)
    assert rubato("print", "a.rbt").stdout == (tracer.dir / "printed").read_text()


def test_a_killed_recorder_leaves_a_file_that_repair_closes(tracer, rubato):
    recorder = Recorder(tracer, "--subbuf-size 4K --compress -o /tmp/a.rbt --flush-every 50ms")
    tracer.run(MARKS)
    until(tracer, f"[ $(rubato print /tmp/a.rbt -e mark --count 2>&-) = {COUNT} ]")
    recorder.send("KILL")
    recorder.job.signal(signal.SIGKILL)
    recorder.job.wait(check=False)
    tracer.run("cp /tmp/a.rbt .")
    assert rubato("print", "a.rbt", "--count", check=False).status == 1
    rubato("repair", "a.rbt", "-o", "sound.rbt")
    assert marks(rubato, "sound.rbt") == numbered(COUNT)


def test_a_reader_that_leaves_ends_the_trace(tracer):
    for output, words in [("- | head -c 100 >/dev/null", "nobody reads standard output"),
                          ("'exec:head -c 100000 >/dev/null'", "stopped reading the trace"),
                          ("'exec:exit 3'", "exit status 3"),
                          ("exec:no-such-command", "exit status 127")]:
        result = tracer.run(f"""
            while :; do numbered-marks 0 0 1000 1000; done >/dev/null 2>&1 &
            trap 'kill $!' EXIT
            rubato record -e mark --subbuf-size 4K -o {output}""", check=False)
        assert result.status == 1 and words in result.stderr, output


def test_a_stuck_command_costs_events_and_no_time(tracer, rubato):
    tracer.run("mkfifo /tmp/gate")
    recorder = Recorder(tracer, "--buffer 64K -o 'exec:exec >late.rbt; read go </tmp/gate; cat'")
    tracer.run("numbered-marks 0 0 120000; echo >/tmp/gate")
    recorded, lost, _ = summary(recorder.end())
    assert lost > 0 and recorded + lost == 120000
    assert int(rubato("print", "late.rbt", "-e", "mark", "--count").stdout) == recorded
    assert rubato.info("late.rbt")["lost"] == lost


@pytest.mark.slow
def test_the_daemon_writes_flat_chunks_across_its_own_death(daemon, tracer, rubato):
    tracer.run("""
        rubato start plain -e mark --subbuf-size 4K -o /tmp/plain.rbt --rotate-size 128K
        rubato start small -e mark --subbuf-size 4K -o /tmp/small --compress
        rubato start far -e mark --subbuf-size 4K -o 'exec:rubato receive - -o /tmp/far'
        rubato start flight -e mark --mode overwrite -o /tmp/flight --compress""")
    writer = tracer.start(f"numbered-marks 0 0 {COUNT} 10000")
    for _ in range(2):
        daemon.kill()
        daemon.start()
    writer.wait()
    tracer.run("""rubato snapshot flight -o mine.rbt
        for name in plain small far flight; do rubato stop $name; done
        cp -r /tmp/{plain.rbt,small,far,flight} .""")
    assert len(list(tracer.dir.glob("plain.rbt/chunk-*.rbt"))) > 1
    assert [path.suffix for path in tracer.dir.glob("small/*")] == [".rbt"]
    for trace in ("plain.rbt", "small", "far", "flight", "mine.rbt"):
        assert marks(rubato, trace) == numbered(COUNT), trace
    assert numbers(unbroken(tracer.dir / "far", 0)) == list(range(COUNT))

    result = tracer.run("rubato start out -o -", check=False)
    assert result.status == 2 and "standard output" in result.stderr


def test_a_killed_receiver_is_run_again(tracer):
    command = "echo $$ >/tmp/pid; exec rubato receive - -o /tmp/got"
    recorder = Recorder(tracer, f"--subbuf-size 4K -o 'exec:{command}'")
    writer = tracer.start(f"numbered-marks 0 0 {COUNT} 10000")
    for _ in range(2):
        until(tracer, "[ -s /tmp/pid ] && ls /tmp/got/chunk-*/events_0")
        tracer.run("pid=$(</tmp/pid); rm /tmp/pid; kill -KILL $pid")
    writer.wait()
    until(tracer, "[ -s /tmp/pid ]")
    assert summary(recorder.end()) == (COUNT, 0, 0)
    tracer.run("cp -r /tmp/got .")
    assert numbers(unbroken(tracer.dir / "got", 0)) == list(range(COUNT))


def test_a_flight_recorder_sends_each_snapshot(daemon, tracer, rubato):
    tracer.run("""
        rubato start flight -e mark --mode overwrite -o 'exec:rubato receive - -o /tmp/got'
        numbered-marks 0 0 100; rubato snapshot flight
        numbered-marks 0 100 100; rubato stop flight
        cp -r /tmp/got .""")
    assert [marks(rubato, each) for each in chunks(tracer.dir / "got", "snapshot")] == [
        numbered(100), numbered(200)]
    assert marks(rubato, "got") == numbered(200)
