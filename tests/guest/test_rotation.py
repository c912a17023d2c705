# SPDX-License-Identifier: MIT
"""Chunks, retention and hooks."""
import re

import pytest

from stored import Recorder, Stream, babeltrace, chunks, events, numbers, summary, unbroken

pytestmark = pytest.mark.machine(kernel="6.12")
RECORD = "rubato record -e mark --subbuf-size 4k"


def sequence(series):
    return [int(chunk.name.split("-")[1]) for chunk in chunks(series)]


@pytest.mark.machine(kernel="6.1")
@pytest.mark.parametrize("option", ["--rotate-size 64k", "--rotate-every 200ms"])
def test_chunks_have_no_gap_or_overlap_and_stand_alone(tracer, host, rubato, option):
    tracer.run(f"""{RECORD} {option} -o /tmp/t -- \
        sh -c 'numbered-marks 0 0 12000 10000 & numbered-marks 1 0 12000 10000; wait'
        cp -r /tmp/t .""")
    series = tracer.dir / "t"
    assert len(chunks(series)) >= 4
    assert sequence(series) == list(range(1, len(chunks(series)) + 1))
    for cpu in (0, 1):
        assert numbers(unbroken(series, cpu)) == list(range(12000))
        unbroken(series, cpu, "frequency")
    for chunk in chunks(series):
        count = sum(events(chunk, cpu).recorded for cpu in (0, 1))
        assert babeltrace(host, chunk) == (count, {})
        assert rubato.info(chunk)["events"] == count
        # The last is empty if the trace stopped just as it rotated.
        assert not count or "wall_clock" in host.call("babeltrace2", chunk).stdout
        assert (chunk / "rubato/finished").exists()
    assert (rubato.info("t")["events"], rubato.info("t")["lost"]) == (24000, 0)
    assert babeltrace(host, "t") == (24000, {})


def test_keep_size_removes_only_the_oldest_of_its_own(tracer):
    lookalike = "chunk-00000000-20200101T000000Z"
    tracer.run(f"""mkdir -p /tmp/t/{lookalike}; cd /tmp/t
        echo mine | tee notes >{lookalike}/events_0
        {RECORD} --rotate-size 32k --keep-size 200k -o /tmp/t -- sh -c '
            first=$(echo chunk-00000001-*); echo mine >$first/notes; cp -r $first $first.saved
            numbered-marks 0 0 30000 5000'
        cp -r /tmp/t {tracer.dir}""")
    series = tracer.dir / "t"
    other, first, *kept = chunks(series)
    assert (series / "notes").exists() and (other / "events_0").exists()
    assert [path.name for path in first.iterdir()] == ["notes"]
    assert (series / f"{first.name}.saved/metadata").exists()
    size = sum(path.stat().st_size for chunk in kept for path in chunk.rglob("*") if path.is_file())
    assert 80 << 10 < size <= 200 << 10
    marks = numbers(events(chunk, 0) for chunk in kept)
    assert marks == list(range(30000 - len(marks), 30000))


def test_keep_free_leaves_room_on_the_disk(tracer):
    result = tracer.run(f"""mount -t tmpfs -o size=1M none /mnt
        {RECORD} --rotate-size 32k --keep-free 512k -o /mnt/t -- numbered-marks 0 0 60000 3000
        df -k --output=avail /mnt | tail -n 1""")
    assert 512 <= int(result.stdout.split()[-1]) < 800
    assert summary(result.stderr) == (60000, 0, 0)


def test_keep_for_and_order_survive_a_clock_that_starts_in_1970(daemon, guest):
    guest.run("""date +%s >/tmp/today; date -s @100
        rubato start t -e mark -o /tmp/t --rotate-every 1h --keep-for 1h
        numbered-marks 0 0 10; rubato rotate t
        date -s @$(</tmp/today); numbered-marks 0 10 10; rubato rotate t
        date -s @$(($(</tmp/today) - 9999)); numbered-marks 0 20 10; rubato rotate t
        date -s @$(</tmp/today); rubato stop t; cp -r /tmp/t .""")
    series = guest.dir / "t"
    assert ["-19700101T" in chunk.name for chunk in chunks(series)] == [True, True, False, False]
    assert numbers(unbroken(series, 0)) == list(range(30))


