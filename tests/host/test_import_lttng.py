# SPDX-License-Identifier: MIT
"""Reading LTTng's kernel traces."""
import json
import struct

import pytest

from host.lttng_trace import OFFSET, PACKET_SIZE, START, UUID, Trace

DISK = 8 << 20
LIBRARY_LEAKS = {"LSAN_OPTIONS": "detect_leaks=0"}  # a few bytes, where it is made to give up


def switch(time, previous, state, following):
    """A task is its name, its tid, and its priority as LTTng gives it."""
    return (time, "sched_switch", *previous, state, *following)


IDLE, PLAYER, HOG = ("swapper/1", 0, 20), ("player", 91, 20), ("hog", 70, -51)


def story():
    return Trace().packet(
        0,
        (1, "lttng_statedump_process_state", 91, 90, "player", 0xf00),
        (2, "lttng_statedump_file_descriptor", 0xf00, 3, 0, "/music/song"),
        (3, "lttng_statedump_block_device", DISK, "sda"),
        (4, "lttng_statedump_end"),
        (5, "power_cpu_frequency", 800_000, 1),
    ).packet(
        1,
        (10, "syscall_entry_read", 3, 512),
        (20, "block_rq_issue", DISK, 64, 8, 4096, 4 | 32),
        switch(30, PLAYER, 2, HOG),
        (40, "irq_softirq_entry", 4),
        (50, "block_rq_complete", DISK, 64, 8, -5, 4 | 32),
        (60, "sched_wakeup", *PLAYER, 1),
        switch(50_060, HOG, 1, PLAYER),
        (50_070, "syscall_exit_read", 512, 0x7000),
        (50_080, "sched_process_fork", "player", 91, 90, "player", 92, 90),
    )


def numbered(minor=13, packets=4):
    """On each of two CPUs, packets of ten events, which their fields number."""
    trace = Trace(minor)
    for cpu in range(2):
        for first in range(0, 10 * packets, 10):
            trace.packet(cpu, *((n + 1, "sys_close", n) for n in range(first, first + 10)))
    return trace


def read_damaged(rubato, host):
    scratch = host.dir / "scratch"
    scratch.mkdir()
    host.env |= {"TMPDIR": str(scratch), **LIBRARY_LEAKS}
    result = rubato("print", "trace", "--format", "json", check=False)
    assert result.status == 1 and not list(scratch.iterdir())
    events = [record for record in map(json.loads, result.stdout.splitlines())
              if record["event"] == "syscalls:sys_enter_close"]
    assert [event["fields"]["fd"] for event in events if event["cpu"] == 0] == list(range(40))
    assert rubato("info", "trace", "--format", "json", check=False).json()["incomplete"]
    return [event["fields"]["fd"] for event in events if event["cpu"] == 1], result.stderr


def test_names_and_fields_are_the_kernels(host, rubato):
    story().write(host.dir / "trace")
    events = rubato.events("trace", "--cpu", "1")
    assert [event["tid"] for event in events] == [91, 91, 91, 70, 70, 70, 70, 91, 91]
    assert [events[0][key] for key in ("time", "error_ns", "pid", "comm")] == [
        START + 10_000, None, 90, "player"]
    assert {event["event"]: event["fields"] for event in events} == {
        "syscalls:sys_enter_read": {"fd": 3, "count": 512},
        "syscalls:sys_exit_read": {"ret": 512, "buf": 0x7000},
        "block:block_rq_issue": {
            "dev": DISK, "sector": 64, "nr_sector": 8, "bytes": 4096, "rwbs": "RS"},
        "block:block_rq_complete": {
            "dev": DISK, "sector": 64, "nr_sector": 8, "error": -5, "rwbs": "RS"},
        "irq:softirq_entry": {"vec": 4},
        "sched:sched_wakeup": {"comm": "player", "pid": 91, "prio": 120, "target_cpu": 1},
        "sched:sched_switch": {"prev_comm": "hog", "prev_pid": 70, "prev_prio": 49, "prev_state": 1,
                               "next_comm": "player", "next_pid": 91, "next_prio": 120},
        "sched:sched_process_fork": {"parent_comm": "player", "parent_pid": 91, "parent_tgid": 90,
                                     "child_comm": "player", "child_pid": 92, "child_tgid": 90},
    }
    info = rubato.info("trace")
    assert [info["host"], info["kernel"], info["events"]] == ["box", "6.1.0", 14]


def test_the_report_of_a_session_folder_uses_the_state_dump(host, rubato):
    story().write(host.dir / "session [1]/kernel")
    report = rubato("report", "session [1]", "--format", "json")
    finding = report.json()["findings"][0]
    assert [finding["victim"]["comm"], finding["culprit"]["comm"]] == ["player", "hog"]
    assert '"sda"' in report.stdout
    span, = rubato.events("session [1]/kernel", "-e", "span:syscall")
    assert span["fields"]["duration"] == 50_060_000
    assert "/music/song" in rubato("report", "session [1]", "--view", "files").stdout
    first = rubato("print", "session [1]", "--time", "utc").stdout
    assert (OFFSET + START) // 10**9 == 1_700_000_100 and "22:15:00.000001" in first


