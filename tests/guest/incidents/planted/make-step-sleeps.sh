# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# A build's step, two shells down, sleeps between its tries to fetch something.
# victim: make
# cause: sleeping
# culprit: fetcher
# function: back_off
# needs: make

printf 'workload 0 fetcher:back_off:%d:0\n' 200 400 700 >fetch
cat >Makefile <<'END'
SHELL = bash
program: vendor a.o b.o c.o d.o
	workload 0 linker:crunch:30:0
vendor:
	bash fetch && echo unpacked
%.o:
	workload 0 compiler:crunch:30:0
END
make -n >/dev/null # or it would first look for its own folders on the host
record timed make -s -j2
prove 'tries' "$(grep -c fetcher.rounds output)" == 3
prove "the build's time with nothing to compute, in s" "$(waited)" '>' 0.9
