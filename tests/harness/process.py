# SPDX-License-Identifier: MIT
"""Commands on the host, and the result type that guest commands share."""
import json
import shlex
import subprocess
import sys
from dataclasses import dataclass

from . import ROOT, HarnessError


@dataclass
class Result:
    command: str
    status: int  # 128 + N after signal N, as in a shell
    stdout: str
    stderr: str

    def json(self):
        return json.loads(self.stdout)

    def check(self):
        __tracebackhide__ = True
        if self.status:
            raise HarnessError(f"status {self.status} from: {self.command.strip()}\n"
                               f"{self.stdout[-20000:]}{self.stderr[-20000:]}")
        return self


def decode(output):
    return output.decode(errors="surrogateescape")


def run(*argv, check=True, **options):
    """Runs a host command and captures its output. Options go to subprocess.run."""
    __tracebackhide__ = True
    argv = [str(word) for word in argv]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    try:
        done = subprocess.run(argv, capture_output=True, **options)
    except FileNotFoundError as error:
        raise HarnessError(f"{error.filename} is missing: tests/packages lists what to install")
    status = done.returncode if done.returncode >= 0 else 128 - done.returncode
    result = Result(shlex.join(argv), status, decode(done.stdout), decode(done.stderr))
    return result.check() if check else result


def progress(message):
    print(f"{message}...", file=sys.stderr, flush=True)


def install_packages(*sections):
    """Installs what is missing of these sections of tests/packages."""
    if subprocess.run([ROOT / "tests/install-packages", *sections]).returncode:
        raise HarnessError("the packages could not be installed")
