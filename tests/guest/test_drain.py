# SPDX-License-Identifier: MIT
"""Every event is stored once or counted, whatever happens to the drain, the CPUs or the disk."""
import re

import pytest

from stored import Recorder, Stream, babeltrace, events, summary

pytestmark = pytest.mark.realtime

COUNTS = {0: 20000, 1: 7001}
BOTH_CPUS = "numbered-marks 0 0 20000 & numbered-marks 1 0 7001; wait $!"


@pytest.mark.arm
def test_a_drain_that_keeps_up_stores_every_mark_in_order(tracer, host):
    result = tracer.run(f"rubato record -e mark --subbuf-size 4k -o t -- sh -c '{BOTH_CPUS}'")
    for cpu, count in COUNTS.items():
        stream = events(tracer.dir / "t", cpu)
        assert stream.numbers == list(range(count))
        assert (stream.opening.sequence, stream.opening.written, stream.lost) == (0, 0, 0)
        assert [packet.sequence for packet in stream.packets[1:-1]] == \
            list(range(1, stream.closing.sequence + 1))
        assert Stream(tracer.dir / f"t/frequency_{cpu}").lost == 0
    assert summary(result.stderr) == (27001, 0, 0)
    assert len(result.stderr.splitlines()) == 1
    assert babeltrace(host, "t") == (27001, {})


@pytest.mark.parametrize("mode", ["discard", "overwrite"])
@pytest.mark.arm
def test_with_a_stopped_drain_the_counts_add_up(tracer, host, rubato, mode):
    recorder = Recorder(tracer, f"--mode {mode} --buffer 16k -o t")
    recorder.freeze()
    tracer.run(BOTH_CPUS)
    said = recorder.end()

    streams = {cpu: events(tracer.dir / "t", cpu) for cpu in COUNTS}
    for cpu, stream in streams.items():
        kept = stream.recorded
        assert 500 < kept < 1100
        assert kept + stream.lost + stream.overwritten == COUNTS[cpu]
        first = 0 if mode == "discard" else COUNTS[cpu] - kept
        assert stream.numbers == list(range(first, first + kept))
    totals = [(s.recorded, s.lost, s.overwritten) for s in streams.values()]
    assert summary(said) == tuple(map(sum, zip(*totals)))
    assert ("--buffer" in said) == (mode == "discard")
    assert babeltrace(host, "t") == (summary(said)[0],
                                     {cpu: s.lost for cpu, s in streams.items() if s.lost})
    assert [(c["events"], c["lost"], c["overwritten"]) for c in rubato.info("t")["cpus"]] == totals


def test_recording_goes_on_after_a_loss(tracer, host):
    recorder = Recorder(tracer, "--buffer 8k -o t")
    for burst in range(3):
        recorder.freeze()
        tracer.run(f"numbered-marks 1 {burst * 5000} 5000; kill -CONT {recorder.pid}; sleep 0.5")
    recorder.end()
    stream = events(tracer.dir / "t", 1)
    assert {0, 5000, 10000} < set(stream.numbers)
    assert stream.recorded + stream.lost == 15000
    assert babeltrace(host, "t") == (stream.recorded, {1: stream.lost})


def test_several_traces_keep_their_own_events_buffers_and_cpus(tracer, rubato):
    recorders = [Recorder(tracer, options) for options in (
        "-o all", "-o one --cpu 1 -e sched_process_exec", "-o small --mode overwrite --buffer 8k")]
    tracer.run(f"{BOTH_CPUS}; taskset -c 1 /bin/true")
    for recorder in recorders:
        recorder.end()
    assert [events(tracer.dir / "all", cpu).recorded for cpu in COUNTS] == [20000, 7001]
    assert sorted(path.name for path in (tracer.dir / "one").glob("*_*")) == \
        ["events_1", "frequency_0", "frequency_1"]
    assert events(tracer.dir / "one", 1).numbers == list(range(7001))
    assert "/bin/true" in [event["fields"]["filename"]
                           for event in rubato.events("one", "-e", "sched_process_exec")]
    small = events(tracer.dir / "small", 0)
    assert small.overwritten > 19000 and small.recorded + small.overwritten == 20000


@pytest.mark.parametrize("mode", ["discard", "overwrite"])
@pytest.mark.arm
def test_a_cpu_that_comes_and_goes_loses_nothing(tracer, host, mode):
    online = "/sys/devices/system/cpu/cpu1/online"
    tracer.run(f"echo 0 >{online}")
    recorder = Recorder(tracer, f"--mode {mode} --subbuf-size 4k -e default -o /tmp/t")
    tracer.run(f"""for first in 0 1000 2000; do
        echo 1 >{online}; numbered-marks 1 $first 1000; echo 0 >{online}; done""")
    recorder.end()
    tracer.run("cp -r /tmp/t .")
    assert events(tracer.dir / "t", 1).numbers == list(range(3000))
    assert babeltrace(host, "t") == (3000, {})


