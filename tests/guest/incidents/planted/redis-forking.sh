# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client's pings wait while a large redis forks, again and again, to save itself.
# victim: redis-cli
# cause: running
# culprit: redis-server
# function: redisFork
# report: --comm redis-cli
# needs: redis-server redis-cli

set_to /proc/sys/vm/overcommit_memory 1
# The children run elsewhere, and end at once because they cannot write there.
start_redis --dir /proc --hz 500 --bgsave_cpulist 0 --stop-writes-on-bgsave-error no
redis-cli setrange first 300000000 x >/dev/null
redis-cli setrange second 300000000 x >/dev/null
alias_of redis-cli backup
scene() {
	backup -r 250 -i 0.003 bgsave >/dev/null &
	timed redis-cli -r 300 -i 0.002 ping >/dev/null
	wait
}
record scene
redis-cli info stats >forks
in_fork=$(($(value total_forks forks) * $(value latest_fork_usec forks)))
prove 'time in fork, in us' "$in_fork" '>' 250000
prove "the client's time off the CPU, in s, of which 0.6 is pauses" "$(waited)" '>' 1.1
