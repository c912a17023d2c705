# SPDX-License-Identifier: MIT
"""The control commands, and what signals and reloads do to running traces."""
import re
import signal

import pytest

from harness import ROOT, scaling
from harness.daemon import SMALL_DISK, marks

pytestmark = pytest.mark.machine(kernel="6.1")

INTERFACE = "daemon/control/io.rubato.Control.varlink"


@pytest.mark.machine()
@pytest.mark.arm
def test_a_snapshot_neither_stops_nor_empties(daemon, guest, rubato):
    stored = guest.run("""
        rubato start flight --mode overwrite -o out
        rubato mark one
        rubato snapshot flight -o fetched >&2
        rubato mark two
        rubato snapshot FLIGHT
        rubato mark three
        rubato status >&2
        rubato stop flight""")
    assert marks(rubato, "fetched") == ["one"]
    assert marks(rubato, stored.stdout.strip()) == ["one", "two"]
    assert marks(rubato, max((guest.dir / "out").iterdir())) == ["one", "two", "three"]
    assert daemon.status()["traces"] == []


@pytest.mark.arm
def test_pause_rotate_and_marks(daemon, guest, rubato):
    chunk = guest.run("""
        mkdir here; cd here
        printf '#!/bin/sh\\necho "$1" >>/tmp/hooked\\n' >hook; chmod +x hook
        rubato start log -e sched_process_exec -o out --hook ./hook
        rubato mark --begin two words
        rubato pause log; rubato mark unseen; rubato status | grep -q 'log: healthy, paused'
        rubato resume log
        rubato rotate log
        rubato mark --end two words
        rubato mark --run -- sh -c 'echo held >&$RUBATO_MARK_FD'
        rubato stop log
        until [[ -f /tmp/hooked && $(wc -l </tmp/hooked) == 2 ]]; do sleep 0.1; done""").stdout
    assert marks(rubato, chunk.strip()) == ["two words"]
    events = rubato.events("here/out", "-e", "mark")
    assert [(event["comm"], event["fields"]["text"]) for event in events] == [
        ("rubato", "two words"), ("rubato", "two words"), ("sh", "held")]
    assert len({event["fields"]["kind"] for event in events}) == 3


@pytest.mark.machine(kernel="6.1", cpus=1, icount=True)
def test_frequencies_are_recorded_through_a_pause(daemon, guest, rubato):
    """Uses test_cpufreq, test_counter and true_time."""
    scaling.set_up(guest)
    guest.run(f"""
        start() {{ rubato start $1 -e sched_process_exec --counter test -o /tmp/$1 ${{@:2}}; }}
        start log; start flight --mode overwrite
        {scaling.stamp(50)}
        rubato pause log; rubato pause flight
        {scaling.stamp(20)}; change-speed 0 25 1000 5000
        rubato resume log; rubato resume flight
        {scaling.stamp(50)}
        rubato snapshot flight -o window; rubato stop flight; rubato stop log; cp -r /tmp/log .""")
    for trace in ("log", "window"):
        # The first is the trace's start.
        pauses = rubato.events(trace, "-e", "frequency:pause")[1:3]
        assert [event["fields"]["paused"] for event in pauses] == [1, 0]
        paused, resumed = (event["time"] for event in pauses)
        changes = rubato.events(trace, "-e", "frequency:change")
        assert [paused < change["time"] < resumed for change in changes] == [True] * 25
        stamps = scaling.stamps(rubato.events(trace))
        later = [stamp for stamp in stamps if stamp.time > paused]
        assert len(later) > 100 and later[0].time > resumed and len(stamps) > len(later)
        assert not any(stamp.is_outside for stamp in later)
        assert max(stamp.error for stamp in later) <= 10_000


@pytest.mark.arm
def test_status_counts_what_is_stored(daemon, guest, rubato):
    guest.run("""
        rubato start log -e sched_process_exec -o out
        rubato start flight -e sched_process_exec --mode overwrite --buffer 16K --trigger oops
        rubato mark --run -- bash -c 'for i in {1..5000}; do echo $i; done >&$RUBATO_MARK_FD'
        rubato pause log; rubato pause flight""")
    log, flight = daemon.status()["traces"]
    metrics = guest.run("rubato status --format prometheus; rubato stop log").stdout
    assert log["events"] == rubato.info("out")["events"] > 5000
    assert log["events"] == sum(cpu["events"] for cpu in log["cpus"])
    assert log["events_per_second"] > 0 and log["history_ns"] is None
    assert flight["overwritten"] > 0 and 0 < flight["history_ns"] < flight["elapsed_ns"]
    assert flight["fill_percent"] >= 75 and flight["output"] == f"{daemon.state}/flight"
    samples = dict(line.split() for line in metrics.splitlines() if not line.startswith("#"))
    assert samples['rubato_events_total{trace="log"}'] == str(log["events"])
    assert samples['rubato_healthy{trace="flight"}'] == samples['rubato_paused{trace="log"}'] == "1"
    trace_type = re.search(r"^type Trace \(.*?^\)", (ROOT / INTERFACE).read_text(), re.M | re.S)[0]
    described = re.findall(r"^  (\w+):", trace_type, re.M)
    assert set(flight) == set(described)


