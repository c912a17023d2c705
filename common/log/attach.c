// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/log/attach.h"
#include "common/log/path.h"
#include "common/log/thread.h"

static int open_again(int fd, const char *path)
{
	int copy = log_path_reopen(fd, path);

	if (copy >= 0)
		return copy;
	if ((fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) != O_RDWR)
		return -ENODEV;
	return log_descriptor_copy(fd);
}

/*
 * The header's mapping alone holds the mark. So it stays if the program closes our descriptor, and
 * goes with the log even if an idle thread still has a buffer.
 */
int log_attach(struct log_store *store, int fd, const char *path)
{
	int marked, error = log_identify(fd, &store->identity);
	void *header;

	if (error)
		return error;
	marked = open_again(fd, path);
	if (marked < 0)
		return marked;
	log_mark_live(marked);
	header = mmap(NULL, LOG_FILE_HEADER, PROT_READ | PROT_WRITE, MAP_SHARED, marked, 0);
	close(marked);
	if (header == MAP_FAILED)
		return -ENODEV;
	store->header = header;
	store->fd = open_again(fd, path);
	return store->fd < 0 ? store->fd : 0;
}

void log_detach(struct log_store *store)
{
	if (store->header)
		munmap(store->header, LOG_FILE_HEADER);
	if (log_descriptor_is(&store->identity, store->fd))
		close(store->fd);
}

void log_file_prefer_in_place(int fd)
{
	int flags;

	if (!ioctl(fd, FS_IOC_GETFLAGS, &flags))
		ioctl(fd, FS_IOC_SETFLAGS, &(int){ flags | FS_NOCOW_FL });
}

static bool is_ours(const struct log_store *store, int fd, struct stat *status)
{
	return fd >= 0 && !fstat(fd, status) && log_identity_is(&store->identity, status);
}

static int find_descriptor(struct log_store *store, struct stat *status)
{
	int *known, fd, old = log_get(store->fd);

	if (is_ours(store, old, status))
		return old;
	/* A borrower has descriptors of its own. */
	known = log_self_is_borrowed() ? &store->borrowers_fd : &store->fd;
	old = log_get(*known);
	if (is_ours(store, old, status))
		return old;
	fd = log_path_open(store->part->path, &store->identity);
	if (fd < 0)
		fd = log_path_open_mapped(store->header, LOG_FILE_HEADER, &store->identity);
	if (fd < 0)
		return fd;
	if (!log_exchange_if(*known, &old, fd) && old != fd) {
		close(fd);
		fd = old;
	}
	return is_ours(store, fd, status) ? fd : -EBADF;
}

int log_file_descriptor(struct log_store *store, struct stat *status)
{
	int fd = find_descriptor(store, status);

	/* A file that came as a descriptor may never have had a name. */
	if (!store->shared->path[0])
		return fd == -ESTALE ? -EBADF : fd;
	return fd >= 0 && !status->st_nlink ? -ESTALE : fd;
}

bool log_file_has_block(const struct log_part *part, int fd, u64 offset)
{
	u64 id;

	return pread(fd, &id, sizeof(id), offset + offsetof(struct rubato_log_block, id)) ==
		       sizeof(id) &&
	       id == part->id;
}
