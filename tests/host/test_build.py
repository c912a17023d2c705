# SPDX-License-Identifier: MIT
"""The build as a user or a packager runs it."""
import os
import platform
import re
import shutil

import pytest

from harness import ROOT, build, changed_headers, kernel
from harness.process import run

FIND_HEADERS = ROOT / "kmod/scripts/find-headers"


def targets(folder):
    return {target["name"] for target in run("meson", "introspect", "--targets", folder).json()}


def source_files():
    return {path for folder in ("common", "kmod") for path in (ROOT / folder).rglob("*")}


def fake_headers(folder, release):
    (folder / "include/generated").mkdir(parents=True)
    (folder / "Makefile").touch()
    (folder / "include/generated/utsrelease.h").write_text(f'#define UTS_RELEASE "{release}"\n')
    return [str(folder), release]


def test_plain_build_installs_the_command_and_the_module(tmp_path):
    folder, staged = tmp_path / "build", tmp_path / "staged"
    sources = source_files()
    run("meson", "setup", folder, ROOT, "--buildtype=plain")
    run("meson", "compile", "-C", folder)
    run("meson", "install", "-C", folder, env={**os.environ, "DESTDIR": staged})
    assert source_files() == sources

    release = run(FIND_HEADERS).stdout.split()[1]
    module = staged / "lib/modules" / release / "extra/rubato.ko"
    assert run("modinfo", "-F", "vermagic", module).stdout.split()[0] == release
    libraries = ":".join(str(path.parent) for path in staged.rglob("librubato.so"))
    version = run(staged / "usr/local/bin/rubato", "--version", env={"LD_LIBRARY_PATH": libraries})
    assert run("meson", "introspect", "--projectinfo", folder).json()["version"] in version.stdout

    driver = tmp_path / "driver"
    driver.mkdir()
    (driver / "Kbuild").write_text(f"obj-m := driver.o\n"
                                   f"ccflags-y := -I{staged}/usr/local/include/rubato/kernel\n"
                                   f"KBUILD_EXTRA_SYMBOLS := {module.with_suffix('.symvers')}\n")
    (driver / "driver.c").write_text('#include <rubato.h>\n#include <linux/module.h>\n'
                                     'int init_module(void) { rubato_printk("%d", 1); return 0; }\n'
                                     'MODULE_LICENSE("GPL");\n')
    run("make", "-C", run(FIND_HEADERS).stdout.split()[0], f"M={driver}",
        "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
    assert run("modinfo", "-F", "depends", driver / "driver.ko").stdout == "rubato\n"

    built = (folder / "kmod/rubato.ko").stat().st_mtime_ns
    run("meson", "compile", "-C", folder)
    assert (folder / "kmod/rubato.ko").stat().st_mtime_ns == built


def test_kernel_dir_chooses_the_kernel(tmp_path):
    newer = kernel.get("6.12")
    run("meson", "setup", tmp_path, ROOT, f"-Dkernel_dir={newer.headers}")
    installed = run("meson", "introspect", "--installed", tmp_path).json().values()
    assert f"/lib/modules/{newer.release}/extra/rubato.ko" in installed


@pytest.mark.parametrize("arch, elf_name", [
    ("arm64", "AArch64"), pytest.param("armhf", "ARM", marks=pytest.mark.slow)])
def test_the_module_builds_for_arm_on_the_newest_kernel(arch, elf_name):
    module = build.module(kernel.get("newest", arch, bootable=False), "rubato")
    assert f" {elf_name}\n" in run("readelf", "--file-header", module).stdout


def test_a_header_that_no_longer_compiles_costs_only_its_own_events(tmp_path):
    changed_headers.make(kernel.get("6.12"), tmp_path, "generated/events.o")
    events = set(re.findall(r'"(\w+:\w+)\\0"', (tmp_path / "generated/events.c").read_text()))
    assert {name.split(":")[0] for name in events} == {"kmem", "timer", "signal", "tlb"}
    assert {"kmem:kmalloc", "timer:hrtimer_start", "timer:tick_stop"} <= events
    assert not {"kmem:kfree", "timer:timer_start", "timer:itimer_expire"} & events
    assert "timer_start: needs linux_banner" in (tmp_path / "generated/events.log").read_text()


def test_user_space_alone_needs_no_headers(tmp_path):
    run("meson", "setup", tmp_path, ROOT, "-Dkmod=disabled", "-Dkernel_dir=/nowhere")
    assert "rubato" in targets(tmp_path)
    assert "rubato.ko" not in targets(tmp_path)


def test_a_machine_with_no_headers_builds_user_space_unless_it_asks_for_the_module(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for path in ROOT.iterdir():
        if path.name != "kmod":
            (source / path.name).symlink_to(path)
    shutil.copytree(ROOT / "kmod", source / "kmod")
    (source / "kmod/scripts/find-headers").write_text(
        f'#!/bin/sh\nexec {FIND_HEADERS} "$1" {tmp_path}/empty\n')
    result = run("meson", "setup", tmp_path / "build", source, "-Dtests=disabled")
    assert "the module is left out" in result.stdout
    assert {"rubato", "rubato.ko"} & targets(tmp_path / "build") == {"rubato"}
    result = run("meson", "setup", "--reconfigure", tmp_path / "build", source, "-Dkmod=enabled",
                 check=False)
    assert result.status == 1
    assert "ERROR: Problem encountered: No kernel headers are installed" in result.stdout


def test_missing_headers_get_cause_and_remedy(tmp_path):
    result = run("meson", "setup", tmp_path, ROOT, "-Dkernel_dir=/nowhere", check=False)
    assert result.status == 1
    for words in ("no configured kernel headers in /nowhere", "apt install", "-Dkmod=disabled"):
        assert words in result.stdout


def test_default_headers_are_the_running_kernels_else_the_newest(tmp_path):
    assert "No kernel headers are installed" in run(FIND_HEADERS, "", tmp_path, check=False).stderr
    fake_headers(tmp_path / "usr/src/linux-headers-99.9.0", "99.9.0")
    newest = fake_headers(tmp_path / "usr/src/linux-headers-99.12.0", "99.12.0")
    (tmp_path / "usr/src/linux-headers-99.13.0-common").mkdir()
    assert run(FIND_HEADERS, "", tmp_path).stdout.split() == newest
    running = fake_headers(tmp_path / f"lib/modules/{platform.release()}/build", platform.release())
    assert run(FIND_HEADERS, "", tmp_path).stdout.split() == running


@pytest.mark.parametrize("typed", ["linux", "linux/", "./linux", "~/linux"])
def test_kernel_dir_as_users_type_it(tmp_path, typed):
    expected = fake_headers(tmp_path / "linux", "6.6.6")
    result = run(FIND_HEADERS, typed, cwd=tmp_path, env={**os.environ, "HOME": tmp_path})
    assert result.stdout.split() == expected


def test_another_distribution_is_told_what_to_install(tmp_path):
    (tmp_path / "os-release").write_text("ID=fedora\nVERSION_ID=40\n")
    result = run(ROOT / "tests/install-packages", "guest",
                 env={**os.environ, "OS_RELEASE": tmp_path / "os-release"})
    assert "qemu-system-x86" in result.stderr
    assert "clang-tidy" not in result.stderr
