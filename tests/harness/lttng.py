# SPDX-License-Identifier: MIT
"""LTTng as a benchmark's peer: Debian's modules, built in the cache, and their use in a guest."""
import hashlib
import os
import re
import shlex
import shutil
from pathlib import Path

from . import CACHE, apt, kernel as kernels
from .lock import locked
from .machine import HOST
from .process import progress, run

PROBES = ("block", "ext4", "kmem", "net", "sched", "skb", "statedump", "timer", "x86-exceptions",
          "x86-irq-vectors")
# What those probes include of the kernel's source, which its header packages lack.
PRIVATE_HEADERS = ("mm/slab.h", "fs/ext4/*.h")
# LTTng's names, where they are not the kernel's.
NAMES = {
    "consume_skb": "skb_consume",
    "hrtimer_expire_entry": "timer_hrtimer_expire_entry",
    "hrtimer_expire_exit": "timer_hrtimer_expire_exit",
    "kfree": "kmem_kfree",
    "kmalloc": "kmem_kmalloc",
    "local_timer_entry": "x86_irq_vectors_local_timer_entry",
    "local_timer_exit": "x86_irq_vectors_local_timer_exit",
    "netif_receive_skb": "net_if_receive_skb",
    "page_fault_user": "x86_exceptions_page_fault_user",
}


def _fetch(work: Path, series: str) -> Path:
    """Returns LTTng's source. Debian 12's own is too old for that release's kernels."""
    apt.unpack(apt.DEBIAN_13, HOST, ["lttng-modules-dkms"], work)
    apt.unpack(kernels.SERIES[series][0], HOST, [f"linux-source-{series}"], work)
    # Beside LTTng's source, where the probes find them by paths that begin with "..".
    run("tar", "-xf", f"linux-source-{series}.tar.xz", "--strip-components=1", "--wildcards",
        *(f"linux-source-{series}/{name}" for name in PRIVATE_HEADERS), cwd=work / "usr/src")
    return next(work.glob("usr/src/lttng-modules-*"))


def _trim(source: Path) -> None:
    objects = [*(f"lttng-probe-{name}.o" for name in PROBES), "lttng-kprobes.o",
               "lttng-kretprobes.o", "lttng-uprobes.o"]
    (source / "src/probes/Kbuild").write_text(
        f"TOP_LTTNG_MODULES_DIR := {source}\ninclude {source}/src/Kbuild.common\n"
        f"ccflags-y += -I{source}/include -I{source}\nobj-m += {' '.join(objects)}\n")
    (source / "src/tests/Kbuild").write_text("")
    # This header only checks prototypes, and a stable update has added to hrtimer_start's.
    timer = source / "src/probes/lttng-probe-timer.c"
    timer.write_text(timer.read_text().replace("#include <trace/events/timer.h>", ""))


def modules(series: str) -> Path:
    """A folder for `modprobe -d`."""
    kernel = kernels.get(series)
    digest = hashlib.sha256(repr(PROBES).encode()).hexdigest()[:12]
    root = CACHE / "lttng" / f"{kernel.release}-{digest}"
    with locked(root.with_name(f"{root.name}.lock")):
        if not (root / "done").exists():
            progress(f"building LTTng's modules in {root}, which takes some minutes")
            shutil.rmtree(root, ignore_errors=True)
            work, built = root / "work", root / "lib/modules" / kernel.release
            for folder in (work, built):
                folder.mkdir(parents=True)
            source = _fetch(work, series)
            _trim(source)
            run("make", "-sk", f"-j{os.cpu_count()}", "-C", kernel.headers, f"M={source}/src",
                "CONFIG_LTTNG=m", "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules",
                env=kernel.environment)
            for module in source.rglob("*.ko"):
                shutil.copy(module, built)
            run("depmod", "-b", root, kernel.release)
            shutil.rmtree(work)
            (root / "done").touch()
    return root


def start_daemon(guest) -> None:
    root = shutil.copytree(modules(guest.machine.kernel), guest.dir / "lttng-modules")
    names = " ".join(module.stem for module in root.rglob("*.ko"))
    guest.run(f"""
        modprobe -d {shlex.quote(str(root))} -a {names}
        lttng-sessiond --daemonize --kmod-probes=sched""", timeout=300)


def selector(event: str) -> str:
    """What `lttng enable-event` calls one of Rubato's events. A call's two ends have one name."""
    group, name = event.split(":", 1)
    if group == "syscalls":
        return "--syscall " + ("--all" if name == "*" else re.sub("^sys_(enter|exit)_", "", name))
    if group == "kprobe":
        return f"--probe {name} probe"
    if group == "uprobe":
        return f"--userspace-probe elf:{name} probe"
    return NAMES.get(name, name)
