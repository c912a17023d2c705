// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/log/attach.h"
#include "common/log/buffer.h"
#include "common/log/guard.h"
#include "common/log/sweep.h"

/* A stream's buffer needs no checkpoint, and there keeps sequence << 32 | messages sent. */
u32 log_sweep_unsent(const struct rubato_log_block *block)
{
	u64 sent = log_get(block->checksum);
	u32 messages = block->fill >> 32;

	return sent >> 32 == (u32)block->sequence ? messages - (u32)sent : messages;
}

/* Sends a copy, and leaves the buffer to its owner: the reader drops what it gets twice. */
static int send_copy(struct log_store *store, struct rubato_log_block *block)
{
	u8 records[PIPE_BUF - sizeof(*block)];
	struct log_parcel copy = { .records = records };
	u64 sequence = log_get(block->sequence), fill = log_get(block->fill);
	u64 sent = log_get(block->checksum), now_sent = sequence << 32 | fill >> 32;
	int error;

	copy.header = *block;
	copy.header.fill = fill;
	memcpy(records, block + 1, sizeof(records));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	/* If it has moved on, the owner has sent the block itself. */
	if (log_get(block->sequence) != sequence || !(fill >> 32) || sent == now_sent)
		return 0;
	error = log_store_append(store, &copy);
	while (!error && sent < now_sent && !log_exchange_if(block->checksum, &sent, now_sent))
		;
	return error;
}

/* Only a block can tell a stream's reader of losses. */
static int send_losses(struct log_store *store)
{
	struct log_parcel parcel = { .header.slot = RUBATO_LOG_NO_SLOT, .records = "" };

	log_block_begin_alone(&parcel.header, store);
	return parcel.header.lost ? log_store_append(store, &parcel) : 0;
}

struct swept {
	struct rubato_log_block *block;
	u64 id;
	u32 capacity;
};

/* The owner clears the checkpoint before it empties the buffer, so the exchange then fails. */
static void set_checkpoint(void *argument)
{
	const struct swept *swept = argument;
	struct rubato_log_block *block = swept->block;
	struct rubato_log_progress progress = { 0 };
	u64 old = log_get(block->checksum);
	u32 size = log_get(block->fill);

	if (old && block->id == swept->id && size <= swept->capacity &&
	    size > rubato_log_checkpoint_size(old))
		log_exchange_if(block->checksum, &old,
				rubato_log_checkpoint(block, block + 1, size, &progress));
}

static void give_checkpoint(struct log_store *store, struct rubato_log_block *block)
{
	LOG_SECTION(section);
	struct swept swept = { block, store->part->id,
			       store->shared->buffer_size - sizeof(*block) };

	if (log_guard_install() != LOG_GUARD_FAILED)
		log_guard_run(set_checkpoint, &swept);
}

static int sweep_slot(struct log_store *store, u32 number)
{
	const struct log_slot *slot = &store->part->slots[number];
	u32 size = store->shared->buffer_size;
	struct rubato_log_block *block;
	struct stat status;
	int error = 0, fd = log_file_descriptor(store, &status);

	if (fd < 0)
		return fd;
	block = log_block_map(fd, slot->offset, size);
	if (!block)
		return -errno;
	if (store->shared->is_stream)
		error = send_copy(store, block);
	else
		give_checkpoint(store, block);
	log_block_unmap(block, size);
	return error;
}

int log_sweep(struct log_store *store)
{
	const struct log_part *part = store->part;
	bool is_stream = store->shared->is_stream;
	pid_t pid = getpid();
	int error = 0;

	for (u32 number = 0; number < log_seats_used() && !error; number++) {
		const struct log_seat *seat = &log_family->seats[number];

		if (log_store_is_gone(store) || log_get(part->slots[number].id) != part->id)
			continue;
		/* Another process that is alive sees to its own checkpoints. */
		if (is_stream || !log_seat_owner(seat) || log_get(seat->pid) == pid)
			error = sweep_slot(store, number);
	}
	if (!is_stream)
		return 0;
	return error ?: send_losses(store);
}
