# SPDX-License-Identifier: MIT
"""Headless Firefox, driven by its Marionette protocol. It looks up no name, so it stays at home."""
import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import HarnessError
from .browser import TIMEOUT, Tab

PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
    "network.trr.mode": 5, "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False, "dom.w3c_touch_events.enabled": 1,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009",
        "Escape": "\ue00c", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
        "ArrowDown": "\ue015"}
WATCH = """for (const kind of ["error", "unhandledrejection"])
    addEventListener(kind, event =>
        (window.faults ||= []).push(`${event.message || event.reason}`))"""


def stroke_actions(name, kind, start, end):
    def move(point):
        return {"type": "pointerMove", "x": round(point[0]), "y": round(point[1]), "duration": 0}
    return {"type": "pointer", "id": name, "parameters": {"pointerType": kind}, "actions": [
        move(start), {"type": "pointerDown", "button": 0}, move(end),
        {"type": "pointerUp", "button": 0}]}


class Firefox(Tab):
    def __init__(self):
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        if not program:
            raise HarnessError("firefox-esr is missing: tests/packages lists what to install")
        self._profile = tempfile.TemporaryDirectory(prefix="rubato-", ignore_cleanup_errors=True)
        folder = Path(self._profile.name)
        (folder / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", folder],
            env={**os.environ, "HOME": str(folder)}, stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self._connect(folder / "MarionetteActivePort")
        except BaseException:
            self.__exit__()
            raise

    def _connect(self, note):
        deadline = time.monotonic() + TIMEOUT
        while not note.exists() or not note.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise HarnessError("Firefox does not start")
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(note.read_text())), TIMEOUT) as connection:
            self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.wait()
        self._profile.cleanup()

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            if not byte:
                raise HarnessError("Firefox does not answer")
            length += byte
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        request = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(request), request))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise HarnessError(f"{command} {parameters}: {error['message']}")
        return result

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    @property
    def complaints(self):
        return self.evaluate("window.faults || []")

    def load(self, url, width=1400, height=900):
        self.call("SetWindowRect", width=width, height=height)
        self.call("Navigate", url=url)
        self.call("ExecuteScript", script=WATCH, args=[])

    def _act(self, *sources, holding=None):
        if holding:
            self._key_actions({"type": "keyDown", "value": KEYS[holding]})
        self.call("PerformActions", actions=sources)
        self.call("ReleaseActions")
        self.settle()

    def _key_actions(self, *actions):
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def drag(self, start, end, shift=False):
        self._act(stroke_actions("mouse", "mouse", start, end), holding=shift and "Shift")

    def zoom_by_wheel(self, point, delta):
        self._act({"type": "wheel", "id": "wheel", "actions": [
            {"type": "scroll", "x": round(point[0]), "y": round(point[1]), "deltaX": 0,
             "deltaY": delta}]}, holding="Control")

    def touch(self, *strokes):
        self._act(*(stroke_actions(f"finger{finger}", "touch", *stroke)
                    for finger, stroke in enumerate(strokes)))

    def press(self, *keys):
        for key in keys:
            self._key_actions(*({"type": kind, "value": KEYS.get(key, key)}
                                for kind in ("keyDown", "keyUp")))
            self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("TakeScreenshot", full=False)["value"]))
