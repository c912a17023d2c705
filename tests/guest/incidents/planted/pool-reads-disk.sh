# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A handler waits on a condition variable for a pool of threads, which read from a slow disk.
# victim: handler
# cause: block
# culprit: io-pool
# function: fetch_block
# report: --comm handler

slow_disk 12
record workload 1.3 handler:handle_request:4:10 io-pool:fetch_block:0:0:/dev/nullb0{,,}
prove "the handler's waits, in ms" "$(value handler.waited_ms)" '>' 800
