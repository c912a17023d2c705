# SPDX-License-Identifier: MIT
"""The clock on which a report shows its moments."""
import json
import shlex

import pytest

from host.story import BUSY, HOG, PLAYER, Story, report

NOON = 1_741_953_600 * 10**9  # 2025-03-14T12:00:00Z


def stalled(host, name=""):
    """The player waits from 20 ms on, in a trace that starts at noon. The daemon's has a name."""
    story = Story(host, PLAYER, BUSY)
    story.switch(10, 0, HOG)
    story.irq(19.9, 0, 20, wakes=PLAYER)
    story.switch(60, 0, PLAYER)
    story.traces.schema["name"] = name
    story.write(100, wall_offset_ns=NOON - story.at(0))
    return story


@pytest.mark.parametrize("name, option, start, moment", [
    ("", "--time utc", "2025-03-14T12:00:00.000000Z", "2025-03-14T12:00:00.020000Z"),
    ("", "--time START", "+0.000000", "+0.020000"),
    ("flight", "", "2025-03-14T17:30:00.000000+05:30", "2025-03-14T17:30:00.020000+05:30")])
def test_all_moments_are_in_one_style(host, name, option, start, moment):
    story = stalled(host, name)
    text = host.run(f"TZ=IST-5:30 rubato report trace --view findings,wakeup {option}").stdout
    assert f" from {start}" in text and f"\n   At {moment}\n   $ rubato print" in text
    assert moment in text[text.index("(wakeup.worst)"):]
    data = json.loads(host.run(f"TZ=IST-5:30 rubato report trace --format json {option}").stdout)
    finding = data["findings"][0]
    assert (finding["time"], finding["at"]) == (story.at(20), moment)
    assert moment.partition(".")[0] + ".020000" in host.run(
        f"TZ=IST-5:30 {finding['command']} -e sched_waking").stdout


@pytest.mark.parametrize("name, options", [("", []), ("flight", ["--time", "boot"])])
def test_the_time_since_boot(host, rubato, name, options):
    story = stalled(host, name)
    assert f" from {story.at(0) / 1e9:.6f}" in rubato("report", "trace", *options).stdout
    finding = report(rubato, "trace", *options)["findings"][0]
    assert "at" not in finding and "--time" not in shlex.split(finding["command"])


def test_a_style_that_needs_an_event_is_refused(rubato):
    result = rubato("report", "--time", "delta", check=False)
    assert result.status == 2 and "utc" in result.stderr
