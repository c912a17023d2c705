# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Threads wait for a mutex, whose holder writes to a slow disk.
# victim: worker
# cause: lock
# culprit: flusher
# function: flush_table
# report: --comm worker

slow_disk 20
record workload 1.4 worker:look_up:0:5{,} flusher:flush_table:8:100:/dev/nullb0
prove "a worker's waits, in ms" "$(value worker.waited_ms)" '>' 600
