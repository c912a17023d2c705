# SPDX-License-Identifier: MIT
"""Text that a real kernel and trace-cmd wrote, and a real LTTng's CTF, beside their own readers."""
import re
from collections import defaultdict

import pytest

from harness import lttng
from harness.process import install_packages

pytestmark = [pytest.mark.slow, pytest.mark.stock_kernel]

DISK = """modprobe scsi_debug dev_size_mb=8; modprobe sd_mod
          until [[ -b /dev/sda ]]; do sleep 0.1; done"""
LOAD = "dd if=/dev/zero of=/dev/sda bs=64k count=4 conv=fsync; sleep 0.1 | cat"
GROUPS = "sched irq irq_vectors block power signal task syscalls raw_syscalls lock filemap"


def on_each_cpu(events):
    by_cpu = defaultdict(list)
    for event in events:
        by_cpu[event["cpu"]].append(event)
    return [event for cpu in sorted(by_cpu) for event in by_cpu[cpu]]


def assert_text_agrees(from_text, from_dat, is_of_plug_in):
    """Text has no types, so an argument of a syscall agrees in its low half."""
    assert len(from_text) == len(from_dat) > 0
    for ours, theirs in zip(on_each_cpu(from_text), on_each_cpu(from_dat)):
        assert [ours["event"], ours["tid"]] == [theirs["event"], theirs["tid"]]
        assert abs(ours["time"] - theirs["time"]) <= 1000
        # The kernel's text has a hash in place of a pointer.
        for name in (ours["fields"].keys() & theirs["fields"].keys()) - {"lock_addr"}:
            one, other = ours["fields"][name], theirs["fields"][name]
            if "sys_enter_" in ours["event"] and isinstance(one, int):
                one, other = one % 2**32, other % 2**32
            # The plug-in prints R+ as R, and has the letters X and Z the other way round.
            if name == "prev_state" and is_of_plug_in and {one, other} in ({0, 256}, {16, 32}):
                continue
            assert type(one) is not type(other) or one == other, (ours, theirs)


def assert_ctf_agrees(host, events, trace):
    """Each integer and string of babeltrace2's is among the fields, unless it is mapped."""
    printed = host.call("babeltrace2", "--clock-cycles", "--no-delta", trace).stdout
    rows = re.findall(r"^\[(\d+)\] \S+ (\w+): \{ cpu_id = (\d+) \}, \{ (.*)$", printed, re.M)
    assert len(rows) == len(events) > 0
    for (time, _, _, fields), event in zip(sorted(rows, key=lambda row: int(row[2])),
                                           on_each_cpu(events)):
        assert int(time) == event["time"]
        ours = {value % 2**32 if isinstance(value, int) else value
                for value in event["fields"].values() if not isinstance(value, list)}
        outermost = fields.split("{")[0]
        for name, text, number in re.findall(r'(?:^|, )([a-z]\w*) = (?:"([^"\\]*)"|(-?\d\w*))',
                                             outermost):
            if name in ("rwbs", "prev_state") or name.endswith("prio"):
                continue
            # In place of an empty string, babeltrace2 2.0 prints an earlier one.
            if text and event["fields"].get(name) == "":
                continue
            value = int(re.sub(r"^0(?=\d)", "0o", number), 0) % 2**32 if number else text
            assert value in ours, (name, fields, event)


def test_the_kernels_text_and_trace_cmds_agree_with_the_records(guest, host, rubato):
    guest.spoiled = True  # by Debian's modules that do not unload
    guest.run(f"""
        {DISK}; cd /tmp
        trace-cmd start -b 8000 -O record-tgid $(printf -- '-e %s ' {GROUPS})
        echo 'B|1|load' >/sys/kernel/tracing/trace_marker; {LOAD}
        trace-cmd stop; trace-cmd show >kernel.txt; trace-cmd extract -o trace.dat
        cp kernel.txt trace.dat /sys/kernel/tracing/available_events {guest.dir}""")
    host.run("trace-cmd report trace.dat >plug-ins.txt")
    host.run("trace-cmd report -N -t trace.dat >plain.txt")
    records = rubato.events("trace.dat")
    for name in ("kernel.txt", "plug-ins.txt", "plain.txt"):
        assert_text_agrees(rubato.events(name), records, name == "plug-ins.txt")
    report = rubato("report", "kernel.txt", "--view", "block", "--format", "json").json()
    assert report["views"]["block"]

    # A group is right, or said to be unknown. With no fields, the model's events are refused.
    names = (guest.dir / "available_events").read_text().split()
    (guest.dir / "all.txt").write_text("".join(f"a-1 [0] 1.0: {name.split(':')[1]}:\n"
                                               for name in names))
    printed = rubato("print", "all.txt", check=False).stdout
    given = set(re.findall(r"\b(?!unknown)\w+:\w+", printed))
    assert len(given) > 500 and given <= set(names)


@pytest.mark.host_compiler
@pytest.mark.machine(kernel="6.1")
def test_lttngs_trace_agrees_with_babeltrace2(guest, host, rubato):
    install_packages("wide-peers")
    lttng.start_daemon(guest)
    guest.spoiled = True
    guest.run(f"""
        {DISK}
        record() {{
            lttng create $1 -o /tmp/$1; lttng enable-channel -k c --subbuf-size $2 --num-subbuf $3
            lttng enable-event -k -c c --syscall --all
            lttng enable-event -k -c c 'sched_*,block_*,timer_*,x86_irq_*,lttng_*'
            lttng start; eval "$4"; lttng destroy; cp -r /tmp/$1 .
        }}
        record whole 1M 8 '{LOAD}'
        record lossy 4k 2 'dd if=/dev/zero of=/dev/null bs=1 count=5000'""", timeout=300)
    assert_ctf_agrees(host, rubato.events("whole"), "whole")
    assert "/dev/sda" in rubato("report", "whole", "--view", "files").stdout
    warnings = host.call("babeltrace2", "lossy").stderr
    discarded = sum(map(int, re.findall(r"discarded (\d+) event", warnings)))
    assert rubato.info("lossy")["lost"] == discarded
