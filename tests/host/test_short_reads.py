# SPDX-License-Identifier: MIT
"""Whatever is stored reads the same from a file system that hands it out in small pieces."""
import gzip
import shutil

import pytest

from harness import ROOT
from host import dumps

STINGY = r"""
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pread64(int fd, void *to, size_t size, off_t offset)
{
    static int told;
    if (!told++)
        write(2, "stingy\n", 7);
    return syscall(SYS_pread64, fd, to, size < 5 ? size : 5, offset);
}
"""


@pytest.mark.parametrize("command", [
    "print version-1", "print flat-1/plain.rbt", "print flat-1/compressed.rbt", "print cut.rbt",
    "print log", "print log-1/stream", "search dump --string needle"])
def test_short_reads_change_nothing(host, command):
    shutil.copytree(ROOT / "tests/samples", host.dir, dirs_exist_ok=True)
    (host.dir / "log").write_bytes(gzip.decompress((host.dir / "log-1/file.gz").read_bytes()))
    (host.dir / "cut.rbt").write_bytes((host.dir / "flat-1/plain.rbt").read_bytes()[:-100])
    (host.dir / "dump").write_bytes(dumps.kdump({0: b"a needle" * dumps.PAGE}, "zlib"))
    host.call("cc", "-shared", "-fPIC", "-xc", "-", "-o", "stingy.so", input=STINGY.encode())

    usual = host.run(f"rubato {command}", check=False)
    short = host.run(f"""ASAN_OPTIONS+=:verify_asan_link_order=0
        LD_PRELOAD=./stingy.so rubato {command}""", check=False)
    assert usual.stdout and (short.stdout, short.status) == (usual.stdout, usual.status)
    assert short.stderr == "stingy\n" + usual.stderr
