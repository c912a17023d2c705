# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A limiter holds an encoder to a third of a CPU by stopping and continuing it, as cpulimit does.
# victim: encoder
# cause: stopped
# culprit: limiter

alias_of bash limiter
cat >limit <<'END'
for _ in {1..12}; do
	sleep 0.04
	kill -STOP "$1"
	sleep 0.08
	kill -CONT "$1"
done
END
scene() {
	workload 1.7 encoder:crunch:5:0 &
	limiter limit $!
	wait
}
record scene
prove "the encoder's waits, in ms" "$(value encoder.waited_ms)" '>' 850
