// SPDX-License-Identifier: MIT
#include <sys/mman.h>
#include <unistd.h>

#include "common/log/attach.h"
#include "common/log/file.h"
#include "common/log/guard.h"
#include "common/log/repair.h"
#include "common/log/thread.h"

/* A stay inside the gate. */
struct visit {
	struct log_store *store;
	u32 round;
	int fd;
	off_t file_size;
	bool guarded;
	bool has_header;
	/* For the header: a new end, and a former one that it takes the place of. */
	u64 end, failed_end;
};

static void raise_to(u64 *count, u64 value)
{
	u64 seen = log_get(*count);

	while (seen < value && !log_exchange_if(*count, &seen, value))
		;
}

static void touch_header(void *argument)
{
	struct visit *visit = argument;
	struct rubato_log_header *header = visit->store->header;
	const struct log_part *part = visit->store->part;

	if (memcmp(header, part->description, sizeof(part->description)))
		return;
	/* On a full disk only the stores fault. */
	visit->has_header = true;
	if (visit->failed_end)
		log_exchange_if(header->end, &visit->failed_end, visit->end);
	raise_to(&header->end, visit->end);
	raise_to(&header->written, log_get(part->written));
	raise_to(&header->lost, log_get(part->lost));
	raise_to(&header->removed, log_get(part->removed));
}

/* Returns whether the header is still there. */
static bool publish(struct visit *visit)
{
	if (visit->store->shared->is_stream)
		return true;
	if (!visit->guarded)
		visit->guarded = log_guard_install() != LOG_GUARD_FAILED;
	visit->has_header = false;
	if (visit->guarded && log_part_is_inside(visit->store->part, visit->round))
		log_guard_run(touch_header, visit);
	return visit->has_header;
}

void log_file_publish(struct log_store *store)
{
	LOG_SECTION(section);
	struct visit visit = { store };

	if (!log_part_enter(store->part, &visit.round))
		return;
	if (!log_store_is_gone(store))
		publish(&visit);
	log_part_leave(store->part, visit.round);
}

/* `work` returns -EAGAIN if it finds the file harmed. */
static int visit_file(struct log_store *store, int (*work)(struct visit *, void *), void *argument,
		      bool replace)
{
	LOG_SECTION(section);
	struct visit visit = { store, .fd = -ESTALE };
	struct stat status = { 0 };
	int error = -EAGAIN;

	if (log_part_enter(store->part, &visit.round)) {
		if (!log_store_is_gone(store))
			visit.fd = log_file_descriptor(store, &status);
		if (visit.fd >= 0) {
			visit.file_size = status.st_size;
			error = work(&visit, argument);
		} else if (visit.fd != -ESTALE) {
			error = visit.fd;
		}
		log_part_leave(store->part, visit.round);
	}
	return error == -EAGAIN ? log_repair(store, replace) : error;
}

static int look(struct visit *visit, void *unused)
{
	return publish(visit) ? 0 : -EAGAIN;
}

int log_file_look(struct log_store *store, bool replace)
{
	return visit_file(store, look, NULL, replace);
}

/* Takes back the room of a failed write, so that a full disk does not leave a vast hole. */
static void unreserve(struct visit *visit, u64 position, u32 size)
{
	visit->end = position;
	visit->failed_end = position + size;
	publish(visit);
	log_exchange_if(visit->store->part->end, &(u64){ position + size }, position);
}

/* Writes a block for which room has been taken. */
static int put_block(struct visit *visit, struct iovec *parts, int count, u64 offset)
{
	int error;

	if (!publish(visit))
		return -EAGAIN;
	error = log_write_at(visit->fd, parts, count, offset);
	/* The records were in a buffer that the file has lost. */
	return error == -EFAULT ? -EAGAIN : error;
}

/* Writing the buffer out makes room for it, so that using it does not fault on a full disk. */
static int make_buffer(struct visit *visit, u32 number)
{
	const struct log_shared *shared = visit->store->shared;
	struct log_part *part = visit->store->part;
	struct log_slot *slot = &part->slots[number];
	u32 size = shared->buffer_size;
	bool placed = slot->offset && (shared->ring_size || slot->id == part->id);
	struct rubato_log_block *block = log_map(size);
	int error;

	if (!block)
		return -ENOMEM;
	if (!placed && shared->ring_size) {
		slot->offset = LOG_FILE_HEADER + shared->ring_size +
			       (u64)(log_add(part->buffers, 1) - 1) * size;
	} else if (!placed) {
		slot->offset = LOG_FILE_HEADER + log_part_reserve(shared, part, size);
		visit->end = slot->offset - LOG_FILE_HEADER + size;
	}
	*block = (struct rubato_log_block){ .magic = RUBATO_LOG_BUFFER,
					    .slot = number,
					    .id = part->id,
					    .position = slot->offset - LOG_FILE_HEADER,
					    .sequence = slot->sequence + 1 };
	error = put_block(visit, &(struct iovec){ block, size }, 1, slot->offset);
	if (!error)
		log_set(slot->id, part->id);
	else if (!placed && !shared->ring_size)
		unreserve(visit, block->position, size);
	munmap(block, size);
	return error;
}

