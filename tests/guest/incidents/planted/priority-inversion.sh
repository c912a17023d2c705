# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# An urgent thread waits for a mutex, whose holder a task of middle priority keeps off the CPU.
# victim: control
# cause: lock
# culprit: planner
# function: plan_route
# report: --comm control
# needs: chrt

workload 600 control:look_up:0:20 janitor:rehash_table:8:1 2>control.log &
control=$!
await grep -q janitor.ready control.log
chrt -f -p 80 "$control"
pool_cpu=0 record chrt -f 50 workload 1.6 planner:plan_route:300:130
kill "$control"
wait "$control"
prove "the urgent thread's longest wait, in ms" "$(value control.worst_ms control.log)" '>' 250
