# SPDX-License-Identifier: MIT
"""`rubato sql` on a real trace."""
import pytest

from host import agreement
from host.queries import answer, answers, documented

pytestmark = pytest.mark.slow

WORK = """
rubato mark --begin work
cat /etc/passwd /no/such/file >/dev/null || true
head -c 30M /dev/zero | md5sum
rubato mark --end work
"""


@pytest.fixture
def trace(tracer):
    (tracer.dir / "work").write_text(WORK)
    tracer.run("rubato record --buffer 16M -o /tmp/trace -- sh work; cp -r /tmp/trace .")


def test_count_sql_and_a_script_agree(trace, rubato):
    agreement.check(rubato, "trace", seed=1, count=150)


def test_the_manuals_queries_have_answers(trace, rubato):
    results = answers(rubato, "trace", documented())
    assert len(results) == 10 and all(results)
    assert answer(rubato, "trace", "SELECT comm, ret_text FROM span_syscall "
                  "WHERE filename = '/no/such/file'") == [("cat", "-ENOENT")]
    assert answer(rubato, "trace", "SELECT p.command, c.end_time > c.start_time FROM tasks c JOIN "
                  "tasks p ON p.tid = c.parent_tid WHERE c.comm = 'md5sum'") == [("sh work", 1)]
    samples = rubato.events("trace", "-e", "rubato:sample")
    assert answer(rubato, "trace", "SELECT time FROM samples") == \
        [(sample["time"],) for sample in samples]
    assert answer(rubato, "trace", "SELECT stack FROM samples WHERE stack LIKE '%;ksys_read;%'")
