# SPDX-License-Identifier: MIT
"""The ftrace recorder: where no module may load, beside the module, and in rubatod."""
import re
import signal
from collections import Counter

import pytest
from stored import Recorder, events, numbers, summary, unbroken

from harness.daemon import Daemon, marks

TRACING = "/sys/kernel/tracing"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
MARKS = "rubato mark --run -- numbered-marks"
LEFT = f"ls {TRACING}/instances; cat {TRACING}/dynamic_events; ls /run/rubato-ftrace || true"
locked_down = pytest.mark.machine(append="lockdown=integrity")


@locked_down
@pytest.mark.stock_kernel
def test_it_stands_in_for_a_module_that_is_refused(guest, rubato):
    guest.install("rubato")
    result = guest.run(f"""
        rubato record -e mark --rotate-size 64K -o /tmp/trace -- sh -c '
            {MARKS} 0 0 8000 & {MARKS} 1 0 8000; wait'
        cp -r /tmp/trace .; test ! -e /sys/module/rubato""")
    first, last = result.stderr.splitlines()
    assert "recording with ftrace, as the rubato module is not loaded" in first
    assert summary(last) == (16000, 0, 0)
    for cpu in (0, 1):
        assert numbers(unbroken(guest.dir / "trace", cpu)) == list(range(8000))
    assert guest.run(LEFT).stdout == ""

    report = guest.run("rubato doctor --format json").json()
    statuses = {check["check"]: check["status"] for check in report["checks"]}
    assert report["can_trace"] and report["recorder"] == "ftrace"
    assert (statuses["signing"], statuses["ftrace"]) == ("warning", "ok")


@locked_down
@pytest.mark.stock_kernel
def test_losses_add_up_and_lie_where_they_happened(guest, rubato):
    recorder = Recorder(guest, "--buffer 64K -o /tmp/trace")
    recorder.freeze()
    guest.run(f"{MARKS} 0 0 10000")
    recorder.send("CONT")
    guest.run(f"{MARKS} 0 10000 20000")
    recorded, lost, _ = summary(recorder.end())
    guest.run("cp -r /tmp/trace .")
    stream = events(guest.dir / "trace", 0)
    assert lost > 0 and recorded + lost == 30000
    assert (stream.recorded, stream.lost) == (recorded, lost)
    assert stream.numbers == sorted(set(stream.numbers))
    # Each packet starts with the mark that its counts lead to.
    for packet in filter(lambda packet: packet.events, stream.packets):
        before = packet.written - packet.events
        assert stream.numbers[before] == before + packet.lost


def story(trace, pid):
    """What one process did from its first exec to its exit, in order for each kind of event.

    An interrupt can come between the two recorders' probes on one event.
    """
    found = [event for event in trace if event.get("pid") == pid]
    start = next(i for i, event in enumerate(found) if event["event"].endswith("process_exec"))
    end = next(i for i, event in enumerate(found) if event["event"].endswith("process_exit"))
    return sorted(found[start:end + 1], key=lambda event: event["event"])


def test_both_recorders_give_the_same_events(tracer, rubato):
    chosen = ("sched_switch,sched_waking,sched_process_*ork,sched_process_exec,sched_process_exit,"
              "sys_*_openat,sys_*_newfstatat,sys_*_mmap,sys_*_close,sys_*_renameat*,sys_*_mkdir,"
              "sys_*_lseek,sys_*_exit_group,signal_generate,kprobe:do_sys_openat2")
    (tracer.dir / "load").write_text("""
        mkdir /sys/fs/cgroup/load; echo $$ >/sys/fs/cgroup/load/cgroup.procs; echo $$ >/tmp/pid
        exec bash -c 'exec 3</etc/passwd; cat /none; touch /tmp/a; mv /tmp/a /tmp/b; exit 7'""")
    tracer.run(f"""
        rubato record --recorder module --counter clock -e '{chosen}' -o /tmp/module -- \\
            rubato record --recorder ftrace -e '{chosen}' -o /tmp/ftrace -- sh load || (($? == 7))
        cp -r /tmp/module /tmp/ftrace /tmp/pid .""")
    leader = int((tracer.dir / "pid").read_text())
    traces = {name: rubato.events(name) for name in ("module", "ftrace")}
    pids = {leader} | {event["fields"]["child_pid"] for event in traces["module"]
                       if event["event"].endswith("_fork") and event["pid"] == leader}
    assert len(pids) == 5
    names = Counter()
    for pid in pids:
        ours, theirs = (story(traces[name], pid) for name in ("ftrace", "module"))
        assert [plain(event) for event in ours] == [plain(event) for event in theirs]
        names.update(event["event"] for event in ours)
    assert names["syscalls:sys_enter_renameat2"] and names["kprobe:do_sys_openat2"] > 10
    assert names["sched:sched_process_exit"] == 5
    assert rubato.info("ftrace")["lost"] == 0
    ours, theirs = (rubato.events(name, "--cgroup", "/load", "-e", "sys_*") for name in traces)
    assert len(ours) == len(theirs) > 100


