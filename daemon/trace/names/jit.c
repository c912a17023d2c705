// SPDX-License-Identifier: MIT
#include "daemon/trace/names/jit.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "daemon/trace/names/perf_map.h"
#include "daemon/trace/names/tail.h"

/* How often a map is read bounds the time for which a reused address has no name. */
#define POLL_NS (NS_PER_SECOND / 10)
#define IDLE_POLL_NS (2 * NS_PER_SECOND)
#define IDLE_NS (10 * NS_PER_SECOND)
#define FOLLOWED_MAX 64
#define KEPT_MAX 1024
#define BYTES_MAX (24 << 20)

struct jit {
	s32 pid;
	u64 image;
	enum {
		WAITING,
		FOLLOWED,
		ENDED
	} state;
	u64 wanted_at;
	u64 read_at;
	u64 doubted; /* from then on, lines may be missing */
	struct tail *tail; /* under `tending` */
	struct perf_map map;
	char path[TAIL_PATH_SIZE];
};

struct jits {
	pthread_mutex_t tending; /* taken first; only its holder removes a jit */
	pthread_mutex_t lock;
	int wake;
	struct map all; /* by pid and image */
	size_t followed;
	size_t bytes;
};

struct jits *jits_new(int wake)
{
	struct jits *jits = calloc(1, sizeof(*jits));

	if (!jits)
		return NULL;
	pthread_mutex_init(&jits->tending, NULL);
	pthread_mutex_init(&jits->lock, NULL);
	jits->wake = wake;
	jits->all.value_size = sizeof(struct jit);
	return jits;
}

void jits_free(struct jits *jits)
{
	struct jit *jit;

	if (!jits)
		return;
	map_for_each(jit, &jits->all) {
		tail_free(jit->tail);
		perf_map_release(&jit->map);
	}
	map_release(&jits->all);
	free(jits);
}

void jits_want(struct jits *jits, const struct mapping *mapping)
{
	u64 now = clock_ns(CLOCK_BOOTTIME);
	struct jit *jit;

	pthread_mutex_lock(&jits->lock);
	jit = map_value(map_add(&jits->all, MAP_KEY(mapping->site.pid, mapping->image)));
	if (jit && (!jit->pid || now > jit->wanted_at + IDLE_NS))
		eventfd_write(jits->wake, 1);
	if (jit && !jit->pid)
		*jit = (struct jit){ mapping->site.pid, mapping->image, .doubted = CLOCK_NEVER };
	if (jit)
		jit->wanted_at = now;
	pthread_mutex_unlock(&jits->lock);
}

static void stop_following(struct jits *jits, struct jit *jit, bool gave_up)
{
	tail_free(TAKE(jit->tail));
	jit->state = ENDED;
	jits->followed--;
	if (gave_up)
		jit->doubted = jit->read_at;
}

/* Drops the lock while it reads. */
static void follow(struct jits *jits, struct jit *jit)
{
	u64 now = clock_ns(CLOCK_BOOTTIME);
	ssize_t used = 0;
	struct tail *tail;

	do {
		size_t others = jits->bytes - jit->map.bytes;
		u64 by;

		pthread_mutex_unlock(&jits->lock);
		tail = jit->tail = tail_read(jit->tail);
		pthread_mutex_lock(&jits->lock);
		if (!tail || !tail->size)
			break;
		strcpy(jit->path, tail->path);
		by = MAX(MIN(tail->modified_by, (s64)now), (s64)jit->read_at);
		used = perf_map_add(&jit->map, tail->text, tail->size, jit->read_at, by,
				    BYTES_MAX - MIN(others, BYTES_MAX));
		jits->bytes = others + jit->map.bytes;
		tail_advance(tail, MAX(used, 0));
	} while (used > 0 && tail->has_more);

	if (!tail || tail->too_large || used < 0)
		stop_following(jits, jit, true);
	else if (tail->ended)
		stop_following(jits, jit, false);
	else
		tail_advance(tail, 0);
	jit->read_at = now;
}

