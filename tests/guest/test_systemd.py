# SPDX-License-Identifier: MIT
"""The shipped units, under a real systemd. Few tests, since each costs a boot."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, build
from harness.daemon import SMALL_DISK, marks

WATCHDOG_SECONDS = 5
SYS_ADMIN = 1 << 21
BOARD = ["-object", "memory-backend-file,id=board,size=4M,share=on,mem-path={share}/unit-board",
         "-device", "ivshmem-plain,memdev=board,addr=10"]


def install(guest):
    guest.install("rubato")
    guest.run(f"""
        until [[ -S /run/systemd/private ]]; do sleep 0.2; done
        cd {ROOT}/contrib
        cp {build.PLAIN.path}/contrib/rubatod.service systemd/rubatod.socket /run/systemd/system
        mkdir -p /usr/local/{{bin,sbin}} /run/systemd/system/rubatod.service.d
        rm -rf /usr/local/bin/rubato /usr/local/sbin/rubatod /etc/rubato
        cp {build.PLAIN.bin}/rubato /usr/local/bin; cp {build.PLAIN.bin}/rubatod /usr/local/sbin
        ./install-config flight.conf
        systemd-sysusers $PWD/systemd/rubato.sysusers
        printf '[Service]\\nWatchdogSec={WATCHDOG_SECONDS}\\nLimitCORE=0\\n' \
            >/run/systemd/system/rubatod.service.d/test.conf
        systemctl daemon-reload; systemctl start rubatod.socket""")


def show(guest, name):
    return guest.run(f"systemctl show rubatod --value -p {name}").stdout.strip()


def check_activation(guest):
    assert guest.run("stat -c '%G %a' /run/rubato/control").stdout == "tracing 660\n"
    assert "flight: healthy" in guest.run("[[ ! -e /dev/rubato ]]; rubato status").stdout
    assert show(guest, "StatusText") == "1 trace"


def check_reload_and_hook(guest):
    """The hook shows what the sandbox allows: tracefs, symbols and /tmp, but not /etc."""
    guest.run(f"""
        printf '#!/bin/sh -e\\n: >>/sys/kernel/tracing/dynamic_events\\n' >/tmp/hook
        echo 'touch /etc/x || head -n 1000 /proc/kallsyms | tail -n 1 >/tmp/hooked' >>/tmp/hook
        chmod +x /tmp/hook
        printf '[log]\\nevents=sched_process_exec\\noutput={guest.dir}/log\\nhook=/tmp/hook\\n' \
            >/etc/rubato/log.conf
        systemctl reload rubatod
        rubato mark 1; rubato rotate log
        until grep -s ^ffff /tmp/hooked; do sleep 0.1; done
        echo nonsense >/etc/rubato/bad.conf
        if systemctl reload rubatod; then exit 1; fi
        rm /etc/rubato/bad.conf""")


def check_ended_programs_get_names(guest):
    """With Debian's setting, and though neither the daemon nor a hook has CAP_SYS_ADMIN."""
    result = guest.run("""
        echo 3 >/proc/sys/kernel/perf_event_paranoid; cp /usr/bin/bash /tmp/brief
        printf '#!/bin/sh\\ngrep ^Cap /proc/self/status >/tmp/c; mv /tmp/c /tmp/caps' >/tmp/tell
        chmod +x /tmp/tell
        rubato start names -e mark --profile 99 -o /tmp/names --hook /tmp/tell
        /tmp/brief -c 'for i in {1..20000}; do :; done'
        rubato stop names
        while [ -e /tmp/names/*/rubato/hook-due ]; do sleep 0.1; done
        cp -r /tmp/names .; cat /tmp/caps
        grep -h ^Cap /proc/$(systemctl show rubatod --value -p MainPID)/task/*/status || true""")
    assert "no names" not in result.stderr
    sets = [int(line.split()[1], 16) for line in result.stdout.splitlines() if "Bnd" not in line]
    assert len(sets) >= 8 and not any(held & SYS_ADMIN for held in sets)
    opener = guest.run("grep ^CapPrm /proc/$(pgrep -x rubato-opener)/status").stdout
    assert int(opener.split()[1], 16) == SYS_ADMIN


def check_a_trace_waits_for_a_module(guest):
    guest.run("""
        rubato start awaiting -e nbd:nbd_send_request -o /tmp/awaiting
        modprobe nbd; rubato stop awaiting
        grep -q nbd_send_request /tmp/awaiting/*/rubato/schema.json""")


def check_a_blocked_output_spares_the_daemon(guest):
    pid = show(guest, "MainPID")
    guest.run(SMALL_DISK + f"""
        rubato start stuck -o /mnt/stuck --subbuf-size 4K
        fsfreeze -f /mnt; trap 'fsfreeze -u /mnt' EXIT
        sleep {WATCHDOG_SECONDS + 1}
        until systemctl show rubatod -p StatusText | grep '1 unhealthy'; do sleep 0.5; done""")
    assert show(guest, "MainPID") == pid


