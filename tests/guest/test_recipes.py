# SPDX-License-Identifier: MIT
"""The commands of docs/recipes.md, as they are written there, each on its kind of trouble."""
import re

import pytest

from harness import ROOT
from reported import in_memory

pytestmark = [pytest.mark.slow, pytest.mark.machine(kernel="6.12", icount=True)]


def follow(guest, host, heading, trouble, *programs):
    """What the recipe's other commands print, once its first has recorded the trouble."""
    page = (ROOT / "docs/recipes.md").read_text()
    recipe = page.split(f"## {heading}\n")[1].split("\n## ")[0].replace("\\\n", "")
    record, *others = re.findall(r"^\$ (?:sudo )?(.*)", recipe, re.MULTILINE)
    in_memory(guest, f"(sleep 0.5; {trouble}) & {record}; wait $!", "sleep", *programs)
    guest.run("cp -r /tmp/*.trace .")
    return [host.run(command).stdout for command in others]


def test_a_latency_spike(tracer, host):
    report, _ = follow(tracer, host, "A latency spike", "plant-stall hog 30", "plant-stall")
    assert re.search(r"^1\. victim .* behind the real-time task hog", report, re.MULTILINE)
    assert len(list(host.dir.glob("spike.trace/snapshot-*"))) == 2  # the trigger's, and the end's
    assert "hog" in (host.dir / "spike.html").read_text()


def test_slow_io(tracer, host):
    tracer.run("""
        modprobe -a ext4 null_blk; cd /sys/kernel/config
        mountpoint -q . || mount -t configfs none .; mkdir $PWD/nullb/card; cd $PWD/nullb/card
        echo 1 >memory_backed; echo 2 >irqmode; echo 20000000 >completion_nsec; echo 32 >size
        echo 1 >power; mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 /dev/card
        mount /dev/card /mnt""")
    tracer.spoiled = True
    report, = follow(tracer, host, "Slow I/O",
                     "dd if=/dev/zero of=/mnt/ledger bs=512 count=20 oflag=sync", "dd")
    assert re.search(r"^1\. dd .* write of /mnt/ledger, until jbd2/card", report, re.MULTILINE)
    assert re.search(r" 20 +10 KiB +0 +/mnt/ledger", report)


def test_a_cpu_that_never_idles(tracer, host):
    report, = follow(tracer, host, "A CPU that never idles", "cyclictest -q -a1 -t1 -i1000 -D3",
                     "cyclictest")
    assert re.search(r"Per second\n +timer +hrtimer_wakeup +cyclictest ", report)
