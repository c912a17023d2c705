# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# nginx passes a few requests to a backend that answers at once.
# needs: nginx ab python3
# machine: one-cpu

start_proxy 0
scene() {
	settle
	for _ in {1..10}; do
		ab -n 4 "${url:?}"
		sleep 0.1
	done
}
record scene
prove 'good answers' "$(grep -c '" 200 ' nginx/access.log)" '>' 40
prove 'the longest, in ms' "$(awk '$1 == "100%" { print $2 }' output | sort -n | tail -n 1)" '<' 8
