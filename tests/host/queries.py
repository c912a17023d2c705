# SPDX-License-Identifier: MIT
"""Asking `rubato sql`."""
import json
import re

from harness import ROOT


def documented():
    return re.findall(r"```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.DOTALL)


def answers(rubato, trace, queries, *options):
    """The rows of each query as tuples, from one run of the command."""
    script = "".join(f"{query.rstrip().rstrip(';')};\n" for query in queries)
    text = rubato("sql", trace, "--format", "json", *options, input=script.encode()).stdout
    decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: tuple(cell for _, cell in pairs))
    results, at = [], 0
    while at < len(text):
        rows, at = decoder.raw_decode(text, at)
        results.append(rows)
        at += len("\n")
    return results


def answer(rubato, trace, query, *options):
    [rows] = answers(rubato, trace, [query], *options)
    return rows
