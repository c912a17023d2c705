# SPDX-License-Identifier: MIT
"""What advice can and cannot do to the traced machine. Marks prompt the plug-in puppet for it."""
import re
import shlex
import signal

import pytest

from advised import (CONTROL, DISK, POLICY, READAHEAD, Recorder, await_receiver, link, slow_cpus,
                     until)
from harness.daemon import marks

pytestmark = pytest.mark.machine(kernel="6.1")

MARK, ALERT, SNAPSHOT, PAUSE, RESUME, FLOOR, CAP, READ_AHEAD, PREFETCH, DROP = range(1, 11)
QUIET = "-e sched_process_exec"
FLOORS = "--allow frequency-floor=600MHz..1.4GHz"


def tell(guest, kind, text="", value=0, cpu=0, offset=0, times=1):
    order = f"do {times} {kind} {cpu} {value} {offset} {text}"
    guest.run(f"echo {shlex.quote(order)} >/dev/rubato")


def await_value(guest, path, value):
    until(guest, f"[ $(<{path}) = {value} ]")


def await_floor(guest, khz):
    await_value(guest, f"{POLICY}1/scaling_min_freq", khz)


def raise_floor(guest):
    tell(guest, FLOOR, value=1400000, cpu=-1)
    await_floor(guest, 1400000)


def verdicts(rubato):
    return [re.sub(r" at [\d.]+:", ":", text) for text in marks(rubato, "trace")
            if text.startswith("advice")]


def test_nothing_is_allowed_by_default(tracer, rubato):
    slow_cpus(tracer)
    recorder = Recorder(tracer, f"{QUIET} --flush-every 20ms", "puppet")
    tell(tracer, FLOOR, value=1400000, cpu=-1)
    recorder.job.expect("advice refused")
    assert tracer.run(f"cat {POLICY}0/scaling_min_freq").stdout == "300000\n"
    assert "advice: 0 applied, 1 refused" in recorder.stop()
    assert verdicts(rubato) == ["advice refused from puppet, as --allow does not name "
                                "frequency-floor: frequency-floor 1400 MHz on all CPUs"]


@pytest.mark.slow
def test_settings_keep_to_their_range_and_end_with_the_trace(tracer, rubato):
    slow_cpus(tracer)
    tracer.run(f"{DISK} echo 256 >{READAHEAD}; echo 600000 >{POLICY}1/scaling_min_freq")
    recorder = Recorder(tracer, f"""{QUIET} --where 'text == "do *"' {FLOORS}@0 \\
        --allow alert,readahead=4M@/dev/loop0 --allow frequency-cap=300MHz..1GHz@1""", "puppet")
    tell(tracer, FLOOR, value=1800000)
    tell(tracer, FLOOR, value=1000000, cpu=1)
    tell(tracer, READ_AHEAD, "/dev/loop1", 1 << 20)
    tell(tracer, FLOOR, value=1000000, cpu=-1)
    tell(tracer, CAP, value=300000, cpu=1)
    tell(tracer, READ_AHEAD, "/mnt/lost+found", 1 << 20)
    tell(tracer, ALERT, "done\033[2J")
    recorder.job.expect("advice from puppet")
    await_value(tracer, f"{POLICY}1/scaling_max_freq", 300000)
    settings = f"cat {POLICY}[01]/scaling_m{{in,ax}}_freq {READAHEAD}"
    assert tracer.run(settings).stdout.split() == "1000000 300000 1800000 300000 1024".split()
    said = recorder.stop()
    assert tracer.run(settings).stdout.split() == "300000 600000 1800000 1800000 256".split()
    assert "advice: 4 applied, 3 refused" in said and "\033" not in said
    recorded = verdicts(rubato)
    assert "permits only 600 MHz to 1400 MHz" in recorded[0]
    assert all("outside what --allow names" in text for text in recorded[1:3])
    assert recorded[3:6] == ["advice from puppet: frequency-floor 1000 MHz on all CPUs",
                             "advice from puppet: frequency-cap 300 MHz on CPU 1",
                             "advice from puppet: readahead 1 MiB for /mnt/lost+found"]
    assert any(text.endswith("read_ahead_kb is 256 again") for text in recorded)


