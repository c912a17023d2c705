// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "common/log/clock.h"
#include "common/log/store.h"

#define BUFFER_SIZE (128U << 10)
#define BUFFERS_PER_RING 8
#define HEADER_SIZE sizeof(struct rubato_log_header)

static void describe(const struct log_store *store, struct rubato_log_header *header)
{
	struct utsname system;
	struct timespec wall;

	memcpy(header->magic, RUBATO_LOG_MAGIC, sizeof(header->magic));
	header->version = RUBATO_LOG_VERSION;
	header->long_size = sizeof(long);
	header->flags = store->stream.fd >= 0 ? RUBATO_LOG_STREAM : 0;
	header->buffer_size = store->buffer_size;
	header->ring_size = store->ring_size;
	clock_gettime(CLOCK_REALTIME, &wall);
	header->start_ns = log_clock_now();
	header->wall_offset_ns = wall.tv_sec * 1000000000LL + wall.tv_nsec - header->start_ns;
	/* Early in boot there is no randomness to wait for, and the time will do. */
	if (getrandom(&header->id, sizeof(header->id), GRND_NONBLOCK) < 0)
		header->id = header->start_ns;
	log_read_line("/proc/sys/kernel/random/boot_id", header->boot_id, sizeof(header->boot_id));
	uname(&system);
	memcpy(header->host, system.nodename, strnlen(system.nodename, sizeof(header->host)));
	memcpy(header->kernel, system.release, strnlen(system.release, sizeof(header->kernel)));
	header->checksum = rubato_log_header_checksum(header);
}

