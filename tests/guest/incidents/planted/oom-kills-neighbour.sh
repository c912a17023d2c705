# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An import fills a cgroup, and the OOM killer ends the larger, innocent service beside it.
# victim: service
# cause: oom
# culprit: importer

# The kill's report is slow on a serial console, and the harness would take it for a warning.
set_to /proc/sys/kernel/printk 1
cgroup pod memory.max=64M
inside pod workload 600 service:walk_heap:48:20 2>service.log &
service=$!
await grep -q ready service.log
scene() {
	sleep 0.5
	(inside pod workload 0.6 importer:walk_heap:28:20)
}
record scene
wait "$service" || echo "status $?" >>output
prove 'kills' "$(value oom_kill /sys/fs/cgroup/pod/memory.events)" == 1
prove "the service's status" "$(value status)" == 137
