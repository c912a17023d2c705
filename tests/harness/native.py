# SPDX-License-Identifier: MIT
"""The built programs, run on the host."""
import json
import os

from . import HarnessError
from .process import run

SANITIZER_STATUS = 99


def environment(tree):
    """Puts the tree's programs on PATH, and keeps a sanitizer's status apart from a program's."""
    return {**os.environ, "PATH": f"{tree.bin}:{os.environ['PATH']}",
            "RUBATO_PLUGIN_PATH": tree.plugin_path,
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
