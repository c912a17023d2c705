# SPDX-License-Identifier: MIT
"""The recipe of docs/fleet.md, as it is written there."""
import re
import shutil

import pytest

from harness import BUILD, ROOT
from harness.process import run
from host.traces import CLOSING, Ring, Traces, running, switch

PAGE = (ROOT / "docs/fleet.md").read_text()
FAILURES = {"web-1": 0, "web-2": 40, "db-1": 25}


@pytest.fixture(scope="module")
def duckdb():
    program = shutil.which("duckdb") or BUILD / "duckdb/bin/duckdb"
    if not shutil.which(program):
        if not shutil.which("micromamba"):
            pytest.skip("needs duckdb, or micromamba to install it from conda-forge")
        run("micromamba", "create", "-qy", "-p", BUILD / "duckdb", "-c", "conda-forge",
            "duckdb-cli", timeout=900)
    return program


@pytest.mark.slow
@pytest.mark.machine(kernel="6.1")
def test_an_sql_engine_answers_for_three_hosts(duckdb, tracer, host, rubato):
    script = tracer.dir / "to-fleet"
    script.write_text(re.search(r"```bash\n(.*?)```", PAGE, re.DOTALL)[1])
    script.chmod(0o755)
    for name, failures in FAILURES.items():
        tracer.run(f"""unshare --uts bash -ec 'echo {name} >/proc/sys/kernel/hostname
            rubato record -e "span:wakeup,sys_*_openat" --rotate-every 1s -o {name} \\
                --hook "./to-fleet fleet" -- bash -c "for ((i = 0; i < {failures}; i++)); do
                    ! read </etc/lost.conf; done 2>/dev/null; sleep 1.2"'""", timeout=200)
    ring = Ring()  # a fourth host has lost events; its schema comes from make_trace
    lossy = ring.stream([*running(1), switch(2, 7, 8)])[:-1]
    ring.lost = 9
    Traces(host).write("lossy/chunk-1", [*lossy, ring.edge(CLOSING, 3)], host="lossy")
    host.call(script, "fleet", "lossy/chunk-1")
    view, waits, opens = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)

    def ask(query):
        return host.call(duckdb, "-json", "-c", view + query, cwd=host.dir / "fleet").json()

    rows = {row["host"]: row for row in ask(waits)}
    assert rows.pop("lossy")["lost"] == 9
    assert rows.keys() == FAILURES.keys()
    for name, row in rows.items():
        chunks = list((host.dir / name).glob("chunk-*"))
        durations = [span["fields"]["duration"]
                     for span in rubato.events(name, "-e", "span:wakeup")]
        assert len(chunks) > 1
        assert (row["wakeups"], row["worst_ns"], row["lost"]) == (len(durations), max(durations), 0)
    found = {row["host"]: row["failures"] for row in ask(opens) if row["path"] == "/etc/lost.conf"}
    assert found == {name: count for name, count in FAILURES.items() if count}
