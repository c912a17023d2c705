# SPDX-License-Identifier: MIT
"""The tables of `rubato sql`, its messages, and the files that it leaves alone."""
import json
import os
import pty
import select
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import ROOT
from harness.native import await_true
from host import scene
from host.queries import answer, answers, documented
from host.story import BLOCKED, HOG, IDLE, MS, PLAYER, RUNNABLE, Story
from host.traces import CLOSING, HEADER, Ring, Traces, record, running

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.fixture
def trace(host):
    scene.write(host)
    return "scene"


def test_the_ten_queries_of_the_manual_have_answers(host, rubato):
    """guest/test_sql.py runs them on a real trace."""
    scene.write(host)
    results = answers(rubato, "scene", documented())
    assert len(results) == 10
    assert results[0] == [("player", 1, 4096, 4096, 4096), ("decoder", 1, 1, 1, 1)]
    assert results[5][0] == (scene.STALL, "player", "hog", 40.0)
    assert results[6] == [("sound", "player", 1, 40000.0)]


def test_an_events_table_has_the_context_and_then_the_fields(rubato, trace):
    [row] = rubato("sql", trace, "SELECT * FROM SCHED_WAKING", "--format", "JSON").json()
    assert list(row.items()) == [
        ("time", scene.STALL), ("cpu", 0), ("tid", 200), ("pid", 200), ("comm", "hog"),
        ("cgroup", "/"), ("field_comm", "player"), ("field_pid", 100), ("prio", 120),
        ("target_cpu", 0)]


def test_values(rubato, trace):
    assert answers(rubato, trace, [
        "SELECT below, above = 0x8000000000000000, list, list ->> 1 FROM sys_odd",
        "SELECT dev, dev_text, duration, time - start_time FROM span_block",
        "SELECT syscall, fd, ret, ret_text FROM span_syscall ORDER BY time",
        "SELECT trace_start(), trace_end(), x'00ff', 1.5, NULL",
        "SELECT median(value), percentile(value, 0), percentile(value, 75.1), median(value / 2.0),"
        " median(NULL) FROM json_each('[4, 1, null, 3, 2]')",
    ]) == [
        [(-5, 1, "[1,-2,3]", -2)],
        [(8 << 20, "8,0", 500_000, 500_000)],
        [("openat", None, -2, "-ENOENT"), ("read", 3, 4096, "4096")],
        [(scene.START, scene.END, "00ff", 1.5, None)],
        [(2, 1, 4, 1.0, None)]]


def test_names_that_would_clash_get_their_group(host, rubato):
    names = "kprobe:run", "kretprobe:run", "odd:waits", "uprobe:ns::f[1]"
    fields = [["Time", "u8"], ["order", "u8"]]
    Traces(host).write("t", Ring().stream(
        [*running(1), *(record(1, 100 + i, bytes([i, 9])) for i in range(len(names)))]),
        classes=[{"id": 100 + i, "name": name, "fields": fields} for i, name in enumerate(names)])
    tables = "kprobe_run", "kretprobe_run", "odd_waits", "ns__f_1_"
    assert answers(rubato, "t", [f'SELECT field_time, "order" FROM {name}' for name in tables]) == \
        [[(i, 9)] for i in range(len(names))]
    assert {(name,) for name in tables} < set(answer(rubato, "t", "SELECT name FROM sqlite_master"))
    assert '"order"' in rubato("sql", "t", "SELECT order FROM kprobe_run", check=False).stderr


def test_addresses_are_as_people_write_them(host, rubato):
    fields = [["saddr", "u8[4]"], ["daddr_v6", "u8[16]"]]
    Traces(host).write(
        "t", Ring().stream([*running(1), record(1, 100, bytes([127, 0, 0, 1, *[0] * 15, 1]))]),
        classes=[{"id": 100, "name": "net:sent", "fields": fields}])
    assert answer(rubato, "t", "SELECT daddr_v6 FROM sent WHERE saddr = '127.0.0.1'") == [("::1",)]


def test_a_log_is_a_table(rubato):
    log = ROOT / "tests/samples/log-1/stream"
    assert answer(rubato, log, "SELECT time, message FROM message") == \
        [(event["time"], event["fields"]["message"]) for event in rubato.events(log)] != []


