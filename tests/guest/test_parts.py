# SPDX-License-Identifier: MIT
"""A module that is built without some of its parts records with the others, and names the rest."""
import shutil

import pytest

from harness import build

NEEDS = {
    "bridge": ["-e workqueue_queue_work", "--profile 99", "-e kprobe:vfs_read"],
    "rules": ["--pid 1", "--where 'text == hello'", "--mode overwrite --trigger oops"],
    "triggers": ["--mode overwrite --trigger oops", "--mode overwrite --trigger 'text == now'",
                 "--mode overwrite --trigger span:mark"],
    "unwind": ["--stacks span:offcpu"],
}


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12", icount=True)
@pytest.mark.parametrize("without", ["probes", "generated", "bridge", "rules", "triggers", "unwind",
                                     "probes bridge",
                                     "probes generated bridge rules printk reserved"])
def test_a_module_without_a_part(guest, rubato, without):
    without = tuple(without.split())
    # All these are built at one path, whose contents the guest would cache.
    shutil.copy(build.module(guest.kernel, "rubato", without=without), guest.dir)
    guest.run("insmod rubato.ko")
    has_events = not {"probes", "generated", "bridge"} <= set(without)
    guest.run(f"""rubato record -e {"sched_waking" if has_events else "mark"} -o trace \\
        -- sh -c 'sleep 0.1; echo hello >/dev/rubato'""")
    fields = {event["event"]: event["fields"] for event in rubato.events("trace")}
    assert fields["rubato:mark"]["text"] == "hello"
    if has_events:
        # Another route stands in for a fast probe, with the kernel's fields alone.
        assert ("waker_context" in fields["sched:sched_waking"]) == ("probes" not in without)
        kind = "bridged" if "generated" in without else "generated"
        assert kind in guest.run("rubato list kmalloc").stdout
    exports = guest.run("grep -c rubato_printk_at /proc/kallsyms", check=False)
    assert bool(exports.status) == ("printk" in without)

    if not {"generated", "bridge"} <= set(without):
        result = guest.run("modprobe nbd; rubato record -e 'nbd:*' -o /tmp/nbd -- rmmod nbd",
                           check=False)
        assert ("in use" in result.stderr) == ("bridge" in without), result.stderr
        assert bool(result.status) == ("bridge" in without), result.stderr

    for part, uses in NEEDS.items():
        for options in uses:
            result = guest.run(f"rubato record -e mark {options} --force -o /tmp/trace -- true",
                               check=False)
            if "--trigger" in options and "triggers" in without and "rules" not in without:
                assert result.status and "built without its triggers" in result.stderr, options
            elif part in without:
                assert result.status and f"built without its {part}" in result.stderr, options
            elif "rules" not in without:
                assert result.status == 0, result.stderr
