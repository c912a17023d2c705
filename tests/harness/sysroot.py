# SPDX-License-Identifier: MIT
"""Another architecture's libraries to build against, and the programs that its guests run."""
import functools
import hashlib
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

from . import CACHE, ROOT, apt
from .lock import locked
from .process import progress, run

PROGRAMS = ("bash", "busybox-static", "coreutils", "dash", "findutils", "grep", "kmod", "mount",
            "procps", "sed", "util-linux")


def _packages():
    section = (ROOT / "tests/packages").read_text().split("[build]")[1].split("[")[0]
    return sorted([*PROGRAMS, "libcmocka-dev", *re.findall(r"^\S+-dev$", section, re.MULTILINE)])


@functools.cache
def get(arch):
    """Named by its packages, so that checkouts of different ages can share the cache."""
    packages = _packages()
    root = CACHE / "sysroots" / f"{arch}-{hashlib.sha256(repr(packages).encode()).hexdigest()[:12]}"
    with locked(root.with_suffix(".lock")):
        if not root.exists():
            progress(f"fetching Debian's {arch} libraries and programs into {root}")
            partial = root.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            apt.download(arch, apt.with_dependencies(arch, packages), partial)
            _unpack(partial)
            partial.rename(root)
    return root


def _unpack(root):
    def unpack(package):
        run("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x '
            '--keep-directory-symlink --exclude=./usr/share/{doc,locale,man}', package, cwd=root)
        package.unlink()

    for name in ("bin", "sbin", "lib"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack, list(root.glob("*.deb"))))
    # The linker would follow an absolute link into the host's own folders.
    for link in list(root.glob("usr/lib/*/*.so")):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))
