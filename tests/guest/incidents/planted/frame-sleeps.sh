# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A frame sleeps for 31 of its 35 ms. Its other 4 ms, like all frames, are under a frequency limit.
# victim: game
# cause: sleeping
# function: await_texture
# report: --around 'span:mark && duration > 30ms'
# needs: test_cpufreq
# machine: one-cpu

policy=/sys/devices/system/cpu/cpufreq/policy0
echo performance >$policy/scaling_governor
echo 600000 >$policy/scaling_max_freq
record rubato mark --run -- workload 1.2 game:draw_frame:31:12
prove 'the frequency, in kHz' "$(<$policy/scaling_cur_freq)" == 600000
prove "the worst frame's wait, in ms" "$(value game.worst_ms)" '>=' 30
