# SPDX-License-Identifier: MIT
"""The page in real browsers, by mouse, keys and touch. An error or a stray request fails a test.

By default each test runs in Chromium on a file, and those marked `both_ways` on a server too. The
other combinations are slow.
"""
import contextlib
import re

import pytest

from harness.browser import Browser
from harness.firefox import Firefox
from harness.viewer import Viewer
from host import growing, scene, story, waits
from host.scene import HOG, PLAYER

SHOWN_COMM = '</script>"\\n\\x1b;\ufffd'
SHOWN_TEXT = ('=1+1 </script><img src=x onerror=alert(1)><!--<script> "q" \'a\'\\n\\x1b[31m'
              '\ufffd\ufffd')
NAMES_WIDTH = 200
WAIT = "Waiting for a CPU, woken by IRQ 30 sound"

SLOW = pytest.mark.slow
both_ways = pytest.mark.parametrize("served", [False, True], ids=["file", "served"])
either_way = pytest.mark.parametrize("served", [False, pytest.param(True, marks=SLOW)],
                                     ids=["file", "served"])


@pytest.fixture(scope="module", params=[Browser, pytest.param(Firefox, marks=SLOW)],
                ids=["chromium", "firefox"])
def browser(request):
    with request.param() as started:
        yield started


@pytest.fixture
def served():
    return False


@pytest.fixture
def show(browser, served, host, rubato):
    path = host.dir / "page.html"

    def open_page(*arguments, **looks):
        if served:
            place = servers.enter_context(Viewer(host, *arguments)).address
        else:
            rubato("report", *arguments, "--format", "html", "-o", path)
            place = path.resolve().as_uri()
        browser.open(place, **looks)
        places.append(place)
        return browser
    with contextlib.ExitStack() as servers:
        places = []
        yield open_page
        browser.settle()
        browser.evaluate("localStorage.clear()")
        assert browser.complaints == []
        assert all(url.startswith(places[-1]) for url in getattr(browser, "requests", []))


def write_scene(host, name="scene"):
    """Its marks make no frame, so the first finding is the player's wait."""
    scene.write(host, name, stretch=b"step")
    return name


def shown(page, selector="#range"):
    """A stretch, in milliseconds of the scene."""
    [text] = page.texts(selector)
    return pytest.approx([float(time) * 1000 - 10000 for time in re.findall(r"1\d\.\d{3,}", text)],
                         abs=0.3)


def place(page, canvas, share, y):
    width = page.box("#lanes canvas")[2]  # the others are wider by its scroll bar
    left, top, _, _ = page.box(canvas)
    return left + NAMES_WIDTH + share * (width - NAMES_WIDTH), top + y


def has_colour(page, point, name):
    return page.evaluate(f"""(() => {{
        const canvas = document.elementFromPoint({point[0]}, {point[1]});
        const box = canvas.getBoundingClientRect(),
            pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--{name}");
        const wanted = pen.fillStyle.match(/\\w\\w/g).map(digits => parseInt(digits, 16));
        pen.drawImage(canvas, Math.round(box.x - {point[0]}), Math.round(box.y - {point[1]}));
        const {{data}} = pen.getImageData(0, 0, 1, 1);
        return wanted.every((value, at) => Math.abs(value - data[at]) < 24);
    }})()""")


def chosen(page):
    return page.texts("#detail-title b")[0]


def go(page, state):
    page.open(f"{page.address().partition('#')[0]}#{state}")


def search(page, box, text):
    page.click(box)
    page.press(*text)


@both_ways
def test_a_finding_leads_to_its_wait_as_print_has_it(show, host, rubato):
    page = show(write_scene(host))
    findings = rubato("report", "scene", "--format", "json").json()["findings"]
    assert page.texts(".story")[0] == findings[0]["text"]
    assert shown(page) == [0, 100]
    search(page, "#task-filter", "dec")
    page.click(".finding button")
    assert shown(page) == [0, 80]
    assert page.texts(".command") == [findings[0]["command"]]
    assert page.texts("#detail-title") == [f"{WAIT} player (100)"]
    assert has_colour(page, place(page, "#lanes canvas", 0.7, 30), "runnable")

    ends = [("scene", "--since", time, "--until", time) for time in ("10.02", "10.06")]
    error = sum(rubato.events(*end)[0]["error_ns"] for end in ends)
    facts = ["10.020000000", "10.060000000", f"40,000,000 ns ± {error:,} ns"]
    assert page.texts("#facts dd") == facts
    assert page.texts("#evidence pre") == [
        rubato("print", *end).stdout.split(None, 1)[1].rstrip("\n") for end in ends]
    page.press("m", "+")
    assert page.texts("#measure span") == ["{} to {}: {}".format(*facts)]
    assert shown(page) == [20, 60]
    page.press("g")
    assert page.texts("#detail-title") == ["IRQ 30 sound CPU 0"]


