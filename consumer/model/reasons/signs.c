// SPDX-License-Identifier: MIT
/*
 * What the functions on a kernel stack say. Compilers inline some and kernels rename others, so a
 * row has the names of several kernels, and of several functions along one path.
 */
#include <fnmatch.h>

#include "consumer/model/reasons/reasons.h"
#include "consumer/read/item/stack.h"

#define GLOB_MAX 64

/* The first row that matches counts. */
static const struct {
	enum sign sign;
	const char *globs;
	const char *words;
} rows[] = {
	{ SIGN_SCHEDULER,
	  "schedule __schedule* schedule_timeout* schedule_hrtimeout* schedule_preempt_disabled "
	  "schedule_rtlock io_schedule* finish_task_switch context_switch __switch_to* "
	  "rt_mutex_schedule wait_for_completion* __wait_for_common wait_for_common "
	  "__wait_on_bit* out_of_line_wait_on_bit* bit_wait* folio_wait_bit*" },
	{ SIGN_INTERRUPT, "__do_softirq handle_softirqs handle_irq_event* __sysvec_*" },
	{ SIGN_KTHREAD, "kthread" },

	/* Locks, by their kinds. */
	{ SIGN_SPIN,
	  "*_spin_on_owner *_optimistic_spin osq_lock *queued_*_lock_slowpath kvm_wait pv_wait_*" },
	{ SIGN_LOCK, "__mutex_lock* mutex_lock* __ww_mutex_lock* ww_mutex_lock*",
	  "a kernel mutex" },
	{ SIGN_LOCK,
	  "rwsem_down_* down_read* down_write* __down_read* __down_write* "
	  "*rwbase_*_lock",
	  "a kernel rwsem" },
	{ SIGN_LOCK, "percpu_rwsem_wait __percpu_down_read percpu_down_write", "a per-CPU rwsem" },
	{ SIGN_LOCK,
	  "_raw_spin_lock* _raw_read_lock* _raw_write_lock* rt_spin_lock* rt_read_lock "
	  "rt_write_lock",
	  "a kernel spinlock" },
	{ SIGN_LOCK, "rt_mutex_lock*", "an rtmutex" },
	{ SIGN_LOCKING, "rt_mutex_* __rt_mutex_* rtlock_slowlock*" },
	{ SIGN_IO_LOCK,
	  "__down __down_common __down_*able __down_timeout down down_*able "
	  "down_timeout",
	  "a kernel semaphore" },
	{ SIGN_IO_LOCK, "__folio_lock* __lock_page*", "the lock of a page" },
	{ SIGN_IO_LOCK, "__lock_buffer", "the lock of a buffer" },
	{ SIGN_PAGE_READ, "filemap_fault filemap_get_pages filemap_update_page do_read_cache_folio "
			  "__bread_gfp ext4_read_bh*" },

	/* Locks that have a function to themselves. */
	{ SIGN_OWN_LOCK,
	  "wait_transaction_locked add_transaction_credits start_this_handle do_get_write_access "
	  "__jbd2_log_wait_for_space jbd2_journal_lock_updates jbd2_journal_wait_updates "
	  "xlog_grant_head_wait wait_current_trans",
	  "the file system's journal" },
	{ SIGN_OWN_LOCK,
	  "locks_lock_inode_wait flock_lock_inode_wait posix_lock_inode_wait "
	  "do_lock_file_wait fcntl_setlk*",
	  "a file lock" },
	{ SIGN_OWN_LOCK, "__lock_sock", "the lock of a socket" },
	{ SIGN_OWN_LOCK, "__vma_start_write __vma_enter_locked", "the lock of a mapping" },

	/* Locks, by who takes them. */
	{ SIGN_MMAP_TAKER,
	  "mmap_read_lock* mmap_write_lock* vm_mmap_pgoff __vm_munmap do_mprotect_pkey *_sys_brk "
	  "vm_brk_flags do_madvise madvise_lock *_sys_mremap do_mremap do_user_addr_fault "
	  "do_page_fault lock_mm_and_find_vma get_mmap_lock_carefully __mm_populate do_mlock "
	  "*_sys_munlock *_sys_mlockall *_sys_msync *_sys_mincore exit_mmap acct_collect m_start "
	  "__access_remote_vm get_user_pages_unlocked *gup_fast_fallback task_numa_work",
	  "mmap_lock" },
	{ SIGN_INODE_TAKER,
	  "*_write_iter ext4_file_read_iter xfs_ilock btrfs_inode_lock do_truncate *_fallocate "
	  "chmod_common chown_common vfs_utimes vfs_setxattr vfs_unlink *_llseek",
	  "the lock of the inode" },
	{ SIGN_TAKER,
	  "open_last_lookups path_openat lookup_slow walk_component iterate_dir filename_create "
	  "do_unlinkat do_rmdir",
	  "the lock of a directory" },
	{ SIGN_TAKER, "__fdget_pos fdget_pos", "the lock of the file's position" },
	{ SIGN_TAKER, "pipe_read pipe_write anon_pipe_read anon_pipe_write pipe_lock",
	  "the lock of a pipe" },
	{ SIGN_TAKER, "rtnl_lock* rtnetlink_rcv_msg", "rtnl_mutex" },
	{ SIGN_TAKER, "cgroup_kn_lock_live", "cgroup_mutex" },

	/* Sleeps that are normal. */
	{ SIGN_FUTEX, "futex_wait* __futex_wait futex_do_wait futex_lock_pi do_futex "
		      "do_semtimedop __do_semtimedop" },
	{ SIGN_NAP, "do_nanosleep ep_poll do_epoll_wait do_select do_poll do_sys_poll sigsuspend "
		    "do_sigtimedwait *_sys_pause" },
	{ SIGN_MSLEEP, "msleep* usleep_range*" },
	{ SIGN_CHILD, "do_wait wait_for_vfork_done" },
	{ SIGN_FORK, "kernel_clone" },

	{ SIGN_STOP, "do_signal_stop" },
	{ SIGN_TRACED, "ptrace_stop" },
	{ SIGN_SIGNAL, "get_signal" },
	{ SIGN_FROZEN, "do_freezer_trap __refrigerator" },

	/* Memory. */
	{ SIGN_FAULT, "handle_mm_fault __handle_mm_fault" },
	{ SIGN_SWAP_IN,
	  "do_swap_page shmem_swapin* swapin_readahead swap_readpage swap_read_folio" },
	{ SIGN_SWAP_OUT, "swap_writepage __swap_writepage swap_writeout" },
	{ SIGN_RECLAIM, "try_to_free_pages try_to_compact_pages __node_reclaim" },
	{ SIGN_MEMORY_HIGH, "*mem_cgroup_handle_over_high reclaim_high" },
	{ SIGN_MEMORY_MAX, "mem_cgroup_out_of_memory mem_cgroup_oom*" },
	{ SIGN_CGROUP_RECLAIM, "try_to_free_mem_cgroup_pages" },
	{ SIGN_ASKED_RECLAIM, "memory_reclaim memory_high_write memory_max_write" },
	{ SIGN_MACHINE_OOM, "__alloc_pages* __alloc_frozen_pages*" },
	{ SIGN_DIRTY, "balance_dirty_pages" },

	/* Disks. */
	{ SIGN_IO_LIMIT, "ioc_rqos_throttle", "io.cost" },
	{ SIGN_IO_LIMIT, "*blkcg_iolatency_throttle", "io.latency" },
	{ SIGN_IO_LIMIT, "blkcg_maybe_throttle_*", "io.latency or io.cost" },
	{ SIGN_IO_RELEASE, "blk_throtl_dispatch_work_fn" },
	{ SIGN_IO_END,
	  "iomap_dio_complete_work dio_aio_complete_work ext4_end_io_rsv_work xfs_end_io "
	  "xfs_buf_ioend_work xlog_ioend_work btrfs_end_bio_work simple_end_io_work "
	  "f2fs_post_read_work decrypt_work verity_work" },

	/* Graphics. */
	{ SIGN_DISPLAY, "drm_atomic_helper_wait_for_flip_done drm_atomic_helper_wait_for_vblanks "
			"drm_crtc_commit_wait drm_wait_vblank_ioctl drm_*wait_one_vblank" },
	{ SIGN_GPU, "dma_fence_default_wait dma_fence_wait_* dma_resv_wait_timeout "
		    "drm_syncobj_array_wait* i915_request_wait*" },

	{ SIGN_OTHER, "jbd2_log_wait_commit xlog_wait_on_iclog xlog_cil_force_seq wait_for_commit",
	  "for the journal to commit" },
	{ SIGN_OTHER, "blk_mq_get_tag", "for room in the disk's queue" },
	{ SIGN_SERVER, "p9_client_rpc p9_client_zc_rpc", "for a 9p server" },
	{ SIGN_SERVER, "__rpc_execute rpc_wait_bit_killable", "for an NFS server" },
	{ SIGN_SERVER, "request_wait_answer *fuse_simple_request", "for a FUSE server" },
	{ SIGN_OTHER, "wbt_wait", "for its turn to write back" },
	{ SIGN_OTHER, "synchronize_rcu* __wait_rcu_gp __synchronize_srcu rcu_barrier",
	  "for an RCU grace period" },
};