def test_runs_waits_and_tasks_follow_the_model_and_the_selection(host, rubato):
    story = Story(host, PLAYER)
    story.add(1, 0, "sys_enter_read", 3, 0, 10)
    story.switch(2, 0, HOG, BLOCKED)
    story.wake(5, 0, PLAYER)
    story.switch(9, 0, PLAYER, RUNNABLE)
    story.add(10, 0, "sys_exit_read", 10)
    story.switch(12, 0, IDLE)
    name = story.write(20)
    since = f"(time - {story.start}) / {MS}, duration / {MS}"
    queries = (f"SELECT {since}, comm, preempted FROM runs WHERE tid ORDER BY time",
               f"SELECT {since}, state, syscall, waker_comm, whole FROM waits "
               "WHERE comm = 'player' ORDER BY time",
               f"SELECT tid, comm, cpu_time / {MS} FROM tasks ORDER BY tid")
    assert answers(rubato, name, queries) == [
        [(0, 2, "player", 0), (2, 7, "hog", 1), (9, 3, "player", 0)],
        [(2, 3, "blocked", "read", "hog", 1), (5, 4, "runnable", "read", "hog", 1),
         (12, 8, "asleep", None, None, 0)],
        [(PLAYER, "player", 5), (HOG, "hog", 7)]]
    assert answers(rubato, name, queries, "--comm", "player", "--since", "+3ms",
                   "--until", "+11ms") == [
        [(9, 2, "player", None)],
        [(3, 2, "blocked", "read", "hog", 0), (5, 4, "runnable", "read", "hog", 1)],
        [(PLAYER, "player", 2)]]


def test_findings_are_the_reports(rubato, trace):
    findings = rubato("report", trace, "--top", "all", "--format", "json").json()["findings"]
    assert answer(rubato, trace, "SELECT text, duration, tid, culprit_comm FROM findings") == \
        [(each["text"], each["duration_ns"], each["victim"]["tid"],
          each["culprit"] and each["culprit"]["comm"]) for each in findings] != []


def test_losses_are_said_once_and_only_where_they_matter(rubato, trace):
    def said(query):
        return rubato("sql", trace, query).stderr.count("12 events were lost")

    assert said("SELECT count(*) FROM events a, events b") == said("SELECT * FROM runs") == 1
    assert said("SELECT * FROM events WHERE cpu = 0") == 0
    assert said(f"SELECT * FROM events WHERE time < {scene.at(70)}") == 0
    assert answer(rubato, trace, "SELECT cpu, kind, count FROM losses") == [(1, "lost", 12)]


def test_a_condition_on_time_spares_the_other_packets(host, rubato):
    """One of them is damaged, which reading it shows."""
    ring = Ring()
    packets = [ring.numbered(time, time + 1) for time in (10, 20, 30, 40, 50)]
    packets[0] = packets[0][:HEADER] + b"\xfe\x0f" + packets[0][HEADER + 2:]
    Traces(host).write("t", [*packets, ring.edge(CLOSING, 60)])
    query = "SELECT sum(ret) FROM sys_exit_read WHERE time BETWEEN 40 AND 5e1"
    assert answer(rubato, "t", query) == [(40 + 41 + 50,)]
    result = rubato("sql", "t", query.replace("time", "time + 0"), check=False)
    assert result.status == 1 and "131" in result.stdout and "skipped bytes" in result.stderr


@pytest.mark.parametrize("query, words", [
    ("SELECT * FROM shed_switch", "did you mean sched_switch?"),
    (".schema wait", "did you mean waits"),
    ("SELECT r.duraton FROM runs r", "did you mean duration?"),
    ("CREATE VIEW mine AS SELECT 1 AS number; SELECT numbr FROM mine", "did you mean number?"),
    ("SELECT nonsense FROM runs", "runs has time, cpu, tid"),
    ('SELECT * FROM runs WHERE comm = "player"', "single quotes: 'player'"),
    ("SELECT lenght(comm) FROM runs", "did you mean length?"),
    ("SELECT * FORM runs", "goes wrong at: FORM runs"),
    ("SELECT * FROM runs WHERE tid = ?", "parameter"),
    ("SELECT percentile(tid, 101) FROM runs", "from 0 to 100"),
    (".tabels", "did you mean .tables?"),
    ("SELECT " + "(" * 2000 + "1" + ")" * 2000, "rubato: "),
], ids=lambda text: text[:20])
def test_mistakes_are_named(rubato, trace, query, words):
    result = rubato("sql", trace, query, check=False)
    assert (result.status, result.stdout) == (2, "") and words in result.stderr


def test_comparisons_that_cannot_hold_are_pointed_out(rubato, trace):
    warnings = rubato("sql", trace, "SELECT * FROM sys_exit_read WHERE ret = 'EIO' AND time < 10.5;"
                      "SELECT * FROM samples; SELECT * FROM sys_enter_read WHERE fd = -1").stderr
    assert "fd is unsigned" in warnings
    assert "ret_text" in warnings and "nanoseconds" in warnings and "--profile" in warnings


def test_a_query_changes_no_file(host, rubato, trace):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in host.dir.rglob("*")}

    rubato("sql", trace, "-o", "old.db")
    before = files()
    for query in ("ATTACH 'new.db' AS x", "ATTACH 'old.db' AS x", "VACUUM INTO 'new.db'",
                  "SELECT load_extension('./x')", "SELECT writefile('x', 'y')",
                  "PRAGMA temp_store_directory = '.'", "PRAGMA writable_schema = 1",
                  "DELETE FROM sched_switch", "UPDATE runs SET cpu = 1", ".output x", ".shell ls"):
        assert rubato("sql", trace, query, check=False).status == 2, query
    assert answer(rubato, trace, "CREATE TABLE mine AS SELECT * FROM sys_odd;"
                  "SELECT below FROM mine") == [(-5,)]
    assert files() == before


