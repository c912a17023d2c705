# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Appends wait while a file system is frozen for a snapshot. The script thaws it after a `sleep`.
# victim: appender
# cause: lock
# culprit: sleep
# needs: fsfreeze

modprobe null_blk gb=1 irqmode=0 memory_backed=1
mkfs.ext4 -q -E nodiscard,lazy_itable_init=0 -N 64 -b 4096 /dev/nullb0 16M
mount /dev/nullb0 /mnt
scene() {
	workload 1.5 appender:append_record:64:10:/mnt/log &
	sleep 0.3
	fsfreeze --freeze /mnt
	sleep 0.9
	fsfreeze --unfreeze /mnt
	wait
}
record scene
prove "the appender's longest wait, in ms" "$(value appender.worst_ms)" '>' 800
