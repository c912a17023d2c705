# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A copy writes into the page cache faster than the disk takes it, and is throttled.
# victim: dd
# cause: dirty
# needs: dd

slow_disk 10 hw_queue_depth=1 max_sectors=128
undo "echo $(</proc/sys/vm/dirty_ratio) >/proc/sys/vm/dirty_ratio"
echo $((4 << 20)) >/proc/sys/vm/dirty_bytes
# The last close of a disk would wait for the rest to be written.
exec 3</dev/nullb0
cgroup copy
record inside copy dd if=/dev/zero of=/dev/nullb0 bs=64k count=192
prove 'the time to write 12 MiB, in s' "$(dd_seconds)" '>' 1
prove 'its CPU time, in us' "$(value usage_usec /sys/fs/cgroup/copy/cpu.stat)" '<' 600000