def test_a_chunk_is_removed_when_it_comes_of_age(daemon, guest):
    listing = guest.run("""rubato start t -e mark -o /tmp/t --rotate-every 1h --keep-for 2s
        rubato rotate t >/dev/null; echo /tmp/t/*; sleep 3; echo /tmp/t/*""").stdout
    assert [re.findall(r"chunk-0*(\d+)", line) for line in listing.splitlines()] == \
        [["1", "2"], ["2"]]


def test_the_hook_gets_each_finished_chunk_without_a_shell(tracer):
    (tracer.dir / "hook").write_text(
        '#!/bin/sh\ntest -e "$2/rubato/finished" && echo "$#|$1|$2" >>seen\nexit 3\n')
    result = tracer.run(f"""chmod +x hook
        {RECORD} --rotate-size 32k --hook './hook "two words"' -o '/tmp/a;b $x' -- \
            numbered-marks 0 0 4000 20000
        cp -r '/tmp/a;b $x' t""")
    made = chunks(tracer.dir / "t")
    assert len(made) > 1
    assert (tracer.dir / "seen").read_text().splitlines() == \
        [f"2|two words|/tmp/a;b $x/{chunk.name}" for chunk in made]
    assert result.stderr.count("exit status 3") == len(made)


def test_a_hook_that_hangs_holds_nothing_up_and_survives_a_crash(daemon, guest):
    (guest.dir / "hook").write_text(
        '#!/bin/sh\ntest -e /tmp/go || exec sleep 1000 >&- 2>&-\necho "$1" >>/tmp/seen\n')
    paths = guest.run("""chmod +x hook; rubato start t -e mark -o /tmp/t --hook $PWD/hook
        rubato rotate t; rubato rotate t""").stdout
    daemon.kill()
    guest.run("touch /tmp/go /tmp/seen")
    daemon.start()
    assert guest.run("until [ $(wc -l </tmp/seen) = 2 ]; do sleep 0.1; done; cat /tmp/seen",
                     timeout=20).stdout == paths


def test_a_snapshot_under_load_is_an_unbroken_run(daemon, guest, host):
    guest.run("""rubato start t -e mark --mode overwrite --buffer 16k -o /tmp/t
        numbered-marks 1 0 2000; numbered-marks 1 2000 999999999 & sleep 0.3
        for _ in {1..10}; do rubato snapshot t; done; kill $!; wait; cp -r /tmp/t .""")
    ends = []
    for snapshot in chunks(guest.dir / "t", "snapshot"):
        stream = events(snapshot, 1)
        assert stream.numbers == list(range(stream.overwritten, stream.closing.written))
        assert babeltrace(host, snapshot) == (stream.recorded, {})
        ends.append(stream.numbers[-1])
    assert len(ends) == 10 and ends == sorted(set(ends))


def test_a_flight_recorder_keeps_the_newest_frequency_history(tracer):
    recorder = Recorder(tracer, "--mode overwrite --frequency-buffer 64k -o t")
    # Every step of the wall clock is an event of the frequency channel.
    tracer.run("""taskset -c 0 python3 -ISc 'import time
for _ in range(6000): time.clock_settime(0, time.time()); time.sleep(0.0002)'""")
    recorder.end()
    streams = [Stream(tracer.dir / f"t/frequency_{cpu}") for cpu in (0, 1)]
    assert sum(stream.lost for stream in streams) == 0
    assert max(stream.overwritten for stream in streams) > 0
    assert max(stream.recorded for stream in streams) > 500
