# SPDX-License-Identifier: MIT
"""`count`, `sql` and a script agree. guest/test_sql.py asks the same of a real trace."""
import pytest

from host import agreement


@pytest.mark.parametrize("seed, count", [(1, 25), pytest.param(2, 400, marks=pytest.mark.slow)])
def test_count_sql_and_a_script_agree(host, rubato, seed, count):
    host.call("make_trace", "trace", "12000", "3", "16384", seed)
    agreement.check(rubato, "trace", seed, count)
