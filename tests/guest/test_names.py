# SPDX-License-Identifier: MIT
"""Names come from the file that the process had, or from none.

/tmp/red and /tmp/blue differ only in the name of one function. They have the same size, time of
modification and build id.
"""
import re

import pytest

GETPPID = "-e sys_enter_getppid --stacks sys_enter_getppid"
RED, BLUE = "in_red", "inblue"


@pytest.fixture(autouse=True)
def twins(tracer):
    tracer.run(f"""
        sed s/middle/{RED}/g $(which call-chain) >/tmp/red
        sed s/middle/{BLUE}/g $(which call-chain) >/tmp/blue
        chmod +x /tmp/red /tmp/blue; touch -r /tmp/red /tmp/blue; mkdir /tmp/box""")


def record(guest, script, options=GETPPID, before="", wrapper=""):
    (guest.dir / "script").write_text(script)
    return guest.run(f"""
        {before}
        {wrapper} rubato record {options} -o /tmp/trace -- sh -e script
        cp -r /tmp/trace .""", timeout=120)


def stacks(rubato, comm):
    events = rubato.events("trace", "-e", "sys_enter_getppid", "--comm", comm)
    return [[frame for frame in event["stack"] if frame["user"]] for event in events]


def symbols(rubato, comm, depth):
    return [stack[depth]["symbol"] if len(stack) > depth else None
            for stack in stacks(rubato, comm)]


def colours(rubato):
    return symbols(rubato, "app", 2)


def contained(program):
    return (f"unshare -m sh -c 'mount -t tmpfs none /tmp/box; cp -p {program} /tmp/box/app; "
            "exec /tmp/box/app 1 150'\n")


def test_files_that_are_overwritten_replaced_and_deleted(tracer, rubato):
    """In a flight recorder, which stores nothing until they are all gone."""
    record(tracer, """
        cp -p /tmp/red /tmp/app; /tmp/app 1 150
        cp -p /tmp/blue /tmp/app; /tmp/app 1 150
        rm /tmp/app; cp -p /tmp/red /tmp/app; /tmp/app 1 150
        cp -p /tmp/blue /tmp/box/app; exec 3</tmp/box/app; rm /tmp/app /tmp/box/app
        ln -s /proc/self/fd/3 /tmp/app; /tmp/app 1 150""", GETPPID + " --mode overwrite")
    assert colours(rubato) == [RED, BLUE, RED, BLUE]
    assert all(stack[-1]["symbol"] == "_start" for stack in stacks(rubato, "app"))
    [text] = [path.read_text() for path in tracer.dir.glob("trace/**/symbols")]
    build_id = tracer.run("readelf -n /tmp/red | sed -n 's/.*Build ID: //p'").stdout.strip()
    assert re.search(rf"/tmp/app\nidentity \w+ {build_id}\n", text)


def test_containers_that_have_gone(tracer, rubato):
    """The first two have the same path and inode, and the host has another program there."""
    record(tracer, contained("/tmp/red") + contained("/tmp/blue") + """
        unshare -m sh -ec 'cd /tmp; mkdir low up work; mount -t tmpfs none low; cp -p red low/app
            mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none box; box/app 1 150
            cp -p blue box/app; box/app 1 150'
        unshare -m sh -ec 'mount -t tmpfs none /tmp/box; cd /tmp/box; cp -p ../red app; mkdir usr
            mount --rbind /usr usr; ln -s usr/lib usr/lib64 .; exec chroot . /app 1 150'""",
           before="modprobe overlay; cp -p /tmp/blue /tmp/box/app")
    assert colours(rubato) == [RED, BLUE, RED, BLUE, RED]


def test_a_running_program_keeps_its_names_after_chmod(tracer, rubato):
    record(tracer, "/tmp/app -c 'sleep 0.5; chmod 700 /tmp/app; umask 0; sleep 0.5; true'",
           "-e sys_enter_getppid,sys_enter_umask --stacks 'sys_enter_*'",
           before="cp /bin/bash /tmp/app")
    event = rubato.events("trace", "-e", "sys_enter_umask", "--comm", "app")[-1]
    assert "umask_builtin" in [frame["symbol"] for frame in event["stack"]]


def test_a_brief_program_has_its_own_names_or_none(tracer, rubato):
    record(tracer, "for i in $(seq 50); do for c in red blue; do "
                   "cp -p /tmp/$c /tmp/app; /tmp/app 1; done; done; sleep 0.1; /tmp/app 1")
    *found, last = colours(rubato)
    assert len(found) == 100 and last == BLUE
    assert set(found[::2]) <= {RED, None} and set(found[1::2]) <= {BLUE, None}


@pytest.mark.slow
def test_libraries_that_follow_each_other_at_one_address(tracer, host, rubato):
    for name in RED, BLUE:
        host.run(f"echo 'int getppid(void); static void {name}(void) {{ getppid(); }} "
                 f"void entry(void) {{ {name}(); }}' | cc -shared -fPIC -xc - -o {name}.so")
    record(tracer, f"odd-code load /tmp/{RED}.so /tmp/{BLUE}.so /tmp/{RED}.so",
           GETPPID + " --flush-every 20ms", before="cp *.so /tmp")
    assert symbols(rubato, "odd-code", 1) == [RED, BLUE, RED]
    assert len({stack[1]["address"] for stack in stacks(rubato, "odd-code")}) == 1