def test_files_are_touched_only_below_their_folder(tracer, rubato):
    tracer.run(f"""{DISK}
        cd /mnt; mkdir in in2; mkfifo in/fifo; ln -s ../in2/file in/link
        for file in in/file in2/file; do head -c 2M /dev/zero >$file; done
        sync; echo 1 >/proc/sys/vm/drop_caches""")
    recorder = Recorder(tracer, f"{QUIET} --allow prefetch=1M@/mnt/in --allow drop-cache@/mnt/in/",
                        "puppet")
    for path in "in2/file", "in/link", "in/../in2/file", "in/fifo":
        tell(tracer, PREFETCH, f"/mnt/{path}", 1 << 20)
    tell(tracer, PREFETCH, "/mnt/in/file", 2 << 20)
    tell(tracer, PREFETCH, "/mnt/in/file", 1 << 20, offset=4096)
    until(tracer, "[ $(fincore -nbo RES /mnt/in/file) = 1048576 ]")
    assert int(tracer.run("fincore -nbo RES /mnt/in2/file").stdout) == 0
    tell(tracer, DROP, "/mnt/in/file")
    until(tracer, "[ $(fincore -nbo RES /mnt/in/file) = 0 ]")
    assert "advice: 2 applied, 5 refused" in recorder.stop()


def test_a_flood_is_limited_and_a_pause_ends(tracer, rubato):
    recorder = Recorder(tracer, f"{QUIET} --allow mark,alert,pause --advice-rate 2",
                        "puppet,resume=200ms")
    tell(tracer, MARK, "flood", times=60)
    tell(tracer, PAUSE)
    until(tracer, "{ rubato print /tmp/trace -e mark 2>&1 || :; } | grep -c 'pause is over'")
    said = recorder.stop()
    applied, refused = map(int, re.search(r"(\d+) applied, (\d+) refused", said).groups())
    recorded = verdicts(rubato)
    assert applied + refused == 62 and 2 <= recorded.count("advice from puppet: mark flood") < 20
    assert "permits only 2 a second" in "".join(recorded)
    assert "advice from puppet: pause" in recorded
    states = [each["fields"]["paused"] for each in rubato.events("trace", "-e", "frequency:pause")]
    assert "010" in re.sub(r"(.)\1+", r"\1", "".join(map(str, states)))


@pytest.mark.slow
def test_plugins_come_and_go_and_fail_while_the_recording_goes_on(tracer, rubato):
    slow_cpus(tracer)
    recorder = Recorder(tracer, f"{QUIET} {FLOORS}", receiver="--plugin-timeout 5s")
    failed = tracer.run(f"rubato plugin load tuner,flor=1GHz {CONTROL}", check=False)
    assert failed.status == 2 and "did you mean floor?" in failed.stderr
    tracer.run(f"rubato plugin load lister,quiet,fault=hang {CONTROL}")
    for ending in f"rubato plugin unload puppet {CONTROL}", "echo crash >/dev/rubato":
        assert "puppet" in tracer.run(f"rubato plugin load puppet {CONTROL}; "
                                      f"rubato plugin list {CONTROL}").stdout
        raise_floor(tracer)
        tracer.run(ending)
        await_floor(tracer, 300000)
    recorder.job.expect("plug-in puppet: it crashed")
    recorder.job.expect("plug-in lister: it was stuck")
    assert tracer.run("stat -c %a /tmp/plugins.sock; echo last >/dev/rubato").stdout == "600\n"
    recorder.stop()
    assert marks(rubato, "trace")[-1] == "last" and rubato.info("trace")["lost"] == 0


@pytest.mark.parametrize("victim", [
    "receiver", pytest.param("recorder", marks=pytest.mark.slow),
    pytest.param("recorder and guardian", marks=pytest.mark.slow)])
