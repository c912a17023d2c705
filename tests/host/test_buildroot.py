# SPDX-License-Identifier: MIT
"""The Buildroot package."""
import os

from harness import ROOT
from harness.process import run

CHOSEN = ("RUBATO_ANALYSIS", "ZSTD", "ELFUTILS", "XZ", "BINUTILS", "SQLITE", "LIBEDIT",
          "NCURSES_WCHAR")


def test_the_buildroot_package_names_real_options_and_files(tmp_path):
    """Make expands it alone: this is no test of Buildroot."""
    (tmp_path / "Makefile").write_text(f"""
include {ROOT}/contrib/buildroot/external.mk
$(RUBATO_SITE)/all:
\tmeson setup $(RUBATO_CONF_OPTS) build $(@D)
\tcd $(@D) && ls $(RUBATO_LICENSE_FILES) $(RUBATO_MODULE_SUBDIRS)/Kbuild
\t$(RUBATO_INSTALL_CONFIG)
\t$(RUBATO_INSTALL_INIT_SYSV)
""")
    run("make", f"BR2_EXTERNAL_RUBATO_PATH={ROOT}/contrib/buildroot", "INSTALL=install",
        "TARGET_DIR=target", *(f"BR2_PACKAGE_{name}=y" for name in CHOSEN), cwd=tmp_path)
    config = (tmp_path / "build/config.h").read_text()
    assert all(f"#define HAVE_{name} " in config
               for name in ("ANALYSIS", "DW", "LZMA", "IBERTY", "SQLITE", "EDIT", "NCURSES"))
    assert "#undef HAVE_NUMA" in config and "#undef HAVE_DEBUGINFOD" in config
    assert os.access(tmp_path / "target/etc/init.d/S15rubatod", os.X_OK)