def plain(event):
    """Newer kernels can move a task between two probes on a syscall."""
    cpu = None if event["event"].startswith("syscalls:") else event["cpu"]
    return [cpu, *(event[key] for key in ("event", "tid", "comm", "fields"))]


@pytest.mark.slow
def test_the_next_start_removes_what_a_killed_one_left_and_nothing_else(guest):
    others = f"""cd {TRACING}; grep . tracing_on trace_clock buffer_size_kb buffer_percent \\
        set_event trace_options instances/other/{{tracing_on,set_event,trace_options}}"""
    before = guest.run(f"""cd {TRACING}; mkdir instances/other
        echo p:theirs vfs_write >>kprobe_events; echo sched_waking >instances/other/set_event
        {others}""").stdout
    recorder = Recorder(guest, "--recorder ftrace -e sys_enter_openat,kprobe:vfs_read -o /tmp/a")
    assert guest.run(others).stdout == before
    guest.run("rubato record --recorder ftrace -e mark -o /tmp/b -- true")
    recorder.send("KILL")
    recorder.job.wait(check=False)
    left = guest.run(LEFT).stdout
    assert len(re.findall(r"^rubato-", left, re.MULTILINE)) == 2 and "rubato_probes/" in left
    guest.run("rubato record --recorder ftrace -e mark -o /tmp/c -- true")
    assert guest.run(LEFT).stdout.split() == ["other", "p:kprobes/theirs", "vfs_write"]
    assert guest.run(others).stdout == before
    guest.run(f"echo -:theirs >>{TRACING}/kprobe_events")


@pytest.mark.slow
def test_the_next_rubatod_takes_its_traces_over(guest, rubato):
    guest.run("""cp /etc/group /tmp; sed -i /^tracing:/d /etc/group
        echo tracing:x:4242: >>/etc/group; cp "$(command -v rubato)" /tmp""")
    with Daemon(guest) as daemon:
        guest.run(f"""
            mkdir {daemon.config}
            printf '[log]\\nrecorder = ftrace\\nevents = sys_*_mkdir\\n' >{daemon.config}/a.conf
            rubato reload
            rubato start flight --recorder ftrace -e mark --mode overwrite -o flight
            rubato mark 1""")
        daemon.kill(signal.SIGTERM)
        guest.run("rubato mark 2; mkdir /tmp/unattended")
        daemon.start()
        guest.run("rubato pause log; rubato mark 3; rubato resume log")
        daemon.kill()
        guest.run("rubato mark 4")
        daemon.start()
        guest.run("setpriv --reuid 65534 --regid 65534 --groups 4242 /tmp/rubato mark 5")
        assert [(trace["recorder"], trace["lost"]) for trace in daemon.status()["traces"]] == [
            ("ftrace", 0)] * 2
    guest.run(f"cp /tmp/group /etc; cp -r {daemon.state}/log .")
    assert marks(rubato, "log") == ["1", "2", "4", "5"]
    assert marks(rubato, "flight") == ["1", "2", "3", "4", "5"]
    made = rubato.events("log", "-e", "sys_enter_mkdir")
    assert [(event["comm"], event["fields"]["pathname"]) for event in made] == [
        ("mkdir", "/tmp/unattended")]
    assert guest.run(LEFT).stdout == ""


@pytest.mark.slow
def test_a_daemon_that_is_killed_at_work_doubles_nothing(guest):
    with Daemon(guest) as daemon:
        guest.run("rubato start log --recorder ftrace -e mark --buffer 256K -o /tmp/log")
        writer = guest.start(f"exec {MARKS} 0 0 999999999 200")
        writer.expect("writing")
        for _ in range(6):
            guest.run("rubato rotate log")
            daemon.kill()
            daemon.start()
        writer.signal(signal.SIGTERM)
        total = int(writer.wait().stdout.split()[-1])
    guest.run("cp -r /tmp/log .")
    streams = unbroken(guest.dir / "log", 0)
    found = numbers(streams)
    assert found == sorted(set(found))
    # A kill between a mark's conversion and its count leaves that one in doubt.
    assert 0 <= len(found) + sum(stream.lost for stream in streams) - total <= 6


