# SPDX-License-Identifier: MIT
"""Stacks and profiles. The host reads them, with another kernel and without the program."""
import pytest

from stored import chunks

CHAIN = ["inner", "middle", "outer", "main"]
one_kernel = pytest.mark.machine(kernel="6.1")


@pytest.fixture(autouse=True)
def random_addresses(guest):
    """As on a real machine. Guests go without, for speed."""
    guest.run("echo 2 >/proc/sys/kernel/randomize_va_space")


def record(guest, options, command, trace="trace"):
    """The program exists only in the guest's memory."""
    guest.run(f"""
        cp $(which call-chain) /tmp/chain
        rubato record {options} -o /tmp/{trace} -- {command}
        rm /tmp/chain; cp -r /tmp/{trace} .""", timeout=120)


def names(event, user):
    return [frame["symbol"] for frame in event.get("stack", ()) if frame["user"] == user]


@pytest.mark.newest
def test_each_source_of_events_has_stacks_that_begin_at_the_event(tracer, rubato, host):
    tracer.insmod("driver")
    events = "sys_enter_getppid,kprobe:__task_pid_nr_ns,uprobe:/tmp/chain:inner,driver_state"
    record(tracer, f"-e {events},sched_switch,sys_exit_getppid --stacks {events},sched_switch "
                   "--profile 200",
           "sh -c '/tmp/chain 1 300; echo 1 >/sys/module/driver/parameters/fire'")

    def first(name):
        return rubato.events("trace", "-e", name, "--where", 'comm == "chain"')[0]

    uprobe = first("uprobe:inner")
    assert names(uprobe, user=True)[:4] == CHAIN and names(uprobe, user=False) == []
    assert uprobe["stack"][0]["object"] == "/tmp/chain"
    syscall = first("sys_enter_getppid")
    assert names(syscall, user=True)[:5] == ["getppid", *CHAIN]
    assert "do_syscall_64" in names(syscall, user=False)
    assert "stack" not in first("sys_exit_getppid")
    kprobe = names(first("kprobe:__task_pid_nr_ns"), user=False)
    assert kprobe[0] == "__task_pid_nr_ns" and "do_syscall_64" in kprobe

    assert ["spin", *CHAIN] in [names(sample, user=True)[:5]
                                for sample in rubato.events("trace", "-e", "sample")]
    switches = rubato.events("trace", "-e", "sched_switch")
    assert all("__schedule" in names(event, user=False)[:2] for event in switches) and switches
    [state] = rubato.events("trace", "-e", "driver_state")
    # How much of the tracepoint is inlined depends on the kernel.
    caller = next(each for each in state["stack"] if not each["symbol"].endswith("_driver_state"))
    assert (caller["symbol"], caller["object"]) == ("fire", "driver")
    assert "\tmiddle+0x" in rubato("print", "trace", "-e", "uprobe:inner").stdout
    assert "shared_stack" in host.run("babeltrace2 trace").stdout

    host.run("sed -i 's/^symbol [0-9a-f]* \\(.* middle\\)$/symbol x \\1/' trace/rubato/symbols")
    damaged = rubato("print", "trace", "-e", "uprobe:inner", check=False)
    assert "addresses may lack names" in damaged.stderr
    assert damaged.status == 1 and "+0x" not in damaged.stdout and "uprobe:inner" in damaged.stdout


@pytest.mark.machine(kernel="6.1", cpus=1, icount=True)
def test_a_profile_has_its_rate_and_finds_the_busy_function(tracer, rubato):
    record(tracer, "-e mark --profile 1000",
           "sh -c '/tmp/chain 1 100; dd if=/dev/urandom of=/dev/null bs=1M count=1'")
    samples = rubato.events("trace", "-e", "rubato:sample")
    busy = [sample for sample in samples if names(sample, user=True)[:5] == ["spin", *CHAIN]]
    assert 90 <= len(busy) <= 115
    assert all(sample["tid"] for sample in samples)
    assert any("get_random_bytes_user" in names(sample, user=False) for sample in samples)


@one_kernel
@pytest.mark.parametrize("options, trace", [("--mode overwrite", "trace"), ("", "trace.rbt")])
def test_a_snapshot_and_a_flat_file_hold_their_symbols(tracer, rubato, options, trace):
    record(tracer, f"{options} -e sys_enter_getppid --stacks '*getppid'", "/tmp/chain 1", trace)
    [event] = rubato.events(trace, "-e", "sys_enter_getppid")
    assert names(event, user=True)[1:5] == CHAIN
    assert "do_syscall_64" in names(event, user=False)


@one_kernel
@pytest.mark.slow
def test_the_mappings_of_many_processes_leave_memory_and_keep_their_names(tracer, rubato):
    record(tracer, "-e sys_enter_exit_group --stacks '*exit_group' --comm sh --flush-every 100ms",
           "sh -c 'for n in $(seq 1100); do (:); done'")
    events = rubato.events("trace", "-e", "sys_enter_exit_group")
    assert len({event["pid"] for event in events}) > 1100
    assert {str(names(event, user=True)[0]).lower() for event in events} == {"_exit"}
    lines = (tracer.dir / "trace/rubato/symbols").read_text().splitlines()
    assert len({line.split()[1] for line in lines if line.startswith("mapping ")}) < 100


@one_kernel
def test_each_chunk_has_its_own_symbols_across_a_restart(tracer, daemon, rubato):
    tracer.run("""
        rubato start stacks -e sys_enter_getppid --stacks '*getppid' --comm call-chain \\
            --flush-every 10ms -o /tmp/trace
        call-chain 1; rubato rotate stacks; call-chain 1
        until grep -qs middle /tmp/trace/chunk-00000002-*/rubato/symbols; do sleep 0.05; done""")
    daemon.kill()
    daemon.start()
    tracer.run("call-chain 1; rubato stop stacks; cp -r /tmp/trace .")
    found = [[names(event, user=True)[1:5] for event in rubato.events(chunk, "-e", "*getppid")]
             for chunk in chunks(tracer.dir / "trace")]
    assert found == [[CHAIN], [CHAIN] * 2]


@one_kernel
def test_wrong_options_are_refused(tracer):
    for options, reason in [("--stacks kmalloc", "none of the recorded events matches"),
                            ("--profile 20001", "at most 20000")]:
        assert reason in tracer.run(f"rubato record -e default {options} -- true",
                                    check=False).stderr
