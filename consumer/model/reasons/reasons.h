/* SPDX-License-Identifier: MIT */
/*
 * What the files of this folder share; docs/causes.md has the rules. Each file has a `note`, which
 * judges a sleep by the events around it as it ends, and an `explain`, which judges it again by its
 * stack. Both return whether they have found what it was for.
 */
#ifndef RUBATO_REASONS_REASONS_H
#define RUBATO_REASONS_REASONS_H

#include "consumer/model/kept_stack.h"
#include "consumer/model/parts.h"

#define KNOWN_LOCKS 1024
#define KNOWN_FREEZES 64

/* What it means that a function is on a kernel stack. */
enum sign {
	SIGN_NONE,
	SIGN_SCHEDULER, /* only a way to sleep */
	SIGN_INTERRUPT, /* the frames beyond it are another's */
	SIGN_KTHREAD,
	SIGN_LOCKING, /* on the way into a lock, whatever its kind */
	SIGN_SPIN,
	SIGN_LOCK,
	SIGN_OWN_LOCK, /* its words need no caller */
	SIGN_IO_LOCK, /* a lock that is also held while a disk reads */
	SIGN_PAGE_READ,
	SIGN_MMAP_TAKER, /* these three name the lock that the function takes itself */
	SIGN_INODE_TAKER,
	SIGN_TAKER,
	SIGN_FUTEX,
	SIGN_NAP,
	SIGN_MSLEEP,
	SIGN_CHILD,
	SIGN_FORK,
	SIGN_STOP,
	SIGN_TRACED,
	SIGN_SIGNAL,
	SIGN_FROZEN,
	SIGN_FAULT,
	SIGN_SWAP_IN,
	SIGN_SWAP_OUT,
	SIGN_RECLAIM,
	SIGN_MEMORY_HIGH,
	SIGN_MEMORY_MAX,
	SIGN_CGROUP_RECLAIM,
	SIGN_ASKED_RECLAIM,
	SIGN_MACHINE_OOM,
	SIGN_DIRTY,
	SIGN_IO_LIMIT,
	SIGN_IO_RELEASE, /* a work function, like the next */
	SIGN_IO_END,
	SIGN_GPU,
	SIGN_DISPLAY,
	SIGN_SERVER, /* of a file system */
	SIGN_OTHER, /* it has only words */
	SIGNS
};

struct kernel_function {
	const char *name; /* without a compiler's suffix; NULL if it is not known */
	const char *words; /* or NULL */
	enum sign sign;
};

/* A whole kernel stack. */
struct signs {
	u64 seen; /* a bit for each sign */
	const char *words[SIGNS]; /* of the innermost function with each that was seen */
	const struct kernel_function *site; /* the innermost outside the scheduler and the locks */
	const struct kernel_function *above; /* its caller. Neither is NULL */
	const struct kernel_function *lock; /* the innermost lock within `site`, or NULL */
};

static inline bool shows(const struct signs *signs, enum sign sign)
{
	return signs->seen >> sign & 1;
}

/* A task that did something to others. */
struct deed {
	struct who author;
	u64 time; /* or 0 */
};

/* Both are from model_text(). With no timeline it is a display's, and not a GPU's. */
struct fence {
	const char *driver;
	const char *timeline;
};

/* What a task's events have told so far. */
struct clues {
	const struct kernel_function *work; /* that a kworker is running, or NULL */
	u64 contended; /* the address of the kernel lock that it is after, or 0 */
	u64 contended_since;
	u32 contention_flags;
	u64 lock; /* the address of the lock or futex of its last sleep, or 0 */
	u64 dirty_time; /* when it was last told to pause, or 0 */
	u64 outside_time; /* when it was last seen in no syscall, or 0 */
	u64 fill_call; /* the start of its last syscall, as of `unfilled` */
	u64 unfilled; /* bytes that it has put into the page cache since, and not yet asked for */
	struct transfer woken_for; /* the request that ended a kworker's last sleep */
	u64 woken_time; /* or 0 if none did */
	u64 fence_time; /* when it began to wait for a fence that it still waits for, or 0 */
	struct fence fence;
	s32 killed; /* the tid to which the kernel last sent SIGKILL on its behalf */

