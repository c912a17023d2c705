# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A game draws its frames on time, with quick help from a loader, and asks a UDP server for news.
# machine: one-cpu

head -c 1M /dev/zero >world
workload 600 server:answer_query:1:0:world 2>server.log &
await grep -q ready server.log
scene() {
	settle
	rubato mark --run -- workload 1.3 game:draw_scene:3:13 loader:decode_image:1:0 \
		news:send_query:0:50
}
record scene
prove "the worst frame's wait, in ms" "$(value game.worst_ms)" '<' 5
prove "the slowest query, in ms" "$(value news.worst_ms)" '<' 8
