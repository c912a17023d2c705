# SPDX-License-Identifier: MIT
"""Configuration files, through `rubatod --check`."""
import pytest

from harness import ROOT

CLEAN = """\
# Always on.
[flight]
mode = overwrite
buffer = 64M
events = default,sys_enter_openat

[week]
output = /var/my traces
rotate-every = 1h
force = yes
"""
MEANING = """\
[flight]
events = default,sys_enter_openat
mode = overwrite
buffer = 64M
[week]
output = /var/my traces
force = yes
rotate-every = 3600s
"""


def check(host, text, name="a.conf"):
    (host.dir / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return host.call("rubatod", "--check", "--config", ".", check=False)


@pytest.mark.parametrize("old, new", [
    ("", ""), ("\n", "\r\n"), ("\n", "\r"), ("# Always", "\ufeff# Always"), ("\n", " \t\n\n"),
    ("\n", "\n    "), (" = ", "="), (" = ", ": "), ("# ", "; "), ("64M", "64m"), ("64M", "64MiB"),
    ("64M", "65536 KB"), ("64M", "64M # a CPU"), ("64M", "64M ; a CPU"), ("64M", '"64M"'),
    ("[flight]", "[ Flight ] # note"), ("mode = overwrite", "MODE = Overwrite"), ("1h", "60 min"),
    ("rotate-every", "Rotate_Every"), ("rotate-every", "--rotate-every"), ("yes\n", "True"),
    ("1h", "1 hrs"), (" = ", "\u00a0=\u00a0"), ("64M", "64\u00a0MB"),
    ("/var/my traces", "'/var/my traces' # it's here")])
def test_spellings_mean_the_same(host, old, new):
    assert check(host, CLEAN.replace(old, new)).check().stdout == MEANING


@pytest.mark.parametrize("text, line, cause", [
    ("[a]\nbufer = 1M\n", 2, "did you mean buffer"),
    ("[a]\n\nbuffer = lots\n", 3, "'lots'"),
    ("[a]\nbuffer =\n", 2, "buffer"),
    ("[a]\r\nevents = sched_switch,[\r\n", 2, "["),
    ("buffer = 1M\n", 1, "belongs to no trace"),
    ("[a]\nforce\n", 2, "KEY = yes"),
    ("[a]\nforce\nbuffer = 1M", 2, "KEY = VALUE"),
    ("[a\n", 1, "']' is missing"),
    ("[a] buffer = 1M\n", 1, "unexpected"),
    ("[../x]\n", 1, "cannot be a trace's name"),
    ("[a]\n[b]\n[A]\n", 3, "already defined at ./a.conf:1"),
    ("[a]\noutput = here\n", 2, "relative path"),
    ("[a]\nhook = /no/such/program\n", 2, "/no/such/program"),
    ("#\n[a]\nmode = overwrite\nrotate-size = 1M\n[b]\n", 2, "no chunks to rotate"),
    ("[a]\nkeep-size = 20\n", 1, "a bare number counts bytes"),
    ("[a]\nbuffer = 64\n", 1, "--buffer is at least 4 KiB"),
    ("[a]\nkeep-free = 10\n", 1, "a bare number counts bytes"),
    ("[a]\n# caf\xe9\noutput = /caf\xe9\n".encode("latin-1"), 3, "save the file as UTF-8"),
    ("[a]\nwhere = comm == \u201cnginx\u201d\n", 2, "word processor's quotes"),
    ("[a]\ncgroup = a.service, b.service\n", 2, "repeat the key"),
    ('[a]\ncomm = "nginx" "sshd"\n', 2, "repeat the key"),
    ("[a]\ncomm = /usr/sbin/nginx\n", 2, "name alone"),
    ("[a]\nwhere = cpu == 1\n\nWhere = pid == 1\n", 4, "already set on line 2"),
    ("[a]\nmode = overwrite\ntrigger = sched_swich\n", 3, "did you mean sched:sched_switch"),
    ("[a]\n\nwhere = pid ==\n", 3, "missing\nrubatod: pid ==\nrubatod:       ^\n"),
    ("[a]\n\npid = nginx\n", 3, "not a process id"),
    ("[a]\ncomm = nginx, sshd\n", 2, "repeat the key"),
    ("[a]\ncomm = \u201cnginx\u201d\n", 2, "word processor's quotes"),
    ("[a]\nonly-command = yes\n", 2, "has no command"),
    ("[a]\nevents = " + "x" * 20000, 2, "longer than")])
def test_a_fault_names_file_line_and_cause(host, text, line, cause):
    result = check(host, text)
    assert (result.status, result.stdout) == (1, "")
    assert f"a.conf:{line}: " in result.stderr and cause in result.stderr


def test_utf16_is_named(host):
    result = check(host, CLEAN.encode("utf-16"))
    assert result.status == 1 and "save it as UTF-8" in result.stderr


def test_values_stay_whole(host):
    events = ",".join(["sched_switch"] * 200)
    hook = "sh -c 'cat $0 ; echo #'"
    assert check(host, f"[a]\nevents = {events}\nevents = irq:*\nhook = {hook} # why\n[b]").stdout \
        == f"[a]\nevents = {events}\nevents = irq:*\nhook = {hook}\n[b]\n"


def test_spans_are_events(host):
    text = "[a]\nevents = span:wakeup\n"
    assert check(host, text).check().stdout == text


def test_every_file_is_checked_but_no_backup(host):
    for name in ("a.conf~", ".a.conf", "a.conf.dpkg-old", "b.INI"):
        (host.dir / name).write_text("nonsense")
    faults = check(host, "[").stderr.splitlines()
    assert [fault.split(":")[1] for fault in faults] == [" ./a.conf", " ./b.INI"]


def test_a_name_that_notepad_lengthened_is_pointed_out(host):
    result = check(host, CLEAN, "a.conf.txt").check()
    assert not result.stdout and "a.conf.txt is ignored" in result.stderr


def test_a_missing_folder_is_no_pass(host):
    assert host.call("rubatod", "--check", "--config", "none", check=False).status == 1


def test_the_example_is_a_flight_recorder(host):
    result = host.call("rubatod", "--check", "--config", ROOT / "contrib/flight.conf")
    assert result.stdout.startswith("[flight]\n") and "mode = overwrite\n" in result.stdout


def test_the_unit_is_hardened(host):
    host.call("systemd-analyze", "security", "--offline=true", "--threshold=45",
              host.bin.parent / "contrib/rubatod.service")
