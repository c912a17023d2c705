// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/log/buffer.h"
#include "common/log/file.h"
#include "common/log/guard.h"
#include "common/log/sweep.h"

#define RETRY_AFTER 1024
#define CHECKPOINT_NS (RUBATO_LOG_STAMP_RANGE / 2)
/* Verifying takes three system calls. This keeps them to a few parts in 10,000 of the time. */
#define VERIFY_NS 10000000
/* A thread that has not logged for this long has been doing other things, and is verified apart. */
#define PAUSE_NS 20000
/* After a pause this long it always is: a truncation is most likely to have fallen into one. */
#define LONG_PAUSE_NS 1000000
/* Programs set up their signals as they start, so a thread's first messages are all verified. */
#define FIRST_VERIFIED 16
/* So are all those of a thread that keeps undoing the guard, until it has not for this long. */
#define WARY_NS 1000000000
#define WARY_AFTER 4
/* How long a file can be deleted, or without its header, before a thread that logs sees it. */
#define LOOK_NS 1000000000

static pthread_key_t exit_key;

int log_buffer_setup(void (*on_exit)(void *))
{
	return -pthread_key_create(&exit_key, on_exit);
}

static void begin_block(struct rubato_log_block *block, const struct log_store *store, u64 ns)
{
	block->lost = log_store_is_gone(store) ? 0 : log_get(store->part->lost);
	block->begin_ns = ns;
	block->end_ns = ~0ULL;
	prctl(PR_GET_NAME, block->comm);
}

void log_block_begin_alone(struct rubato_log_block *block, const struct log_store *store)
{
	begin_block(block, store, log_clock_now());
	block->end_ns = block->begin_ns;
	block->pid = getpid();
	block->tid = log_tid();
}

static bool arm(u64 now)
{
	struct log_annex *annex = log_thread.annex;
	enum log_guard_state state = log_guard_arm();

	if (state == LOG_GUARD_RESTORED && annex->restorations == WARY_AFTER)
		annex->wary_until_ns = now + WARY_NS;
	else if (state == LOG_GUARD_RESTORED)
		annex->restorations++;
	return state != LOG_GUARD_FAILED;
}

/* With the guard armed: whether the file still has the buffer. */
static bool is_intact(void)
{
	const struct log_thread *thread = &log_thread;
	u64 id = log_get(thread->block->id);

	return id == thread->seat->id && !thread->faulted;
}

static void set_checkpoint(void)
{
	struct log_thread *thread = &log_thread;
	struct rubato_log_block *block = thread->block;
	u64 checkpoint = rubato_log_checkpoint(block, block + 1, thread->seat->fill,
					       &thread->annex->summed);

	__atomic_store_n(&block->checksum, checkpoint, __ATOMIC_RELEASE);
}

static bool verifies_every_message(u64 now)
{
	const struct log_annex *annex = log_thread.annex;

	return annex->verifications < FIRST_VERIFIED || now < annex->wary_until_ns;
}

static bool verify_if_due(u64 now)
{
	struct log_thread *thread = &log_thread;
	struct log_annex *annex = thread->annex;
	s64 pause = now - (thread->base_ns + thread->stamp);
	u64 *last = pause > PAUSE_NS ? &annex->verified_after_pause_ns : &annex->verified_ns;

	if (pause < LONG_PAUSE_NS && now - *last < VERIFY_NS && !verifies_every_message(now))
		return true;
	if (!log_thread_is_seated() || (annex->in_file && !arm(now)))
		return false;
	annex->verified_ns = *last = now;
	if (annex->verifications < FIRST_VERIFIED)
		annex->verifications++;
	if (verifies_every_message(now))
		thread->clock.window = 0;
	return true;
}

static bool check_file(u64 now)
{
	struct log_annex *annex = log_thread.annex;

	if (annex->changes != log_get(log_family->changes) || now - annex->renewed_ns >= LOOK_NS ||
	    !is_intact())
		return false;
	if (now - annex->checkpoint_ns >= CHECKPOINT_NS) {
		set_checkpoint();
		annex->checkpoint_ns = now;
	}
	return true;
}

bool log_buffer_check(u64 now)
{
	if (verify_if_due(now) && (!log_thread.annex->in_file || check_file(now)))
		return true;
	log_thread.generation = LOG_NO_GENERATION;
	return false;
}

/* Empties the buffer. It fails if the file has lost the buffer, or cannot take a change to it. */
static int seal(struct log_store *store, u64 end_ns)
{
	struct log_thread *thread = &log_thread;
	struct rubato_log_block *block = thread->block;
	struct log_parcel parcel = { *block, block + 1, &thread->annex->summed, thread->seat };
	u64 sequence = parcel.header.sequence + 1;
	u32 messages = thread->seat->fill >> 32;
	int error = 0;

	if (!is_intact())
		return -EAGAIN;
	parcel.header.fill = thread->seat->fill;
	parcel.header.end_ns = end_ns;
	if (messages)
		error = log_store_append(store, &parcel);
	if (error == -EAGAIN || log_store_is_gone(store))
		return -EAGAIN;
	/* Whoever copies the buffer reads the sequence number before and after. */
	log_set(block->checksum, 0);
	log_set(block->fill, 0);
	log_set(block->sequence, sequence);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	store->part->slots[thread->seat - log_family->seats].sequence = sequence;
	if (thread->faulted)
		return error ?: -EAGAIN;
	log_set(thread->seat->fill, 0);
	if (error)
		log_store_count_lost(store, messages, error);
	return 0;
}

