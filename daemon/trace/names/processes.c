// SPDX-License-Identifier: MIT
#include "daemon/trace/names/processes.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/base/clock.h"
#include "consumer/base/host.h"
#include "daemon/trace/names/feed.h"
#include "daemon/trace/names/jit.h"

/* Each record wakes the follower, but only so often in each period. */
#define PERIOD_NS (NS_PER_SECOND / 50)
#define WAKINGS_PER_PERIOD 16
#define PINS_MAX 256
/* Out of step with samples at 99 Hz: each wakes this thread, which the next would then meet. */
#define TEND_REST_NS (7 * NS_PER_SECOND / 1000)
/* Without perf's records. */
#define REREAD_NS NS_PER_SECOND

struct thread {
	pthread_t id;
	bool started;
};

struct processes {
	struct files *files;
	struct jits *jits;
	struct kernel_code *kernel_code;

	pthread_mutex_t lock; /* taken before theirs, and never held while a file is read */
	struct feed *feed;
	struct mappings *mappings;
	u64 read_at;
	size_t pin_count;
	struct mapping pins[PINS_MAX]; /* new ones whose files are to be reached, with references */

	_Atomic bool ending;
	int epoll; /* the follower's: the feed and `end` */
	int end;
	int wake; /* the tender's */
	struct thread follower;
	struct thread tender;
};

static void pin_soon(struct processes *processes, const struct mapping *mapping)
{
	if (!mapping || processes->pin_count == PINS_MAX ||
	    !files_should_pin(processes->files, mapping->backing, mapping->since))
		return;
	backing_get(mapping->backing);
	processes->pins[processes->pin_count++] = *mapping;
}

static void apply(void *context, const struct change *change)
{
	struct processes *processes = context;
	struct mappings *mappings = processes->mappings;
	const struct area *area = &change->area;

	switch (change->kind) {
	case CHANGE_MAP:
		pin_soon(processes, mappings_add(mappings, change->pid, change->time, area));
		break;
	case CHANGE_FORK:
		mappings_fork(mappings, change->parent, change->pid, change->time);
		break;
	case CHANGE_EXEC:
		mappings_exec(mappings, change->pid, change->time);
		break;
	case CHANGE_EXIT:
		mappings_exit(mappings, change->pid, change->time);
		break;
	case CHANGE_KERNEL_CODE:
		kernel_code_add(processes->kernel_code, area->start, area->size, area->path);
		break;
	}
}

void processes_update(struct processes *processes)
{
	u64 blind, now;

	pthread_mutex_lock(&processes->lock);
	blind = feed_read(processes->feed, apply, processes);
	now = clock_ns(CLOCK_BOOTTIME);
	if (feed_handicap(processes->feed) && now > processes->read_at + REREAD_NS)
		blind = now;
	if (blind != CLOCK_NEVER) {
		mappings_read_all(processes->mappings, blind);
		processes->read_at = now;
	}
	pthread_mutex_unlock(&processes->lock);
}

/* In their order, so a program before its libraries. */
static void pin(struct processes *processes)
{
	struct mapping pins[PINS_MAX];
	size_t count;

	pthread_mutex_lock(&processes->lock);
	count = processes->pin_count;
	memcpy(pins, processes->pins, count * sizeof(*pins));
	processes->pin_count = 0;
	pthread_mutex_unlock(&processes->lock);
	for (size_t i = 0; i < count; i++) {
		if (!processes->ending)
			files_resolve(processes->files, pins[i].backing, &pins[i].site, 0);
		files_put(processes->files, pins[i].backing);
	}
}

/* Until that time, or until the descriptor can be read. */
static void rest(int fd, u64 until)
{
	u64 now = clock_ns(CLOCK_BOOTTIME);
	struct timespec left = clock_timespec(until - MIN(now, until));

	ppoll(&(struct pollfd){ fd, POLLIN }, 1, until == CLOCK_NEVER ? NULL : &left, NULL);
}

static void *follow(void *argument)
{
	struct processes *processes = argument;
	struct epoll_event events[16];

	pthread_setname_np(pthread_self(), "rubato-maps");
	while (!processes->ending) {
		u64 start = clock_ns(CLOCK_BOOTTIME);

		for (int i = 0; i < WAKINGS_PER_PERIOD && !processes->ending; i++) {
			epoll_wait(processes->epoll, events, ARRAY_SIZE(events), -1);
			processes_update(processes);
			pin(processes);
		}
		rest(processes->end, start + PERIOD_NS);
	}
	return NULL;
}

static void *tend(void *argument)
{
	struct processes *processes = argument;

	pthread_setname_np(pthread_self(), "rubato-names");
	for (;;) {
		u64 start = clock_ns(CLOCK_BOOTTIME), files_due, jits_due;
		eventfd_t wakings;

		eventfd_read(processes->wake, &wakings);
		if (processes->ending)
			return NULL;
		jits_due = jits_tend(processes->jits, false);
		files_due = files_tend(processes->files);
		/* Lets the next names gather. */
		rest(processes->end, start + TEND_REST_NS);
		rest(processes->wake, MIN(files_due, jits_due));
	}
}

