# SPDX-License-Identifier: MIT
"""Only the module's recorder talks to the module's device."""
import re

from harness import ROOT


def test_the_device_is_known_to_one_folder():
    folders = {path.parent.relative_to(ROOT).as_posix()
               for top in ("consumer", "daemon") for path in (ROOT / top).rglob("*.[ch]")
               if re.search(r"\b(RUBATO_IOC|RUBATO_DEVICE|module_call)", path.read_text())}
    assert folders == {"daemon/recorder/module"}
