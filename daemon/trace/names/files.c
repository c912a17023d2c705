// SPDX-License-Identifier: MIT
/* Which file a mapping is of. */
#include <sys/param.h>
#include <sys/resource.h>

#include "consumer/base/clock.h"
#include "daemon/trace/names/file.h"

#define FILES_PER_BACKING 256
#define PIN_EVERY_NS (NS_PER_SECOND / 4)
#define RETRY_NS NS_PER_SECOND
/* A file takes up to four descriptors, and the daemon has several traces. */
#define DESCRIPTORS_PER_HELD 16
#define DELETED " (deleted)"

/* Up to the end of the path. */
struct backing_key {
	u64 device;
	u64 inode;
	u64 owner;
	char path[PATH_MAX];
};

struct files *files_new(int wake)
{
	struct files *files = calloc(1, sizeof(*files));
	struct rlimit limit = { 0 };

	if (!files)
		return NULL;
	pthread_mutex_init(&files->tending, NULL);
	pthread_mutex_init(&files->lock, NULL);
	files->wake = wake;
	files->due = CLOCK_NEVER;
	files->backings.value_size = sizeof(struct backing);
	files->files.value_size = sizeof(struct file);
	getrlimit(RLIMIT_NOFILE, &limit);
	files->held_max = MIN(limit.rlim_cur / DESCRIPTORS_PER_HELD + 1, FILES_HELD_MAX);
	return files;
}

