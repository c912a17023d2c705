# SPDX-License-Identifier: MIT
"""Builds Rubato and runs it in QEMU guests. tests/README.md describes its use."""
import os
from pathlib import Path

HARNESS = Path(__file__).resolve().parent
ROOT = HARNESS.parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "rubato"
BUILD = Path(os.environ.get("RUBATO_BUILD_DIR") or ROOT / "build-tests").resolve()

# Debian keeps depmod and modprobe off an ordinary user's PATH.
os.environ["PATH"] += ":/usr/sbin:/sbin"

# All checkouts share what was compiled before. Kbuild finds ccache on the PATH.
os.environ["PATH"] = f"/usr/lib/ccache:{os.environ['PATH']}"
os.environ.update(CCACHE_DIR=str(CACHE / "ccache"), CCACHE_BASEDIR=str(ROOT), CCACHE_NOHASHDIR="1")

# Debian's profile sets this, and the commands that read would then ask its server.
os.environ.pop("DEBUGINFOD_URLS", None)


class HarnessError(Exception):
    """A failure whose message says all there is to say."""
