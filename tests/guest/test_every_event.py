# SPDX-License-Identifier: MIT
"""Every tracepoint at once, under a mixed load, with ftrace recording beside it."""
import json
import re
from collections import Counter, defaultdict

import ftrace_pages
from harness.daemon import SMALL_DISK

# An emulated kernel patches its code many times faster with one CPU, and no other then changes a
# value between the two tracers' probes. So the second CPU is there only for a second round.
LOAD = """
    mixed() {
        busybox dd if=/dev/urandom of=/mnt/file bs=16k count=4 conv=fsync 2>/dev/null &
        busybox unshare -n busybox sh -ec '
            ip link set lo up
            httpd -f -p 127.0.0.1:80 -h /mnt &
            until wget -q -O /dev/null http://127.0.0.1/page; do sleep 0.1; done
            kill $!'
        for child in 1 2 3; do (:) & done
        wait
    }
    ls /proc/$PPID/task >own-threads
    echo 1 >/sys/kernel/tracing/tracing_on
    mixed
    echo 0 >/sys/kernel/tracing/tracing_on
    echo 1 >/sys/devices/system/cpu/cpu1/online
    mixed
    echo 0 >/sys/devices/system/cpu/cpu1/online
"""

# No sub-buffer fills: ftrace would see the drain being woken, which perf drops as recursion.
RECORD = """
    echo hello >/mnt/page; here=$PWD
    cd /sys/kernel/tracing
    echo 0 >tracing_on; echo 16384 >buffer_size_kb
    groups=$(ls events | grep -vx 'syscalls\\|raw_syscalls\\|ftrace\\|enable\\|header_.*')
    printf '%s:*\\n' $groups >set_event
    # A debugging kernel has these, which perf's own work fires and so drops as recursion.
    for file in events/{lock/lock_*,preemptirq}/enable; do [[ ! -e $file ]] || echo 0 >$file; done
    (cd $here
     rubato record -e '*' --buffer 64M --subbuf-size 32M -o /tmp/trace -- bash -e load)
    mkdir /tmp/out
    # The read fails once the ring is empty.
    dd if=per_cpu/cpu0/trace_pipe_raw iflag=nonblock bs=4096 of=/tmp/out/pages 2>/dev/null || true
    rubato list --format json >/tmp/out/list
    (cd events; tail -n +1 $(printf '%s/*/format ' $groups)) >/tmp/out/formats
    cp -r available_events /tmp/trace /tmp/out/* $here
"""


def our_value(value, kind):
    if not isinstance(value, list):
        return value
    size = int(re.match(r"[su](\d+)", kind)[1]) // 8
    return b"".join((element % (1 << 8 * size)).to_bytes(size, "little") for element in value)


def their_value(field, record, kind):
    raw = field.bytes(record)
    if kind == "string":
        return raw.split(b"\0")[0].decode(errors="replace")
    return raw if "[" in kind else int.from_bytes(raw, "little", signed=field.signed)


def ftrace_events(folder, fields_of):
    """By name: the CPU, the thread and the fields of each."""
    formats = ftrace_pages.formats((folder / "formats").read_text())
    own = set(map(int, (folder / "own-threads").read_text().split()))
    found = defaultdict(list)
    for number, tid, record in ftrace_pages.records((folder / "pages").read_bytes()):
        name, fields = formats[number]
        if name in fields_of and tid not in own:
            found[name].append((0, tid, *(
                their_value(field, record, kind)
                for field, (_, kind) in zip(fields, fields_of[name], strict=True))))
    return found


def rubato_events(events, fields_of):
    found = defaultdict(list)
    for event in events:
        if (name := event["event"]) in fields_of:
            found[name].append((event["cpu"], event["tid"], *(
                our_value(event["fields"][field], kind) for field, kind in fields_of[name])))
    return found


def lacking(theirs, ours, columns):
    def count(rows):
        return Counter(tuple(row[column] for column in columns) for row in rows)
    return list((count(theirs) - count(ours)).elements())


def is_unassigned(theirs, ours, column):
    """What the kernel does not fill in is zero in ftrace's new pages, and stale in perf's."""
    values = [value for value, in lacking(theirs, ours, [column])]
    return values and not any(any(value) if isinstance(value, bytes) else value for value in values)


def check_values(theirs, ours, fields_of, generated):
    unassigned, different = [], []
    for name, rows in theirs.items():
        columns = [0, 1]
        for column, (field, _) in enumerate(fields_of[name], 2):
            # A generated probe has no excuse: what the kernel skips is zero there too.
            if name not in generated and is_unassigned(rows, ours[name], column):
                unassigned.append((name, field))
            else:
                columns.append(column)
        different += [(name, row) for row in lacking(rows, ours[name], columns)]
    assert len(unassigned) <= 10, unassigned
    # Of some 20,000. Very seldom an interrupt between the two probes changes a value.
    assert len(different) <= 2, different[:20]


def check_attached(folder, warnings):
    """Returns the events' fields, and which are generated. test_probes.py has the fast ones."""
    classes = json.loads((folder / "trace/rubato/schema.json").read_text())["classes"]
    listed = json.loads((folder / "list").read_text())["events"]
    offered = {name for name in (folder / "available_events").read_text().split()
               if not name.startswith("syscalls:")}
    left_out = set(re.findall(r"left out (\w+:\w+)[:,] \w", warnings))
    assert len(left_out) <= len(offered) / 100
    for known in (classes, listed):
        assert offered - {each["name"] for each in known} <= left_out
    return ({each["name"]: [(field["name"], field["type"]) for field in each["fields"]]
             for each in listed
             if each["kind"] in ("generated", "bridged") and each["name"] not in left_out},
            {each["name"] for each in listed if each["kind"] == "generated"})


def test_everything_is_recorded_as_ftrace_sees_it(tracer, rubato, host):
    (tracer.dir / "load").write_text(LOAD)
    tracer.run("echo 0 >/sys/devices/system/cpu/cpu1/online")
    warnings = tracer.run(SMALL_DISK + RECORD, timeout=600).stderr
    tracer.run("rmmod rubato", timeout=600)
    tracer.spoiled = True  # which is quicker than disabling ftrace's events

    info = rubato.info("trace")
    # The load brings a CPU online, and among so many events one can come inside another.
    assert {each["cause"] for each in info["incomplete"]} - {"perf_busy"} == {"hotplug"}
    assert "--buffer" not in warnings
    lines = host.run("babeltrace2 trace | wc -l", timeout=600)
    assert int(lines.stdout) >= info["events"]
    discarded = [re.search(r"discarded (\d+) event", line) for line in lines.stderr.splitlines()]
    assert sum(int(each[1]) for each in discarded) == info["lost"]

    fields_of, generated = check_attached(tracer.dir, warnings)
    theirs = ftrace_events(tracer.dir, fields_of)
    ours = rubato_events(rubato.events("trace"), fields_of)
    assert {"ext4", "jbd2", "block", "tcp", "net", "kmem", "task", "timer"} <= {
        name.split(":")[0] for name in theirs}
    assert len(generated & set(theirs)) > 80 and len(set(theirs) - generated) > 20
    assert "fib:fib_table_lookup" in generated & set(theirs)  # it skips gw6
    check_values(theirs, ours, fields_of, generated)
    assert any(row[0] == 1 for rows in ours.values() for row in rows)
