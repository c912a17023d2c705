# SPDX-License-Identifier: MIT
"""What `rubato view` answers, and to whom. test_page_browser.py drives its page."""
import re
import struct
from pathlib import Path

import pytest

from harness.native import await_true
from harness.viewer import Viewer
from host import growing, scene
from host.pages import Page, Sheet, unpack
from host.scene import MS

EVENTS = 120_000


@pytest.fixture
def viewer(host):
    scene.write(host)
    with Viewer(host, "scene") as started:
        yield started


def sheet_of(viewer, outline, keys, start, end, grain):
    origin = outline["origin"] * 10**9
    return Sheet(viewer.ask("slices", {"tracks": ",".join(keys), "from": start - origin,
                                       "to": end - origin, "grain": grain})["sheet"], origin)


def test_only_the_right_request_gets_anything(viewer):
    secret, port = viewer.url.path, viewer.url.port
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", viewer.address)
    for headers in {}, {"Host": f"localhost:{port}"}:
        status, body = viewer.request(secret, **headers)
        assert status == 200 and body.startswith(b"<!DOCTYPE") and b"player" not in body
    other = f"{secret[:-2]}{'1' if secret[-2] == '0' else '0'}/"
    for path in ("/", "/outline?stamp=0", other, f"{other}outline?stamp=0", secret[:-1],
                 f"{secret}page.html", f"{secret}../scene/metadata", f"{secret}outline/"):
        assert viewer.request(path) == (404, b""), path
    for name in (f"rebound.test:{port}", "127.0.0.1", f"127.0.0.1:{port + 1}", "",
                 f"localhost.test:{port}", f"localhost:{port}0"):
        assert viewer.request(secret, Host=name) == (404, b""), name
    for method in "POST", "PUT", "DELETE", "OPTIONS":
        assert viewer.request(secret, method) == (404, b""), method
    for query in ("slices", "slices?from=2&to=1&grain=0", "events?from=-1&to=1", "outline",
                  f"views?from=0&to={2**64}", f"slices?from=0&to=1&grain=0&tracks={'cpu0,' * 300}"):
        assert viewer.request(secret + query) == (400, b""), query


def test_it_listens_on_the_loopback_alone_and_has_a_new_secret_each_time(host, rubato, viewer):
    listening = [fields[1] for name in ("tcp", "tcp6") if Path(f"/proc/net/{name}").exists()
                 for fields in map(str.split, Path(f"/proc/net/{name}").read_text().splitlines())
                 if fields[3] == "0A" and fields[1].endswith(f":{viewer.url.port:04X}")]
    assert [struct.pack("=I", int(place[:-5], 16)) for place in listening] == [b"\x7f\0\0\1"]
    with Viewer(host, "scene") as second:
        assert second.url.path != viewer.url.path
    result = rubato("view", "scene", "--port", viewer.url.port, check=False)
    assert result.status == 1 and "in use" in result.stderr and not result.stdout
    assert rubato("view", "scene", "--port", 65536, check=False).status == 2
    assert rubato("view", "missing", check=False).status == 1


def test_it_has_what_the_file_has(host, rubato, viewer):
    rubato("report", "scene", "-o", "page.html")
    page, outline = Page(host.dir / "page.html"), viewer.outline()
    assert (outline["timeline"], outline["report"]) == (page.timeline, page.report)
    sheet = sheet_of(viewer, outline, page.lanes, scene.START, scene.END, 0)
    lanes = [(key, kind) for key, kinds in page.lanes.items() for kind in kinds
             if kind != "events"]  # an answer about 100 ms merges those within 6 us
    assert [sheet.slices(*lane) for lane in lanes] == [page.slices(*lane) for lane in lanes] != []


def test_a_range_has_the_tables_of_a_report_on_it(host, rubato, viewer):
    rubato("report", "scene", "--since", "10.015", "--until", "10.065", "-o", "page.html")
    assert viewer.ask("views", {"from": 15 * MS, "to": 65 * MS})["views"] == Page(
        host.dir / "page.html").report["views"] != viewer.outline()["report"]["views"]


