# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A client waits on redis, whose cgroup keeps using up its CPU quota.
# victim: redis-cli
# cause: quota
# culprit: redis-server
# report: --comm redis-cli
# needs: redis-server redis-cli

start_redis
redis-cli setrange bits 1000000 x >/dev/null
cgroup cache cpu.max='10000 200000'
echo "${server:?}" >/sys/fs/cgroup/cache/cgroup.procs
record counting /sys/fs/cgroup/cache/cpu.stat redis-cli -r 20 bitcount bits
prove 'time throttled, in us' "$(growth throttled_usec)" '>' 900000
