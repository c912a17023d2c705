# SPDX-License-Identifier: MIT
"""What has been promised: the stored format, and the installed library."""
import os
import re

from harness import ROOT
from harness.process import run

SAMPLE = ROOT / "tests/samples/version-1"


def test_the_version_1_sample_still_reads(rubato):
    events = rubato.events(SAMPLE)
    assert (len(events), rubato.info(SAMPLE)["lost"]) == (974, 0)
    assert [(event["comm"], event["fields"]["filename"]) for event in events
            if event["event"] == "sched:sched_process_exec"] == [
        ("sh", "/bin/sh"), ("cat", "/usr/bin/cat"), ("true", "/bin/true")]
    failed = [each for each in events if each["comm"] == "cat" and "openat" in each["event"]][-2:]
    assert (failed[0]["fields"]["filename"], failed[1]["fields"]["ret"]) == ("/nonexistent", -2)
    assert abs(failed[0]["time"] - 16877719436) <= failed[0]["error_ns"]
    assert rubato.events(SAMPLE, "-e", "frequency:state")


def test_the_manuals_example_builds_against_the_installed_library(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "usr"
    run("meson", "setup", build, ROOT, "-Dkmod=disabled", "-Dtests=disabled", "--buildtype=plain",
        "--prefix=/usr", "--libdir=lib")
    run("meson", "install", "-C", build, "--destdir", tmp_path)
    example = (ROOT / "docs/man/librubato.3.scd").read_text().split("```")[1]
    (tmp_path / "opens.c").write_text(example.replace("\\\\", "\\"))
    env = {**os.environ, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
           "LD_LIBRARY_PATH": prefix / "lib"}
    flags = run("pkg-config", "--define-prefix", "--cflags", "--libs", "rubato", env=env).stdout
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "opens.c", *flags.split(),
        cwd=tmp_path)
    assert "/nonexistent" in run(tmp_path / "a.out", SAMPLE, env=env).stdout.split()

    header = (prefix / "include/rubato/rubato.h").read_text()
    declared = re.findall(r"^\w.*\b(rubato_\w+)\(", header, re.MULTILINE)
    symbols = run("nm", "-D", "--defined-only", prefix / "lib/librubato.so").stdout
    assert sorted(re.findall(r" [TDBR] (\w+)", symbols)) == sorted(declared)
