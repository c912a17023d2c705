// SPDX-License-Identifier: MIT
#include "daemon/trace/names/namer.h"

#include <pthread.h>
#include <sys/param.h>

#include "consumer/base/clock.h"
#include "consumer/base/map.h"
#include "consumer/read/item/stack.h"
#include "consumer/read/trace/packet.h"
#include "daemon/trace/names/addresses.h"
#include "daemon/trace/names/lookup.h"

/* Of addresses that wait for their names, in one sink. Past the second, they get none. */
#define ADDRESSES_USUAL (1U << 14)
#define ADDRESSES_MAX (1U << 19)
#define PATIENCE_NS (10 * NS_PER_SECOND)

struct collection {
	struct sink_tap tap;
	struct namer *namer;
	struct collection *next;

	/* Under the namer's lock. */
	struct map addresses; /* those that have come since the last lookup */
	struct address_listener listener;
	u64 store_at;

	u64 started;
	struct lookup *lookup;
	bool unstored;
	u64 stored_hash;
};

struct namer {
	struct namer_config config;
	struct processes *processes;
	struct sink_editor *editor;
	char warning[256];

	pthread_mutex_t lock;
	struct recording recording;
	struct address_finder *finder; /* NULL if no field is an address */
	_Atomic bool needed;
	struct task_table tasks;
	struct collection *collections;
};

static int follow_processes(struct namer *namer, struct error *error)
{
	int ret, handicap;

	ret = processes_new(namer->config.cpus, &namer->processes, error);
	handicap = ret ? 0 : processes_handicap(namer->processes);
	if (handicap)
		snprintf(namer->warning, sizeof(namer->warning),
			 "the stacks of short-lived processes get no names: perf_event_open: %s%s",
			 strerror(-handicap),
			 handicap == -EACCES ? "; try 'sysctl kernel.perf_event_paranoid=2'" : "");
	return ret;
}

int namer_new(const struct namer_config *config, struct namer **out, struct error *error)
{
	struct namer *namer = calloc(1, sizeof(*namer));

	if (!namer)
		return error_no_memory(error);
	*out = namer;
	namer->config = *config;
	namer->needed = config->stacks;
	pthread_mutex_init(&namer->lock, NULL);
	return config->stacks ? follow_processes(namer, error) : 0;
}

static void free_collection(struct collection *collection)
{
	map_release(&collection->addresses);
	lookup_free(collection->lookup);
	free(collection);
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	for (struct collection *at = namer->collections, *next; at; at = next) {
		next = at->next;
		free_collection(at);
	}
	processes_free(namer->processes);
	task_table_release(&namer->tasks);
	address_finder_free(namer->finder);
	free(namer->recording.types);
	free(namer);
}

const char *namer_warning(const struct namer *namer)
{
	return *namer->warning ? namer->warning : NULL;
}

struct processes *namer_processes(const struct namer *namer)
{
	return namer->processes;
}

void namer_set_editor(struct namer *namer, struct sink_editor *editor)
{
	namer->editor = editor;
}

int namer_learn(struct namer *namer, struct schema *schema, struct error *error)
{
	struct recording recording = { .schema = schema };
	struct address_finder *finder;

	if (recording_list_types(&recording))
		return error_no_memory(error);
	if (address_finder_new(&recording, &finder)) {
		free(recording.types);
		return error_no_memory(error);
	}
	pthread_mutex_lock(&namer->lock);
	address_finder_free(namer->finder);
	free(namer->recording.types);
	namer->recording = recording;
	namer->finder = finder;
	namer->needed = finder || namer->config.stacks;
	pthread_mutex_unlock(&namer->lock);
	return 0;
}

/* Collecting */

static void note(struct collection *collection, struct user_address address)
{
	if (collection->addresses.count < ADDRESSES_MAX)
		map_add(&collection->addresses, &address, sizeof(address));
}

static void note_field(void *collection, u64 address)
{
	note(collection, (struct user_address){ LOOKUP_KERNEL, .address = address });
}

static void note_frames(struct collection *collection, const struct rubato_stack_origin *origin,
			const u8 *frames, u32 count)
{
	struct user_address site = { LOOKUP_KERNEL };

	if (origin)
		site = (struct user_address){ origin->pid, origin->local_pid };
	for (u32 i = 0; i < count; i++) {
		memcpy(&site.address, frames + i * sizeof(u64), sizeof(u64));
		site.address = stack_call_site(site.address, i);
		note(collection, site);
	}
}

void namer_note_stack(struct sink *sink, const struct rubato_stack_origin *origin,
		      const void *frames, u32 count)
{
	struct collection *collection = (struct collection *)sink->tap;

	pthread_mutex_lock(&collection->namer->lock);
	note_frames(collection, origin, frames, count);
	pthread_mutex_unlock(&collection->namer->lock);
}

/* One that no editor has seen, and that has no origin. */
static void note_stack(struct collection *collection, const struct record *record, s32 tid)
{
	const struct task *task = task_table_find(&collection->namer->tasks, tid);
	const struct rubato_stack_record *stack = (const void *)record->payload;
	const u8 *frames = (const u8 *)(stack + 1);

	if (record->id == RUBATO_ID_KERNEL_STACK)
		note_frames(collection, NULL, frames, stack->count);
	else if (task)
		note_frames(
			collection,
			&(struct rubato_stack_origin){ .pid = task->pid, .local_pid = task->pid },
			frames, stack->count);
}

