# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What an incident's script can use. It runs in the guest's /tmp, on the last CPU, and any failure
# ends it. Variables and functions are exported, so that a recorded function sees them.
set -a
cd /tmp || exit
unset OLDPWD # the shared folder, at which each new shell would look
last_cpu=$(($(nproc) - 1))
taskset -pc "$last_cpu" $$ >/dev/null
export OPENSSL_CONF=/dev/null # which clients would read from the host
proofs=0
undoing=
trap 'set +e; eval "$undoing"' EXIT

fail() {
	echo "$*" >&2
	[[ ! -e output ]] || tail -n 30 output >&2
	exit 1
}

# undo COMMAND: runs at the end, the latest first. It is for what the harness does not reset.
undo() {
	undoing="$*; $undoing"
}

# await COMMAND...: until it succeeds.
await() {
	for _ in {1..600}; do
		"$@" &>/dev/null && return
		sleep 0.05
	done
	fail "waited in vain for: $*"
}

# set_to FILE VALUE: a setting in /proc or /sys, until the end.
set_to() {
	undo "echo '$(<"$1")' >$1"
	echo "$2" >"$1"
}

# alias_of PROGRAM NAME: a second name for it, which tells two of its tasks apart.
alias_of() {
	ln -s "$(command -v "$1")" "/run/bin/$2"
}

# With two CPUs, the first is kept busier than any culprit. With one there is only light work.
# A pool, mostly idle, shares the script's CPU unless pool_cpu names another.
start_bystanders() {
	local cruncher=cruncher:crunch:20:0
	((last_cpu)) || cruncher=cruncher:crunch:1:30
	taskset -c 0 workload 600 "$cruncher" 2>bystanders &
	bystanders=($!)
	taskset -c "${pool_cpu:-$last_cpu}" \
		workload 600 dispatcher:post_job:0:70 helper:take_job:1:0{,} 2>>bystanders &
	bystanders+=($!)
	await grep -q cruncher.ready bystanders
}

# record COMMAND|FUNCTION [ARGUMENT...]: traces it beside the bystanders. It prints to `output`.
record() {
	[[ $(type -t "$1") != function ]] || set -- bash -e -o pipefail -c "${*@Q}"
	start_bystanders
	taskset -c "0-$last_cpu" rubato record -o /tmp/trace -- taskset -c "$last_cpu" "$@" \
		&>>output || fail "status $? from: $*"
	kill "${bystanders[@]}"
}

# Within a trace on one CPU: lets the recorder finish starting, which would hold others up.
settle() {
	sleep 0.2
}

# counting FILE COMMAND...: a thing to record, after which `growth KEY` tells how a counter grew.
counting() {
	echo "$(<"$1")" >before
	"${@:2}"
	echo "$(<"$1")" >after
}

# value KEY [FILE]: the number after KEY on the last line that has one, by default of `output`.
value() {
	sed -En "s/^(.*[ ,])?$1[ :=]+([0-9.]+).*/\2/p" "${2:-output}" | tail -n 1
}

growth() {
	echo $(($(value "$1" after) - $(value "$1" before)))
}

# prove WHAT NUMBER OPERATOR LIMIT: shows, without Rubato, that the incident happened.
prove() {
	[[ $2 =~ ^[0-9.]+$ ]] || fail "there is no measure of $1"
	awk "BEGIN { exit !($2 $3 $4) }" || fail "not as planted: $1 is $2, and not $3 $4"
	echo "$1: $2"
	proofs=$((proofs + 1))
}

# identify victim|culprit TID: for a task that its name does not tell from others.
identify() {
	echo "the $1 is $2"
}

# cgroup NAME [FILE=VALUE...]: makes /sys/fs/cgroup/NAME, with the controllers of those files.
cgroup() {
	local folder=/sys/fs/cgroup/$1 control=/sys/fs/cgroup/cgroup.subtree_control setting
	mkdir "$folder"
	for setting in "${@:2}"; do
		echo "+${setting%%.*}" >$control
		undo "echo -${setting%%.*} >$control"
		echo "${setting#*=}" >"$folder/${setting%%=*}"
	done
}

# inside CGROUP COMMAND...: becomes the command, in that cgroup.
inside() {
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
	exec "${@:2}"
}

# slow_disk MS [PARAMETER...]: /dev/nullb0, of 1 GB, on which each request takes that long.
slow_disk() {
	modprobe null_blk gb=1 irqmode=2 completion_nsec=$(($1 * 1000000)) "${@:2}"
}

# The time that dd has reported in `output`.
dd_seconds() {
	value copied,
}

# timed COMMAND...: a thing to record, after which `waited` tells its seconds off the CPU.
timed() {
	local TIMEFORMAT='real %R user %U system %S'
	time "$@"
}

waited() {
	awk "BEGIN { print $(value real) - $(value user) - $(value system) }"
}