@either_way
def test_the_address_holds_the_state(show, host):
    def state():
        return [page.texts(selector) for selector in (
            "#range", ".chosen .rank", "#detail", "#measure", "[aria-selected=true]", "td",
            "[aria-sort]", "#theme")]
    page = show(write_scene(host))
    page.click("#theme")
    page.click(".finding button")
    page.press("m")
    earlier = state()
    page.click("#tab-wakeup")
    page.click("th.text button")
    search(page, "#row-filter", "p")
    later = state()
    assert later != earlier
    for _ in range(3):
        page.back()
    assert state() == earlier
    page.evaluate("history.go(3)")
    page.wait_for("location.hash.includes('rows.wakeup=p')")
    page.open(page.address())
    assert state() == later
    go(page, "view=9-x&range=3-2&row=nobody&slice=tasks@1-2&tab=none&sort.cpu=no&finding=0&of=q")
    assert (shown(page), page.texts("#measure")) == ([0, 100], [])


def test_light_and_dark(show, host):
    page = show(write_scene(host))
    page.click(".finding button")
    for dark in False, True:
        assert has_colour(page, place(page, "#lanes canvas", 0.7, 30), "runnable")
        assert dark == page.evaluate(
            "parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128")
        page.click("#theme")


@either_way
def test_the_mouse_zooms_pans_and_measures(show, host):
    page = show(write_scene(host))
    page.drag(place(page, "#axis", 0.2, 10), place(page, "#axis", 0.6, 10))
    assert (shown(page, "#measure span"), shown(page)) == ([20, 60], [18, 62])
    page.drag(place(page, "#lanes canvas", 0.5, 60), place(page, "#lanes canvas", 0.25, 60))
    assert shown(page) == [29, 73]
    page.click("#zoom-in")
    assert shown(page) == [40, 62]
    page.zoom_by_wheel(place(page, "#lanes canvas", 0, 60), -50)
    page.wait_for("document.querySelector('#range').textContent.startsWith('13.')")
    assert shown(page) == [40, 53.34]
    page.click("#zoom-all")
    assert shown(page) == [0, 100]
    page.drag(*[place(page, "#overview", 0.4, 10)] * 2)
    assert (page.texts(".chosen .rank"), shown(page)) == (["1"], [0, 80])
    page.drag(place(page, "#lanes canvas", 0.127, 30), place(page, "#lanes canvas", 0.873, 30),
              shift=True)
    assert page.texts("#measure span")[0].startswith("10.010000000 to 10.070000000: 60,000,000 ns")


@either_way
def test_fingers_pinch_pan_and_tap(show, host):
    def at(share, y=100):
        return place(page, "#lanes canvas", share, y)
    page = show(write_scene(host), width=1280, height=800)
    page.touch((at(0.4), at(0.3)), (at(0.6), at(0.7)))
    assert shown(page) == [25, 75]
    page.touch((at(0.5), at(0.7)))
    assert shown(page) == [15, 65]
    page.tap(".finding button")
    page.touch([at(0.19, 30)] * 2)
    assert (chosen(page), shown(page)) == ("Asleep, woken by IRQ 30 sound", [0, 80])
    page.tap("#slice-measure")
    assert shown(page, "#measure span") == [10, 20]


def test_a_change_since_a_baseline_has_no_length(show, host):
    host.call("make_trace", "old", "1000")
    page = show(write_scene(host), "--baseline", "old")
    page.click("#zoom-in")
    page.click(".finding button")
    assert (page.texts(".chosen .cause"), page.texts(".headline b")) == (["change"], [])
    assert shown(page) == [0, 100]


