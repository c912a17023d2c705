# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# nginx serves a few requests, ten times a second.
# needs: nginx ab
# machine: one-cpu

start_nginx
scene() {
	settle
	for _ in {1..12}; do
		ab -n 5 -c 2 "${url:?}"
		sleep 0.1
	done
}
record scene
prove 'requests served' "$(wc -l <nginx/access.log)" '>' 60
prove 'the longest, in ms' "$(awk '$1 == "100%" { print $2 }' output | sort -n | tail -n 1)" '<' 5
