# SPDX-License-Identifier: MIT
"""The guest's first file system: busybox, the agent, and the drivers that reach the host."""
import hashlib
import lzma
import shutil
import tempfile
from pathlib import Path

from . import HARNESS, sysroot
from .lock import locked
from .machine import HOST
from .process import run

DRIVERS = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")
SOURCES = ("init", "agent.c", "initramfs.py")


def get(kernel, arch):
    """Named by its sources, so that checkouts of different ages can share the cache."""
    digest = hashlib.sha256(b"".join((HARNESS / name).read_bytes() for name in SOURCES))
    archive = kernel.root / f"initramfs-{digest.hexdigest()[:12]}.cpio"
    with locked(kernel.root / "initramfs.lock"):
        if not archive.exists():
            with tempfile.TemporaryDirectory(dir=kernel.root) as folder:
                _pack(Path(folder), kernel, arch).rename(archive)
    return archive


def _pack(folder, kernel, arch):
    for name in ("bin", "drivers"):
        (folder / name).mkdir()
    shutil.copy(HARNESS / "init", folder)
    system = Path("/") if kernel.arch == HOST else sysroot.get(kernel.arch)
    shutil.copy(system / "bin/busybox", folder / "bin")
    run(arch.cc, "-D_GNU_SOURCE", "-O2", "-Wall", "-Werror", "-static", "-s", "-o",
        folder / "agent", HARNESS / "agent.c")
    plan = run("modprobe", "-C", "/dev/null", "-d", kernel.root, "-S", kernel.release,
               "--show-depends", "-a", *DRIVERS).stdout.splitlines()
    paths = dict.fromkeys(line.split(maxsplit=1)[1].strip() for line in plan
                          if line.startswith("insmod"))
    for order, path in enumerate(paths):
        with (lzma.open if path.endswith(".xz") else open)(path, "rb") as driver:
            (folder / f"drivers/{order:02}.ko").write_bytes(driver.read())
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    run("cpio", "-o", "-H", "newc", "-R", "0:0", "-O", "archive", input=names.encode(), cwd=folder)
    return folder / "archive"
