# SPDX-License-Identifier: MIT
"""What tests do to Rubato's page in a browser; and headless Chromium, by its DevTools protocol."""
import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
import time

from . import HarnessError

TIMEOUT = 120
FLAGS = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic",
         "--no-first-run", "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
CONTROL, SHIFT = 2, 8
SETTLE = """(async () => {
    for (let calm = 0; calm < 2; calm = document.querySelector("[aria-busy=true]") ? 0 : calm + 1)
        await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
})()"""


class Tab:
    """One tab. `complaints` has its errors and dialogs."""

    def settle(self):
        """Waits until what has been asked for is drawn."""
        self.evaluate(SETTLE)

    def wait_for(self, expression):
        deadline = time.monotonic() + TIMEOUT
        while not (value := self.evaluate(expression)):
            if self.complaints or time.monotonic() > deadline:
                raise HarnessError(f"{expression} did not come true: {self.complaints}")
            time.sleep(0.02)
        return value

    def open(self, place, whole=True, **looks):
        """Loads a path or an address afresh. Returns the milliseconds until its first picture."""
        self.load("about:blank", **looks)
        self.wait_for("location.href === 'about:blank'")
        self.load(place if isinstance(place, str) else place.resolve().as_uri(), **looks)
        drawn = self.wait_for("performance.getEntriesByName('drawn')[0]?.startTime")
        if whole:
            self.wait_for("!document.querySelector('progress').offsetParent")
            self.settle()
        return drawn

    def address(self):
        """The page writes it after a timer of 200 ms, which fires before this one."""
        return self.evaluate("new Promise(done => setTimeout(() => done(location.href), 210))")

    def back(self):
        self.address()
        self.evaluate("""new Promise(done => {
            addEventListener("popstate", () => done(true), {once: true});
            history.back();
        })""")
        self.settle()

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.evaluate(f"""[...document.querySelectorAll({json.dumps(selector)})]
            .filter(node => node.checkVisibility()).map(node => node.textContent)""")

    def box(self, selector):
        """Scrolls it into view, and returns its x, y, width and height."""
        return self.evaluate(f"""(node => {{
            node.scrollIntoView({{block: "nearest"}});
            const {{x, y, width, height}} = node.getBoundingClientRect();
            return [x, y, width, height];
        }})(document.querySelector({json.dumps(selector)}))""")

    def middle(self, selector):
        x, y, width, height = self.box(selector)
        return x + width / 2, y + height / 2

    def click(self, selector):
        self.drag(*[self.middle(selector)] * 2)

    def tap(self, selector):
        self.touch([self.middle(selector)] * 2)


class Browser(Tab):
    """Chromium, through a pair of pipes. `requests` has what the page has asked for."""

    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise HarnessError("chromium is missing: tests/packages lists what to install")
        self._profile = tempfile.TemporaryDirectory(prefix="rubato-", ignore_cleanup_errors=True)
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "-", program, *FLAGS,
             f"--user-data-dir={self._profile.name}",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._pending, self._sent, self._session = b"", 0, {}
        self.complaints, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network", "Performance":
            self.call(f"{domain}.enable")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.communicate()
        self._profile.cleanup()

    def _receive(self):
        while b"\0" not in self._pending:
            ready = select.select([self._process.stdout], [], [], TIMEOUT)[0]
            if not (data := ready and self._process.stdout.read(1 << 20)):
                raise HarnessError("Chromium does not answer")
            self._pending += data
        message, self._pending = self._pending.split(b"\0", 1)
        return json.loads(message)

    def _note(self, method, params, **_):
        if method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            thrown = params.get("exceptionDetails", {}).get("exception", {})
            self.complaints.append(thrown.get("description", params))
        if method == "Page.javascriptDialogOpening":
            raise HarnessError(f"the page opened a dialog: {params}")

    def _send(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")

    def _result(self):
        while "id" not in (message := self._receive()):
            self._note(**message)
        if "error" in message:
            raise HarnessError(f"Chromium refuses: {message['error']}")
        return message["result"]

    def call(self, method, **params):
        self._send(method, **params)
        return self._result()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise HarnessError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def load(self, url, dark=False, width=1400, height=900, scale=1, touch=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setTouchEmulationEnabled", enabled=touch, maxTouchPoints=5)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.complaints, self.requests = [], []
        self.call("Page.navigate", url=url)

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def drag(self, start, end, shift=False):
        held = {"button": "left", "modifiers": SHIFT * shift}
        self.mouse("Pressed", *start, buttons=1, clickCount=1, **held)
        self.mouse("Moved", *end, buttons=1, **held)
        self.mouse("Released", *end, clickCount=1, **held)
        self.settle()

    def zoom_by_wheel(self, point, delta):
        self.mouse("Wheel", *point, deltaX=0, deltaY=delta, modifiers=CONTROL)
        self.settle()

    def touch(self, *strokes):
        """Each finger goes from one point to another, and rests there so that it flings nothing.

        The steps are sent at once, or a busy host would make a long press of a tap.
        """
        now, rest = time.time(), 0.1
        for step, kind in enumerate(("Start", "Move", "End")):
            self._send("Input.dispatchTouchEvent", type=f"touch{kind}", touchPoints=[
                {"id": finger, "x": x, "y": y} for finger, stroke in enumerate(strokes)
                for x, y in stroke[step:step + 1]], timestamp=now + step * rest)
        for _ in range(3):
            self._result()
        self.settle()

    def press(self, *keys):
        for key in keys:
            typed = "\r" if key == "Enter" else key
            text = {"text": typed} if len(typed) == 1 else {}
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0), **text)
            self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
