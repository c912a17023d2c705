# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# make runs twenty steps of one length, as many at a time as there are CPUs.
# needs: make
# machine: one-cpu

cat >Makefile <<END
program: $(echo {1..19}.o)
	workload 0 linker:crunch:55:0
%.o:
	workload 0 compiler:crunch:55:0
END
make -n >/dev/null # or it would first look for its own folders on the host
record make -s -j"$(nproc)"
prove 'steps' "$(grep -c rounds output)" == 20
prove "the last step's waits, in ms" "$(value linker.waited_ms)" '<' 8
