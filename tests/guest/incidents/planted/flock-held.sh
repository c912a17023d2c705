# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A periodic job waits for a lock file, which the run before it holds while it still computes.
# victim: flock
# cause: lock
# culprit: indexer
# function: generate_code
# needs: flock true

scene() {
	flock --no-fork job.lock workload 0 indexer:generate_code:1300:0 &
	sleep 0.2
	flock --verbose job.lock true
	wait
}
record scene
prove 'the time to get the lock, in s' "$(value took)" '>' 0.8
