# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client's UDP queries wait for a server whose mapped database is not in memory.
# victim: client
# cause: fault
# culprit: resolver
# function: answer_query
# report: --comm client

slow_disk 4
workload 600 resolver:answer_query:900:0:/dev/nullb0 2>resolver.log &
await grep -q ready resolver.log
record counting /proc/vmstat workload 1.3 client:send_query:0:5
prove 'major faults' "$(growth pgmajfault)" '>' 150
prove "the client's waits, in ms" "$(value client.waited_ms)" '>' 800
