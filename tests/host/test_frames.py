# SPDX-License-Identifier: MIT
"""Frames, waits for a GPU and thermal caps, on traces whose every figure is known."""
import struct

import pytest

from host.story import BLOCKED, BUSY, HOG, HOLDER, IDLE, MS, PLAYER, RUNNABLE, Story, report, table
from host.traces import record

BEGIN, END = 1, 2
TYPES = {"Q": "u64", "i": "s32", "s": "string"}
FENCE = "driver:s timeline:s"
EVENTS = {
    "dma_fence:dma_fence_signaled": FENCE,
    "dma_fence:dma_fence_wait_start": FENCE,
    "dma_fence:dma_fence_wait_end": FENCE,
    "gpu_scheduler:drm_sched_job": "fence:Q",
    "gpu_scheduler:drm_run_job": "fence:Q name:s",
    "gpu_scheduler:drm_sched_process_job": "fence:Q",
    "gpu_scheduler:drm_sched_job_queue": "fence_context:Q fence_seqno:Q",
    "gpu_scheduler:drm_sched_job_run": "fence_context:Q fence_seqno:Q name:s dev:s",
    "gpu_scheduler:drm_sched_job_done": "fence_context:Q fence_seqno:Q",
    "drm:drm_vblank_event_delivered": "file:Q crtc:i",
    "thermal:thermal_temperature": "thermal_zone:s temp:i",
    "machine:cooling_state": "name:s value:Q",
    "thermal:cdev_update": "type:s target:Q",
}
FIELDS = {name: [field.split(":") for field in fields.split()] for name, fields in EVENTS.items()}
IDS = {name: number for number, name in enumerate(EVENTS, 300)}


class Game(Story):
    """The player draws on CPU 0, every 20 ms."""

    def __init__(self, host, other=IDLE):
        super().__init__(host, IDLE, other)
        self.traces.schema["classes"] += [
            {"id": IDS[name], "name": name,
             "fields": [[field, TYPES[code]] for field, code in fields]}
            for name, fields in FIELDS.items()]

    def tell(self, ms, cpu, ending, *values):
        name, = (name for name in EVENTS if name.endswith(ending))
        self.put(cpu, record(self.at(ms), IDS[name], b"".join(
            value + b"\0" if code == "s" else struct.pack(f"<{code}", value)
            for (_, code), value in zip(FIELDS[name], values, strict=True))))

    def rouse(self, ms, *events):
        """An interrupt with these events wakes the player."""
        self.add(ms, 0, "irq_handler_entry", 30, text=b"card")
        for each in events:
            self.tell(ms, 0, *each)
        self.wake(ms, 0, PLAYER)
        self.add(ms, 0, "irq_handler_exit", 30)
        self.switch(ms, 0, PLAYER)

    def begin(self, ms, name=b"frame"):
        self.rouse(ms)
        self.mark(ms, 0, name, BEGIN)

    def end(self, ms, name=b"frame"):
        self.mark(ms, 0, name, END)
        self.switch(ms, 0, IDLE)

    def steady(self, first, count=10, work=5, name=b"frame"):
        for start in range(first, first + 20 * count, 20):
            self.begin(start, name)
            self.end(start + work, name)

    def flip(self, ms, work):
        self.rouse(ms, ("delivered", 0xf11e, 0))
        self.switch(ms + work, 0, IDLE)


def late(found):
    return [(row["duration_ns"] / MS, row["cause"], row["cause_ns"] / MS, row["culprit_comm"])
            for row in found["views"]["frames.late"]]


def long_one(host, name=b"frame"):
    game = Game(host)
    game.begin(20, name)
    game.end(50, name)
    game.steady(60, name=name)
    return game.write(300)


def test_frame_times_and_a_late_first_frame(host, rubato):
    found = report(rubato, long_one(host))
    assert table(found["views"]["frames"], "name", "comm", "count", "late", "limit_ns", "max_ns") \
        == [("frame", "player", 11, 1, 25 * MS, 30 * MS)]
    assert found["views"]["frames"][0]["p50_ns"] == pytest.approx(5 * MS, rel=0.004)
    assert late(found) == [(30, "running", 30, None)]
    assert [each["text"] for each in found["findings"]] == [
        "player (100) was late with a frame, which took 30 ms in place of 20 ms. It was running "
        "for 30 ms of that time."]
    rows = rubato("sql", "trace", "select count(*) n, sum(long) l, max(duration) d from frames",
                  "--format", "json").json()
    assert rows == [{"n": 11, "l": 1, "d": 30 * MS}]


