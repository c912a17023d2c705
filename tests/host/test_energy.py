# SPDX-License-Identifier: MIT
"""The view `energy`, and findings on what kept the machine from suspending."""
import random

import pytest
from pytest import approx

from host.scene import event
from host.story import BUSY, HOG, IDLE, IDLE_EXIT, MS, PLAYER, Story, report, table

KINDS = ("rapl_energy", "battery_discharging", "battery_voltage", "battery_energy",
         "battery_charge", "battery_power", "battery_current")
STEPS = ("suspend_enter", "freeze_processes", "dpm_suspend", "machine_suspend", "dpm_resume",
         "thaw_processes")
READING, STEP, CALLBACK = 200, 220, 221
CLASSES = [
    *({"id": READING + number, "name": f"machine:{kind}",
       "fields": [["value", "s64"], ["id", "u32"], ["name", "string"]]}
      for number, kind in enumerate(KINDS)),
    {"id": STEP, "name": "power:suspend_resume",
     "fields": [["action", "u64", {"display": "enum", "table": "steps"}], ["start", "u8"]]},
    {"id": CALLBACK, "name": "power:device_pm_callback_end",
     "fields": [["error", "s32"], ["device", "string"], ["driver", "string"]]}]
MODEL = "energy_cpus 0\t0-1\nenergy_flags 0\t{}\nenergy_power 0 1000000\t200000\n" \
    "energy_power 0 2000000\t800000\n"
WATTS = {1: 0.3, 2: 1.5}  # by GHz; the energy model has 0.2 and 0.8
STEADY_WATTS = 0.7


class Machine(Story):
    def __init__(self, host, *running):
        super().__init__(host, *running or [IDLE])
        self.host = host
        self.traces.schema["classes"] += CLASSES
        self.traces.schema["tables"]["steps"] = [[name, STEPS.index(name)] for name in STEPS]

    def reading(self, ms, kind, value, name=b"BAT0", number=0):
        self.put(0, event(self.at(ms), READING + KINDS.index(kind), "qI", round(value), number,
                          text=name))

    def step(self, ms, name, start=1):
        self.put(0, event(self.at(ms), STEP, "QB", STEPS.index(name), start))

    def run(self, ms, until, tid, ghz):
        self.history(ms, "state", 0, ghz * 10**6, 10**6, 2 * 10**6, 1)
        self.switch(ms, 0, tid)
        self.switch(until, 0, IDLE)

    def report(self, rubato, end, *options, facts=""):
        self.write(end)
        (self.host.dir / "trace/rubato/system-end").write_text(f"rubato-system 1 0 0\n{facts}")
        return report(rubato, "trace", *options)


def joules(found, name="energy", key="comm"):
    return {row[key]: row["joules"] for row in found["views"][name]}


def notes(found):
    return " ".join(found["about"]["energy"]["notes"])


def two_tasks(host):
    """The player has a fifth of the cycles, and a ninth of the model's energy."""
    machine = Machine(host)
    machine.run(100, 300, PLAYER, 1)
    machine.run(400, 800, HOG, 2)
    return machine


def changing_load(host, meter, rounds=40):
    """Calls meter(machine, ms, joules so far) ten times a second. Returns the truth too."""
    machine, dice, truth, total = Machine(host), random.Random(1), {PLAYER: 0, HOG: 0}, 0
    for ms in range(0, 100 * rounds, 100):
        meter(machine, ms, total)
        for tid, ghz, start in (PLAYER, 1, ms + 1), (HOG, 2, ms + 50):
            length = dice.uniform(1, 45)
            machine.run(start, start + length, tid, ghz)
            truth[tid] += WATTS[ghz] * length / 1000
            total += WATTS[ghz] * length / 1000
        total += STEADY_WATTS / 10 * dice.uniform(0.99, 1.01)
    meter(machine, 100 * rounds, total)
    return machine, {"player": truth[PLAYER], "hog": truth[HOG]}, total


def rapl(machine, ms, total):
    machine.reading(ms, "rapl_energy", total * 1e6, b"package-0")
    machine.reading(ms, "rapl_energy", total * 0.4e6, b"core")


def two_packages(machine, ms, total):
    for number, share in enumerate((0.75, 0.25)):
        machine.reading(ms, "rapl_energy", total * share * 1e6, b"package-%d" % number, number)


def charge(machine, ms, total):
    machine.reading(ms, "battery_discharging", 1)
    machine.reading(ms, "battery_voltage", 0.01e6)
    machine.reading(ms, "battery_charge", 1e9 - total / 0.01 / 3600 * 1e6)


