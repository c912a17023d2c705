# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Half of a service's heap is in swap, so it waits hundreds of times, for 3 ms each.
# victim: service
# cause: swap
# function: walk_heap

slow_disk 3 memory_backed=1
mkswap -q /dev/nullb0 65536
swapon /dev/nullb0
undo swapoff /dev/nullb0
set_to /proc/sys/vm/page-cluster 0
cgroup small memory.max=12M
inside small workload 600 service:walk_heap:24:2 2>service.log &
undo "kill -KILL $!; wait $!"
await grep -q ready service.log
record counting /proc/vmstat sleep 1.8
prove 'pages swapped in' "$(growth pswpin)" '>' 150
