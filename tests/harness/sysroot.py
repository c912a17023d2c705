# SPDX-License-Identifier: MIT
"""Debian's packages with all that they need, in folders of the cache."""
import functools
import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Callable

from . import CACHE, ROOT, apt
from .lock import locked
from .process import progress

HOST = "amd64"
PROGRAMS = ("bash", "busybox-static", "coreutils", "dash", "findutils", "grep", "kmod", "mount",
            "procps", "sed", "util-linux")


def _get(suite: apt.Suite, arch: str, packages: list[str], finish: Callable[[Path], None]) -> Path:
    """Named by its packages, so that checkouts of different ages can share the cache."""
    digest = hashlib.sha256(repr(packages).encode()).hexdigest()[:12]
    root = CACHE / "sysroots" / f"{suite}-{arch}-{digest}"
    with locked(root.with_suffix(".lock")):
        if not (root / "done").exists():
            progress(f"fetching {packages[0]} and more from Debian's {suite} into {root}")
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir()
            apt.unpack(suite, arch, apt.with_dependencies(suite, arch, packages), root)
            finish(root)
            (root / "done").touch()
    return root


def _keep_links_inside(root: Path) -> None:
    """The linker would follow an absolute link into the host's own folders."""
    for link in list(root.glob("usr/lib/*/*.so")):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


@functools.cache
def get(arch: str) -> Path:
    """Another architecture's libraries to build against, and the programs that its guests run."""
    section = (ROOT / "tests/packages").read_text().split("[build]")[1].split("[")[0]
    packages = [*PROGRAMS, "libcmocka-dev", *re.findall(r"^\S+-dev$", section, re.MULTILINE)]
    suite = apt.DEBIAN_12 if apt.DEBIAN_12.is_the_hosts else apt.DEBIAN_13
    return _get(suite, arch, sorted(packages), _keep_links_inside)


def run_on_libraries(root: Path, folder: Path) -> None:
    """Replaces each program below folder by a script that runs it on root's libraries."""
    libraries = root / "usr/lib/x86_64-linux-gnu"
    loader = shlex.join([f"{libraries}/ld-linux-x86-64.so.2", "--library-path", str(libraries)])
    for path in list(folder.rglob("*")):
        if path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK):
            continue
        with open(path, "rb") as file:
            head = file.read(4096)
        if ".so" in path.name or not head.startswith(b"\x7fELF") or b"/ld-linux-x86-64" not in head:
            continue
        program = shlex.quote(str(path.rename(path.with_name(f".{path.name}"))))
        path.write_text(f'#!/bin/sh\nexec {loader} --argv0 "$0" {program} "$@"\n')
        path.chmod(0o755)


@functools.cache
def tools(suite: apt.Suite, *packages: str) -> Path:
    """Programs for the host, which run whatever the age of its own libraries."""
    return _get(suite, HOST, list(packages), lambda root: run_on_libraries(root, root / "usr"))
