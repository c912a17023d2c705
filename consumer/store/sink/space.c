// SPDX-License-Identifier: MIT
#include "consumer/store/sink/space.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/clock.h"
#include "consumer/base/text/value.h"
#include "consumer/store/sink/folder.h"

#define RESERVE_MAX (1ULL << 30)
#define RESERVE_INODES_MAX 4096
#define RESERVE_PART 10 /* of the file system, by default; a share is as large */
#define SET_ASIDE_PART 4 /* of the file system, at most */
#define SNAPSHOT_PART 8 /* of the reserve: even a snapshot leaves it */
#define CREDIT_PART 64 /* of the room, so that as many traces cannot overdraw it together */
#define CREDIT_NS NS_PER_SECOND /* others write to the disk too */
#define SHARE_DEPTH 4 /* trace, chunk, side folder, file */

static _Atomic u64 set_aside;

void space_set_aside(s64 bytes)
{
	set_aside += bytes;
}

void space_release(struct space *space)
{
	cleanup_close(&space->fd);
}

void space_follow(struct space *space, int fd)
{
	struct stat status;
	bool stores = !fstat(fd, &status) && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));

	pthread_mutex_lock(&space->lock);
	cleanup_close(&space->fd);
	space->fd = stores ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	space->credit.left = 0;
	pthread_mutex_unlock(&space->lock);
}

static u64 size_of(const struct statvfs *disk)
{
	return (u64)disk->f_blocks * disk->f_frsize;
}

static u64 choose_reserve(const struct space *space, enum space_use use, u64 size)
{
	u64 reserve = MIN(size / RESERVE_PART, RESERVE_MAX);
	u64 aside = MIN(set_aside, size / SET_ASIDE_PART);

	if (space->rules.share)
		return 2 * reserve + aside;
	if (use == SPACE_COPY || space->rules.reserve == SPACE_NO_RESERVE)
		return 0;
	if (use == SPACE_RECORDING)
		reserve += aside;
	if (space->keep_free)
		reserve = MIN(reserve, space->keep_free / 2);
	if (space->rules.reserve)
		reserve = space->rules.reserve;
	return use == SPACE_SNAPSHOT ? reserve / SNAPSHOT_PART : reserve;
}

static int refuse_for_reserve(const struct space *space, const char *reserve, struct error *error)
{
	error_errno(error, -ENOSPC, "cannot write to %s and leave the reserve of %s free",
		    space->path, reserve);
	error_describe_remedy(error, "free some space there, or bound the trace with --keep-size%s",
			      space->rules.share ? "" : "; --reserve sets the reserve");
	return -ENOSPC;
}

/* Some file systems, such as ramfs, have no size. */
static bool measure_disk(const struct space *space, struct statvfs *disk)
{
	return space->fd >= 0 && !fstatvfs(space->fd, disk) && disk->f_blocks;
}

static void renew(struct space_credit *credit, u64 left)
{
	credit->left = left;
	credit->until = clock_ns(CLOCK_MONOTONIC_COARSE) + CREDIT_NS;
}

static int check_reserve(struct space *space, enum space_use use, u64 bytes, struct error *error)
{
	struct statvfs disk;
	u64 reserve, needed, free;

	if (!measure_disk(space, &disk))
		return 0;
	reserve = choose_reserve(space, use, size_of(&disk));
	needed = reserve + space->credit.in_flight + bytes;
	free = (u64)disk.f_bavail * disk.f_frsize;
	space->credit.left = 0;
	/* With no reserve, the file system itself says when it is full. */
	if (reserve && free < needed)
		return refuse_for_reserve(space, value_size(reserve).text, error);
	renew(&space->credit, bytes + (MAX(free, needed) - needed) / CREDIT_PART);
	return 0;
}

/* Small chunks can use up the inodes long before the bytes. */
static int check_inodes(const struct space *space, enum space_use use, struct error *error)
{
	struct statvfs disk;

	if (!measure_disk(space, &disk) || !choose_reserve(space, use, size_of(&disk)) ||
	    (use == SPACE_SNAPSHOT && !space->rules.share))
		return 0;
	if (disk.f_favail >= MIN(disk.f_files / RESERVE_PART, RESERVE_INODES_MAX))
		return 0;
	return refuse_for_reserve(space, "inodes", error);
}