def test_a_crash_leaves_no_setting_behind(tracer, victim):
    slow_cpus(tracer)
    tracer.run(f"modprobe loop; echo 256 >{READAHEAD}")
    recorder = Recorder(tracer, f"{QUIET} {FLOORS} --allow readahead=4M", "puppet")
    tell(tracer, READ_AHEAD, "/dev/loop0", 1 << 20)
    raise_floor(tracer)
    if victim == "receiver":
        tracer.run("mv /tmp/trace /tmp/first; kill -9 $(pgrep -f '^rubato [r]eceive')")
    elif victim == "recorder":
        recorder.job.signal(signal.SIGKILL)
    else:
        tracer.run(f"kill -9 $(pgrep -x rubato-undo) {recorder.job.pid}")
        recorder.job.wait(check=False)
        await_floor(tracer, 300000)
        await_value(tracer, READAHEAD, 1024)
        tracer.run(f"rubato record {QUIET} --allow mark -o 'exec:rubato receive -' -- true")
    await_floor(tracer, 300000)
    await_value(tracer, READAHEAD, 256)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["end", "crash"])
def test_undoing_keeps_the_owners_limits_and_no_passing_cap(tracer, ending):
    def limits():
        return list(map(int, tracer.run(f"cat {POLICY}0/scaling_m{{in,ax}}_freq").stdout.split()))

    thermal_cap = "/sys/module/test_pstate/parameters/thermal_cap"
    tracer.insmod("test_pstate")
    tracer.run(f"""echo 1500000 >{POLICY}0/scaling_min_freq
        echo 3000000 >{POLICY}0/scaling_max_freq; echo 1000000 >{thermal_cap}""")
    assert limits() == [1000000, 1000000]
    recorder = Recorder(tracer, f"{QUIET} --allow frequency-floor=1GHz..2GHz "
                        "--allow frequency-cap=1GHz..3GHz,alert", "puppet")
    tell(tracer, FLOOR, value=2000000)
    tell(tracer, CAP, value=2500000)
    tell(tracer, ALERT, "done")
    recorder.job.expect("advice from puppet")
    tracer.run(f"echo 0 >{thermal_cap}")
    assert limits() == [2000000, 2500000]
    recorder.job.signal(ending)
    recorder.job.wait(check=False)
    assert limits() == [1500000, 3000000]


def test_what_the_owner_sets_meanwhile_stays(daemon, tracer):
    slow_cpus(tracer)
    tracer.run(f"""modprobe loop; echo 256 >{READAHEAD}
        rubato start board {QUIET} {FLOORS} --allow pause,readahead=4M {link("puppet")}""")
    await_receiver(tracer)
    tell(tracer, READ_AHEAD, "/dev/loop0", 1 << 20)
    raise_floor(tracer)
    tell(tracer, PAUSE)
    until(tracer, "{ rubato status board || :; } | grep -c paused")
    tracer.run(f"""echo 512 >{READAHEAD}; echo 600000 >{POLICY}1/scaling_min_freq
        rubato pause board; rubato plugin unload puppet {CONTROL}""")
    await_floor(tracer, 600000)
    assert daemon.status("board")["state"] == "paused"
    assert tracer.run(f"rubato stop board >&2; cat {READAHEAD}").stdout == "512\n"


@pytest.mark.slow
def test_a_driver_can_go_while_advice_limits_it(tracer):
    slow_cpus(tracer)
    recorder = Recorder(tracer, f"{QUIET} {FLOORS}", "puppet")
    raise_floor(tracer)
    tracer.run("rmmod test_cpufreq")
    slow_cpus(tracer)
    await_floor(tracer, 300000)
    raise_floor(tracer)
    assert "advice: 2 applied, 0 refused" in recorder.stop()
    await_floor(tracer, 300000)


@pytest.mark.slow
def test_the_daemon_takes_advice_and_mends_after_its_crash(daemon, tracer):
    slow_cpus(tracer)
    tracer.run(f"""rubato start flight --mode overwrite {QUIET}
        rubato start board {QUIET} {FLOORS} --allow pause,snapshot@flight {link("puppet")}""")
    await_receiver(tracer)
    tell(tracer, SNAPSHOT, "flight")
    until(tracer, f"ls {daemon.state}/flight/snapshot-*/rubato/finished")
    raise_floor(tracer)
    tell(tracer, PAUSE)
    until(tracer, "{ rubato status board || :; } | grep -c paused")
    daemon.kill()
    await_floor(tracer, 300000)
    daemon.start()
    assert daemon.status("board")["state"] == "running"
