# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# nginx's listen queue is full when a client connects, so its SYN is sent again a second later.
# victim: client
# cause: network
# culprit: nginx
# needs: nginx ab

start_nginx backlog=1
kill -STOP "${server:?}"
exec 3<>/dev/tcp/127.0.0.1/8080 4<>/dev/tcp/127.0.0.1/8080
scene() {
	workload 0 client:open_connection:8080:0 &
	until [[ $(<output) == *client.ready* ]]; do sleep 0.02; done
	sleep 0.1
	kill -CONT "$server"
	wait
}
overflows() {
	awk '/^TcpExt/ && at { print $at }
		{ for (i = 1; i <= NF; i++) if ($i == "ListenOverflows") at = i }' /proc/net/netstat
}
earlier=$(overflows)
record scene
prove 'overflows' "$(overflows)" '>' "$earlier"
prove 'the time to connect, in ms' "$(value client.worst_ms)" '>' 900