static int start(struct log_store *store, int fd)
{
	struct rubato_log_header *first;
	void *header;
	int error;

	header = mmap(NULL, HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (header == MAP_FAILED)
		return -ENODEV;
	store->header = header;
	error = log_descriptor_copy(&store->file, fd);
	if (error)
		return error;
	first = calloc(1, HEADER_SIZE);
	if (!first)
		return -ENOMEM;
	describe(store, first);
	error = log_write(fd, &(struct iovec){ first, HEADER_SIZE }, 1, 0);
	free(first);
	return error;
}

static int start_file(struct log_store *store, int fd)
{
	char link[32];
	int error;

	store->buffer_size = BUFFER_SIZE;
	while (store->ring_size && store->buffer_size > store->ring_size / BUFFERS_PER_RING)
		store->buffer_size /= 2;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (!realpath(link, store->path))
		store->path[0] = '\0';
	if ((fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR)
		return start(store, fd);
	fd = open(link, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return -ENODEV;
	error = start(store, fd);
	close(fd);
	return error;
}

static int start_stream(struct log_store *store, int fd)
{
	int memory, error = log_descriptor_copy(&store->stream, fd);

	if (error)
		return error;
	/* The kernel does not mix writes of this size with those of other threads. */
	store->buffer_size = PIPE_BUF;
	store->path[0] = '\0';
	memory = memfd_create("rubato-log", MFD_CLOEXEC);
	if (memory < 0)
		return -errno;
	error = start(store, memory);
	close(memory);
	if (error)
		return error;
	return log_write(fd, &(struct iovec){ store->header, RUBATO_LOG_STREAM_HEADER }, 1, -1);
}

int log_store_open(struct log_store *store, int fd, u64 ring_size)
{
	struct stat status;
	int error = -ENODEV;

	if (fstat(fd, &status))
		return -errno;
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	if (isatty(fd))
		return -EINVAL;
	if (S_ISREG(status.st_mode) && status.st_size)
		return -EEXIST;
	*store = (struct log_store){ .file.fd = -1,
				     .stream.fd = -1,
				     .ring_size = ring_size & ~7ULL };
	if (S_ISREG(status.st_mode))
		error = start_file(store, fd);
	if (error == -ENODEV && !ring_size) {
		/* A file that cannot be mapped still has to hold every message after a crash. */
		store->unbuffered = S_ISREG(status.st_mode);
		error = start_stream(store, fd);
	}
	if (error)
		log_store_close(store);
	return error;
}

void log_store_close(struct log_store *store)
{
	if (store->header)
		munmap(store->header, HEADER_SIZE);
	log_descriptor_close(&store->file);
	log_descriptor_close(&store->stream);
}

int log_store_file(struct log_store *store)
{
	int old = __atomic_load_n(&store->file.fd, __ATOMIC_RELAXED);
	struct log_descriptor copy = { .fd = -1 };
	int fd;

	if (log_descriptor_is(&store->file, old))
		return old;
	fd = open(store->path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return -EBADF;
	if (log_descriptor_is(&store->file, fd))
		log_descriptor_copy(&copy, fd);
	close(fd);
	if (copy.fd < 0)
		return -EBADF;
	if (__atomic_compare_exchange_n(&store->file.fd, &old, copy.fd, false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED))
		return copy.fd;
	close(copy.fd);
	return old;
}

/* In a ring, a block that would straddle the end starts at the beginning instead. */
static u64 reserve(struct log_store *store, u32 size)
{
	u64 end = __atomic_load_n(&store->header->end, __ATOMIC_RELAXED);
	u64 ring = store->ring_size;
	u64 position;

	do {
		position = end;
		if (ring && end % ring + size > ring)
			position += ring - end % ring;
	} while (!__atomic_compare_exchange_n(&store->header->end, &end, position + size, false,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return position;
}

/* Takes back the room of a failed write, so that a full disk does not leave a vast hole. */
static void unreserve(struct log_store *store, u64 position, u32 size)
{
	u64 end = position + size;

	__atomic_compare_exchange_n(&store->header->end, &end, position, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
}

int log_store_add_buffer(struct log_store *store, u32 slot)
{
	u32 size = store->buffer_size;
	struct rubato_log_block *block;
	int error, fd = log_store_file(store);
	off_t offset;

	if (fd < 0)
		return fd;
	block = log_map(size);
	if (!block)
		return -ENOMEM;
	block->magic = RUBATO_LOG_BUFFER;
	block->slot = slot;
	block->id = store->header->id;
	block->position = store->ring_size ? store->ring_size + (u64)slot * size :
					     reserve(store, size);
	offset = HEADER_SIZE + block->position;
	error = log_write(fd, &(struct iovec){ block, size }, 1, offset);
	if (!error)
		__atomic_store_n(&store->header->slots[slot].offset, offset, __ATOMIC_RELEASE);
	else if (!store->ring_size)
		unreserve(store, block->position, size);
	munmap(block, size);
	return error;
}

int log_store_append(struct log_store *store, struct rubato_log_block *block, const void *records)
{
	u32 padded = rubato_log_padded((u32)block->fill), size = sizeof(*block) + padded;
	struct iovec parts[] = { { block, sizeof(*block) }, { (void *)records, padded } };
	u64 ring = store->ring_size;
	off_t offset;
	int error, fd;

	block->magic = RUBATO_LOG_SEALED;
	block->id = store->header->id;
	block->position = 0;
	if (store->stream.fd >= 0) {
		if (!log_descriptor_is(&store->stream, store->stream.fd))
			return -EBADF;
		block->checksum = rubato_log_block_checksum(block, records);
		return log_write(store->stream.fd, parts, 2, -1);
	}

	if (ring && size > ring / 2)
		return -EMSGSIZE;
	fd = log_store_file(store);
	if (fd < 0)
		return fd;
	block->position = reserve(store, size);
	block->checksum = rubato_log_block_checksum(block, records);
	offset = HEADER_SIZE + (ring ? block->position % ring : block->position);
	error = log_write(fd, parts, 2, offset);
	if (error)
		unreserve(store, block->position, size);
	else
		__atomic_fetch_add(&store->header->written, block->fill >> 32, __ATOMIC_RELAXED);
	return error;
}

void log_store_count_lost(struct log_store *store, u32 messages, int error)
{
	__atomic_fetch_add(&store->header->lost, messages, __ATOMIC_RELAXED);
	__atomic_compare_exchange_n(&store->error, &(int){ 0 }, error, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
}
