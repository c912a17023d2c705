// SPDX-License-Identifier: MIT
/* Neither ftrace's text nor LTTng says which group an event is in. */
#include "consumer/read/import/named/groups.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "consumer/base/cleanup.h"

/* The first row that fits holds. A name that begins with its group's is in the list after this. */
static const struct {
	const char *group;
	const char *globs;
} irregular[] = {
	{ "raw_syscalls", "sys_enter sys_exit" },
	{ "syscalls", "sys_enter_* sys_exit_*" },
	{ "irq", "irq_handler_* softirq_* tasklet_*" },
	{ "irq_vectors", "local_timer_e* reschedule_e* call_function_* irq_work_e* *_apic_e[nx]*t*"
			 " x86_platform_ipi_*" },
	{ "timer", "hrtimer_* itimer_* tick_stop" },
	{ "power", "cpu_idle* cpu_frequency* clock_enable clock_disable clock_set_rate"
		   " machine_suspend suspend_resume wakeup_source_* device_pm_callback_* pm_qos_*"
		   " dev_pm_qos_* pstate_sample gpu_frequency" },
	{ "vmscan", "mm_vmscan_* mm_shrink_slab_*" },
	{ "compaction", "mm_compaction_*" },
	{ "filemap", "mm_filemap_*" },
	{ "migrate", "mm_migrate_*" },
	{ "kmem", "kmalloc* kfree mm_page_* rss_stat" },
	{ "oom", "mark_victim wake_reaper *_task_reaping" },
	{ "writeback", "balance_dirty_pages bdi_dirty_ratelimit global_dirty_state wbc_writepage"
		       " folio_wait_writeback sb_*_inode_writeback" },
	{ "exceptions", "page_fault_user page_fault_kernel" },
	{ "lock", "contention_* lock_acquire* lock_contended lock_release" },
	{ "net", "netif_* napi_gro_*" },
	{ "skb", "consume_skb kfree_skb" },
	{ "sock", "inet_sock_set_state inet_sk_error_report sk_data_ready" },
	{ "thermal_power_allocator", "thermal_power_a*" },
	{ "thermal", "cdev_update" },
	{ "preemptirq", "irq_disable irq_enable preempt_disable preempt_enable" },
	{ "printk", "console" },
	{ "sd", "scsi_prepare_zone_append scsi_zone_wp_update" },
	{ "drm", "drm_vblank_event*" },
	{ "gpu_scheduler", "drm_run_job drm_sched_*" },
	{ "ftrace", "bprint bputs funcgraph_* function kernel_stack print user_stack" },
};

static const char *const prefixes[] = {
	"sched",  "block",  "timer",  "workqueue", "signal",   "writeback", "kmem",    "net",
	"napi",	  "skb",    "sock",   "tcp",	   "udp",      "fib",	    "fib6",    "task",
	"cgroup", "oom",    "ipi",    "cpuhp",	   "rcu",      "ext3",	    "ext4",    "jbd",
	"jbd2",	  "f2fs",   "btrfs",  "xfs",	   "scsi",     "nvme",	    "mmc",     "i2c",
	"spi",	  "gpio",   "clk",    "regmap",	   "rpm",      "regulator", "thermal", "devfreq",
	"module", "random", "binder", "mmap_lock", "io_uring", "dma_fence", "amdgpu",  "i915",
	"tlb",	  "lttng",
};

static bool fits_any(const char *name, const char *globs)
{
	while (*globs) {
		int length = (int)strcspn(globs, " ");
		char glob[64];

		snprintf(glob, sizeof(glob), "%.*s", length, globs);
		if (!fnmatch(glob, name, 0))
			return true;
		globs += length + (globs[length] == ' ');
	}
	return false;
}

const char *group_of_event(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(irregular); i++)
		if (fits_any(name, irregular[i].globs))
			return irregular[i].group;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i]);

		if (!strncmp(name, prefixes[i], length) && name[length] == '_')
			return prefixes[i];
	}
	return GROUP_UNKNOWN;
}
