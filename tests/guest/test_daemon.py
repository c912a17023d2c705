# SPDX-License-Identifier: MIT
"""The control commands, and what signals and reloads do to running traces."""
import pytest

pytestmark = pytest.mark.machine(kernel="6.1")


def marks(rubato, trace):
    return [event["fields"]["text"] for event in rubato.events(trace, "-e", "mark")]


@pytest.mark.machine()
def test_a_snapshot_neither_stops_nor_empties(daemon, guest, rubato):
    stored = guest.run("""
        rubato start flight --mode overwrite -o out
        rubato mark one
        rubato snapshot flight -o fetched >&2
        rubato mark two
        rubato snapshot FLIGHT
        rubato mark three
        rubato status >&2
        rubato stop flight""")
    assert marks(rubato, "fetched") == ["one"]
    assert marks(rubato, stored.stdout.strip()) == ["one", "two"]
    assert marks(rubato, max((guest.dir / "out").iterdir())) == ["one", "two", "three"]
    assert daemon.status()["traces"] == []
