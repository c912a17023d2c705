# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Two clients ask redis for a little, every 10 or 20 ms.
# needs: redis-server redis-cli
# machine: one-cpu

start_redis
scene() {
	settle
	redis-cli -r 70 -i 0.02 incr visits >/dev/null &
	sleep 0.05
	redis-cli --latency --raw -i 1.5 >latency
	wait
}
record scene
read -r _ worst _ <latency
prove 'visits' "$(redis-cli get visits)" == 70
prove 'the slowest ping, in ms' "$worst" '<' 5