@pytest.mark.slow
def test_frequencies_and_times(guest, rubato):
    policy = "/sys/devices/system/cpu/cpufreq/policy0"
    guest.run("modprobe cpufreq_userspace")
    guest.insmod("test_cpufreq")
    (guest.dir / "load").write_text(f"""
        echo 1400000 >{policy}/scaling_setspeed; echo 600000 >{policy}/scaling_max_freq
        until (($(<{policy}/scaling_cur_freq) == 600000)); do :; done
        read -r before _ </proc/uptime; rubato mark now; read -r after _ </proc/uptime
        echo $before $after""")
    result = guest.run(f"""
        echo userspace >{policy}/scaling_governor
        echo 300000 >{policy}/scaling_setspeed
        rubato record --recorder ftrace -e mark --mode overwrite -o trace.rbt -- bash -e load""")

    def fields(name):
        return [event["fields"] for event in rubato.events("trace.rbt", "-e", f"frequency:{name}")
                if event["fields"]["cpu"] == 0]

    assert (fields("state")[0]["khz"], fields("state")[0]["max_khz"]) == (300000, 1800000)
    assert [(change["old_khz"], change["new_khz"]) for change in fields("change")] == [
        (300000, 1400000), (1400000, 600000)]
    assert fields("limits")[-1]["max_khz"] == 600000
    before, after = map(float, result.stdout.split())
    mark, = rubato.events("trace.rbt", "-e", "mark")
    assert before <= mark["time"] / 1e9 <= after + 0.01 and mark["error_ns"] < 10**6


@pytest.mark.slow
def test_a_cpu_and_a_module_that_come_later(guest, rubato):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.run(f"echo 0 >{online}")
    recorder = Recorder(guest, "--recorder ftrace -e 'nbd:*' --buffer 64K -o /tmp/trace")
    guest.run(f"""echo 1 >{online}; {MARKS} 1 0 100; modprobe nbd
        until grep -q nbd {TRACING}/instances/*/set_event; do sleep 0.1; done""")
    assert "a module ran before its events could be enabled" in recorder.end()
    guest.run("cp -r /tmp/trace .")
    assert events(guest.dir / "trace", 1).numbers == list(range(100))
    plugged, = (each for each in rubato.events("trace", "-e", "frequency:hotplug")
                if each["event"] == "frequency:hotplug")
    assert (plugged["fields"]["cpu"], plugged["fields"]["online"]) == (1, 1)


@pytest.mark.slow
def test_probes_in_programs(guest, rubato):
    guest.run("""cp $(command -v call-chain) /tmp
        rubato record --recorder ftrace -e uprobe:/tmp/call-chain:main -o trace -- \\
            /tmp/call-chain 1""")
    assert [event["comm"] for event in rubato.events("trace", "-e", "uprobe:main")] == [
        "call-chain"]


@pytest.mark.slow
def test_the_calls_of_32_bit_programs_are_missed_aloud(guest, rubato):
    named = guest.run("rubato record --recorder ftrace -e sys_enter_getppid -o /tmp/a -- "
                      "ask-parent32")
    assert "ftrace does not name the syscalls of 32-bit programs" in named.stderr
    raw = guest.run("rubato record --recorder ftrace -e raw_syscalls -o trace -- ask-parent32")
    assert "incomplete" not in raw.stderr
    assert 64 in [event["fields"]["id"] for event in rubato.events(
        "trace", "-e", "raw_syscalls:sys_enter", "--comm", "ask-parent32")]


@pytest.mark.slow
def test_live_commands_and_lists(guest):
    result = guest.run("""rubato count --live --recorder ftrace -e sys_enter_getppid --by comm \\
        --format json -- load syscall 500""")
    assert {"comm": "load", "count": 500} in result.json()
    assert "rubato" in guest.run("rubato top --recorder ftrace -n 1 --every 200ms").stdout
    result = guest.run("rubato list sched_switch sys_enter_openat")
    assert "these are the events of the ftrace recorder" in result.stderr
    assert [line.split()[1] for line in result.stdout.splitlines()] == ["ftrace"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("command, words", [
    ("rubato record -e rubato:steal", "the ftrace recorder cannot record rubato:steal"),
    ("rubato record -e mark --counter tsc", "the ftrace recorder has no counter 'tsc'"),
    ("rubato record -e mark --cpu 7", "--cpu names a CPU that this machine does not have"),
    ("rubato record -e mark --buffer 1G", "not enough memory"),
    (f"{NOBODY} rubato record", "run this with sudo"),
    ("unshare --pid --fork --mount-proc rubato record", "from inside a pid namespace"),
])
def test_what_it_cannot_do_is_refused_by_name(guest, command, words):
    result = guest.run(f"{command} --recorder ftrace --duration 1ms -o /tmp/trace", check=False)
    assert result.status == 1 and words in result.stderr
    assert guest.run(f"test ! -e /tmp/trace; {LEFT}").stdout == ""