def test_a_deleted_program_whose_main_thread_has_ended(tracer, rubato):
    tracer.run(f"""
        cp $(which odd-code) /tmp/app; /tmp/app leaderless 7>/tmp/held & pid=$!
        until grep -q zombie /proc/$pid/status; do sleep 0.02; done; rm /tmp/app
        rubato record {GETPPID} --duration 0.3s -o /tmp/trace; kill $pid; cp -r /tmp/trace .""")
    assert set(symbols(rubato, "app", 1)) == {"orphan"}
    assert tracer.run("grep -r /tmp/held trace/rubato").stdout


@pytest.mark.parametrize("namespace", [
    "--pid", pytest.param("--pid --mount-proc", marks=pytest.mark.slow),
    pytest.param("--time --boottime 86400", marks=pytest.mark.slow)])
def test_a_recorder_in_a_namespace(tracer, rubato, namespace):
    record(tracer, contained("/tmp/red"), wrapper=f"unshare --fork {namespace}")
    assert colours(rubato) == [RED]


@pytest.mark.slow
def test_a_cpu_that_comes_online_again(tracer, rubato):
    record(tracer, """
        cp /tmp/red /tmp/app; cp /tmp/blue /tmp/box/app
        for state in 1 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done
        taskset 2 sh -c '/tmp/app 1 200; /tmp/box/app 1 200'""",
           before="echo 0 >/sys/devices/system/cpu/cpu1/online")
    assert colours(rubato) == [RED, BLUE]


@pytest.mark.slow
def test_lost_records_give_no_wrong_name(tracer, rubato):
    """All programs have the same addresses here, so the shell's names would fit."""
    record(tracer, """
        cp /tmp/red /tmp/app; cp /tmp/blue /tmp/box/app; mkfifo /tmp/go /tmp/go2
        taskset -p 1 $$
        (read line </tmp/go; exec /tmp/app 1) &
        (read line </tmp/go2; exec /tmp/box/app 3 700) &
        kill -STOP $PPID; odd-code flood; echo >/tmp/go; sleep 0.3; echo >/tmp/go2; sleep 0.3
        kill -CONT $PPID; wait""")
    found = stacks(rubato, "app")
    assert {frame["symbol"] for frame in found[0]} == {None}
    assert found[-1][2]["symbol"] == BLUE


@pytest.mark.slow
def test_a_file_system_can_soon_be_unmounted(tracer, rubato):
    record(tracer, """
        mount -t tmpfs none /tmp/box; cd /tmp/box; cp ../red app; mkdir usr; cd /
        mount --bind /usr /tmp/box/usr; ln -s usr/lib usr/lib64 /tmp/box
        chroot /tmp/box /app 1 150
        sleep 2; umount /tmp/box/usr /tmp/box""", GETPPID + " --mode overwrite")
    assert colours(rubato) == [RED]


@pytest.mark.slow
def test_a_file_that_hangs_has_no_names_and_spares_the_others(tracer, rubato):
    tracer.run("""
        mount -t tmpfs none /tmp/box; cp $(which odd-code) /tmp/box/stuck; cp /tmp/red /tmp/app""")
    tracer.start("exec /tmp/box/stuck leaderless")
    tracer.run("until grep -q zombie /proc/$(pgrep -x stuck)/status; do sleep 0.02; done")
    tracer.start("exec odd-code stall /tmp/box/stuck").expect("ready")
    tracer.run(f"""
        (sleep 3; /tmp/app 1 150) &
        timeout 30 rubato record {GETPPID} --duration 5s -o /tmp/trace; cp -r /tmp/trace .""")
    assert set(symbols(rubato, "stuck", 1)) == {None}
    assert colours(rubato) == [RED]


def test_perf_maps(tracer, rubato):
    """An address that is used again in a container, a late map, and another user's."""
    record(tracer, """
        cp $(which odd-code) /tmp/app; echo '0 0 the host has another' >/tmp/perf-1.map
        unshare -mpf sh -c 'exec 3</tmp/app; mount -t tmpfs none /tmp; cat <&3 >/tmp/app
            chmod +x /tmp/app; exec /tmp/app jit "JS:*first a.js:1" second'
        /tmp/app late third
        sh -c 'touch /tmp/perf-$$.map; chown 1234 /tmp/perf-$$.map
            exec /tmp/app jit foreign'""", GETPPID + " --flush-every 20ms")
    assert symbols(rubato, "app", 1) == ["JS:*first a.js:1", "second", "third", None]
    assert all("main" in [frame["symbol"] for frame in stack] for stack in stacks(rubato, "app"))


@pytest.mark.stock_kernel  # the debugging kernel does not compile BPF programs
def test_both_vdsos_and_a_bpf_program_that_has_gone(tracer, rubato):
    record(tracer, "ask-parent32; /tmp/red 1 1; odd-code bpf spinner",
           "-e sys_enter_getppid,sys_enter_clock_gettime --stacks 'sys_enter_*' --profile 499 "
           "--mode overwrite")
    [stack] = stacks(rubato, "ask-parent32")
    assert (stack[0]["symbol"], stack[0]["object"]) == ("__kernel_vsyscall", "[vdso]")
    assert "main" in [frame["symbol"] for frame in stack]

    event = rubato.events("trace", "-e", "sys_enter_clock_gettime", "--comm", "red")[0]
    stack = [frame for frame in event["stack"] if frame["user"]]
    assert stack[0]["object"] == "[vdso]" and stack[0]["symbol"]
    assert RED in [frame["symbol"] for frame in stack]

    tops = [sample["stack"][0] for sample in rubato.events("trace", "-e", "sample")]
    names = {top["symbol"] for top in tops if top["object"] == "bpf"}
    assert len(names) == 1 and re.fullmatch("bpf_prog_[0-9a-f]+_spinner", names.pop())
