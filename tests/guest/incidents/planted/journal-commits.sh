# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Each synchronous write waits for ext4's journal thread, which waits for a slow disk.
# victim: dd
# cause: block
# culprit: jbd2/nullb0-8
# needs: dd

slow_disk 15 memory_backed=1
mkfs.ext4 -q -E nodiscard,lazy_itable_init=0 -N 64 -b 4096 /dev/nullb0 16M
# The data go through the journal too, so dd writes nothing to the disk itself.
mount -o data=journal /dev/nullb0 /mnt
dd if=/dev/zero of=/mnt/ledger oflag=sync bs=512 count=1 status=none
record dd if=/dev/zero of=/mnt/ledger oflag=sync conv=notrunc bs=512 count=40
prove 'the time of 40 writes, in s' "$(dd_seconds)" '>' 1
prove 'commits' "$(awk 'NR == 1 { print $1 }' /proc/fs/jbd2/nullb0-8/info)" '>=' 40