def test_names_are_refused_and_freed(daemon, guest):
    guest.run("rubato start one -o out")
    for command, status, cause in [
        ("start ONE", 1, "already exists"), ("start two -o out", 1, "another trace"),
        ("start two -e sched_swich", 2, "sched_switch"), ("snapshot one", 1, "flight recorder"),
        ("snapshot one -o x", 1, "flight recorder"), ("stop on", 1, "did you mean one"),
    ]:
        result = guest.run(f"rubato {command}", check=False)
        assert result.status == status and cause in result.stderr, command
    guest.run("""
        rubato stop one; rubato start one --duration 100ms
        while rubato status one; do sleep 0.1; done
        rubato start one; rubato stop one; rmmod rubato""")


@pytest.mark.arm
def test_signals_hand_over_or_stop(daemon, guest, rubato):
    guest.run("""
        rubato start log -e sched_process_exec -o log
        rubato start flight -e sched_process_exec -o flight --mode overwrite
        rubato start idle; rubato pause idle
        rubato mark 1""")
    assert daemon.kill(signal.SIGTERM).status == 0
    assert marks(rubato, min((guest.dir / "log").iterdir())) == ["1"]
    guest.run("rubato mark 2")
    daemon.start()
    guest.run("rubato mark 3")
    daemon.kill()
    guest.run("rubato mark 4")
    daemon.start()
    assert {trace["name"]: trace["state"] for trace in daemon.status()["traces"]} == {
        "log": "running", "flight": "running", "idle": "paused"}
    assert daemon.kill(signal.SIGINT).status == 0
    assert marks(rubato, "log") == marks(rubato, "flight") == ["1", "2", "3", "4"]
    guest.run("rmmod rubato")
    guest.insmod("rubato")


def test_a_reload_touches_only_what_changed(daemon, guest):
    def configure(text, command="rubato reload", **options):
        return guest.run(f"mkdir -p {daemon.config}; printf '{text}' >{daemon.config}/a.conf; "
                         f"{command}", **options)

    def logged(verb):
        return sorted(re.findall(rf"(\w+): {verb}", daemon.log))

    guest.run("rubato start manual")
    configure(r"[same]\nbuffer=1M\n[changed]\nbuffer=1M\n[gone]\n")
    configure(r"[SAME]\r\nBuffer = 1024KiB\r\n[changed]\nbuffer=2M\n[new]\n",
              f"kill -HUP {daemon.job.pid}")
    daemon.job.expect("new: started")
    guest.run("rubato reload")
    assert logged("started") == ["changed", "changed", "gone", "manual", "new", "same"]
    assert logged("stopped") == ["changed", "gone"]

    result = configure(r"[same]\nwhere=next_pdi==1\n", check=False)
    assert "a.conf:1: " in result.stderr and "next_pid" in result.stderr
    assert logged("stopped") == ["changed", "gone"]
    result = configure(r"[same]\nevents=sched_swich\n", check=False)
    assert result.status == 1 and "a.conf:2: " in result.stderr
    daemon.kill()
    daemon.start()
    report = daemon.status()
    assert "a.conf:2: " in report["config_problem"]["cause"]
    assert logged("taken over") == ["changed", "manual", "new", "same"]
    assert len(report["traces"]) == 4 and not logged("stopped")

    assert configure(r"[same]\nbuffer=1M\n[bad]\noutput=/proc/x\n", check=False).status == 1
    result = guest.run("rubato status", check=False)
    assert result.status == 1 and "bad: UNHEALTHY, failed" in result.stdout
    configure(r"[same]\nbuffer=1M\n[bad]\n", "rubato reload; rubato status")
    assert logged("started") == ["bad"] and logged("stopped") == ["changed", "new"]


@pytest.mark.slow
def test_a_hung_output_holds_up_nothing_else(daemon, guest, rubato):
    guest.run(SMALL_DISK + """
        rubato start stuck -e sched_process_exec -o /mnt/stuck --buffer 64K
        rubato start flight -e sched_process_exec --mode overwrite
        fsfreeze -f /mnt
        rubato mark --run -- bash -c 'for i in {1..2000}; do echo $i; done >&$RUBATO_MARK_FD'""")
    try:
        waiting = [guest.start(f"rubato {command}")
                   for command in ("stop stuck", "start late -o /mnt/late")]
        guest.run("while rubato status stuck; do sleep 0.3; done", timeout=30)
        stuck = daemon.status("stuck")
        assert stuck["state"] == "stopping" and "blocked" in stuck["problem"]["cause"]
        assert daemon.status("late")["state"] == "starting"
        guest.run("rubato status flight; rubato snapshot flight -o window; rubato stop flight")
        assert [job.status for job in waiting] == [None, None]
    finally:
        guest.run("fsfreeze -u /mnt")
    for job in waiting:
        job.wait()
    guest.run("cp -r /mnt/stuck .")
    assert marks(rubato, "stuck") == marks(rubato, "window") == [str(n) for n in range(1, 2001)]


@pytest.mark.slow
def test_fifty_clients_at_once(daemon, guest, rubato):
    guest.run("""
        rubato start flight -e sched_process_exec --mode overwrite --buffer 64K -o /tmp/flight
        rubato start log -e sched_process_exec -o /tmp/log
        for i in {1..10}; do
            rubato snapshot flight & rubato snapshot flight -o /tmp/copy$i &
            rubato rotate log & rubato mark $i & (rubato start t$i --buffer 64K; rubato stop t$i) &
        done >/dev/null
        for job in $(jobs -p); do wait $job; done
        rubato stop log; cp -r /tmp/log .
        [[ $(echo /tmp/flight/* /tmp/copy* | wc -w) == 20 ]]""", timeout=120)
    assert sorted(map(int, marks(rubato, "log"))) == list(range(1, 11))
    assert [trace["name"] for trace in daemon.status()["traces"]] == ["flight"]
