# SPDX-License-Identifier: MIT
"""Guests whose CPUs change speed, and the judging of traces of modules/true_time.c."""
import shlex
import struct
from typing import NamedTuple

HEADER = struct.Struct("<4x16x4x2xHI4xIQQQI4x QQQIII QQQIII")


def _words(parameters):
    return {name: int(value) for name, value in (parameters or {}).items()}


def set_up(guest, governor="userspace", driver=None, counter=None):
    """Loads the cpufreq driver, the counter "test" that follows it, and the source of events."""
    # Before the driver, so that it is unloaded after it.
    if governor != "schedutil":
        guest.run(f"modprobe cpufreq_{governor}")
    guest.insmod("test_cpufreq", **_words({"late_us": 200, **(driver or {})}))
    guest.insmod("test_counter", **_words(counter))
    guest.insmod("true_time")
    guest.run(f"""
        for cpu in /sys/devices/system/cpu/cpufreq/policy*; do
            echo {governor} >$cpu/scaling_governor
            [ {governor} != userspace ] || echo 1000000 >$cpu/scaling_setspeed
        done""")


def native(guest):
    """The name of the architecture's own counter."""
    return "arch" if guest.machine.foreign else "tsc"


def stamp(ms, gap_us=100, burst=1, spin_us=0, cpu=0):
    """A command that writes events with their true time."""
    return f"taskset -c {cpu} sh -c 'echo stamp {ms} {gap_us} {burst} {spin_us} >/proc/true_time'"


def recording(script, counters=("test",), options="-e sched_process_exec"):
    """A command that records the script into /tmp/COUNTER, with every counter at once."""
    recorders = (f"rubato record --counter {name} {options} -o /tmp/{name} --" for name in counters)
    return f"{' '.join(recorders)} bash -ec {shlex.quote(script)}"


def record(guest, script, counters=("test",), options="-e sched_process_exec", timeout=120):
    """Leaves a trace named after each counter in guest.dir."""
    traces = " ".join(f"/tmp/{name}" for name in counters)
    return guest.run(f"{recording(script, counters, options)}; cp -r {traces} .; rm -r {traces}",
                     timeout=timeout)


class Stamp(NamedTuple):
    time: int
    bound: int
    cpu: int
    name: str
    earliest: int  # the counter was truly read between these two
    latest: float
    slow_call: bool = False

    @property
    def error(self):
        """It counts the call's own first instructions against the tracer.

        On ARM, and under the debugging kernel's checks, those alone can take over 1 µs. There any
        time within the call is right.
        """
        return max(self.earliest - self.time, self.time - (self.latest if self.slow_call
                                                           else self.earliest), 0)

    @property
    def is_outside(self):
        return self.time + self.bound < self.earliest or self.time - self.bound > self.latest


def stamps(events):
    found, following = [], {}
    for event in reversed(events):
        if event["event"] == "rubato:value":
            earliest, previous_ns = divmod(event["fields"]["value"], 1 << 16)
            took = following.get(event["cpu"], 0xffff)
            following[event["cpu"]] = previous_ns
            found.append(Stamp(event["time"], event["error_ns"], event["cpu"],
                               event["fields"]["name"], earliest,
                               earliest + took if took < 0xffff else float("inf")))
    return found[::-1]


def percentile(values, percent):
    values = sorted(values)
    return values[min(len(values) * percent // 100, len(values) - 1)]


def checked(rubato, trace="test", at_least=1000):
    """The trace's true-time events, once they have passed what must hold in any case."""
    events = rubato.events(trace)
    for cpu in {event["cpu"] for event in events}:
        times = [event["time"] for event in events if event["cpu"] == cpu]
        assert times == sorted(times)
    slow_call = not rubato.info(trace)["kernel"].endswith("-amd64")
    found = [each._replace(slow_call=slow_call) for each in stamps(events)]
    assert len(found) >= at_least, len(found)
    outside = [each for each in found if each.is_outside]
    assert not outside, outside[:5]
    return found


def assert_accurate(stamps):
    errors = [each.error for each in stamps]
    assert percentile(errors, 99) <= 1000, percentile(errors, 99)
    assert max(errors) <= 10_000, max(errors)


class Packet(NamedTuple):
    data: bytes
    events: int
    begin_counter: int
    begin_ns: int
    begin_khz: int
    end_counter: int
    end_ns: int


def events_stream(trace, cpu=0):
    """The file of a directory trace that holds this CPU's events."""
    for path in trace.iterdir():
        if path.is_file() and path.name != "metadata":
            with open(path, "rb") as stream:
                if struct.unpack("<20xI4xI", stream.read(32)) == (0, cpu):
                    return path
    raise FileNotFoundError(f"{trace} has no events for CPU {cpu}")


def packets(stream):
    data, at = stream.read_bytes(), 0
    while at < len(data):
        _, _, bits, _, _, _, events, *anchors = HEADER.unpack_from(data, at)
        yield Packet(data[at:at + bits // 8], events, *anchors[0:2], anchors[4], *anchors[6:8])
        at += bits // 8
