# SPDX-License-Identifier: MIT
"""`count` on its own recording, and on running traces."""
import json
import signal

import pytest

CALLS = "-e sys_enter_getppid --comm load --by comm --format json"
TICKER = "while :; do echo tick >/dev/rubato; sleep 0.05; done"


def test_live_counts_every_call_and_stores_nothing(tracer):
    # More than one round of reading, with room for all even if the reader never ran.
    result = tracer.run(f"""
        mkdir /tmp/empty; cd /tmp/empty
        rubato count --live {CALLS} --buffer 16M -- load syscall 1200000
        test -z "$(ls -A)" """)
    assert result.json() == [{"comm": "load", "count": 1200000}]
    assert "busy" in result.stderr


def test_live_spans_have_their_paths_and_the_command_its_status(tracer):
    result = tracer.run("""
        head -c 10000 /dev/zero >/tmp/data
        rubato count --live --where 'span:syscall && syscall == read && ret > 0' --comm dd \
            --by path --of ret --format json -- \
            sh -c 'dd bs=4096 </tmp/data >/dev/null; exit 3'""", check=False)
    assert result.status == 3
    assert {"path": "/tmp/data", "count": 3, "sum": 10000, "min": 1808, "p50": 4096, "p99": 4096,
            "max": 4096} in result.json()


@pytest.mark.parametrize("source", ["--live",
                                    pytest.param("--follow t", marks=pytest.mark.slow)])
def test_intervals_come_as_they_end_and_a_signal_ends_the_table(daemon, guest, source):
    guest.run("rubato start t --mode overwrite -e mark")
    job = guest.start(f"exec rubato count {source} -e mark --by text --every 100ms --format json")
    guest.start(TICKER)
    job.expect("tick")
    guest.run("for i in {1..500}; do echo many; done >/dev/rubato; sleep 0.3; rubato mark last")
    job.expect("last")
    job.signal(signal.SIGINT)
    job.wait()
    rows = json.loads(job.stdout)
    assert sum(row["count"] for row in rows if row["text"] == "many") == 500
    assert all((row["time"] - rows[0]["time"]) % 10**8 == 0 and not row["lost"] for row in rows)
    assert len({(row["time"], row["text"]) for row in rows}) == len(rows)


@pytest.mark.slow
def test_a_running_trace_is_counted_by_its_name(daemon, guest):
    result = guest.run(f"""
        rubato start t --mode overwrite -e sys_enter_getppid >&2; load syscall 5000 >&2
        rubato count t {CALLS}""")
    assert result.json() == [{"comm": "load", "count": 5000}]


def test_live_gathers_the_groups_beyond_its_limit(tracer):
    result = tracer.run("""
        rubato count --live -e mark --by text --max-groups 2 --format json -- \
            sh -c 'for text in a b c d a e; do echo $text; done >/dev/rubato'""")
    assert [(row["text"], row["count"]) for row in result.json()] == [
        ("a", 2), ("b", 1), ("(other)", 3)]
    assert "3 events are counted as (other)" in result.stderr


@pytest.mark.slow
def test_live_counts_what_it_loses(tracer):
    result = tracer.run("""
        rubato count --live -e sys_enter_getppid --comm load --buffer 64K --format json -- \
            sh -c 'kill -STOP $PPID; load syscall 100000; kill -CONT $PPID' | cat""")
    row, = result.json()
    assert row["lost"] > 0 and row["count"] + row["lost"] == 100000
    assert "were lost" in result.stderr


@pytest.mark.slow
def test_live_takes_the_stacks_that_it_needs(tracer):
    result = tracer.run("rubato count --live -e sys_enter_getppid --comm load --by stack "
                        "--format json -- load syscall 100")
    assert sum(row["count"] for row in result.json()) == 100
    assert all("main" in row["stack"] for row in result.json())


def test_a_wrong_question_runs_no_command(tracer):
    result = tracer.run("rubato count --live -e sys_enter_read --by cuont -- touch ran",
                        check=False)
    assert result.status == 2 and "did you mean count?" in result.stderr
    assert not (tracer.dir / "ran").exists()