struct usage {
	u64 bytes;
	int depth;
};

/* The folders are their user's, who may change them meanwhile: no link is followed. */
static int add_usage(int parent, const char *name, void *context)
{
	CLEANUP(close) int folder = -1;
	struct usage *usage = context;
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	usage->bytes += (u64)status.st_blocks * DEV_BSIZE;
	if (!S_ISDIR(status.st_mode) || usage->depth == SHARE_DEPTH)
		return 0;
	folder = folder_open(parent, name);
	if (folder < 0)
		return 0;
	usage->depth++;
	folder_each(folder, add_usage, usage);
	usage->depth--;
	return 0;
}

static int check_share(const struct space *space, u64 bytes, struct error *error)
{
	struct space_share *share = space->rules.share;
	struct usage usage = { 0 };
	u64 limit = share->limit, needed;
	struct statvfs disk;

	if (!limit && !measure_disk(space, &disk))
		return 0;
	if (!limit)
		limit = size_of(&disk) / RESERVE_PART;
	add_usage(AT_FDCWD, share->folder, &usage);
	needed = usage.bytes + share->credit.in_flight + bytes;
	/* The other half is for what is not asked for: side files, and the rest of a block. */
	renew(&share->credit, needed <= limit ? bytes + (limit - needed) / 2 : 0);
	if (needed <= limit)
		return 0;
	error_set(error, -EDQUOT, "%s holds %s, and %s more would exceed its user's share of %s",
		  share->folder, value_size(usage.bytes).text, value_size(bytes).text,
		  value_size(limit).text);
	error_describe_remedy(error, "remove old traces there, or bound them with --keep-size; "
				     "root sets the share with rubatod --member-disk");
	return -EDQUOT;
}

static void lock(struct space *space)
{
	pthread_mutex_lock(&space->lock);
	if (space->rules.share)
		pthread_mutex_lock(&space->rules.share->lock);
}

static void unlock(struct space *space)
{
	if (space->rules.share)
		pthread_mutex_unlock(&space->rules.share->lock);
	pthread_mutex_unlock(&space->lock);
}

int space_check(struct space *space, enum space_use use, u64 bytes, struct error *error)
{
	int ret;

	lock(space);
	ret = check_reserve(space, use, bytes, error);
	if (!ret)
		ret = check_inodes(space, use, error);
	if (!ret && space->rules.share)
		ret = check_share(space, bytes, error);
	unlock(space);
	return ret;
}

static bool covers(const struct space_credit *credit, u64 bytes)
{
	return credit->left >= bytes && clock_ns(CLOCK_MONOTONIC_COARSE) < credit->until;
}

static void spend(struct space_credit *credit, u64 bytes)
{
	credit->left -= MIN(credit->left, bytes);
	credit->in_flight += bytes;
}

static int begin_write(struct sink_room *room, u64 bytes, struct error *error)
{
	struct space *space = (struct space *)room;
	struct space_share *share = space->rules.share;
	int ret = 0;

	lock(space);
	if (!covers(&space->credit, bytes))
		ret = check_reserve(space, space->rules.use, bytes, error);
	if (!ret && share && !covers(&share->credit, bytes))
		ret = check_share(space, bytes, error);
	if (!ret)
		spend(&space->credit, bytes);
	if (!ret && share)
		spend(&share->credit, bytes);
	unlock(space);
	return ret;
}

static void end_write(struct sink_room *room, u64 bytes)
{
	struct space *space = (struct space *)room;

	lock(space);
	space->credit.in_flight -= bytes;
	if (space->rules.share)
		space->rules.share->credit.in_flight -= bytes;
	unlock(space);
}

void space_init(struct space *space, const struct space_rules *rules, u64 keep_free,
		const char *path)
{
	*space = (struct space){ { begin_write, end_write }, *rules, keep_free, path, .fd = -1 };
	pthread_mutex_init(&space->lock, NULL);
}
