# SPDX-License-Identifier: MIT
"""The small build on a 32-bit ARM device with only BusyBox, set up as contrib/ ships it."""
import base64
import re
from itertools import accumulate
from pathlib import Path

import pytest

from harness import device
from stored import Stream, chunks

pytestmark = pytest.mark.machine(arch="armhf", kernel="6.1", memory=256, busybox=True)

SERVICE = "/etc/init.d/rubatod"
SNAPSHOTS = "/var/lib/rubato/flight"
YEAR_2040 = 2208988800
WAKE_UPS = ("sched:sched_waking sched:sched_switch timer:hrtimer_start timer:hrtimer_expire_entry "
            "timer:timer_start timer:timer_expire_entry workqueue:workqueue_queue_work")


@pytest.fixture
def fetch(guest, host):
    """Copies a path to the host as over a serial line, since a suspend ends the shared folders."""
    def copy(path):
        path = Path(path)
        text = guest.run(f"tar c -C {path.parent} {path.name} | base64").stdout
        host.call("tar", "x", input=base64.b64decode(text))
        return host.dir / path.name

    guest.run("""
        cp -a /usr /etc /mnt; cp $(which numbered-marks set-clock) /mnt/usr/bin
        mount --bind /mnt/usr /usr; mount --bind /mnt/etc /etc""")
    guest.dir = Path("/tmp")
    return copy


def watch(guest, events, script):
    """What ftrace sees meanwhile."""
    return guest.run(f"""
        cd /sys/kernel/tracing; : >trace; echo {events} >set_event
        {script} >&2
        : >set_event; cat trace""").stdout


def numbered(rubato, trace):
    return [event for event in rubato.events(trace, "-e", "mark")
            if event["fields"].get("text", "").startswith("#")]


def numbers(rubato, trace):
    return [int(mark["fields"]["text"][1:]) for mark in numbered(rubato, trace)]


def check_sizes():
    sizes = device.sizes("armhf")
    assert sizes["rubato.ko"] < 160 << 10  # against growth: the benchmark has the target
    assert sizes["rubato"] + sizes["rubatod"] < 512 << 10


def check_idling(guest):
    """Our threads are all named rubato..., and the module's functions are marked [rubato]."""
    assert "rubatod" in watch(guest, WAKE_UPS, "rubato status; sleep 1"), "ftrace must see us"
    seen = watch(guest, WAKE_UPS, "sleep 3")
    # A tick that finds a task running may have the counters read, on that CPU.
    assert "comm=sleep" in seen and not re.findall(r"<idle>.*function=beat", seen)
    assert "rubato" not in re.sub(r".*(function=beat|rubato-sampler).*", "", seen)
    # Nor is a timer waiting for some later time.
    timers = guest.run("cat /proc/timer_list").stdout
    assert "tick_sched_timer" in timers
    assert not re.findall("timerfd_tmrproc|hrtimer_wakeup|posix_timer_fn|rubato", timers)


def check_suspend_and_cycles(guest, rubato, fetch):
    """Each mark goes into both traces before the next is made, however the host stalls."""
    said = guest.run("""
        rubato record --counter arch -e mark -o timer.rbt -- \\
        rubato record --counter cycles -e mark -o cycles -- sh -ec '
            numbered-marks 1 1000 500 5000 >&2
            echo +3 >/sys/class/rtc/rtc0/wakealarm; echo freeze >/sys/power/state
            numbered-marks 1 1500 500 5000 >&2'
        cat /sys/power/suspend_stats/success /sys/power/suspend_stats/fail /sys/class/wakeup/*/name
        """).stdout
    assert said.split()[:2] == ["1", "0"] and "rubato" not in said

    timer, cycles = (numbered(rubato, fetch(name)) for name in ("timer.rbt", "cycles"))
    assert rubato.info("cycles")["time"]["counter"]["name"] == "cycles"
    assert len(timer) == len(cycles) == 1000
    assert timer[500]["time"] - timer[499]["time"] > 1e9, "it must have slept"
    for before, mark, after in zip(timer, cycles[1:], timer[2:]):
        assert before["time"] - before["error_ns"] <= mark["time"] + mark["error_ns"]
        assert mark["time"] - mark["error_ns"] <= after["time"] + after["error_ns"]


