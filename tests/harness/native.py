# SPDX-License-Identifier: MIT
"""The built programs, run on the host."""
import json
import os
import signal
import subprocess
import tempfile
import time

from . import HarnessError
from .process import Result, decode, run

SANITIZER_STATUS = 99


def environment(tree):
    """Puts the tree's programs on PATH, and keeps a sanitizer's status apart from a program's."""
    return {**os.environ, "PATH": f"{tree.bin}:{os.environ['PATH']}",
            "RUBATO_PLUGIN_PATH": tree.plugin_path,
            "RUBATO_RECORDER": "module",  # or a command could trace the host, through ftrace
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1"}


class Host:
    """Runs commands in a test's folder, with a build's programs on PATH."""

    def __init__(self, tree, folder):
        self.bin, self.dir = tree.bin, folder
        self.env = environment(tree)

    def call(self, *argv, check=True, timeout=120, **options):
        __tracebackhide__ = True
        options = {"cwd": self.dir, "env": self.env, **options}
        result = run(*argv, check=False, timeout=timeout, **options)
        if result.status == SANITIZER_STATUS and "Sanitizer" in result.stderr:
            raise HarnessError(f"{result.command}\n{result.stderr}")
        return result.check() if check else result

    def run(self, script, **options):
        """Like Guest.run."""
        __tracebackhide__ = True
        return self.call("bash", "-e", "-o", "pipefail", "-c", script, **options)


def await_true(condition, what, timeout=90):
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise HarnessError(f"{timeout} s passed before {what() if callable(what) else what}")
        time.sleep(0.02)


class Background:
    """A command that runs natively while the test goes on. Its two outputs are joined."""

    def __init__(self, host, *argv):
        self._log = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *map(str, argv)], cwd=host.dir, env=host.env,
            stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    @property
    def log(self):
        return decode(os.pread(self._log.fileno(), 1 << 24, 0))

    def expect(self, text, count=1):
        __tracebackhide__ = True
        await_true(lambda: self.process.poll() is not None or self.log.count(text) >= count,
                   lambda: f"{text!r} came from: {self.log[-4000:]}")
        if self.log.count(text) < count:
            raise HarnessError(f"status {self.process.poll()} before {text!r}: {self.log[-4000:]}")

    def wait(self, check=True):
        __tracebackhide__ = True
        status = self.process.wait(120)
        result = Result(" ".join(self.process.args[3:]), status if status >= 0 else 128 - status,
                        "", self.log)
        return result.check() if check else result

    def end(self, number=signal.SIGTERM, check=True):
        __tracebackhide__ = True
        self.process.send_signal(number)
        return self.wait(check)


class Rubato:
    """The rubato command, for reading traces."""

    def __init__(self, host):
        self._host = host

    def __call__(self, *arguments, **options):
        __tracebackhide__ = True
        return self._host.call("rubato", *arguments, **options)

    def info(self, trace):
        return self("info", trace, "--format", "json").json()

    def events(self, trace, *selection):
        """The lines of `print --format json` that are events."""
        lines = self("print", trace, "--format", "json", *selection).stdout.split("\n")
        return [record for record in map(json.loads, filter(None, lines)) if "event" in record]
