# SPDX-License-Identifier: MIT
"""The exports for other viewers, decoded by protoc and babeltrace2 and compared with `print`."""
import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import ROOT
from host import scene, told
from host.scene import DECODER, HOG, NASTY, PLAYER, START, at

SAMPLE = ROOT / "tests/samples/version-1"
REPEATED = {"packet", "event", "field", "clock", "process", "thread", "function", "frame",
            "callstack", "build_id", "path", "mapping", "string", "frame_id"}
SHOWN_COMM = r'</script>\"\n\x1b;\xff'


@pytest.fixture(params=["scene", "sample", "generated"])
def trace(request, host):
    if request.param == "generated":
        host.call("make_trace", "generated", "6000", "1", "4096")
        return "generated"
    return scene.write(host) if request.param == "scene" else SAMPLE


def parse(lines):
    """protoc's text format. A field that the schema lacks has a number for a name."""
    message = {}
    for line in map(str.strip, lines):
        if line == "}":
            break
        name, value = re.fullmatch(r"([a-z_]+):? (.*)", line).groups()
        if value == "{":
            value = parse(lines)
        elif value[0] == '"':
            value = value[1:-1].encode().decode("unicode_escape").encode("latin-1")
            value = value.hex() if name == "bytes" else value.decode()
        elif not value.isalpha():
            value = json.loads(value)
        if name in REPEATED:
            message.setdefault(name, []).append(value)
        else:
            assert name not in message
            message[name] = value
    return message


def pairs(message):
    return {field.pop("name"): field.popitem()[1] for field in message.get("field", [])}


def plain(fields):
    """Both outputs escape what is not printable, each in its own way."""
    def letters(value):
        if isinstance(value, list):
            value = json.dumps(value)
        if not isinstance(value, str):
            return value
        return re.sub(r"\\(x..|.)|[^ !#-~]| ", "", value)
    return sorted((name, letters(value)) for name, value in fields.items())


class Perfetto:
    def __init__(self, host, rubato, trace, *selection):
        rubato("export", trace, "--format", "perfetto", "-o", "out", "--force", *selection)
        schema = Path(__file__).with_name("perfetto.proto")
        result = host.call("protoc", "--decode=Trace", f"-I{schema.parent}", schema,
                           input=(host.dir / "out").read_bytes())
        assert not result.stderr
        self.packets = parse(iter(result.stdout.splitlines()))["packet"]
        self.tracks = {track["uuid"]: track.get("name") or track["thread"][0]["tid"]
                       for track in self.parts("track") if "process" not in track}
        self.kernel, self.tracked, self.by_uuid = [], [], defaultdict(list)
        for bundle in self.parts("bundle"):
            for event in bundle.get("event", []):
                time, tid, (name, fields) = event["time"], event["tid"], [*event.items()][2]
                if name == "generic":
                    name, fields = fields["name"], pairs(fields)
                self.kernel.append((time, bundle["cpu"], tid, name, fields))
        for packet in self.packets:
            if event := packet.get("track_event"):
                self.by_uuid[event["track"]].append((packet["time"], event["type"]))
                self.tracked.append((packet["time"], self.tracks[event["track"]], event["type"],
                                     event.get("name", event.get("value")), pairs(event)))
        self.tracked.sort(key=lambda event: event[0])

    def parts(self, name):
        return [packet[name] for packet in self.packets if name in packet]

    def on(self, track):
        return [(time, kind, name) for time, owner, kind, name, _ in self.tracked if owner == track]

    def speeds(self):
        return sorted((time, fields["cpu_id"], fields["state"])
                      for time, _, _, name, fields in self.kernel if name == "cpu_frequency")


def as_handler(event):
    """The name and fields that both viewers get: for one of x86's vectors, an IRQ handler's."""
    group, name = event["event"].split(":")
    if group != "irq_vectors":
        return event["event"] if group == "kprobe" else name, event["fields"]
    name, end = name.rsplit("_", 1)
    return f"irq_handler_{end}", {"irq": event["fields"]["vector"],
                                  **({"name": name} if end == "entry" else {"ret": 1})}


