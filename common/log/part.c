// SPDX-License-Identifier: MIT
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <time.h>

#include "common/log/clock.h"
#include "common/log/part.h"

/* A gate is its round in the upper half, then this bit, then how many are inside. */
#define SHUT (1ULL << 31)
#define INSIDE (SHUT - 1)
#define PATIENCE_NS 1000000000
#define PAUSE_NS 100000

static void describe(const struct log_shared *shared, struct log_part *part)
{
	struct rubato_log_header *header = (struct rubato_log_header *)part->description;
	struct utsname system;
	struct timespec wall;

	memset(part->description, 0, sizeof(part->description));
	memcpy(header->magic, RUBATO_LOG_MAGIC, sizeof(header->magic));
	header->version = RUBATO_LOG_VERSION;
	header->long_size = sizeof(long);
	header->flags = shared->is_stream ? RUBATO_LOG_STREAM : 0;
	header->buffer_size = shared->buffer_size;
	header->ring_size = shared->ring_size;
	clock_gettime(CLOCK_REALTIME, &wall);
	header->start_ns = log_clock_now();
	header->wall_offset_ns = wall.tv_sec * 1000000000LL + wall.tv_nsec - header->start_ns;
	/* Early in boot there is no randomness to wait for, and the time will do. */
	if (getrandom(&header->id, sizeof(header->id), GRND_NONBLOCK) < 0)
		header->id = header->start_ns;
	memcpy(header->boot_id, shared->boot_id, sizeof(header->boot_id));
	uname(&system);
	memcpy(header->host, system.nodename, strnlen(system.nodename, sizeof(header->host)));
	memcpy(header->kernel, system.release, strnlen(system.release, sizeof(header->kernel)));
	header->checksum = rubato_log_header_checksum(header);
	log_set(part->id, header->id);
}

int log_part_write_header(const struct log_part *part, int fd)
{
	struct rubato_log_header *header = log_map(LOG_FILE_HEADER);
	int error;

	if (!header)
		return -ENOMEM;
	memcpy(header, part->description, sizeof(part->description));
	header->end = log_get(part->end);
	header->written = log_get(part->written);
	header->lost = log_get(part->lost);
	header->removed = log_get(part->removed);
	for (u32 slot = 0; slot < log_seats_used(); slot++)
		if (part->slots[slot].id == part->id)
			header->slots[slot].offset = part->slots[slot].offset;
	error = log_write_at(fd, &(struct iovec){ header, LOG_FILE_HEADER }, 1, 0);
	munmap(header, LOG_FILE_HEADER);
	return error;
}

void log_part_restart(const struct log_shared *shared, struct log_part *part)
{
	describe(shared, part);
	log_set(part->end, 0);
	log_set(part->witness, 0);
}

int log_part_start(struct log_shared *shared, u64 number, int fd, const char *path)
{
	struct log_part *part = log_part_numbered(shared, number);

	log_set(part->number, number);
	log_part_restart(shared, part);
	part->key = part->id;
	part->written = part->lost = part->removed = 0;
	memset(part->slots, 0, log_seats_used() * sizeof(*part->slots));
	part->buffers = 0;
	part->deleted = false;
	strcpy(part->path, path);
	return log_identify(fd, &part->identity) ?: log_part_write_header(part, fd);
}

u64 log_part_count_removed(struct log_shared *shared, struct log_part *part)
{
	u64 messages = __atomic_exchange_n(&part->written, 0, __ATOMIC_SEQ_CST);

	for (u32 number = 0; number < log_seats_used(); number++) {
		struct log_seat *seat = &log_family->seats[number];
		u32 buffered = log_get(seat->fill) >> 32;

		if (log_get(seat->id) != part->id || log_get(seat->removed_id) == part->id)
			continue;
		log_set(seat->removed, buffered);
		log_set(seat->removed_from, shared->key);
		log_set(seat->removed_id, part->id);
		messages += buffered;
	}
	log_add(shared->lacking, messages);
	/* The count of losses goes with the rest, since a copy of the file may have told it. */
	log_add(part->removed, messages + __atomic_exchange_n(&part->lost, 0, __ATOMIC_SEQ_CST));
	return messages;
}

bool log_part_enter(struct log_part *part, u32 *round)
{
	u64 gate = log_get(part->gate);

	while (!(gate & SHUT)) {
		*round = gate >> 32;
		if (log_exchange_if(part->gate, &gate, gate + 1))
			return true;
	}
	return false;
}

bool log_part_is_inside(const struct log_part *part, u32 round)
{
	return log_get(part->gate) >> 32 == round;
}

void log_part_leave(struct log_part *part, u32 round)
{
	u64 gate = log_get(part->gate);

	while (gate >> 32 == round && !log_exchange_if(part->gate, &gate, gate - 1))
		;
}

void log_part_shut(struct log_part *part)
{
	u64 gate = __atomic_or_fetch(&part->gate, SHUT, __ATOMIC_SEQ_CST);
	u64 deadline = log_clock_now() + PATIENCE_NS;

	while (log_get(part->gate) & INSIDE && log_clock_now() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = PAUSE_NS }, NULL);
	log_set(part->gate, ((gate >> 32) + 1) << 32 | SHUT);
}

void log_part_unshut(struct log_part *part)
{
	__atomic_and_fetch(&part->gate, ~SHUT, __ATOMIC_SEQ_CST);
}

/* The first position from here on where `size` bytes overlap no buffer of an earlier id. */
static u64 avoid_stale_buffers(const struct log_shared *shared, const struct log_part *part,
			       u64 position, u32 size)
{
	for (u32 number = 0; number < log_seats_used();) {
		const struct log_seat *seat = &log_family->seats[number++];
		u64 id = log_get(seat->id), start = log_get(seat->offset) - LOG_FILE_HEADER;

		if (!id || id == part->id || log_get(seat->file) != part->key ||
		    !log_seat_owner(seat))
			continue;
		if (start < position + size && position < start + shared->buffer_size) {
			position = start + shared->buffer_size;
			number = 0;
		}
	}
	return position;
}

/* In a ring, a block that would straddle the end starts at the beginning instead. */
u64 log_part_reserve(const struct log_shared *shared, struct log_part *part, u32 size)
{
	u64 end = log_get(part->end), ring = shared->ring_size, position;

	do {
		position = end;
		if (ring && end % ring + size > ring)
			position += ring - end % ring;
		/* A ring's buffers keep their places. */
		if (!ring && part->id != part->key)
			position = avoid_stale_buffers(shared, part, position, size);
	} while (!log_exchange_if(part->end, &end, position + size));
	return position;
}
