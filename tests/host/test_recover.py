# SPDX-License-Identifier: MIT
"""Recovery from rings that stopped in each state. guest/test_crash.py panics a real kernel."""
import functools
import struct

import pytest

from harness import ROOT
from host import dumps
from host.crashed import Crashed
from host.traces import Ring, Traces, record, result, running


@pytest.fixture
def crashed(host):
    return functools.partial(Crashed, Traces(host).schema)


@pytest.fixture
def recover(host, rubato):
    def recover(image, *arguments, **options):
        (host.dir / "vmcore").write_bytes(image if isinstance(image, bytes) else image.dump("elf"))
        return rubato("recover", "vmcore", "-o", "out", *arguments, **options)
    return recover


def numbered(machine, packets, cpu=0, uuid=1, first=1, **state):
    """Packet N, from 0, holds the results 1000 N + 1000 and the next."""
    ring = Ring(cpu, uuid=uuid)
    ring.sequence = first - 1
    return machine.ring(ring, [ring.numbered(1000 * n + 1000, 1000 * n + 1001)
                               for n in range(packets)], first=first, **state)


def results(rubato, trace="out"):
    return [event["fields"]["ret"] for event in rubato.events(trace) if "ret" in event["fields"]]


def of_packets(numbers):
    return [1000 * n + 1000 + i for n in numbers for i in (0, 1)]


def counts(rubato):
    return [(cpu["events"], cpu["lost"], cpu["overwritten"]) for cpu in rubato.info("out")["cpus"]]


@pytest.mark.parametrize("packets, state, kept", [
    (0, dict(last="closed"), []),
    (1, {}, [0]),
    (3, dict(last="closed"), [0, 1, 2]),
    (3, dict(last="sealed"), [0, 1, 2]),
    (3, dict(uncommitted=b"\x43\0\0\0half"), [0, 1, 2]),
    (7, {}, [3, 4, 5, 6]),
    (7, dict(last="closed"), [3, 4, 5, 6]),
    (7, dict(last="closed", uncommitted=b"x"), [4, 5, 6]),
    (7, dict(first=2**18 - 4), [3, 4, 5, 6]),
], ids=["empty", "open", "closed", "sealed-unpublished", "mid-record", "lapped", "lapped-closed",
        "lapping", "positions-wrap"])
def test_gives_all_that_was_committed(crashed, recover, rubato, host, packets, state, kept):
    machine = crashed()
    machine.trace(numbered(machine, packets, **state))
    recover(machine)
    assert results(rubato) == of_packets(kept)
    assert counts(rubato) == [(2 * len(kept), 0, 2 * (packets - len(kept)))]
    assert host.run("babeltrace2 out").stdout.count("sys_exit_read") == 2 * len(kept)


@pytest.mark.parametrize("kind", dumps.Kernel.KINDS)
def test_every_kind_of_machine(crashed, recover, rubato, kind):
    machine = crashed(kind, 64)
    machine.trace(numbered(machine, 2), numbered(machine, 1, cpu=1))
    recover(machine.dump("lzo"))
    assert sorted(results(rubato)) == sorted(of_packets([0, 0, 1]))


def test_open_packet_runs_forward_from_its_last_anchor(crashed, recover, rubato):
    machine, ring = crashed(), Ring()
    anchor = record(5000, 1, struct.pack("<QQIII", 5400, 5400, 0, 0, 0), wide=True)
    machine.trace(machine.ring(ring, [ring.packet(*running(1000), anchor, result(6000, 1),
                                                  result(9_005_000, 2))]))
    recover(machine)
    near, far = rubato.events("out")
    assert (near["time"], far["time"]) == (6400, 9_005_400)
    # Nothing shows how the clock was slewed after the anchor.
    assert near["error_ns"] < 200 and 900_000 < far["error_ns"] < 1_000_000


def test_discarding_ring_keeps_released_packets_and_tells_its_losses(crashed, recover, rubato):
    machine, ring = crashed(), Ring()
    packets = [ring.numbered(1000 * n + 1000, 1000 * n + 1001) for n in range(5)]
    ring.lost = 9
    machine.trace(machine.ring(ring, packets, "closed", overwrites=False), mode="discard")
    assert "9 lost; 2 earlier ones went to its own output" in recover(machine).stderr
    assert results(rubato) == of_packets([1, 2, 3, 4])
    assert counts(rubato) == [(8, 9, 0)]


@pytest.mark.parametrize("write", [dumps.elf, dumps.kdump], ids=["elf", "kdump"])
def test_page_of_zeros_that_was_left_out_reads_as_zeros(crashed, recover, rubato, write):
    machine, ring = crashed(), Ring()
    blob = {"id": 100, "name": "test:blob", "fields": [["bytes", "u8[9000]"]]}
    packet = ring.packet(*running(1), record(2, 100, b"\1" + bytes(8998) + b"\2"), result(3, 3))
    machine.trace(machine.ring(ring, [packet]), classes=[*machine.schema["classes"], blob])
    pages = {machine.RAM + at: bytes(machine.ram[at:at + dumps.PAGE])
             for at in range(0, len(machine.ram), dumps.PAGE)}
    recover(write({at: page for at, page in pages.items() if any(page)}, info=machine.info))
    assert [event["fields"] for event in rubato.events("out")] == [
        {"bytes": [1, *bytes(8998), 2]}, {"ret": 3}]


