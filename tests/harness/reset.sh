# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Runs in the guest. `remember` notes the state after boot; `restore` returns to it, or fails.
# Both keep to shell builtins where they can, since an exec is slow under emulation.
shopt -s nullglob dotglob
state=/.clean
tracing=/sys/kernel/tracing

remember() {
	local file name id
	declare -A settings modules mounts
	for file in /sys/devices/system/cpu/cpu*/online /sys/kernel/security/lockdown \
		/proc/sys/kernel/{pid_max,perf_event_paranoid,kptr_restrict,modules_disabled} \
		/proc/sys/kernel/{sched_rt_runtime_us,hostname,randomize_va_space} \
		/proc/sys/vm/overcommit_memory \
		"$tracing"/{tracing_on,current_tracer,trace_clock}; do
		read -r "settings[$file]" <"$file"
	done
	while read -r name _; do modules[$name]=1; done </proc/modules
	while read -r id _; do mounts[$id]=1; done </proc/self/mountinfo
	declare -p settings modules mounts >$state
}

# Tries for a while, since a process that was killed takes time to release what it held.
patiently() {
	for _ in {1..30}; do
		"$@" 2>/dev/null && return
		sleep 0.1
	done
	"$@"
}

alone() {
	local stat fields
	for stat in /proc/[0-9]*/stat; do
		read -r fields <"$stat" || continue
		# shellcheck disable=SC2086 # split what follows the name
		set -- ${fields##*) }
		# Kernel threads, which have flag 0x200000, process 1 and this shell remain.
		(($7 & 0x200000)) || [[ ${fields%% *} == @(1|$$) ]] || return
	done
}

restore_tracing() {
	local instance enabled size
	for instance in "$tracing"/instances/*; do
		rmdir "$instance"
	done
	read -r enabled <$tracing/events/enable
	read -r size <$tracing/buffer_size_kb
	# Until its first use, ftrace's buffer is not expanded.
	if [[ $enabled != 0 || $size != *expanded* ]]; then
		echo 0 >$tracing/events/enable
		: >$tracing/set_event_pid
		: >$tracing/dynamic_events
		[[ $size == 14?? ]] || echo 1408 >$tracing/buffer_size_kb
		: >$tracing/trace
	fi
}

restore_mounts_and_modules() {
	local name id path added=()
	# By id, since a mount may cover another.
	while read -r id _ _ _ path _; do
		[[ ${mounts[$id]} ]] || added=("$path" "${added[@]}")
	done </proc/self/mountinfo
	((${#added[@]} == 0)) || umount "${added[@]}"

	# The newest is listed first, so users go before what they use.
	added=()
	while read -r name _; do
		[[ ${modules[$name]} ]] || added+=("$name")
	done </proc/modules
	for name in "${added[@]}"; do
		patiently rmmod "$name"
	done
}

restore() {
	local file value leftovers
	# shellcheck source=/dev/null
	source $state
	kill -KILL -1 2>/dev/null || true
	patiently alone
	restore_tracing
	restore_mounts_and_modules
	for file in "${!settings[@]}"; do
		read -r value <"$file"
		[[ $value == "${settings[$file]}" ]] && continue
		[[ $file != */lockdown ]]
		value=${settings[$file]#*[}
		echo "${value%]*}" >"$file"
	done
	leftovers=(/sys/fs/cgroup/*/)
	((${#leftovers[@]} == 0)) || find "${leftovers[@]}" -depth -type d -delete
	# The host's folders may be mounted under these, and stay.
	find /tmp /var/tmp /run /mnt /root /dev/shm -xdev -mindepth 1 -delete 2>/dev/null || true
}
