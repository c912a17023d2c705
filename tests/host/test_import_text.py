# SPDX-License-Identifier: MIT
"""Reading ftrace's text."""
import json
import zlib

import pytest

from host import ftrace_text
from host.ftrace_text import HOG, ODD, PLAYER, STORY, line, lines, text

ATRACE = b"capturing trace... done\nTRACE:\n"
SAME = {
    "crlf": text().replace("\n", "\r\n").encode(),
    "adb-shell": (ATRACE + text().encode()).replace(b"\n", b"\r\r\n"),
    "bom": "".join(lines()).encode("utf-8-sig"),
    "powershell": text().replace("\n", "\r\n").encode("utf-16"),
    "trace_pipe": "".join(lines()).encode(),
    "no-last-newline": text().rstrip().encode(),
    "tgid": text(with_tgid=True).encode(),
    "flags": text(with_flags=True).encode(),
    "atrace": ATRACE + text(with_tgid=True, with_flags=True).encode(),
    "atrace-z": ATRACE + zlib.compress(text().encode()),
    "latency": text(form="latency").encode(),
    "trace-cmd": ("CPU 0 is empty\ncpus=2\n" + "".join(lines(form="trace-cmd"))).encode(),
    "instance": "".join(f"mine: {row}" for row in lines(form="trace-cmd")).encode(),
}


@pytest.fixture
def read(host, rubato):
    """Gives the result of printing a file with these contents, with its `events`."""
    def run(contents, *options, check=True):
        data = contents.encode() if isinstance(contents, str) else contents
        (host.dir / "trace").write_bytes(data)
        result = rubato("print", "trace", "--format", "json", *options, check=check)
        records = [json.loads(row) for row in result.stdout.splitlines()]
        return result, [record for record in records if record.get("tid") is not None]
    return run


def essence(events):
    return [[event[key] for key in ("time", "cpu", "tid", "comm", "event", "fields")]
            for event in events]


def test_fields_have_the_kernels_names_and_types(read):
    _, events = read(text())
    assert len(events) == len(STORY)
    assert [events[0]["time"], events[0]["error_ns"], events[0]["cpu"]] == [100 * 10**9, None, 1]
    assert [events[6]["comm"], events[6]["tid"]] == [ODD, 71]
    fields = {event["event"]: event["fields"] for event in events[:-1]}
    assert fields["sched:sched_switch"] == {
        "prev_comm": ODD, "prev_pid": 71, "prev_prio": 49, "prev_state": 2,
        "next_comm": "player", "next_pid": 90, "next_prio": 120}
    assert fields["block:block_rq_complete"] == {
        "dev": 8 << 20 | 16, "rwbs": "WS", "sector": 2048, "nr_sector": 8, "error": -5}
    assert fields["syscalls:sys_enter_openat"]["dfd"] == -100
    assert fields["syscalls:sys_exit_openat"] == {"ret": -2}
    assert fields["irq:irq_handler_entry"] == {"irq": 35, "name": "the disk"}
    assert fields["irq:irq_handler_exit"] == {"irq": 35, "ret": 1}
    assert fields["ftrace:print"] == {"buf": "E|90"}
    assert fields["unknown:my_probe"] == {
        "text": "(f+0x0/0x9)", "count": -3, "mask": 16, "who": "two words", "path": "a b=c"}


def test_every_way_of_writing_it_reads_the_same(read):
    expected = essence(read(text())[1])
    for name, contents in SAME.items():
        result, events = read(contents)
        assert (essence(events), result.stderr) == (expected, ""), name


def test_the_optional_columns_add_the_process_and_the_wakers_context(read):
    waking = "sched_waking: comm=player pid=90 prio=120 target_cpu=001"
    rows = [line(0, HOG, flags, waking, with_tgid=True, with_flags=True)
            for flags in ("d..2.", "d.s3", "dNH4.", "d..h2..")]
    _, events = read("".join(rows))
    assert [event["fields"]["waker_context"] for event in events] == [0, 1, 2, 2]
    assert {event["pid"] for event in events} == {70}


