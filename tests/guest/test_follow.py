# SPDX-License-Identifier: MIT
"""`print --follow`, on running traces and on folders that grow."""
import json
import signal

import pytest

from harness.daemon import marks

pytestmark = pytest.mark.machine(kernel="6.1")

# Numbered marks from each CPU at once.
LOAD = """
    for cpu in 0 1; do
        taskset -c $cpu bash -c 'for i in {1..%d}; do echo "$0 $i"; done >/dev/rubato' $cpu &
    done; wait
"""


def follow(guest, arguments):
    """Returns once the follower has shown something."""
    job = guest.start(f"exec rubato print --follow --format json {arguments}")
    ticker = guest.start("while :; do echo tick >/dev/rubato; sleep 0.1; done")
    job.expect("tick")
    ticker.signal()
    ticker.wait(check=False)
    return job


def records(job):
    return [json.loads(line) for line in job.stdout.splitlines()]


def identities(events):
    return [(event["cpu"], event["event"], event["fields"]) for event in events]


@pytest.mark.parametrize("options", ["--rotate-size 64K", "--mode overwrite"])
def test_it_shows_what_is_stored(daemon, guest, rubato, options):
    guest.run(f"rubato start t -o /tmp/out --subbuf-size 16K {options}; rubato mark before")
    job = follow(guest, "t -e mark,sched_switch")
    guest.run(LOAD % 5000 + "rubato mark last; rubato stop t; cp -r /tmp/out .")
    job.wait()
    shown, stored = records(job), rubato.events("out", "-e", "mark,sched_switch")
    assert len(shown) > 10000 and '"before"' not in job.stdout and '"last"' in job.stdout
    assert identities(shown) == identities(stored[-len(shown):])
    assert all(abs(a["time"] - b["time"]) <= a["error_ns"] + b["error_ns"]
               for a, b in zip(shown, stored[-len(shown):]))
    assert marks(rubato, "out")[0] == "before"


@pytest.mark.parametrize("source", ["t", "/tmp/out"])
def test_a_span_may_last_many_packets(daemon, guest, source):
    guest.run("rubato start t -o /tmp/out -e mark --subbuf-size 4K --rotate-every 200ms")
    job = follow(guest, f"{source} -e mark,span:mark")
    guest.run(r"printf '\2long' >/dev/rubato" + LOAD % 1000)
    job.expect('"1 1000"')
    guest.run(r"sleep 0.5; printf '\3long' >/dev/rubato; echo last >/dev/rubato")
    job.expect('"last"')
    job.signal()
    job.wait(check=False)
    begin, end, span = (record for record in records(job) if record["fields"]["text"] == "long")
    assert span["event"] == "span:mark"
    assert span["fields"]["duration"] == end["time"] - begin["time"]


def test_it_outlasts_a_restart_and_reaches_back(daemon, guest):
    guest.run("rubato start t --mode overwrite -e sched_process_fork; rubato mark before")
    job = follow(guest, "t -e mark --since +0s")
    daemon.kill()
    guest.run("rubato mark between")
    daemon.start()
    job.expect("between")
    guest.run("rubato mark after; rubato stop t")
    job.wait()
    texts = [record["fields"]["text"] for record in records(job)]
    assert [text for text in texts if text != "tick"] == ["before", "between", "after"]


@pytest.mark.slow
def test_a_stalled_follower_loses_openly_and_holds_up_nobody(daemon, guest):
    guest.run("rubato start t --mode overwrite --buffer 32K -e sched_process_exit")
    job = follow(guest, "t")
    job.signal(signal.SIGSTOP)
    guest.run(LOAD % 30000)
    job.signal(signal.SIGCONT)
    guest.run("rubato mark last")
    job.expect('"last"')
    job.signal(signal.SIGSTOP)
    numbered = [record for record in records(job)
                if record["fields"].get("text", "x")[0].isdigit()]
    lost = sum(record["fields"].get("count", 0) for record in records(job))
    # A few exits may be among the lost.
    assert lost > 0 and 0 <= len(numbered) + lost - 60000 <= 5

    guest.run(LOAD % 30000 + "rubato stop t; rubato start t")
    job.signal(signal.SIGKILL)


def test_a_folder_is_followed_across_chunks(daemon, guest, rubato):
    guest.run("rubato start t -o /tmp/out -e sched_process_fork --rotate-every 300ms")
    job = follow(guest, "/tmp/out -e mark")
    guest.run(LOAD % 3000 + "sleep 0.5; rubato mark last; rubato stop t; cp -r /tmp/out .")
    job.expect('"last"')
    job.signal()
    job.wait(check=False)
    assert job.stderr == ""
    assert [record for record in records(job) if record["event"] != "rubato:mark"] == []
    texts = [record["fields"]["text"] for record in records(job)]
    assert sorted(texts) == sorted(marks(rubato, "out"))


def test_following_a_recording_ends_with_it(tracer, rubato):
    recorder = tracer.start("exec rubato record -o /tmp/out -e sched_process_fork --subbuf-size 4K")
    tracer.run("until [[ -s /tmp/out/events_1 ]]; do sleep 0.1; done")
    job = tracer.start("exec rubato print --follow --format json /tmp/out -e mark")
    tracer.run(LOAD % 3000)
    job.expect('"0 1000"')
    recorder.signal(signal.SIGINT)
    recorder.wait()
    job.wait()
    assert sorted(record["fields"]["text"] for record in records(job)) == sorted(
        f"{cpu} {i}" for cpu in (0, 1) for i in range(1, 3001))