@pytest.mark.machine(cpus=4, nodes=2)
def test_each_node_drains_its_own_buffers(tracer):
    def free_mib():
        text = tracer.run("cat /sys/devices/system/node/node[01]/meminfo").stdout
        return [int(size) / 1024 for size in re.findall(r"MemFree:\s+(\d+)", text)]

    recorder = Recorder(tracer, "--subbuf-size 4k -o /tmp/both")
    assert sorted(recorder.threads("Cpus_allowed_list")) == \
        [("rubato-drain/0", "0-1"), ("rubato-drain/1", "2-3")]
    before = dict(recorder.threads("voluntary_ctxt_switches"))
    tracer.run("numbered-marks 3 0 2000 20000")
    after = dict(recorder.threads("voluntary_ctxt_switches"))
    assert after["rubato-drain/0"] == before["rubato-drain/0"]
    assert int(after["rubato-drain/1"]) > int(before["rubato-drain/1"])
    recorder.end()

    before = free_mib()
    recorder = Recorder(tracer, "--cpu 3 --buffer 64M -o /tmp/one")
    used = [a - b for a, b in zip(before, free_mib())]
    assert used[0] < 20 and used[1] > 50
    recorder.end()


@pytest.mark.machine(cpus=4)
def test_a_drain_that_falls_behind_gains_threads(tracer):
    recorder = Recorder(tracer, "--buffer 64k -o /tmp/t")
    tracer.run("numbered-marks 1 0 1000 20000")
    assert len(recorder.threads("Pid")) == 1
    recorder.freeze()
    tracer.run(f"""for cpu in 0 1 2 3; do numbered-marks $cpu 0 4000; done
        kill -CONT {recorder.pid}; sleep 1""")
    assert 1 < len(recorder.threads("Pid")) <= 4
    recorded, lost, _ = summary(recorder.end())
    assert recorded + lost == 17000


@pytest.mark.parametrize("options", ["", "--mode overwrite", "--rotate-size 1M --keep-size 9M"])
def test_nothing_wakes_the_recorder_until_a_sub_buffer_is_full(tracer, options):
    recorder = Recorder(tracer, f"-o /tmp/t {options}")
    switches = f"cat /proc/{recorder.pid}/task/*/status | grep ctxt_switches"
    before = tracer.run(f"sleep 0.5; {switches}").stdout
    assert tracer.run(f"numbered-marks 0 0 1000 >&2; sleep 2; {switches}").stdout == before
    assert summary(recorder.end())[0] == 1000


def test_a_killed_recorder_leaves_a_readable_trace_and_no_buffers(tracer, host):
    recorder = Recorder(tracer, "--subbuf-size 4k -o t")
    tracer.run("numbered-marks 0 0 5000; sleep 1")
    recorder.send("KILL")
    assert recorder.job.wait(check=False).status == 128 + 9
    tracer.run("for _ in {1..50}; do rmmod rubato && exit; sleep 0.1; done; false")
    stream = events(tracer.dir / "t", 0)
    assert stream.recorded > 4700 and stream.numbers == list(range(stream.recorded))
    assert babeltrace(host, "t") == (stream.recorded, {})


@pytest.mark.parametrize("mode", ["discard", "overwrite"])
def test_what_a_full_disk_refuses_is_counted(tracer, host, rubato, mode):
    result = tracer.run(f"""
        mount -t tmpfs -o size=128k none /mnt
        rubato record -e mark --mode {mode} --buffer 256k --reserve 0 -o /mnt/t -- \
            sh -c '{BOTH_CPUS}' || echo status $?
        cp -r /mnt/t .""")
    assert "status 125" in result.stdout
    assert "No space left on device" in result.stderr and "free some space" in result.stderr
    streams = [events(tracer.dir / "t", cpu) for cpu in COUNTS]
    totals = [(s.recorded, s.lost, s.overwritten) for s in streams]
    assert list(map(sum, totals)) == [20000, 7001]
    assert summary(result.stderr) == tuple(map(sum, zip(*totals)))
    assert 3000 < summary(result.stderr)[0] == babeltrace(host, "t")[0]
    assert rubato.info("t")["lost"] == summary(result.stderr)[1]


def test_a_limit_on_file_size_is_a_full_disk_and_no_signal(tracer):
    result = tracer.run("""
        (ulimit -f 64; rubato record -e mark --subbuf-size 4k -o /tmp/t -- numbered-marks 0 0 9000
        ) || echo status $?; cp -r /tmp/t .""")
    assert "status 125" in result.stdout and "--rotate-size" in result.stderr
    stream = events(tracer.dir / "t", 0)
    assert stream.missing > 0 and stream.recorded + stream.missing == 9000
