// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/names.h"

struct renaming {
	const char *theirs;
	const char *ours;
};

/* Of how a name starts. The first row that fits holds. */
static const struct renaming starts[] = {
	{ "syscall_entry_unknown", "sys_enter" },
	{ "syscall_exit_unknown", "sys_exit" },
	{ "syscall_entry_", "sys_enter_" },
	{ "syscall_exit_", "sys_exit_" },
	/* Before 2.6. */
	{ "sys_unknown", "sys_enter" },
	{ "exit_syscall", "sys_exit" },
	{ "sys_", "sys_enter_" },

	{ "lttng_logger", "print" },
	{ "irq_softirq_", "softirq_" },
	{ "x86_irq_vectors_", "" },
	{ "x86_exceptions_", "" },
	{ "preemptirq_", "" },
	{ "printk_console", "console" },
	{ "timer_hrtimer_", "hrtimer_" },
	{ "timer_itimer_", "itimer_" },
	{ "power_cpu_", "cpu_" },
	{ "power_clock_", "clock_" },
	{ "power_machine_", "machine_" },
	{ "power_wakeup_", "wakeup_" },
	{ "kmem_kfree", "kfree" },
	{ "kmem_kmalloc", "kmalloc" },
	{ "kmem_mm_", "mm_" },
	{ "compaction_", "mm_compaction_" },
	{ "mm_vmscan_shrink_slab_", "mm_shrink_slab_" },
	{ "writeback_balance_", "balance_" },
	{ "writeback_bdi_dirty_", "bdi_dirty_" },
	{ "writeback_global_", "global_" },
	{ "writeback_wbc_", "wbc_" },
	{ "net_if_", "netif_" },
	{ "net_napi_", "napi_" },
	{ "skb_consume", "consume_skb" },
	{ "skb_kfree", "kfree_skb" },
	{ "regmap_regcache_", "regcache_" },
	{ "kvm_x86_", "kvm_" },
	{ "asoc_snd_", "snd_" },
};

/* In the scheduler's events the kernel calls a thread's id `pid`. */
static const struct renaming task_fields[] = {
	{ "tid", "pid" },
	{ "prev_tid", "prev_pid" },
	{ "next_tid", "next_pid" },
	{ "old_tid", "old_pid" },
	{ "parent_tid", "parent_pid" },
	{ "child_tid", "child_pid" },
	{ "parent_pid", "parent_tgid" },
	{ "child_pid", "child_tgid" },
};

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

void lttng_event_name(const char *theirs, char name[EVENT_NAME_SIZE])
{
	const char *start = "";

	if (starts_with(theirs, "compat_sys"))
		theirs += strlen("compat_");
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (!starts_with(theirs, starts[i].theirs))
			continue;
		theirs += strlen(starts[i].theirs);
		start = starts[i].ours;
		break;
	}
	snprintf(name, EVENT_NAME_SIZE, "%s%s", start, theirs);
	/* A probe has whatever name its user chose. */
	for (char *at = name; *at; at++)
		if (!schema_name_is_plain((char[]){ *at, '\0' }) || strchr(": ", *at))
			*at = '_';
}

const char *lttng_field_name(const char *event, const char *theirs)
{
	if (starts_with(event, "block_") && !strcmp(theirs, "errors"))
		return "error";
	if (!strcmp(event, "print") && !strcmp(theirs, "msg"))
		return "buf";
	for (size_t i = 0; starts_with(event, "sched_") && i < ARRAY_SIZE(task_fields); i++)
		if (!strcmp(theirs, task_fields[i].theirs))
			return task_fields[i].ours;
	return theirs;
}

size_t lttng_rwbs(u64 bits, char letters[RWBS_SIZE])
{
	/* By LTTng's bit, in the kernel's order: a flush before, the operation, and its flags. */
	static const struct {
		u8 bit;
		char letter;
	} order[] = { { 10, 'F' }, { 8, 'F' }, { 0, 'W' }, { 1, 'D' }, { 7, 'E' }, { 2, 'R' },
		      { 9, 'F' },  { 3, 'A' }, { 4, 'B' }, { 5, 'S' }, { 6, 'M' } };
	const u64 operations = 1 << 0 | 1 << 1 | 1 << 2 | 1 << 8;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		if (bits & 1ULL << order[i].bit)
			letters[count++] = order[i].letter;
		if (!i && !(bits & operations))
			letters[count++] = 'N';
	}
	return count;
}