static int seal_own(struct log_store *store)
{
	return seal(store, log_thread.base_ns + log_thread.stamp);
}

static void begin(struct log_store *store)
{
	struct log_thread *thread = &log_thread;
	struct log_annex *annex = thread->annex;
	u64 last = thread->base_ns + thread->stamp, now = log_clock_now();

	thread->base_ns = now > last ? now : last;
	thread->stamp = 0;
	thread->clock.window = 0;
	memset(&annex->defined, 0, sizeof(annex->defined));
	annex->summed = (struct rubato_log_progress){ 0 };
	begin_block(thread->block, store, thread->base_ns);
	thread->block->pid = annex->pid;
	thread->block->tid = annex->task.tid;
	if (annex->in_file)
		set_checkpoint();
}

static int claim(struct log_store *store)
{
	struct log_thread *thread = &log_thread;
	struct log_annex *annex = thread->annex;
	u64 fill;
	int error;

	thread->capacity = store->shared->buffer_size - sizeof(*thread->block);
	error = log_file_bind(store, thread->seat, &thread->block);
	if (error)
		return error;
	annex->serial = store->local->serial;
	annex->in_file = !store->shared->is_stream;
	annex->summed = (struct rubato_log_progress){ 0 };
	/* The last owner may have left messages in it. */
	fill = log_get(thread->block->fill);
	if (is_intact() && (u32)fill <= thread->capacity)
		log_set(thread->seat->fill, fill);
	return seal(store, ~0ULL);
}

/* The last sweep of a stream can come just before a message that was under way. */
static void count_unsent(void)
{
	struct rubato_log_block *block = log_thread.block;

	log_add(log_self->missed, log_sweep_unsent(block));
	log_set(block->fill, 0);
}

static bool is_of(const struct log_store *store)
{
	return store && log_thread.annex->serial == store->local->serial;
}

static void leave(struct log_store *store)
{
	struct log_thread *thread = &log_thread;

	if (thread->block && thread->annex->in_file) {
		if (log_guard_arm() != LOG_GUARD_FAILED && is_intact())
			set_checkpoint();
	} else if (thread->block) {
		if (is_of(store))
			seal_own(store);
		else
			count_unsent();
	}
	log_thread_drop_buffer();
}

void log_buffer_release(struct log_store *store)
{
	leave(store);
	if (store)
		log_store_settle(store, log_thread.seat);
}

void log_buffer_send(const struct log_hold *hold)
{
	if (!log_thread_enter())
		return;
	if (log_thread.block && log_thread_is_seated() && is_of(hold->store) &&
	    !seal_own(hold->store))
		begin(hold->store);
	log_thread_leave();
}

static int make_room(struct log_store *store, u64 size)
{
	struct log_thread *thread = &log_thread;
	bool in_file = !store->shared->is_stream;
	int error;

	if (in_file && !arm(log_clock_now()))
		return -EPERM;
	if (thread->block && (!is_of(store) || log_store_is_gone(store) ||
			      thread->seat->id != log_get(store->part->id) || !is_intact()))
		leave(store);
	if (thread->block && size <= thread->capacity - (u32)thread->seat->fill)
		return in_file && log_file_look(store, true) == -EAGAIN ? -EAGAIN : 0;
	error = thread->block ? seal_own(store) : claim(store);
	if (error) {
		log_thread_drop_buffer();
		return error;
	}
	begin(store);
	return thread->faulted ? -EAGAIN : 0;
}

int log_buffer_renew(const struct log_hold *hold, u64 size)
{
	struct log_thread *thread = &log_thread;
	struct log_store *store = hold->store;
	int error;

	if (thread->retry_in && thread->refused_in == hold->generation) {
		thread->retry_in--;
		return -ENOBUFS;
	}
	error = log_thread_seat();
	if (error == -EPERM)
		return error;
	thread->generation = LOG_NO_GENERATION;
	if (!error)
		error = -pthread_setspecific(exit_key, thread);
	if (!error && log_get(store->local->unbuffered)) {
		leave(store);
		return -ENOBUFS;
	}
	if (!error)
		error = make_room(store, size);
	if (error) {
		thread->retry_in = error == -EAGAIN ? 0 : RETRY_AFTER;
		thread->refused_in = hold->generation;
		return error;
	}
	thread->annex->changes = hold->changes;
	thread->annex->renewed_ns = log_clock_now();
	thread->generation = hold->generation;
	return 0;
}