@either_way
def test_keys_reach_everything(show, host):
    page = show(write_scene(host))
    page.press("n")
    assert chosen(page) == WAIT
    page.press("+", "+", "ArrowRight")
    assert shown(page) == [34, 54]
    page.press(",", "[", ".", ".", "]")
    assert (chosen(page), shown(page, "#measure span")) == ("Running on CPU 0", [10, 70])
    page.press("ArrowDown", ",", "Enter")
    assert (chosen(page), shown(page)) == ("read", [1.5, 3.5])
    page.press("Escape", "Escape", "Escape")
    assert page.texts(".chosen, #measure") == []
    page.press("Tab", "ArrowRight")
    assert page.texts("[aria-selected=true]") == ["wakeup"]


@either_way
def test_tables_sort_filter_and_lead_to_the_timeline(show, host):
    names = ".table:first-child td.text:nth-child(1 of .text)"
    page = show(write_scene(host), "--top", "1")
    page.click("th.text button")
    assert {"hog", "player", "decoder"} <= set(page.texts(names))
    assert page.texts(names) == sorted(page.texts(names))
    search(page, "#row-filter", "er")
    assert page.texts(names) == ["decoder", "player"]
    page.click("#tab-syscalls")
    assert page.evaluate("document.querySelector('#row-filter').value") == ""
    page.click("td.time button")
    assert (chosen(page), shown(page)) == ("read", [1.5, 3.5])
    page.click("#tab-wakeup")
    page.click("td.time button")
    assert (chosen(page), shown(page)) == (WAIT, [0, 80])
    page.click("#tab-profile")
    assert "--profile" in page.texts("#view")[0] and "--profile" in page.texts("#flame-none")[0]


@either_way
def test_a_range_has_its_own_tables(show, host, served):
    page = show(write_scene(host))
    go(page, "range=10.005-10.015")
    search(page, "#row-filter", "hog")
    assert page.texts("#scope") == ["Only the range from 10.005000000 to 10.015000000."]
    assert page.evaluate("document.querySelector('.table:has(td.text) td.length').title") == \
        "5,000,000 ns"
    page.click("#tab-wakeup")
    assert page.texts("#scope")[0].startswith("Only" if served else "This is the whole trace")


@SLOW
def test_a_table_that_is_cut_says_so(show, host):
    host.call("make_trace", "many", "7000", "1", "65536", "1", "short")
    page = show("many", "--view", "cpu")
    assert "cannot sort or search the rest" in page.texts(".cut")[0]


def test_a_task_is_found_by_any_of_its_names(show, host):
    tale = story.Story(host, HOG)
    tale.switch(10, 0, PLAYER, story.RUNNABLE)
    tale.rename(20, 0, PLAYER, b"tool")
    tale.switch(30, 0, HOG)
    page = show(tale.write(40))
    page.press("/", *"play", "Enter", "ArrowDown")
    assert chosen(page) == "player → tool (100)"


def test_hostile_text_stays_text(show, host):
    name = "<b>'&amp;\n"
    write_scene(host, name)
    page = show(name)
    assert page.texts("#title") == ["<b>'&amp;\\n"]
    assert SHOWN_COMM in page.texts("td")
    page.evaluate("document.querySelectorAll('[role=tab]').forEach(tab => tab.click())")
    page.click("#tab-marks")
    assert SHOWN_TEXT in page.texts("td")

    page.press("/", *"</s", "Enter", "ArrowDown")
    assert chosen(page) == f"{SHOWN_COMM} (400)"
    page.press("ArrowDown", ".")
    assert chosen(page) == f"openat {SHOWN_TEXT} → ENOENT"
    assert page.texts("#facts dd")[2].startswith("500,000 ns")
    page.press("ArrowDown", ".")
    assert chosen(page) == SHOWN_TEXT
    assert page.evaluate("document.querySelectorAll('img, h1 *, body script').length") == 1


@either_way
def test_a_wait_has_its_stacks_and_its_path(show, host):
    page = show(waits.lock_and_naps(host, True).write(3000))
    page.click(".finding button")
    assert page.texts("#evidence pre")[-2:] == [
        "schedule\nfutex_wait\npthread_mutex_lock\nload\nmain",
        "futex_wake\npthread_mutex_unlock\nsave\nmain"]
    assert [has_colour(page, place(page, "#lanes canvas", 0.5, y), "path") for y in (40, 60)] == [
        False, True]


