# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# make -j2 runs eight short steps, and one that computes for most of the build.
# victim: make
# speed: quick
# cause: running
# culprit: codegen
# function: generate_code
# needs: make

cat >Makefile <<'END'
program: a.o b.o parser.o c.o d.o e.o f.o g.o
	workload 0 linker:crunch:30:0
parser.o:
	workload 0 codegen:generate_code:1600:0
%.o:
	workload 0 compiler:crunch:20:0
END
make -n >/dev/null # or it would first look for its own folders on the host
record make -s -j2
prove 'slow steps' "$(value codegen.rounds)" == 1
prove "the slow step's waits, in ms of 1600" "$(value codegen.waited_ms)" '<' 700
