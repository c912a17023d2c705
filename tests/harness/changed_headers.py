# SPDX-License-Identifier: MIT
"""Builds the module as if a new kernel had changed the headers of some events."""
import shutil

from . import ROOT
from .process import run

# For each header, what is replaced and by what.
CHANGES = {
    "kmem": [("TP_PROTO(unsigned long call_site, const void *ptr),", "TP_PROTO(struct old *ptr),")],
    "timer": [("__entry->now\t\t= jiffies;", "__entry->now = (long)&linux_banner;"),
              ("__field( int ,\t\t\twhich\t)", "__new_kind_of_field(int, which)")],
    "skb": [("#include <linux/skbuff.h>", "#include <linux/no_such_header.h>")],
    "task": [("TP_fast_assign(", "TP_fast_assign( {")],
    "napi": [("#define NO_DEV", "struct {\n#define NO_DEV")],
    # These compile, but are not the running kernel's fields.
    "signal": [("__field(\tint,\tresult\t\t\t)", "__field(long, result)"),
               ("sa_handler\t)", "renamed)"), ("__entry->sa_handler", "__entry->renamed")],
}
UNCHANGED = ["tlb"]


def make(kernel, out, target):
    """Warnings are errors. A header in the folder `shadow` takes the place of the kernel's."""
    shutil.copytree(ROOT / "kmod", out, dirs_exist_ok=True)
    events = out / "generated/shadow/trace/events"
    events.mkdir()
    for name, changes in CHANGES.items():
        text = next(kernel.root.glob(f"usr/src/*/include/trace/events/{name}.h")).read_text()
        for old, new in changes:
            assert old in text, (name, old)
            text = text.replace(old, new)
        (events / f"{name}.h").write_text(text)
    run("make", "-j2", "-C", kernel.headers, f"M={out}", f"KCFLAGS=-I{ROOT} -Werror",
        f"RUBATO_GROUPS={' '.join([*CHANGES, *UNCHANGED])}", "CONFIG_DEBUG_INFO_BTF_MODULES=",
        target, env=kernel.environment)
