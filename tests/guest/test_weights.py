# SPDX-License-Identifier: MIT
"""Profiles weighted by time, against a program's own clock."""
import pytest

from host.story import report
from host.test_profiles import folded


def weight_of(weights, function):
    return sum(weight for stack, weight in weights.items() if f";{function};" in stack)


@pytest.mark.machine(kernel="6.12", cpus=1, icount=True)
@pytest.mark.parametrize("options", ["-e default --stacks sched_switch,sched_waking",
                                     "-e default --stacks span:offcpu"])
def test_a_long_wait_outweighs_many_naps(tracer, rubato, options):
    told = tracer.run(f"""
        cp $(which lock-and-naps) /tmp/napper
        rubato record {options} --profile 99 --only-command -o /tmp/trace -- /tmp/napper 2700
        cp -r /tmp/trace .""").stdout
    lock_ns, naps_ns = map(int, told.split())
    for weight in "offcpu", "wall":
        weights = folded(rubato, "trace", "--weight", weight)
        assert weight_of(weights, "take_lock") == pytest.approx(lock_ns, rel=0.01)
        assert weight_of(weights, "take_naps") == pytest.approx(naps_ns, rel=0.1)

    rows = report(rubato, "trace", "--comm", "napper")["views"]["offcpu.functions"]
    assert [(row["function"], row["count"]) for row in rows[:2]] == [("take_lock", 1),
                                                                     ("take_naps", 50)]
    assert (rows[0]["waker"], rows[0]["waker_function"]) == ("holder", "hold_lock")
    [span] = rubato.events("trace", "--comm", "napper", "--where", "span:offcpu && duration > 1s")
    assert "take_lock" in [frame["symbol"] for frame in span["stack"]]
