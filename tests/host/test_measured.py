# SPDX-License-Identifier: MIT
"""What the report, the page and info make of measured frequencies, and of mere requests."""
import pytest

from host.pages import Page, Slice
from host.scene import event
from host.story import MS, PLAYER, Story, report, table
from host.traces import CLOSING, OPENING, OVERWRITTEN, Ring, Traces

AVERAGE, POLICY, MEASURED = 35, 42, 43
BELOW_TOP, METER = 1, 3


class Speeds(Story):
    def __init__(self, host):
        super().__init__(host, PLAYER)

    def tell(self, ms, number, layout, *values):
        self._history.append(event(self.at(ms), number, f"QI{layout}", self.at(ms), 0, *values))

    def measured(self, since, until, khz, busy=None):
        self.tell(until, MEASURED, "IQQ", khz, self.at(since), (busy or until - since) * MS)


def extremes(rubato):
    cpu, = rubato.info("trace")["time"]["cpus"]
    return cpu["min_khz"], cpu["max_khz"]


def test_a_measurement_holds_for_its_own_time_and_beats_a_request(host, rubato):
    story = Speeds(host)
    story.tell(0, POLICY, "IB", 2600000, METER)
    story.history(0, "state", 0, 0, 400000, 2600000, 1)
    story.history(5, "change", 0, 2600000, 400000)
    story.measured(10, 20, 3990000)
    story.measured(20, 60, 800000, busy=10)
    story.measured(70, 90, 2600000)
    found = report(rubato, story.write(100))
    assert table(found["views"]["frequency"], "khz", "total_ns") == \
        [(800000, 10 * MS), (2600000, 20 * MS), (4000000, 10 * MS)]
    assert table(found["views"]["frequency.cpus"], "mean_khz", "held_ns", "unknown_ns") == \
        [(2500000, 0, 30 * MS)]
    assert extremes(rubato) == (800000, 3990000)
    window = report(rubato, "trace", "--since", "+12ms", "--until", "+15ms")
    assert table(window["views"]["frequency"], "khz", "total_ns") == [(4000000, 3 * MS)]

    (host.dir / "page.html").write_text(rubato("report", "trace", "--format", "html").stdout)
    page = Page(host.dir / "page.html")
    assert page.slices("cpu0", "khz") == [
        Slice(story.at(since), story.at(until), khz)
        for since, until, khz in ((10, 20, 3990000), (20, 60, 800000), (70, 90, 2600000))]
    assert not page.slices("cpu0", "limit")


def test_the_state_that_boosts_has_no_figure(host, rubato):
    story = Speeds(host)
    story.tell(0, POLICY, "IB", 2600000, BELOW_TOP)
    story.history(0, "state", 0, 1200000, 400000, 2600000, 1)
    story.history(30, "change", 0, 1200000, 2600000)
    found = report(rubato, story.write(100))
    assert table(found["views"]["frequency.cpus"], "max_khz", "unknown_ns") == [(1200000, 70 * MS)]
    assert "1200 MHz, and at times not known" in rubato("info", "trace").stdout


def test_the_stale_figure_in_a_trace_of_the_first_release_is_passed_over(host, rubato):
    story = Speeds(host)
    story.history(0, "state", 0, 400000, 400000, 4000000, 1)
    story.tell(80, AVERAGE, "IQ", 4000000, story.at(30))
    found = report(rubato, story.write(100))
    assert table(found["views"]["frequency"], "khz", "total_ns") == [(4000000, 50 * MS)]
    assert extremes(rubato) == (4000000, 4000000)


def test_no_report_holds_across_missing_records(host, rubato):
    """CPU 0's changes were written on CPU 1, whose ring begins late and then overflows."""
    def at(ms):
        return 10**10 + ms * MS

    def state(ms, khz):
        return event(at(ms), 32, "QIIIIB", at(ms), 0, khz, 400000, 4000000, 1)

    events, quiet, busy = Ring(0), Ring(0, channel=1), Ring(1, channel=1)
    busy.packet(state(1, 700000))
    kept = [busy.edge(OPENING | OVERWRITTEN, at(30)),
            busy.packet(state(30, 2000000), state(50, 2000000))]
    busy.lost += 5
    kept += [busy.packet(state(90, 3000000)), busy.edge(CLOSING, at(100))]
    Traces(host).write("trace", [events.edge(OPENING, at(0)), events.edge(CLOSING, at(100))],
                       quiet.stream([state(0, 1000000)]), kept)
    views = report(rubato, "trace")["views"]
    assert [row["khz"] for row in views["frequency"]] == [2000000, 3000000]
    assert views["frequency.cpus"][0]["unknown_ns"] == pytest.approx(70 * MS, rel=0.001)