def test_the_flame_graph_zooms_and_searches(show, host):
    page = show(scene.write_profile(host))
    left, top, width, _ = page.box("#flames canvas")
    work = left + width / 2, top + 3.5 * 18
    page.drag(work, work)
    page.open(page.address())
    assert page.texts("#flame-detail") == ["work 9 samples, 82% of all; 6 in itself · user space"]
    page.evaluate("document.querySelector('#flames').focus()")
    page.press("Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.texts("#flame-detail") == [
        SHOWN_COMM.replace("\\n", "") + " 1 sample, 9.1% of all; 1 in itself · user space"]
    search(page, "#flame-filter", "TICK")
    assert page.texts("#flame-total") == ["11 samples; 3 found (27%)"]
    page.click("#flame-flip")
    page.evaluate("document.querySelector('#flames').focus()")
    page.press("ArrowDown", "ArrowRight", "ArrowDown")
    assert page.texts("#flame-detail") == ["work 3 samples, 27% of all · user space"]


def test_the_flame_graph_keeps_to_one_process(show, host):
    tale = waits.StackStory(host, PLAYER, HOG)
    tale.rename(0.5, 1, HOG, b"player")
    for ms in range(1, 6):
        tale.sample(ms, ms % 2, "main draw" if ms % 2 else "main mix")
    page = show(tale.write(10))
    left, top, width, _ = page.box("#flames canvas")
    page.drag(*[(left + width * 0.9, top + 1.5 * 18)] * 2)
    assert page.texts("#flame-total") == ["2 samples"]
    page.click("#flame-flip")
    search(page, "#flame-filter", "mai")
    assert page.texts("#flame-total") == ["2 samples; 2 found (100%)"]
    assert page.evaluate("document.querySelector('#flame-of').selectedOptions[0].text") == \
        "player (100)"


@either_way
def test_the_flame_graph_has_each_profile_for_any_range(show, host):
    def totals():
        for at in 1, 2, 3:
            page.click(f"#flame-profiles button:nth-child({at})")
            yield from page.texts("#flame-total")
    page = show(waits.lock_and_naps(host, True, samples=True).write(3000))
    assert page.texts("#flame-profiles button") == ["CPU", "Off-CPU", "Wall clock"]
    go(page, "function=lock")
    assert list(totals()) == [
        "3 samples; 0 found (0.0%)", "2.85 s; 2.7 s found (95%)", "3 s; 2.7 s found (90%)"]
    go(page, "range=10.0015-10.1015&function=mix")
    assert list(totals()) == ["2 samples in the range; 1 found (50%)",
                              "91.5 ms in the range; 0 ns found (0.0%)",
                              "100 ms in the range; 4.25 ms found (4.3%)"]


@SLOW
@both_ways
def test_merged_slices_say_so(show, host, served):
    host.call("make_trace", "busy", "3000000")
    page = show("busy")
    page.press("/", *"1000", "Enter", "ArrowDown", "ArrowDown", ".")
    assert re.match(r"[\d,]+ calls, merged; the longest: ", chosen(page))
    assert page.texts("#facts dt") == ["Start", "End", "Together"]
    page.press("Enter")
    assert bool(page.texts("#merged")) != served
    page.press("ArrowUp", "ArrowDown", ".")
    assert ("merged" in chosen(page)) != served


@SLOW
@pytest.mark.parametrize("served", [True], ids=["served"])
def test_a_view_at_the_end_of_a_running_trace_stays_there(show, host):
    with growing.running(host) as daemon:
        page = show("log")
        assert page.texts("#progress") == ["Following the trace"]
        page.press("+", "d", "d", "d")
        assert shown(page) == [500, 1000]
        daemon.grow()
        page.wait_for("document.querySelector('#summary').textContent.includes('2 events')")
        assert shown(page) == [1500, 2000]
        daemon.stop()
        page.wait_for("document.querySelector('#progress').hidden")
        page.press("0", "ArrowDown", ".")
        assert chosen(page) == "tick"


def test_an_empty_trace_on_a_narrow_screen(show, host):
    host.call("make_trace", "empty", "0")
    page = show("empty", width=500, height=700)
    page.evaluate("document.querySelector('#lanes').focus()")
    page.press(".", "ArrowDown", ",", "Enter", "+", "-", "n", "g", "m")
    assert page.texts(".finding") == [] != page.texts(".verdict")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
