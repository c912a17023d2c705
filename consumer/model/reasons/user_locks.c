// SPDX-License-Identifier: MIT
/* Waits for programs' own locks. calls.c knows a mutex by its futex, and the others need a stack. */
#include <inttypes.h>

#include "consumer/model/reasons/reasons.h"
#include "consumer/read/item/stack.h"

/* A lock's functions are among the innermost. */
#define FRAMES_MAX 10

#define GIL_ADVICE                                                                             \
	"One thread at a time runs Python code. Move the computing to other processes, or to " \
	"code that releases the GIL."

struct user_wait {
	const char *globs;
	enum intent intent;
	const char *name;
	bool at_futex; /* which then tells it from others of its kind */
	const char *advice;
};

/* The first row that matches counts. Rust's names match mangled too. */
static const struct user_wait waits[] = {
	{ "*pthread_mutex_lock* *pthread_mutex_timedlock* *pthread_mutex_clocklock* "
	  "*pthread_mutex_cond_lock* *Mutex*lock_contended* *RawMutex*lock_slow* "
	  "g_mutex_lock* QBasicMutex::lockInternal*",
	  INTENT_LOCK, "the mutex", true },
	{ "*pthread_rwlock_*rdlock* *pthread_rwlock_*wrlock* *RwLock*read_contended* "
	  "*RwLock*write_contended* *RawRwLock*lock_*_slow*",
	  INTENT_LOCK, "the read-write lock", true },
	{ "take_gil PyEval_RestoreThread PyEval_AcquireThread", INTENT_LOCK, "Python's GIL",
	  .advice = GIL_ADVICE },
	{ "LWLockAcquire* LWLockWaitForVar", INTENT_LOCK, "an LWLock of PostgreSQL" },
	{ "ProcSleep LockAcquire* XactLockTableWait", INTENT_LOCK, "a lock of PostgreSQL",
	  .advice =
		  "pg_locks and log_lock_waits tell which transaction holds which table or row." },
	{ "sqliteDefaultBusyCallback", INTENT_LOCK, "the lock of an SQLite database" },
	{ "ngx_shmtx_lock", INTENT_LOCK, "a shared mutex of nginx" },
	{ "absl::*Mutex::LockSlow*", INTENT_LOCK, "a mutex of Abseil" },
	{ "ObjectMonitor::enter* ObjectMonitor::EnterI*", INTENT_LOCK, "a Java monitor" },
	{ "*pthread_join *pthread_clockjoin* *pthread_timedjoin* std::thread::join*",
	  INTENT_CHILD },
	/* Their futexes may have a mutex's value by chance. */
	{ "*pthread_barrier_wait gomp_*barrier_wait* *Condvar*wait*", INTENT_UNSURE },
};

static const struct user_wait *const mutex = &waits[0], *const gil = &waits[2];

static struct note note_of(struct reasons *reasons, const struct user_wait *kind, u64 futex)
{
	const char *name = kind->name;

	if (kind->at_futex && futex)
		name = reasons_text(reasons, "%s at %#" PRIx64, name, (uint64_t)futex);
	else if (kind->at_futex)
		name = reasons_text(reasons, "a %s", name + strlen("the "));
	return (struct note){ name, reasons_text(reasons, "for %s", name), kind->advice };
}

static bool give_lock(struct reasons *reasons, struct wait *wait, const struct user_wait *kind)
{
	u64 futex = clues_of(reasons, wait->actor)->lock;
	s32 pid = wait->actor->who.pid;
	struct known_lock *known = known_lock_at(reasons, pid, futex);

	if (known->address != futex || known->pid != pid || known->kind != kind)
		*known = (struct known_lock){ futex, pid, kind, note_of(reasons, kind, futex) };
	return give_intent(wait, INTENT_LOCK, known->note);
}

bool user_lock_note(struct reasons *reasons, struct wait *wait)
{
	struct actor *actor = wait->actor;
	const struct known_lock *known;
	u64 futex;

	/* A call that locks can be blocked on its way, as by a page fault. */
	if (wait->uninterruptible && wait->intent == INTENT_LOCK)
		wait->intent = INTENT_UNSURE;
	if (!wait->call || wait->uninterruptible)
		return false;
	futex = call_futex(actor);
	if (!futex && wait->intent == INTENT_LOCK)
		return give_intent(wait, INTENT_LOCK,
				   (struct note){ "a file lock", "for a file lock" });
	if (!futex)
		return false;
	clues_of(reasons, actor)->lock = futex;
	known = known_lock_at(reasons, actor->who.pid, futex);
	/* A mutex's memory may have become something else, which would wait on another value. */
	if (known->address == futex && known->pid == actor->who.pid &&
	    (known->kind != mutex || (u32)actor->arguments[2] == MUTEX_CONTENDED))
		return give_intent(wait, INTENT_LOCK, known->note);
	return wait->intent == INTENT_LOCK && give_lock(reasons, wait, mutex);
}

struct user_function {
	bool is_known;
	bool waits_on_condition;
	const struct user_wait *wait; /* or NULL */
};

static struct user_function function_called(struct reasons *reasons, const char *name)
{
	struct user_function *function;

	function = model_row(reasons->model, &reasons->user_functions, MAP_KEY(KEY_OF(name)));
	if (!function)
		return (struct user_function){ 0 };
	if (function->is_known)
		return *function;
	function->is_known = true;
	function->waits_on_condition = name_matches(name, "*pthread_cond_*wait*");
	for (size_t i = 0; i < ARRAY_SIZE(waits) && !function->wait; i++)
		if (name_matches(name, waits[i].globs))
			function->wait = &waits[i];
	return *function;
}

/* A stripped Python has no name for take_gil(), but waits on a condition for nothing else. */
static bool is_in_python(const struct stack_frame *frame)
{
	return frame->object && name_matches(basename(frame->object), "python3* libpython3*");
}

static const struct user_wait *find_wait(struct reasons *reasons, const struct rubato_item *stack)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(stack, frames), first = 0;
	const struct user_wait *other = NULL;

	while (first < count && !frames[first].user)
		first++;
	for (size_t i = first; i < MIN(count, first + FRAMES_MAX); i++) {
		struct user_function function = { 0 };

		if (frames[i].symbol && !frames[i].unnamed)
			function = function_called(reasons, frames[i].symbol);
		if (function.waits_on_condition && i + 1 < count && is_in_python(&frames[i + 1]))
			return gil;
		if (function.wait && function.wait->intent == INTENT_LOCK)
			return function.wait;
		other = other ?: function.wait;
	}
	return other;
}

bool user_lock_explain(struct reasons *reasons, struct wait *wait, const struct rubato_item *stack)
{
	const struct user_wait *kind = find_wait(reasons, stack);

	if (!kind)
		return false;
	if (kind->intent == INTENT_LOCK)
		return give_lock(reasons, wait, kind);
	return give_intent(wait, kind->intent, (struct note){ 0 });
}

void user_locks_bind(struct reasons *reasons)
{
	/* The names of a trace that has moved are elsewhere. */
	map_release(&reasons->user_functions);
	reasons->user_functions.value_size = sizeof(struct user_function);
}