def test_the_report_names_the_culprit_and_filters_and_spans_work(read, rubato):
    _, events = read(text(), "--where", "prev_state == D || ret == -ENOENT")
    assert [event["event"] for event in events] == [
        "syscalls:sys_exit_openat", "sched:sched_switch"]
    finding = rubato("report", "trace", "--format", "json").json()["findings"][0]
    assert [finding["victim"]["comm"], finding["culprit"]["comm"]] == ["player", ODD]
    span, = rubato.events("trace", "-e", "span:mark")
    assert [span["fields"]["text"], span["fields"]["duration"]] == ["draw it", 50_080_000]


@pytest.mark.parametrize("printed, stored", [
    (["R", "R+", "D|K", "x", "I", "W", "D|N"], [0, 256, 2, 16, 128, 128, 128]),
    ([0, 256, 2, 64, 128], [0, 256, 2, 64, 128]),
    ([64, 4096, 130, 1026], [16, 256, 2, 128]),
], ids=["letters", "numbers", "old-numbers"])
def test_task_states_of_any_kernel(read, printed, stored):
    rows = [line(0, PLAYER, "", ftrace_text.switch(PLAYER, 120, state, HOG, 120)[0])
            for state in printed]
    assert [event["fields"]["prev_state"] for event in read("".join(rows))[1]] == stored


def test_an_empty_name_does_not_replace_a_tasks_own(read):
    event, = read(lines()[5].replace("prev_comm=player", "prev_comm="))[1]
    assert [event["comm"], event["fields"]["prev_comm"]] == ["player", "player"]


def test_a_stack_is_one_event(read):
    rows = line(0, HOG, "", "<stack trace>") + " => inner\n=> outer (ffffffff81000000)\n"
    event, _ = read(rows + lines()[1])[1]
    assert [event["event"], event["fields"]] == ["ftrace:kernel_stack", {"caller": "inner outer"}]


def test_losses_stay_losses(read, rubato):
    rows = lines()
    rows.insert(12, "CPU:1 [LOST 5 EVENTS]\n")
    read("".join(rows) + "CPU:0 [7 EVENTS DROPPED]\n")
    assert rubato.info("trace")["lost"] == 12
    assert rubato("report", "trace", "--format", "json").json()["findings"] == []

    rows[12] = "CPU:1 [LOST EVENTS]\n"
    read("".join(rows))
    assert rubato.info("trace")["incomplete"]
    read(text(overwritten=9))
    assert rubato.info("trace")["overwritten"] == 9


def test_lines_that_cannot_be_read_are_counted_and_said(read, rubato):
    rows = lines()
    rows[0] = rows[0].replace("next_pid=", "next_p")
    rows[3] = "noise\n"
    rows[4] = rows[4].replace("WS", "\0")
    rows[6] = "x" * 200_000 + rows[6]
    result, events = read("# tracer: nop\n" + "".join(rows), check=False)
    assert (result.status, len(events)) == (1, len(STORY) - 4)
    assert "trace: 4 lines cannot be read, the first of them line 2" in result.stderr
    assert rubato("info", "trace", "--format", "json", check=False).json()["incomplete"]


@pytest.mark.parametrize("cut", [2, 30, 140])
def test_a_cut_line_is_left_out(read, cut):
    result, events = read(text()[:-cut], check=False)
    assert (result.status, len(events)) == (1, len(STORY) - 1)
    assert f"trace is cut short in line {6 + len(STORY)}" in result.stderr


def test_cut_compressed_text_gives_its_start(read):
    result, events = read(SAME["atrace-z"][:-40], check=False)
    assert result.status == 1 and 0 < len(events) < len(STORY)
    assert "what is compressed in it is cut or damaged" in result.stderr


@pytest.mark.parametrize("contents, cause", [
    ("# tracer: nop\n#\n", "has no events"),
    ("  sh-1 [000] ..... 1234567: cpu_idle: state=1 cpu_id=0\n", "counts of an unknown length"),
    ("# tracer: function_graph\n 0)   0.5 us    |  f();\n", "function_graph"),
], ids=["empty", "counter", "graph"])
def test_text_with_nothing_to_read_gets_the_cause(read, contents, cause):
    result, _ = read(contents, check=False)
    assert result.status == 1 and cause in result.stderr
