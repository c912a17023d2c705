// SPDX-License-Identifier: MIT
/* A set may name events that a machine does not have. */
#include <strings.h>

#include "consumer/format/schema/pattern.h"
#include "daemon/events/selection.h"

#define DEFAULT                                                                               \
	"sched:sched_switch,sched:sched_waking,sched:sched_wakeup,sched:sched_wakeup_new,"    \
	"sched:sched_migrate_task,sched:sched_process_fork,sched:sched_process_exec,"         \
	"sched:sched_process_exit,irq:irq_handler_*,irq:softirq_*,irq_vectors:local_timer_*," \
	"irq_vectors:reschedule_*,irq_vectors:call_function_*,power:cpu_idle"
#define DISKS_AND_MEMORY                                                                             \
	"block:block_rq_insert,block:block_rq_issue,block:block_rq_complete,block:block_rq_requeue," \
	"block:block_bio_queue,block:block_bio_complete,block:block_split,"                          \
	"writeback:balance_dirty_pages,filemap:mm_filemap_add_to_page_cache,"                        \
	"vmscan:mm_vmscan_direct_reclaim_*,vmscan:mm_vmscan_memcg_reclaim_*,"                        \
	"compaction:mm_compaction_begin,compaction:mm_compaction_end,oom:mark_victim"
#define HEAT "thermal:thermal_temperature,thermal:thermal_zone_trip,thermal:cdev_update"
#define GPU                                                                                          \
	"dma_fence:dma_fence_signaled,dma_fence:dma_fence_wait_*,"                                   \
	"gpu_scheduler:drm_sched_job,gpu_scheduler:drm_run_job,gpu_scheduler:drm_sched_process_job," \
	"gpu_scheduler:drm_sched_job_queue,gpu_scheduler:drm_sched_job_run,"                         \
	"gpu_scheduler:drm_sched_job_done,drm:drm_vblank_event,drm:drm_vblank_event_delivered"
#define SYSCALLS "syscalls:*,raw_syscalls:*"

#define STACKS SELECTION_SAMPLE "," SELECTION_WAITER "," SELECTION_WAKER

const struct event_set event_sets[] = {
	{ "default", DEFAULT },
	/* All that findings use. */
	{ "explain", DEFAULT
	  "," SYSCALLS "," STACKS "," DISKS_AND_MEMORY "," HEAT "," GPU ","
	  "lock:contention_begin,lock:contention_end,"
	  "workqueue:workqueue_execute_start,workqueue:workqueue_execute_end,"
	  "signal:signal_generate,signal:signal_deliver,cgroup:cgroup_freeze,rubato:steal,"
	  "sock:inet_sock_set_state,tcp:tcp_retransmit_skb,tcp:tcp_receive_reset,tcp:tcp_probe,"
	  "udp:udp_fail_queue_rcv_skb,fib:fib_table_lookup,fib6:fib6_table_lookup" },
	/* Of those, what costs little and still tells why a task waited. */
	{ "stalls", DEFAULT "," DISKS_AND_MEMORY "," HEAT
			    ",signal:signal_generate,cgroup:cgroup_freeze,rubato:steal" },
	{ "syscalls", SYSCALLS },
	{ "gpu", GPU "," HEAT },
	/* All that `print --format strace` shows. */
	{ "strace",
	  SYSCALLS ",signal:signal_generate,signal:signal_deliver,sched:sched_process_fork,"
		   "sched:sched_process_exec,sched:sched_process_exit" },
	{ "io",
	  "block:block_rq_insert,block:block_rq_issue,block:block_rq_complete,block:block_rq_requeue,"
	  "block:block_bio_queue,block:block_bio_complete,block:block_split,"
	  "writeback:writeback_start,writeback:writeback_written,writeback:balance_dirty_pages,"
	  "filemap:mm_filemap_add_to_page_cache,sys_*_openat,sys_*_close,sys_*_read,sys_*_write,"
	  "sys_*_readv,sys_*_writev,sys_*_pread*,sys_*_pwrite*,sys_*_fsync,sys_*_fdatasync,"
	  "sys_*_copy_file_range,sys_*_sendfile*,sys_*_splice,sys_*_tee,sys_*_vmsplice,"
	  "sys_*_sync_file_range*,sys_*_syncfs,sys_*_io_submit,sys_*_io_uring_enter,"
	  /* Without these, a descriptor would keep the name of a file that it no longer is. */
	  "sys_*_open,sys_*_openat2,sys_*_creat,sys_*_dup*,sys_*_fcntl*,sys_*_close_range,"
	  "sys_*_chdir,sys_*_fchdir" },
	{ "net",
	  "net:net_dev_xmit,net:netif_receive_skb,napi:napi_poll,skb:kfree_skb,"
	  "sock:inet_sock_set_state,tcp:tcp_retransmit_*,tcp:tcp_*_reset,udp:udp_fail_queue_rcv_skb,"
	  "sys_*_connect,sys_*_accept*,sys_*_sendto,sys_*_recvfrom,sys_*_sendmsg,sys_*_recvmsg,"
	  "sys_*_sendmmsg,sys_*_recvmmsg" },
	{ "memory",
	  "vmscan:mm_vmscan_direct_reclaim_*,vmscan:mm_vmscan_memcg_reclaim_*,"
	  "vmscan:mm_vmscan_kswapd_*,compaction:mm_compaction_begin,compaction:mm_compaction_end,"
	  "migrate:mm_migrate_pages,oom:mark_victim,exceptions:page_fault_*,"
	  "filemap:mm_filemap_add_to_page_cache,sys_*_mmap*,sys_*_munmap,sys_*_mremap,sys_*_brk,"
	  "sys_*_madvise" },
	{ "power",
	  "power:cpu_idle,power:cpu_frequency,power:cpu_frequency_limits,power:suspend_resume,"
	  "power:wakeup_source_*,power:device_pm_callback_*," HEAT ","
	  "timer:hrtimer_expire_*,timer:timer_expire_*,workqueue:workqueue_execute_*" },
	{ "counters", "machine:*,thermal:thermal_temperature,thermal:cdev_update,"
		      "devfreq:devfreq_frequency" },
	{ NULL },
};

const struct event_set *event_set_find(const char *name)
{
	for (const struct event_set *set = event_sets; set->name; set++)
		if (!strcasecmp(name, set->name))
			return set;
	return NULL;
}

bool event_sets_bring(char *const *lists, size_t count, const char *event)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list typed = { 0 };

	for (size_t i = 0; i < count; i++)
		if (pattern_list_add(&typed, lists[i], NULL))
			return false;
	for (size_t i = 0; i < typed.count; i++) {
		const struct event_set *set = event_set_find(typed.patterns[i]);

		if (set && strstr(set->patterns, event))
			return true;
	}
	return false;
}
