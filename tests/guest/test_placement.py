# SPDX-License-Identifier: MIT
"""Rubato's threads stay within their affinity, their cpuset and --cpu, and off isolated CPUs."""
import re

import pytest

NUMA = dict(kernel="6.12", cpus=4, nodes=2)
# Each line is a thread of the recorder, and the last is the command's own.
SHOW = """sh -c 'sleep 0.3; grep -hE "^(Name|Cpus_allowed_list)" /proc/$PPID/task/*/status \
    /proc/$$/status'"""


def places(text):
    return dict(re.findall(r"Name:\t(\S+)\nCpus_allowed_list:\t(\S+)", text))


def record(guest, launcher, options=""):
    return places(guest.run(
        f"{launcher} rubato record -e mark -o /tmp/t --force {options} -- {SHOW}").stdout)


def assert_drains(found, first, second):
    """A node that has no ring has no thread."""
    assert found.get("rubato-drain/0", first) == first and found["rubato-drain/1"] == second


@pytest.mark.machine(**NUMA)
def test_threads_keep_to_the_cpus_that_they_were_given(daemon, guest):
    assert_drains(record(guest, "taskset -c 1,2"), "1", "2")
    assert set(record(guest, "taskset -c 0").values()) == {"0"}
    assert set(record(guest, "taskset -c 0", "--cpu 3").values()) == {"0"}

    found = record(guest, "", "--cpu 3")
    assert_drains(found, "3", "3")
    assert (found["rubato-keeper"], found["sh"]) == ("3", "0-3")

    guest.run("""mkdir /tmp/cgroup; mount -t cgroup2 none /tmp/cgroup; cd /tmp/cgroup
        echo +cpuset >cgroup.subtree_control; mkdir few; echo 1,3 >few/cpuset.cpus""")
    assert_drains(record(guest, "echo $$ >/tmp/cgroup/few/cgroup.procs;"), "1", "3")
    guest.run("cd /tmp/cgroup; rmdir few; echo -cpuset >cgroup.subtree_control")

    guest.run("rubato start t -e mark --cpu 1,2")
    daemon.kill()
    daemon.start()
    found = places(guest.run(
        f"sleep 0.3; grep -hE '^(Name|Cpus_allowed_list)' /proc/{daemon.job.pid}/task/*/status"
    ).stdout)
    assert_drains(found, "1", "2")


@pytest.mark.slow
@pytest.mark.machine(**NUMA, append="isolcpus=1 nohz_full=3")
def test_threads_keep_off_isolated_cpus(tracer):
    assert_drains(record(tracer, ""), "0", "2")
    found = record(tracer, "taskset -c 0-3", "--hook true --profile 9")
    assert_drains(found, "0", "2")
    assert {found[f"rubato-{name}"] for name in ("keeper", "hook", "maps")} == {"0,2"}
    assert found["sh"] == "0-3"
    assert_drains(record(tracer, "taskset -c 0-3", "--cpu 3"), "0", "2")
    assert set(record(tracer, "taskset -c 1").values()) == {"1"}