def test_perfetto_has_every_event(host, rubato, trace):
    export, kernel, calls = Perfetto(host, rubato, trace), [], []
    for event in rubato.events(trace):
        name, fields = as_handler(event)
        if event["event"].startswith("syscalls:"):
            calls.append((event["time"], event["tid"], plain(fields)))
        elif not event["event"].startswith("rubato:"):
            kernel.append((event["time"], event["cpu"], event["tid"], name, plain(fields)))
    assert kernel and calls
    assert sorted(kernel) == sorted((*rest, name, plain(fields))
                                    for *rest, name, fields in export.kernel
                                    if not name.startswith("cpu_frequency"))
    assert calls == [(time, track, plain(fields)) for time, track, _, _, fields in export.tracked
                     if isinstance(track, int)]
    for events in export.by_uuid.values():
        assert re.fullmatch("(BE|I|C)*", "".join(kind[0] for _, kind in events))


def test_perfetto_has_tracks_names_and_clocks(host, rubato):
    export = Perfetto(host, rubato, scene.write(host))
    assert export.on(PLAYER) == [(at(2), "BEGIN", "sys_read"), (at(3), "END", None)]
    assert export.on("queue") == [(at(62), "COUNTER", -7)]
    begin, nasty, end = export.on("Marks")
    assert (begin, end) == ((at(1), "BEGIN", "frame"), (at(61), "END", None))
    assert nasty[2].endswith(r"""\"q\" 'a'\n\x1b[31m\xff\xc3""")
    assert export.speeds() == [(START, 0, 2000000), (START, 1, 1000000), (at(15), 0, 3000000),
                               (at(50, 1), 1, 900000)]
    assert (at(50), 1, 0, "cpu_frequency_limits",
            {"min": 800000, "max": 900000, "cpu_id": 1}) in export.kernel
    assert {thread["tid"]: (thread["pid"], thread["name"]) for tree in export.parts("tree")
            for thread in tree["thread"]} == {PLAYER: (PLAYER, "player"), HOG: (HOG, "hog"),
                                              DECODER: (300, "decoder"), NASTY: (NASTY, SHOWN_COMM)}
    assert export.parts("system") == [
        {"name": {"system": "Linux", "release": "6.1.0-test", "machine": "x86_64"}}]
    assert export.parts("clocks") == [
        {"clock": [{"id": 6, "time": START}, {"id": 1, "time": START + 17 * 10**17}]}]


def test_perfetto_joins_no_call_across_a_loss(host, rubato):
    export = Perfetto(host, rubato, scene.write(host))
    assert export.on(DECODER) == [(at(80), "INSTANT", "sys_enter_read"),
                                  (at(90), "INSTANT", "sys_exit_read")]
    assert export.on("Lost on CPU 1") == [(at(80), "BEGIN", "12 lost"), (at(90), "END", None)]
    assert [bundle["event"][0]["time"] for bundle in export.parts("bundle")
            if bundle.get("lost")] == [at(95)]


def test_perfetto_joins_nothing_across_a_suspend(host, rubato):
    export = Perfetto(host, rubato, told.write_suspend(host))
    assert [kind for _, kind, _ in export.on(PLAYER) + export.on("Marks")] == ["INSTANT"] * 4


def test_perfetto_pairs_marks_of_one_text_within_their_threads(host, rubato):
    slices = []
    for events in Perfetto(host, rubato, told.write_marks(host)).by_uuid.values():
        times = [time for time, kind in events if kind != "COUNTER"]
        assert times == sorted(times)
        slices += zip(times[::2], times[1::2])
    assert sorted(slices) == told.MARKED


