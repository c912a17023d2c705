# SPDX-License-Identifier: MIT
"""What the model says that a task was held up for, and the views `locks` and `memory`."""
import signal

import pytest

from host.held import DISK, HeldStory
from host.story import ASLEEP, BLOCKED, HOLDER, IDLE, MIDDLE, MS, PLAYER, report, table

STOPPED, TRACED, IDLING = 4, 8, 0x80
SPIN, WRITE, MUTEX = 1, 4, 32
SI_KERNEL, WAIT, WAIT_BITSET = 0x80, 0, 9
FAULT = "main load | asm_exc_page_fault do_user_addr_fault handle_mm_fault"
MMAP = "main grow | vm_mmap_pgoff down_write_killable rwsem_down_write_slowpath schedule"
FUTEX = "| do_futex futex_wait schedule"
HIGH = "main grow | mem_cgroup_handle_over_high schedule_timeout schedule"

# A stack and the task's state; then the reason, the intent and the subject.
STACKS = [
    (MMAP, BLOCKED, "", "lock", "mmap_lock"),
    ("| do_user_addr_fault down_read schedule", BLOCKED, "", "lock", "mmap_lock"),
    ("| vm_mmap_pgoff vma_link down_write schedule", BLOCKED,
     "", "lock", "a kernel rwsem in vma_link"),
    ("| ext4_buffered_write_iter down_write schedule", BLOCKED,
     "", "lock", "the lock of the inode"),
    ("| tty_write_iter __mutex_lock.constprop.0 schedule", BLOCKED,
     "", "lock", "a kernel mutex in tty_write_iter"),
    ("| frob.isra.0 __mutex_lock schedule", BLOCKED, "", "lock", "a kernel mutex in frob"),
    ("| start_this_handle wait_transaction_locked schedule", BLOCKED,
     "", "lock", "the file system's journal"),
    ("| ext4_sync_file jbd2_log_wait_commit schedule", BLOCKED, "", "", ""),
    ("| truncate __folio_lock folio_wait_bit_common io_schedule", BLOCKED,
     "", "lock", "the lock of a page in truncate"),
    (f"{FAULT} filemap_fault __folio_lock io_schedule", BLOCKED, "fault", "", ""),
    (f"{FAULT} do_swap_page __folio_lock_or_retry io_schedule", BLOCKED, "swap", "", ""),
    (f"{FAULT} try_to_free_pages reclaim_throttle schedule", BLOCKED, "", "", ""),
    (f"{FAULT} do_swap_page try_to_free_mem_cgroup_pages schedule", BLOCKED,
     "memory-limit", "", "/a"),
    (HIGH, BLOCKED, "memory-limit", "", "/a"),
    ("| memory_reclaim try_to_free_mem_cgroup_pages schedule", BLOCKED, "", "", ""),
    ("| balance_dirty_pages io_schedule_timeout", BLOCKED, "dirty", "", ""),
    ("| submit_bio ioc_rqos_throttle io_schedule", BLOCKED, "io-limit", "", "/a"),
    ("| get_signal schedule", ASLEEP, "stopped", "", "/a"),
    ("| get_signal do_exit schedule", BLOCKED, "", "", ""),
    ("| kernel_clone wait_for_completion_state schedule", BLOCKED, "", "child", ""),
    ("| kthread poll_sensor msleep schedule", BLOCKED, "", "choice", ""),
    ("| kthread own_loop schedule", BLOCKED, "", "choice", ""),
    ("| kthread own_loop reset_device schedule", BLOCKED, "", "", ""),
    ("main open | open_device msleep schedule", BLOCKED, "", "", ""),
    (f"main pthread_rwlock_rdlock {FUTEX}", ASLEEP, "", "lock", "a read-write lock"),
    (f"main std::sys::sync::mutex::futex::Mutex::lock_contended {FUTEX}", ASLEEP,
     "", "lock", "a mutex"),
    (f"main LWLockAcquire PGSemaphoreLock sem_wait {FUTEX}", ASLEEP,
     "", "lock", "an LWLock of PostgreSQL"),
    ("main ProcSleep WaitLatch epoll_wait | ep_poll schedule", ASLEEP,
     "", "lock", "a lock of PostgreSQL"),
    ("main WaitLatch epoll_wait | ep_poll schedule", ASLEEP, "", "choice", ""),
    (f"main take_gil pthread_cond_timedwait {FUTEX}", ASLEEP, "", "lock", "Python's GIL"),
    (f"main pthread_cond_timedwait {FUTEX}", ASLEEP, "", "", ""),
    (f"main sem_wait {FUTEX}", ASLEEP, "", "", ""),
    (f"main pthread_join {FUTEX}", ASLEEP, "", "child", ""),
]


