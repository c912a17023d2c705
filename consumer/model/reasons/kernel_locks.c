// SPDX-License-Identifier: MIT
/* Waits for the kernel's locks. Events tell a lock's kind, and only a stack tells which it is. */
#include "consumer/model/files/files.h"
#include "consumer/model/reasons/reasons.h"

/* In contention_begin's flags. */
#define LOCK_SPIN 0x01
#define LOCK_READ_OR_WRITE 0x06
#define LOCK_RT 0x08
#define LOCK_PERCPU 0x10
#define LOCK_MUTEX 0x20

#define MMAP_ADVICE                                                                            \
	"The threads of a process share mmap_lock. Map, unmap and populate memory in smaller " \
	"pieces, or keep mappings and use them again."
#define INODE_ADVICE \
	"Writes to one file take turns. Write in smaller pieces, or give each writer its own file."

struct contention {
	s64 lock_addr;
	s64 flags;
};

static const struct event_field begin_fields[] = {
	NUMBER_FIELD(contention, lock_addr),
	NUMBER_FIELD(contention, flags),
	{ 0 },
};
static const struct event_field end_fields[] = { NUMBER_FIELD(contention, lock_addr), { 0 } };

static void on_begin(void *self, const struct event *event, const void *fields)
{
	const struct contention *contention = fields;
	struct clues *clues;

	if (contention->flags & LOCK_SPIN || !event->actor)
		return;
	clues = clues_of(self, event->actor);
	/* A real-time kernel's rwsem is built on an rtmutex, which tells less. */
	if (contention->flags == LOCK_RT && clues->contended &&
	    clues->contended_since >= event->actor->known_since)
		return;
	clues->contended = contention->lock_addr;
	clues->contended_since = event->time;
	clues->contention_flags = contention->flags;
}

static void on_end(void *self, const struct event *event, const void *fields)
{
	const struct contention *contention = fields;
	struct clues *clues = event->actor ? clues_of(self, event->actor) : NULL;

	if (clues && clues->contended == (u64)contention->lock_addr)
		clues->contended = 0;
}

void kernel_locks_bind(struct reasons *reasons)
{
	if (model_has(reasons->model, "lock:contention_begin", begin_fields) &&
	    model_on(reasons->model, "lock:contention_end", end_fields, on_end, reasons))
		model_on(reasons->model, "lock:contention_begin", begin_fields, on_begin, reasons);
}

static struct note note_by_flags(u32 flags)
{
#define KIND(name) ((struct note){ name, "for " name })
	if (flags & LOCK_PERCPU)
		return KIND("a per-CPU rwsem");
	if (flags & LOCK_READ_OR_WRITE)
		return KIND("a kernel rwsem");
	if (flags & LOCK_MUTEX)
		return KIND("a kernel mutex");
	if (flags & LOCK_RT)
		return KIND("an rtmutex");
	return KIND("a kernel semaphore");
#undef KIND
}

static struct note note_by_taker(struct reasons *reasons, const struct wait *wait,
				 const struct kernel_function *taker)
{
	struct note note = { taker->words, reasons_text(reasons, "for %s", taker->words) };
	const char *path = NULL;

	if (taker->sign == SIGN_MMAP_TAKER)
		note.advice = MMAP_ADVICE;
	if (taker->sign != SIGN_INODE_TAKER)
		return note;
	if (wait->file)
		path = file_known_name(reasons->model, wait->file);
	if (path)
		note.subject = reasons_text(reasons, "the inode lock of %s", path);
	if (wait->call && strstr(wait->call, "write"))
		note.advice = INODE_ADVICE;
	return note;
}

/* Its waker may have finished a request just before it let go of the lock. */
static bool give_lock(struct wait *wait, struct note note)
{
	if (wait->kind == WAIT_DISK)
		wait->kind = wait->uninterruptible ? WAIT_BLOCKED : WAIT_SLEEP;
	return give_intent(wait, INTENT_LOCK, note);
}

bool kernel_lock_note(struct reasons *reasons, struct wait *wait)
{
	struct clues *clues = clues_of(reasons, wait->actor);
	const struct known_lock *known;

	if (likely(!clues->contended))
		return false;
	/* Its end was not seen. */
	if (clues->contended_since < wait->actor->call.when.end ||
	    crosses_gap(reasons->model, clues->contended_since, wait->when.end)) {
		clues->contended = 0;
		return false;
	}
	/* XFS holds a semaphore over the reading of a buffer. */
	if (!clues->contention_flags && wait->kind == WAIT_DISK)
		return false;
	clues->lock = clues->contended;
	known = known_lock_at(reasons, 0, clues->lock);
	if (known->address == clues->lock && !known->pid)
		return give_lock(wait, note_by_taker(reasons, wait, known->kind));
	return give_lock(wait, note_by_flags(clues->contention_flags));
}

/* Only a disk's events can show that it was not a read that kept the page locked. */
static bool is_held_for_io(const struct model *model, const struct wait *wait,
			   const struct signs *signs)
{
	return wait->kind == WAIT_DISK || !model->has.requests || !wait->waker.task.serial ||
	       shows(signs, SIGN_PAGE_READ) || shows(signs, SIGN_SWAP_IN);
}

static bool names_its_lock(const struct signs *signs)
{
	enum sign taker = signs->site->sign;
	const char *kind = signs->lock->words;

	if (taker == SIGN_MMAP_TAKER || taker == SIGN_INODE_TAKER)
		return !strcmp(kind, "a kernel rwsem");
	return taker == SIGN_TAKER && name_matches(kind, "*kernel?rwsem *kernel?mutex");
}

static const char *name_of(struct reasons *reasons, const struct signs *signs)
{
	if (names_its_lock(signs))
		return signs->site->words;
	if (!signs->site->name || signs->lock->sign == SIGN_OWN_LOCK)
		return signs->lock->words;
	return reasons_text(reasons, "%s in %s", signs->lock->words, signs->site->name);
}

/* These two kinds have memory that no other kind of lock will take over. */
static void remember(struct reasons *reasons, const struct wait *wait,
		     const struct kernel_function *taker)
{
	u64 address = clues_of(reasons, wait->actor)->lock;

	if (address && (taker->sign == SIGN_MMAP_TAKER || taker->sign == SIGN_INODE_TAKER))
		*known_lock_at(reasons, 0, address) = (struct known_lock){ address, 0, taker };
}

bool kernel_lock_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	const char *name;

	if (!signs->lock)
		return false;
	if (signs->lock->sign == SIGN_IO_LOCK && is_held_for_io(reasons->model, wait, signs))
		return false;
	if (names_its_lock(signs)) {
		remember(reasons, wait, signs->site);
		return give_lock(wait, note_by_taker(reasons, wait, signs->site));
	}
	name = name_of(reasons, signs);
	return give_lock(wait, (struct note){ name, reasons_text(reasons, "for %s", name) });
}

const char *model_lock_of_sample(struct model *model, const struct rubato_item *sample)
{
	struct signs signs;

	if (!model->reasons || !signs_read(model->reasons, sample, &signs))
		return NULL;
	return signs.lock && shows(&signs, SIGN_SPIN) ? name_of(model->reasons, &signs) : NULL;
}
