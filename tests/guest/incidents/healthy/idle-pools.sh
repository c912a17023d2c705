# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A pool of threads gets a job now and then, while PostgreSQL's processes have nothing to do.
# needs: postgres psql
# machine: one-cpu

start_postgres
record workload 1.5 boss:post_job:0:150 pool-{1..8}:take_job:2:0
prove 'jobs' "$(value boss.rounds)" '>=' 9
prove 'the longest delay in posting one, in ms' "$(value boss.worst_ms)" '<' 5
