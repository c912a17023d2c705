# SPDX-License-Identifier: MIT
"""Headless Chromium, driven by its DevTools protocol through a pair of pipes."""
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
         "--disable-sync", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}
CONTROL, SHIFT = 2, 8


class Browser:
    """One tab. `complaints` has its errors and dialogs, and `requests` what it asked for."""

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
            self.complaints.append(params)
        if method == "Page.javascriptDialogOpening":
            raise HarnessError(f"the page opened a dialog: {params}")

    def call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self._note(**message)
        if "error" in message:
            raise HarnessError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise HarnessError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def settle(self):
        """Waits until what has been asked for is drawn."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path, dark=False, width=1400, height=900, scale=1):
        """Returns the milliseconds until Rubato's page was drawn."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.evaluate("performance.clearMarks()")
        self.complaints, self.requests = [], []
        self.call("Page.navigate", url=path.resolve().as_uri())
        deadline = time.monotonic() + TIMEOUT
        while not (drawn := self.evaluate("performance.getEntriesByName('drawn')[0]?.startTime")):
            if self.complaints or time.monotonic() > deadline:
                raise HarnessError(f"{path} was not drawn: {self.complaints}")
            time.sleep(0.02)
        self.settle()
        return drawn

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

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)
        self.settle()

    def drag(self, start, end, **more):
        self.mouse("Pressed", *start, button="left", buttons=1, clickCount=1, **more)
        self.mouse("Moved", *end, button="left", buttons=1, **more)
        self.mouse("Released", *end, button="left", clickCount=1, **more)

    def click(self, selector):
        x, y, width, height = self.box(selector)
        self.drag(*[(x + width / 2, y + height / 2)] * 2)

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
