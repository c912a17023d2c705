# SPDX-License-Identifier: MIT
"""The page in a real Chromium, by pointer and by keys. Any error or request fails a test."""
import re

import pytest

from harness.browser import CONTROL, Browser
from host import scene, waits

SHOWN_COMM = '</script>"\\n\\x1b;\ufffd'
SHOWN_TEXT = ('=1+1 </script><img src=x onerror=alert(1)><!--<script> "q" \'a\'\\n\\x1b[31m'
              '\ufffd\ufffd')
NAMES_WIDTH = 164


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def show(chromium, host, rubato):
    path = host.dir / "page.html"

    def open_page(*arguments, **options):
        rubato("report", *arguments, "--format", "html", "-o", path)
        chromium.open(path, **options)
        return chromium
    yield open_page
    chromium.settle()
    assert (chromium.complaints, chromium.requests) == ([], [path.resolve().as_uri()])


def shown(page):
    """The timeline's stretch, in milliseconds of the scene."""
    [text] = page.texts("#range")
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
        return wanted.every((value, at) => Math.abs(value - data[at]) < 16);
    }})()""")


@pytest.mark.parametrize("dark", [False, True], ids=["light", "dark"])
def test_a_click_on_a_finding_goes_to_its_moment(show, host, rubato, dark):
    page = show(scene.write(host), dark=dark)
    findings = rubato("report", host.dir / "scene", "--format", "json").json()["findings"]
    assert page.texts(".story")[0] == findings[0]["text"]
    assert shown(page) == [0, 100]
    page.click(".finding button")
    assert shown(page) == [0, 80]
    assert page.texts(".command") == [findings[0]["command"]]

    victim = place(page, "#lanes canvas", 0.7, 32)
    assert has_colour(page, victim, "runnable")
    page.drag(victim, victim)
    assert page.texts("#detail") == ["Waiting for a CPU, woken by IRQ 30 sound "
                                     "40 ms from 10.020000000 · player (100)"]

    def background():
        return page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (background() < 128) == dark
    page.click("#theme")
    assert (background() < 128) != dark
    assert has_colour(page, victim, "runnable")


def test_the_pointer_zooms_and_pans(show, host):
    page = show(scene.write(host))
    page.drag(place(page, "#axis", 0.2, 10), place(page, "#axis", 0.6, 10))
    assert shown(page) == [20, 60]
    page.drag(place(page, "#lanes canvas", 0.5, 60), place(page, "#lanes canvas", 0.25, 60))
    assert shown(page) == [30, 70]
    page.click("#zoom-in")
    assert shown(page) == [40, 60]
    page.mouse("Wheel", *place(page, "#lanes canvas", 0, 60), deltaX=0, deltaY=-50,
               modifiers=CONTROL)
    page.settle()
    assert shown(page) == [40, 52.13]
    page.click("#zoom-all")
    assert shown(page) == [0, 100]
    page.drag(*[place(page, "#overview", 0.4, 10)] * 2)
    assert (page.texts(".chosen .rank"), shown(page)) == (["1"], [0, 80])


def test_a_change_since_a_baseline_has_no_length(show, host):
    host.call("make_trace", "old", "1000")
    page = show(scene.write(host), "--baseline", "old")
    page.click("#zoom-in")
    page.click(".finding button")
    assert (page.texts(".chosen .cause"), page.texts(".headline b")) == (["change"], [])
    assert shown(page) == [0, 100]


def test_keys_reach_everything(show, host):
    page = show(scene.write(host))

    def tab_to(selector):
        for _ in range(30):
            page.press("Tab")
            if page.evaluate(f"document.activeElement.matches('{selector}')"):
                return
        pytest.fail(f"Tab does not reach {selector}")
    tab_to(".finding button")
    page.press("Enter")
    tab_to("#lanes")
    page.press("+", "+", "ArrowRight")
    assert shown(page) == [34, 54]
    page.press("0", "ArrowDown", ".", ".", ".", ",")
    assert page.texts("#detail b") == ["Waiting for a CPU, woken by IRQ 30 sound"]
    page.press("ArrowDown", ".", "Enter")
    assert (page.texts("#detail b"), shown(page)) == (["read"], [1.5, 3.5])
    page.press("Escape", "Escape")
    assert page.texts(".chosen") == []
    tab_to("[role=tab]")
    page.press("ArrowRight")
    assert page.texts("[aria-selected=true]") == ["wakeup"]


def test_tables_sort_filter_and_lead_to_the_timeline(show, host):
    page = show(scene.write(host))
    page.click("th.text button")
    names = page.texts(".table:first-child td.text:nth-child(1 of .text)")
    assert {"hog", "player", "decoder"} <= set(names) and names == sorted(names)
    page.click("#row-filter")
    page.press(*"play")
    assert page.texts(".table:first-child td.text:nth-child(1 of .text)") == ["player"]
    page.click("#tab-wakeup")
    page.click("td.time button")
    assert shown(page) == [10, 30]
    page.click("#tab-profile")
    assert "--profile" in page.texts("#view")[0] and "--profile" in page.texts("#flame-none")[0]


def test_hostile_text_stays_text(show, host):
    name = "<b>'&amp;\n"
    scene.write(host, name)
    page = show(name)
    assert page.texts("#title") == ["<b>'&amp;\\n"]
    assert SHOWN_COMM in page.texts("td")
    for tab in page.texts("[role=tab]"):
        page.click(f"#tab-{tab}")
    page.click("#tab-marks")
    assert SHOWN_TEXT in page.texts("td")

    page.click("#task-filter")
    page.press(*"</scr")
    page.evaluate("document.querySelector('#lanes').focus()")
    page.press("ArrowDown")
    assert page.texts("#detail b") == [f"{SHOWN_COMM} (400)"]
    page.press("ArrowDown", ".")
    assert page.texts("#detail b") == [f"openat {SHOWN_TEXT} → ENOENT"]
    page.press("ArrowDown", ".", ".")
    assert page.texts("#detail b") == [SHOWN_TEXT]
    assert page.evaluate("document.querySelectorAll('img, h1 *, body script').length") == 1


def test_the_flame_graph_zooms_and_searches(show, host):
    page = show(scene.write_profile(host))
    left, top, width, _ = page.box("#flames canvas")
    work = left + width / 2, top + 3.5 * 18
    page.drag(work, work)
    assert page.texts("#flame-detail") == ["work 9 samples, 82% of all; 6 in itself · user space"]
    page.press("ArrowDown")
    assert page.texts("#flame-detail b") == ["tick"]
    page.press("Escape", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.texts("#flame-detail b") == [SHOWN_COMM.replace("\\n", "")]
    page.click("#flame-filter")
    page.press(*"TICK")
    assert page.texts("#flame-total") == ["11 samples; 3 match (27%)"]
    page.click("#flame-flip")
    page.evaluate("document.querySelector('#flames').focus()")
    page.press("ArrowDown", "ArrowRight", "ArrowDown")
    assert page.texts("#flame-detail") == ["work 3 samples, 27% of all · user space"]


def test_the_flame_graph_switches_between_profiles(show, host):
    page = show(waits.lock_and_naps(host, True, samples=True).write(3000))
    assert page.texts("#flame-profiles button") == ["CPU", "Off-CPU", "Wall clock"]
    assert page.texts("#flame-total") == ["3 samples"]
    page.click("#flame-filter")
    page.press(*"lock")
    page.click("#flame-profiles button:nth-child(2)")
    assert page.texts("#flame-total") == ["2.85 s; 2.7 s match (95%)"]
    page.click("#flame-profiles button:nth-child(3)")
    assert page.texts("#flame-profiles [aria-pressed=true]") == ["Wall clock"]
    assert page.texts("#flame-total") == ["3 s; 2.7 s match (90%)"]


def test_an_empty_trace_on_a_narrow_screen(show, host):
    host.call("make_trace", "empty", "0")
    page = show("empty", width=400, height=700)
    page.evaluate("document.querySelector('#lanes').focus()")
    page.press(".", "ArrowDown", ",", "Enter", "+", "-")
    assert page.texts(".finding") == [] != page.texts(".verdict")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