/* Of the processes that have ended, those that were wanted longest ago. */
static void trim(struct jits *jits)
{
	while (jits->all.count > KEPT_MAX || jits->bytes > BYTES_MAX / 2) {
		struct jit *jit, *oldest = NULL;

		map_for_each(jit, &jits->all)
			if (jit->state != FOLLOWED &&
			    (!oldest || jit->wanted_at < oldest->wanted_at))
				oldest = jit;
		/* Its last stacks may not be stored yet. */
		if (!oldest || (jits->all.count <= KEPT_MAX &&
				clock_ns(CLOCK_BOOTTIME) < oldest->read_at + 2 * IDLE_NS))
			return;
		jits->bytes -= oldest->map.bytes;
		perf_map_release(&oldest->map);
		map_remove(&jits->all, map_entry_of(oldest));
	}
}

static u64 due_at(const struct jit *jit)
{
	if (jit->state != FOLLOWED)
		return CLOCK_NEVER;
	return jit->read_at + (jit->read_at > jit->wanted_at + IDLE_NS ? IDLE_POLL_NS : POLL_NS);
}

u64 jits_tend(struct jits *jits, bool all)
{
	u64 due = CLOCK_NEVER;
	struct jit *jit;

	pthread_mutex_lock(&jits->tending);
	pthread_mutex_lock(&jits->lock);
	trim(jits);
	map_for_each(jit, &jits->all) {
		if (jit->state == WAITING && jits->followed < FOLLOWED_MAX &&
		    (jit->tail = tail_new(jit->pid))) {
			jit->state = FOLLOWED;
			jits->followed++;
		}
		if (jit->state == FOLLOWED && (all || due_at(jit) <= clock_ns(CLOCK_BOOTTIME)))
			follow(jits, jit);
		due = MIN(due, due_at(jit));
	}
	pthread_mutex_unlock(&jits->lock);
	pthread_mutex_unlock(&jits->tending);
	return due;
}

/*
 * The symbols of an object cannot overlap, so each layer is an object. The first gets the whole
 * mapping. A line of another gets its own, after a time in which nobody knows what was there. The
 * added nanoseconds put in order those that were read at once.
 */
static int add_line(const struct jit *jit, const struct perf_line *line,
		    const struct mapping *mapping, s32 pid, struct symbols *symbols)
{
	struct symbol_object layer = { jit->path,
				       .version = map_mix(jit->image ^ pid, line->layer) };
	const struct symbol_object *object = symbols_add_object(symbols, &layer);
	const struct site *site = &mapping->site;
	u64 start = site->start, end = site->start + site->size, first = mapping->since + 1;
	struct symbol_mapping where;

	if (!object ||
	    symbols_add(symbols, &(struct symbol){ object, line->start, line->size, line->name }))
		return -ENOMEM;
	if (!line->layer)
		return symbols_add_mapping(
			symbols,
			&(struct symbol_mapping){ object, pid, first, start, site->size, start });
	start = MAX(start, line->start);
	end = MIN(end, line->start + line->size);
	where = (struct symbol_mapping){
		object, pid, MAX(line->by, first) + 2 * line->layer, start, end - start, start
	};
	if (where.since < MIN(mapping->until, mapping->doubted) &&
	    symbols_add_mapping(symbols, &where))
		return -ENOMEM;
	where.since = MAX(line->after, first) + 2 * line->layer - 1;
	return where.since < mapping->until ? mapping_add_unknown(symbols, where) : 0;
}

int jits_describe(struct jits *jits, const struct mapping *mapping, s32 pid, u64 address,
		  struct symbols *symbols)
{
	const struct perf_line *line;
	const struct jit *jit;
	int count = 0, ret = 0;
	size_t cursor = 0;

	pthread_mutex_lock(&jits->lock);
	jit = map_value(map_find(&jits->all, MAP_KEY(mapping->site.pid, mapping->image)));
	while (jit && jit->doubted && !ret && (line = perf_map_next(&jit->map, address, &cursor))) {
		if (line->after >= jit->doubted)
			break;
		ret = add_line(jit, line, mapping, pid, symbols);
		count++;
	}
	if (jit && !ret && jit->doubted < mapping->until) {
		struct symbol_mapping rest = { NULL, pid, MAX(jit->doubted, mapping->since + 2),
					       mapping->site.start, mapping->site.size };

		ret = mapping_add_unknown(symbols, rest);
	}
	pthread_mutex_unlock(&jits->lock);
	return ret ?: count;
}
