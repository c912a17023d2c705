# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A service that was idle has been swapped out to zram, and now needs its whole heap.
# victim: python3
# cause: swap
# needs: python3

modprobe zram
echo 256M >/sys/block/zram0/disksize
mkswap -q /dev/zram0
swapon /dev/zram0
undo swapoff /dev/zram0
cat >service.py <<'END'
import time
heap = " ".join(str(n * n) for n in range(1000)).encode()[:4096] * 16384
for name in "warm", "cold":
    start = time.monotonic()
    heap[::4096]
    print(name, time.monotonic() - start, flush=True)
    if name == "warm":
        input()
END
python3 -IS -c pass
cgroup service memory.high=max
mkfifo go finished
inside service python3 -IS service.py <go >>output 5>finished &
exec 3>go 4<finished
await grep -q warm output
echo 64M >/sys/fs/cgroup/service/memory.reclaim || :
scene() {
	sleep 0.3
	echo >&3
	read -r <&4 || :
}
record counting /proc/vmstat scene
prove 'pages swapped in' "$(growth pswpin)" '>' 12000
prove 'a pass over the heap in memory, in s' "$(value warm)" '<' 0.02
prove 'a pass over it in zram, in s' "$(value cold)" '>' 0.3
