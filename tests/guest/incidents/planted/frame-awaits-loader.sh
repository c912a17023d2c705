# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Now and then a frame waits for a loader thread, which decodes an image.
# victim: game
# cause: running
# culprit: loader
# function: decode_image
# report: --around 'span:mark && duration > 30ms'
# machine: one-cpu

record rubato mark --run -- workload 1.3 game:draw_scene:4:12 loader:decode_image:60:0
prove "the worst frame's wait, in ms" "$(value game.worst_ms)" '>=' 55
