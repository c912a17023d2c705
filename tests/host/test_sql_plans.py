# SPDX-License-Identifier: MIT
"""Bounds, grouping and copies change no answer: SQLite gives the same over a plain database."""
import sqlite3
from contextlib import closing
from random import Random

import pytest

from host.queries import answer, answers
from host.story import PLAYER, Story

TABLES = {"sys_enter_read": ("fd", "count"), "sys_exit_read": ("ret", "ret_text"),
          "sched_switch": ("next_pid", "next_comm"), "span_syscall": ("fd", "filename"),
          "events": ("event", "name"), "runs": ("next_tid", "duration"),
          "waits": ("waker_tid", "state")}
CONTEXT = "cpu", "tid", "pid", "comm"


class Asker:
    def __init__(self, database, seed):
        self.database, self.random = database, Random(seed)

    def column(self, table):
        return self.random.choice((*CONTEXT, *TABLES[table]))

    def literal(self, table, column):
        [value] = self.random.choice(
            self.database.execute(f"SELECT quote({column}) FROM {table}").fetchall())
        forms = ("{}", "{}", "{}.5", "'{}'", "{} + 0") if value.isdigit() else ("{}",)
        return self.random.choice(forms).format(value)

    def condition(self, table, alias):
        column = self.random.choice(("time", self.column(table)))
        one, other = (self.literal(table, column) for _ in range(2))
        return f"{alias}.{column} " + self.random.choice((
            f"= {one}", f"> {one}", f">= {one}", f"< {one}", f"<= {one}", f"IS {one}", f"!= {one}",
            f"BETWEEN {one} AND {other}", f"IN ({one}, {other})", "IS NULL",
            f"= upper({one}) COLLATE NOCASE"))

    def window(self, table):
        since, until = sorted(self.literal(table, "time") for _ in range(2))
        return f"time > {since} AND time <= {until}"

    def query(self):
        """Each gives its rows in one order only."""
        a, b = self.random.choices(list(TABLES), k=2)
        x, y, z = self.column(a), self.column(a), self.column(b)
        on_a, on_b = self.condition(a, "a"), self.condition(b, "b")
        key, way = self.random.choice(CONTEXT), self.random.choice(("", "DESC"))
        join = self.random.choice(("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"))
        near = "b.time BETWEEN a.time AND a.time + 20000"
        return self.random.choice((
            f"SELECT count(*), sum(time) FROM {a} a WHERE {on_a} AND {self.condition(a, 'a')}",
            f"SELECT count(*), sum(time) FROM {a} a WHERE {on_a} OR {self.condition(a, 'a')}",
            f"SELECT count(*), max({x}), sum(tid) FROM {a} a WHERE {on_a}",
            f"SELECT {x}, count(DISTINCT {y}) FROM {a} a WHERE {self.window(a)} GROUP BY 1",
            f"SELECT tid % 3, min({x}) FROM {a} a WHERE {self.window(a)} AND {on_a} GROUP BY 1",
            f"SELECT count(*), sum(tid) FROM (SELECT tid FROM {a} LIMIT 300)",
            f"SELECT {x}, count(*), max({y}), min(time) FROM {a} a WHERE {on_a} GROUP BY 1",
            f"SELECT {x}, {y}, count(*) FROM {a} GROUP BY 1, 2 ORDER BY 1 {way}, 2 DESC",
            f"SELECT {x}, {y}, sum(time) FROM {a} GROUP BY 1, 2 ORDER BY 3 {way}, 1, 2",
            f"SELECT DISTINCT {x}, {y} FROM {a} ORDER BY 2 {way}, 1",
            f"SELECT {x} FROM {a} a WHERE {on_a} ORDER BY 1 {way} LIMIT 5 OFFSET 3",
            f"SELECT time FROM {a} a WHERE {on_a} ORDER BY 1 {way} LIMIT 5",
            f"SELECT count(*), sum(a.time), sum(b.time) FROM {a} a {join} {b} b "
            f"ON b.{key} = a.{key} AND {near} AND {on_b}",
            f"SELECT a.{x}, count(*), max(b.{z}) FROM {a} a JOIN {b} b ON b.{z} IS a.{y} "
            f"WHERE {on_a} AND {on_b} GROUP BY 1 ORDER BY 1",
            f"SELECT count(*), sum(b.time) FROM {a} a, {b} b "
            f"WHERE {on_a} AND (b.time = a.time OR b.tid = a.tid)",
            f"SELECT sum((SELECT time FROM {b} b WHERE b.{key} = a.{key} AND b.time < a.time "
            f"ORDER BY time {way} LIMIT 1)) FROM {a} a WHERE {on_a}",
            f"SELECT count(*) FROM {a} a WHERE EXISTS (SELECT {z} FROM {b} b "
            f"WHERE b.tid = a.tid GROUP BY {z} HAVING count(*) > 3)"))


