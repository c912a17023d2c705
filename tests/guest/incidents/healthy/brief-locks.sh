# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Threads share a mutex and an rwlock, which nobody holds for more than a millisecond or so.
# machine: one-cpu

scene() {
	settle
	workload 1.3 worker:look_up:0:7{,} janitor:rehash_table:1:90 \
		reader:read_setting:0:9{,} reloader:reload_settings:1:110
}
record scene
prove "a worker's longest wait, in ms" "$(value worker.worst_ms)" '<' 5
prove "a reader's longest wait, in ms" "$(value reader.worst_ms)" '<' 5