def take_snapshot(guest, fetch):
    """Checks that each write begins and ends between packets, and that none is repeated."""
    seen = watch(guest, "syscalls:sys_enter_pwritev syscalls:sys_exit_pwritev",
                 "rubato snapshot flight")
    [snapshot] = chunks(fetch(SNAPSHOTS), "snapshot")
    edges = [list(accumulate((packet.bits // 8 for packet in Stream(path).packets), initial=0))
             for path in snapshot.glob("*_?")]
    writes = [(int(start, 16), int(size, 16)) for start, size in
              re.findall(r"sys_pwritev\(.*pos_l: (\w+),.*\n.*sys_pwritev -> (\w+)", seen)]
    assert all(any(start in stream and start + size in stream for stream in edges)
               for start, size in writes)
    assert sum(size for _, size in writes) == sum(stream[-1] for stream in edges)
    return snapshot


def check_2040(guest):
    said = guest.run(f"""
        set-clock {YEAR_2040}
        rubato mark later; rubato snapshot flight -o later >&2
        rubato print later -e mark --since '2040-01-01 00:00 UTC' --time utc
        rubato snapshot flight""").stdout
    assert re.fullmatch(r"2040-01-01\S+ .*later\S?\n\S+-20400101T\d+Z\n", said), said


def test_a_day_in_the_life(guest, host, rubato, fetch):
    """One test, since every test here costs a boot."""
    check_sizes()
    # How far the shipped recorder reaches depends on the host's speed, so this one counts marks.
    guest.run(f"""
        printf '[marks]\\nevents=mark\\nmode=overwrite\\nbuffer=256K\\n' >/etc/rubato/marks.conf
        rubatod --early; numbered-marks 0 0 1000; {SERVICE} start""")
    check_idling(guest)
    check_suspend_and_cycles(guest, rubato, fetch)
    guest.run(f"{SERVICE} restart; numbered-marks 0 2000 1000")

    snapshot = take_snapshot(guest, fetch)
    assert numbers(rubato, snapshot)[-1] == 2999 and rubato.info(snapshot)["lost"] == 0
    assert 'text = "#000002999"' in host.call("babeltrace2", snapshot).stdout
    guest.run("rubato snapshot marks -o marks")
    assert numbers(rubato, fetch("/tmp/marks")) == list(range(3000))

    refusal = guest.run("rubato export", check=False)
    assert refusal.status == 1 and "workstation" in refusal.stderr
    check_2040(guest)
    guest.run(f"{SERVICE} stop; rmmod rubato")


@pytest.mark.slow
def test_the_init_script_reports_a_daemon_that_cannot_start(guest):
    result = guest.run(f"""
        mkdir -p /etc/default; echo RUBATOD_ARGS=--no-such >/etc/default/rubatod
        {SERVICE} start || dmesg""")
    assert "FAIL" in result.stdout and "unknown option --no-such" in result.stdout
    guest.run(f"rm /etc/default/rubatod; {SERVICE} stop; {SERVICE} start; {SERVICE} start")
    assert len(guest.run("pidof rubatod").stdout.split()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("output, file", [("big", "big/events_0"), ("big.rbt", "big.rbt")])
def test_a_file_over_4_gib_is_written_and_read(guest, host, rubato, output, file):
    try:
        guest.run(f"""taskset 1 rubato record -e mark --buffer 16M --subbuf-size 2M -o {output} \\
            -- sh -c 'long-marks {file} {2**32 + 2**23}; sleep 1; rubato mark last'
        """, timeout=1800)
        assert (guest.dir / file).stat().st_size > 2**32
        info = guest.run(f"rubato info {output} --format json", timeout=600).json()
        assert info["events"] == rubato.info(output)["events"] > 4_000_000
        assert "last" in guest.run(f"rubato print {output} --since -0.9s", timeout=600).stdout
    finally:
        host.call("rm", "-rf", output)
