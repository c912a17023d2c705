# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A service computes and writes a little, far below its cgroup's limits on CPU, memory and I/O.
# machine: one-cpu

modprobe null_blk gb=1 irqmode=2 completion_nsec=100000
cgroup service cpu.max='50000 100000' memory.high=64M io.max="$(</sys/block/nullb0/dev) wiops=2000"
scene() {
	settle
	inside service workload 1.3 api:crunch:2:25 writer:flush_table:2:40:/dev/nullb0 \
		cache:walk_heap:2:30
}
record scene
prove 'periods throttled' "$(value nr_throttled /sys/fs/cgroup/service/cpu.stat)" == 0
prove 'times over memory.high' "$(value high /sys/fs/cgroup/service/memory.events)" == 0
prove "the writer's longest wait, in ms" "$(value writer.worst_ms)" '<' 8
