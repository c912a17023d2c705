// SPDX-License-Identifier: MIT
#include "daemon/trace/names/tail.h"

#include <string.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"

#define PIECE_SIZE (64 << 10)
#define FILE_SIZE_MAX (64 << 20)

static void watch_process(struct tail *tail)
{
	CLEANUP(close) int process = proc_open(tail->pid);
	struct proc_status status;
	int root;

	tail->ended = process < 0 || !proc_read_status(process, &status) ||
		      (*tail->path && status.started != tail->status.started);
	root = tail->ended ? -1 : proc_open_root(process);
	if (root < 0)
		return;
	cleanup_close(&tail->handle.root);
	tail->handle.root = root;
	tail->status = status;
	snprintf(tail->path, sizeof(tail->path), "/tmp/perf-%d.map", status.inner_pid);
}

/* Anybody can put a file in /tmp, and it may be left over from an earlier process of this number. */
static bool is_its_own(const struct tail *tail, const struct stat *status)
{
	struct stamp stamp = stamp_of(status);
	uid_t owner = status->st_uid;

	if (!S_ISREG(status->st_mode) || status->st_nlink > 1)
		return false;
	if (owner && owner != tail->status.real_user && owner != tail->status.file_user)
		return false;
	return stamp_boot_time(stamp.modified) + stamp_slack(stamp.modified) >=
	       (s64)tail->status.started;
}

static void read_piece(struct tail *tail, int fd, u64 file_size)
{
	char seam[sizeof(tail->seam)];

	if (read_at(fd, seam, tail->seam_size, tail->offset - tail->seam_size) != tail->seam_size ||
	    memcmp(seam, tail->seam, tail->seam_size)) {
		tail->offset = 0;
		tail->seam_size = 0;
	}
	tail->text = file_size > tail->offset ? malloc(PIECE_SIZE) : NULL;
	if (!tail->text)
		return;
	tail->size = MIN(file_size - tail->offset, PIECE_SIZE);
	tail->size = read_at(fd, tail->text, tail->size, tail->offset);
	tail->has_more = tail->size == PIECE_SIZE;
}

static void run(struct errand *errand)
{
	struct tail *tail = (struct tail *)errand;
	CLEANUP(close) int fd = -1;
	struct stamp stamp;
	struct stat status;
	int found;

	if (!tail->has_more)
		watch_process(tail);
	tail->has_more = false;
	/* The last one is kept, since a process may delete its map as it ends. */
	found = reach_under(tail->handle.root, tail->path);
	if (found >= 0) {
		cleanup_close(&tail->handle.fd);
		tail->handle.fd = found;
	}
	if (fstat(tail->handle.fd, &status) || !is_its_own(tail, &status))
		return;
	stamp = stamp_of(&status);
	tail->modified_by = stamp_boot_time(stamp.changed) + stamp_slack(stamp.changed);
	tail->too_large = stamp.size > FILE_SIZE_MAX;
	if (!tail->too_large)
		fd = proc_reopen(tail->handle.fd);
	if (fd >= 0)
		read_piece(tail, fd, stamp.size);
}

static void discard(struct errand *errand)
{
	tail_free((struct tail *)errand);
}

struct tail *tail_new(s32 pid)
{
	struct tail *tail = malloc(sizeof(*tail));

	if (tail)
		*tail = (struct tail){ { run, discard, ERRAND_PROCESS(pid) }, pid, NO_HANDLE };
	return tail;
}

void tail_free(struct tail *tail)
{
	if (!tail)
		return;
	handle_release(&tail->handle);
	free(tail->text);
	free(tail);
}

struct tail *tail_read(struct tail *tail)
{
	return errand_run(&tail->errand) ? tail : NULL;
}

void tail_advance(struct tail *tail, size_t size)
{
	if (size) {
		tail->offset += size;
		tail->seam_size = MIN(size, sizeof(tail->seam));
		memcpy(tail->seam, tail->text + size - tail->seam_size, tail->seam_size);
	}
	free(TAKE(tail->text));
	tail->size = 0;
}
