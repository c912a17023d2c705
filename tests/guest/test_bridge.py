# SPDX-License-Identifier: MIT
"""Bridged events: their fields, their modules and CPUs coming and going, and what is dropped."""
import json
import re

import pytest

from harness.daemon import SMALL_DISK, use_route

FIRE = "/sys/module/driver/parameters/fire"
LETTERS = "abcdefghijklmnopqrst"
one_kernel = pytest.mark.machine(kernel="6.1")


@pytest.fixture
def driver(tracer):
    tracer.insmod("driver")
    return tracer


def states(rubato, trace):
    return [event["fields"] for event in rubato.events(trace, "-e", "driver_state")
            if event["event"] == "driver:driver_state"]


@pytest.mark.newest
def test_every_kind_of_field_is_recorded_and_named(driver, rubato, host):
    driver.run(f"rubato record -e driver_kinds -o trace -- sh -c 'echo 4 >{FIRE}'")
    [event] = rubato.events("trace", "-e", "driver_kinds")
    fields = event["fields"]
    assert fields.pop("function") > 1 << 31
    assert fields.pop("cpus")[0] == 0b11
    assert fields == {"small": -5, "large": 2**64 - 1, "flags": 0x105, "colour": -2,
                      "name": "twelve bytes", "fixed": [-1, 0, 1], "squares": [0, 1, 4, 9],
                      "bytes": [1, 0, 255]}
    assert "flags=ONE|FOUR|0x100 colour=green function=fire " in rubato("print", "trace").stdout
    assert '"twelve bytes"' in host.run("babeltrace2 trace").stdout


@one_kernel
def test_texts_and_arrays_of_every_short_length_are_copied_exactly(driver, rubato):
    driver.run(f"""
        rubato record -e 'driver_kinds,kprobe:getname_flags path=+0($arg1):ustring' -o trace -- \\
            bash -c 'for n in {{0..20}}; do echo $n >{FIRE}; [ -e "${{0:0:n}}" ] || :; done' \\
            {LETTERS}""")
    assert [each["fields"]["squares"] for each in rubato.events("trace", "-e", "driver_kinds")] == [
        [i * i for i in range(count)] for count in range(21)]
    paths = {each["fields"]["path"] for each in rubato.events("trace", "-e", "getname_flags")}
    assert paths >= {LETTERS[:length] for length in range(1, 21)}


@one_kernel
def test_a_filter_reads_fields_past_dynamic_ones(driver, rubato):
    driver.run("""
        rubato record -e driver_text --where 'text == "fif*" && number >= 98' -o trace -- \\
            sh -c 'echo 100 >/sys/module/driver/parameters/burst'""")
    assert [event["fields"] for event in rubato.events("trace", "-e", "driver_text")] == [
        {"text": "fifteen letters", "number": number} for number in (98, 99)]


def test_events_follow_a_driver_that_is_changed_and_loaded_again(tracer, rubato, host):
    old, new = tracer.module("driver"), tracer.module("driver_changed")
    result = tracer.run(f"""
        rubato record -e 'driver*:*' --where 'number != 7' -o trace -- sh -ec '
            insmod {old}; echo 7 >{FIRE}; echo 5 >{FIRE}; rmmod driver
            insmod {new}; echo 7 >/sys/module/driver_changed/parameters/fire; rmmod driver_changed
            insmod {old}'""")
    assert "waiting for a module" in result.stderr
    assert states(rubato, "trace") == [
        {"number": 1}, {"number": 5}, {"number": -1},
        {"version": 2, "number": 1}, {"version": 2, "number": -1}, {"number": 1}]
    assert host.run("babeltrace2 trace").stdout.count("driver_state") == 6


def test_a_cpu_that_comes_back_has_its_events_again(driver, rubato):
    (driver.dir / "replug").write_text(f"""
        for number in 10 20; do
            echo 0 >/sys/devices/system/cpu/cpu1/online
            echo 1 >/sys/devices/system/cpu/cpu1/online
            # They return a moment after the CPU.
            until rubato print /tmp/trace --where "number == $number" 2>&1 | grep number=; do
                taskset -c 1 sh -c "echo $number >{FIRE}"
            done
            taskset -c 1 sh -c "echo $((number + 1)) >{FIRE}"
        done""")
    driver.run("""
        echo 0 >/sys/devices/system/cpu/cpu1/online
        rubato record -e driver_state --flush-every 20ms -o /tmp/trace -- bash -e replug
        cp -r /tmp/trace .""", timeout=180)
    assert [(event["cpu"], event["fields"]["number"])
            for event in rubato.events("trace", "--where", "number & 1")
            if event["event"] == "driver:driver_state"] == [(1, 11), (1, 21)]