static int list_buffer(struct visit *visit, u32 number)
{
	u64 listed, offset = visit->store->part->slots[number].offset;
	off_t at = offsetof(struct rubato_log_header, slots[number].offset);

	if (pread(visit->fd, &listed, sizeof(listed), at) == sizeof(listed) && listed == offset)
		return 0;
	return log_write_at(visit->fd, &(struct iovec){ &offset, sizeof(offset) }, 1, at);
}

struct binding {
	struct log_seat *seat;
	struct rubato_log_block *block;
};

static int bind_seat(struct visit *visit, void *argument)
{
	struct binding *binding = argument;
	struct log_store *store = visit->store;
	struct log_part *part = store->part;
	struct log_seat *seat = binding->seat;
	u32 number = seat - log_family->seats, size = store->shared->buffer_size;
	const struct log_slot *slot = &part->slots[number];
	int error = 0;

	if (!publish(visit))
		return -EAGAIN;
	log_store_settle(store, seat);
	if (slot->id != part->id || slot->offset + size > visit->file_size ||
	    !log_file_has_block(part, visit->fd, slot->offset)) {
		u32 lost = seat->id == part->id ? log_get(seat->fill) >> 32 : 0;

		/* If the whole file has gone by now, they are counted with the rest. */
		error = make_buffer(visit, number);
		if (!publish(visit))
			return -EAGAIN;
		log_set(seat->id, 0);
		if (lost)
			log_store_count_lost(store, lost, -EIO);
	}
	if (!error)
		error = list_buffer(visit, number);
	if (error)
		return error;
	binding->block = log_block_map(visit->fd, slot->offset, size);
	if (!binding->block)
		return -errno;
	if (seat->id != part->id) {
		log_set(seat->id, 0);
		log_set(seat->fill, 0);
		log_set(seat->file, part->key);
		log_set(seat->offset, slot->offset);
		log_set(seat->id, part->id);
	}
	return 0;
}

int log_file_bind(struct log_store *store, struct log_seat *seat, struct rubato_log_block **block)
{
	struct binding binding = { seat };
	int error = visit_file(store, bind_seat, &binding, true);

	if (!error)
		*block = binding.block;
	return error;
}

static int append(struct visit *visit, void *argument)
{
	struct log_parcel *parcel = argument;
	struct rubato_log_block *block = &parcel->header;
	struct log_part *part = visit->store->part;
	u32 padded = rubato_log_padded((u32)block->fill), size = sizeof(*block) + padded;
	struct iovec parts[] = { { block, sizeof(*block) }, { (void *)parcel->records, padded } };
	u64 ring = visit->store->shared->ring_size, offset;
	int error;

	if (ring && size > ring / 2)
		return -EMSGSIZE;
	if (parcel->seat && block->id != part->id)
		return -EAGAIN;
	/* A thread arms the guard before it seals its buffer. */
	visit->guarded = parcel->seat;
	block->id = part->id;
	block->position = log_part_reserve(visit->store->shared, part, size);
	block->checksum = rubato_log_block_checksum(block, parcel->records, parcel->summed);
	visit->end = block->position + size;
	offset = LOG_FILE_HEADER + (ring ? block->position % ring : block->position);
	error = parcel->seat && log_thread.faulted ? -EAGAIN : put_block(visit, parts, 2, offset);
	if (error) {
		unreserve(visit, block->position, size);
		return error;
	}
	/* Inside the gate, so that a repair finds these messages in one count and no other. */
	if (log_part_is_inside(part, visit->round)) {
		log_add(part->written, block->fill >> 32);
		if (parcel->seat)
			log_set(parcel->seat->fill, 0);
	}
	if (publish(visit))
		log_set(part->witness, offset);
	return 0;
}

int log_file_append(struct log_store *store, struct log_parcel *parcel)
{
	return visit_file(store, append, parcel, true);
}
