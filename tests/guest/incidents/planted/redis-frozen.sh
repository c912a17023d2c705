# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client waits on a Unix socket for redis, whose cgroup is frozen like a paused container.
# victim: redis-cli
# cause: stopped
# culprit: redis-server
# report: --comm redis-cli
# needs: redis-server redis-cli

start_redis --unixsocket /tmp/redis
cgroup container
echo "${server:?}" >/sys/fs/cgroup/container/cgroup.procs
scene() {
	timed redis-cli -s /tmp/redis -r 30 -i 0.01 ping &
	sleep 0.2
	echo 1 >/sys/fs/cgroup/container/cgroup.freeze
	sleep 1
	echo 0 >/sys/fs/cgroup/container/cgroup.freeze
	wait
}
record scene
prove "the client's time off the CPU, in s, of which 0.3 is pauses" "$(waited)" '>' 1.1
