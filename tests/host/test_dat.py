# SPDX-License-Identifier: MIT
"""trace-cmd's files from machines that no guest is, and damaged ones."""
import json
import random

import pytest

from host.dats import HARDIRQ, PAGE, Dat, agree_with_trace_cmd

START = 5_000_000_000
MS = 1_000_000
FUNCTION, CALLER, FORMAT, TEXT = 0xc0001000, 0xc0002000, 0xc0800000, 0xc0800040
CLONE_THREAD = 0x10000
FORMS = {"v6": (6, False), "v7": (7, False), "v7-compressed": (7, True)}


def write(host, data, name="trace"):
    (host.dir / name).write_bytes(data)
    return name


def switch(dat, cpu, time, before, state, after):
    dat.add(cpu, time, "sched:sched_switch", before[0], prev_pid=before[0], prev_comm=before[1],
            prev_prio=120, prev_state=state, next_pid=after[0], next_comm=after[1], next_prio=-1)


def varied(**machine):
    dat = Dat(**machine)
    dat.comms = {7: "shell"}
    dat.symbols = {FUNCTION: "inner", CALLER: "outer\t[driver]", CALLER + 256: "after"}
    dat.strings = {FORMAT: r"%-3s|%d|%lx|%llu|%c|%ps|100%%\n", TEXT: r"plain %d\n"}
    dat.add(0, START, "test:mixed", 7, small=-2, wide=-3, pair=[1, 2], list=[3, 4, 5],
            name="x" * 200, where=FUNCTION + 4)
    dat.add(0, START + 1, "sched:sched_waking", 7, HARDIRQ, comm="a b", pid=9, prio=99,
            target_cpu=1)
    dat.add(0, START + 2, "ftrace:kernel_stack", 7, HARDIRQ, size=1, caller=[CALLER, FUNCTION])
    dat.add(0, START + 3, "ftrace:kernel_stack", 7, size=2, caller=[FUNCTION + 8, CALLER + 16])
    dat.add(0, START + 4, "raw_syscalls:sys_enter", 7, id=5, args=[1, 2, 3, 4, 5, 0xfffffff0])
    dat.add(0, START + 5, "syscalls:sys_enter_openat", 7, dfd=0xffffff9c, filename=0x1000, flags=2)
    dat.add(0, START + 6, "syscalls:sys_exit_openat", 7, ret=-2)
    dat.add(0, START + 7, "ftrace:print", 7, ip=FUNCTION, buf="hello\n")
    dat.add(0, START + 8, "ftrace:bputs", 7, ip=FUNCTION, str=TEXT)
    dat.add(0, START + 9, "ftrace:bprint", 7, ip=FUNCTION, fmt=FORMAT,
            buf=b"a\0\0\0" + dat.pack("iLQ4s", -1, 255, 1 << 40, b"z") + dat.pack("L", CALLER))
    dat.add(1, START + 10, "power:cpu_frequency", 0, instance="other", state=800_000, cpu_id=1)
    switch(dat, 1, START + 900 * MS, (0, "swapper/1"), 0, (9, "a b"))
    return dat


@pytest.mark.parametrize("order, word, old, form", [
    ("<", 8, False, "v6"), (">", 4, True, "v6"), ("<", 4, True, "v7"), (">", 8, False, "v7"),
    (">", 4, False, "v7-compressed")])
def test_every_machine_and_version_reads_the_same(host, rubato, order, word, old, form):
    trace = write(host, varied(order=order, word=word, old=old).file(*FORMS[form]))
    # trace-cmd shows that the file is well made, but Debian's has no zlib.
    events = agree_with_trace_cmd(host, rubato, trace) if form == "v6" else rubato.events(trace)
    assert [event["time"] - START for event in events] == [0, 1, 4, 5, 6, 7, 8, 9, 10, 900 * MS]
    assert [event["comm"] for event in events] == ["shell"] * 8 + ["swapper/1"] * 2
    assert [event["fields"] for event in events] == [
        {"small": -2, "wide": -3, "pair": [1, 2], "list": [3, 4, 5], "name": "x" * 200,
         "where": FUNCTION + 4},
        {"comm": "a b", "pid": 9, "prio": 99, "target_cpu": 1, "waker_context": 2},
        {"id": 5, "args": [1, 2, 3, 4, 5, 0xfffffff0]},
        {"dfd": -100, "filename": None, "flags": 2, "mode": 0},
        {"ret": -2},
        {"ip": FUNCTION, "buf": "hello"},
        {"ip": FUNCTION, "buf": "plain %d"},
        {"ip": FUNCTION, "buf": f"a  |-1|ff|{1 << 40}|z|outer|100%"},
        {"state": 800_000, "cpu_id": 1},
        {"prev_comm": "swapper/1", "prev_pid": 0, "prev_prio": 120, "prev_state": 0,
         "next_comm": "a b", "next_pid": 9, "next_prio": -1}]
    assert [[(frame["symbol"], frame["offset"], frame["object"]) for frame in event["stack"]]
            for event in events[:2]] == [[("inner", 8, "kernel"), ("outer", 16, "driver")],
                                         [("outer", 0, "driver")]]