void files_free(struct files *files)
{
	if (!files)
		return;
	map_release(&files->backings);
	map_release(&files->files);
	free(files->asked);
	free(files);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static enum backing_kind kind_of(const struct area *area)
{
	const char *path = area->path;

	if (!strcmp(path, VDSO_PATH))
		return BACKING_FILE;
	if (!strcmp(path, "[uprobes]"))
		return BACKING_TRAMPOLINE;
	if (starts_with(path, "/memfd:"))
		return BACKING_MEMORY_FILE;
	if (!*path || !strcmp(path, "//anon") || !strcmp(path, "[heap]") ||
	    starts_with(path, "[anon") || starts_with(path, "/dev/zero") ||
	    starts_with(path, "/anon_hugepage"))
		return BACKING_ANONYMOUS;
	return area->inode ? BACKING_FILE : BACKING_OTHER;
}

/* Returns its size. */
static size_t make_key(s32 pid, const struct area *area, struct backing_key *key)
{
	bool anonymous = kind_of(area) == BACKING_ANONYMOUS;
	const char *path = anonymous ? "[anonymous]" : area->path;
	size_t length = MIN(strlen(path), sizeof(key->path));

	if (length > strlen(DELETED) && !strcmp(path + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	key->device = anonymous ? 0 : area->device;
	key->inode = anonymous ? 0 : area->inode;
	/* Such a one is read from the process, which must not get to speak for another. */
	key->owner = !strcmp(path, VDSO_PATH) && !reach_is_own_vdso(area->start) ? pid : 0;
	memcpy(key->path, path, length);
	return offsetof(struct backing_key, path) + length;
}

struct backing *files_backing(struct files *files, s32 pid, const struct area *area)
{
	struct backing_key key;
	size_t size = make_key(pid, area, &key);
	struct backing *backing;

	pthread_mutex_lock(&files->lock);
	backing = map_value(map_add(&files->backings, &key, size));
	if (backing && !backing->users++) {
		backing->kind = kind_of(area);
		backing->area.device = key.device;
		backing->area.inode = key.inode;
		backing->area.path = map_entry_of(backing)->key +
				     offsetof(struct backing_key, path);
	}
	pthread_mutex_unlock(&files->lock);
	return backing;
}

void backing_get(struct backing *backing)
{
	backing->users++;
}

enum backing_kind backing_kind(const struct backing *backing)
{
	return backing->kind;
}

/* This one and all that are older. */
static void drop_files(struct files *files, struct file **link)
{
	for (struct file *file; (file = *link);) {
		*link = file->older;
		file_let_go(files, file);
		file_forget_functions(files, file);
		free(file->wanted);
		map_remove(&files->files, map_entry_of(file));
	}
}

void files_put(struct files *files, struct backing *backing)
{
	pthread_mutex_lock(&files->lock);
	if (!--backing->users) {
		drop_files(files, &backing->files);
		map_remove(&files->backings, map_entry_of(backing));
	}
	pthread_mutex_unlock(&files->lock);
}

static bool has_file(const struct backing *backing)
{
	return backing->kind == BACKING_FILE || backing->kind == BACKING_MEMORY_FILE;
}

bool files_should_pin(struct files *files, struct backing *backing, u64 now)
{
	bool due;

	pthread_mutex_lock(&files->lock);
	due = has_file(backing) && (!backing->pinned_at || now > backing->pinned_at + PIN_EVERY_NS);
	if (due)
		backing->pinned_at = now;
	pthread_mutex_unlock(&files->lock);
	return due;
}

static struct file *add_file(struct files *files, struct backing *backing,
			     const struct reached *reached)
{
	u64 number = ++files->last_number;
	struct file *file = map_value(map_add(&files->files, MAP_KEY(number)));
	struct file **link = &backing->files;

	if (!file)
		return NULL;
	*file = (struct file){
		.number = number,
		.backing = backing,
		.older = backing->files,
		.stamp = reached->stamp,
		.ambiguous = reached->ambiguous,
		.from = INT64_MAX,
		.handle = NO_HANDLE,
	};
	backing->files = file;
	for (int i = 0; *link && i < FILES_PER_BACKING; i++)
		link = &(*link)->older;
	drop_files(files, link);
	return file;
}

/* The oldest that fits: a file system that was mounted later can look as if it had been there. */
static struct file *find_by_time(const struct backing *backing, s64 made)
{
	struct file *found = NULL;

	for (struct file *at = backing->files; at; at = at->older)
		if (!at->ambiguous && !at->spoiled && at->from <= made && made <= at->until)
			found = at;
	return found;
}

static struct file *find_by_stamp(const struct backing *backing, const struct stamp *stamp)
{
	for (struct file *at = backing->files; at; at = at->older) {
		if (!at->spoiled && stamp_is_same(&at->stamp, stamp))
			return at;
		if (!at->ambiguous)
			break;
	}
	return NULL;
}

/* The earliest time from which on the file is known to have been as it is. */
static s64 unchanged_from(const struct reached *reached, s64 made)
{
	const struct stamp *stamp = &reached->stamp;
	s64 changed = stamp_boot_time(stamp->changed), modified = stamp_boot_time(stamp->modified);
	s64 future = clock_ns(CLOCK_BOOTTIME) + NS_PER_SECOND;
	s64 from = changed + stamp_slack(stamp->changed);

	/* Such a time is from before the clock was set, as on a device that has no battery. */
	if (!stamp->device || changed > future)
		return 0;
	/* Deleting or renaming a file counts as a change, but a mapping follows the inode. */
	if (reached->still_mapped && (MIN(modified, changed) <= made || modified > future))
		return MIN(from, made);
	return from;
}

/* Looks at the backing as it is now, and drops the lock meanwhile. */
static void look(struct files *files, struct backing *backing, const struct site *site, bool search)
{
	CLEANUP(visit_free) struct visit *visit = visit_new(site, &backing->area);
	s64 now = clock_ns(CLOCK_BOOTTIME);
	struct file *file = backing->files;

	if (!visit)
		return;
	if (!search)
		visit->reached = (struct reached){ handle_copy(file->handle), file->stamp };
	pthread_mutex_unlock(&files->lock);
	visit = visit_run(visit);
	pthread_mutex_lock(&files->lock);
	if (!visit || visit->result)
		return;
	file = find_by_stamp(backing, &visit->reached.stamp);
	if (!file)
		file = add_file(files, backing, &visit->reached);
	if (!file)
		return;
	file->from = MIN(file->from, unchanged_from(&visit->reached, site->made));
	file->until = MAX(file->until, now);
	file->site = *site;
	file_hold(files, file, &visit->reached);
}

/* Where the kernel's numbers are ambiguous, only a search from the site itself will do. */
static struct file *find_by_site(const struct backing *backing, const struct site *site)
{
	for (struct file *at = backing->files; at; at = at->older)
		if (!at->spoiled && at->site.pid == site->pid && at->site.made == site->made &&
		    at->from <= (s64)site->made)
			return at;
	return find_by_time(backing, site->made);
}

static struct file *identify(struct files *files, struct backing *backing, const struct site *site)
{
	u64 hash = map_mix(map_mix(KEY_OF(backing), site->pid), site->made);
	struct failure *failure = &files->failures[hash % ARRAY_SIZE(files->failures)];
	struct file *file = find_by_site(backing, site), *newest = backing->files;

	if (file || (failure->hash == hash && clock_ns(CLOCK_BOOTTIME) < failure->retry_at))
		return file;
	if (newest && newest->handle.fd >= 0 && !newest->ambiguous) {
		look(files, backing, site, false);
		file = find_by_site(backing, site);
	}
	if (!file) {
		look(files, backing, site, true);
		file = find_by_site(backing, site);
	}
	if (!file)
		*failure = (struct failure){ hash, clock_ns(CLOCK_BOOTTIME) + RETRY_NS };
	return file;
}

u64 files_resolve(struct files *files, struct backing *backing, const struct site *site, u64 known)
{
	struct file *file;
	u64 number = 0;

	if (!has_file(backing))
		return 0;
	pthread_mutex_lock(&files->lock);
	file = known ? file_find(files, known) : NULL;
	if (!file || file->spoiled)
		file = identify(files, backing, site);
	if (file) {
		file->site = *site;
		number = file->number;
	}
	pthread_mutex_unlock(&files->lock);
	return number;
}
