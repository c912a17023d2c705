# SPDX-License-Identifier: MIT
"""Completion, in the shells themselves."""
import shlex

import pytest

from harness import ROOT
from host.probed import noted

FOLDER = ROOT / "contrib/completions"


def bash(line):
    return f"""
        set +e; . /usr/share/bash-completion/bash_completion; . {FOLDER}/rubato.bash
        COMP_LINE={shlex.quote(line)}; COMP_POINT=${{#COMP_LINE}}
        COMP_WORDS=({shlex.join(line.split(" "))}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _rubato rubato; printf '%s\\n' "${{COMPREPLY[@]}}" """


def zsh(line):
    """Types the line and a tab into a terminal, and prints the line as it then stands."""
    setup = (f"autoload compinit; compinit -u -D; _rubato() {{ . {FOLDER}/rubato.zsh }}; "
             "compdef _rubato rubato; show() { print -r -- $BUFFER >line; exit }; "
             "zle -N show; bindkey '^T' show; : >ready")
    return "zsh -fc " + shlex.quote(f"""
        zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell {shlex.quote(setup)}
        until [[ -e ready ]]; do zpty -rt shell >/dev/null; sleep 0.05; done
        zpty -wn shell {shlex.quote(line)}$'\\t\\x14'
        while zpty -r shell >/dev/null; do; done; cat line; rm ready""")


@pytest.mark.parametrize("line, word", [
    ("rubato rec", {"record", "recover", "receive"}),
    ("rubato record --rotate-", {"--rotate-size", "--rotate-every"}),
    ("rubato record --mode ", {"discard", "overwrite"}),
    ("rubato record -e sched_swi", {"sched_switch"}),
    ("rubato record -e sched_switch,sys_enter_openat2", {"sched_switch,sys_enter_openat2"}),
    ("rubato record --stacks sched_switch,span:off", {"offcpu"}),
    ("rubato report --view pro", {"processes", "profile"}),
    ("rubato count --by c", {"cpu", "comm", "cgroup"}),
    ("rubato print tr", {"trace.rbt"}),
    ("rubato nonsense ", set()),
])
def test_bash_offers(host, line, word):
    (host.dir / "trace.rbt").touch()
    assert set(host.run(bash(line)).stdout.split()) == word


@pytest.mark.parametrize("line, completed", [
    ("rubato record --mode o", "rubato record --mode overwrite"),
    ("rubato record -e default,sched:sched_swi", "rubato record -e default,sched:sched_switch"),
    ("rubato record --stacks span:off", "rubato record --stacks span:offcpu"),
])
def test_zsh_completes(host, line, completed):
    assert host.run(zsh(line)).stdout.strip() == completed


def test_a_files_usdt_probes_are_completed(host):
    noted(host, "")
    line = "rubato record -e irq,usdt:./noted:app:s"
    assert host.run(bash(line)).stdout.split() == ["site"]
    assert host.run(zsh(line)).stdout.strip() == line + "ite"