def test_an_old_kernels_states_are_translated(host, rubato):
    states = {0: "R", 1: "S", 2: "D", 2 | 128: "D", 2 | 1024: "I", 4 | 128: "T", 16: "Z", 64: "X",
              512: "P", 2048: "R+", 4096: "R+"}
    dat = Dat(old=True)
    for at, state in enumerate(states):
        switch(dat, 0, START + at, (at + 1, "a"), state, (at + 2, "a"))
    lines = rubato("print", write(host, dat.file())).stdout.splitlines()
    assert [line.split("prev_state=")[1].split()[0] for line in lines] == list(states.values())


def test_tasks_have_the_names_and_processes_of_their_time(host, rubato):
    dat = Dat()
    dat.comms = {7: "last", 8: "reused"}
    switch(dat, 0, START, (0, "swapper/0"), 0, (7, "first"))
    dat.add(0, START + 1, "test:number", 7)
    dat.add(0, START + 2, "sched:sched_process_exec", 7, filename="/bin/last", pid=7, old_pid=7)
    dat.add(0, START + 3, "task:task_newtask", 7, pid=8, comm="last", clone_flags=CLONE_THREAD)
    dat.add(1, START + 4, "test:number", 8)
    switch(dat, 1, START + 5, (8, "last"), 0x10, (0, "swapper/1"))
    dat.add(0, START + 6, "task:task_newtask", 7, pid=8, comm="last")
    dat.add(1, START + 7, "test:number", 8)
    dat.add(1, START + 8, "test:number", 99)
    trace = write(host, dat.file())
    assert [(event["tid"], event["pid"], event["comm"])
            for event in rubato.events(trace, "-e", "number")] == [
        (7, None, "first"), (8, 7, "last"), (8, 8, "last"), (99, None, None)]


def hogged():
    dat = Dat(cpus=1)
    dat.options.append((8, "7 5\n9 9\n"))  # as gpuvis writes its tgids
    dat.add(0, START, "power:cpu_frequency", 0, state=800_000, cpu_id=0)
    switch(dat, 0, START, (0, "swapper/0"), 0, (7, "player"))
    switch(dat, 0, START + MS, (7, "player"), 1, (9, "hog"))
    dat.add(0, START + 2 * MS, "sched:sched_waking", 9, HARDIRQ, comm="player", pid=7, prio=120)
    switch(dat, 0, START + 202 * MS, (9, "hog"), 1, (7, "player"))
    switch(dat, 0, START + 203 * MS, (7, "player"), 1, (0, "swapper/0"))
    return dat


def test_every_reading_command_takes_it_and_a_flat_copy_says_the_same(host, rubato):
    trace = write(host, hogged().file())
    finding = rubato("report", trace, "--format", "json").json()["findings"][0]
    assert (finding["victim"]["comm"], finding["culprit"]["comm"]) == ("player", "hog")
    assert rubato.events(trace, "--pid", "5")[0]["tid"] == 7
    rubato("export", trace, "--format", "flat", "-o", "copy.rbt")
    for command in ("print {} -e '*,span:*,frequency:*'", "count {} --by comm",
                    "sql {} 'select comm, count(*) from runs group by 1'", "search {} --string hog",
                    "report {} --view all --format json | jq .views",
                    "export {} --format perfetto -o - | cksum"):
        ours, copy = (host.run("rubato " + command.format(name)) for name in (trace, "copy.rbt"))
        assert ours.stdout == copy.stdout != ""
    assert "player" in rubato("report", trace, "--format", "html", "-o", "-").stdout
    assert "-e syscalls" in rubato("report", trace).stdout


