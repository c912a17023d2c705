# SPDX-License-Identifier: MIT
"""The model's reasons rest on the names of kernel functions, so real kernels must bear them out."""
import pytest

from host.held import verdicts

# `as NAME PROGRAM ...` runs it under that name, in the cgroup of that name if there is one.
AS = """as() (
    [[ ! -d /sys/fs/cgroup/$1 ]] || echo $BASHPID >/sys/fs/cgroup/$1/cgroup.procs
    exec "/tmp/$1" "${@:2}")
"""


def record(tracer, host, programs, load):
    """`programs` are copied into memory, each under the names that go with it."""
    (tracer.dir / "load").write_text(AS + load)
    copies = "\n".join(f"cp $(type -P {program}) /tmp/{name}"
                       for program, names in programs.items() for name in names.split())
    tracer.run(f"""{copies}
        rubato record -o /tmp/trace -- bash -e load; cp -r /tmp/trace .""", timeout=120)
    return verdicts(host.call("tell-reasons", "trace"))


def limit(tracer, **settings):
    tracer.spoiled = True
    tracer.run("""
        mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
        cd /sys/fs/cgroup; echo +memory +io >cgroup.subtree_control
        """ + "\n".join(f"mkdir {name}; (cd {name}; {how})" for name, how in settings.items()))


def of(found, comm, *keys):
    return {tuple(getattr(each, key) for key in keys) for each in found if each.comm == comm}


def test_locks_and_stops(tracer, host):
    found = record(tracer, host, {"held-up": "held-up", "sleep": "sleeper"}, """
        for what in mutex rwlock condition semaphore vfork mmap flock; do
            /tmp/held-up $what /tmp/file
        done
        /tmp/sleeper 60 &
        until [[ $(</proc/$!/stat) == *'(sleeper) S'* ]]; do :; done
        kill -STOP $!
        until [[ $(</proc/$!/stat) == *') T'* ]]; do :; done
        kill -CONT $!; kill $!""")
    locks = {(each.subject.partition(" at ")[0], each.waker) for each in found
             if each.comm == "waiter" and each.intent == "lock"}
    assert {(name, "holder") for name in ("the mutex", "the read-write lock", "mmap_lock",
                                          "a file lock")} <= locks
    assert ("futex", "", "holder") in of(found, "waiter", "call", "intent", "waker")
    assert ("blocked", "child") in of(found, "held-up", "kind", "intent")
    assert ("stopped", "SIGSTOP", "bash") in of(found, "sleeper", "reason", "subject", "author")


@pytest.mark.slow
@pytest.mark.stock_kernel
def test_memory_and_disks(tracer, host):
    tracer.run("""
        modprobe null_blk nr_devices=2 irqmode=2 completion_nsec=300000 memory_backed=1 gb=1
        mkswap -q /dev/nullb0 65536; swapon /dev/nullb0
        mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0,nodiscard /dev/nullb1 100M
        modprobe ext4; mount /dev/nullb1 /mnt
        dd if=/dev/zero of=/mnt/file bs=1M count=1 oflag=direct status=none; sync
        echo 2000000 >/proc/sys/vm/dirty_bytes""")
    limit(tracer, swapper="echo 6M >memory.max",
          high="echo 8M >memory.high; echo 0 >memory.swap.max",
          slowed="echo $(</sys/block/nullb1/dev) riops=10 >io.max", frozen=":")
    found = record(tracer, host, {"held-up": "swapper high mapper", "sleep": "frozen",
                                  "dd": "slowed dirtier syncer"}, """
        as swapper touch 8 2
        as high touch 9 1
        as mapper map /mnt/file
        as slowed if=/mnt/file of=/dev/null bs=4k count=8 iflag=direct
        as syncer if=/dev/zero of=/mnt/new bs=4k count=8 oflag=direct,dsync
        as dirtier if=/dev/zero of=/mnt/large bs=64k count=200
        as frozen 600 &
        until pid=$(pgrep -x frozen); do sleep 0.1; done
        cd /sys/fs/cgroup/frozen; echo 1 >cgroup.freeze
        until grep -q 'frozen 1' cgroup.events; do sleep 0.1; done; sleep 0.1
        echo 0 >cgroup.freeze; kill $pid; wait""")
    on_disks = [each for each in found if each.kind == "disk"]
    assert ("swap",) in of(on_disks, "swapper", "reason")
    assert ("fault",) not in of(on_disks, "swapper", "reason")
    assert of([each for each in on_disks if not each.call], "mapper", "reason") == {("fault",)}
    assert ("memory-limit", "because its cgroup /high was over its memory.high") in of(
        found, "high", "reason", "phrase")
    assert ("io-limit", "/slowed") in of(on_disks, "slowed", "reason", "subject")
    assert of(on_disks, "syncer", "reason") == {("",)}
    assert ("dirty",) in of(found, "dirtier", "reason")
    assert ("stopped", "/frozen", "bash") in of(found, "frozen", "reason", "subject", "author")


@pytest.mark.slow
@pytest.mark.stock_kernel
@pytest.mark.kernel_trouble
@pytest.mark.machine(memory=256)
def test_kills(tracer, host):
    limit(tracer, limited="echo 12M >memory.max")
    found = record(tracer, host, {"held-up": "limited greedy"}, """
        as limited touch 30 1 || true
        echo 1 >/proc/sys/vm/overcommit_memory
        as greedy touch 300 1 || true""")
    kills = [(each.comm, each.phrase) for each in found if each.kind == "kill"]
    assert kills == [("limited", "because its cgroup /limited had run out of memory"),
                     ("greedy", "because the machine had run out of memory")]
