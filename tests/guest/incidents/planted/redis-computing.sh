# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client's ping waits while redis runs another client's long script.
# victim: redis-cli
# cause: running
# culprit: redis-server
# function: redisPopcount
# report: --comm redis-cli
# needs: redis-server redis-cli

start_redis
redis-cli setrange visitors 16000000 x >/dev/null
alias_of redis-cli analytics
script="local function now() local t = redis.call('time') return t[1] + t[2] / 1e6 end
	local start = now()
	while now() < start + 1.5 do redis.call('bitcount', 'visitors') end"
scene() {
	analytics eval "$script" 0 &
	sleep 0.3
	timed redis-cli ping
}
record scene
prove "the ping's wait, in s" "$(waited)" '>' 0.7
