# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A log's lines come slowly, and pass through a pipeline that keeps up with them.
# needs: grep tr gzip wc
# machine: one-cpu

scene() {
	settle
	for line in {1..40}; do
		echo "request $line"
		sleep 0.03
	done | grep --line-buffered request | tr e E | gzip | gzip -d | wc -l >lines
}
record timed scene
prove 'lines' "$(<lines)" == 40
prove 'its time, in s, of which 1.4 is pauses' "$(value real)" '<' 1.6