def test_a_call_that_began_before_the_window_is_a_slice(host, rubato):
    export = Perfetto(host, rubato, scene.write(host), "--since", "10.0025", "-e", "sys_*_read")
    assert export.on(PLAYER) == [(at(2, 500), "BEGIN", "sys_read"), (at(3), "END", None)]
    assert export.tracked[0][4] == {"fd": 3, "buf": 0x7ffd0000, "count": 4096, "began_ns": at(2)}


@pytest.mark.parametrize("selection, of_player", [
    ("-e sys_enter_read", ["sys_enter_read"]), ("-e sys_exit_read", ["sys_exit_read"]),
    ("--where fd==3", ["sys_enter_read"]), ("--until 10.0025", ["sys_enter_read"]),
    ("--pid 100", ["sys_read", None]), ("--pid 200", []), ("--cpu 1", []),
    ("-e span:syscall,mark", []), ("-e frequency:*", [])])
def test_perfetto_has_just_the_selected_events(host, rubato, selection, of_player):
    export = Perfetto(host, rubato, scene.write(host), *selection.split())
    assert [name for *_, name in export.on(PLAYER)] == of_player
    times = [time for time, _, _, name, _ in export.kernel if not name.startswith("cpu_freq")]
    times += [time for time, track, *_ in export.tracked if track != "Lost on CPU 1"]
    assert sorted(times) == [event["time"] for event in rubato.events("scene", *selection.split())
                             if event["event"] != "rubato:lost"]


def test_a_slice_keeps_its_names_and_starting_frequencies(host, rubato):
    selection = ("--since", "10.040", "--until", "10.065", "--cpu", "0")
    export = Perfetto(host, rubato, scene.write(host), *selection)
    assert export.speeds() == [(at(40), 0, 3000000)]
    assert sorted((time, fields["prev_pid"], fields["next_pid"])
                  for time, _, _, name, fields in export.kernel if "frequency" not in name) == [
        (at(40), 0, HOG), (at(60), HOG, PLAYER)]
    assert {process["name"] for tree in export.parts("tree")
            for process in tree["process"]} == {"hog", "player"}
    assert export.on("Marks") == [(at(40), "BEGIN", "frame"), (at(61), "END", None)]

    events = compass(host, rubato, "scene", *selection)
    assert (at(40), 0, "power_cpu_frequency", {"state": 3000000, "cpu_id": 0}) in events
    assert [(time, fields["prev_tid"], fields["next_comm"]) for time, _, name, fields in events
            if name == "sched_switch"] == [(at(40), 0, "hog"), (at(60), HOG, "player")]
    assert [fields["name"] for _, _, name, fields in events
            if name == "lttng_statedump_process_state"] == ["hog", "player"]


def compass(host, rubato, trace, *selection):
    rubato("export", trace, "--format", "tracecompass", "-o", "compass", *selection)
    text = host.call("babeltrace2", "--clock-cycles", "--no-delta", "compass").stdout
    events = []
    for line in text.split("\n")[:-1]:
        time, name, cpu, fields = re.fullmatch(
            r'\[(\d+)\] \S+ (\S+): { cpu_id = (\d+) }, { tid.*?procname = "(?:\\.|[^"])*" }, (.*)',
            line).groups()
        events.append((int(time), int(cpu), name, {
            key: value[1:-1] if value[0] == '"' else int(value, 0) for key, value in
            re.findall(r'(\w+) = ("(?:\\.|[^"])*"|-?\w+)', fields)}))
    return events


def test_trace_compass_gets_every_event_under_the_names_it_expects(host, rubato, trace):
    def expected(event):
        name = as_handler(event)[0].replace("sys_enter_", "sys_")
        group = event["event"].split(":")[0]
        name = {"power": f"power_{name}", "rubato": event["event"], "block": event["event"]}.get(
            group, "exit_syscall" if name.startswith("sys_exit") else name)
        return event["time"], event["cpu"], name

    def switches(events, suffix):
        return [(fields[f"prev_{suffix}"], fields[f"next_{suffix}"]) for fields in events
                if "prev_state" in fields]

    ours = [event for event in rubato.events(trace) if event["event"] != "rubato:lost"]
    theirs = compass(host, rubato, trace)
    assert Counter(map(expected, ours)) == Counter(
        (time, cpu, name) for time, cpu, name, _ in theirs
        if name not in ("lttng_statedump_process_state", "power_cpu_frequency"))
    assert switches((event["fields"] for event in ours), "pid") == switches(
        (fields for *_, fields in theirs), "tid") != []
    assert 'domain = "kernel";' in (host.dir / "compass/metadata").read_text()


