# SPDX-License-Identifier: MIT
"""Stacks that are stored as numbers of a packet's frames, sound and damaged."""
import json
import struct

import pytest

from host.binaries import PID, SAMPLE_CLASS, frames, sample
from host.scene import USER_STACK
from host.traces import Ring, Traces, record, running

UNKNOWN = "for an unknown reason"


def write(host, *packets):
    stream = Ring().stream(*([*running(1000), *each] for each in packets))
    return Traces(host).write("trace", stream, classes=[SAMPLE_CLASS])


def stacks(rubato):
    return [([frame["address"] for frame in event.get("stack", [])], event.get("stack_cut"))
            for event in rubato.events("trace")]


def test_stacks_share_their_outer_frames(host, rubato):
    write(host, [frames(0, 30, 20, 10), frames(2, 50, 40), frames(0, 99), *sample(user=3),
                 *sample(user=5), *sample(kernel=6, user=2, end=2), *sample(kernel=6), *sample()])
    assert stacks(rubato) == [([30, 20, 10], None), ([50, 40, 20, 10], None),
                              ([99, 20, 10], "the rest was not copied"), ([99], None), ([], None)]


@pytest.mark.parametrize("caller", [2, 3, 4, 0xffffffff], ids=["itself", "inner", "later", "huge"])
def test_a_caller_that_was_not_given_cuts_the_stack_short(host, rubato, caller):
    write(host, [frames(0, 10), frames(caller, 30, 20), frames(0, 40), *sample(user=3)])
    assert stacks(rubato) == [([30, 20], UNKNOWN)]


def test_numbers_hold_only_in_their_packet(host, rubato):
    write(host, [frames(0, 20, 10), *sample(user=2)],
          [*sample(kernel=1, user=2), frames(0), frames(0, 30), *sample(kernel=1, user=0xffffffff)])
    assert stacks(rubato) == [([20, 10], None), ([], None), ([30], UNKNOWN)]


def test_a_chain_past_the_greatest_depth_keeps_its_inner_frames(host, rubato):
    write(host, [frames(0, *range(1, 5001)), *sample(kernel=5000, user=5000), *sample(user=512),
                 *sample(user=1, end=200)])
    assert stacks(rubato) == [([*range(1, 128), *range(1, 513)], "too many frames"),
                              ([*range(4489, 5001)], None), ([5000], UNKNOWN)]


def test_a_count_that_passes_the_packet_s_end_is_damage(host, rubato):
    write(host, [record(1000, 6, struct.pack("<IHQ", 0, 0xffff, 10)), *sample(user=1)])
    result = rubato("print", "trace", check=False)
    assert result.status == 1 and "a record passes the end of its packet" in result.stderr


@pytest.mark.parametrize("change", ["missing", "longer"])
def test_numbers_stay_numbers_if_the_schema_has_no_such_stack(host, rubato, change):
    path = write(host, [frames(0, 20, 10), *sample(user=2)]) / "rubato/schema.json"
    schema = json.loads(path.read_text())
    [stack] = [each for each in schema["classes"] if each["id"] == USER_STACK]
    if change == "missing":
        schema["classes"].remove(stack)
    else:
        stack["fields"].append(["later", "u32"])
    path.write_text(json.dumps(schema))
    [event] = rubato.events("trace")
    assert "stack" not in event
    assert list(event["attached"].values()) == [{"kernel": 0, "user": 2, "pid": PID, "end": 0}]