def test_with_no_source_there_are_cycles_and_no_joules(host, rubato):
    found = two_tasks(host).report(rubato, 1000)
    assert table(found["views"]["energy"], "comm", "cycles", "percent", "joules") == \
        [("hog", 8e8, 80, None), ("player", 2e8, 20, None)]
    assert "No joules" in notes(found) and found["views"]["energy.parts"] == []


def test_with_no_frequency_the_shares_are_by_time(host, rubato):
    machine = Machine(host, PLAYER)
    machine.switch(25, 0, HOG)
    assert table(machine.report(rubato, 100)["views"]["energy"], "comm", "cycles", "percent") == \
        [("hog", None, 75), ("player", None, 25)]


@pytest.mark.parametrize("flags, expected", [("0x1", {"hog": 0.32, "player": 0.04}),
                                             ("0x4", {"hog": None, "player": None})])
def test_an_energy_model_gives_joules_only_if_it_is_in_watts(host, rubato, flags, expected):
    found = two_tasks(host).report(rubato, 1000, facts=MODEL.format(flags))
    assert joules(found) == approx(expected)
    assert found["views"]["energy"][0]["percent"] == approx(800 / 9, abs=0.1)
    assert {row["basis"] for row in found["views"]["energy.parts"]} <= {"estimated"}


@pytest.mark.parametrize("meter, facts", [(rapl, MODEL.format(1)), (rapl, ""), (two_packages, ""),
                                          (charge, "")])
def test_a_changing_load_tells_the_tasks_from_the_steady_draw(host, rubato, meter, facts):
    machine, truth, total = changing_load(host, meter)
    found = machine.report(rubato, 4000, facts=facts)
    assert joules(found) == approx(truth, rel=0.03)
    parts = joules(found, "energy.parts", "part")
    assert parts["total"] == approx(total, rel=1e-3)
    assert parts["steady draw"] == approx(STEADY_WATTS * 4, rel=0.02)
    assert table(found["views"]["energy.parts"], "basis")[:2] == [("measured",), ("estimated",)]


def test_a_long_trace_is_fitted_in_bounded_memory_and_a_selection_keeps_its_share(host, rubato):
    machine, truth, _ = changing_load(host, rapl, rounds=1100)
    found = machine.report(rubato, 110_000, "--comm", "player", "--view", "energy")
    assert joules(found) == approx({"player": truth["player"]}, rel=0.03)


@pytest.mark.parametrize("facts, expected", [
    (MODEL.format(1), {"hog": 0.32, "player": 0.04}), ("", {"hog": 1.6, "player": 0.4})])
def test_two_readings_give_only_a_total(host, rubato, facts, expected):
    machine = Machine(host)
    rapl(machine, 0, 0)
    machine.run(100, 300, PLAYER, 1)
    machine.run(400, 800, HOG, 2)
    rapl(machine, 1000, 2)
    found = machine.report(rubato, 1000, facts=facts)
    assert joules(found) == approx(expected)
    assert joules(found, "energy.parts", "part")["total"] == 2
    assert ("include it" in notes(found)) == (not facts)


def test_a_meter_that_does_not_follow_the_work_is_not_fitted(host, rubato):
    dice, drawn = random.Random(2), [0]

    def noise(machine, ms, total):
        rapl(machine, ms, drawn[0])
        drawn[0] += dice.uniform(0.1, 0.3)
    assert "fitting" not in notes(changing_load(host, noise)[0].report(rubato, 4000))


def test_charging_a_restarted_count_and_a_suspend_are_not_the_tasks(host, rubato):
    machine = Machine(host, PLAYER)
    for ms, discharging, microwatt_hours, microjoules in (
            (0, 1, 9000, 0), (100, 1, 8900, 5000), (200, 0, 8800, 0), (300, 1, 8700, 7000),
            (400, 1, 8600, 9000), (1000, 1, 7600, 0)):
        machine.reading(ms, "battery_discharging", discharging)
        machine.reading(ms, "battery_energy", microwatt_hours)
        machine.reading(ms, "rapl_energy", microjoules, b"package-0")
    machine.history(500, "suspend", 1, 0)
    machine.history(900, "suspend", 0, 400 * MS)
    found = machine.report(rubato, 1000)
    assert table(found["views"]["energy.meters"], "kind", "measured_ns", "joules",
                 "joules_suspended") == [("battery energy", 200 * MS, approx(0.72), approx(3.6)),
                                         ("RAPL", 300 * MS, approx(0.014), None)]
    assert found["views"]["energy.parts"][0]["basis"] == "estimated"