def test_an_old_version_on_an_old_kernel(host, rubato):
    Trace(5, "3.10.31").packet(
        0,
        (1, "exit_syscall", 0),
        (2, "sys_close", 7),
        switch(3, PLAYER, 1024, HOG),
        (4, "sys_unknown", 999),
        (5, "sched_wakeup", "player", 91, 120, 1),
        (6, "exit_syscall", -38),
        switch(7, HOG, 64, IDLE),
    ).packet(1, switch(8, IDLE, 0, PLAYER), (9, "exit_syscall", -9)).write(host.dir / "trace")
    events = rubato.events("trace")
    assert [(event["event"], event["tid"], event["fields"]) for event in events
            if "exit" in event["event"]] == [
        ("raw_syscalls:sys_exit", 91, {"id": -1, "ret": 0}),
        ("raw_syscalls:sys_exit", 70, {"id": 999, "ret": -38}),
        ("syscalls:sys_exit_close", 91, {"ret": -9})]
    assert [events[at]["fields"]["prev_state"] for at in (2, 6)] == [256, 16]
    assert events[4]["fields"]["prio"] == 120


def test_contexts_name_the_task(host, rubato):
    trace = Trace(context="tid:i pid:i procname:c")
    trace.packet(0, (1, "sys_close", 5, 4, "worker", 3)).write(host.dir / "trace")
    event, = rubato.events("trace")
    assert [event["tid"], event["pid"], event["comm"]] == [5, 4, "worker"]


def test_discarded_events_are_losses_after_which_the_task_is_found_anew(host, rubato):
    trace = Trace().packet(1, switch(1, IDLE, 0, PLAYER))
    trace.packet(1, (2, "sys_close", 1), discarded=30)
    trace.packet(1, (3, "sys_close", 2), switch(4, HOG, 1, IDLE), discarded=42)
    trace.write(host.dir / "trace")
    assert rubato.info("trace")["lost"] == 42
    assert [event["tid"] for event in rubato.events("trace", "-e", "sys_enter_close")] == [
        91, None, 70, None]  # the two without a task are the losses


@pytest.mark.parametrize("minor", [5, 13])
@pytest.mark.parametrize("damage, kept, words", [
    (lambda data: data[:data.rindex(struct.pack("<I", 35)) + 2], range(35), "cut short after"),
    (lambda data: data[:PACKET_SIZE] + bytes(8) + data[PACKET_SIZE + 8:],
     [*range(10), *range(20, 40)], "damaged: 4096 bytes are left out, from offset 4096"),
], ids=["cut", "header"])
def test_a_file_that_is_cut_or_damaged_gives_its_sound_packets(host, rubato, minor, damage, kept,
                                                               words):
    stream = numbered(minor).write(host.dir / "trace") / "channel0_1"
    stream.write_bytes(damage(stream.read_bytes()))
    numbers, warnings = read_damaged(rubato, host)
    assert numbers == list(kept)
    assert f"trace/channel0_1 is {words}" in warnings


@pytest.mark.parametrize("filling", [b"\xff", b"\0"], ids=["no-such-class", "wrong-time"])
def test_reading_goes_on_after_damage_within_a_packet(host, rubato, filling):
    stream = numbered().write(host.dir / "trace") / "channel0_1"
    data = bytearray(stream.read_bytes())
    fifth = PACKET_SIZE + 84 + 5 * 16
    data[fifth:fifth + 12] = filling * 12
    stream.write_bytes(data)
    numbers, warnings = read_damaged(rubato, host)
    assert numbers == [*range(14), *range(20, 40)]
    assert "trace/channel0_1 is damaged in the packet at offset 4096" in warnings


def test_a_damaged_length_does_not_take_all_memory(host, rubato):
    trace = Trace().packet(0, (1, "syscall_entry_connect", 3, [0xfff00002, 127, 1]))
    trace.write(host.dir / "trace")
    event, = rubato.events("trace")
    assert event["fields"] == {"fd": 3, "v4addr": [127, 1]}


def test_only_the_index_shows_a_cut_between_packets(host, rubato):
    stream = numbered().write(host.dir / "trace") / "channel0_1"
    stream.write_bytes(stream.read_bytes()[:2 * PACKET_SIZE])
    (host.dir / "trace/index").mkdir()
    (host.dir / "trace/index/channel0_1.idx").write_bytes(
        struct.pack(">4I", 0xc1f1dcc1, 1, 1, 72) + bytes(4 * 72))
    numbers, warnings = read_damaged(rubato, host)
    assert numbers == list(range(20)) and "channel0_1 is cut short after 8192 bytes" in warnings


def test_metadata_that_is_cut_gives_the_classes_before_the_cut(host, rubato):
    metadata = numbered().write(host.dir / "trace") / "metadata"
    text = metadata.read_bytes()
    bits = 8 * (37 + len(text))
    header = struct.pack("<I16s3I5B", 0x75d11d57, UUID.bytes, 0, bits, bits, 0, 0, 0, 1, 8)
    metadata.write_bytes(header + text[:-30])
    result = rubato("print", "trace", "--count", check=False)
    assert (result.status, result.stdout) == (1, "80\n")
    assert "trace/metadata is cut short" in result.stderr


def test_what_cannot_be_read_gets_the_cause(host, rubato):
    host.env |= LIBRARY_LEAKS

    def cause(path):
        result = rubato("info", path, check=False)
        assert result.status == 1
        return result.stderr

    Trace(domain="ust").packet(0, (1, "sys_close", 1)).write(host.dir / "user/ust/uid/0/64-bit")
    assert "domain 'ust'" in cause("user")
    for name in ("snapshot-1", "snapshot-2"):
        numbered().write(host.dir / "session" / name / "kernel")
    assert "holds 2 of LTTng's traces" in cause("session")
    metadata = host.dir / "session/snapshot-1/kernel/metadata"
    metadata.write_text(metadata.read_text()[:-30])
    assert "cannot read LTTng's trace session/snapshot-1/kernel" in cause("session/snapshot-1")


def test_other_commands_do_not_load_the_library(host):
    assert "babeltrace" not in host.call("ldd", host.bin / "rubato").stdout
