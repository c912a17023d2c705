# SPDX-License-Identifier: MIT
"""The plug-in host, on stored traces and on packets that are fed to it as if live."""
import re
import shutil
import struct

import pytest

from harness import ROOT
from host import scene
from traces import CLOSING, OPENING, Ring, Traces, record, running

SAMPLE = ROOT / "tests/samples/version-1"
MODEL = ROOT / "tests/samples/detector-1.model"
MARK = 48
REQUEST = ["accept", "recvfrom", "newstat", "sendto", "close"]
CALLS = [*REQUEST, "execve"]


def analyse(rubato, trace, *plugins, options=(), check=True):
    return rubato("analyse", trace, *options, *(f"--plugin={each}" for each in plugins),
                  check=check)


def lines(result):
    return [line.split(": ", 1)[1] for line in result.stdout.splitlines()]


def marks(host, *texts):
    records = [record(1000 + i, MARK, b"\0" + text + b"\0") for i, text in enumerate(texts)]
    return Traces(host).write("marks", Ring().stream([*running(1000), *records]))


def build(host, source):
    (host.dir / "mine.c").write_text(source)
    host.call("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC",
              f"-I{ROOT}/consumer/plugin", f"-I{ROOT}/consumer/read",
              "-o", "mine.so", "mine.c")
    return "./mine.so"


def test_a_plugin_gets_what_print_shows(rubato):
    given = [line.split() for line in lines(analyse(rubato, SAMPLE, "lister"))[:-1]]
    shown = rubato.events(SAMPLE, "-e", "sched:*,syscalls:*,rubato:*,span:wakeup,span:syscall")
    assert len(shown) > 600
    assert [(int(words[0]), int(words[1])) for words in given if words[1] != "tick"] == [
        (event["time"], event["cpu"]) for event in shown]
    times = [int(words[0]) for words in given]
    assert times == sorted(times)
    ticks = [int(words[0]) for words in given if words[1] == "tick"]
    assert len(ticks) > 1 and {b - a for a, b in zip(ticks, ticks[1:])} == {10**7}


def test_a_selection_narrows_it(rubato):
    given = lines(analyse(rubato, SAMPLE, "lister", options=["--comm", "cat"]))[:-1]
    assert {line.split()[2] for line in given if not line.endswith("tick")} == {"cat"}


@pytest.mark.parametrize("cpus", [None, 1, 5])
def test_live_packets_give_the_same_as_the_stored_trace(host, rubato, cpus):
    trace = "made" if cpus else SAMPLE
    if cpus:
        host.call("make_trace", trace, "6000", str(cpus), "4096")
    live, stored = host.call("feed-plugin", "lister", trace), analyse(rubato, trace, "lister")
    assert "span:syscall" in stored.stdout
    assert lines(live) == lines(stored)


def test_an_unsound_live_packet_is_one_loss(host):
    ring, other = Ring(), Ring(1)
    first, unsound = ring.numbered(10), ring.numbered(20, 21)
    packets = [first, unsound[:144] + bytes(4) + unsound[148:], ring.numbered(60),
               ring.edge(CLOSING, 70)]
    trace = Traces(host).write("unsound", packets, [
        *(other.numbered(time) for time in range(11, 61, 5)), other.edge(CLOSING, 70)])
    result = host.call("feed-plugin", "lister,quiet", trace)
    assert lines(result) == ["12 events, 2 lost"] and result.stderr.count("skipped bytes") == 1


def test_a_live_span_lasts_many_packets_but_no_pause(host, rubato):
    def packet(time, *event):
        return [*running(time), scene.event(time, *event)]
    enter, leave = (scene.ENTER_READ, "IQQ", 3, 0, 1), (scene.EXIT_READ, "i", 1)
    trace = Traces(host).write("paused", Ring().stream(
        packet(10, *enter), packet(40, *leave), packet(50, *enter), packet(90, *leave)),
        Ring(channel=1).stream(*([scene.event(time, scene.PAUSE, "QB", time, paused)]
                                 for time, paused in ((5, 0), (20, 1), (30, 0), (95, 0)))))
    live = lines(host.call("feed-plugin", "lister", trace))
    assert [line.split()[0] for line in live if "span:syscall" in line] == ["90"]
    assert live == lines(analyse(rubato, trace, "lister"))