def test_a_coarse_gauge_is_measured_from_step_to_step(host, rubato):
    machine = Machine(host, PLAYER)
    for ms in range(0, 1001, 100):
        machine.reading(ms, "battery_discharging", 1)
        machine.reading(ms, "battery_voltage", 4e6)
        machine.reading(ms, "battery_energy", 9000 - (ms + 100) // 300 * 100)
        machine.reading(ms, "battery_current", -0.25e6)
    found = machine.report(rubato, 1000)
    assert table(found["views"]["energy.meters"], "kind", "measured_ns", "milliwatts") == \
        [("battery current", 1000 * MS, approx(1000)), ("battery energy", 600 * MS, approx(1200))]


def test_wake_ups_and_wakeup_sources_are_ranked(host, rubato):
    machine = Machine(host)
    for ms, name, tid, length in (0, b"wifi", HOG, 30), (100, b"touch", PLAYER, 5), \
            (200, b"touch", PLAYER, 5):
        machine.add(ms, 0, "cpu_idle", 1)
        machine.add(ms + 10, 0, "cpu_idle", IDLE_EXIT)
        machine.irq(ms + 10, 0, ms + 10, name, len(name), wakes=tid)
        machine.add(ms + 10, 0, "wakeup_source_activate", text=name)
        machine.run(ms + 10, ms + 10 + length, tid, 1)
        machine.add(ms + 50, 0, "wakeup_source_deactivate", text=name)
    found = machine.report(rubato, 300, facts=MODEL.format(1))
    assert table(found["views"]["energy.wakeups"], "name", "comm", "count", "joules") == \
        [("wifi", "hog", 1, approx(0.006)), ("touch", "player", 2, approx(0.002))]
    assert table(found["views"]["energy.sources"], "name", "held_ns", "percent") == \
        [("wifi", 40 * MS, 75), ("touch", 80 * MS, 25)]


def suspend_findings(found):
    return [finding for finding in found["findings"] if finding["cause"] == "suspend"]


def test_holds_of_a_wakeup_source_add_up_to_a_finding(host, rubato):
    machine = Machine(host, BUSY)
    machine.add(1500, 0, "wakeup_source_deactivate", text=b"early")
    for ms in range(1600, 3600, 100):
        machine.add(ms, 0, "wakeup_source_activate", text=b"sync")
        machine.add(ms + 60, 0, "wakeup_source_deactivate", text=b"sync")
    machine.add(3900, 0, "wakeup_source_activate", text=b"brief")
    now = machine.at(4001)
    found = machine.report(rubato, 4000, facts=f"held 9000 {now}\tleaked\nheld 1 {now}\tlater\n")
    leaked, early, sync = suspend_findings(found)
    assert "source leaked" in leaked["text"] and leaked["total_ns"] == 4000 * MS
    assert "source early" in early["text"] and "before the trace" in early["text"]
    assert (sync["count"], sync["total_ns"], sync["culprit"]["comm"]) == (20, 1200 * MS, "busy")
    assert table(found["views"]["power.sources"], "name", "still_held")[0] == ("leaked", "held")


def test_a_failed_suspend_names_its_obstacle(host, rubato):
    machine = Machine(host, PLAYER)

    def attempt(ms, meanwhile):
        for step in STEPS[:3]:
            machine.step(ms, step)
        meanwhile(ms + 1)
        machine.step(ms + 2, "dpm_resume")
        machine.add(ms + 3, 0, "wakeup_source_activate", text=b"bystander")
        machine.add(ms + 3, 0, "wakeup_source_deactivate", text=b"bystander")
        machine.step(ms + 4, "thaw_processes", 0)

    def refuse(ms):
        machine.put(0, event(machine.at(ms), CALLBACK, "i", -16, text=b"1-2\0usb"))

    def ring(ms):
        machine.add(ms, 0, "wakeup_source_activate", text=b"modem")
        machine.add(ms, 0, "wakeup_source_deactivate", text=b"modem")

    for ms, meanwhile in enumerate((refuse, refuse, ring, lambda ms: None,
                                    lambda ms: machine.step(ms, "machine_suspend"))):
        attempt(10 * ms + 1, meanwhile)
    found = suspend_findings(machine.report(rubato, 100))
    assert sorted((each["count"], each["text"].split("gave up")[1].split(".")[0])
                  for each in found) == [
        (1, " after the wakeup source modem became active"), (1, " in its step dpm_suspend"),
        (2, " when the device 1-2 (usb) refused: Device or resource busy")]
    assert {each["victim"]["comm"] for each in found} == {"player"}
