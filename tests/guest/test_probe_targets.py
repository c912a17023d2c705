# SPDX-License-Identifier: MIT
"""Probes find what the user meant, and leave the program as it was."""
import pytest

from host.probed import MARKED, SHOP, build

LIBC = "/lib/x86_64-linux-gnu/libc.so.6"
LIBSTDCXX = "/lib/x86_64-linux-gnu/libstdc++.so.6"
SYS_URETPROBE = (335, -1)  # it clears its own number
CHAIN = ["inner", "middle", "outer", "main"]


def hits(rubato, trace="trace"):
    found = {}
    for event in rubato.events(trace):
        found.setdefault(event["event"], []).append(event["fields"])
    return found


def results(found, name):
    return [each["ret"] for each in found[f"uretprobe:{name}"]]


def test_a_path_through_proc_leads_to_the_processs_own_file(tracer, rubato):
    """The host has another file at each of the paths, and the link is an absolute one."""
    tracer.run("""
        mkdir /tmp/srv; cp $(which call-chain) /tmp/srv/app; mkfifo /tmp/in /tmp/out
        unshare -m sh -ec 'mount -t tmpfs none /tmp/srv; cd /tmp/srv; cp $(which call-chain) app
            ln -s /tmp/srv/app link; exec 7<app; echo; read go; ./app 2; echo' </tmp/in >/tmp/out &
        exec 5>/tmp/in 6</tmp/out; read -u 6; at=/proc/$!
        rubato record -e uprobe:$at/root/tmp/srv/app:inner,uprobe:$at/root/tmp/srv/link:middle \\
            -e uprobe:$at/cwd/link:outer,uprobe:$at/fd/7:main -o trace -- \\
            sh -c '/tmp/srv/app 5; echo >&5; read done <&6'""")
    found = hits(rubato)
    assert [len(found[f"uprobe:{name}"]) for name in CHAIN] == [2, 2, 2, 1]


@pytest.mark.parametrize("compiler, flags", [
    ("c++", "-O2"),
    pytest.param("c++", "-O0", marks=pytest.mark.slow),
    pytest.param("c++", "-O2 -s -rdynamic -fcf-protection", marks=pytest.mark.slow),
    pytest.param("c++", "-O2 -no-pie -fno-pic", marks=pytest.mark.slow)])
def test_exceptions_pass_uretprobes_and_each_return_is_seen(tracer, rubato, host, compiler, flags):
    build(host, "shop", SHOP, flags, compiler)
    result = tracer.run(f"""
        cp shop /tmp; cd /tmp
        rubato record -o {tracer.dir}/trace --only-command --where 'ret != 5' \\
            -e uretprobe:shop:parse,uretprobe:shop:sort_out,uretprobe:shop:hand_on_quietly \\
            -e 'uretprobe:shop:Cart::add(int) same=$retval:s32,uretprobe:shop:till::total' \\
            -e uretprobe:{LIBC}:qsort_r -- ./shop""")
    assert result.stdout == "caught 3\n"
    found = hits(rubato)
    assert results(found, "parse") == [1]
    assert results(found, "sort_out") == [0, 10, 20, 30, 50, -1]
    assert results(found, "hand_on_quietly") == [0, 1, 4, 16, 25, 36]
    assert results(found, "till::total") == [7]
    assert "uretprobe:qsort_r" not in found


def test_cxx_names_select_their_events_when_reading_too(tracer, rubato, host):
    build(host, "shop", SHOP, compiler="c++")
    name = "shop::Cart::add(const char *, const std::string &)"
    tracer.run(f"""
        cp shop /tmp; rubato record -o trace --stacks 'uprobe:shop::twice' \\
            -e 'uprobe:/tmp/shop:{name} text=+0(%si):string, uprobe:/tmp/shop:shop::twice' \\
            -e 'uprobe:/tmp/shop:Cart::add(int) count=%si:s32' -- /tmp/shop""")
    assert [each["fields"] for each in rubato.events("trace", "-e", "uprobe:Cart::add(int)")] == [
        {"count": 5}]
    assert len(rubato.events("trace", "-e", f"uprobe:{name}")) == 1
    assert [[frame["symbol"] for frame in each["stack"][:2]]
            for each in rubato.events("trace", "-e", "shop::twice")] == [
        ["shop::twice<int>", "main"], ["shop::twice<long>", "main"]]
    assert host.run("babeltrace2 trace").stdout.count("uprobe:") == 4


@pytest.mark.parametrize("flags", ["-O2", pytest.param("-O0 -no-pie", marks=pytest.mark.slow)])
def test_usdt_gives_values_and_raises_the_semaphore_while_it_records(tracer, rubato, host, flags):
    """One process has started before the trace and one starts in it. A third outlives it."""
    build(host, "marked", MARKED, flags)
    tracer.run("""
        cp marked /tmp; mkfifo /tmp/early /tmp/late
        /tmp/marked </tmp/early >early & exec 5>/tmp/early
        /tmp/marked </tmp/late >late & exec 6>/tmp/late
        until [[ -s early && -s late ]]; do sleep 0.02; done
        rubato record -e 'usdt:/tmp/marked:shop:sale-done name=$arg2:string' -o trace \\
            -e usdt:/tmp/marked:shop:idle -- sh -c '
                echo >&5; until grep -q " " early; do sleep 0.02; done; echo | /tmp/marked a >new'
        echo >&6; wait""")
    said = [(tracer.dir / name).read_text() for name in ("early", "new", "late")]
    # The second semaphore counts its two sites.
    assert said == ["0 1 2", "1 1 2", "0 0 0"]
    found = hits(rubato)
    assert len(found["usdt:shop:idle"]) == 4
    assert [{**each, "arg2": 0} for each in found["usdt:shop:sale__done"]] == [
        {"arg1": -count, "arg2": 0, "arg3": -7, "arg4": -5000000000, "arg5": 42, "name": "apple"}
        for count in (1, 2)]


