# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# redis is in a network namespace, behind a link that delays each packet by 50 ms.
# victim: redis-cli
# cause: network
# report: --comm redis-cli
# needs: redis-server redis-cli

modprobe -a veth sch_netem
unshare --net redis-server --save '' --protected-mode no >redis.log &
server=$!
await grep -q 'Ready to accept' redis.log
ip link add near type veth peer name far netns "$server"
undo ip link delete near
ip address add 192.0.2.1/30 dev near
ip link set near up
tc qdisc add dev near root netem delay 50ms
nsenter --net --target "$server" sh -ec '
	ip address add 192.0.2.2/30 dev far
	ip link set far up
	tc qdisc add dev far root netem delay 50ms'
await redis-cli -h 192.0.2.2 ping
record timed redis-cli -h 192.0.2.2 -r 12 incr visits
prove "the client's waits, in s" "$(waited)" '>' 1.2
