# SPDX-License-Identifier: MIT
import re
from pathlib import Path

import pytest

from harness import ROOT
from host.pages import Page


@pytest.mark.slow
def test_try_ends_with_the_planted_stall_and_a_page(host):
    text = host.call(ROOT / "contrib/try", timeout=3600).stdout
    page = Page(Path(re.search(r"(/\S+\.html)\n$", text)[1]))
    assert page.path.parent == host.dir.resolve()
    assert ("player", "hog") in [(finding["victim"]["comm"], finding["culprit"]["comm"])
                                 for finding in page.report["findings"]]
    assert "hog" in text.split("$ rubato report")[1]
    assert page.data["flame"]["weights"] and page.slices("cpu0", "khz")
