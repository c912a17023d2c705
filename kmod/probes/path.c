// SPDX-License-Identifier: GPL-2.0-only
/*
 * Path arguments. A probe cannot take a page fault, so a path that is not in memory yet is read
 * when its call ends, by when the kernel has brought it in.
 */
#include <linux/binfmts.h>
#include <linux/hash.h>
#include <linux/uaccess.h>
#include <asm/word-at-a-time.h>

#include "kmod/probes/path.h"

/* How many entries, from the one that a task hashes to, it may use. */
#define REACH 16

#define SHORT_PATH 256

/*
 * A path that ends early, in whole words that can be read. strncpy_from_user() spends more on
 * checking its destination than this does in all. Returns 0 for any other path.
 */
static __always_inline u32 read_short(char *path, const char __user *from)
{
	const struct word_at_a_time constants = WORD_AT_A_TIME_CONSTANTS;

	if (!IS_ENABLED(CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS) ||
	    !user_read_access_begin(from, SHORT_PATH))
		return 0;
	for (u32 at = 0; at < SHORT_PATH; at += sizeof(long)) {
		unsigned long word, zeros;

		unsafe_get_user(word, (const unsigned long __user *)(from + at), other);
		__builtin_memcpy(path + at, &word, sizeof(word));
		if (has_zero(word, &zeros, &constants)) {
			user_read_access_end();
			zeros = create_zero_mask(prep_zero_mask(word, zeros, &constants));
			return at + find_zero(zeros) + 1;
		}
	}
other:
	user_read_access_end();
	return 0;
}

static noinline u32 read_any(char *path, const char __user *from)
{
	long length = strncpy_from_user(path, from, RUBATO_PATH_MAX - 1);

	if (length < 0)
		return 0;
	path[length] = '\0';
	return length + 1;
}

u32 rubato_path_read(char *path, unsigned long address)
{
	const char __user *from = (const char __user *)address;
	u32 size;

	pagefault_disable();
	size = read_short(path, from) ?: read_any(path, from);
	pagefault_enable();
	return size;
}

static struct rubato_late_path *entry(struct rubato_late_paths *paths, unsigned int i)
{
	return &paths->table[(hash_ptr(current, RUBATO_LATE_PATH_BITS) + i) % RUBATO_LATE_PATHS];
}

u32 rubato_path_defer(struct rubato_late_paths *paths, unsigned long address)
{
	for (unsigned int i = 0; i < REACH; i++) {
		struct rubato_late_path *late = entry(paths, i);

		if (READ_ONCE(late->task) || cmpxchg(&late->task, NULL, current))
			continue;
		atomic_inc(&paths->waiting);
		late->address = address;
		do
			late->ticket = atomic_inc_return(&paths->last_ticket);
		while (!late->ticket);
		return late->ticket;
	}
	return 0;
}

/* After an exec the caller's memory is gone, and this is the only copy. */
static const char *exec_path(const struct linux_binprm *exec)
{
	const char *relative;

	if (!exec->fdpath)
		return exec->filename;
	/* For execveat() the kernel has put "/dev/fd/N/" in front. */
	relative = strchr(exec->fdpath + strlen("/dev/fd/"), '/');
	return relative ? relative + 1 : "";
}

static void write_late(const struct rubato_late_path *late, struct rubato_cpu_ring *ring,
		       char *scratch, const struct linux_binprm *exec)
{
	struct rubato_late_path_record head = { late->ticket };
	struct rubato_record record = { RUBATO_ID_LATE_PATH, sizeof(head), &head, scratch };

	if (exec)
		record.text = exec_path(exec);
	else if (!rubato_path_read(scratch, late->address))
		return;
	record.text_length = strnlen(record.text, RUBATO_PATH_MAX - 1);
	rubato_records_write(ring, &record, 1, NULL, false);
}

void rubato_paths_deliver(struct rubato_late_paths *paths, struct rubato_cpu_ring *ring,
			  char *scratch, const struct linux_binprm *exec)
{
	for (unsigned int i = 0; i < REACH && atomic_read(&paths->waiting); i++) {
		struct rubato_late_path *late = entry(paths, i);

		if (READ_ONCE(late->task) != current)
			continue;
		if (ring)
			write_late(late, ring, scratch, exec);
		atomic_dec(&paths->waiting);
		/* We are done with the entry. Pairs with the cmpxchg() in rubato_path_defer(). */
		smp_store_release(&late->task, NULL);
	}
}
