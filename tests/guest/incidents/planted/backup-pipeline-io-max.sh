# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# tar feeds a pipeline, whose last stage writes to a disk under a limit on bytes a second.
# victim: tar
# cause: io-limit
# culprit: dd
# report: --comm tar
# needs: tar cat dd

modprobe null_blk gb=1 irqmode=0
cgroup backup io.max="$(</sys/block/nullb0/dev) wbps=$((2 << 20))"
head -c 3M /dev/zero >data
scene() {
	timed tar --numeric-owner -cf - data | cat |
		inside backup dd of=/dev/nullb0 iflag=fullblock oflag=direct bs=64k
}
record scene
prove "tar's waits, in s" "$(waited)" '>' 1
