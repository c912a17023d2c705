# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A copy reads from a fast disk, in a cgroup whose io.max allows 50 reads a second.
# victim: dd
# cause: io-limit
# needs: dd

modprobe null_blk gb=1 irqmode=0
cgroup backup io.max="$(</sys/block/nullb0/dev) riops=50"
record inside backup dd if=/dev/nullb0 of=/dev/null iflag=direct bs=4k count=80
prove 'the time of 80 reads, in s' "$(dd_seconds)" '>' 1.2