@pytest.mark.parametrize("seed, count", [(0, 150), pytest.param(1, 3000, marks=pytest.mark.slow)])
def test_random_queries(host, rubato, seed, count):
    host.call("make_trace", "t", "1200", "3", "4096", seed + 1)
    rubato("sql", "t", "-o", "t.db")
    with closing(sqlite3.connect(host.dir / "t.db")) as database:
        asker = Asker(database, seed)
        queries = [asker.query() for _ in range(count)]
        for query, rows in zip(queries, answers(rubato, "t", queries), strict=True):
            assert rows == database.execute(query).fetchall(), query


def test_rows_keep_their_order_wherever_it_shows(host, rubato):
    host.call("make_trace", "t", "20000")
    ids = [event["tid"] for event in rubato.events("t")]
    assert answers(rubato, "t", [
        "SELECT tid FROM events", "SELECT group_concat(tid) FROM events",
        "SELECT sum(tid) OVER (ROWS 1 PRECEDING) FROM events",
        "SELECT sum(tid) FROM (SELECT tid FROM events LIMIT 9000)",
        "CREATE TABLE one AS SELECT 0 AS n;"
        "SELECT (SELECT count(*) FROM one WHERE n < tid) * tid FROM events",
    ]) == [[(tid,) for tid in ids], [(",".join(map(str, ids)),)],
           [(a + b,) for a, b in zip([0, *ids], ids)], [(sum(ids[:9000]),)],
           [(tid,) for tid in ids]]


def test_a_text_joins_a_number_as_in_any_table(host, rubato):
    story = Story(host, PLAYER)
    story.mark(1, 0, b"007")
    assert answer(rubato, story.write(2), "CREATE TABLE numbers (n INTEGER);"
                  "INSERT INTO numbers VALUES " + "(1), " * 10 + "(7);"
                  "SELECT text FROM numbers CROSS JOIN mark ON text = n") == [("007",)]


def test_a_join_does_not_read_the_trace_for_each_row(host, rubato):
    """That would take hours."""
    host.call("make_trace", "t", "200000")
    [[(entries,)], [(paired,)]] = answers(rubato, "t", [
        "SELECT count(*) FROM span_syscall WHERE syscall = 'read'",
        "SELECT count(*) FROM sys_exit_read e JOIN span_syscall s USING (time, tid)"])
    assert paired == entries > 10000


@pytest.mark.slow
@pytest.mark.parametrize("table, key, other", [
    ("events", "comm", "event"), ("span_syscall", "start_time, tid", "comm")])
def test_groups_that_overflow_memory(host, rubato, table, key, other):
    """The first has large groups, and the second many. With a +, SQLite sorts by itself."""
    host.call("make_trace", "t", "3000000")
    hashed, by_sqlite = answers(rubato, "t", [
        f"SELECT count(*), sum(n * n), sum(last % 1000), sum(length(least)) FROM "
        f"(SELECT count(*) n, max(time) last, min({other}) least FROM {table} "
        f"GROUP BY {sign}{key})" for sign in " +"])
    assert hashed == by_sqlite