def check_restarts(guest):
    guest.run("""
        rubato mark 2; systemctl restart rubatod; rubato mark 3
        pid=$(systemctl show rubatod --value -p MainPID)
        kill -STOP $pid; rubato mark 4
        while [[ -d /proc/$pid ]]; do sleep 0.3; done
        rubato status stuck""")
    assert show(guest, "NRestarts") == "1"


def check_a_missing_module(guest):
    guest.run("rm /etc/rubato/*; rubato status; rmmod rubato")
    result = guest.run("rubato start x --recorder module", check=False)
    assert result.status == 1 and "run 'modprobe rubato' as root" in result.stderr


@pytest.mark.machine(kernel="6.1", systemd=True)
def test_the_service(guest, rubato):
    install(guest)
    check_activation(guest)
    check_reload_and_hook(guest)
    check_ended_programs_get_names(guest)
    check_a_trace_waits_for_a_module(guest)
    check_a_blocked_output_spares_the_daemon(guest)
    check_restarts(guest)
    guest.run("systemctl stop rubatod; rmmod rubato; cp -r /var/lib/rubato/flight .")
    assert show(guest, "Result") == "success"
    check_a_missing_module(guest)
    assert marks(rubato, "log") == marks(rubato, "flight") == ["1", "2", "3", "4"]
    assert "/tmp/brief" in str([event.get("stack") for event in rubato.events("names")])

    journal = guest.run("journalctl -u rubatod -o cat").stdout
    assert "Watchdog timeout" in journal and "\nlog: taken over" in journal
    errors = guest.run("journalctl -t rubatod -p err -o cat").stdout
    assert errors.startswith("/etc/rubato/bad.conf:1: ")


@pytest.mark.slow
@pytest.mark.machine(kernel="6.12", systemd=True, qemu=BOARD)
def test_the_sandbox_allows_probes_links_and_advice(guest, host, rubato):
    speed = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_min_freq"
    ahead = "/sys/block/loop0/queue/read_ahead_kb"
    install(guest)
    guest.insmod("test_cpufreq")
    with ThreadPoolExecutor() as pool:
        receiver = pool.submit(rubato, "receive", guest.share / "unit-board", "-o", "pci", "--once",
                               timeout=300)
        guest.run(f"""
            modprobe loop; cp /usr/bin/bash /tmp/shell
            printf '#!/bin/sh -e\\necho 600000 >{speed}; echo 512 >{ahead}\\n' >/tmp/hook
            chmod +x /tmp/hook
            echo 3 >/proc/sys/kernel/perf_event_paranoid  # as on Debian
            rubato start probes -o $PWD/probes --hook /tmp/hook --profile 99 \
                -e kprobe:do_sys_openat2,uprobe:/tmp/shell:main,kmem:mm_page_free_batched
            rubato start piped -e mark -o "exec:rubato receive - --once -o $PWD/piped"
            rubato start board -e mark -o pci:00:10.0
            /tmp/shell -c 'for i in {{1..20000}}; do :; done'; rubato mark hello
            for name in probes piped board; do rubato stop $name; done
            until [[ $(cat {speed} {ahead}) == 600000?512 ]]; do sleep 0.2; done
            [[ -z $(</sys/kernel/tracing/dynamic_events) ]]""", timeout=240)
        receiver.result()
    assert marks(rubato, "piped") == marks(rubato, "pci") == ["hello"]
    events = rubato.events("probes")
    assert {"kprobe", "uprobe", "kmem"} <= {event["event"].split(":")[0] for event in events}
    stacks = [event["stack"] for event in events if event["event"] == "rubato:sample"]
    assert "do_syscall_64" in str(stacks) and "/tmp/shell" in str(stacks)


@pytest.mark.slow
@pytest.mark.machine(kernel="6.1", systemd=True)
def test_the_sandbox_allows_the_ftrace_recorder(guest):
    install(guest)
    result = guest.run("""
        rm /etc/rubato/* /run/systemd/system/rubatod.service.d/test.conf; systemctl daemon-reload
        systemctl start rubatod; rmmod rubato
        rubato start x -e 'sys_*_mkdir,kprobe:do_mkdirat' -o /tmp/x; rubato mark 1
        systemctl restart rubatod; mkdir /tmp/made; rubato stop x
        rubato print /tmp/x; ls /sys/kernel/tracing/instances""", timeout=300)
    assert "recording with ftrace" in result.stderr
    assert 'text="1"' in result.stdout and 'pathname="/tmp/made"' in result.stdout
    assert "kprobe:do_mkdirat" in result.stdout and "rubato-" not in result.stdout
