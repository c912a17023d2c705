# SPDX-License-Identifier: MIT
"""Debian's kernels and their headers, unpacked into the cache and never installed."""
import functools
import re
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import CACHE, HarnessError, debug_kernel
from .lock import locked
from .process import progress, run

# The packages that depend on each series' newest release.
METAPACKAGES = {"6.1": "linux-{part}-{arch}", "6.12": "linux-{part}-6.12-{arch}"}


@dataclass(frozen=True)
class Kernel:
    root: Path
    release: str

    @property
    def image(self):
        return self.root / f"boot/vmlinuz-{self.release}"

    @property
    def vmlinux(self):
        """The image uncompressed, which QEMU enters directly (PVH)."""
        return self.root / "boot/vmlinux"

    @property
    def headers(self):
        return self.root / f"usr/src/linux-headers-{self.release}"

    @property
    def modules(self):
        return self.root / "lib/modules"


@functools.cache
def get(series, arch="amd64"):
    if series not in (*METAPACKAGES, "debug"):
        raise HarnessError(f"no kernel {series}: choose {' or '.join(METAPACKAGES)}")
    root = CACHE / "kernels" / f"{series}-{arch}"
    done = root / "release"
    with locked(root.with_name(f"{root.name}.lock")):
        if not done.exists():
            progress(f"fetching Debian's Linux {series} into {root}")
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir(parents=True)
            done.write_text(debug_kernel.make(root, _apt_options(arch)) if series == "debug"
                            else _unpack(root, _download(root, series, arch)).release)
        return Kernel(root, done.read_text())


@functools.cache
def _apt_options(arch):
    """Updates package lists of our own, which takes no root and works for any architecture."""
    if not shutil.which("apt-get"):
        raise HarnessError("guest kernels come from Debian 12: install apt and dpkg with its "
                           "package sources, or work in a Debian 12 container")
    state = CACHE / "apt" / arch
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = {"Dir::State::lists": state / "lists", "Dir::Cache": state,
                "Dir::State::status": "/dev/null", "APT::Architecture": arch,
                "APT::Architectures": arch, "Acquire::Languages": "none", "Acquire::Retries": 3}
    options = [f"-o{name}={value}" for name, value in settings.items()]
    # An unrelated source may fail; a kernel that is missing for it is reported below.
    with locked(state / "update.lock"):
        run("apt-get", *options, "update", check=False)
    return options


def _download(root, series, arch):
    options = _apt_options(arch)
    roots = [METAPACKAGES[series].format(part=part, arch=arch) for part in ("image", "headers")]

    def needs(packages):
        listing = run("apt-cache", *options, "depends", *packages, check=False).stdout
        return set(re.findall(r": (linux-(?:image|headers|kbuild)-\d\S+)(?<!-unsigned)$", listing,
                              re.MULTILINE))

    packages = needs(roots)
    if len(packages) < len(roots):
        raise HarnessError(f"apt finds no {' and '.join(roots)}: check the network, and that its "
                           "sources include bookworm and bookworm-security")
    run("apt-get", *options, "download", *packages | needs(packages), cwd=root)
    return list(root.glob("*.deb"))


def _unpack(root, packages):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda package: run("dpkg-deb", "-x", package, root), packages))
    for package in packages:
        package.unlink()
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    kernel = Kernel(root, next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-"))
    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))
    run("depmod", "-b", root, kernel.release)
    _uncompress(kernel)
    return kernel


def _uncompress(kernel):
    """Follows the header of Documentation/arch/x86/boot.rst to the compressed ELF file."""
    image = kernel.image.read_bytes()
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]  # the last word is the uncompressed size
    with open(kernel.vmlinux, "wb") as output:
        # zstd reads xz and gzip too.
        subprocess.run(["zstd", "-dc"], input=payload, stdout=output, check=True)
