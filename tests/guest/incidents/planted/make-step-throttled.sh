# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# One step of a build runs, under a shell, in a cgroup with a small CPU quota.
# victim: make
# cause: quota
# culprit: linker
# report: --comm make
# needs: make

cgroup sandbox cpu.max='15000 100000'
cat >Makefile <<'END'
SHELL = bash
program: a.o b.o c.o d.o
	(inside sandbox workload 0 linker:generate_code:1300:0) && echo linked
%.o:
	workload 0 compiler:crunch:30:0
END
make -n >/dev/null # or it would first look for its own folders on the host
record counting /sys/fs/cgroup/sandbox/cpu.stat make -s -j2
prove 'time throttled, in us' "$(growth throttled_usec)" '>' 900000