def test_trace_compass_gets_old_states_and_fields(host, rubato):
    events = compass(host, rubato, scene.write(host))

    def named(wanted):
        return [fields for _, _, name, fields in events if name == wanted]
    assert [fields["prev_state"] for fields in named("sched_switch")] == [2048, 1026, 1, 1, 1, 2]
    assert named("sched_waking") == [{"comm": "player", "tid": PLAYER, "prio": 120,
                                      "target_cpu": 0}]
    [fork] = named("sched_process_fork")
    assert (fork["parent_tid"], fork["child_tid"]) == (DECODER, NASTY)
    assert named("irq_handler_entry") == [{"irq": 30, "name": "sound"},
                                          {"irq": 236, "name": "local_timer"}]
    assert {"tid": DECODER, "pid": 300, "ppid": 0, "status": 0,
            "name": "decoder"} in named("lttng_statedump_process_state")


def test_a_message_is_an_instant_on_its_thread(host, rubato):
    host.call("logger", "sample", "log")
    events = rubato.events("log")
    export = Perfetto(host, rubato, "log")
    assert [(time, track, kind, plain({"text": name}))
            for time, track, kind, name, _ in export.tracked] == [
        (event["time"], event["tid"], "INSTANT", plain({"text": event["fields"]["message"]}))
        for event in events]
    assert 0.1 in [fields.get("arg2") for *_, fields in export.tracked]


def test_a_file_replaces_only_an_export_and_only_by_force(host, rubato):
    export = ("export", scene.write(host), "--format", "perfetto", "-o")
    rubato(*export, "out")
    assert (host.dir / "out").stat().st_mode & 0o077 == 0
    assert "--force" in rubato(*export, "out", check=False).stderr
    for other in "scene/events_0", "scene":
        assert "already exists" in rubato(*export, other, "--force", check=False).stderr
    assert "cannot write to no/out" in rubato(*export, "no/out", check=False).stderr
    host.run("rubato export scene --format perfetto -o - | cmp - out\n"
             "rubato export scene --format perfetto -o >(cat >/dev/null)")


def test_a_file_that_fails_leaves_the_earlier_one(host):
    host.run("make_trace trace 20000; mkdir to; rubato export trace --format perfetto -o to/out")
    before = (host.dir / "to/out").read_bytes()
    result = host.run("trap '' XFSZ; ulimit -f 100\n"
                      "rubato export trace --format perfetto -o to/out --force", check=False)
    assert result.status == 1 and "cannot write to to/out" in result.stderr
    assert [path.read_bytes() for path in (host.dir / "to").iterdir()] == [before]


def test_folded_stacks_are_the_samples_unless_events_are_named(host, rubato):
    export = ("export", scene.write_profile(host), "--format", "folded", "-o")
    assert rubato(*export, "-").stdout.splitlines() == [
        "player;main;work 6", "player;main;work;tick_[k] 3",
        r'player;main;</script>\"\x1b:\xff 1', "player;[unknown] 1"]
    assert rubato(*export, "-", "--until", "10.002").stdout == "player;main;work 2\n"
    rubato(*export, "out")
    rubato(*export, "out", "--force", "-e", "mark")
    assert (host.dir / "out").read_text() == "player;main 1\n"


def test_folded_stacks_name_the_option_that_records_them(host, rubato):
    result = rubato("export", SAMPLE, "--format", "folded", "-o", "out", check=False)
    assert result.status == 1 and "--profile" in result.stderr
    assert not list(host.dir.glob("out*"))
