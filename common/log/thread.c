// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log/thread.h"

__thread struct log_thread log_thread LOG_TLS_MODEL = { .generation = LOG_NO_GENERATION };

static struct log_self before_setup;
struct log_self *log_self = &before_setup;

/* A child goes on from its parent's count, so it never meets a number that it inherited. */
static u64 last_number;

static void begin_life(void)
{
	*log_self = (struct log_self){ .pid = getpid() };
}

int log_self_setup(void)
{
	struct log_self *page = log_map(sizeof(*page));

	if (!page)
		return -ENOMEM;
	/* The advice covers a bare clone(), and the handler a kernel or emulator that ignores it. */
	madvise(page, sizeof(*page), MADV_WIPEONFORK);
	page->pid = getpid();
	log_set(log_self, page);
	return -pthread_atfork(NULL, NULL, begin_life);
}

static u64 numbered(u64 *field)
{
	if (!log_get(*field))
		log_exchange_if(*field, &(u64){ 0 }, log_add(last_number, 1));
	return log_get(*field);
}

u64 log_self_generation(void)
{
	return numbered(&log_self->generation);
}

void log_self_next_generation(void)
{
	log_set(log_self->generation, log_add(last_number, 1));
}

bool log_self_is_borrowed(void)
{
	return log_self->pid && log_self->pid != getpid();
}

struct rubato_log_block *log_block_map(int fd, u64 offset, u32 size)
{
	size_t skip = offset % getpagesize();
	u8 *pages = mmap(NULL, skip + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset - skip);

	return pages == MAP_FAILED ? NULL : (struct rubato_log_block *)(pages + skip);
}

void log_block_unmap(struct rubato_log_block *block, u32 size)
{
	size_t skip = (size_t)block % getpagesize();

	munmap((u8 *)block - skip, skip + size);
}

bool log_thread_absorb_fault(const void *address)
{
	LOG_KEEP_ERRNO;
	struct log_thread *thread = &log_thread;
	size_t skip = (size_t)thread->block % getpagesize();
	size_t start = (size_t)thread->block - skip;
	size_t size = skip + sizeof(*thread->block) + thread->capacity;

	if (!thread->block || (size_t)address - start >= size)
		return false;
	if (mmap((void *)start, size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return false;
	thread->faulted = true;
	thread->generation = LOG_NO_GENERATION;
	return true;
}

void log_thread_drop_buffer(void)
{
	struct log_thread *thread = &log_thread;
	struct rubato_log_block *block = thread->block;

	thread->generation = LOG_NO_GENERATION;
	thread->block = NULL;
	thread->faulted = false;
	if (block)
		log_block_unmap(block, sizeof(*block) + thread->capacity);
}

static void forget_seat(void)
{
	struct log_thread *thread = &log_thread;

	log_thread_drop_buffer();
	munmap(thread->annex, sizeof(*thread->annex));
	thread->annex = NULL;
	thread->seat = NULL;
	thread->retry_in = 0;
}

/*
 * Not so after a fork. Nor if a borrower took the seat and has gone, which can happen where the
 * process's own pid is unknown.
 */
static bool seat_is_held(void)
{
	const struct log_thread *thread = &log_thread;

	return thread->seat && thread->annex->birth == log_get(log_self->birth) &&
	       log_seat_owner(thread->seat) == thread->annex->task.tid;
}

bool log_thread_is_seated(void)
{
	return seat_is_held() && log_thread.annex->task.tid == log_tid();
}

int log_thread_seat(void)
{
	struct log_thread *thread = &log_thread;
	struct log_annex *annex;

	if (seat_is_held())
		return thread->annex->task.tid == log_tid() ? 0 : -EPERM;
	if (log_self_is_borrowed())
		return -EPERM;
	if (thread->seat)
		forget_seat();
	annex = log_map(sizeof(*annex));
	if (!annex)
		return -ENOMEM;
	annex->birth = numbered(&log_self->birth);
	annex->pid = getpid();
	thread->annex = annex;
	thread->seat = log_seat_take(&annex->task);
	if (thread->seat)
		return 0;
	forget_seat();
	return -EMFILE;
}

void log_thread_unseat(void)
{
	if (!log_thread.annex->task.list)
		log_seat_give_back(log_thread.seat);
	forget_seat();
}