def test_stacks(host):
    story = HeldStory(host, b"/a")
    for at, (stack, state, *_) in enumerate(STACKS, 1):
        story.wait(10 * at, 10 * at + 5, stack, state)
    assert story.verdicts("reason", "intent", "subject") == [row[2:] for row in STACKS]


def contend(story, ms, until, address, flags, stack=None):
    story.tell(ms, 0, "contention_begin", address, flags)
    story.tell(ms, 0, "contention_begin", 0x999, SPIN)
    story.tell(ms, 0, "contention_end", 0x999)
    story.wait(ms, until, stack)
    story.tell(until + 0.02, 0, "contention_end", address)


def test_a_short_wait_has_the_name_that_a_long_one_gave_its_lock(host):
    story = HeldStory(host)
    contend(story, 1, 1.1, 0x100, WRITE)
    contend(story, 2, 9, 0x100, WRITE, MMAP)
    contend(story, 10, 10.1, 0x100, WRITE)
    contend(story, 11, 11.1, 0x200, MUTEX)
    story.wait(12, 12.1)
    assert story.verdicts("subject", "author") == [
        (name, "") for name in ("a kernel rwsem", "mmap_lock", "mmap_lock", "a kernel mutex", "")]


def futex(story, ms, until, address, operation, value, stack=None, **more):
    story.add(ms, 0, "sys_enter_futex", address, operation, value)
    story.wait(ms, until, stack and f"main {stack} {FUTEX}", ASLEEP, **more)
    story.add(until + 0.02, 0, "sys_exit_futex", 0)


def test_futexes(host):
    story = HeldStory(host)
    futex(story, 1, 1.1, 0x10, WAIT, 2)
    futex(story, 2, 9, 0x20, WAIT_BITSET, 3, "pthread_rwlock_wrlock")
    futex(story, 10, 10.1, 0x20, WAIT_BITSET, 3)
    futex(story, 11, 11.1, 0x10, WAIT_BITSET, 0)
    futex(story, 12, 19, 0x30, WAIT, 2, "pthread_barrier_wait")
    futex(story, 20, 29, 0x40, WAIT_BITSET, 2, "Mutex::lock_contended")
    futex(story, 30, 30.1, 0x40, WAIT_BITSET, 2)
    assert story.verdicts("intent", "subject") == [
        ("lock", "the mutex at 0x10"), *[("lock", "the read-write lock at 0x20")] * 2,
        ("", ""), ("", ""), *[("lock", "the mutex at 0x40")] * 2]


def paging(host):
    story = HeldStory(host)
    story.read_disk(1, 1.2)  # It may be in a call that began before the trace.
    story.read(2, 0, 2.1)
    story.read_disk(3, 3.2)
    for _ in range(2):
        story.tell(4, 0, "add_to_page_cache", 0)
    story.read_disk(4, 4.2, rwbs=b"RM")
    story.read_disk(5, 5.2)
    story.read_disk(6, 6.2)
    story.read_disk(7, 7.2)
    story.add(8, 0, "sys_enter_read", 3, 0, 4096)
    story.read_disk(8, 8.2)
    return story


@pytest.mark.parametrize("without, reasons", [
    ((), ["", "swap", "fault", "fault", "fault", "swap", ""]),
    (("filemap:",), ["", *["fault"] * 5, ""]),
    (("raw_syscalls:",), [""] * 7)])
def test_short_waits_for_a_disk_outside_any_call(host, without, reasons):
    story = paging(host)
    if "filemap:" in without:
        story.traces.schema["classes"] = [
            {**each, "name": each["name"].replace("filemap:", "other:")}
            for each in story.traces.schema["classes"]]
    assert [reason for reason, in story.verdicts("reason", without=without)] == reasons


def test_a_sample_shows_that_a_task_is_in_no_call(host):
    story = HeldStory(host)
    story.sample(1, 0, "main | do_syscall_64")
    story.read_disk(2, 2.2)
    story.sample(3, 0, "main")
    story.read_disk(4, 4.2)
    assert story.verdicts("reason") == [("",), ("swap",)]


def test_throttling_without_stacks(host):
    story = HeldStory(host, b"/a/b")
    story.tell(1, 0, "balance_dirty_pages", 4)
    story.wait(1, 5)
    story.wait(6, 7)
    story.tell(8, 0, "balance_dirty_pages", -4)
    story.wait(8, 9)
    story.tell(10, 0, "memcg_reclaim_begin")
    story.wait(10, 11)
    story.tell(12, 0, "memcg_reclaim_end")
    found = story.verdicts("reason", "phrase")
    assert [reason for reason, _ in found] == ["dirty", "", "", "memory-limit"]
    assert found[-1][1] == "because its cgroup /a/b, or one above it, was at its memory limit"


