# SPDX-License-Identifier: MIT
"""Syscalls read as in strace, and hold nothing that a program reads or writes."""
import re

import pytest
import straced

LOOPBACK = "ip link set lo up"

REAL_PROGRAMS = """
mkdir -p /tmp/work/a; cd /tmp/work
cp /etc/passwd a/copy; ls -l a | sort >list; cat list >/dev/null; ln -s a link; mv list moved
chmod 600 moved; touch moved; tar czf a.tgz a; tar xzf a.tgz; find . -name copy; du -s .; df .
dd if=moved of=synced conv=fsync; sed -i s/a/b/ moved; grep -r root a; stat moved; readlink link
flock moved true; timeout 0.05 sleep 5; nice id; ps; xz -T2 -k moved; truncate -s 5 moved
git init -q repository; git -C repository status
python3 -Ic '
import http.server, select, subprocess, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
thread = threading.Thread(target=server.handle_request)
thread.start()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
opener.open(f"http://127.0.0.1:{server.server_port}/a/copy").read()
thread.join()
select.select([], [], [], 0.01)
subprocess.run(["echo", "two words"], capture_output=True)'
cd /; rm -r /tmp/work
"""


def beside_strace(tracer, rubato, command):
    tracer.run(f"""{LOOPBACK}
        rubato record -e strace -o /tmp/trace -- \\
            {straced.STRACE} -o /tmp/strace.txt {command} >/dev/null 2>&1 || true
        cp -r /tmp/trace /tmp/strace.txt .""", timeout=600)
    assert rubato.info("trace")["lost"] == 0
    return straced.compare(rubato("print", "--format", "strace", "trace").stdout,
                           (tracer.dir / "strace.txt").read_text())


@pytest.mark.parametrize("program", ["usual-calls", "usual-calls32"])
def test_what_arguments_point_to_agrees_with_strace(tracer, rubato, program):
    comparison = beside_strace(tracer, rubato, program)
    assert not comparison.differences
    # It leaves too little room for one address.
    assert [line.split("(")[0] for _, line in comparison.missed] == ["recvfrom"]
    assert len(comparison.calls) >= 35
    assert comparison.notices.keys() == {"SIGUSR1", "SIGTERM", "SIGCHLD", "+++"}


@pytest.mark.slow
def test_the_60_commonest_calls_of_real_programs_agree_with_strace(tracer, rubato):
    (tracer.dir / "work.sh").write_text(REAL_PROGRAMS)
    comparison = beside_strace(tracer, rubato, "bash work.sh")
    commonest = {name for name, _ in comparison.calls.most_common(60)}
    assert len(commonest) == 60
    assert not [(ours, theirs) for ours, theirs in comparison.differences
                if "(" not in theirs or theirs.partition("(")[0] in commonest]
    # What lies in a page that the program has not touched yet cannot be read.
    assert len(comparison.missed) <= comparison.calls.total() / 200, comparison.missed
    assert comparison.descriptors["unnamed"] <= comparison.descriptors.total() / 10


def fields_of(events, name):
    return [event["fields"] for event in events if event["event"] == f"syscalls:sys_{name}"]


@pytest.mark.arm
@pytest.mark.newest
def test_fields_are_typed_and_filtered_and_hold_no_data(tracer, rubato):
    tracer.run("""
        rubato record -e strace -o /tmp/trace -- usual-calls || test $? = 3
        rubato record -e 'sys_enter_*' --where 'timeout_ns > 1ms || fd == -1' -o /tmp/some \\
            -- usual-calls || test $? = 3
        cp -r /tmp/trace /tmp/some .""")
    streams = [path.read_bytes() for path in (tracer.dir / "trace").glob("events_*")]
    assert streams and not any(b"ZqZq" in data or b"qZqZ" in data for data in streams)

    own = ["--comm", "usual-calls"]
    events = rubato.events("trace", *own)
    assert [call["address"] for call in fields_of(events, "enter_connect")] == [
        "127.0.0.1:7004", "[::1]:7006", "/tmp/usual.sock", "@usual\033"]
    accepted, connected = fields_of(events, "exit_accept4")[0], fields_of(events, "exit_connect")[0]
    assert accepted["local"] == connected["remote"] == "127.0.0.1:7004"
    assert accepted["remote"] == accepted["address"] == connected["local"]
    # The second has too little room for one.
    assert ["address" in call for call in fields_of(events, "exit_recvfrom")
            if call["ret"] == 16] == [True, False]
    assert [call.get("timeout_ns") for call in fields_of(events, "enter_futex")] == [
        1_500_000, None, None]
    assert fields_of(events, "enter_execve")[-1]["args"] == "true 'it'\\''s two' ''"

    kept = rubato.events("some", "-e", "syscalls:*", *own)
    assert all(event["fields"].get("fd") == -1 or event["fields"]["timeout_ns"] == 1_500_000
               for event in kept)
    assert len(fields_of(kept, "enter_futex")) == 1 and fields_of(kept, "enter_close")

    text = rubato("print", "trace", "-e", "sys_enter_socket,sys_enter_mmap*").stdout
    assert "family=AF_INET type=SOCK_STREAM|SOCK_CLOEXEC" in text
    assert re.search(r"=PROT_READ\|PROT_WRITE \w+=MAP_PRIVATE\|MAP_ANONYMOUS \w+=-1 ", text)

    lines = rubato("print", "trace", "--format", "strace", *own).stdout
    assert re.search(r" shutdown\(\d+<TCP:\[127.0.0.1:\d+->127.0.0.1:7004]>, SHUT_WR\)", lines)
    assert re.search(r" clock_nanosleep\(CLOCK_MONOTONIC, 0, {tv_sec=0, tv_nsec=1500000}, NULL\)"
                     r" = 0 <(?!0.000)", lines)
    assert '<UNIX:["@usual\\x1b"]>' in lines and "\033" not in lines
    assert re.findall(r"(?:---|\+\+\+) (\w+ ?\w*)", lines)[-2:] == ["SIGCHLD ", "exited with"]
    slow = rubato("print", "trace", "--format", "strace", "-e", "span:syscall", *own,
                  "--where", "syscall == nanosleep && duration > 1ms").stdout
    assert slow.splitlines() == [line for line in lines.splitlines() if " nanosleep(" in line]


def test_a_running_trace_is_followed(daemon, guest):
    guest.run("rubato start t --mode overwrite -e strace --comm cat")
    job = guest.start("exec rubato print --follow --format strace t")
    ticker = guest.start("while :; do cat /dev/null; sleep 0.1; done")
    job.expect("</dev/null>")
    ticker.signal()
    ticker.wait(check=False)
    guest.run("mkfifo /tmp/fifo; cat /tmp/fifo & (sleep 1; echo 12345) >/tmp/fifo; wait")
    job.expect("close(3</tmp/fifo>)")
    job.signal()
    job.wait(check=False)
    assert re.search(r" read\(3</tmp/fifo>, 0x\w+, \d+\) = 6 <", job.stdout)
