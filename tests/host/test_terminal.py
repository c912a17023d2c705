# SPDX-License-Identifier: MIT
"""Binary outputs on terminals. guest/test_flat.py runs the recipes for adb, which record."""
import os

import pytest

from host import scene

OUTPUTS = pytest.mark.parametrize("command", [
    "export scene --format flat", "export scene --format perfetto", "repair scene",
    "report scene --format html"])


def contents(host, rubato, command, data):
    """What must agree. A flat file has a random number in every block."""
    if "flat" not in command and "repair" not in command:
        return data
    (host.dir / "got.rbt").write_bytes(os.fsencode(data))
    return rubato("print", "got.rbt").stdout


@OUTPUTS
def test_it_arrives_whole_even_if_messages_would_go_the_same_way(host, rubato, command):
    scene.write(host)
    line = f"rubato {command} -o"
    expected = contents(host, rubato, command, host.run(f"{line} -").stdout)
    assert len(expected) > 1000
    for script in (f"exec-out '{line} -'", f"exec-out 'stty opost -onlcr; {line} -'",
                   f"{line} - 2>&1", f"{line} - >both 2>&1; cat both"):
        assert contents(host, rubato, command, host.run(script).stdout) == expected, script


@OUTPUTS
def test_a_terminal_that_would_change_it_is_refused(host, command):
    scene.write(host)
    for modes in ("sane", "opost -onlcr tab3", "opost -onlcr olcuc", "opost -onlcr ocrnl"):
        result = host.call("exec-out", f"stty {modes}; rubato {command} -o -", check=False)
        assert result.status == 2 and "terminal" in result.stdout.lower(), modes
        assert len(result.stdout) < 300


def test_a_terminal_may_be_named(host, rubato):
    scene.write(host)
    line = "ln -sf $(tty) line.rbt; rubato export scene --format flat -o line.rbt"
    assert contents(host, rubato, "flat", host.call("exec-out", line).stdout) == \
        rubato("print", "scene").stdout
    result = host.call("exec-out", f"stty sane; {line}", check=False)
    assert result.status == 2 and "terminal" in result.stdout


def test_a_log_may_go_to_one_too(host, rubato):
    (host.dir / "log").write_bytes(os.fsencode(
        host.call("exec-out", "logger sample $(tty) >/dev/null").stdout))
    assert rubato.info("log")["events"] == 4
    assert host.call("exec-out", "stty sane; logger sample $(tty)", check=False).status


def test_messages_with_a_place_of_their_own_and_all_errors_are_shown(host):
    scene.write(host)
    host.call("exec-out", "rubato export scene --format flat -o - 2>said")
    assert "exported" in (host.dir / "said").read_text()
    result = host.call("exec-out", "rubato export absent --format flat -o -", check=False)
    assert result.status == 1 and "cannot open absent" in result.stdout