def test_every_event_is_there_at_any_zoom(host, rubato):
    host.call("make_trace", "busy", str(EVENTS), "1")
    with Viewer(host, "busy") as viewer:
        outline = viewer.outline()
        origin = outline["origin"] * 10**9
        start, end = (origin + outline["timeline"][edge] for edge in ("start", "end"))
        coarse = sheet_of(viewer, outline, ["cpu0"], start, end, (end - start) // 1000).slices(
            "cpu0", "events")
        assert sum(each.count for each in coarse) == EVENTS and len(coarse) <= 2002

        since, until = coarse[500].start, coarse[500].start + 16_000
        window = ["--since", f"{since // 10**9}.{since % 10**9:09}",
                  "--until", f"{until // 10**9}.{until % 10**9:09}"]
        fine = sheet_of(viewer, outline, ["cpu0"], since, until, 0).slices("cpu0", "events")
        assert [(each.start, each.value, each.error) for each in fine] == [
            (event["time"], event["event"], event["error_ns"])
            for event in rubato.events("busy", *window)] != []

        events = viewer.ask("events", {"from": since - origin, "to": until - origin})["events"]
        numbers = list(unpack(events["excerpts"][0]["list"]))
        assert [events["lines"][line - 1] for line in numbers[4::6]] == [
            line.split(None, 1)[1] for line in rubato("print", "busy", *window).stdout.splitlines()]


def test_it_follows_a_trace_by_name_until_that_stops(host):
    def outline():
        return viewer.ask("outline", {"stamp": 0})
    with growing.running(host) as daemon, Viewer(host, "log") as viewer:
        assert (viewer.outline()["timeline"]["end"], outline()["follows"]) == (10**9, True)
        daemon.grow()
        await_true(lambda: outline()["timeline"]["end"] == 2 * 10**9, "the trace grew")
        daemon.stop()
        await_true(lambda: not outline()["follows"], "it stopped following")
        sheet = sheet_of(viewer, outline(), ["marks"], scene.START, 2 * scene.START, 0)
        assert [each.value for each in sheet.slices("marks", "marks")] == ["tick"] * 2


@pytest.mark.slow
def test_a_large_timeline_goes_to_a_file_or_says_why_not(host, rubato):
    host.call("make_trace", "busy", "3000000")
    (host.dir / "spill").mkdir()
    host.env["TMPDIR"] = str(host.dir / "spill")
    with Viewer(host, "busy") as viewer:
        outline = viewer.outline()
        keys, origin = [f"cpu{cpu}" for cpu in range(4)], outline["origin"] * 10**9
        sheet = sheet_of(viewer, outline, keys, origin, origin + 10**10, 10**6)
        assert sum(each.count for key in keys for each in sheet.slices(key, "events")) == 3000000
        assert list((host.dir / "spill").iterdir()) == []
    host.env["TMPDIR"] = "/nowhere"
    result = rubato("view", "busy", check=False)
    assert result.status == 1 and "/nowhere" in result.stderr and "TMPDIR" in result.stderr


@pytest.mark.slow
def test_of_very_many_tasks_the_rest_are_counted(host, rubato):
    host.call("make_trace", "many", "400000", "1", "65536", "1", "short")
    tids = {row["tid"] for row in rubato("count", "many", "--by", "tid", "--top", 10**6, "--format",
                                         "json").json()} - {0}
    with Viewer(host, "many") as viewer:
        timeline = viewer.outline()["timeline"]
    rows = [track for track in timeline["tracks"] if track["kind"] == "task"]
    assert 20000 <= len(rows) <= 20100 and len(tids) > 40000
    assert abs(len(rows) + timeline["tasksLeftOut"] - len(tids)) <= 1  # one may never have run
