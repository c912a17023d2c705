# SPDX-License-Identifier: MIT
"""Mistakes on the command line. All are found before the module is looked for."""
import re

import pytest


def test_every_command_has_help(rubato):
    names = re.findall(r"^  (\w+) +[A-Z]", rubato("--help").stdout, re.MULTILINE)
    assert "record" in names
    for name in names:
        text = rubato(name, "--help").stdout
        assert text.startswith(f"Usage: rubato {name}")
        assert rubato("help", name).stdout == text


def test_version(rubato):
    assert re.fullmatch(r"rubato \d+\.\d+\.\d+\n", rubato("--version").stdout)


@pytest.mark.parametrize("arguments, said", [
    ("", "Usage: rubato COMMAND"),
    ("recrod", "did you mean record?"),
    ("record --bufer=4M", "did you mean --buffer?"),
    ("record -Z", "unknown option -Z"),
    ("record --buffer", "--buffer needs a value"),
    ("record --force=no", "--force takes no value"),
    ("record --buffer lots", "--buffer: 'lots' is not a size"),
    ("record --buffer 0", "more than zero"),
    ("record --duration -1", "not a length of time"),
    ("record --mode ring", "choose discard or overwrite"),
    ("record --cpu 3-1", "not a list of CPUs"),
    ("record --buffer 64k --subbuf-size 64k", "cannot hold two sub-buffers"),
    ("record --mode overwrite --rotate-every 1s", "no chunks to rotate"),
    ("record --rotate-size 8M --keep-size 1M", "no room for one chunk"),
    ("record --hook true;false", "no shell"),
    ("record --mode \033[2J", r"'\x1b[2J'"),
])
def test_wrong_usage_exits_with_2(rubato, arguments, said):
    result = rubato(*arguments.split(), check=False)
    assert (result.status, result.stdout) == (2, "")
    assert said in result.stderr


@pytest.mark.parametrize("command, status", [("no-such", 127), ("./plain", 126), ("/", 126)])
def test_a_command_that_cannot_run_leaves_no_trace(rubato, host, command, status):
    (host.dir / "plain").touch()
    result = rubato("record", "-o", "t", "--", command, check=False)
    assert result.status == status and f"cannot run '{command}'" in result.stderr
    assert not (host.dir / "t").exists()


def test_output_that_cannot_be_written_is_a_failure(host):
    result = host.run("rubato --help >/dev/full", check=False)
    assert result.status == 1 and "No space left" in result.stderr
