# SPDX-License-Identifier: MIT
"""What rubatod lets root, the group `tracing` and everybody else do."""
import re
import shlex

import pytest

from harness.daemon import marks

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


def test_sudo_gives_the_files_to_its_user(daemon, guest):
    assert guest.run(f"""
        export SUDO_UID={ALICE} SUDO_GID={ALICE}
        rubato start flight --mode overwrite -o /tmp/out
        rubato snapshot flight -o /tmp/copy >&2; rubato stop flight
        find /tmp/out /tmp/copy ! -uid {ALICE}""").stdout == ""