def test_losses_reach_a_live_plugin_and_one_trace_can_follow_another(host):
    ring = Ring()
    packets = [ring.edge(OPENING, 10), ring.numbered(10, 11)]
    ring.numbered(20, 21, 22)
    packets.append(ring.numbered(30))
    ring.lost += 4
    packets += [ring.numbered(40), ring.edge(CLOSING, 50)]
    trace = Traces(host).write("lossy", packets)
    assert lines(host.call("feed-plugin", "lister,quiet", trace, trace)) == ["8 events, 14 lost"]


@pytest.mark.parametrize("place", ["init", "run", "cleanup"])
@pytest.mark.parametrize("fault, said", [("crash", "it crashed: Trace"), ("fail", "told to fail"),
                                         ("exit", "it exited with status 7")])
def test_a_faulty_plugin_is_named_and_the_others_finish(rubato, place, fault, said):
    result = analyse(rubato, SAMPLE, f"lister,quiet,fault={fault},in={place}",
                     f"detector,model={MODEL}", check=False)
    assert result.status == 1 and f"plug-in lister: {said}" in result.stderr
    assert place == "init" or "detector: 0 alerts" in result.stdout


@pytest.mark.parametrize("place", ["init", "run"])
def test_a_stuck_plugin_is_killed(rubato, place):
    result = analyse(rubato, SAMPLE, f"lister,quiet,fault=hang,in={place}",
                     options=["--plugin-timeout=200ms"], check=False)
    assert result.status == 1 and "plug-in lister: it was stuck for 200 ms" in result.stderr


def test_a_slow_or_departed_reader_of_results_is_no_fault(host):
    result = host.run(f"rubato analyse {SAMPLE} --plugin lister --plugin-timeout 1s |"
                      " (sleep 2; head -1)")
    assert result.stdout.count("\n") == 1 and not result.stderr


@pytest.mark.parametrize("plugin, status, said", [
    ("tunner", 2, "did you mean tuner?"),
    ("tuner,flor=1GHz", 2, "did you mean floor?"),
    ("tuner,floor=2000", 2, "floor: '2000' is not a frequency"),
    ("tuner,floor", 2, "floor: it needs a value"),
    ("tuner", 1, "say how high to go"),
    ("\033[2J", 2, r"'\x1b[2J' is no name"),
    ("./absent.so", 1, "No such file"),
    ("detector,model=absent", 1, "cannot open absent"),
    ("detector,model=/etc/passwd,learn", 1, "does not begin with"),
    ("profiler,order=x", 1, "name it with object="),
])
def test_mistakes_name_their_cause(rubato, plugin, status, said):
    result = analyse(rubato, SAMPLE, plugin, check=False)
    assert result.status == status and said in result.stderr


def test_a_trace_without_the_plugins_events_is_pointed_out(rubato):
    assert "has none of the events that it reads: rubato:sample" in analyse(
        rubato, SAMPLE, "Profiler").stderr


def test_the_manuals_example_works_and_a_newer_version_is_refused(host, rubato):
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)[1]
    result = analyse(rubato, SAMPLE, build(host, example) + ",program=/usr/bin/cat")
    assert re.fullmatch(r"mine: \d+\.\d{9} alert it has been run\n", result.stdout)
    newer = build(host, example.replace("RUBATO_PLUGIN_VERSION", "RUBATO_PLUGIN_VERSION + 1"))
    assert "for version 2 of the plug-in" in analyse(rubato, SAMPLE, newer, check=False).stderr


def test_the_host_has_every_function_that_the_headers_promise(host):
    headers = "".join(path.read_text() for path in ROOT.glob("consumer/*/rubato/*.h"))
    promised = re.findall(r"^\w.*\b(rubato_(?:item|field|plugin)_\w+)\(", headers, re.MULTILINE)
    symbols = host.call("nm", "-D", "--defined-only", host.bin / "rubato").stdout
    assert sorted(re.findall(r" T (rubato_\w+)", symbols)) == sorted(promised)


