# SPDX-License-Identifier: MIT
"""A small kernel with KASAN, lockdep, kmemleak and full preemption, from Debian's source."""
import os
import shutil

from . import HARNESS, HarnessError
from .process import install_packages, progress, run

SOURCE = "linux-source-6.12"
CHECKERS = ("KASAN", "PROVE_LOCKING", "DEBUG_KMEMLEAK", "PREEMPT")

# A leak is reported by the second scan that finds it, so it may fail the test after its own.
SCAN_FOR_LEAKS = """
    mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
    echo scan >/sys/kernel/debug/kmemleak; cat /sys/kernel/debug/kmemleak
    umount /sys/kernel/debug"""


def make(root, apt_options):
    """Fills root as Debian's packages would, and returns the kernel's release."""
    install_packages("kernel")
    progress("building the debugging kernel, which takes a quarter of an hour")
    run("apt-get", *apt_options, "download", SOURCE, cwd=root)
    run("dpkg-deb", "-x", *root.glob("*.deb"), root)
    tree = root / "usr/src" / SOURCE
    run("tar", "-xf", f"{tree}.tar.xz", "-C", tree.parent)

    def kbuild(*arguments):
        return run("make", "-s", "-C", tree, f"-j{os.cpu_count()}", *arguments).stdout

    kbuild("tinyconfig")
    run("scripts/kconfig/merge_config.sh", ".config", HARNESS / "debug.config", cwd=tree)
    config = (tree / ".config").read_text()
    if missing := [name for name in CHECKERS if f"\nCONFIG_{name}=y" not in config]:
        raise HarnessError(f"debug.config does not enable {', '.join(missing)}")
    kbuild("bzImage", "modules")
    kbuild("modules_install", f"INSTALL_MOD_PATH={root}")

    release = kbuild("kernelrelease").strip()
    (root / "boot").mkdir()
    shutil.copy(tree / "arch/x86/boot/bzImage", root / f"boot/vmlinuz-{release}")
    (root / f"usr/src/linux-headers-{release}").symlink_to(tree)
    return release
