# SPDX-License-Identifier: MIT
"""A small kernel with KASAN, lockdep, kmemleak and full preemption, from Debian's source."""
import os
import re
import shutil

from . import HARNESS, HarnessError, apt
from .machine import HOST
from .process import install_packages, progress, run

SOURCE = "linux-source-6.12"
CONFIG = HARNESS / "debug.config"


def is_current(root):
    kept = root / CONFIG.name
    return kept.exists() and kept.read_text() == CONFIG.read_text()


def make(root):
    """Fills root as Debian's packages would, and returns the kernel's release."""
    install_packages("kernel")
    progress("building the debugging kernel, which takes a quarter of an hour")
    apt.unpack(apt.DEBIAN_12, HOST, [SOURCE], root)
    tree = root / "usr/src" / SOURCE
    run("tar", "-xf", f"{tree}.tar.xz", "-C", tree.parent)

    def kbuild(*arguments):
        return run("make", "-s", "-C", tree, f"-j{os.cpu_count()}", *arguments).stdout

    kbuild("tinyconfig")
    run("scripts/kconfig/merge_config.sh", ".config", shutil.copy(CONFIG, root), cwd=tree)
    wanted = set(re.findall(r"^CONFIG_.*", CONFIG.read_text(), re.MULTILINE))
    if missing := wanted - set((tree / ".config").read_text().splitlines()):
        raise HarnessError(f"the kernel's configuration drops {', '.join(sorted(missing))}")
    kbuild("bzImage", "modules")
    kbuild("modules_install", f"INSTALL_MOD_PATH={root}")

    release = kbuild("kernelrelease").strip()
    (root / "boot").mkdir()
    shutil.copy(tree / "arch/x86/boot/bzImage", root / f"boot/vmlinuz-{release}")
    (root / f"usr/src/linux-headers-{release}").symlink_to(tree)
    return release


def leaks(guest):
    """What kmemleak finds. It names only objects that are 5 s old and the same in two scans."""
    found = guest.run("""
        grep -qsF '[none]' /sys/kernel/security/lockdown || exit 0  # else debugfs is closed
        grep -q 'debug_locks: *1' /proc/lockdep_stats  # it has not given up
        unshare -m bash -ec 'mount -t debugfs none /mnt
            sleep 5 & echo scan >/mnt/kmemleak; wait; echo scan >/mnt/kmemleak; cat /mnt/kmemleak'
    """).stdout
    guest.spoiled |= bool(found)
    return found
