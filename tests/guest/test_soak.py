# SPDX-License-Identifier: MIT
"""Everything at once for a long time, and many CPUs.

Uses test_cpufreq, test_counter and true_time through harness/scaling.py.
"""
import os
import shutil
import signal
import time
from collections import Counter

import pytest

from harness import firmware, scaling, stale_code
from harness.daemon import Daemon
from stored import Stream, chunks, events, numbers, unbroken, written

pytestmark = pytest.mark.slow

SECONDS = int(os.environ.get("RUBATO_SOAK_SECONDS", 3600))
ROUND_SECONDS = 10  # between suspends
PATIENCE = 300
CPUS = 4
STRIDE = 200_000_000  # between the first numbers of two writers, which hotplug moves about
DRIVER = "/sys/module/test_cpufreq/parameters"

SERIES = {
    "whole": "-e default --buffer 32M --rotate-every 2s",
    "scaled": "-e mark --counter test --buffer 16M --rotate-size 256K",
    "tight": "-e mark --buffer 8K --rotate-every 3s",
}
FLIGHT = "-e mark --mode overwrite --buffer 64K --keep-size 16M"

# Each is repeated, and counts when it succeeds. Any but the first may meet one of the others.
MISCHIEF = {
    "kills": f"""rubatod --config {Daemon.config} --state {Daemon.state} 2>>/tmp/rubatod.log &
        until [[ -e snapped || -e end ]]; do sleep 1; done  # however slow the kernel is
        sleep $((RANDOM % 4)).$((RANDOM % 10)); kill -9 $! || true
        wait $! || [[ $? == 137 ]] || exit 1""",
    "hotplugs": f"""sleep 0.$((RANDOM % 10))
        cpu=/sys/devices/system/cpu/cpu$((RANDOM % {CPUS - 1} + 1))/online
        echo $((1 - $(<$cpu))) >$cpu""",
    "bursts of changes": f"sleep 0.1; change-speed $((RANDOM % {CPUS})) 20 1000 20000",
    "snapshots": """sleep 0.$((RANDOM % 10))
        path=$(rubato snapshot flight) && mv $path /tmp/snapshots/$count && : >snapped""",
}

HARVEST = f"""
    shopt -s nullglob; mkdir -p outbox/{{{",".join(SERIES)},flight}}
    for name in {" ".join(SERIES)}; do
        for chunk in {Daemon.state}/$name/chunk-*; do
            [[ -s $chunk/rubato/finished ]] || break
            mv $chunk outbox/$name
        done
    done
    for snapshot in snapshots/*; do mv $snapshot outbox/flight; done
    tar c outbox; rm -r outbox"""


def repeat(guest, script):
    """Silent until its end: the line to the host drops what is under way during a suspend."""
    return guest.start(f"""count=0
        until [[ -e end ]]; do if {{ {script}; }} 2>/dev/null; then ((++count)); fi; done
        echo $count""")


def suspend(guest):
    job = guest.start(firmware.SUSPEND)
    limit = time.monotonic() + PATIENCE
    while guest.qmp("query-status")["status"] != "suspended":
        assert job.status is None and time.monotonic() < limit, job.stderr
        time.sleep(0.1)
    time.sleep(1)
    guest.qmp("system_wakeup")
    job.wait(PATIENCE)


class Ledger:
    """Accounts for one series, a few chunks at a time."""

    def __init__(self):
        self.seen = [bytearray() for _ in range(CPUS)]
        self.ends = {}
        self.counts = Counter()

    def add_stream(self, path):
        stream = Stream(path)
        opening = stream.opening._replace(flags=0)
        assert self.ends.get(path.name, opening) == opening and not stream.missing, path
        self.ends[path.name] = stream.closing._replace(flags=0)
        self.counts[f"lost {path.name.split('_')[0]}"] += stream.lost
        self.counts["marks"] += len(stream.numbers)
        for writer, number in (divmod(number, STRIDE) for number in stream.numbers):
            seen = self.seen[writer]
            seen.extend(bytes(max(0, number + 1 - len(seen))))
            assert not seen[number], f"{path} repeats a mark"
            seen[number] = 1

    def add(self, series, host, rubato):
        for chunk in chunks(series):
            for path in (*chunk.glob("events_*"), *chunk.glob("frequency_*")):
                self.add_stream(path)
            host.call("babeltrace2", chunk, "-o", "dummy")
        for event in ("mark", "frequency:change", "frequency:suspend") if chunks(series) else ():
            self.counts[event] += int(rubato("print", series, "-e", event, "--count").stdout)


