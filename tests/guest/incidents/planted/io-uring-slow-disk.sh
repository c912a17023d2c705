# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A storage engine waits in io_uring for its reads from a disk that takes 25 ms.
# victim: engine
# cause: block
# function: reap_reads

slow_disk 25
record workload 1.3 engine:reap_reads:0:2:/dev/nullb0
prove 'its waits, in ms' "$(value engine.waited_ms)" '>' 900