static void note_stacks(struct collection *collection, const struct iovec *packet)
{
	const u8 *at = (const u8 *)packet->iov_base + sizeof(struct rubato_packet_header);
	const u8 *end = (const u8 *)packet->iov_base + packet->iov_len;
	struct namer *namer = collection->namer;
	s32 tid = -1, event_tid = -1;
	struct rubato_item event = { 0 };
	struct record record;
	u64 counter = 0;

	task_table_empty(&namer->tasks);
	for (long size; (size = record_parse(&namer->recording, at, end, &counter, &record)) > 0;
	     at += size) {
		event.type = record.type;
		event.payload = record.payload;
		if (record.id == RUBATO_ID_TASK)
			task_table_put(&namer->tasks, (const void *)record.payload);
		else if (record_is_stack(record.id))
			note_stack(collection, &record, event_tid);
		else if (record.id >= RUBATO_ID_FIRST_EVENT)
			event_tid = tid;
		if (record.type->sets_context)
			tid = field_number(&event, record.type->class->context_index);
	}
}

static bool is_due(const struct collection *collection)
{
	u32 count = collection->addresses.count;

	return count >= ADDRESSES_USUAL ||
	       (count && clock_ns(CLOCK_MONOTONIC) >= collection->store_at);
}

static void see(struct sink_tap *tap, const struct iovec *packets, int count)
{
	struct collection *collection = (struct collection *)tap;
	struct namer *namer = collection->namer;
	bool due;

	if (!namer->needed)
		return;
	pthread_mutex_lock(&namer->lock);
	for (int i = 0; i < count; i++) {
		if (namer->finder)
			address_finder_search(namer->finder, &packets[i], &collection->listener);
		if (namer->config.stacks && !namer->editor)
			note_stacks(collection, &packets[i]);
	}
	due = is_due(collection);
	pthread_mutex_unlock(&namer->lock);
	if (due)
		namer->config.alert(namer->config.context);
}

/* Storing */

static void read_earlier(struct lookup *lookup, const char *folder)
{
	CLEANUP(free) char *text = NULL;
	struct source *source;
	size_t size;

	if (directory_open(folder, &source, NULL))
		return;
	if (source->ops->side_file(source, SYMBOLS_PATH, SYMBOLS_SIZE_MAX, &text, &size) >= 0)
		lookup_resume(lookup, text, size);
	source->ops->free(source);
}

int namer_attach(struct namer *namer, struct sink *sink, bool resumed, struct error *error)
{
	struct collection *collection;

	if (sink->tap)
		return 0;
	collection = calloc(1, sizeof(*collection));
	if (collection)
		collection->lookup = lookup_new(namer->config.recorder, namer->processes);
	if (!collection || !collection->lookup) {
		free(collection);
		return error_no_memory(error);
	}
	collection->tap.see = see;
	collection->listener.found = note_field;
	collection->listener.context = collection;
	collection->namer = namer;
	collection->started = clock_ns(CLOCK_MONOTONIC);
	if (resumed && namer->needed)
		read_earlier(collection->lookup, sink->path);
	pthread_mutex_lock(&namer->lock);
	collection->next = namer->collections;
	namer->collections = collection;
	pthread_mutex_unlock(&namer->lock);
	sink->tap = &collection->tap;
	sink->editor = namer->editor;
	return 0;
}

/* Looking names up reads files, which must not hold up the threads that append. */
static int look_up(struct collection *collection, bool all)
{
	CLEANUP(map) struct map addresses = { 0 };

	pthread_mutex_lock(&collection->namer->lock);
	if (all || is_due(collection)) {
		addresses = collection->addresses;
		collection->addresses = (struct map){ 0 };
		/* Other code may be at one of them by the next time. */
		memset(collection->listener.recent, 0, sizeof(collection->listener.recent));
	}
	pthread_mutex_unlock(&collection->namer->lock);
	if (!addresses.count)
		return 0;
	collection->unstored = true;
	return lookup_add(collection->lookup, &addresses);
}

/* The file is written whole each time, so less and less often. */
static void put_off(struct collection *collection)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);

	pthread_mutex_lock(&collection->namer->lock);
	collection->store_at = now + MIN((now - collection->started) / 4, PATIENCE_NS);
	pthread_mutex_unlock(&collection->namer->lock);
}

static int store(struct collection *collection, struct sink *sink, bool all, struct error *error)
{
	bool due = all || clock_ns(CLOCK_MONOTONIC) >= collection->store_at;
	struct sink_file file = { SYMBOLS_PATH };
	u64 hash;
	int ret;

	if (look_up(collection, due))
		return error_no_memory(error);
	/* A perf map may have named more since the last time. */
	if (!due || !(collection->unstored || (all && collection->stored_hash)))
		return 0;
	ret = lookup_shed(collection->lookup, sink, error);
	if (ret)
		return ret;
	if (lookup_format(collection->lookup, &file.data, &file.size))
		return error_no_memory(error);
	hash = map_hash((const u8 *)file.data, file.size);
	if (hash != collection->stored_hash)
		ret = sink->ops->put(sink, &file, error);
	free(file.data);
	if (ret)
		return ret;
	collection->unstored = false;
	collection->stored_hash = hash;
	put_off(collection);
	return 0;
}

int namer_store(struct namer *namer, struct sink *sink, bool now, struct error *error)
{
	return sink->tap && namer->needed ?
		       store((struct collection *)sink->tap, sink, now, error) :
		       0;
}

int namer_finish(struct namer *namer, struct sink *sink, struct error *error)
{
	struct collection *collection = (struct collection *)TAKE(sink->tap), **link;
	int ret;

	sink->editor = NULL;
	if (!collection)
		return 0;
	ret = store(collection, sink, true, error);
	pthread_mutex_lock(&namer->lock);
	for (link = &namer->collections; *link != collection;)
		link = &(*link)->next;
	*link = collection->next;
	pthread_mutex_unlock(&namer->lock);
	free_collection(collection);
	return ret;
}
