# SPDX-License-Identifier: MIT
"""The reserve of free space, and what retention keeps and says."""
import re

import pytest

from stored import Recorder, chunks, numbers, summary, unbroken

pytestmark = pytest.mark.machine(kernel="6.12")

DISK = "mount -t tmpfs -o size=2M none /mnt"
RESERVE = 2048 // 10  # KiB
FILL = "numbered-marks 0 0 160000"
SLACK = 16  # KiB, for side files and closing packets


def free_kib(guest):
    return int(guest.run("df -k --output=avail /mnt").stdout.split()[-1])


def removed(text):
    found = re.search(r"; retention removed (\d+) events in (\d+) chunks? \(", text)
    assert found, text
    return tuple(map(int, found.groups()))


def texts(rubato, trace):
    return [int(event["fields"]["text"][1:]) for event in rubato.events(trace, "-e", "mark")]


@pytest.mark.parametrize("output, trace, left", [
    ("-o /mnt/t", "t", RESERVE),
    ("-o /mnt/t.rbt", "t.rbt", RESERVE),
    ("-o - >/mnt/t.rbt", "t.rbt", RESERVE),
    ("-o /mnt/t --rotate-size 256k --reserve 1M", "t", 1024),
    ("-o /mnt/t --mode overwrite --buffer 4M", "t", RESERVE // 8)])
def test_a_recording_leaves_the_reserve_and_counts_the_rest(tracer, rubato, output, trace, left):
    result = tracer.run(f"""{DISK}
        rubato record -e mark --buffer 2M --subbuf-size 32k {output} -- {FILL} || echo status $?
        cp -r /mnt/{trace} .""")
    assert "status 125" in result.stdout and "the reserve of" in result.stderr
    assert left - 2 * SLACK <= free_kib(tracer) < left + 64
    recorded, lost, _ = summary(result.stderr)
    info = rubato.info(trace)
    assert (info["events"], info["lost"]) == (recorded, lost)
    assert lost and recorded + lost == 160000


def test_with_no_room_a_recording_is_refused_unless_told_otherwise(tracer):
    result = tracer.run(f"""{DISK}; head -c 1900k /dev/zero >/mnt/filler
        for output in t t.rbt; do rubato record -e mark -o /mnt/$output -- echo ran || true; done
        ls /mnt; rubato record -e mark -o /mnt/t --reserve 0 -- echo ran""")
    assert result.stdout.split() == ["filler", "ran"]
    assert result.stderr.count("--reserve") == 2


def test_a_trace_waits_at_the_reserve_and_leaves_room_for_a_snapshot(daemon, guest, rubato):
    guest.run(f"""{DISK}; head -c 512k /dev/zero >/mnt/filler
        rubato start flight -e mark --mode overwrite --buffer 128k -o /mnt/flight
        rubato start t -e mark --buffer 64k --rotate-size 128k -o /mnt/t
        numbered-marks 0 0 80000 500; numbered-marks 1 0 10000
        while rubato status t; do sleep 0.1; done""")
    assert "the reserve of" in daemon.status("t")["problem"]["cause"]
    guest.run(f"""rubato snapshot flight; rubato stop flight
        mkdir -p {daemon.config}; printf '[late]\\nevents=mark\\noutput=/mnt/late\\n' \
            >{daemon.config}/late.conf
        rubato reload; ! rubato status late""")
    assert daemon.status("late")["state"] == "running"
    guest.run("""cp -r /mnt/flight .; rm -r /mnt/flight /mnt/filler
        until rubato status; do sleep 0.1; done
        numbered-marks 0 80000 100; rubato stop t; rubato stop late; cp -r /mnt/t /mnt/late .""")
    for snapshot in chunks(guest.dir / "flight", "snapshot"):
        assert rubato.info(snapshot)["lost"] == 0
    streams = unbroken(guest.dir / "t", 0)
    kept = numbers(streams)
    assert kept[0] == 0 and kept[-100:] == list(range(80000, 80100))
    assert len(kept) + sum(stream.lost for stream in streams) == 80100
    assert texts(rubato, "late") == list(range(80000, 80100))


def test_a_triggers_snapshot_waits_until_all_of_it_fits(tracer, rubato):
    tracer.run(f"{DISK}; head -c 1700k /dev/zero >/mnt/filler; cp /bin/true /tmp/fire")
    recorder = Recorder(tracer, """--mode overwrite --buffer 1M -o /mnt/t \
        --trigger 'sched_process_exec && filename == "/tmp/fire"'""")
    tracer.run("numbered-marks 0 0 12000; /tmp/fire")
    recorder.job.expect("the reserve of")
    assert tracer.run("ls /mnt/t; rm /mnt/filler").stdout == ""
    recorder.job.expect("fired at")
    tracer.run("cp -r /mnt/t .")
    recorder.end()
    assert texts(rubato, "t") == list(range(12000))


def test_small_chunks_leave_inodes_free(tracer):
    result = tracer.run("""mount -t tmpfs -o size=8M,nr_inodes=200 none /mnt
        rubato record -e mark --rotate-every 10ms -o /mnt/t -- sh -c '
            until grep -q inodes /tmp/said; do sleep 0.1; done' 2>/tmp/said
        df --output=iavail /mnt""")
    assert 5 < int(result.stdout.split()[-1]) < 20


def test_a_receiver_waits_at_the_reserve(tracer, rubato):
    tracer.run(f"""{DISK}; head -c 1500k /dev/zero >/mnt/filler
        rubato record -e mark --subbuf-size 16k -o /tmp/t.rbt -- numbered-marks 0 0 40000""")
    receiver = tracer.start("exec rubato receive - -o /mnt/t </tmp/t.rbt")
    receiver.expect("the reserve of")
    assert free_kib(tracer) >= RESERVE - SLACK
    tracer.run("rm /mnt/filler")
    receiver.wait()
    tracer.run("cp -r /mnt/t .")
    assert numbers(unbroken(tracer.dir / "t", 0)) == list(range(40000))


@pytest.mark.parametrize("output", ["t", "t.rbt"])
def test_a_limit_below_the_buffers_keeps_the_newest_events(tracer, rubato, output):
    result = tracer.run(f"""
        rubato record -e syscalls --keep-size 256K -o /tmp/{output} -- sh -c '
            dd if=/dev/zero of=/dev/null bs=1 count=20000 status=none; numbered-marks 0 0 10'
        cp -r /tmp/{output} .""")
    recorded, lost, _ = summary(result.stderr)
    events, _ = removed(result.stderr)
    info = rubato.info(output)
    assert info["events"] > 500 and info["events"] + events == recorded
    assert info["earlier"] + info["events"] + info["lost"] == recorded + lost
    assert texts(rubato, output) == list(range(10))


def test_neither_a_stub_nor_empty_chunks_push_out_the_newest_events(tracer, rubato):
    recorder = Recorder(tracer, "--rotate-every 50ms --keep-size 40k -o /tmp/t")
    recorder.freeze()
    tracer.run(f"""numbered-marks 0 0 9000; kill -CONT {recorder.pid}; sleep 0.5
        numbered-marks 0 9000 1; sleep 0.7""")
    said = recorder.end()
    tracer.run("cp -r /tmp/t .")
    assert removed(said)[0] == 0 and "larger than --keep-size" in said
    assert len(chunks(tracer.dir / "t")) == 3
    assert texts(rubato, "t") == list(range(9001))
    info = rubato.info("t")
    assert (info["lost"], info["earlier"], info["damaged"]) == (0, 0, False)
    assert rubato("print", "t").stderr == ""


def test_status_and_stop_say_what_retention_removed(daemon, guest, rubato):
    guest.run("""rubato start t -e mark --keep-size 200k -o /tmp/t
        numbered-marks 0 0 20000 3000; rubato rotate t""")
    before = daemon.status("t")
    assert before["removed_events"] > 5000 and before["removed_bytes"] > 100 << 10
    daemon.kill()
    daemon.start()
    assert daemon.status("t")["removed_events"] >= before["removed_events"]
    result = guest.run("""rubato status t; rubato status t --format prometheus
        numbered-marks 0 20000 5000 3000; rubato stop t; cp -r /tmp/t .""")
    assert re.search(r"removed  [\d,]+ events in \d+ chunks", result.stdout)
    assert 'rubato_removed_events_total{trace="t"}' in result.stdout
    events, count = removed(result.stderr)
    assert texts(rubato, "t") == list(range(events, 25000))
    assert int(chunks(guest.dir / "t")[0].name.split("-")[1]) == count + 1
    assert rubato.info("t")["earlier"] == events
