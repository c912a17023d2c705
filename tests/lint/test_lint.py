# SPDX-License-Identifier: MIT
"""Each checker, over the whole tree or, with --changed, over what differs from main."""
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ROOT, HarnessError, apt, build, kernel, sysroot
from harness.machine import KERNELS
from harness.process import run

KERNEL_CODE = ("kmod/", "tests/modules/")


def git_files(*arguments):
    return set(run("git", *arguments, "-z", cwd=ROOT).stdout.split("\0")[:-1])


@pytest.fixture(scope="module")
def files(pytestconfig):
    if not (ROOT / ".git").exists():
        names = {str(path.relative_to(ROOT)) for path in ROOT.glob("[!b]*/**/*")}
    elif pytestconfig.option.changed:
        names = (git_files("diff", "--name-only", "--merge-base", "main")
                 | git_files("ls-files", "--others", "--exclude-standard"))
    else:
        names = git_files("ls-files", "--cached", "--others", "--exclude-standard")
    return sorted(name for name in names if (ROOT / name).is_file())


def head(name):
    with open(ROOT / name, "rb") as file:
        return file.read(200)


def written_in(files, suffixes, interpreter=None):
    return [name for name in files if name.endswith(suffixes)
            or interpreter and re.match(rb"#!.*\b" + interpreter + rb"\b", head(name))]


def check(command, names, separately=False, remedy=""):
    if not names:
        pytest.skip(f"no file for {command[0]} has changed")
    batches = [[name] for name in names] if separately else [names]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda batch: run(*command, *batch, check=False, cwd=ROOT), batches)
    if complaints := [result.stdout + result.stderr for result in results if result.status]:
        pytest.fail("".join(complaints)[:30000] + remedy, pytrace=False)


def llvm(tool):
    """Debian 12's on every host, since each version objects to other things."""
    root = Path("/")
    if not apt.DEBIAN_12.is_the_hosts:
        root = sysroot.tools(apt.DEBIAN_12, "clang-format-14", "clang-tidy-14")
    return root / "usr/lib/llvm-14/bin" / tool


def test_clang_format(files):
    check([llvm("clang-format"), "--dry-run", "--Werror", "--ferror-limit=1"],
          written_in(files, (".c", ".h", ".js", ".ts")),
          remedy=f"\n{llvm('clang-format')} -i FILE... mends these.")


def test_shellcheck(files):
    check(["shellcheck"], written_in(files, ".sh", rb"(ba)?sh"))


def test_flake8(files):
    check(["flake8"], written_in(files, ".py", rb"python3"))


def test_javascript_types(files):
    projects = {Path(name).with_name("jsconfig.json") for name in written_in(files, (".js", ".ts"))}
    check(["tsc", "--project"], sorted(projects), separately=True)


def test_sources_name_their_licence(files):
    sources = written_in(files, (".c", ".h", ".py", ".sh", ".js", "meson.build", "Kbuild"),
                         rb"\w+")
    assert [name for name in sources if b"SPDX-License-Identifier: " not in head(name)] == []


def test_clang_tidy(files):
    headers = [Path(name).name for name in files if name.endswith(".h")]
    # A changed header is checked through the files that include it.
    names = {name for name in files if name.endswith(".c")} | {
        str(path.relative_to(ROOT)) for folder in ("common", "consumer", "daemon", "tests/unit")
        for path in (ROOT / folder).rglob("*.c")
        if any(f'{header}"' in path.read_text() for header in headers)}
    names = sorted(name for name in names if not name.startswith(KERNEL_CODE))
    if names:
        build.PLAIN.make({"rubato"})  # for the generated headers
    # Examples and benchmarks that meson does not build include the library's header as users do.
    tidy = llvm("clang-tidy")
    resources = max(tidy.parents[1].glob("lib/clang/*"))
    check([tidy, "--quiet", "-p", build.PLAIN.path, f"--extra-arg=-resource-dir={resources}",
           f"--extra-arg=-I{ROOT}/common/log/include"], names, separately=True)


def test_sparse(files):
    modules = [Path(name).stem for name in files if re.fullmatch(r"tests/modules/.*\.c", name)]
    if any(name.startswith(("kmod/", "common/")) for name in files):
        modules.append("rubato")
    if not modules:
        pytest.skip("no kernel code has changed")
    complaints = []
    for name in modules:
        try:
            build.module(kernel.get(KERNELS[0]), name, sparse=True)
        except HarnessError as error:
            complaints.append(str(error))
    if complaints:
        pytest.fail("".join(complaints), pytrace=False)