def happened(snapshot, rubato):
    """How many events came before the snapshot, once its counts have been checked."""
    streams = [events(snapshot, cpu) for cpu in range(CPUS)]
    total = sum(stream.closing.written + stream.closing.lost for stream in streams)
    info, marks = rubato.info(snapshot), numbers(streams)
    assert len(marks) == len(set(marks)) == info["events"]
    assert info["events"] + info["lost"] + info["overwritten"] == total
    return total


def harvest(guest, host, rubato, ledgers):
    """Returns happened() for the newest snapshot."""
    archive = guest.run(HARVEST, timeout=PATIENCE).stdout.encode(errors="surrogateescape")
    (host.dir / "outbox.tar").write_bytes(archive)
    host.run("tar xf outbox.tar")
    outbox = host.dir / "outbox"
    for name, ledger in ledgers.items():
        ledger.add(outbox / name, host, rubato)
    totals = [happened(snapshot, rubato) for snapshot in (outbox / "flight").iterdir()]
    shutil.rmtree(outbox)
    return max(totals, default=0)


@pytest.mark.machine(kernel="6.12", cpus=CPUS, nodes=2, cold=True,
                     append=stale_code.NO_PATCH_ON_HOTPLUG)
def test_everything_at_once(tracer, host, rubato):
    guest, daemon = tracer, Daemon(tracer)
    scaling.set_up(guest)
    if guest.machine.kernel != "debug":  # it has no such cgroups, and its run is short
        guest.run(stale_code.NO_PATCH_ON_SUSPEND)
    guest.move_into_memory("rubato", "rubatod", "numbered-marks", "change-speed")
    daemon.start()
    for name, options in {**SERIES, "flight": FLIGHT}.items():
        guest.run(f"rubato start {name} {options}")
    daemon.kill()
    changes = -int(guest.run(f"mkdir snapshots; cat {DRIVER}/changes").stdout)

    writers = [guest.start(f"exec numbered-marks {cpu} {cpu * STRIDE} {STRIDE} 100000")
               for cpu in range(CPUS)]
    for writer in writers:
        writer.expect("writing")
    mischief = {name: repeat(guest, script) for name, script in MISCHIEF.items()}
    ledgers, suspends = {name: Ledger() for name in SERIES}, 0
    end = time.monotonic() + SECONDS / guest.machine.patience
    while time.monotonic() < end:
        time.sleep(ROUND_SECONDS)
        suspend(guest)
        suspends += 1
        harvest(guest, host, rubato, ledgers)
        if trouble := guest.take_trouble():
            pytest.fail(trouble, pytrace=False)
        assert all(job.status is None for job in (*writers, *mischief.values()))

    guest.run("touch end")
    done = {name: int(job.wait(PATIENCE).stdout) for name, job in mischief.items()}
    for writer in writers:
        writer.signal()
    counts = written("".join(writer.wait().stdout for writer in writers))
    changes += int(guest.run(f"cat {DRIVER}/changes").stdout)
    daemon.start()
    guest.run("mv $(rubato snapshot flight) snapshots/last", timeout=PATIENCE)
    assert daemon.kill(signal.SIGINT).status == 0
    total = sum(counts.values())
    assert harvest(guest, host, rubato, ledgers) == total
    guest.run("rmmod true_time test_counter rubato")

    print(f"{total} marks, {changes} changes, {suspends} suspends, {done}, "
          f"{ledgers['tight'].counts['lost events']} lost in the tight buffer")
    assert all(done.values())
    for name, ledger in ledgers.items():
        found = ledger.counts
        assert found["mark"] == found["marks"] == total - found["lost events"], name
        assert bool(found["lost events"]) == (name == "tight") and not found["lost frequency"], name
        assert all(len(ledger.seen[cpu]) <= count for cpu, count in counts.items()), name
        assert (found["frequency:change"], found["frequency:suspend"]) == (changes, 2 * suspends)


@pytest.mark.machine(kernel="6.12", cpus=64)
def test_sixty_four_cpus(daemon, guest, rubato):
    guest.run("""
        rubato start log -o /tmp/log; rubato start flight -e mark --mode overwrite --buffer 64K
        for cpu in {0..63}; do numbered-marks $cpu $((cpu * 100)) 100; done
        rubato rotate log; rubato snapshot flight -o /tmp/window
        rubato stop log; rubato stop flight; cp -r /tmp/log /tmp/window .""", timeout=900)
    for cpu in range(64):
        expected = list(range(cpu * 100, cpu * 100 + 100))
        assert numbers(unbroken(guest.dir / "log", cpu)) == expected
        assert events(guest.dir / "window", cpu).numbers == expected
    info = rubato.info("log")
    assert (len(info["cpus"]), info["lost"]) == (64, 0)
