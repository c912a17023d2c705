# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A thread's small mappings wait for mmap_lock, which another holds while it fills a large one.
# victim: allocator
# cause: lock
# culprit: loader
# function: load_index

record workload 1.5 allocator:map_scratch:1:5 loader:load_index:400:100
prove "the allocator's waits, in ms" "$(value allocator.waited_ms)" '>' 500
prove 'its longest, in ms' "$(value allocator.worst_ms)" '>' 50
