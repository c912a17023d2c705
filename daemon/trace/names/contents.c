// SPDX-License-Identifier: MIT
/* What is read from files, and how long they are held for that. */
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/clock.h"
#include "daemon/trace/names/file.h"

/* After its last use. Reading a file's symbols again is dear, but it may be keeping a mount busy. */
#define HOLD_NS (NS_PER_SECOND / 2)
#define HOLD_LASTING_NS (30 * NS_PER_SECOND)
#define BINARIES_MAX 24
#define WANTED_MAX (1U << 16)
#define FUNCTION_BYTES_MAX (12 << 20)
/* What the allocator and the table of ranges add to each. */
#define FUNCTION_OVERHEAD 64

static void tend_by(struct files *files, u64 time)
{
	if (time >= files->due)
		return;
	files->due = time;
	eventfd_write(files->wake, 1);
}

void file_let_go(struct files *files, struct file *file)
{
	for (size_t i = 0; i < files->held_count; i++)
		if (files->held[i] == file)
			files->held[i] = files->held[--files->held_count];
	binary_close(TAKE(file->binary));
	handle_release(&file->handle);
}

/* Lets go of the one that has rested longest, if there are that many. */
static void make_room(struct files *files, bool binaries, size_t most)
{
	struct file *oldest = NULL;
	size_t count = 0;

	for (size_t i = 0; i < files->held_count; i++) {
		struct file *file = files->held[i];

		if (binaries && !file->binary)
			continue;
		count++;
		if (!oldest || file->used_at < oldest->used_at)
			oldest = file;
	}
	if (oldest && count >= most)
		file_let_go(files, oldest);
}

void file_hold(struct files *files, struct file *file, struct reached *reached)
{
	if (file->handle.fd < 0) {
		make_room(files, false, files->held_max);
		files->held[files->held_count++] = file;
		file->handle = reached->handle;
		file->lasting = reached->lasting;
		reached->handle = NO_HANDLE;
	}
	file->used_at = clock_ns(CLOCK_BOOTTIME);
	file->held_until = file->used_at + (file->lasting ? HOLD_LASTING_NS : HOLD_NS);
	tend_by(files, file->held_until);
}

void file_forget_functions(struct files *files, struct file *file)
{
	ranges_release(&file->functions, free);
	file->functions = (struct ranges){ 0 };
	files->function_bytes -= file->function_bytes;
	file->function_bytes = 0;
}

static struct visit *plan_visit(const struct file *file)
{
	struct visit *visit = visit_new(&file->site, &file->backing->area);

	if (!visit)
		return NULL;
	visit->reached = (struct reached){ handle_copy(file->handle), file->stamp };
	visit->expected = file->stamp;
	strcpy(visit->build_id, file->build_id);
	return visit;
}

/* Drops the lock meanwhile. Returns the file if it is still there and was as expected. */
static struct file *pay_visit(struct files *files, struct file *file, struct visit **visit)
{
	u64 number = file->number;

	pthread_mutex_unlock(&files->lock);
	*visit = visit_run(*visit);
	pthread_mutex_lock(&files->lock);
	file = file_find(files, number);
	if (!file || !*visit)
		return NULL;
	if ((*visit)->result == -ESTALE) {
		file->spoiled = !file->was_read;
		file_let_go(files, file);
	}
	return (*visit)->result ? NULL : file;
}

int files_read(struct files *files, u64 number, const struct file_reader *reader, void **result)
{
	CLEANUP(visit_free) struct visit *visit = NULL;
	struct file *file;
	int ret = -ESTALE;

	pthread_mutex_lock(&files->lock);
	file = file_find(files, number);
	visit = file ? plan_visit(file) : NULL;
	if (visit) {
		visit->reader = reader;
		file = pay_visit(files, file, &visit);
		ret = visit ? visit->result : -ETIMEDOUT;
	}
	if (!ret)
		*result = TAKE(visit->made);
	if (!ret && file)
		file_hold(files, file, &visit->reached);
	pthread_mutex_unlock(&files->lock);
	return ret;
}

static int add_wanted(struct files *files, struct file *file, u64 offset)
{
	if (file->wanted_count == WANTED_MAX ||
	    array_grow(&file->wanted, file->wanted_count, sizeof(offset)))
		return -ENOMEM;
	if (!file->wanted_count) {
		if (array_grow(&files->asked, files->asked_count, sizeof(file->number)))
			return -ENOMEM;
		files->asked[files->asked_count++] = file->number;
	}
	file->wanted[file->wanted_count++] = offset;
	return 0;
}

