# SPDX-License-Identifier: MIT
"""Debian's packages of any suite and architecture, to unpack and never to install."""
import functools
import os
import platform
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import CACHE, HarnessError
from .lock import locked
from .process import run

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class Suite:
    release: str
    backports: bool = False

    def __str__(self) -> str:
        return f"{self.release}-backports" if self.backports else self.release

    @property
    def is_the_hosts(self) -> bool:
        """Whether its programs run on this machine's libraries."""
        return self.release == platform.freedesktop_os_release().get("VERSION_CODENAME")


DEBIAN_12, DEBIAN_13 = Suite("bookworm"), Suite("trixie")


def _update(name: str, arch: str, settings: dict[str, object]) -> list[str]:
    """Updates package lists of our own, which takes no root, and returns apt's options for them."""
    if not shutil.which("apt-get"):
        raise HarnessError("guests come from Debian's packages: install apt and dpkg, or work in "
                           "a Debian container")
    state = CACHE / "apt" / f"{name}-{arch}"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    settings = {"Dir::State::lists": state / "lists", "Dir::Cache": state,
                "Dir::Cache::pkgcache": "pkgcache.bin", "Dir::State::status": "/dev/null",
                "APT::Architecture": arch, "APT::Architectures": arch,
                "Acquire::Languages": "none", "Acquire::Retries": 3, **settings}
    words = [f"-o{name}={value}" for name, value in settings.items()]
    # An unrelated source may fail; a package that is missing for it is reported later.
    with locked(state / "update.lock"):
        run("apt-get", *words, "update", check=False)
    return words


@functools.cache
def _mirrors() -> dict[str, str]:
    """Where this machine gets Debian from, by the archive's label."""
    if mirror := os.environ.get("RUBATO_DEBIAN_MIRROR", "").strip():
        return {"Debian": mirror}
    arch = run("dpkg", "--print-architecture").stdout.strip()
    listing = run("apt-get", *_update("host", arch, {"Acquire::Retries": 0}), "indextargets",
                  "--format", "$(LABEL)\t$(REPO_URI)").stdout
    mirrors = dict(line.split("\t") for line in listing.splitlines())
    if "Debian" not in mirrors:
        raise HarnessError("guests come from Debian's packages, and apt reaches no Debian mirror: "
                           "check the network, or put one's address in RUBATO_DEBIAN_MIRROR")
    return mirrors


@functools.cache
def options(suite: Suite, arch: str) -> list[str]:
    main = _mirrors()["Debian"].rstrip("/")
    sources = [(main, suite.release),
               (_mirrors().get("Debian-Security", f"{main}-security"), f"{suite.release}-security")]
    settings: dict[str, object] = {"Dir::Etc::SourceParts": "/dev/null"}
    if suite.backports:
        sources.append((main, str(suite)))
        settings["APT::Default-Release"] = suite
    listing = CACHE / "apt" / f"{suite}.list"
    text = "".join(f"deb [signed-by={KEYRING}] {where} {name} main\n" for where, name in sources)
    with locked(listing.with_suffix(".lock")):
        if not listing.exists() or listing.read_text() != text:
            listing.write_text(text)
    return _update(str(suite), arch, {**settings, "Dir::Etc::SourceList": listing})


def dependencies(suite: Suite, arch: str, packages: set[str]) -> set[str]:
    """What these packages name themselves, without the choices between several."""
    listing = run("apt-cache", *options(suite, arch), "depends", *packages, check=False).stdout
    return set(re.findall(r"^  Depends: ([^<\s]+)$", listing, re.MULTILINE))


def with_dependencies(suite: Suite, arch: str, packages: list[str]) -> list[str]:
    plan = run("apt-get", *options(suite, arch), "--simulate", "--no-install-recommends", "install",
               *packages).stdout
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


def unpack(suite: Suite, arch: str, packages: list[str], root: Path) -> None:
    """Adds their files to a folder whose bin, sbin and lib are those of its usr."""
    def unpack_one(package: Path) -> None:
        run("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x '
            '--keep-directory-symlink --exclude=./usr/share/{doc,locale,man}', package, cwd=root)
        package.unlink()

    for name in ("bin", "sbin", "lib"):
        if not (root / name).exists():
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
    run("apt-get", *options(suite, arch), "download", *packages, cwd=root)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack_one, list(root.glob("*.deb"))))