def test_the_date_is_told_only_if_the_file_has_it(host, rubato):
    dat = hogged()
    trace = write(host, dat.file())
    assert "Started" not in rubato("info", trace).stdout
    assert "does not tell the date" in rubato("print", trace, "--time", "utc", check=False).stderr
    dat.options += [(1, hex(1_700_000_000 * 10**6)), (4, "local [x86-tsc]\n"),
                    (14, dat.pack("IIQ", 1, 1, 0))]
    info = rubato.info(write(host, dat.file()))
    assert (info["wall_offset_ns"], info["start"]) == (1_700_000_000 * 10**9, START // 2)
    del dat.options[-1]
    result = rubato("info", write(host, dat.file()), check=False)
    assert "'x86-tsc' and not its rate" in result.stderr


def numbered(count=2000, losses=()):
    dat = Dat()
    for number in range(count):
        for at, lost, counted in losses:
            if at == number:
                dat.lose(number % 2, lost, counted)
        dat.add(number % 2, START + number * MS, "test:number", 7, number=number)
    return dat


@pytest.mark.parametrize("losses, stats, lost, marked", [
    ([(0, 5, True), (100, 6, True)], False, 11, []),
    ([(0, 5, True), (100, 6, False)], True, 11, []),
    ([(0, 5, True), (100, 6, False)], False, 5, [(98, 100, False)]),
    ([(50, 5, False), (100, 6, False)], True, 11, [(48, 50, True), (98, 100, True)])])
def test_losses_are_counted_or_else_marked(host, rubato, losses, stats, lost, marked):
    trace = write(host, numbered(200, losses).file(stats=stats))
    rubato("export", trace, "--format", "flat", "-o", "copy.rbt", check=False)
    for info in rubato.info(trace), rubato.info("copy.rbt"):
        assert (info["events"], info["lost"], info["damaged"]) == (200, lost, False)
        assert [((each["since"] - START) // MS, (each["until"] - START) // MS, each["counted"])
                for each in info["incomplete"]] == marked


def read_damaged(host, rubato, data):
    result = rubato("print", write(host, data), "--format", "json", check=False)
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.status == 1
    return [each["fields"]["number"] for each in events if each["event"] == "test:number"], result


def test_a_cut_file_gives_what_is_left(host, rubato):
    data = numbered().file()
    numbers, result = read_damaged(host, rubato, data[:-2 * PAGE - 1000])
    assert [number for number in numbers if number % 2 == 0] == list(range(0, 2000, 2))
    odd = [number for number in numbers if number % 2]
    assert 400 < len(odd) < 1000 and odd == list(range(1, 2 * len(odd), 2))
    assert "cut short: the last events of CPU 1 are missing" in result.stderr
    assert "cut short in its formats of events" in read_damaged(host, rubato, data[:900])[1].stderr


def test_a_compressed_file_is_read_without_its_table_of_cpus(host, rubato):
    numbers, result = read_damaged(host, rubato, numbered().file(7, True)[:-300])
    assert set(range(0, 2000, 2)) | set(range(1, 1000, 2)) < set(numbers) < set(range(2000))
    assert "the last events of CPU 1 are missing" in result.stderr


@pytest.mark.parametrize("offset, junk", [(0, b"\xff" * 16), (5, b"\x7f"), (16 + 200, bytes(8))],
                         ids=["header", "time", "record"])
def test_a_damaged_page_costs_only_itself(host, rubato, offset, junk):
    dat = numbered()
    data, in_page = bytearray(dat.file()), len(dat.pages["", 0][0]["data"]) // 20
    at = -(-data.index(b"flyrecord") // PAGE) * PAGE + PAGE + offset
    data[at:at + len(junk)] = junk
    numbers, result = read_damaged(host, rubato, data)
    assert numbers == sorted(set(range(2000)) - set(range(2 * in_page, 4 * in_page, 2)))
    assert "skipped the events of CPU 0 in 1 damaged place" in result.stderr


def test_a_format_that_kills_the_library_costs_only_its_names(host, rubato):
    dat = numbered(10)
    dat.events["test:number"] = (["u64 number"],
                                 '"%s", __print_symbolic(REC->number, { 1/0, "a" })')
    assert len(rubato.events(write(host, dat.file()))) == 10
    numbers, result = read_damaged(host, rubato, dat.file().replace(b"u64 number;", b"u64 number["))
    assert not numbers and "format of the event" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_no_damage_crashes_it(host, rubato, form):
    chance = random.Random(form)
    sound = varied(order=chance.choice("<>")).file(*FORMS[form])
    places = [at for at in range(10, len(sound)) if any(sound[at - 3:at + 4])]
    for _ in range(150):
        data = bytearray(sound[:chance.choice([None, None, chance.choice(places)])])
        for at in chance.sample(places, chance.choice([1, 3, 20])):
            data[at:at + 1] = chance.randbytes(1) if at < len(data) else b""
        result = rubato("print", write(host, data), check=False)
        assert result.status == 0 or result.status == 1 and result.stderr


@pytest.mark.parametrize("data, name", [
    (b"PERFILE2" + bytes(99), "a perf.data file"),
    (b"\n\x02\x08\x01\n\x03\x40\x01\x00", "Perfetto"),
    (b' {"traceEvents": []}', "JSON"), (b"\x1f\x8b\x08" + bytes(99), "gzip"),
    (b"PK\x03\x04" + bytes(99), "a zip archive"), (bytes(257) + b"ustar\0", "a tar archive"),
    (b"\027\010Dtracing8\0" + bytes(99), "version 8"), (b"\nsome words\n", "is not a trace")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_other_formats_are_named(host, rubato, data, name):
    result = rubato("report", write(host, data), check=False)
    assert result.status == 1 and name in result.stderr
