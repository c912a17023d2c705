# SPDX-License-Identifier: MIT
"""A module, a daemon and a command line of different versions.

The older ones are today's files with their version, and the names of what they lack, overwritten.
"""
import re
import signal

import pytest

from harness import ROOT, build
from harness.daemon import Daemon, marks

pytestmark = pytest.mark.machine(kernel="6.1")

VERSION = re.search(r'VERSION "(.*)"', (ROOT / "common/version.h").read_text())[1]
OLDER = re.sub(r"\d", "0", VERSION)


def older(guest, path, *lacking):
    data = path.read_bytes().replace(VERSION.encode(), OLDER.encode())
    if path.suffix == ".ko":  # a compiler may copy so short a text by words in the code itself
        data = data.replace(VERSION[:4].encode(), OLDER[:4].encode())
    for name in (f"{word}\0".encode() for word in lacking):
        assert name in data
        data = data.replace(name, b"?" + name[1:])
    copy = guest.dir / path.name
    copy.write_bytes(data)
    copy.chmod(0o755)
    return copy


def test_an_older_module_does_what_it_can(guest, rubato):
    guest.run(f"""insmod {older(guest, guest.module("rubato"))}
        without-rules rubato record -e default -o trace -- rubato mark works""")
    assert marks(rubato, "trace") == ["works"]
    assert f"version {OLDER} is loaded, and this program is {VERSION}" in \
        guest.run("rubato doctor").stdout
    result = guest.run("without-rules rubato record -e default --comm x --duration 1s",
                       check=False)
    assert result.status == 1 and f"version {OLDER}, is older than this program" in result.stderr
    assert "rmmod rubato; modprobe rubato" in result.stderr


def test_an_older_daemon_says_so_and_harms_nothing(daemon, guest, rubato):
    guest.run("""rubato start plain -e mark -o plain
        rubato start novel -e mark -o novel --keep-free 4K; rubato mark 1""")
    daemon.kill(signal.SIGTERM)
    program = older(guest, build.PLAIN.bin / "rubatod", "keep-free", "Rotate")
    old = guest.start(f"exec {program} --config {Daemon.config} --state {Daemon.state}")
    old.expect("rubatod: ready")
    guest.run("rubato status plain; rubato mark 2")
    for command, words in [
        ("start more --keep-free 1M", [f"rubatod {OLDER} has no option", "restart rubatod"]),
        ("rotate plain", ["MethodNotFound", "restart rubatod"]),
        ("status novel", ["UNHEALTHY", "newer rubatod", "go back to that version"]),
    ]:
        result = guest.run(f"rubato {command} 2>&1", check=False)
        assert result.status and all(word in result.stdout for word in words), result.stdout
    old.signal(signal.SIGTERM)
    old.wait()
    daemon.start()
    guest.run("rubato mark 3; rubato stop plain; rubato stop novel")
    assert marks(rubato, "plain") == marks(rubato, "novel") == ["1", "2", "3"]