	/* Of a process, in its leader. */
	struct deed stop;
	int stop_signal;
	bool is_oom_victim;
};

/* What a long wait's stack has shown of a lock, for its short waits. */
struct known_lock {
	u64 address;
	s32 pid; /* 0 for the kernel's */
	const void *kind;
	struct note note;
};

struct freeze {
	struct deed deed;
	u64 cgroup;
};

struct reasons {
	struct model *model;
	struct place place;
	struct place signals; /* in each CPU, for fences.c */
	bool has_fences;
	struct map kernel_functions; /* by name */
	struct map addresses; /* pointers to those, by recording and address */
	struct map user_functions; /* by where their names are */
	bool has_page_cache;
	bool has_signals;
	struct known_lock locks[KNOWN_LOCKS];
	struct freeze freezes[KNOWN_FREEZES];
	u32 freeze_count;
};

static inline struct clues *clues_of(const struct reasons *reasons, const struct actor *actor)
{
	return actor_data(actor, reasons->place);
}

/* The task that caused the event, or NULL if an interrupt did. */
static inline struct actor *event_task(const struct event *event)
{
	struct actor *actor = event->actor;

	return actor && !event->cpu->depth && !actor_is_idle(actor) ? actor : NULL;
}

/* Its place, which another lock may have. */
static inline struct known_lock *known_lock_at(struct reasons *reasons, s32 pid, u64 address)
{
	return &reasons->locks[map_mix(pid, address) % KNOWN_LOCKS];
}

/* reasons.c */
const char *reasons_text(struct reasons *reasons, const char *format, ...) PRINTF_LIKE(2);
/* These two replace whatever was thought of the wait before. They return true. */
bool give_reason(struct wait *wait, enum reason reason, struct note note);
bool give_intent(struct wait *wait, enum intent intent, struct note note);
/* Those of its leader; or its own, if that has not been seen. */
struct clues *process_clues(const struct reasons *reasons, const struct actor *actor);

/* signs.c */
/* `globs` has a space between each two, and a ? stands for one within a name. */
bool name_matches(const char *name, const char *globs);
const struct kernel_function *kernel_function_called(struct reasons *reasons, const char *symbol);
const struct kernel_function *kernel_function_at(struct reasons *reasons,
						 const struct rubato_item *item, u64 address);
/* Returns whether the item has a kernel stack. */
bool signs_read(struct reasons *reasons, const struct rubato_item *item, struct signs *signs);

/* kernel_locks.c */
void kernel_locks_bind(struct reasons *reasons);
bool kernel_lock_note(struct reasons *reasons, struct wait *wait);
bool kernel_lock_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);

/* user_locks.c */
void user_locks_bind(struct reasons *reasons);
bool user_lock_note(struct reasons *reasons, struct wait *wait);
bool user_lock_explain(struct reasons *reasons, struct wait *wait, const struct rubato_item *stack);

/* memory.c */
void memory_bind(struct reasons *reasons);
/* "its cgroup /a", and that one above it may be meant. */
const char *limited_cgroup(struct reasons *reasons, const char *cgroup);
bool throttle_note(struct reasons *reasons, struct wait *wait);
bool throttle_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);
bool paging_note(struct reasons *reasons, struct wait *wait);
bool paging_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);
/* REASON_SWAP, or else REASON_NONE. */
enum reason paging_reason_of_read(struct reasons *reasons, const struct actor *actor, u32 bytes);

/* disks.c */
/* It may turn the wait into one for a disk, and so goes first. */
void disk_relay(struct reasons *reasons, struct wait *wait);
bool io_limit_note(struct reasons *reasons, struct wait *wait);
bool io_limit_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);

/* stops.c */
void stops_bind(struct reasons *reasons);
bool stop_note(struct reasons *reasons, struct wait *wait);
bool stop_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);

/* fences.c */
void fences_reserve(struct reasons *reasons);
void fences_bind(struct reasons *reasons);
bool fence_note(struct reasons *reasons, struct wait *wait);
bool fence_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs);

/* kills.c */
void kills_bind(struct reasons *reasons);

#endif
