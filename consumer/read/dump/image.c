// SPDX-License-Identifier: MIT
/*
 * A flattened file is a header block, then records of a big-endian offset and size with that many
 * bytes. Records come in any order and may overlap; the later one wins.
 */
#include "consumer/read/dump/image.h"

#include <endian.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "consumer/base/read_at.h"

#define FLAT_HEADER_SIZE 4096
#define FLAT_END UINT64_MAX
/* Up to this size, copying a record's data is cheaper than a system call to skip it. */
#define SMALL_RECORD 2048

struct flat_header {
	char signature[16]; /* junk may follow its NUL */
	u64 type;
	u64 version;
};

struct flat_record {
	u64 offset;
	u64 size;
};

static ssize_t read_file(const struct image *image, u64 offset, void *buffer, size_t size)
{
	size_t got = read_at(image->fd, buffer, size, offset);

	return got || !size ? (ssize_t)got : -errno;
}

static int index_records(struct image *image)
{
	u64 at = FLAT_HEADER_SIZE, window_start = 0, window_end = 0, size = 0;
	struct flat_record record;
	u8 window[16384];

	while (at + sizeof(record) <= image->file_size) {
		int ret;

		if (at + sizeof(record) > window_end) {
			size_t wanted = size <= SMALL_RECORD ? sizeof(window) : sizeof(record);
			ssize_t got = read_file(image, at, window, wanted);

			if (got < (ssize_t)sizeof(record))
				return got < 0 ? got : -EIO;
			window_start = at;
			window_end = at + got;
		}
		memcpy(&record, window + (at - window_start), sizeof(record));
		at += sizeof(record);
		if (record.offset == FLAT_END)
			return 0;

		/* Nothing marks where a record starts, so damage costs all that follows. */
		if (be64toh(record.offset) > INT64_MAX / 2 || be64toh(record.size) > INT64_MAX / 2)
			break;
		size = MIN(be64toh(record.size), image->file_size - at);
		ret = extents_add(&image->records, be64toh(record.offset), size, at);
		if (ret)
			return ret;
		at += size;
	}
	image->cut_short = true;
	return 0;
}

int image_open(struct image *image, int fd)
{
	struct flat_header header = {};
	struct statfs filesystem;
	off_t size;
	int ret;

	*image = (struct image){ .fd = fd };
	ret = read_file(image, 0, &header, sizeof(header));
	if (ret < 0)
		return ret;
	/* Unlike fstat(), this also measures a partition that a dump was written to. */
	size = lseek(fd, 0, SEEK_END);
	if (size < 0)
		return -errno;
	image->size = image->file_size = size;
	if (memcmp(header.signature, IMAGE_FLAT_SIGNATURE, sizeof(IMAGE_FLAT_SIGNATURE))) {
		image->mappable = !fstatfs(fd, &filesystem) &&
				  filesystem.f_type != PROC_SUPER_MAGIC;
		return 0;
	}
	if (ret == sizeof(header) && (be64toh(header.type) != 1 || be64toh(header.version) != 1))
		return -EPROTONOSUPPORT;

	image->flattened = true;
	ret = index_records(image) ?: extents_resolve(&image->records);
	if (ret) {
		image_close(image);
		return ret;
	}
	image->size = image->records.count ? image->records.items[image->records.count - 1].end : 0;
	return 0;
}

void image_close(struct image *image)
{
	extents_free(&image->records);
}

static ssize_t read_records(const struct image *image, u64 offset, u8 *buffer, size_t size)
{
	const struct extent *record = extents_from(&image->records, offset);
	size_t done = 0;

	while (done < size) {
		u64 at = offset + done;
		size_t part;
		ssize_t got;

		if (at < record->start) {
			if (image->cut_short)
				break;
			part = MIN(size - done, record->start - at);
			memset(buffer + done, 0, part);
			done += part;
			continue;
		}
		part = MIN(size - done, record->end - at);
		got = read_file(image, extent_translate(record, at), buffer + done, part);
		if (got < 0)
			return done ? (ssize_t)done : got;
		done += got;
		if (got < part)
			break;
		record++;
	}
	return done;
}

ssize_t image_read_some(const struct image *image, u64 offset, void *buffer, size_t size)
{
	if (offset >= image->size)
		return 0;
	size = MIN(size, image->size - offset);
	if (image->flattened)
		return read_records(image, offset, buffer, size);
	return read_file(image, offset, buffer, size);
}

int image_read(const struct image *image, u64 offset, void *buffer, size_t size)
{
	ssize_t got = image_read_some(image, offset, buffer, size);

	if (got < 0)
		return got;
	return got == size ? 0 : -ENODATA;
}

const u8 *image_map(const struct image *image, u64 offset, size_t size, struct image_window *window)
{
	size_t skip = offset % getpagesize();
	u8 *address;

	image_unmap(window);
	address = mmap(NULL, skip + size, PROT_READ, MAP_SHARED, image->fd, offset - skip);
	if (address == MAP_FAILED)
		return NULL;
	*window = (struct image_window){ address, skip + size };
	return address + skip;
}

void image_unmap(struct image_window *window)
{
	if (window->size)
		munmap(window->address, window->size);
	window->size = 0;
}
