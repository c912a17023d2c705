# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Three threads look things up in a table, which a fourth keeps locked while it rehashes.
# victim: worker
# speed: quick
# cause: lock
# culprit: janitor
# function: rehash_table

record workload 1.5 worker:look_up:0:5 worker:look_up:0:5 worker:look_up:0:5 \
	janitor:rehash_table:250:200
prove "a worker's waits, in ms" "$(value worker.waited_ms)" '>' 500
