# SPDX-License-Identifier: MIT
"""The builds that tests run: user space by meson, and modules for each guest kernel."""
import functools
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import BUILD, ROOT, HarnessError, kernel as kernels, sysroot
from .lock import locked
from .machine import ARCHES, HOST, KERNELS
from .process import install_packages, run

TESTS = ROOT / "tests"
FEW_GROUPS = "exceptions ipi kmem nbd sched signal skb task timer"


class Tree:
    """A meson build folder. bin/ links to each of its programs."""

    def __init__(self, name, *options):
        self.path = BUILD / name
        self.bin = self.path / "bin"
        self.plugin_path = f"{self.path}/contrib/plugins:{self.path}/tests/plugins"
        self._options = ["-Dkmod=disabled", "-Dman=disabled", *options]

    def configure(self):
        """Meson does not notice a new file in a listed folder, so that is checked here."""
        sources = sorted(path for folder in ("unit", "programs", "fuzz")
                         for path in TESTS.glob(f"{folder}/*.c"))
        wanted = repr([ROOT, self._options, sources])
        stamp = self.path / "configured-for"
        with self._locked():
            if stamp.exists() and stamp.read_text() == wanted:
                run("ninja", "-C", self.path, "build.ninja")
                return
            again = ["--reconfigure"] if (self.path / "build.ninja").exists() else []
            run("meson", "setup", *again, *self._options, self.path, ROOT)
            stamp.write_text(wanted)

    def make(self, programs):
        """Builds the programs of these names, if the tree has such.

        With rubato comes all else that a plain build makes, which it may load or run.
        """
        self.configure()
        targets = json.loads((self.path / "meson-info/intro-targets.json").read_text())
        paths = [Path(target["filename"][0]) for target in targets
                 if target["type"] == "executable"]
        paths = [path for path in paths if path.name in programs]
        if not paths:
            return
        with self._locked():
            self.bin.mkdir(exist_ok=True)
            for path in paths:
                link = self.bin / path.name
                if link.resolve() != path:
                    link.unlink(missing_ok=True)
                    link.symlink_to(path)
            result = run("ninja", "-C", self.path, "--quiet", "-k", "0",
                         *(["all"] if "rubato" in programs else []),
                         *(path.relative_to(self.path) for path in paths), check=False)
        if result.status:
            raise HarnessError(f"the build failed:\n{result.stdout}{result.stderr}")

    def _locked(self):
        return locked(self.path.with_suffix(".lock"))


PLAIN = Tree("plain", "-Dwerror=true")
SANITIZED = Tree("sanitized", "-Dwerror=true", "-Db_sanitize=address,undefined", "-Db_lundef=false",
                 "-Doptimization=1", "-Dc_args=-fno-sanitize-recover=all")


@functools.cache
def tree_for(arch):
    """What a guest runs. For armhf it is the smallest build, for the first kernel."""
    if arch == HOST:
        return PLAIN
    with ThreadPoolExecutor() as pool:
        tools = pool.submit(install_packages, "arm", arch)
        kernel = pool.submit(kernels.get, KERNELS[0], arch)
        root = sysroot.get(arch)
        tools.result()
    place = BUILD / f"{arch}-sysroot.ini"
    flags = ["--sysroot", str(root)]
    text = (f"[properties]\nsys_root = '{root}'\n"
            f"pkg_config_libdir = '{root}/usr/lib/{ARCHES[arch].triplet}/pkgconfig'\n"
            f"[built-in options]\nc_args = {flags}\nc_link_args = {flags}\n")
    if not place.exists() or place.read_text() != text:
        # Meson reads cross files only for a new folder.
        shutil.rmtree(BUILD / arch, ignore_errors=True)
        BUILD.mkdir(parents=True, exist_ok=True)
        place.write_text(text)
    files = [ROOT / f"contrib/cross/{arch}.ini", place]
    options = ["-Dwerror=true", "-Dprefix=/usr", f"-Dkernel_dir={kernel.result().headers}"]
    if arch == "armhf":
        files += [ROOT / "contrib/cross/small.ini", ROOT / "contrib/cross/smallest.ini"]
        options += ["-Dkmod=enabled", "-Dtests=enabled"]
    return Tree(arch, *(f"--cross-file={file}" for file in files), *options)


def _sources(name):
    return ROOT / "kmod" if name == "rubato" else TESTS / "modules"


@functools.cache
def module(kernel, name, sparse=False, without=()):
    """Builds rubato.ko, perhaps without some parts, or tests/modules/NAME.c. Returns its path."""
    out = BUILD / "modules" / kernel.release / (f"{name}-in-part" if without else name)
    arguments = [f"RUBATO_{part.upper()}=n" for part in without]
    # Elsewhere the bridge has the other groups' events, which saves seconds of building.
    if without or kernel.arch != HOST or kernel.release.endswith("rt-amd64"):
        arguments.append(f"RUBATO_GROUPS={FEW_GROUPS}")
    if kernel.arch != HOST:
        arch = ARCHES[kernel.arch]
        arguments += [f"ARCH={arch.kbuild}", f"CROSS_COMPILE={arch.triplet}-", "CONFIG_DEBUG_INFO="]
    if name != "rubato":
        source = _sources(name) / f"{name}.c"
        if not source.exists():
            raise HarnessError(f"there is no test module {source}")
        arguments.append(f"TEST_MODULE={name}")
        if '"kmod/' in source.read_text():
            exports = module(kernel, "rubato").with_name("Module.symvers")
            arguments.append(f"KBUILD_EXTRA_SYMBOLS={exports}")
    with locked(out.parent / f"{name}.lock"):
        result = run(ROOT / "kmod/scripts/build-module", "-ws" if sparse else "-w", kernel.headers,
                     _sources(name), out, *arguments, check=False, env=kernel.environment)
    if result.status:
        raise HarnessError(f"{name}.ko does not build for {kernel.release}:\n"
                           f"{result.stdout}{result.stderr}")
    return out / f"{name}.ko"


def words(text):
    """The words of a script or test, among which are the programs and modules that it uses."""
    return set(re.findall(r"[\w-]+", text))


def modules_among(names):
    known = {"rubato", *(path.stem for path in TESTS.glob("modules/*.c"))}
    return sorted(known & names)


def modules(kernel, names):
    """Builds the modules among names ahead of time, so that no guest waits for a compiler."""
    for name in modules_among(names):
        module(kernel, name)
