# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A real-time task computes in bursts on the CPU of an ordinary one.
# victim: mixer
# cause: runnable
# culprit: planner
# function: plan_route
# needs: chrt

scene() {
	chrt -f 50 workload 1.5 planner:plan_route:250:200 &
	workload 1.5 mixer:crunch:1:5
	wait
}
# The pool would be a victim too.
pool_cpu=0 record scene
prove "the mixer's waits, in ms" "$(value mixer.waited_ms)" '>' 500
prove 'its longest, in ms' "$(value mixer.worst_ms)" '>' 200