@pytest.mark.parametrize("name, options, count", [
    (b"Frame 17", "", 1), (b"Choreographer#doFrame 5", "", 1), (b"framebuffer", "", None),
    (b"Draw", "--frames draw", 1), (b"DrawAll", "--frames draw*", 1),
    (b"frame", "--frames x", None),
    (b"frame", "--frame-time 4ms", 11), (b"frame", "--frame-time 30ms", 0),
    (b"frame", "--since +55ms", 0), (b"frame", "--comm busy", None)])
def test_choosing_frames(host, rubato, name, options, count):
    found = report(rubato, long_one(host, name), *options.split())
    assert table(found["views"]["frames"], "late") == ([] if count is None else [(count,)])
    assert bool(found["about"]["frames"]["notes"]) == (count is None)


def test_a_frame_that_begins_late_is_one_finding(host, rubato):
    game = Game(host)
    game.steady(20)
    game.switch(219, 0, HOG)
    game.irq(220, 0, 220, wakes=PLAYER)
    game.switch(250, 0, PLAYER)
    game.mark(250, 0, b"frame", BEGIN)
    game.end(255)
    found = report(rubato, game.write(300))
    assert late(found) == [(35, "runnable", 30, "hog")]
    assert table(found["views"]["frames.paths"], "rank", "cause", "duration_ns") == \
        [(1, "runnable", 30 * MS), (2, "running", 5 * MS)]
    finding, = found["findings"]
    assert "late with a frame" in finding["text"] and finding["culprit"]["comm"] == "hog"


def test_work_that_would_have_fitted_is_not_blamed(host, rubato):
    game = Game(host)
    game.steady(20, work=15)
    game.begin(220)
    game.switch(222, 0, HOG, RUNNABLE)
    game.switch(234, 0, PLAYER)
    game.end(247)
    found = report(rubato, game.write(300))
    assert late(found) == [(27, "runnable", 12, "hog")]
    finding, = found["findings"]
    assert finding["cause"] == "runnable"
    assert table(finding["path"], "cause") == [("running",), ("runnable",)]


def test_a_frame_across_a_loss_is_left_out(host, rubato):
    game = Game(host)
    game.steady(20)
    game.begin(220)
    game.lose(260, 0, PLAYER)
    game.end(270)
    found = report(rubato, game.write(300))
    assert (late(found), found["about"]["frames"]["left_out"]) == ([], 1)


def test_a_display_with_nothing_to_show_is_not_late(host, rubato):
    game = Game(host)
    for start in (20, 40, 60, 80, 400, 420, 440, 480, 500):
        game.flip(start, 25 if start == 440 else 5)
    trace = game.write(600)
    found = report(rubato, trace)
    assert table(found["views"]["frames"], "name", "comm", "count") == [("display 0", "player", 7)]
    assert late(found) == [(40, "running", 25, None)]
    assert len(rubato.events(trace, "--where", "span:frame && duration > 30ms")) == 2


def test_points_are_frames_too(host, rubato):
    game = Game(host)
    for start, work in ((20, 5), (40, 5), (60, 5), (80, 30), (120, 5), (140, 5)):
        game.rouse(start)
        game.mark(start + work, 0, b"frame")
        game.switch(start + work, 0, IDLE)
    assert late(report(rubato, game.write(200))) == [(45, "running", 30, None)]


OLD = {"queue": lambda job: (":drm_sched_job", job), "run": lambda job: ("run_job", job, b"gfx"),
       "done": lambda job: ("process_job", job)}
NEW = {"queue": lambda job: ("job_queue", 7, job), "done": lambda job: ("job_done", 7, job),
       "run": lambda job: ("job_run", 7, job, b"gfx", b"card")}


@pytest.mark.parametrize("names", [OLD, NEW], ids=["old", "new"])
@pytest.mark.parametrize("first_ends, culprit", [(250, "busy"), (224, None)])
def test_a_job_behind_another(host, rubato, names, first_ends, culprit):
    game = Game(host, BUSY)
    game.steady(20)
    game.tell(219, 1, *names["queue"](1))
    game.tell(219, 1, *names["run"](1))
    game.begin(220)
    game.tell(222, 0, *names["queue"](2))
    game.tell(222, 0, *names["run"](2))
    game.switch(222, 0, IDLE)
    game.tell(first_ends, 0, *names["done"](1))
    game.rouse(255, names["done"](2), ("signaled", b"drm_sched", b"gfx"))
    game.end(256)
    found = report(rubato, game.write(300))
    assert late(found) == [(36, "gpu", 33, culprit)]
    assert dict(table(found["views"]["frames.gpu"], "comm", "total_ns")) == \
        {"busy": (first_ends - 219) * MS, "player": (255 - first_ends) * MS}
    assert "waiting for the GPU (drm_sched, gfx)" in found["findings"][0]["text"]


