# SPDX-License-Identifier: MIT
"""What rubatod lets root, the group `tracing` and everybody else do."""
import re
import shlex

import pytest

from harness.daemon import marks
from stored import summary

pytestmark = pytest.mark.machine(kernel="6.1")

GROUP = 4242
ALICE, BOB, STRANGER = 5001, 5002, 5003


@pytest.fixture
def run_as(daemon, guest):
    """Restarts the daemon on a machine that has the group."""
    guest.run(f"""
        cp /etc/group /tmp/group; sed -i /^tracing:/d /etc/group
        echo tracing:x:{GROUP}: >>/etc/group
        mkdir /tmp/bin; cp "$(command -v rubato)" /tmp/bin""")
    daemon.kill()
    daemon.start()

    def run(uid, script, check=True):
        groups = "--clear-groups" if uid == STRANGER else f"--groups {GROUP}"
        return guest.run(f"cd /tmp; PATH=/tmp/bin:/usr/bin setpriv --reuid {uid} --regid {uid} "
                         f"{groups} bash -ec {shlex.quote(script)}", check=check)

    yield run
    guest.run("cp /tmp/group /etc/group")


def assert_refused(run_as, uid, cause, *commands):
    script = "\n".join(f"rubato {command} 2>&1 || echo status $?" for command in commands)
    answers = re.findall(r"(.*?)status (\d+)\n", run_as(uid, script).stdout, re.S)
    assert [(cause in text, status) for text, status in answers] == [(True, "1")] * len(commands), \
        answers


def test_a_stranger_can_do_nothing(daemon, guest, run_as):
    commands = ["status", "start x", "snapshot flight -o /tmp/x", "stop flight", "mark x",
                "print --follow flight"]
    guest.run("rubato start flight --mode overwrite; rubato snapshot flight")
    assert_refused(run_as, STRANGER, "group 'tracing'", *commands)
    guest.run("chmod 666 /run/rubato/control")
    assert_refused(run_as, STRANGER, "only root and the group", *commands)
    assert run_as(STRANGER, f"ls {daemon.state}/flight", check=False).status


def test_a_member_cannot_borrow_roots_rights(daemon, guest, run_as, rubato):
    guest.run("""
        mkdir -m 700 /tmp/private
        rubato start flight --mode overwrite -o /tmp/private/flight --hook 'touch /tmp/hooked'""")
    assert_refused(run_as, ALICE, "only root", "start x -o /tmp/x", "start x --hook true",
                   "start x -o exec:true", "start x --allow mark", "reload")
    assert_refused(run_as, ALICE, "only they and root",
                   *(f"{verb} flight" for verb in ("pause", "resume", "rotate", "stop")))
    assert_refused(run_as, ALICE, "Permission denied", "snapshot flight -o /tmp/private/x")

    stored = run_as(ALICE, """
        rubato mark hello
        rubato mark --run -- sh -c 'echo again >&$RUBATO_MARK_FD; ! cat <&$RUBATO_MARK_FD'
        rubato snapshot flight -o /tmp/mine >&2
        rubato print "$(rubato snapshot flight)" -e mark --count""").stdout
    assert stored == "2\n"
    assert guest.run(f"""
        find /tmp/private/flight -mindepth 1; [[ ! -e /tmp/hooked ]]
        find /tmp/mine {daemon.state}/user@{ALICE}/* ! -uid {ALICE} -o -perm /077
        cp -r /tmp/mine .""").stdout == ""
    assert marks(rubato, "mine") == ["hello", "again"]


def test_a_members_trace_stays_theirs(daemon, guest, run_as):
    place = f"{daemon.state}/user@{ALICE}/job"
    run_as(ALICE, f"rubato start job --buffer 64K; ! mv {place} {place}2")
    daemon.kill()
    daemon.start()
    assert_refused(run_as, BOB, "only they and root", "stop job")
    assert run_as(BOB, f"ls {place}", check=False).status
    run_as(ALICE, f"rubato stop job; rubato print {place} --count; rm -r {place}/*")

    run_as(BOB, "for i in {1..8}; do rubato start t$i --buffer 64K --mode overwrite; done")
    assert_refused(run_as, BOB, "may run 8 traces", "start t9")
    guest.run("rubato stop t1")


