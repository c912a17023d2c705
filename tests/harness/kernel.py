# SPDX-License-Identifier: MIT
"""Debian's kernels and their headers, unpacked into the cache and never installed."""
import functools
import os
import re
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import CACHE, HarnessError, apt, debug_kernel, sysroot
from .lock import locked
from .machine import ARCHES, HOST
from .process import progress, run

# Each series' suite, and the packages that depend on its newest release.
SERIES = {"6.1": (apt.DEBIAN_12, "linux-{part}-{flavour}"),
          "6.12": (apt.DEBIAN_12, "linux-{part}-6.12-{flavour}"),
          "rt": (apt.DEBIAN_12, "linux-{part}-6.12-rt-{flavour}"),
          "newest": (apt.Suite("trixie", backports=True), "linux-{part}-{flavour}")}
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

    @property
    def environment(self) -> dict[str, str]:
        """In which to build its modules. It has its own compiler if the host's will not do."""
        return {**os.environ, "PATH": f"{self.root}/compiler:{os.environ['PATH']}"}


@functools.cache
def get(series: str, arch: str = HOST, bootable: bool = True) -> Kernel:
    if series not in (*SERIES, "debug"):
        raise HarnessError(f"no kernel {series}: choose {', '.join(SERIES)} or debug")
    root = CACHE / "kernels" / f"{series}-{arch}{'' if bootable else '-headers'}"
    done = root / "release"
    with locked(root.with_name(f"{root.name}.lock")):
        if not done.exists() or series == "debug" and not debug_kernel.is_current(root):
            progress(f"fetching Debian's Linux {series} for {arch} into {root}")
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir(parents=True)
            if series == "debug":
                done.write_text(debug_kernel.make(root))
            else:
                kernel = _fetch_headers(root, series, arch)
                if bootable:
                    _fetch_image(kernel, series)
                done.write_text(kernel.release)
        return Kernel(root, done.read_text(), arch)


def _packages(series: str, arch: str, part: str) -> set[str]:
    """Those of one release that make up the image or the headers, and what they name directly."""
    suite, pattern = SERIES[series]
    top = pattern.format(part=part, flavour=ARCHES[arch].flavour)
    packages = _of_a_release(apt.dependencies(suite, arch, {top}))
    if not packages:
        raise HarnessError(f"apt finds no {top} in Debian's {suite}: check the network")
    return packages | apt.dependencies(suite, arch, packages)


def _of_a_release(packages: set[str]) -> set[str]:
    return {name for name in packages if re.match(r"linux-[a-z]+-\d+\.\d", name)}


def _fetch_headers(root: Path, series: str, arch: str) -> Kernel:
    suite, packages = SERIES[series][0], _of_a_release(_packages(series, arch, "headers"))
    kbuild = {name for name in packages if "-kbuild-" in name}  # these run on the host
    apt.unpack(suite, arch, sorted(packages - kbuild), root)
    apt.unpack(suite, HOST, sorted(kbuild), root)
    release = next(root.glob("usr/src/linux-headers-*/.config")).parent.name
    kernel = Kernel(root, release.removeprefix("linux-headers-"), arch)
    makefile = kernel.headers / "Makefile"
    makefile.write_text(re.sub(r"(?<=[ =])/usr/src/", f"{root}/usr/src/", makefile.read_text()))
    gcc = re.search(r"gcc-\d+", (kernel.headers / ".kernelvariables").read_text())[0]
    if not suite.is_the_hosts or not shutil.which(f"{ARCHES[arch].triplet}-{gcc}"):
        _fetch_compiler(kernel, suite, gcc, kbuild)
    return kernel


def _fetch_compiler(kernel: Kernel, suite: apt.Suite, gcc: str, kbuild: set[str]) -> None:
    if kernel.arch != HOST:
        gcc += f"-{ARCHES[kernel.arch].triplet}"
    libraries = sorted(name for name in apt.dependencies(suite, HOST, kbuild)
                       if name.startswith("lib"))
    tools = sysroot.tools(apt.Suite(suite.release), gcc, *libraries)
    (kernel.root / "compiler").symlink_to(tools / "usr/bin")
    sysroot.run_on_libraries(tools, next(kernel.root.glob("usr/lib/linux-kbuild-*")))


def _fetch_image(kernel: Kernel, series: str) -> None:
    packages = _of_a_release(_packages(series, kernel.arch, "image"))
    apt.unpack(SERIES[series][0], kernel.arch, sorted(packages), kernel.root)
    if not kernel.image.exists():  # newer packages leave it to a script to copy it there
        kernel.image.parent.mkdir(exist_ok=True)
        kernel.image.symlink_to(kernel.modules / kernel.release / "vmlinuz")
    run("depmod", "-b", kernel.root, kernel.release)
    if kernel.arch == HOST:
        _uncompress(kernel)


def _uncompress(kernel):
    """Follows the header of Documentation/arch/x86/boot.rst to the compressed ELF file."""
    image = kernel.image.read_bytes()
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1f1] + 1) * 512 + offset
    payload = image[start:start + length - 4]  # the last word is the uncompressed size
    with open(kernel.root / UNCOMPRESSED, "wb") as output:
        # zstd reads xz and gzip too.
        subprocess.run(["zstd", "-dc"], input=payload, stdout=output, check=True)
