# SPDX-License-Identifier: MIT
"""Random questions, put to `count`, to `sql` and to a naive script over `print --format json`."""
import json
import operator
import re
from collections import defaultdict
from dataclasses import dataclass
from random import Random

from host.queries import answers

CONTEXT = ("cpu", "tid", "pid", "comm")
TESTS = {"==": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge}
FIGURES = ("sum", "min", "max", "p50", "p99")
EXACT_UP_TO = 128  # values, for count's percentiles


@dataclass
class Question:
    event: str
    by: list  # each a pair of "context" or "fields", and a name
    of: tuple
    test: tuple  # a field, an operator and a value; or None
    cpu: int  # or None, like the next
    comm: str
    window: tuple


def value(record, field):
    place, name = field
    return record[name] if place == "context" else record["fields"].get(name)


def is_plain(each):
    """SQLite has no unsigned numbers, sums stay within 64 bits, and a text needs no escapes."""
    if isinstance(each, str):
        return bool(re.fullmatch(r"[\w/.: -]+", each, re.ASCII))
    return isinstance(each, int) and abs(each) < 2**31


def invent(random, event, records):
    """About the fields of one record, since `count` refuses those that never come together."""
    some = random.choice(records)
    fields = [*(("context", name) for name in CONTEXT),
              *(("fields", name) for name in some["fields"] if re.fullmatch("[a-z_0-9]+", name))]
    values = {field: [each for record in records if (each := value(record, field)) is not None]
              for field in fields}
    fields = [field for field in fields if values[field] and all(map(is_plain, values[field]))
              and len(set(map(type, values[field]))) == 1]
    numbers = [field for field in fields if isinstance(values[field][0], int)]
    # To an expression, a call's result of 2 may mean -ENOENT.
    tested = random.choice([field for field in numbers if field[1] != "ret"])

    def perhaps(choice):
        return choice if random.random() < 0.35 else None

    return Question(event, random.sample(fields, random.randrange(3)), random.choice(numbers),
                    perhaps((tested, random.choice(list(TESTS)), random.choice(values[tested]))),
                    perhaps(some["cpu"]), perhaps(some["comm"] if is_plain(some["comm"]) else None),
                    perhaps(sorted(random.choice(records)["time"] for _ in range(2))))


def naively(question, records):
    def passes(record):
        field, test, constant = question.test
        return value(record, field) is not None and TESTS[test](value(record, field), constant)

    groups = defaultdict(list, {} if question.by else {(): []})
    for record in records:
        if ((not question.test or passes(record)) and question.cpu in (None, record["cpu"])
                and question.comm in (None, record["comm"])
                and (not question.window
                     or question.window[0] <= record["time"] <= question.window[1])):
            key = tuple(value(record, field) for field in question.by)
            groups[key].append(value(record, question.of))
    return {key: (len(values), *figures(sorted(each for each in values if each is not None)))
            for key, values in groups.items()}


def figures(values):
    if not values:
        return (None,) * len(FIGURES)
    return (sum(values), values[0], values[-1],
            *(values[-(-len(values) * part // 100) - 1] for part in (50, 99)))


def in_sql(question):
    def column(field):
        place, name = field
        clashes = place == "fields" and name in ("time", "cgroup", *CONTEXT)
        return f'"field_{name}"' if clashes else f'"{name}"'

    group, name = question.event.split(":")
    by, of = [column(field) for field in question.by], column(question.of)
    conditions = ["1"]
    if question.test:
        conditions.append("{} {} {}".format(column(question.test[0]), *question.test[1:]))
    if question.cpu is not None:
        conditions.append(f"cpu = {question.cpu}")
    if question.comm:
        conditions.append(f"comm = '{question.comm}'")
    if question.window:
        conditions.append("time BETWEEN {} AND {}".format(*question.window))
    columns = [*by, "count(*)", *(f"{each}({of})" for each in ("sum", "min", "max", "median")),
               f"percentile({of}, 99)"]
    return (f"SELECT {', '.join(columns)} FROM {'span_' * (group == 'span')}{name} "
            f"WHERE {' AND '.join(conditions)}" + (f" GROUP BY {', '.join(by)}" if by else ""))


def by_count(rubato, trace, question):
    options = ["-e", question.event, "--of", ".".join(question.of), "--format", "json"]
    if question.by:
        options += ["--by", ",".join(map(".".join, question.by))]
    if question.test:
        (place, name), test, constant = question.test
        options += ["--where", f"{'context.' * (place == 'context')}{name} {test} {constant}"]
    if question.cpu is not None:
        options += ["--cpu", question.cpu]
    if question.comm:
        options += ["--comm", question.comm]
    for option, time in zip(("--since", "--until"), question.window or ()):
        options += [option, f"{time // 10**9}.{time % 10**9:09}"]
    rows = json.loads(rubato("count", trace, *options).stdout, object_pairs_hook=list)
    width = len(question.by)
    return {tuple(cell for _, cell in row[:width]):
            tuple(dict(row[width:])[name] for name in ("count", *FIGURES)) for row in rows}


def check(rubato, trace, seed, count):
    random, events = Random(seed), defaultdict(list)
    for record in rubato.events(trace, "-e", "*,span:*"):
        if record["event"] not in ("rubato:lost", "rubato:late_path", "rubato:incomplete"):
            events[record["event"]].append(record)
    names = random.choices(sorted(events), [len(events[name]) ** 0.5 for name in sorted(events)],
                           k=count)
    questions = [invent(random, name, events[name]) for name in names]
    results = answers(rubato, trace, map(in_sql, questions))
    for question, rows in zip(questions, results, strict=True):
        expected, width = naively(question, events[question.event]), len(question.by)
        assert {row[:width]: row[width:] for row in rows} == expected, in_sql(question)
        counted = by_count(rubato, trace, question)
        assert len(rows) == len(expected) and counted.keys() == expected.keys(), question
        for key, exact in expected.items():
            assert counted[key][:4] == exact[:4], (question, key)
            for found, true in zip(counted[key][4:], exact[4:]):
                assert found == true or \
                    exact[0] > EXACT_UP_TO and abs(found - true) <= abs(true) / 250, (question, key)