def test_advice_is_printed_when_stored_and_sent_when_live(host, rubato):
    trace = marks(host, b"do 1 6 -1 1800000 0", b"do 1 1 0 0 0 \033[2J", b"do 1 9 0 1 0 relative",
                  b"do 1 0 0 0 0", b"do 1 99 0 0 0")
    assert lines(analyse(rubato, trace, "puppet")) == [
        "0.000001000 frequency-floor 1800 MHz on all CPUs", r"0.000001001 mark \x1b[2J",
        "malformed: do 1 9 0 1 0 relative", "malformed: do 1 0 0 0 0", "malformed: do 1 99 0 0 0"]
    said = host.call("feed-plugin", "puppet", trace).stderr
    assert re.findall(r"feed-plugin: puppet: (\S+)", said) == [
        "frequency-floor", "mark", "withdraw"]


def test_the_tuner_raises_the_floor_and_lowers_it_again(rubato):
    advice = lines(analyse(rubato, SAMPLE, "tuner,floor=1.4GHz,slow=1us,hold=1ms"))
    assert [line.split(" ", 1)[1] for line in advice[:2]] == [
        "frequency-floor 1400 MHz on all CPUs", "frequency-floor as before on all CPUs"]
    assert not analyse(rubato, SAMPLE, "tuner,floor=1.4GHz,slow=1min").stdout


def test_the_cache_optimiser_stays_ahead_of_a_reader_and_remembers_it(host, rubato):
    records, clock = running(1), iter(range(2, 10**6))

    def call(enter, arguments, result):
        records.extend([record(next(clock), enter, arguments),
                        record(next(clock), enter + 1, struct.pack("<i", result))])

    for path, reads in (b"/data/small", 1), (b"relative", 9), (b"/data/big", 9), (b"/data/big", 0):
        call(68, struct.pack("<i", -100) + path + b"\0", 3)
        for _ in range(reads):
            call(66, struct.pack("<IQQ", 3, 0, 1 << 17), 1 << 17)
    trace = Traces(host).write("reads", Ring().stream(records))
    assert [line.split(" ", 1)[1] for line in lines(analyse(rubato, trace, "cache,window=1M"))] == [
        "readahead 2 MiB for /data/big", "prefetch 1 MiB from byte 393216 of /data/big",
        "prefetch 640 KiB from byte 1441792 of /data/big",
        "prefetch 1 MiB from byte 0 of /data/big"]


def calls(host, name, *made):
    classes = [{"id": 100 + i, "name": f"syscalls:sys_enter_{call}", "fields": []}
               for i, call in enumerate(CALLS)]
    records = [record(2 + i, 100 + CALLS.index(call), b"") for i, call in enumerate(made)]
    return Traces(host).write(name, Ring().stream([*running(1, comm=b"web server"), *records]),
                              classes=classes)


def test_the_detectors_version_1_model_is_still_what_it_learns(host, rubato):
    analyse(rubato, calls(host, "normal", *REQUEST * 3), "detector,model=model,learn")
    assert (host.dir / "model").read_text() == MODEL.read_text()


@pytest.mark.parametrize("made, said", [
    ([*REQUEST, "accept", "recvfrom", "recvfrom", "recvfrom", *REQUEST[2:]], "0 alerts"),
    ([*REQUEST, "execve"], "web?server (thread 7) made a call that it never has: execve"),
    ([*REQUEST, *reversed(REQUEST), "sendto"], "has left its usual order of calls"),
])
def test_the_detector_judges_by_a_model_that_an_editor_has_saved(host, rubato, made, said):
    (host.dir / "model").write_text("\ufeff" + MODEL.read_text().replace("\n", " \r\n\r\n"))
    assert said in analyse(rubato, calls(host, "new", *made), "detector,model=model").stdout


def test_damage_is_reported(host, rubato):
    shutil.copytree(SAMPLE, host.dir / "torn")
    with open(host.dir / "torn/events_0", "r+b") as stream:
        stream.truncate(1000)
    result = analyse(rubato, "torn", "lister,quiet", check=False)
    assert result.status == 1 and "cut short" in result.stderr and "events" in result.stdout


def test_list_shows_the_plugins_and_their_options(rubato):
    listing = rubato("plugin", "list").stdout
    assert {"cache", "detector", "profiler", "tuner"} <= set(re.findall(r"^(\w+): ", listing, re.M))
    assert "floor=FREQUENCY" in rubato("plugin", "list", "tuner").stdout