@pytest.mark.parametrize("function, issued, state, verdict", [
    ("blk_throtl_dispatch_work_fn", 49, BLOCKED, ("disk", "io-limit", "/a")),
    ("blk_throtl_dispatch_work_fn", 49, ASLEEP, ("disk", "io-limit", "/a")),
    ("blk_throtl_dispatch_work_fn", 2, BLOCKED, ("disk", "", "")),
    ("wb_workfn", 49, BLOCKED, ("disk", "", ""))])
def test_a_request_that_a_kworker_sends_on(host, function, issued, state, verdict):
    story = HeldStory(host, b"/a")
    story.pids = {}
    story.tell(1, 0, "io_uring_enter")
    story.switch(1, 0, IDLE, state)
    story.work(issued, 1, function)
    story.issue(issued, 1)
    story.tell(issued, 1, "execute_end")
    story.complete(50)
    story.back(51)
    assert story.verdicts("kind", "reason", "subject") == [verdict]


def test_a_limit_below_a_mapped_device(host):
    story, mapped = HeldStory(host), (253 << 20, 0, 8)
    story.tell(1, 0, "bio_queue", *mapped, text=b"R")
    story.switch(1, 0, IDLE, BLOCKED)
    story.work(49, 1, "blk_throtl_dispatch_work_fn")
    story.issue(49, 1)
    story.add(50, 0, "block_rq_complete", DISK, 0, 8, 0, text=b"R")
    story.tell(50, 0, "bio_complete", *mapped, text=b"R")
    story.wake(50, 0, PLAYER)
    story.back(51)
    assert story.verdicts("kind", "reason") == [("disk", "io-limit")]


@pytest.mark.parametrize("function, kind", [("iomap_dio_complete_work", "disk"),
                                            ("flush_to_ldisc", "blocked")])
def test_a_request_that_a_kworker_ends(host, function, kind):
    story = HeldStory(host)
    story.comms[HOLDER] = b"kworker/1:0"
    story.switch(1, 1, IDLE, IDLING)
    story.issue(2, 0)
    story.switch(2, 0, IDLE, BLOCKED)
    story.complete(20, HOLDER, cpu=1)
    story.switch(20.1, 1, HOLDER)
    story.work(20.2, 1, function)
    story.wake(20.3, 1, PLAYER, 0)
    story.back(21)
    assert story.verdicts("kind") == [(kind,)]


def test_stops(host):
    story = HeldStory(host, b"/a")
    story.tell(1, 1, "signal_generate", signal.SIGSTOP, 0, HOLDER, 0)  # To any of its threads.
    story.wait(2, 10, state=STOPPED)
    story.tell(10, 1, "signal_generate", signal.SIGCONT, 0, PLAYER, 1)
    story.wait(20, 30, state=STOPPED)
    story.tell(31, 1, "signal_generate", signal.SIGTSTP, SI_KERNEL, PLAYER, 0)
    story.wait(32, 40, state=STOPPED)
    story.wait(41, 41.1, state=TRACED)
    story.tell(50, 1, "cgroup_freeze", 7)
    story.wait(51, 60, "| get_signal schedule", ASLEEP)
    assert story.verdicts("reason", "intent", "subject", "author") == [
        ("stopped", "", *rest) for rest in (("SIGSTOP", "holder"), ("a signal", ""),
                                            ("SIGTSTP", ""), ("ptrace", "holder"),
                                            ("/a", "holder"))]


def kill(story, ms, victim=PLAYER, signalled=True):
    if signalled:
        story.tell(ms, 1, "signal_generate", signal.SIGKILL, SI_KERNEL, victim, 0)
    story.tell(ms, 1, "mark_victim", victim, 1000, 20, 4, text=b"sleeper")


@pytest.mark.parametrize("sign, phrase", [
    ("| mem_cgroup_out_of_memory out_of_memory", "because its cgroup /a had run out of memory"),
    ("| __alloc_pages_noprof out_of_memory", "because the machine had run out of memory"),
    ("reclaim", "because its cgroup /a had run out of memory"),
    ("", "for want of memory")])
def test_a_kill(host, sign, phrase):
    story = HeldStory(host, b"/a")
    if sign == "reclaim":
        story.tell(1, 1, "memcg_reclaim_begin")
        story.tell(2, 1, "memcg_reclaim_end")
    kill(story, 3)
    if "|" in sign:
        story.stack(3, 1, sign)
    assert story.verdicts("kind", "phrase", "author") == [("kill", phrase, "holder")]


def test_tasks_that_are_dying_anyway_are_no_victims(host, rubato):
    story = HeldStory(host, b"/a")
    kill(story, 1, signalled=False)
    kill(story, 2)
    kill(story, 3, HOLDER)  # A thread of the player's.
    kill(story, 4, 999)
    found = report(rubato, story.write(10), "--view", "memory")["views"]
    assert table(found["memory.kills"], "comm", "cgroup", "time", "bytes", "allocator") == [
        ("player", "/a", story.at(2), 2**20, "holder"),
        ("sleeper", None, story.at(4), 2**20, "holder")]


