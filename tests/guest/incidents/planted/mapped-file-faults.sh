# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A search reads here and there in a mapped file that is not in memory, on a disk that takes 4 ms.
# victim: searcher
# speed: quick
# cause: fault
# function: search_index

slow_disk 4
workload 600 searcher:search_index:900:5:/dev/nullb0 2>searcher.log &
await grep -q ready searcher.log
record counting /proc/vmstat sleep 1.5
prove 'major faults' "$(growth pgmajfault)" '>' 120
