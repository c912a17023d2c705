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

from . import CACHE, HarnessError, apt, debug_kernel
from .lock import locked
from .machine import ARCHES, HOST
from .process import progress, run

# The packages that depend on each series' newest release.
METAPACKAGES = {"6.1": "linux-{part}-{flavour}", "6.12": "linux-{part}-6.12-{flavour}"}
UNCOMPRESSED = "boot/vmlinux"


@dataclass(frozen=True)
class Kernel:
    root: Path
    release: str
    arch: str

    @property
    def image(self):
        return self.root / f"boot/vmlinuz-{self.release}"

    @property
    def vmlinux(self):
        """The image that starts fastest. QEMU enters x86's directly, unless it has KASAN."""
        return self.root / UNCOMPRESSED if (self.root / UNCOMPRESSED).exists() else self.image

    @property
    def headers(self):
        return self.root / f"usr/src/linux-headers-{self.release}"

    @property
    def modules(self):
        return self.root / "lib/modules"


@functools.cache
def get(series, arch=HOST):
    if series not in (*METAPACKAGES, "debug"):
        raise HarnessError(f"no kernel {series}: choose {' or '.join(METAPACKAGES)}")
    root = CACHE / "kernels" / f"{series}-{arch}"
    done = root / "release"
    with locked(root.with_name(f"{root.name}.lock")):
        if not done.exists() or series == "debug" and not debug_kernel.is_current(root):
            progress(f"fetching Debian's Linux {series} for {arch} into {root}")
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir(parents=True)
            done.write_text(debug_kernel.make(root, apt.options(arch)) if series == "debug"
                            else _unpack(root, _download(root, series, arch), arch).release)
        return Kernel(root, done.read_text(), arch)


def _download(root, series, arch):
    options = apt.options(arch)
    roots = [METAPACKAGES[series].format(part=part, flavour=ARCHES[arch].flavour)
             for part in ("image", "headers")]

    def needs(packages):
        listing = run("apt-cache", *options, "depends", *packages, check=False).stdout
        return set(re.findall(r": (linux-(?:image|headers|kbuild)-\d\S+)(?<!-unsigned)$", listing,
                              re.MULTILINE))

    packages = needs(roots)
    if len(packages) < len(roots):
        raise HarnessError(f"apt finds no {' and '.join(roots)}: check the network, and that its "
                           "sources include bookworm and bookworm-security")
    packages |= needs(packages)
    tools = {name for name in packages if "-kbuild-" in name}  # these run on the host
    apt.download(arch, packages - tools, root)
    apt.download(HOST, tools, root)
    return list(root.glob("*.deb"))


def _unpack(root, packages, arch):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda package: run("dpkg-deb", "-x", package, root), packages))
    for package in packages:
        package.unlink()
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    kernel = Kernel(root, next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-"), arch)
    makefile = kernel.headers / "Makefile"
    makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))
    run("depmod", "-b", root, kernel.release)
    if arch == HOST:
        _uncompress(kernel)
    return kernel


def _uncompress(kernel):
    """Follows the header of Documentation/arch/x86/boot.rst to the compressed ELF file."""
    image = kernel.image.read_bytes()
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]  # the last word is the uncompressed size
    with open(kernel.root / UNCOMPRESSED, "wb") as output:
        # zstd reads xz and gzip too.
        subprocess.run(["zstd", "-dc"], input=payload, stdout=output, check=True)