def test_several_traces_get_a_safe_name_each(crashed, recover, rubato, host):
    machine = crashed()
    for uuid, name in enumerate(["flight", "", "", "../up\n"], 1):
        machine.trace(numbered(machine, uuid, uuid=uuid), name=name, uuid=uuid)
    recover(machine)
    assert {path.name: len(results(rubato, path)) for path in (host.dir / "out").iterdir()} == {
        "flight": 2, "record": 4, "record-2": 6, "_._up_": 8}
    assert "flight record record-2" in recover(machine, "--name", "fight", check=False).stderr
    rubato("recover", "vmcore", "--name", "record-2", "-o", "one")
    assert len(results(rubato, "one")) == 6


def test_existing_trace_is_replaced_only_by_force(crashed, recover):
    machine = crashed()
    machine.trace(numbered(machine, 1))
    recover(machine)
    assert "--force" in recover(machine, check=False).stderr
    recover(machine, "--force")


def test_trace_of_an_earlier_boot_is_left_out(crashed, recover, rubato, host):
    machine = crashed()
    machine.trace(numbered(machine, 1), name="old", mapped=False)
    refused = recover(machine, check=False)
    assert refused.status == 1 and "--earlier-boots" in refused.stderr
    machine.trace(numbered(machine, 2, uuid=2), name="new", uuid=2)
    recover(machine)
    assert results(rubato) == of_packets([0, 1])
    rubato("recover", "vmcore", "--earlier-boots", "-o", "all")
    assert sorted(path.name for path in (host.dir / "all").iterdir()) == ["new", "old"]


def test_without_page_tables_memory_is_searched_and_copies_are_ignored(crashed, recover, rubato):
    machine = crashed()
    root = machine.trace(numbered(machine, 2)) - machine.RAM
    machine.write(machine.allocate(), machine.ram[root:root + 72])
    recover(dumps.elf({machine.RAM: bytes(machine.ram)}))
    assert results(rubato) == of_packets([0, 1])


@pytest.mark.parametrize("offset", [0, 72], ids=["header", "records"])
def test_damaged_packet_costs_only_itself(crashed, recover, rubato, offset):
    machine = crashed()
    machine.trace(numbered(machine, 4))
    machine.ram[machine.ram.index(struct.pack("<QQQ", 2000, 2000, 2000)) + offset] ^= 8
    outcome = recover(machine, check=False)
    assert outcome.status == 1 and "lacks 1 packets" in outcome.stderr
    assert results(rubato) == of_packets([0, 2, 3])
    assert counts(rubato) == [(6, 2, 0)]


def test_truncated_dump_gives_the_trace_that_it_still_holds(crashed, recover, rubato):
    machine = crashed()
    machine.trace(numbered(machine, 2))
    outcome = recover(machine.dump("elf")[:-dumps.PAGE], check=False)
    assert outcome.status == 1 and "truncated" in outcome.stderr
    assert results(rubato) == of_packets([0, 1])


@pytest.mark.parametrize("case, words", [
    ("none", "holds no Rubato trace"), ("truncated", "is truncated"), ("newer", "newer Rubato"),
    ("checksum", "can be recovered"), ("lying-area", "schema is damaged"),
    ("machine", "unsupported machine"), ("text", "not a crash dump")])
def test_nothing_to_recover_names_the_cause(crashed, recover, host, case, words):
    machine = crashed()
    if case != "none":
        root = machine.trace(numbered(machine, 1), version=1 + (case == "newer")) - machine.RAM
        machine.ram[root + 40] ^= case == "checksum"
    if case == "lying-area":
        schema, = struct.unpack_from("<Q", machine.ram, root + 64)
        machine.write(schema * machine.page + 8, struct.pack("<Q", 1 << 60))
    image = {"truncated": machine.dump("elf")[:30000], "text": b"Kernel panic\n",
             "machine": dumps.elf({0: b"x"}, "ppc64le")}.get(case, machine)
    outcome = recover(image, check=False)
    assert outcome.status == 1 and words in outcome.stderr
    assert not (host.dir / "out").exists()


def test_an_image_of_reserved_ram(host, rubato):
    """unit/survivor.c damages it in every way. This reads what the command makes of that."""
    def numbers(trace):
        return {(event["cpu"], event["time"], event["fields"]["value"])
                for event in rubato.events(trace) if event["event"] == "rubato:value"}

    image = bytearray((ROOT / "tests/samples/reserved-1").read_bytes())
    (host.dir / "intact").write_bytes(image)
    said = rubato("recover", "intact", "-o", "whole").stderr
    assert "1,510 events from before a reset (the last 250 had no checksum yet)" in said

    # The first copy of the manifest is gone, and one event has a bit flipped.
    image[:4096] = bytes(4096)
    image[image.index(struct.pack("<Q", 38900) + b"number")] ^= 4
    (host.dir / "decayed").write_bytes(image)
    outcome = rubato("recover", "decayed", "-o", "part", check=False)
    assert outcome.status == 1 and "the memory was damaged" in outcome.stderr
    whole, part = rubato.info("whole"), rubato.info("part")
    assert 1000 < len(numbers("part")) < 1510 - 250 and numbers("part") < numbers("whole")
    assert sum(whole[key] - part[key] for key in ("events", "lost", "overwritten")) == 0
