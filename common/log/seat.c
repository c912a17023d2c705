// SPDX-License-Identifier: MIT
#include <limits.h>
#include <linux/time_types.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log/seat.h"
#include "common/log/system.h"

#define WAIT_NS 100000000
/* Some C libraries keep a back pointer before each list entry. */
#define ENTRY_FIRST (offsetof(struct log_seat, list_entry) + sizeof(u64))
#define ENTRY_LAST (offsetof(struct log_seat, fill) - sizeof(u64))

struct log_family *log_family;

int log_family_setup(void)
{
	log_family = log_map_shared(sizeof(*log_family));
	return log_family ? 0 : -ENOMEM;
}

/* The child of a bare clone() or of vfork() has no list, and gets `spare`. NULL in an emulator. */
static struct robust_list_head *robust_list(struct robust_list_head *spare)
{
	struct robust_list_head *list;
	size_t size;

	if (syscall(SYS_get_robust_list, 0, &list, &size))
		return NULL;
	if (list)
		return list;
	*spare = (struct robust_list_head){ { &spare->list }, -(long)ENTRY_FIRST };
	return syscall(SYS_set_robust_list, spare, sizeof(*spare)) ? NULL : spare;
}

static struct robust_list *entry_for(const struct robust_list_head *list, u32 *word)
{
	return (struct robust_list *)((char *)word - list->futex_offset);
}

/* The lowest bit of a link tells the kind of futex. */
static struct robust_list *next_entry(const struct robust_list *entry)
{
	return (struct robust_list *)((size_t)entry->next & ~(size_t)1);
}

/* Goes last and is never unlinked, so the C library's own entries come and go before it. */
static struct robust_list_head *watch(struct log_seat *seat)
{
	static __thread struct robust_list_head spare LOG_TLS_MODEL;
	struct robust_list_head *list = robust_list(&spare);
	struct robust_list *last, *entry;

	if (!list || -list->futex_offset < (long)ENTRY_FIRST ||
	    -list->futex_offset > (long)ENTRY_LAST)
		return NULL;
	last = &list->list;
	for (int length = 1; next_entry(last) != &list->list; length++) {
		if (length == ROBUST_LIST_LIMIT)
			return NULL;
		last = next_entry(last);
	}
	entry = entry_for(list, &seat->owner);
	entry->next = &list->list;
	__atomic_store_n(&last->next, entry, __ATOMIC_RELEASE);
	return list;
}

static bool try_seat(struct log_seat *seat, pid_t tid)
{
	u32 owner = __atomic_load_n(&seat->owner, __ATOMIC_RELAXED);

	return !(owner & FUTEX_TID_MASK) && log_exchange_if(seat->owner, &owner, tid);
}

struct log_seat *log_seat_take(struct log_task *task)
{
	task->tid = log_tid();
	for (u32 number = 0; number < RUBATO_LOG_SLOTS; number++) {
		struct log_seat *seat = &log_family->seats[number];
		u32 used = log_seats_used();

		if (!try_seat(seat, task->tid))
			continue;
		task->list = watch(seat);
		log_set(seat->pid, getpid());
		while (used <= number &&
		       !log_exchange_if(log_family->seats_used, &used, number + 1))
			;
		return seat;
	}
	return NULL;
}

void log_seat_give_back(struct log_seat *seat)
{
	log_set(seat->owner, 0);
}

static void stop_watching(struct log_lock *lock)
{
	if (lock->list == &lock->own_list)
		syscall(SYS_set_robust_list, NULL, sizeof(lock->own_list));
	else if (lock->list)
		lock->list->list_op_pending = lock->pending;
}

bool log_lock_try(struct log_lock *lock, u32 *word, const struct log_task *task)
{
	pid_t tid = task ? task->tid : log_tid(), holder;
	u32 seen;

	lock->word = word;
	lock->list = task && task->list ? task->list : robust_list(&lock->own_list);
	if (lock->list)
		lock->pending = lock->list->list_op_pending;
	seen = log_get(*word);
	holder = seen & FUTEX_TID_MASK;
	if (!holder || (!lock->list && kill(holder, 0) && errno == ESRCH)) {
		/* The kernel looks at a pending entry as if it were in the list. */
		if (lock->list)
			lock->list->list_op_pending = entry_for(lock->list, word);
		if (log_exchange_if(*word, &seen, tid | (seen & FUTEX_WAITERS)))
			return true;
	}
	stop_watching(lock);
	return false;
}

void log_lock_release(struct log_lock *lock)
{
	u32 seen = __atomic_exchange_n(lock->word, 0, __ATOMIC_SEQ_CST);

	stop_watching(lock);
	if (seen & FUTEX_WAITERS)
		syscall(SYS_futex, lock->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void log_lock_wait(u32 *word)
{
	const struct __kernel_old_timespec limit = { .tv_nsec = WAIT_NS };
	u32 seen = log_get(*word);

	if (seen & FUTEX_TID_MASK && log_exchange_if(*word, &seen, seen | FUTEX_WAITERS))
		syscall(SYS_futex, word, FUTEX_WAIT, seen | FUTEX_WAITERS, &limit, NULL, 0);
}