static int start_thread(struct processes *processes, struct thread *thread, void *(*run)(void *),
			struct error *error)
{
	int ret = host_start_thread(&thread->id, run, processes, error);

	thread->started = !ret;
	return ret;
}

int processes_new(u32 cpus, struct processes **out, struct error *error)
{
	struct processes *processes = calloc(1, sizeof(*processes));
	int ret;

	if (!processes)
		return error_no_memory(error);
	*out = processes;
	pthread_mutex_init(&processes->lock, NULL);
	processes->epoll = epoll_create1(EPOLL_CLOEXEC);
	processes->end = eventfd(0, EFD_CLOEXEC);
	processes->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (processes->epoll < 0 || processes->end < 0 || processes->wake < 0 ||
	    epoll_ctl(processes->epoll, EPOLL_CTL_ADD, processes->end,
		      &(struct epoll_event){ EPOLLIN }))
		return error_errno(error, -errno, "cannot follow what processes map");
	processes->files = files_new(processes->wake);
	processes->jits = jits_new(processes->wake);
	processes->kernel_code = kernel_code_new();
	processes->mappings = mappings_new(processes->files);
	processes->feed = feed_new(cpus, processes->epoll);
	if (!processes->files || !processes->jits || !processes->kernel_code ||
	    !processes->mappings || !processes->feed)
		return error_no_memory(error);
	processes->read_at = clock_ns(CLOCK_BOOTTIME);
	mappings_read_all(processes->mappings, CLOCK_NEVER);
	ret = start_thread(processes, &processes->follower, follow, error);
	if (ret)
		return ret;
	return start_thread(processes, &processes->tender, tend, error);
}

void processes_free(struct processes *processes)
{
	if (!processes)
		return;
	processes->ending = true;
	eventfd_write(processes->end, 1);
	eventfd_write(processes->wake, 1);
	if (processes->follower.started)
		pthread_join(processes->follower.id, NULL);
	if (processes->tender.started)
		pthread_join(processes->tender.id, NULL);
	pin(processes);
	feed_free(processes->feed);
	mappings_free(processes->mappings);
	kernel_code_free(processes->kernel_code);
	jits_free(processes->jits);
	files_free(processes->files);
	cleanup_close(&processes->wake);
	cleanup_close(&processes->end);
	cleanup_close(&processes->epoll);
	free(processes);
}

int processes_handicap(const struct processes *processes)
{
	return feed_handicap(processes->feed);
}

struct kernel_code *processes_kernel_code(const struct processes *processes)
{
	return processes->kernel_code;
}

static bool holds(const struct mapping *mapping, u64 address)
{
	return address - mapping->site.start < mapping->site.size;
}

static bool may_be_jit(const struct mapping *mapping)
{
	enum backing_kind kind = backing_kind(mapping->backing);

	return kind == BACKING_ANONYMOUS || kind == BACKING_MEMORY_FILE;
}

/* The last one made by then; or else the first one after, since /proc does not say when. */
static struct mapping *find_at(const struct processes *processes, s32 pid, u64 time, u64 address)
{
	struct mapping *before = NULL, *after = NULL;

	for (struct mapping *at = mappings_of(processes->mappings, pid); at; at = at->next) {
		if (!holds(at, address) || at->until < time)
			continue;
		if (at->since <= time && (!before || at->since > before->since))
			before = at;
		if (at->since > time && (!after || at->since < after->since))
			after = at;
	}
	if (before)
		return before->doubted > time ? before : NULL;
	return time >= mappings_horizon(processes->mappings, pid) ? after : NULL;
}

/* For a copy of a mapping, whose reference it puts. Drops the lock meanwhile. */
static void resolve(struct processes *processes, struct mapping *copy)
{
	u64 known = copy->file;

	pthread_mutex_unlock(&processes->lock);
	if (may_be_jit(copy))
		jits_want(processes->jits, copy);
	copy->file = files_resolve(processes->files, copy->backing, &copy->site, known);
	pthread_mutex_lock(&processes->lock);
	if (copy->file != known)
		for (struct mapping *at = mappings_of(processes->mappings, copy->site.pid); at;
		     at = at->next)
			if (at->backing == copy->backing && at->site.made == copy->site.made)
				at->file = copy->file;
	files_put(processes->files, TAKE(copy->backing));
}

/* Leaves out what later mappings have taken of it. */
static struct code code_around(const struct processes *processes, const struct mapping *mapping,
			       u64 time, u64 address)
{
	u64 start = mapping->site.start, end = start + mapping->site.size;

	for (const struct mapping *at = mappings_of(processes->mappings, mapping->site.pid);
	     at != mapping; at = at->next) {
		if (at->since > time || at->until < time)
			continue;
		if (at->site.start > address)
			end = MIN(end, at->site.start);
		else if (!holds(at, address))
			start = MAX(start, at->site.start + at->site.size);
	}
	return (struct code){ start, end - start, mapping->offset + (start - mapping->site.start) };
}

