# SPDX-License-Identifier: MIT
"""The reading commands on the names of running traces."""
import re

import pytest

from harness.daemon import marks

MARKS = "-e mark --count"


@pytest.mark.parametrize("options", [
    "--mode overwrite -o /tmp/out", "-o /tmp/out",
    pytest.param("--compress -o /tmp/out.rbt", marks=pytest.mark.slow)])
def test_a_name_reads_all_up_to_now(daemon, guest, rubato, options):
    result = guest.run(f"""
        rubato start core -e sched {options} >/dev/null 2>&1; rubato mark one
        rubato print core {MARKS}; rubato mark two
        rubato search CORE --string two {MARKS}
        rubato export core --format flat -o copy.rbt 2>/dev/null
        rubato info core; rubato report core --view cpu""")
    assert result.stdout.startswith("1\n1\n") and not result.stderr
    assert re.search(r"^core: .* from \d{4}-\d\d-\d\dT", result.stdout, re.MULTILINE)
    assert marks(rubato, "copy.rbt") == ["one", "two"]
    assert daemon.status("core")["chunks"] == 0


@pytest.mark.slow
def test_a_file_comes_first_and_a_stream_is_elsewhere(daemon, guest):
    guest.run("""
        rubato record -e mark -o both -- rubato mark stored
        rubato start both -e mark --mode overwrite
        rubato start sent -e mark -o 'exec:rubato receive - -o /tmp/sent'
        rubato mark running; rubato mark on""")
    assert guest.run(f"rubato print both {MARKS}").stdout == "1\n"
    assert guest.run(f"cd /tmp; rubato print both {guest.dir}/both {MARKS}").stdout == "3\n"
    assert "is not stored here" in guest.run("rubato info sent", check=False).stderr
    assert "cannot open neither" in guest.run("rubato info neither", check=False).stderr
