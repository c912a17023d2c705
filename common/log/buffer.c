// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log/buffer.h"
#include "common/log/process.h"

#define RETRY_AFTER 1024

__thread struct log_thread log_thread LOG_TLS_MODEL;

static pthread_key_t exit_key;

void log_block_begin(struct rubato_log_block *block, const struct log_store *store, u64 ns)
{
	block->lost = __atomic_load_n(&store->header->lost, __ATOMIC_RELAXED);
	block->begin_ns = ns;
	block->end_ns = ~0ULL;
	block->pid = getpid();
	block->tid = syscall(SYS_gettid);
	prctl(PR_GET_NAME, block->comm);
}

static void seal(struct log_store *store, struct rubato_log_block *block, u64 end_ns)
{
	struct rubato_log_block sealed = *block;
	int error;

	if (sealed.fill >> 32) {
		sealed.end_ns = end_ns;
		error = log_store_append(store, &sealed, block + 1);
		if (error)
			log_store_count_lost(store, sealed.fill >> 32, error);
	}
	/* Whoever copies the buffer reads the sequence number before and after. */
	__atomic_store_n(&block->fill, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&block->sequence, sealed.sequence + 1, __ATOMIC_RELEASE);
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void seal_own(struct log_store *store)
{
	seal(store, log_thread.block, log_thread.base_ns + log_thread.stamp);
}

static void begin(struct log_store *store)
{
	struct log_thread *thread = &log_thread;
	u64 last = thread->base_ns + thread->stamp, now = log_clock_now();

	thread->base_ns = now > last ? now : last;
	thread->stamp = 0;
	thread->clock.window = 0;
	memset(thread->defined, 0, sizeof(*thread->defined));
	log_block_begin(thread->block, store, thread->base_ns);
}

static u64 own_identity(void)
{
	struct stat space;

	if (stat("/proc/self/ns/pid", &space))
		space.st_ino = 0;
	return (u64)space.st_ino << 32 | (u32)getpid();
}

/* A pid means something only in its own namespace. */
static bool has_ended(u64 owner, u64 self)
{
	if (owner == self || !(self >> 32) || owner >> 32 != self >> 32)
		return false;
	return kill((pid_t)owner, 0) && errno == ESRCH;
}

static int claim_slot(struct log_store *store)
{
	u64 self = own_identity(), alive = self;

	for (int i = 0; i < RUBATO_LOG_SLOTS; i++) {
		u64 *slot = &store->header->slots[i].owner;
		u64 owner = __atomic_load_n(slot, __ATOMIC_RELAXED);

		if (owner && (owner == alive || !has_ended(owner, self)))
			alive = owner;
		/* Pairs with free_slot(). */
		else if (__atomic_compare_exchange_n(slot, &owner, self, false, __ATOMIC_ACQUIRE,
						     __ATOMIC_RELAXED))
			return i;
	}
	return -EMFILE;
}

static void free_slot(struct log_store *store, u32 slot)
{
	__atomic_store_n(&store->header->slots[slot].owner, 0, __ATOMIC_RELEASE);
}

static struct rubato_log_block *map_buffer(struct log_store *store, u32 slot)
{
	u64 offset = __atomic_load_n(&store->header->slots[slot].offset, __ATOMIC_ACQUIRE);
	size_t skip = offset % getpagesize();
	u8 *pages = mmap(NULL, skip + store->buffer_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			 log_store_file(store), offset - skip);

	return pages == MAP_FAILED ? NULL : (struct rubato_log_block *)(pages + skip);
}

static void unmap_buffer(struct rubato_log_block *block, u32 capacity)
{
	size_t skip = (size_t)block % getpagesize();

	munmap((u8 *)block - skip, skip + sizeof(*block) + capacity);
}

static void drop(void)
{
	struct log_thread *thread = &log_thread;

	if (thread->block)
		unmap_buffer(thread->block, thread->capacity);
	if (thread->defined)
		munmap(thread->defined, sizeof(*thread->defined));
	thread->block = NULL;
	thread->defined = NULL;
	thread->generation = 0;
	thread->retry_in = 0;
}

static bool claim(struct log_store *store)
{
	struct log_thread *thread = &log_thread;
	int slot;

	thread->defined = thread->defined ?: log_map(sizeof(*thread->defined));
	if (!thread->defined || pthread_setspecific(exit_key, thread))
		return false;
	slot = claim_slot(store);
	if (slot < 0)
		return false;
	if (store->header->slots[slot].offset || !log_store_add_buffer(store, slot))
		thread->block = map_buffer(store, slot);
	if (!thread->block) {
		free_slot(store, slot);
		return false;
	}
	thread->capacity = store->buffer_size - sizeof(*thread->block);
	/* The last owner may have died with messages in it. */
	seal(store, thread->block, ~0ULL);
	return true;
}

bool log_buffer_renew(struct log_store *store, u64 generation)
{
	struct log_thread *thread = &log_thread;

	if (thread->generation != generation) {
		drop();
		thread->generation = generation;
	}
	if (thread->block) {
		seal_own(store);
	} else if (__atomic_load_n(&store->unbuffered, __ATOMIC_RELAXED)) {
		return false;
	} else if (thread->retry_in) {
		thread->retry_in--;
		return false;
	} else if (!claim(store)) {
		thread->retry_in = RETRY_AFTER;
		return false;
	}
	begin(store);
	return true;
}

/* Sends a copy, and leaves the buffer to its owner: the reader drops what it gets twice. */
static int send_copy(struct log_store *store, u32 slot)
{
	struct rubato_log_block *block = map_buffer(store, slot), copy;
	u8 records[PIPE_BUF - sizeof(copy)];
	u64 sequence, fill;
	bool sound;

	if (!block)
		return -errno;
	sequence = __atomic_load_n(&block->sequence, __ATOMIC_ACQUIRE);
	fill = __atomic_load_n(&block->fill, __ATOMIC_ACQUIRE);
	copy = *block;
	copy.fill = fill;
	memcpy(records, block + 1, sizeof(records));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	/* If it has moved on, the owner has sent the block itself. */
	sound = __atomic_load_n(&block->sequence, __ATOMIC_RELAXED) == sequence;
	unmap_buffer(block, sizeof(records));
	return sound && fill >> 32 ? log_store_append(store, &copy, records) : 0;
}

/* Only a block can tell a stream's reader of losses. */
static int send_losses(struct log_store *store)
{
	struct rubato_log_block block = { .slot = RUBATO_LOG_NO_SLOT };

	log_block_begin(&block, store, log_clock_now());
	return block.lost ? log_store_append(store, &block, "") : 0;
}

int log_buffer_flush_all(struct log_store *store, u64 generation)
{
	int error = 0;

	if (store->stream.fd < 0)
		return 0;
	if (log_thread_enter()) {
		if (log_thread.block && log_thread.generation == generation)
			log_buffer_renew(store, generation);
		log_thread_leave();
	}
	for (u32 slot = 0; slot < RUBATO_LOG_SLOTS && !error; slot++)
		if (__atomic_load_n(&store->header->slots[slot].offset, __ATOMIC_RELAXED))
			error = send_copy(store, slot);
	return error ?: send_losses(store);
}

void log_buffer_release(struct log_store *store, u64 generation)
{
	if (!log_thread_enter())
		return;
	if (store && log_thread.block && log_thread.generation == generation) {
		/* In a file the messages are safe where they are, even if the disk is full. */
		if (store->stream.fd >= 0)
			seal_own(store);
		free_slot(store, log_thread.block->slot);
	}
	drop();
	log_thread_leave();
}

static void release_at_exit(void *thread)
{
	u64 generation = 0;
	struct log_store *store = log_process_get(&generation);

	log_buffer_release(store, generation);
	if (store)
		log_process_put(store);
}

int log_buffer_setup(void)
{
	return -pthread_key_create(&exit_key, release_at_exit);
}
