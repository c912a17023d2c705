# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Small appends wait for a file's lock, which another process holds through each of its huge writes.
# victim: appender
# cause: lock
# culprit: dumper
# function: dump_state

scene() {
	workload 1.5 dumper:dump_state:96:100:journal &
	workload 1.5 appender:append_record:64:5:journal
	wait
}
record scene
prove "the appender's waits, in ms" "$(value appender.waited_ms)" '>' 500
prove 'its longest, in ms' "$(value appender.worst_ms)" '>' 50
