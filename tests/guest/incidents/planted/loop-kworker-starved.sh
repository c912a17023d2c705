# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Writes to a loop device wait for its kworker, which a real-time task keeps off the other CPU.
# victim: archiver
# cause: runnable
# culprit: planner
# function: plan_route
# report: --comm archiver
# needs: chrt

modprobe loop
head -c 1M /dev/zero >image
disk=$(losetup -f --show image)
undo losetup -d "$disk"
set_to /sys/devices/virtual/workqueue/cpumask 2
scene() {
	chrt -f 50 workload 1.5 planner:plan_route:300:150 &
	taskset -c 0 workload 1.5 "archiver:flush_table:1:10:$disk"
	wait
}
pool_cpu=0 record scene
prove "the archiver's waits, in ms" "$(value archiver.waited_ms)" '>' 700
prove 'its longest, in ms' "$(value archiver.worst_ms)" '>' 250
