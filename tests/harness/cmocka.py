# SPDX-License-Identifier: MIT
"""Presents each case of a cmocka program as a pytest test."""
import functools
import re
import tempfile

import pytest

from . import build
from .native import environment
from .process import run


class Program(pytest.File):
    @property
    def program(self):
        return f"unit-{self.path.stem}"

    def collect(self):
        self.cases = list(dict.fromkeys(re.findall(r"\bcmocka_unit_test\w*\(\s*(\w+)\s*[,)]",
                                                   self.path.read_text())))
        if not self.cases:
            raise self.CollectError(f"{self.path} names no case with cmocka_unit_test()")
        return [Case.from_parent(self, name=name) for name in self.cases]

    @functools.cached_property
    def result(self):
        with tempfile.TemporaryDirectory() as folder:
            return run(build.SANITIZED.bin / self.program, check=False, cwd=folder, timeout=600,
                       env={**environment(build.SANITIZED), "CMOCKA_MESSAGE_OUTPUT": "STDOUT"})

    def verdicts(self, case):
        return set(re.findall(rf"\[ +(OK|FAILED|SKIPPED) +\] {case}$", self.result.stdout,
                              re.MULTILINE))


class Case(pytest.Item):
    def runtest(self):
        program, result = self.parent, self.parent.result
        verdicts = program.verdicts(self.name)
        # A leak, or a failed teardown, shows only in the status. The last case answers for it.
        unexplained = result.status and not any("FAILED" in program.verdicts(case)
                                                for case in program.cases)
        if "FAILED" in verdicts or not verdicts or unexplained and self.name == program.cases[-1]:
            pytest.fail(f"{program.program} ended with status {result.status}\n"
                        f"{result.stdout[-4000:]}{result.stderr[-8000:]}", pytrace=False)
        if verdicts == {"SKIPPED"}:
            pytest.skip(f"{self.name} called skip()")

    def reportinfo(self):
        return self.path, 0, self.name
