# SPDX-License-Identifier: MIT
"""A trace of the daemon's goes on through crashes, a failing output and a power cut."""
import pytest

from harness.daemon import SMALL_DISK
from stored import Stream, babeltrace, chunks, events, numbers, unbroken, written

pytestmark = pytest.mark.machine(kernel="6.12")

START = "rubato start t -e mark --subbuf-size 4k"


def await_health(guest, healthy):
    """Returns what status says once its verdict is this."""
    return guest.run(f"""until said=$(rubato status t); [ $? = {0 if healthy else 1} ]; do sleep 0.1
        done; echo "$said" """, timeout=30).stdout


@pytest.mark.parametrize("kills", [15, pytest.param(100, marks=pytest.mark.slow)])
def test_kill_9_at_random_moments_loses_and_doubles_nothing(daemon, guest, host, rubato, kills):
    guest.run(f"{START} --buffer 16M --rotate-every 20ms -o /tmp/t")
    daemon.kill()
    result = guest.run(f"""
        numbered-marks 0 0 999999999 30000 & first=$!
        numbered-marks 1 0 999999999 30000 & second=$!
        mkfifo /tmp/log
        for _ in {{1..{kills}}}; do
            rubatod --config {daemon.config} --state {daemon.state} 2>/tmp/log & pid=$!
            {{
                until read -r line; [[ $line == *ready* ]]; do :; done
                read -rt 0.$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 9 + 1)) -d '' || true
                kill -9 $pid
            }} </tmp/log
            wait $pid || true
        done 2>/dev/null
        kill $first $second; wait""", timeout=60 + 5 * kills)
    daemon.start()
    guest.run("rubato stop t; tar -C /tmp -cf t.tar t", timeout=300)
    host.run("tar -xf t.tar")

    series, counts = guest.dir / "t", written(result.stdout)
    assert len(chunks(series)) > kills / guest.machine.patience
    assert sorted(series.iterdir()) == chunks(series)
    for cpu, count in counts.items():
        assert numbers(unbroken(series, cpu)) == list(range(count))
        unbroken(series, cpu, "frequency")
    for chunk in chunks(series):
        assert (chunk / "rubato/finished").exists()
        host.call("babeltrace2", chunk, "-o", "dummy")
    info = rubato.info("t")
    assert (info["events"], info["lost"]) == (sum(counts.values()), 0)


@pytest.mark.arm
def test_what_overflows_while_the_daemon_is_dead_is_counted(daemon, guest, host):
    guest.run(f"{START} --buffer 16k -o /tmp/t; numbered-marks 0 0 500; sleep 0.3")
    daemon.kill()
    # What a write that was cut short would have left.
    guest.run("numbered-marks 0 500 5000; for f in /tmp/t/*/events_0; do echo torn >>$f; done")
    daemon.start()
    guest.run("sleep 0.5; numbered-marks 0 5500 100; rubato stop t; cp -r /tmp/t .")
    [stream] = unbroken(guest.dir / "t", 0)
    assert stream.numbers == [*range(stream.recorded - 100), *range(5500, 5600)]
    assert stream.recorded > 1000 and stream.recorded + stream.lost == 5600
    assert babeltrace(host, "t") == (stream.recorded, {0: stream.lost})


@pytest.mark.parametrize("rotation", ["--reserve 0", "--rotate-size 16k --reserve 0"])
def test_the_disk_fills_and_frees(daemon, guest, host, rubato, rotation):
    guest.run(f"""mount -t tmpfs -o size=1M none /mnt
        {START} --buffer 32k {rotation} -o /mnt/t; rubato start other -e mark -o /tmp/other
        cat /dev/zero >/mnt/filler || true
        numbered-marks 0 0 10000""")
    assert "No space left" in await_health(guest, False)
    guest.run("rubato status other; rm /mnt/filler")
    await_health(guest, True)
    guest.run("""numbered-marks 0 10000 4000 20000
        rubato stop t; rubato stop other; cp -r /mnt/t /tmp/other .""")
    streams = unbroken(guest.dir / "t", 0)
    kept, lost = numbers(streams), sum(stream.lost for stream in streams)
    assert kept == [*range(len(kept) - 4000), *range(10000, 14000)]
    assert lost > 0 and len(kept) + lost == 14000
    assert babeltrace(host, "t") == (len(kept), {0: lost})
    assert rubato.info("t")["lost"] == lost
    assert numbers(unbroken(guest.dir / "other", 0)) == list(range(14000))