def test_a_large_sort_overflows_into_a_file_without_a_name(host, trace):
    folder = host.dir / "overflow"
    folder.mkdir()
    query = ("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) "
             "SELECT zeroblob(4000) FROM n ORDER BY -i")
    with subprocess.Popen(["rubato", "sql", trace, query], cwd=host.dir, stdout=subprocess.PIPE,
                          env={**host.env, "TMPDIR": str(folder)}) as process:
        process.stdout.read(1)
        held = [os.readlink(entry) for entry in os.scandir(f"/proc/{process.pid}/fd")]
        assert any(path.startswith(str(folder)) for path in held) and not os.listdir(folder)
        process.stdout.close()
    assert process.returncode == 0


def test_text_from_programs_stays_text(rubato, trace):
    query = "SELECT comm, text FROM mark WHERE tid = 400"
    for style in "text", "csv":
        output = rubato("sql", trace, query, "--format", style).stdout
        assert "\x1b" not in output and len(output.splitlines()) == 2
    assert "\"'=1+1" in output
    assert answer(rubato, trace, query)[0][0] == scene.NASTY_COMM.decode(errors="replace")


def test_sources_and_scripts(host, rubato, trace):
    def csv(script):
        return host.run(f"{script} --format csv").stdout.split()

    rubato("export", trace, "--format", "flat", "-o", "my trace.rbt")
    query, expected = "SELECT count(*) AS n FROM mark", ['"n"', "3"]
    assert csv(f"rubato sql '{query}' 'my trace.rbt'") == expected
    assert csv(f"cat 'my trace.rbt' | rubato sql - '{query}'") == expected
    assert csv(f"printf '\\xef\\xbb\\xbf-- x;\\r\\n.format csv\\r\\n{query}\\r\\n' |"
               "rubato sql scene") == expected
    assert csv(f"rubato sql scene '{query}' -e 'sched_*'") == ['"n"', "0"]
    assert "in quotes" in rubato("sql", trace, "select", "1", check=False).stderr


def test_a_database_is_written_whole_or_not_at_all(host, rubato, trace):
    def ask(query):
        with closing(sqlite3.connect(host.dir / "file:a.db")) as database:
            return database.execute(query).fetchall()

    def write(*arguments):
        return rubato("sql", trace, "-o", "file:a.db", *arguments, check=False)

    assert "12 events were lost" in write().stderr
    assert (host.dir / "file:a.db").stat().st_mode & 0o777 == 0o600
    assert "--force" in write().stderr
    assert write("--force", "SELECT * FROM nothing").status == 2
    assert ask("SELECT ret_text FROM sys_exit_openat") == [("-ENOENT",)]
    assert ask("SELECT count(*) FROM frequency_state") != [(0,)]
    assert write("--force", "SELECT cpu, count AS cpu FROM losses; SELECT 5").status == 0
    assert ask("SELECT * FROM result, result_2") == [(1, 12, 5)]
    (host.dir / "notes").write_text("mine")
    assert rubato("sql", trace, "-o", "notes", "--force", check=False).status == 1
    assert rubato("sql", trace, "-o", "-", check=False).status == 2
    assert (host.dir / "notes").read_text() == "mine" and not list(host.dir.glob("*.part"))


def test_the_prompt_outlives_mistakes_and_interruptions(host, trace):
    master, slave = pty.openpty()
    process = subprocess.Popen(["rubato", "sql", trace], cwd=host.dir, stdin=slave, stdout=slave,
                               stderr=slave, env={**host.env, "TERM": "xterm"})
    screen = bytearray()

    def shown():
        while select.select([master], [], [], 0)[0]:
            screen.extend(os.read(master, 4096))
        return screen

    def has_shown(text):
        return text.encode() in shown() and screen.endswith(b"> ")

    def say(line, reply):
        screen.clear()
        os.write(master, line.encode())
        await_true(lambda: has_shown(reply), lambda: f"{reply!r} came: {screen}")

    try:
        say("", "rubato> ")
        say("SELECT * FROM run;\n", "did you mean runs")
        say(".format json\n", "rubato> ")
        say("SELECT count(*) AS n\n", "...> ")
        say("FROM mark;\n", json.dumps({"n": 3}, separators=(",", ":")))
        screen.clear()
        os.write(master, f"SELECT 6 * 7; {ENDLESS};\n".encode())
        await_true(lambda: b":42" in shown(), "the first statement ended")
        process.send_signal(signal.SIGINT)
        await_true(lambda: has_shown("interrupted"), lambda: f"it was interrupted: {screen}")
        os.write(master, b".quit\n")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(master)
        os.close(slave)
