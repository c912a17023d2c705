# SPDX-License-Identifier: MIT
"""Samples, waits and wakers in the export for Perfetto."""
from host.story import PLAYER, table
from host.test_export import Perfetto
from host.test_profiles import either_way, names
from host.waits import LOCK, NAP, UNLOCK, lock_and_naps


def defined(export, kind):
    items = [item for part in export.parts("definitions") for item in part.get(kind, [])]
    assert len({item["id"] for item in items}) == len(items)
    return {item["id"]: item for item in items}


def test_perfetto_has_samples_with_their_stacks(host, rubato):
    story = lock_and_naps(host, True, samples=True)
    story.sample(2990, 0, NAP, pid=PLAYER, cut=True)
    export = Perfetto(host, rubato, story.write(3000))
    functions, frames, callstacks, mappings, paths, build_ids = (
        defined(export, kind) for kind in
        ("function", "frame", "callstack", "mapping", "path", "build_id"))

    def spell(frame):
        mapping = mappings[frame["mapping_id"]]
        return (functions[frame["function_id"]]["text"], paths[mapping["path_id"]]["text"],
                build_ids[mapping["build_id_id"]]["bytes"], frame["offset"])

    samples = export.parts("sample")
    found = [[spell(frames[number]) for number in callstacks[sample["callstack_id"]]["frame_id"]]
             for sample in samples]
    assert table(samples, "cpu", "pid", "tid") == [(0, PLAYER, PLAYER)] * 4
    assert len(callstacks) == 3 and len(frames) == 8
    assert found[0] == [(name, "bin/player", "0123456789abcdef", offset)
                        for name, offset in (("main", 0x10), ("draw", 0x110))]
    assert [frame[0] for frame in found[3]] == ["[cut short]", *names(NAP)[::-1]]


@either_way
def test_perfetto_has_waits_as_slices(host, rubato, long_waits):
    story = lock_and_naps(host, long_waits)
    export = Perfetto(host, rubato, story.write(3000), "--since", "11")
    assert export.on("Waits")[:3] == [
        (story.at(1000), "BEGIN", "load"), (story.at(2711), "END", None),
        (story.at(2720), "BEGIN", "nap")]
    fields = next(fields for _, track, _, _, fields in export.tracked if track == "Waits")
    values = defined(export, "string")
    assert len(values) == 3
    assert values[fields.pop("stack")]["text"].split("\n") == names(LOCK)
    assert values[fields.pop("waker_stack")]["text"].split("\n") == names(UNLOCK)
    assert fields == {"state": "asleep", "waker": "holder", "began_ns": story.at(10)}
