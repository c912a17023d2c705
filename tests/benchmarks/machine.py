# SPDX-License-Identifier: MIT
"""What the machine's counters cost a handheld, and how right the energy of each task is.

The first guest has one CPU and a clock that counts instructions, like a 1 GHz CPU. It has a
battery, a RAPL zone, a thermal zone, a devfreq device and a GPU, all from test drivers.
"""
import re

from benchmarks.events import open_lab
from harness import ROOT, HarnessError, build, kernel, meter
from harness.daemon import Daemon
from harness.guest import Guest, shared_folder
from harness.machine import KERNELS, Machine
from harness.native import Host, Rubato
from harness.table import Table, Targets

DRIVERS = ("test_cpufreq", "test_thermal", "test_devfreq", "test_meter")
EXPECTED = {"machine:battery_power", "drm:drm_vblank_event", "dma_fence:dma_fence_signaled"}
FRAMES, IDLE_SECONDS = 300, 120
CARD = "/dev/dri/$(basename /sys/devices/test_gpu/drm/card*)"
GAME = f"GAME_CARD={{}} GAME_GPU_US=5000 GAME_WORK_LOOPS=2000000 /tmp/game {FRAMES}"


def awake_ns(guest, command):
    """All the time that the CPU was not idle, interrupts included."""
    stamp = "sleep 0.1; cat /proc/timer_list"
    said = guest.run(f"{stamp}; {command}; {stamp}", timeout=600).stdout
    (start, idle_before), (end, idle_after) = (
        map(int, pair) for pair in
        re.findall(r"now at (\d+).*?\.idle_sleeptime\s*: (\d+)", said, re.DOTALL))
    return end - start - (idle_after - idle_before)


def idle(guest):
    """How often the CPU left idle, by ftrace; and how often for a timer or a thread of Rubato's."""
    events = "power:cpu_idle sched:sched_waking timer:hrtimer_expire_entry timer:timer_expire_entry"
    seen = guest.run(f"""
        cd /sys/kernel/tracing; sleep 10; : >trace; echo {events} >set_event
        sleep {IDLE_SECONDS}
        : >set_event; cat trace""", timeout=600).stdout
    kept, written = re.search(r"entries-written: (\d+)/(\d+)", seen).groups()
    if kept != written:
        raise HarnessError(f"ftrace kept only {kept} of {written} events")
    asleep = seen[seen.index("cpu_idle"):seen.rindex("comm=sleep")]
    return asleep.count("state=4294967295"), asleep.count("rubato")


def check_recording(lab):
    """A recorder that records nothing would look cheap."""
    lab.guest.run("rubato snapshot flight --force -o window")
    names = {event["event"] for event in Rubato(lab.host).events("window")}
    if not names >= EXPECTED:
        raise HarnessError(f"the flight recorder lacks {sorted(EXPECTED - names)}")


def cost(targets):
    with open_lab(KERNELS[1], {"rubato", "rubatod", "game", "test_gpu", *DRIVERS}) as lab:
        guest = lab.guest
        guest.run(f"""
            modprobe -a governor_simpleondemand gpu-sched; cp $(which game) /tmp
            mkdir {Daemon.config}; cp {ROOT}/contrib/handheld.conf {Daemon.config}""")
        for name in "rubato", *DRIVERS:
            guest.insmod(name)
        quiet = idle(guest)
        with Daemon(guest):
            watched = idle(guest)
        # Only now, since its display never rests.
        guest.insmod("test_gpu")
        game = GAME.format(guest.run(f"echo {CARD}").stdout.strip())
        untraced = awake_ns(guest, game)
        with Daemon(guest):
            traced = awake_ns(guest, game)
            check_recording(lab)

    table = Table(f"{FRAMES} frames at 60 Hz, and {IDLE_SECONDS} idle seconds", "",
                  "Instructions", "Wake-ups", "Of those, Rubato's")
    table.add("No trace", untraced, *quiet)
    table.add("handheld.conf", traced, *watched)
    targets.at_most("Wake-ups of an idle device by Rubato", watched[1], 0)
    targets.at_most("Instructions added at 60 Hz, per mille", 1000 * (traced / untraced - 1), 5)
    return table


def energy(targets):
    names = {"rubato", "bursts", "test_cpufreq", "test_meter", "test_energy_model"}
    table = Table("Error of each task's energy, in percent", "The trace has", *meter.TASKS)
    build.PLAIN.make(names)
    build.modules(kernel.get(KERNELS[1]), names)
    with shared_folder() as share, Guest(Machine(kernel=KERNELS[1]), share) as guest:
        rubato = Rubato(Host(build.PLAIN, guest.dir))

        def measure(title, **meters):
            name = re.sub(r"\W", "", title)
            truth = meter.record(guest, name, 12, 200, **meters)
            found = rubato("report", name, "--view", "energy", "--format", "json").json()
            errors = meter.errors(found, truth).values()
            table.add(title, *errors)
            return max(map(abs, errors))

        guest.insmod("rubato")
        meter.set_up(guest)
        worst = [measure("RAPL"), measure("A battery", rapl=0)]
        guest.insmod("test_energy_model")
        worst += [measure("RAPL and an energy model"),
                  measure("A battery and an energy model", rapl=0)]
        measure("Only an energy model", rapl=0, battery=0)
    targets.at_most("Worst error of a task's energy with a meter, %", max(worst), 10)
    return table


def run(options):
    targets = Targets()
    for name, measure in ("cost", cost), ("energy", energy):
        if options.load in name:
            yield measure(targets)
    yield targets
