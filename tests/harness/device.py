# SPDX-License-Identifier: MIT
"""A handheld's file system: BusyBox, the installed small build, and only the libraries it needs."""
import functools
import os
import re
import shutil

from . import BUILD, ROOT, build, kernel, sysroot
from .machine import ARCHES, KERNELS
from .process import run


@functools.cache
def image(arch):
    tree, system, root = build.tree_for(arch), sysroot.get(arch), BUILD / f"{arch}-device"
    release = kernel.get(KERNELS[0], arch).release
    tree.make({"rubato"})
    shutil.rmtree(root, ignore_errors=True)
    for folder in ("usr/bin", "usr/sbin", "usr/lib", "etc/init.d", "etc/rubato"):
        (root / folder).mkdir(parents=True)
    (root / "lib").symlink_to("usr/lib")

    shutil.copy(ROOT / "contrib/handheld.conf", root / "etc/rubato")
    shutil.copy(ROOT / "contrib/init/rubatod", root / "etc/init.d")
    run("meson", "install", "--no-rebuild", "-C", tree.path, env={**os.environ, "DESTDIR": root})
    run("depmod", "-b", root, release)

    shutil.copy(system / "bin/busybox", root / "usr/bin")
    # The host's BusyBox is the same Debian package.
    for applet in set(run("busybox", "--list").stdout.split()) - {"busybox"}:
        (root / "usr/bin" / applet).symlink_to("busybox")
    (root / "usr/sbin/modprobe").symlink_to("../bin/busybox")
    libraries = system / "usr/lib" / ARCHES[arch].triplet
    _add_libraries(root / "usr/bin/rubato", libraries, root / "usr/lib")
    # For the tests' own programs, whose unwind tables refer to it.
    shutil.copy(next(system.glob(f"**/{ARCHES[arch].triplet}/libgcc_s.so.1")), root / "usr/lib")
    return root


def _add_libraries(program, source, target):
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", program).stdout):
        if not (target / name).exists():
            shutil.copy(source / name, target)
            _add_libraries(target / name, source, target)


def sizes(arch):
    """In bytes, as installed."""
    paths = [next(image(arch).glob(f"usr/{place}"))
             for place in ("lib/modules/*/extra/rubato.ko", "bin/rubato", "sbin/rubatod")]
    return {path.name: path.lstat().st_size for path in paths}