@pytest.mark.parametrize("timeline, causes", [(b"gfx", ["gpu"]), (b"CRTC:41-crtc-0", [])])
def test_a_wait_in_the_kernel_for_a_fence(host, rubato, timeline, causes):
    game = Game(host)
    game.rouse(10)
    game.tell(10, 0, "wait_start", b"card", timeline)
    game.switch(10, 0, IDLE, BLOCKED)
    game.rouse(90)
    game.tell(90, 0, "wait_end", b"card", timeline)
    game.switch(91, 0, IDLE)
    game.rouse(200)
    assert [each["cause"] for each in report(rubato, game.write(300))["findings"]] == causes


def test_a_wakeup_in_the_next_interrupt_is_not_the_fences(host, rubato):
    game = Game(host)
    game.steady(20)
    game.begin(220)
    game.switch(221, 0, IDLE)
    game.add(259.98, 0, "irq_handler_entry", 30, text=b"card")
    game.tell(259.98, 0, "signaled", b"card", b"gfx")
    game.add(259.99, 0, "irq_handler_exit", 30)
    game.rouse(260)
    game.end(261)
    assert late(report(rubato, game.write(300))) == [(41, "sleeping", 39, None)]


def capped(host, cooler, step_at, other=BUSY):
    """From 1210 ms on CPU 0 has half its speed, and so a frame takes 30 ms."""
    game = Game(host, other)
    game.history(0, "state", 0, 2000000, 400000, 2000000, 1)
    game.steady(1000, work=15)
    game.switch(step_at, 1, HOLDER, RUNNABLE)
    game.tell(step_at, 1, "temperature", b"soc", 85000)
    game.tell(step_at, 1, "cdev_update", cooler, 2)
    game.switch(step_at + 0.01, 1, other)
    game.history(1210, "limits", 0, 400000, 1000000)
    game.history(1210, "change", 0, 2000000, 1000000)
    game.begin(1220)
    game.end(1250)
    return game.write(1300)


@pytest.mark.parametrize("step_at", [1209, 1211])
def test_a_thermal_cap_with_its_zone_and_heater(host, rubato, step_at):
    found = report(rubato, capped(host, b"cpufreq-cpu0", step_at))
    assert late(found) == [(30, "thermal", 15, "busy")]
    finding, = found["findings"]
    assert (finding["cause"], finding["culprit"]["comm"]) == ("thermal", "busy")
    assert "The thermal zone soc had reached 85 °C. The CPUs had been heated above all by " \
        "busy (300), with 89% of their work." in finding["text"]


def test_an_idle_machine_has_no_heater(host, rubato):
    found = report(rubato, capped(host, b"Processor", 1209, IDLE))
    assert late(found) == [(30, "thermal", 15, None)]
    assert "heated" not in found["findings"][0]["text"]


@pytest.mark.parametrize("cooler, step_at", [(b"Fan", 1209), (b"cpufreq-cpu0", 100)])
def test_a_cap_that_no_cooler_set_is_not_thermal(host, rubato, cooler, step_at):
    assert late(report(rubato, capped(host, cooler, step_at))) == [(30, "frequency", 15, None)]


@pytest.mark.parametrize("cooler, state, cause", [
    (b"cpufreq-cpu0", 2, "thermal"), (b"cpufreq-cpu0", 0, "frequency"),
    (b"cpufreq-cpu1", 2, "frequency")])
def test_a_cap_that_is_older_than_the_trace(host, rubato, cooler, state, cause):
    game = Game(host)
    game.history(0, "policy", 0, 2000000, 0)
    game.history(0, "state", 0, 1000000, 400000, 1000000, 1)
    game.tell(1, 1, "cooling_state", cooler, state)
    game.steady(20)
    game.begin(220)
    game.end(250)
    assert late(report(rubato, game.write(300))) == [(30, cause, 15, None)]
