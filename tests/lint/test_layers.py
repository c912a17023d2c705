# SPDX-License-Identifier: MIT
"""The direction of includes, as docs/architecture.md describes it."""
import graphlib
import re
from collections import defaultdict
from pathlib import PurePath

import pytest

from harness import ROOT

# Each line may use the lines above it. Folders on one line do not use each other.
USER_SPACE = """
    common
    consumer/base
    consumer/format
    consumer/query
    consumer/read
    consumer/store
    consumer/model
    consumer/analysis
    consumer/present
    consumer/plugin
    daemon/base
    daemon/events
    daemon/recorder
    daemon/trace
    daemon/control
    daemon/rubatod daemon/cli
"""
KERNEL = """
    common
    kmod
    kmod/core
    kmod/time
    kmod/probes kmod/generated kmod/bridge kmod/rules kmod/reserved
"""


def includes(*tops):
    """Each (file, header) within the project, but for generated headers."""
    for top in tops:
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            for name in re.findall(r'^#\s*include "(.+)"', path.read_text(), re.MULTILINE):
                for header in (path.parent / name, ROOT / name):
                    if header.exists():
                        yield path.relative_to(ROOT), header.resolve().relative_to(ROOT)
                        break


def against_the_order(table, pairs):
    ranks = {PurePath(folder): rank for rank, line in enumerate(table.splitlines())
             for folder in line.split()}

    def layer(path):
        return next((folder for folder in path.parents if folder in ranks), None)

    return [f"{file} includes {header}" for file, header in pairs
            if not layer(file) or not layer(header)
            or layer(file) != layer(header) and ranks[layer(header)] >= ranks[layer(file)]]


def circle(pairs):
    used = defaultdict(set)
    for file, header in pairs:
        if file.parent != header.parent:
            used[str(file.parent)].add(str(header.parent))
    try:
        graphlib.TopologicalSorter(used).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_user_space_uses_only_the_layers_above():
    assert against_the_order(USER_SPACE, includes("common", "consumer", "daemon")) == []


def test_the_module_uses_only_the_layers_above():
    assert against_the_order(KERNEL, includes("kmod")) == []


@pytest.mark.parametrize("top", ["common", "kmod", "consumer", "daemon"])
def test_no_folders_use_each_other(top):
    assert circle(includes(top)) == []


def test_the_checks_find_what_they_look_for():
    up = PurePath("consumer/base/a.c"), PurePath("consumer/read/reader/b.h")
    sideways = PurePath("daemon/cli/a.c"), PurePath("daemon/rubatod/b.h")
    assert len(against_the_order(USER_SPACE, [up, up[::-1], sideways])) == 2
    assert circle([up, up[::-1]]) and not circle([up])
