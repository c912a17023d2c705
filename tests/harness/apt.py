# SPDX-License-Identifier: MIT
"""Debian's packages for any architecture, to unpack and never to install."""
import functools
import re
import shutil

from . import CACHE, HarnessError
from .lock import locked
from .process import run


@functools.cache
def options(arch):
    """Updates package lists of our own, which takes no root."""
    if not shutil.which("apt-get"):
        raise HarnessError("guests come from Debian 12: install apt and dpkg with its "
                           "package sources, or work in a Debian 12 container")
    state = CACHE / "apt" / arch
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = {"Dir::State::lists": state / "lists", "Dir::Cache": state,
                "Dir::State::status": "/dev/null", "APT::Architecture": arch,
                "APT::Architectures": arch, "Acquire::Languages": "none", "Acquire::Retries": 3}
    words = [f"-o{name}={value}" for name, value in settings.items()]
    # An unrelated source may fail; a package that is missing for it is reported later.
    with locked(state / "update.lock"):
        run("apt-get", *words, "update", check=False)
    return words


def with_dependencies(arch, packages):
    plan = run("apt-get", *options(arch), "--simulate", "--no-install-recommends", "install",
               *packages).stdout
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


def download(arch, packages, folder):
    run("apt-get", *options(arch), "download", *packages, cwd=folder)
