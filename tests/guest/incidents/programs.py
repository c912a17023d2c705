# SPDX-License-Identifier: MIT
"""Finds the programs that an incident needs, and moves them into the guest's memory.

A wait for one of the host's folders would be a true stall, and not the planted one.
"""
import functools
import os
import re
import shlex
import shutil
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, HarnessError, apt, build
from harness.lock import locked
from harness.machine import HOST
from harness.process import progress, run

ALWAYS = ("rubato", "workload", "bash", "sleep", "taskset")
SETTINGS = ("/etc/ld.so.cache", "/etc/localtime", "/etc/nsswitch.conf", "/etc/passwd")
DEBIAN = BUILD / "incidents"
LIBRARIES = DEBIAN / "usr/lib/x86_64-linux-gnu"


def _make_database():
    """An empty cluster for PostgreSQL, whose initdb is slow under emulation and refuses root."""
    initdb, = DEBIAN.glob("usr/lib/postgresql/*/bin/initdb")
    ordinary = []
    if os.getuid() == 0:
        ordinary = ["setpriv", "--reuid=65534", "--inh-caps=+dac_override",
                    "--ambient-caps=+dac_override"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        run(*ordinary, initdb, "--no-sync", "--no-locale", "--wal-segsize=1", "--auth=trust",
            "--username=postgres", f"{folder}/database", cwd=folder,
            env={"LD_LIBRARY_PATH": str(LIBRARIES)})
        run("tar", "-cf", DEBIAN / "database.tar", "database", cwd=folder)


@functools.cache
def _unpack():
    """The section [incidents] of tests/packages, with what it needs and the host lacks."""
    section = (ROOT / "tests/packages").read_text().split("[incidents]")[1].split("\n\n")[0]
    named, done = section.split(), DEBIAN / "done"
    with locked(DEBIAN.with_suffix(".lock")):
        if done.exists() and done.read_text() == section:
            return
        progress(f"unpacking {', '.join(named)} into {DEBIAN}")
        shutil.rmtree(DEBIAN, ignore_errors=True)
        DEBIAN.mkdir()
        suite = apt.DEBIAN_12 if apt.DEBIAN_12.is_the_hosts else apt.DEBIAN_13
        listing = run("dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n").stdout
        installed = re.findall(r"^installed (\S+)", listing, re.MULTILINE)
        # By prefix, since postgresql only stands for postgresql-15 and the like.
        packages = [name for name in apt.with_dependencies(suite, HOST, named)
                    if name.startswith(tuple(named)) or name not in installed]
        apt.unpack(suite, HOST, packages, DEBIAN)
        _make_database()
        done.write_text(section)


def _find(names):
    """Debian's packages are fetched only for an incident that the host's programs cannot serve."""
    def search(*folders):
        path = ":".join(map(str, [build.PLAIN.bin, *folders, "/usr/sbin", "/usr/bin"]))
        return {name: shutil.which(name, path=path) for name in names}

    found = search()
    if not all(found.values()):
        _unpack()
        found = search(*DEBIAN.glob("usr/lib/postgresql/*/bin"), DEBIAN / "sbin", DEBIAN / "bin")
    if missing := [name for name in names if not found[name]]:
        raise HarnessError(f"no package in tests/packages has {', '.join(missing)}")
    return [Path(path) for path in found.values()]


def _with_links(path):
    """Each symbolic link on the way to a file, and the file."""
    path = path.parent.resolve() / path.name
    return [path, *_with_links(path.parent / path.readlink())] if path.is_symlink() else [path]


def _copy(paths, folder):
    return f"cp {shlex.join(map(str, paths))} {folder}" if paths else ""


def into_memory(names):
    """A script after which these programs are on the PATH, and start without the host."""
    programs = _find([*ALWAYS, *names])
    listing = run("ldd", *programs, check=False, env={"LD_LIBRARY_PATH": str(LIBRARIES)}).stdout
    libraries = sorted(set(map(Path, re.findall(r"(?<=[\t ])/\S+", listing))))
    hosts = {str(link) for path in [*programs, *libraries, *map(Path, SETTINGS)]
             if BUILD not in path.parents for link in _with_links(path) if link.exists()}
    return f"""
        mkdir -p /run/bin /run/lib
        {_copy([path for path in programs if BUILD in path.parents], "/run/bin")}
        {_copy([path for path in libraries if BUILD in path.parents], "/run/lib")}
        # /usr and /etc are overlays, which take a file into memory at its first change.
        touch -ach {shlex.join(sorted(hosts))}
        export PATH=/run/bin:/usr/sbin:/usr/bin LD_LIBRARY_PATH=/run/lib LC_ALL=C
        type -P {shlex.join(path.name for path in programs)} >/dev/null  # learns where they are not
        export DEBIAN={shlex.quote(str(DEBIAN))}
        """