bool processes_code(struct processes *processes, s32 local_pid, u64 time, u64 address,
		    struct code *code)
{
	const struct mapping *found;

	pthread_mutex_lock(&processes->lock);
	found = find_at(processes, local_pid, time, address);
	if (!found && mappings_look_again(processes->mappings, local_pid))
		found = find_at(processes, local_pid, time, address);
	if (found) {
		enum backing_kind kind = backing_kind(found->backing);
		struct mapping copy = *found;

		*code = code_around(processes, found, time, address);
		backing_get(copy.backing);
		resolve(processes, &copy);
		code->file = copy.file;
		if (!copy.file && kind == BACKING_FILE)
			code->file = CODE_FILE_LOST;
		code->trampoline = kind == BACKING_TRAMPOLINE;
	}
	pthread_mutex_unlock(&processes->lock);
	return found;
}

static bool has_held(const struct processes *processes, s32 local_pid, u64 address)
{
	const struct mapping *at = mappings_of(processes->mappings, local_pid);

	while (at && !holds(at, address))
		at = at->next;
	return at;
}

bool processes_had_code(struct processes *processes, s32 local_pid, u64 address)
{
	bool found;

	pthread_mutex_lock(&processes->lock);
	found = has_held(processes, local_pid, address);
	if (!found && mappings_look_again(processes->mappings, local_pid))
		found = has_held(processes, local_pid, address);
	pthread_mutex_unlock(&processes->lock);
	return found;
}

int processes_read_file(struct processes *processes, u64 file, const struct file_reader *reader,
			void **result)
{
	return files_read(processes->files, file, reader, result);
}

void processes_want_name(struct processes *processes, u64 file, u64 offset)
{
	files_want_often(processes->files, file, offset);
}

static u64 offset_in(const struct mapping *mapping, u64 address)
{
	return address - mapping->site.start + mapping->offset;
}

/* Those that have held the address, each with a reference. Returns how many. */
static size_t copy_holders(struct processes *processes, const struct user_address *wanted,
			   struct mapping **copies, int *ret)
{
	size_t count = 0;

	for (const struct mapping *at = mappings_of(processes->mappings, wanted->local_pid);
	     at && !*ret; at = at->next) {
		if (!holds(at, wanted->address))
			continue;
		*ret = array_grow(copies, count, sizeof(*at));
		if (*ret)
			break;
		backing_get(at->backing);
		(*copies)[count++] = *at;
	}
	return count;
}

int processes_want(struct processes *processes, const struct user_address *at)
{
	CLEANUP(free) struct mapping *copies = NULL;
	size_t count;
	int ret = 0;

	pthread_mutex_lock(&processes->lock);
	count = copy_holders(processes, at, &copies, &ret);
	if (!count && mappings_look_again(processes->mappings, at->local_pid))
		count = copy_holders(processes, at, &copies, &ret);
	for (size_t i = 0; i < count; i++) {
		resolve(processes, &copies[i]);
		files_want(processes->files, copies[i].file, offset_in(&copies[i], at->address));
	}
	pthread_mutex_unlock(&processes->lock);
	return ret;
}

void processes_catch_up(struct processes *processes)
{
	jits_tend(processes->jits, true);
	files_tend(processes->files);
	/* What they hold now is due at other times. */
	eventfd_write(processes->wake, 1);
}

static int describe(struct processes *processes, const struct mapping *mapping,
		    const struct user_address *at, struct symbols *symbols)
{
	const struct site *site = &mapping->site;
	struct symbol_mapping where = { NULL,	     at->pid,	 mapping->since,
					site->start, site->size, mapping->offset };
	int lines;

	where.object = files_describe(processes->files, mapping->backing, mapping->file,
				      offset_in(mapping, at->address), symbols);
	if (!where.object || symbols_add_mapping(symbols, &where))
		return -ENOMEM;
	where.since = mapping->doubted;
	if (where.since != CLOCK_NEVER && mapping_add_unknown(symbols, where))
		return -ENOMEM;
	/* Readers would take the earliest that is left for one that has been forgotten. */
	where.since = 0;
	if (mappings_horizon(processes->mappings, site->pid) && mapping_add_unknown(symbols, where))
		return -ENOMEM;
	if (!may_be_jit(mapping))
		return 0;
	lines = jits_describe(processes->jits, mapping, at->pid, at->address, symbols);
	return lines < 0 ? lines : !lines;
}

int processes_describe(struct processes *processes, const struct user_address *at,
		       struct symbols *symbols)
{
	bool awaited = false;
	int ret = 0;

	pthread_mutex_lock(&processes->lock);
	for (const struct mapping *mapping = mappings_of(processes->mappings, at->local_pid);
	     mapping && ret >= 0; mapping = mapping->next) {
		if (!holds(mapping, at->address))
			continue;
		ret = describe(processes, mapping, at, symbols);
		awaited |= ret > 0;
	}
	pthread_mutex_unlock(&processes->lock);
	return ret < 0 ? ret : awaited;
}