def test_an_event_too_large_for_a_sub_buffer_is_counted(driver, rubato):
    driver.run(f"""
        rubato record -e driver_kinds --subbuf-size 4K -o trace -- \\
            sh -c 'for count in 500 1000 2; do echo $count >{FIRE}; done'""")
    assert [len(event["fields"]["squares"]) for event in rubato.events("trace")
            if event["event"] == "driver:driver_kinds"] == [500, 2]
    assert rubato.info("trace")["lost"] == 1


def test_a_bpf_program_that_hides_events_is_named(driver, rubato):
    result = driver.run(f"""
        with-bpf $(</sys/kernel/tracing/events/driver/driver_state/id) \\
            rubato record -e driver -o trace -- sh -c 'echo 3 >{FIRE}'""")
    assert set(re.findall(r"(\S+) may be incomplete: a BPF program", result.stderr)) == {
        "driver:driver_state"}
    assert states(rubato, "trace") == []
    assert (rubato.info("trace")["events"], rubato.info("trace")["lost"]) == (1, 1)


@one_kernel
@pytest.mark.parametrize("route", ["generated", "bridged"])
def test_writing_the_trace_does_not_feed_it(tracer, rubato, route):
    """Each small packet that is stored causes file system, memory and block events."""
    use_route(tracer, route)
    tracer.run(SMALL_DISK + """
        rubato record -e 'ext4_da_write_*,ext4_mark_inode_dirty,filemap,kmalloc,block_bio_queue' \\
            --subbuf-size 4K -o /mnt/trace -- \\
            sh -c 'sync; rubato mark quiet; sleep 1; rubato mark end' &
        echo $! >recorder; wait $!
        cp -r /mnt/trace .""")
    events = rubato.events("trace")
    quiet, end = (i for i, event in enumerate(events) if event["event"] == "rubato:mark")
    assert quiet > 100 and end - quiet < 2000
    assert rubato.info("trace")["lost"] == 0
    recorder = int((tracer.dir / "recorder").read_text())
    assert not rubato.events("trace", "-e", "ext4,filemap", "--where", f"pid == {recorder}")


def test_events_and_probes_outlive_the_daemon(driver, daemon, rubato):
    driver.run(f"""
        rubato start kept -e 'driver_state,kprobe:__do_sys_getppid,hrtimer_start' -o /tmp/kept
        echo 2 >{FIRE}""")
    daemon.kill()
    driver.run(f"echo 3 >{FIRE}; rubato mark away; call-chain 5; sleep 0.2; rubato mark back")
    daemon.start()
    driver.run(f"""
        echo 4 >{FIRE}; rmmod driver; insmod {driver.module("driver_changed")}; call-chain 5
        rubato stop kept; cp -r /tmp/kept .""")
    assert [fields["number"] for fields in states(rubato, "kept")] == [2, 3, 4, -1, 1]
    assert len(rubato.events("kept", "-e", "kprobe:*", "--comm", "call-chain")) == 10
    assert driver.run("cat /sys/kernel/tracing/dynamic_events").stdout == ""
    # With no daemon, the idle task must not be taken for one.
    events = rubato.events("kept", "-e", "mark,hrtimer_start")
    away, back = (i for i, event in enumerate(events) if event["event"] == "rubato:mark")
    assert any(event["tid"] == 0 for event in events[away:back])


def test_list_shows_kinds_and_fields_and_every_set_records(driver, rubato):
    listing = driver.run("rubato list --format json driver sched_switch 'kprobe:vfs_read n=$arg3'")
    events = {event["name"]: event for event in listing.json()["events"]}
    assert events["sched:sched_switch"]["kind"] == "fast"
    assert events["kprobe:vfs_read"]["kind"] == "dynamic"
    assert events["driver:driver_text"] == {
        "name": "driver:driver_text", "kind": "bridged",
        "fields": [{"name": "text", "type": "string"}, {"name": "number", "type": "s32"}]}

    sets = {each["name"]: each["patterns"] for each in listing.json()["sets"]}
    assert list(sets) == ["default", "explain", "stalls", "syscalls", "gpu", "strace", "io", "net",
                          "memory", "power", "counters"]
    # Unlike a set, a pattern of one's own must match. The small kernel lacks some of them.
    if driver.machine.kernel != "debug":
        # Those of graphics need modules, and differ among kernels: test_frames.py has them.
        patterns = [pattern for pattern in ",".join(sets.values()).split(",")
                    if not pattern.startswith(("gpu_scheduler:", "drm:"))]
        driver.run(f"rubato list '{','.join(patterns)}'")
    driver.run(f"""
        rubato record -e {",".join(sets)} -o /tmp/trace -- true; cp -r /tmp/trace .
        [[ -z $(</sys/kernel/tracing/dynamic_events) ]]""", timeout=120)
    schema = json.loads((driver.dir / "trace/rubato/schema.json").read_text())
    assert {"block:block_rq_insert", "net:net_dev_xmit", "oom:mark_victim",
            "power:suspend_resume"} <= {each["name"] for each in schema["classes"]}
    assert rubato.events("trace", "-e", "page_fault_user")
