# SPDX-License-Identifier: MIT
"""Runs each NAME.c here under libFuzzer, from what seeds(host) in NAME.py yields, if it exists."""
import os
import re
import runpy
from pathlib import Path

import pytest

from harness import BUILD, build
from harness.process import run

HERE = Path(__file__).parent
TARGETS = sorted(path.stem for path in HERE.glob("*.c"))
FUZZED = build.Tree("fuzz", f"--native-file={HERE / 'clang.ini'}", "-Db_sanitize=address,undefined",
                    "-Db_lundef=false", "-Doptimization=1",
                    "-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all")
LONG = int(os.environ.get("RUBATO_FUZZ_SECONDS", 120))


@pytest.mark.parametrize("seconds", [4, pytest.param(LONG, marks=pytest.mark.slow)],
                         ids=["brief", "long"])
@pytest.mark.parametrize("name", TARGETS)
def test_fuzz(host, name, seconds):
    FUZZED.make({f"fuzz-{name}"})
    corpus, findings = host.dir / "corpus", BUILD / "findings"
    corpus.mkdir()
    findings.mkdir(exist_ok=True)
    if (HERE / f"{name}.py").exists():
        for number, seed in enumerate(runpy.run_path(HERE / f"{name}.py")["seeds"](host)):
            (corpus / f"seed-{number}").write_bytes(seed)

    # No input may take long or much memory, whatever its sizes and counts claim.
    result = run(FUZZED.bin / f"fuzz-{name}", corpus, f"-max_total_time={seconds}", "-timeout=10",
                 "-malloc_limit_mb=256", "-rss_limit_mb=1024", f"-seed={int(seconds != LONG)}",
                 f"-artifact_prefix={findings}/{name}-", cwd=host.dir, timeout=seconds + 300,
                 check=False)
    assert result.status == 0, "".join(line for line in result.stderr.splitlines(True)
                                       if not re.match(r"#\d+\t", line))
    assert re.search(r"Done \d{2,} runs", result.stderr)
    print(re.search(r"#\d+\tDONE.*", result.stderr)[0])
