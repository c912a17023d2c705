# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client waits on nginx, whose worker a signal has stopped for 1.15 s.
# victim: ab
# cause: stopped
# culprit: nginx
# report: --comm ab
# needs: nginx ab

start_nginx
identify culprit "${server:?}"
scene() {
	kill -STOP "$server"
	ab -n 20 "${url:?}" &
	sleep 1.15
	kill -CONT "$server"
	wait
}
record scene
prove 'the longest request, in ms' "$(value 100%)" '>' 600
