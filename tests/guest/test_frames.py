# SPDX-License-Identifier: MIT
"""Late frames of each kind, planted in a game. The clock counts instructions, on one CPU."""
import pytest

from host.story import MS, report, table
from reported import in_memory, record

pytestmark = [pytest.mark.machine(kernel="6.12", icount=True, cpus=1), pytest.mark.stock_kernel]
CARD = "/dev/dri/$(basename /sys/devices/{}/drm/card*)"
POLICY = "/sys/devices/system/cpu/cpufreq/policy0"
BLAME = "cause", "culprit_comm"


@pytest.fixture
def card(tracer):
    tracer.spoiled = True
    tracer.run("modprobe gpu-sched")
    tracer.insmod("test_gpu")
    return tracer.run("echo " + CARD.format("test_gpu")).stdout.strip()


def late_frames(found):
    return sorted(found["views"]["frames.late"], key=lambda row: row["time"])


def test_each_kind_of_late_frame(tracer, rubato, card):
    tracer.run("modprobe vgem; modprobe null_blk gb=1 irqmode=2 completion_nsec=40000000")
    vgem = tracer.run("echo " + CARD.format("*/vgem")).stdout.strip()
    script = f"GAME_VGEM={vgem} rubato mark --run -- game 170 gc lock hog disk nap gpu rival vgem"
    lengths = record(tracer, script, "--profile 499", "game").stdout.split()
    found = report(rubato, "trace", "--top", "all")
    late = late_frames(found)
    assert table(late, *BLAME) == [
        ("running", None), ("running", "loader"), ("runnable", "audio"), ("block", None),
        ("sleeping", None), ("gpu", None), ("gpu", "miner"), ("gpu", None)]
    assert [row["function"] for row in late[:3]] == ["collect_garbage", "decode_image", "mix_sound"]
    assert [row["duration_ns"] for row in late] == pytest.approx(list(map(int, lengths)), rel=0.02)
    for row in late:
        parts = [part for part in found["views"]["frames.paths"] if part["time"] == row["time"]]
        assert row["duration_ns"] == sum(part["duration_ns"] for part in parts)
    series, = found["views"]["frames"]
    assert (series["count"], series["late"]) == (170, 8)
    assert series["p50_ns"] == pytest.approx(4 * MS, rel=0.1)
    used = {row["comm"]: row["total_ns"] for row in found["views"]["frames.gpu"]}
    assert used == pytest.approx({"miner": 40 * MS, "game": 41 * MS}, rel=0.05)
    assert all("late with" in each["text"] for each in found["findings"]
               if each["victim"]["comm"] == "game")


def test_frames_from_the_display_and_a_trigger_on_a_late_one(tracer, rubato, card):
    in_memory(tracer, f"""GAME_CARD={card} rubato record -e default,gpu --mode overwrite -o trace \\
              --trigger 'span:frame && duration > 25ms' -- game 30 gpu""", "game")
    tracer.run("cp -r /tmp/trace .")
    fired = min((tracer.dir / "trace").glob("snapshot-*"))
    assert len(rubato.info(fired)["triggers"]) == 1
    found = report(rubato, "trace")
    assert table(late_frames(found), "name", "comm", "cause") == [("display 0", "game", "gpu")]
    assert found["views"]["frames"][0]["p50_ns"] == pytest.approx(1e9 / 60, rel=0.01)
    assert found["findings"][0]["cause"] == "gpu"


def test_a_frame_that_heat_made_late(tracer, rubato):
    tracer.insmod("test_cpufreq")
    tracer.run(f"echo performance >{POLICY}/scaling_governor")
    tracer.insmod("test_thermal")
    record(tracer, f"""
        timeout 1 sha1sum /dev/zero || :
        export GAME_SPEED={POLICY}/scaling_cur_freq GAME_TOP_KHZ=$(<{POLICY}/cpuinfo_max_freq)
        GAME_WORK_US=10000 rubato mark --run -- game 40 &
        sleep 0.5; echo 85000 >/sys/module/test_thermal/parameters/temperature; wait""",
           "-e default,gpu", "game", "timeout", "sha1sum", "sleep")
    found = report(rubato, "trace")
    assert set(table(late_frames(found), *BLAME)) == {("thermal", "sha1sum")}
    finding = next(each for each in found["findings"] if each["victim"]["comm"] == "game")
    assert (finding["cause"], finding["culprit"]["comm"]) == ("thermal", "sha1sum")
    assert "The thermal zone soc had reached 85 °C" in finding["text"]


def test_frames_of_the_library(tracer, rubato):
    tracer.run("""rubato record -e default -o /tmp/trace -- spanner frames=5 late=400
                  cp -r /tmp/trace .""")
    found = report(rubato, "trace", "--frame-time", "300ms")
    assert table(found["views"]["frames"], "comm", "count") == [("spanner", 6)]
    assert table(late_frames(found), "cause")[-1] == ("sleeping",)
