# SPDX-License-Identifier: MIT
"""What stops tracing gets its cause and remedy, from doctor and from record alike."""
import pytest

NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
one_kernel = pytest.mark.machine(kernel="6.1")


def problems(guest, prefix="RUBATO_RECORDER=module"):
    """Doctor's problems by check. Record must fail with the first of them."""
    doctor = guest.run(f"{prefix} rubato doctor --format json", check=False)
    assert doctor.status == 1 and not doctor.json()["can_trace"]
    found = [check for check in doctor.json()["checks"] if check["status"] == "problem"]
    record = guest.run(f"{prefix} rubato record -e default --duration 0.1 -o /tmp/trace",
                       check=False)
    assert record.status == 1
    assert found[0]["text"] in record.stderr and found[0]["remedy"] in record.stderr
    guest.run("test ! -e /tmp/trace")
    return {check["check"]: f"{check['text']}; {check['remedy']}" for check in found}


def test_a_sound_machine_is_ready(guest):
    guest.install("rubato")
    report = guest.run("rubato doctor --format json").json()
    assert {check["status"] for check in report["checks"]} == {"ok"}
    assert report["default_counter"] == "tsc"
    assert [counter["name"] for counter in report["counters"]] == ["tsc", "clock"]
    assert guest.run("rubato doctor").stdout.endswith("Ready to trace.\n")


@pytest.mark.machine(kernel="6.1", old_cpu=True)
@pytest.mark.slow
def test_an_untrusted_tsc_is_not_the_default(tracer):
    text = tracer.run("rubato doctor").stdout
    assert "default counter is clock: no cheaper counter can be trusted" in text
    assert "not trusted" in text


@one_kernel
def test_missing_module_and_headers(guest):
    release = guest.run("uname -r").stdout.strip()
    guest.run("mount -t tmpfs none /lib/modules")
    found = problems(guest)
    assert f"not installed for Linux {release}" in found["module"]
    assert f"apt install linux-headers-{release}" in found["headers"]

    guest.run(f"""cd /lib/modules; mkdir -p {release}/{{build,extra}} 5.10.0/extra
                  touch {release}/build/Makefile 5.10.0/extra/rubato.ko""")
    found = problems(guest)
    assert list(found) == ["module"]
    assert f"installed for Linux 5.10.0, but this is {release}" in found["module"]

    guest.run(f"echo rubbish >/lib/modules/{release}/extra/rubato.ko")
    assert "run depmod" in problems(guest)["module"]
    guest.run("depmod 2>/dev/null")
    assert "build the module again" in problems(guest)["module"]


@pytest.mark.wrecks_guest
def test_integrity_lockdown_wants_a_signature(guest):
    guest.spoiled = True
    guest.run(f"""cp {guest.module('rubato')} /tmp/rubato.ko
                  mount -t tmpfs none /lib/modules
                  install -D /tmp/rubato.ko /lib/modules/$(uname -r)/extra/rubato.ko
                  depmod 2>/dev/null
                  echo integrity >/sys/kernel/security/lockdown""")
    assert "mokutil" in problems(guest)["signing"]


@pytest.mark.wrecks_guest
def test_confidentiality_lockdown_stops_a_loaded_module(tracer):
    tracer.spoiled = True
    tracer.run("echo confidentiality >/sys/kernel/security/lockdown; umount /sys/kernel/security")
    found = problems(tracer, prefix="")
    assert list(found) == ["lockdown"] and "lockdown=integrity" in found["lockdown"]


@one_kernel
@pytest.mark.parametrize("prefix, remedy", [
    (NOBODY, "run this with sudo"),
    ("RUBATO_RECORDER=module setpriv --bounding-set -perfmon,-sys_admin", "grant it CAP_PERFMON"),
    ("RUBATO_RECORDER=module unshare --map-root-user", "on the host")])
def test_privilege(tracer, prefix, remedy):
    found = problems(tracer, prefix)
    assert list(found) == ["privilege"] and remedy in found["privilege"]


@one_kernel
def test_a_container_cannot_load_the_module(guest):
    found = problems(guest, "unshare --pid --fork --mount-proc setpriv --bounding-set -sys_module")
    assert "'modprobe rubato' on the host" in found["container"]


@one_kernel
def test_a_mistyped_event_leaves_nothing(tracer):
    result = tracer.run("rubato record -e sched_swich --duration 0.1 -o trace", check=False)
    assert result.status == 2 and "did you mean sched:sched_switch?" in result.stderr
    assert not (tracer.dir / "trace").exists()


def test_list_shows_what_the_kernel_has(tracer):
    result = tracer.run("rubato list --format json")
    assert not result.stderr
    events = {event["name"]: event for event in result.json()["events"]}
    assert events["syscalls:sys_enter_close"] == {
        "name": "syscalls:sys_enter_close", "kind": "fast",
        "fields": [{"name": "fd", "type": "s32"}]}
    assert events["rubato:mark"]["kind"] == "always"
    kernels = tracer.run("cat /sys/kernel/tracing/available_events").stdout.split()
    assert "sched:sched_switch" in events and "syscalls:sys_enter_newstat" in events
    assert {name for name in events if not name.startswith(
        ("syscalls:", "rubato:", "frequency:"))} <= set(kernels)


@one_kernel
def test_list_says_what_a_user_cannot_see(guest):
    guest.install("rubato")
    result = guest.run(f"{NOBODY} rubato list sched_switch sys_enter_openat")
    assert "next_pid:s32" in result.stdout and "arg1:string" in result.stdout
    assert "module is not loaded" in result.stderr and "tracefs cannot be read" in result.stderr
    guest.run("rubato list default; test ! -e /sys/module/rubato")