/* Most globs fail by their first piece of plain text, which is far cheaper to see. */
static bool may_match(const char *name, const char *glob)
{
	if (*glob == '*')
		return memmem(name, strlen(name), glob + 1, strcspn(glob + 1, " *?"));
	return *glob == *name && !strncmp(name, glob, strcspn(glob, " *?"));
}

bool name_matches(const char *name, const char *globs)
{
	char glob[GLOB_MAX];

	for (const char *end; *globs; globs = end + !!*end) {
		end = strchrnul(globs, ' ');
		if (!may_match(name, globs))
			continue;
		snprintf(glob, sizeof(glob), "%.*s", (int)(end - globs), globs);
		if (!fnmatch(glob, name, FNM_NOESCAPE))
			return true;
	}
	return false;
}

static const struct kernel_function unknown;

const struct kernel_function *kernel_function_called(struct reasons *reasons, const char *symbol)
{
	struct kernel_function *function;

	function = model_row(reasons->model, &reasons->kernel_functions, symbol,
			     strcspn(symbol, "."));
	if (!function || function->name)
		return function ?: &unknown;
	function->name = model_string(reasons->model, map_entry_of(function)->key);
	for (size_t i = 0; i < ARRAY_SIZE(rows) && !function->sign; i++) {
		if (!name_matches(function->name, rows[i].globs))
			continue;
		function->sign = rows[i].sign;
		function->words = rows[i].words;
	}
	return function;
}