@pytest.mark.parametrize("while_dead", [False, True])
def test_the_output_is_removed(daemon, guest, host, rubato, while_dead):
    guest.run(f"{START} -o /tmp/t; numbered-marks 0 0 1000; sleep 0.3")
    if while_dead:
        daemon.kill()
    guest.run("rm -r /tmp/t; numbered-marks 0 1000 1000")
    if while_dead:
        daemon.start()
    daemon.job.expect("was removed")
    await_health(guest, True)
    status = daemon.status("t")
    guest.run("numbered-marks 0 2000 1000; rubato stop t; cp -r /tmp/t .")
    [stream] = unbroken(guest.dir / "t", 0)
    assert 700 < stream.lost <= 1000 and stream.numbers == list(range(stream.lost, 3000))
    assert status["lost"] == rubato.info("t")["lost"] == stream.lost
    assert babeltrace(host, "t")[0] == stream.recorded


def test_a_removal_is_noticed_while_nothing_happens(daemon, guest):
    guest.run(f"{START} -o /tmp/t; sleep 0.3; rm -r /tmp/t")
    daemon.job.expect("was removed", timeout=10)
    guest.run("until [ -s /tmp/t/chunk-00000002-*/events_1 ]; do sleep 0.1; done", timeout=10)


@pytest.mark.slow
def test_the_output_hangs(daemon, guest):
    guest.run(f"""{SMALL_DISK}
        {START} --buffer 32k -o /mnt/t; rubato start other -e mark -o /tmp/other
        fsfreeze -f /mnt""", timeout=120)
    try:
        guest.run("numbered-marks 0 0 10000; timeout 1 rubato rotate t || true")
        assert "blocked" in await_health(guest, False)
        guest.run("""rubato pause t; numbered-marks 0 10000 50; rubato resume t
            rubato status other; rubato rotate other; rubato stop other""", timeout=20)
        assert daemon.status("t")["lost"] > 5000
    finally:
        guest.run("fsfreeze -u /mnt")
    await_health(guest, True)
    guest.run("sleep 1; numbered-marks 0 10050 1000; rubato stop t; cp -r /mnt/t /tmp/other .")
    streams = unbroken(guest.dir / "t", 0)
    kept = numbers(streams)
    assert kept == [*range(len(kept) - 1000), *range(10050, 11050)]
    assert len(kept) + sum(stream.lost for stream in streams) == 11000
    assert numbers(unbroken(guest.dir / "other", 0)) == list(range(10050))


def test_after_a_reboot_a_series_goes_on_and_its_torn_tail_is_cut(daemon, guest, host):
    guest.run(f"""mkdir -p {daemon.config}; cd {daemon.config}
        printf '[t]\\nevents=mark\\nsubbuf-size=4k\\noutput=/tmp/t\\n' >t.conf; rubato reload
        numbered-marks 0 0 1000; rubato rotate t; numbered-marks 0 1000 1000; sleep 0.5
        cp -r /tmp/t /tmp/crashed; rubato stop t; rm -r /tmp/t; mv /tmp/crashed /tmp/t
        truncate -s -100 /tmp/t/chunk-00000002-*/events_0""")
    daemon.kill()
    daemon.start()
    await_health(guest, True)
    guest.run("numbered-marks 0 0 7; rubato stop t; cp -r /tmp/t .")
    first, torn, new = chunks(guest.dir / "t")
    assert events(first, 0).recorded == 1000 and events(new, 0).recorded == 7
    assert 400 < babeltrace(host, torn)[0] == events(torn, 0).recorded
    assert (torn / "rubato/finished").exists()


@pytest.mark.wrecks_guest
def test_a_power_cut_spares_finished_chunks(daemon, guest, host, rubato):
    # The loop device writes through to the host, so the image has what a disk would have.
    host.run("truncate -s 64M disk; /sbin/mkfs.ext4 -q -b 4096 disk")
    guest.run(f"""modprobe -a loop ext4; mount -o loop,commit=600 disk /mnt
        {START} -o /mnt/t""", timeout=120)
    guest.start("numbered-marks 0 0 999999999 10000")
    finished = guest.run("for _ in 1 2 3; do sleep 0.5; rubato rotate t; done").stdout.split()
    guest.stop()

    assert host.run("/sbin/e2fsck -p disk", check=False).status in (0, 1)
    host.run("/sbin/debugfs -R 'rdump /t .' disk")
    *whole, last = chunks(guest.dir / "t")
    assert [f"/mnt/t/{chunk.name}" for chunk in whole] == finished
    marks = numbers(events(chunk, 0) for chunk in whole)
    assert marks == list(range(events(whole[-1], 0).closing.written)) and len(marks) > 1000
    for chunk in whole:
        assert (chunk / "rubato/finished").exists()
        assert babeltrace(host, chunk) == (events(chunk, 0).recorded, {})
    tail = Stream(last / "events_0", torn=True).numbers
    assert tail == list(range(len(marks), len(marks) + len(tail)))
    assert rubato("print", "t", "--count", check=False).stdout == f"{len(marks) + len(tail)}\n"