@pytest.mark.slow
def test_debians_own_usdt_probes_under_the_daemon(tracer, daemon, rubato, host):
    build(host, "shop", SHOP, compiler="c++")
    tracer.run(f"""
        cd /usr/bin
        rubato start marks -e 'usdt:./python3:python:import__find__load__start name=$arg1:string' \\
            -e usdt:{LIBSTDCXX}:libstdcxx:throw -o /tmp/trace
        cd {tracer.dir}; /usr/bin/python3 -S -c 'import colorsys'; ./shop
        rubato stop marks; cp -r /tmp/trace .""")
    found = hits(rubato)
    assert found["usdt:python:import__find__load__start"][-1]["name"] == "colorsys"
    assert len(found["usdt:libstdcxx:throw"]) == 4


@pytest.mark.newest
def test_a_name_that_the_kernel_has_twice_is_probed_in_both_places(tracer, rubato):
    """The loader of 64-bit programs is compiled again for 32-bit ones."""
    result = tracer.run("""
        rubato record -e 'kprobe:load_elf_binary program=$arg1,kretprobe:load_elf_binary' \\
            --only-command -o trace -- exec-at32 /bin/true""")
    assert "kprobe:load_elf_binary stands for 2 functions" in result.stderr
    found = hits(rubato)
    # The first loader turns the 32-bit program down.
    assert [each["ret"] % 2**32 for each in found["kretprobe:load_elf_binary"]] == [2**32 - 8, 0, 0]
    assert len(found["kprobe:load_elf_binary"]) == 3


@pytest.mark.newest
def test_stacks_show_callers_in_place_of_trampolines(tracer, rubato):
    """An argument on the stack takes the kernel's own uretprobe. The loop repeats each stack."""
    probes = ("uretprobe:/tmp/chain:inner sp=$stack,uretprobe:/tmp/chain:outer sp=$stack,"
              "uretprobe:/tmp/chain:middle,uprobe:/tmp/chain:spin,sys_enter_getppid,"
              "kretprobe:__x64_sys_getppid,kprobe:__task_pid_nr_ns,kretprobe:__task_pid_nr_ns")
    tracer.run(f"""
        cp $(which call-chain) /tmp/chain
        rubato record -e '{probes}' --stacks '*' --profile 1000 --comm chain -o /tmp/trace -- \\
            /tmp/chain 20 2
        cp -r /tmp/trace .""")
    wanted = {"uretprobe:inner": CHAIN[1:], "uretprobe:outer": CHAIN[3:],
              "uretprobe:middle": CHAIN[1:], "uprobe:spin": ["spin", *CHAIN],
              "syscalls:sys_enter_getppid": ["getppid", *CHAIN],
              "kretprobe:__x64_sys_getppid": ["getppid", *CHAIN]}
    seen = []
    for event in rubato.events("trace"):
        stack = event.get("stack", [])
        user = [frame["symbol"] for frame in stack if frame["user"]]
        kernel = [frame["symbol"] for frame in stack if not frame["user"]]
        assert "[uprobes]" not in [frame["object"] for frame in stack]
        if event["event"] == "rubato:sample":
            assert "spin" not in user or user[user.index("spin") + 1:][:4] == CHAIN
            continue
        assert not any("rethook" in name or "trampoline" in name for name in kernel), kernel
        if event["event"].startswith("k") and user[:1] == ["getppid"]:
            assert "do_syscall_64" in kernel
            # The debugging kernel follows frame pointers, so an entry's stack lacks the caller.
            if tracer.machine.kernel != "debug":
                assert any("getppid" in each for each in [event["event"], *kernel])
        if event["event"] in wanted:
            seen.append(event["event"])
            assert user[:len(wanted[event["event"]])] == wanted[event["event"]]
            assert user[-1] == "_start"
    assert sorted(seen) == sorted(20 * list(wanted))


@pytest.mark.machine(kernel="6.12")
def test_a_stack_inside_the_trampoline_skips_no_caller(tracer, rubato):
    """This kernel's trampoline makes a system call, during which it forgets the return."""
    tracer.run("""
        cp $(which call-chain) /tmp/chain; cd /tmp
        rubato record -e 'uretprobe:chain:inner sp=$stack,uretprobe:chain:outer sp=$stack' \\
            -e raw_syscalls --stacks '*' --comm chain -o trace -- ./chain 1
        cp -r trace $OLDPWD""")
    stacks = [[frame["symbol"] for frame in event["stack"] if frame["user"]]
              for event in rubato.events("trace", "-e", "raw_syscalls")
              if event["fields"]["id"] in SYS_URETPROBE]
    assert [each[:each.index("main")] for each in stacks] == 2 * [["middle", "outer"]] + 2 * [[]]
