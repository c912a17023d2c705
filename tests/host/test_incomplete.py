# SPDX-License-Identifier: MIT
"""How readers put the records of incomplete stretches together, and show them."""
import json

import pytest

from host.scene import STATE, VALUE, at, event
from host.traces import (CLOSING, ENTER_READ, EXIT_READ, OPENING, OVERWRITTEN, WAKING, Ring, Traces,
                         running)

INCOMPLETE, SO_FAR = 40, 41
BPF, HOTPLUG, MODULE = 0, 2, 4


def claim(time, since, until, cause=BPF, cpu=0, about=WAKING, counted=0, number=INCOMPLETE):
    return event(at(time), number, "QQQiIBB", at(time), at(since), until and at(until), cpu, about,
                 cause, counted)


def restatement(time):
    return event(at(time), STATE, "QIIIIB", at(time), 0, 0, 0, 0, 1)


@pytest.fixture
def write(host):
    """A trace of 100 ms with a read from 20 to 30, and this frequency channel."""
    def write(*records, overwritten=0):
        events, frequency = Ring(), Ring(channel=1)
        frequency.sequence = frequency.written = overwritten
        call = [*running(at(20)), event(at(20), ENTER_READ, "IQQ", 3, 0, 1),
                event(at(30), EXIT_READ, "i", 1)]
        Traces(host).write(
            "trace", [events.edge(OPENING, at(0)), events.packet(*call),
                      events.edge(CLOSING, at(100))],
            [frequency.edge(OPENING | OVERWRITTEN, records[0][0]), frequency.packet(*records),
             frequency.edge(CLOSING, at(100))])
    return write


def found(rubato):
    return [((each["since"] - at(0)) // 10**6, (each["until"] - at(0)) // 10**6, each["cause"])
            for each in rubato.info("trace")["incomplete"]]


@pytest.mark.parametrize("records, expected", [
    ([restatement(0)], []),
    ([claim(5, 5, 15), claim(16, 5, 27), claim(50, 50, 60)], [(5, 27, "bpf"), (50, 60, "bpf")]),
    ([claim(5, 5, 0, HOTPLUG), claim(9, 5, 9, HOTPLUG), claim(9, 5, 0, HOTPLUG)],
     [(5, 9, "hotplug")]),
    ([claim(5, 5, 0, MODULE), claim(9, 5, 5, MODULE)], []),
    ([claim(40, -20, 0, MODULE), restatement(40)], [(0, 100, "module")]),
    ([claim(1, -20, -10), claim(95, 95, 105, cause=200)], [(95, 100, "unknown")]),
    ([claim(5, 5, 15), claim(80, 5, 70, number=SO_FAR)], [(5, 15, "bpf")]),
])
def test_records_make_stretches(write, rubato, records, expected):
    write(*records)
    assert found(rubato) == expected


def test_a_summary_stands_in_for_overwritten_records(write, rubato):
    write(claim(40, 5, 0), claim(60, 5, 70, number=SO_FAR), restatement(60), overwritten=9)
    assert found(rubato) == [(5, 40, "bpf")]


def test_every_reader_says_so(write, rubato):
    write(claim(25, 25, 35))
    stretch = {"since": at(25), "until": at(35), "cpu": 0, "event": "sched:sched_waking",
               "cause": "bpf", "counted": False}
    sentence = "sched:sched_waking may be incomplete on CPU 0: a BPF program"
    assert rubato.info("trace")["incomplete"] == [stretch]
    report = json.loads(rubato("report", "trace", "--format", "json").stdout)
    assert report["incomplete"] == [stretch]
    for selection in ((), ("-e", "sys_*_read", "--pid", "7")):
        _, line, _ = rubato.events("trace", *selection)
        assert (line["event"], line["time"]) == ("rubato:incomplete", at(25))
        assert line["fields"] == stretch
    for command in ("info", "report", "print"):
        assert sentence in " ".join(rubato(command, "trace").stdout.split())
    assert "rubato:incomplete" in rubato("print", "trace", "--format", "csv").stdout
    counted = rubato("print", "trace", "--count")
    assert counted.stdout == "2\n" and sentence in counted.stderr
    assert "incomplete" not in rubato("print", "trace", "--until", "+22ms").stdout


def test_a_selection_that_is_exported_keeps_the_marks(write, rubato):
    write(claim(15, 15, 35))
    rubato("export", "trace", "--format", "flat", "-o", "copy", "-e", "sys_exit_read",
           "--since", "+25ms")
    stretch, = rubato.info("copy")["incomplete"]
    assert stretch["since"] <= at(25) and stretch["until"] == at(35)


@pytest.mark.parametrize("about, spans", [(VALUE, 1), (EXIT_READ, 0)])
def test_a_span_is_left_out_only_if_its_own_events_may_be_missing(write, rubato, about, spans):
    write(claim(25, 25, 27, about=about))
    assert rubato("print", "trace", "-e", "span:syscall", "--count").stdout == f"{spans}\n"
