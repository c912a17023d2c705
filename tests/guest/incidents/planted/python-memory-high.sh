# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A service grows past its cgroup's memory.high with nothing to reclaim, and is throttled.
# victim: python3
# cause: memory-limit
# needs: python3
# machine: real-time

cat >service.py <<'END'
import time
cache = [b"x" * (32 << 20)]
print("ready", flush=True)
input()
start, computed = time.monotonic(), time.process_time()
while time.monotonic() < start + 1.2:
    cache.append(b"x" * (128 << 10))
print("waited", time.monotonic() - start - (time.process_time() - computed), flush=True)
END
# Its files are read outside the cgroup first, or they would be there to reclaim.
python3 -IS -c pass
cgroup service memory.high=max
mkfifo go finished
inside service python3 -IS service.py <go >>output 5>finished &
exec 3>go 4<finished
await grep -q ready output
echo "$(</sys/fs/cgroup/service/memory.current)" >/sys/fs/cgroup/service/memory.high
scene() {
	echo >&3
	read -r <&4 || :
}
record scene
prove 'times over the limit' "$(value high /sys/fs/cgroup/service/memory.events)" '>' 3
prove 'its waits, in s' "$(value waited)" '>' 0.8
