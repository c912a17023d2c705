# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A service leaks until its cgroup's memory.max is reached, and the OOM killer ends it.
# victim: python3
# cause: oom
# needs: python3

cat >service.py <<'END'
import time
leak = []
while True:
    leak.append(b"x" * (1 << 20))
    time.sleep(0.025)
END
python3 -IS -c pass
# The kill's report is slow on a serial console, and the harness would take it for a warning.
set_to /proc/sys/kernel/printk 1
cgroup service memory.max=40M
scene() {
	(inside service python3 -IS service.py) || echo "status $?"
}
record scene
prove 'kills' "$(value oom_kill /sys/fs/cgroup/service/memory.events)" == 1
prove 'its status' "$(value status)" == 137
