// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/log/attach.h"
#include "common/log/path.h"
#include "common/log/repair.h"
#include "common/log/thread.h"

/* A holder that takes longer has been stopped, and must not stop the others. */
#define LOCK_PATIENCE_NS 3000000000ULL

static int lock_log(struct log_shared *shared, struct log_lock *lock)
{
	u64 deadline = log_clock_now() + LOCK_PATIENCE_NS;

	while (!log_lock_try(lock, &shared->lock, NULL)) {
		if (log_clock_now() > deadline)
			return -ETIMEDOUT;
		log_lock_wait(&shared->lock);
	}
	return 0;
}

/* This process's threads learn of it with their next message, and others at their next check. */
static void announce(void)
{
	log_add(log_family->changes, 1);
	log_self_next_generation();
}

/* What one part's header can no longer tell, the other's does. */
static void move_counts(struct log_part *to, struct log_part *from)
{
	log_add(to->removed, __atomic_exchange_n(&from->removed, 0, __ATOMIC_SEQ_CST));
	log_add(to->lost, __atomic_exchange_n(&from->lost, 0, __ATOMIC_SEQ_CST));
}

static bool is_at(const struct log_part *part, const char *path)
{
	struct stat status;

	return !stat(path, &status) && log_identity_is(&part->identity, &status);
}

static int start_next_part(struct log_shared *shared, enum log_if_taken if_taken)
{
	struct log_part *last = log_part_numbered(shared, shared->newest);
	struct log_part *next = log_part_numbered(shared, shared->newest + 1);
	int error, fd = log_path_create(strcpy(shared->scratch, shared->path), if_taken);

	if (fd < 0)
		return fd;
	log_file_prefer_in_place(fd);
	log_part_shut(next);
	error = log_part_start(shared, shared->newest + 1, fd, shared->scratch);
	log_part_unshut(next);
	close(fd);
	if (error)
		return error;
	log_add(shared->newest, 1);
	if (last->deleted)
		move_counts(next, last);
	announce();
	return 0;
}

static void note_deletion(struct log_store *store, struct log_part *part)
{
	struct log_part *newest = log_part_numbered(store->shared, store->shared->newest);

	log_part_shut(part);
	/* A file that the log has left is the user's to delete, unless this process could not leave. */
	if (part == newest || log_get(store->refused)) {
		if (log_part_count_removed(store->shared, part))
			log_store_note_error(store, -ESTALE);
		if (part != newest)
			move_counts(newest, part);
	}
	log_set(part->deleted, true);
	log_part_unshut(part);
	announce();
}

static bool has_header(const struct log_part *part, int fd)
{
	u8 found[sizeof(part->description)];

	return pread(fd, found, sizeof(found), 0) == sizeof(found) &&
	       !memcmp(found, part->description, sizeof(found));
}

static bool has_any_block(const struct log_part *part, int fd)
{
	if (part->witness)
		return log_file_has_block(part, fd, part->witness);
	for (u32 slot = 0; slot < log_seats_used(); slot++)
		if (part->slots[slot].id == part->id)
			return log_file_has_block(part, fd, part->slots[slot].offset);
	return false;
}

/*
 * The file's size tells nothing: a write that was under way makes a truncated file long again. What
 * tells truncation from a hole at the start is whether a block from before is left.
 */
static int restore_header(struct log_store *store, int fd)
{
	struct log_part *part = store->part;
	int error = 0;

	log_part_shut(part);
	if (!has_any_block(part, fd)) {
		log_part_count_removed(store->shared, part);
		log_part_restart(store->shared, part);
		if (ftruncate(fd, 0))
			error = -errno;
	}
	if (!error)
		error = log_part_write_header(part, fd);
	announce();
	return error;
}

/* In a chroot the path means something else, and its folder is another. */
static bool has_vanished(struct log_shared *shared, const struct log_part *part)
{
	struct log_identity folder;

	return !is_at(part, part->path) && !log_path_identify_folder(shared->path, &folder) &&
	       !memcmp(&folder, &shared->folder, sizeof(folder));
}

static int repair(struct log_store *store, bool replace)
{
	struct log_shared *shared = store->shared;
	struct log_part *newest = log_part_numbered(shared, shared->newest);
	struct stat status;
	int error = 0;

	if (!log_store_is_gone(store)) {
		int fd = log_file_descriptor(store, &status);

		if (fd == -ESTALE)
			note_deletion(store, store->part);
		else if (fd < 0)
			error = fd;
		else if (!has_header(store->part, fd))
			error = restore_header(store, fd);
	}
	/* The last holder of the lock may have died with it shut. */
	log_part_unshut(store->part);
	if (!replace || !log_store_is_gone(store))
		return error;
	/* The newest file may have been deleted too, before this process could open it. */
	if (!newest->deleted && has_vanished(shared, newest))
		note_deletion(store, newest);
	return newest->deleted ? start_next_part(shared, LOG_STEP_ASIDE) : 0;
}

int log_repair(struct log_store *store, bool replace)
{
	struct log_lock lock;
	int error = lock_log(store->shared, &lock);

	if (error)
		return error;
	error = repair(store, replace);
	log_lock_release(&lock);
	return error ?: -EAGAIN;
}

/* NULL if it has none that can be found. */
static const char *present_name(struct log_store *store, const struct log_part *part)
{
	struct log_shared *shared = store->shared;
	struct stat status;
	int fd;

	if (is_at(part, part->path))
		return part->path;
	fd = log_file_descriptor(store, &status);
	if (fd < 0)
		return NULL;
	log_path_of_descriptor(fd, shared->scratch);
	return is_at(part, shared->scratch) ? shared->scratch : NULL;
}

static int rotate(struct log_store *store, const char *old_path)
{
	struct log_shared *shared = store->shared;
	const struct log_part *newest = log_part_numbered(shared, shared->newest);

	if (old_path) {
		const char *name = present_name(store, newest);
		int error = name ? log_path_rename(name, old_path) : -ENOENT;

		if (error)
			return error;
	}
	if (!newest->deleted && is_at(newest, shared->path))
		return 0;
	return start_next_part(shared, LOG_MOVE_ASIDE);
}

int log_rotate(struct log_store *store, const char *old_path)
{
	LOG_SECTION(section);
	struct log_lock lock;
	int error;

	if (!store->shared->path[0])
		return -ENOTSUP;
	error = lock_log(store->shared, &lock);
	if (error)
		return error;
	/* If this fails, a new file may still do. */
	repair(store, false);
	error = rotate(store, old_path);
	log_lock_release(&lock);
	return error;
}
