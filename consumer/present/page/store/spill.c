// SPDX-License-Identifier: MIT
#include "consumer/present/page/store/spill.h"

#include <fcntl.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

#define MEMORY_MAX (16 << 20)
#define WRITE_SIZE (1 << 20)

/* /tmp is often memory, which is what the file is to spare. */
const char *spill_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder ? folder : "/var/tmp";
}

static int open_file(struct spill *spill)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/rubato-XXXXXX", spill_folder());
	spill->fd = mkostemp(path, O_CLOEXEC);
	if (spill->fd < 0 || unlink(path))
		return -errno;
	return 0;
}

static int store_tail(struct spill *spill)
{
	struct outbuf *tail = &spill->tail;
	size_t length = tail->length;
	int ret = spill->fd < 0 ? open_file(spill) : 0;

	if (ret)
		return ret;
	tail->fd = spill->fd;
	ret = outbuf_flush(tail);
	tail->fd = -1;
	spill->stored += length;
	return ret;
}

u64 spill_append(struct spill *spill, const void *bytes, size_t size)
{
	u64 offset = spill_size(spill);

	if (spill->failure)
		return 0;
	outbuf_append(&spill->tail, bytes, size);
	spill->failure = spill->tail.failure;
	if (!spill->failure && spill->tail.length >= (spill->fd < 0 ? MEMORY_MAX : WRITE_SIZE))
		spill->failure = store_tail(spill);
	return offset;
}

bool spill_read(struct spill *spill, u64 offset, void *bytes, size_t size)
{
	char *to = bytes;

	while (!spill->failure && size && offset < spill->stored) {
		ssize_t got = pread(spill->fd, to, MIN(size, spill->stored - offset),
				    (off_t)offset);

		if (got <= 0) {
			spill->failure = got ? -errno : -EIO;
			break;
		}
		to += got;
		offset += got;
		size -= got;
	}
	if (!spill->failure && size)
		memcpy(to, spill->tail.data + (offset - spill->stored), size);
	return !spill->failure;
}

void spill_release(struct spill *spill)
{
	cleanup_close(&spill->fd);
	outbuf_release(&spill->tail);
}