def test_stolen_time_lies_within_a_turn_on_the_cpu(host):
    story = HeldStory(host)
    story.tell(30, 0, "steal", 20 * MS)
    story.tell(35, 0, "steal", 20 * MS)
    story.switch(40, 0, IDLE)
    story.tell(50, 0, "steal", 5 * MS)
    story.wake(60, 0, PLAYER)
    story.back(61)
    story.tell(63, 0, "steal", 10 * MS)
    assert [ns for reason, ns in story.verdicts("reason", "ns") if reason == "steal"] == [
        20 * MS, 5 * MS, 2 * MS]


def test_nothing_is_carried_across_a_loss(host):
    story = HeldStory(host)
    story.read(1, 0, 1.1)
    story.tell(2, 0, "balance_dirty_pages", 4)
    story.tell(2, 0, "contention_begin", 0x100, MUTEX)
    story.lose(10, 0, PLAYER)
    story.read_disk(11, 11.2)
    assert story.verdicts("kind", "reason", "intent") == [("disk", "", "")]


def test_the_view_of_locks(host, rubato):
    story = HeldStory(host)
    for ms, releaser in ((10, "save"), (20, "save"), (30, "trim")):
        futex(story, ms, ms + 5, 0x10, WAIT, 2, "load pthread_mutex_lock",
              waker_stack=f"main {releaser} pthread_mutex_unlock | futex_wake")
    story.open(40, 0, b"/data")
    story.add(41, 0, "sys_enter_read", 3, 0, 4096)
    story.wait(41, 43, "main scan | xfs_ilock down_read schedule")
    story.add(44, 0, "sys_exit_read", 1)
    story.sample(50, 0, MMAP.replace("schedule", "rwsem_spin_on_owner"))
    story.sample(51, 0, "main grow | vm_mmap_pgoff down_write_killable")
    found = report(rubato, story.write(100), "--view", "locks")["views"]
    assert table(found["locks"], "lock", "function", "count", "total_ns", "holder",
                 "holder_function") == [
        ("the mutex at 0x10", "load", 3, 15 * MS, "holder", "save"),
        ("the inode lock of /data", "scan", 1, 2 * MS, "holder", None)]
    assert table(found["locks.holders"], "holder_function", "count") == [
        ("save", 2), ("trim", 1), (None, 1)]
    assert table(found["locks.spins"], "lock", "function", "samples") == [("mmap_lock", "grow", 1)]
    assert report(rubato, "trace", "--view", "locks", "--comm", "holder")["views"]["locks"] == []


def test_the_holder_of_a_lock_with_a_queue(host, rubato):
    """The player is woken by the middle one, which had only waited before it."""
    story = HeldStory(host)
    for ms, following in (1, MIDDLE), (2, IDLE):
        story.add(ms, 0, "sys_enter_futex", 0x10, WAIT, 2)
        story.switch(ms, 0, following)
    story.wake(50, 1, MIDDLE, 0)
    story.switch(51, 0, MIDDLE)
    story.add(51, 0, "sys_exit_futex", 0)
    story.wake(52, 0, PLAYER)
    story.switch(53, 0, PLAYER)
    found = report(rubato, story.write(100), "--view", "locks")["views"]
    assert table(found["locks"], "comm", "holder") == [("player", "holder"), ("middle", "holder")]


def test_the_view_of_memory(host, rubato):
    story = HeldStory(host, b"/a")
    story.wait(10, 20, HIGH)
    story.tell(21, 0, "memcg_reclaim_begin")
    story.wait(22, 23)
    story.tell(24, 0, "memcg_reclaim_end")
    story.add(30, 0, "mm_vmscan_direct_reclaim_begin")
    story.add(34, 0, "mm_vmscan_direct_reclaim_end")
    story.read_disk(40, 45, f"{FAULT} do_swap_page io_schedule")
    story.sample(50, 0, f"{FAULT} do_swap_page zram_submit_bio")
    story.sample(51, 0, f"{FAULT} clear_page")
    story.sample(52, 0, f"{FAULT} handle_softirqs net_rx_action")
    found = report(rubato, story.write(100), "--view", "memory")["views"]
    for name in "memory", "memory.cgroups":
        assert table(found[name], "cgroup", "total_ns", "limit_ns", "reclaim_ns", "swap_ns") == [
            ("/a", 22 * MS, 13 * MS, 4 * MS, 5 * MS)]
    assert table(found["memory.causes"], "cause", "count", "samples") == [
        ("memory-limit", 2, None), ("swap", 1, 1), ("reclaim", 1, None), ("fault", 0, 1)]