const struct kernel_function *kernel_function_at(struct reasons *reasons,
						 const struct rubato_item *item, u64 address)
{
	u64 recording = KEY_OF(item->stream->recording);
	const struct kernel_function **known;
	const char *symbol;

	known = map_value(map_find(&reasons->addresses, MAP_KEY(recording, address)));
	if (likely(known))
		return *known;
	/* A trace that grows may name it later. */
	symbol = item_kernel_address(item, address).symbol;
	if (symbol)
		known = model_row(reasons->model, &reasons->addresses, MAP_KEY(recording, address));
	if (!known)
		return &unknown;
	*known = kernel_function_called(reasons, symbol);
	return *known;
}

static const u8 *kernel_record(const struct rubato_item *item)
{
	struct rubato_item attached;

	for (u32 offset = 0; item_next_attached(item, &offset, &attached);)
		if (attached.type->class->id == RUBATO_ID_KERNEL_STACK)
			return attached.payload;
	return NULL;
}

static void take_function(struct signs *signs, const struct kernel_function *function)
{
	enum sign sign = function->sign;
	bool is_lock = sign == SIGN_LOCK || sign == SIGN_OWN_LOCK || sign == SIGN_IO_LOCK;

	if (!shows(signs, sign))
		signs->words[sign] = function->words;
	signs->seen |= 1ULL << sign;
	if (signs->site)
		signs->above = signs->above ?: function;
	else if (is_lock)
		signs->lock = signs->lock ?: function;
	else if (sign != SIGN_SCHEDULER && sign != SIGN_LOCKING && sign != SIGN_SPIN)
		signs->site = function;
}

bool signs_read(struct reasons *reasons, const struct rubato_item *item, struct signs *signs)
{
	const u8 *record = kernel_record(item);
	u64 address;

	signs->seen = 0;
	signs->site = signs->above = signs->lock = NULL;
	for (size_t i = 0; stack_record_frame(record, i, &address); i++) {
		take_function(signs,
			      kernel_function_at(reasons, item, stack_call_site(address, i)));
		if (shows(signs, SIGN_INTERRUPT))
			break;
	}
	signs->site = signs->site ?: &unknown;
	signs->above = signs->above ?: &unknown;
	return signs->seen;
}