def test_a_member_has_a_share_of_memory(daemon, guest, run_as):
    total = int(guest.run("awk '/^MemTotal/ { print $2 }' /proc/meminfo").stdout) >> 10
    assert 660 < total < 1280  # so a share holds two buffers of 32 MiB, and not four
    assert_refused(run_as, ALICE, "your share is", "start x --buffer 64M",
                   "start x --buffer 32M --mode overwrite", "start x --frequency-buffer 64M")
    run_as(ALICE, "rubato start a -e mark --buffer 32M")
    daemon.kill()
    daemon.start()
    assert_refused(run_as, ALICE, "your share is", "start b --buffer 32M")
    run_as(ALICE, "rubato stop a; rubato start a -e mark --buffer 32M")
    run_as(BOB, "rubato start b -e mark --buffer 32M")
    run_as(BOB + 10, "rubato start c -e mark --buffer 32M")
    assert_refused(run_as, BOB + 11, "the whole group's share is", "start d --buffer 32M")

    guest.run("rubato start flight -e mark --mode overwrite --buffer 16M; rubato mark hello")
    assert_refused(run_as, ALICE, "leave out -o", "snapshot flight -o /tmp/copy")
    assert run_as(ALICE, 'rubato print "$(rubato snapshot flight)" --count -e mark').stdout == "1\n"


FETCH_AND_HOLD = """
import json, os, socket, time
def fetch():
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("/run/rubato/control")
        link.sendall(b'{"method": "io.rubato.Control.Fetch", "parameters": {"name": "flight"}}\\0')
        reply, files, _, _ = socket.recv_fds(link, 1 << 16, 1)
        return files[0] if files else json.loads(reply[:-1])["parameters"]["cause"]
held = fetch()
print(os.fstat(held).st_size > 0, fetch())
os.close(held)
while isinstance(fetch(), str):
    time.sleep(0.05)
"""


def test_a_fetched_snapshot_counts_until_it_is_closed(daemon, guest, run_as):
    guest.run("rubato start flight -e mark --mode overwrite --buffer 16M --frequency-buffer 8M")
    said = run_as(ALICE, f"python3 -ISc {shlex.quote(FETCH_AND_HOLD)}").stdout
    assert said.startswith("True ") and "your share is" in said


@pytest.mark.slow
def test_a_member_has_a_share_of_the_disk(daemon, guest, run_as, rubato):
    home = f"{daemon.state}/user@{ALICE}"
    guest.run(f"""mkdir -p {daemon.state}; mount -t tmpfs -o size=8M,mode=755 none {daemon.state}
        rubato start flight -e mark --mode overwrite --buffer 256k""")
    run_as(ALICE, "rubato start mine -e mark --buffer 64k")
    daemon.kill()
    daemon.start()
    guest.run("""numbered-marks 0 0 60000 500; numbered-marks 1 0 20000 500
        while rubato status mine; do sleep 0.1; done""")
    assert "user's share of 819" in daemon.status("mine")["problem"]["cause"]
    stopped = run_as(ALICE, "rubato stop mine", check=False)
    assert 700 < int(guest.run(f"du -sk {home}; cp -r {home}/mine .").stdout.split()[0]) <= 840
    recorded, lost, _ = summary(stopped.stderr)
    info = rubato.info("mine")
    assert (info["events"], info["lost"]) == (recorded, lost) and recorded + lost == 80000

    assert_refused(run_as, ALICE, "user's share", "snapshot flight", "start again -e syscalls")
    assert_refused(run_as, ALICE, "only root", "start again --reserve 0")
    guest.run("rubato snapshot flight")
    run_as(BOB, "rubato snapshot flight")
    run_as(ALICE, f"rm -r {home}/mine/*; rubato snapshot flight")


def test_sudo_gives_the_files_to_its_user(daemon, guest):
    assert guest.run(f"""
        export SUDO_UID={ALICE} SUDO_GID={ALICE}
        rubato start flight --mode overwrite -o /tmp/out
        rubato snapshot flight -o /tmp/copy >&2; rubato stop flight
        find /tmp/out /tmp/copy ! -uid {ALICE}""").stdout == ""