void files_want(struct files *files, u64 number, u64 offset)
{
	struct file *file;

	pthread_mutex_lock(&files->lock);
	file = file_find(files, number);
	if (file && !ranges_find(&file->functions, offset) && !add_wanted(files, file, offset))
		tend_by(files, 0);
	pthread_mutex_unlock(&files->lock);
}

void files_want_often(struct files *files, u64 number, u64 offset)
{
	u64 hash = map_mix(number << 40, offset);
	u64 *seen = &files->seen[hash % ARRAY_SIZE(files->seen)];

	if (likely(*seen == hash))
		return;
	*seen = hash;
	files_want(files, number, offset);
}

static void keep_functions(struct files *files, struct file *file, struct visit *visit)
{
	for (size_t i = 0; i < visit->function_count; i++) {
		struct function *function = visit->functions[i];
		size_t bytes = strlen(function->name) + FUNCTION_OVERHEAD;

		if (ranges_add(&file->functions,
			       &(struct range){ function->offset, function->size, function }))
			continue;
		visit->functions[i] = NULL;
		file->function_bytes += bytes;
		files->function_bytes += bytes;
	}
}

static void read_wanted(struct files *files, struct file *file)
{
	CLEANUP(visit_free) struct visit *visit = plan_visit(file);
	CLEANUP(free) u64 *offsets = TAKE(file->wanted);
	size_t count = file->wanted_count;

	file->wanted_count = 0;
	if (!visit)
		return;
	visit->offsets = TAKE(offsets);
	visit->offset_count = count;
	visit->binary = TAKE(file->binary);
	file = pay_visit(files, file, &visit);
	if (!file)
		return;
	file->was_read = true;
	strcpy(file->build_id, visit->build_id);
	keep_functions(files, file, visit);
	make_room(files, true, BINARIES_MAX);
	file->binary = TAKE(visit->binary);
	file_hold(files, file, &visit->reached);
}

/* What is forgotten is read again when its stacks are stored, if the file can still be reached. */
static void trim_functions(struct files *files)
{
	while (files->function_bytes > FUNCTION_BYTES_MAX) {
		struct file *file, *oldest = NULL;

		map_for_each(file, &files->files)
			if (file->function_bytes && (!oldest || file->used_at < oldest->used_at))
				oldest = file;
		if (!oldest)
			return;
		file_forget_functions(files, oldest);
	}
}

/* Returns when the next is due. */
static u64 let_idle_go(struct files *files)
{
	u64 now = clock_ns(CLOCK_BOOTTIME), due = CLOCK_NEVER;

	for (size_t i = files->held_count; i--;) {
		struct file *file = files->held[i];

		if (file->held_until <= now && !file->wanted_count)
			file_let_go(files, file);
		else
			due = MIN(due, file->held_until);
	}
	return due;
}

u64 files_tend(struct files *files)
{
	CLEANUP(free) u64 *asked = NULL;
	size_t count;
	u64 due;

	pthread_mutex_lock(&files->tending);
	pthread_mutex_lock(&files->lock);
	asked = TAKE(files->asked);
	count = files->asked_count;
	files->asked_count = 0;
	if (count)
		trim_functions(files);
	for (size_t i = 0; i < count; i++) {
		struct file *file = file_find(files, asked[i]);

		if (file)
			read_wanted(files, file);
	}
	due = let_idle_go(files);
	if (files->asked_count)
		due = 0;
	files->due = due;
	pthread_mutex_unlock(&files->lock);
	pthread_mutex_unlock(&files->tending);
	return due;
}

const struct symbol_object *files_describe(struct files *files, const struct backing *backing,
					   u64 number, u64 offset, struct symbols *symbols)
{
	struct symbol_object object = { backing->area.path, .inode = backing->area.inode };
	const struct function *function = NULL;
	const struct symbol_object *added;
	const struct file *file;

	pthread_mutex_lock(&files->lock);
	file = file_find(files, number);
	if (file) {
		const struct stamp *stamp = &file->stamp;

		object.version = map_mix(map_mix(stamp->device, stamp->inode), stamp->changed) | 1;
		object.build_id = file->build_id;
		function = ranges_find(&file->functions, offset);
	}
	added = symbols_add_object(symbols, &object);
	if (added && function &&
	    symbols_add(symbols, &(struct symbol){ added, function->offset, function->size,
						   *function->name ? function->name : NULL }))
		added = NULL;
	pthread_mutex_unlock(&files->lock);
	return added;
}
