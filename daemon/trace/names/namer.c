// SPDX-License-Identifier: MIT
#include "daemon/trace/names/namer.h"

#include <pthread.h>

#include "consumer/base/clock.h"
#include "consumer/base/map.h"
#include "consumer/read/item/stack.h"
#include "consumer/read/trace/packet.h"
#include "daemon/trace/names/lookup.h"

/* For one sink. Past this many they are named and forgotten, and may come up again. */
#define ADDRESSES_MAX (1U << 18)
#define PATIENCE_NS (10 * NS_PER_SECOND)

struct collection {
	struct sink_tap tap;
	struct namer *namer;
	struct collection *next;

	/* Under the namer's lock. */
	struct map addresses;
	u32 named; /* the first so many */
	u64 named_at;

	struct symbols *symbols;
	bool unstored;
};

struct namer {
	struct namer_config config;
	struct processes *processes;
	struct sink_editor *editor;
	char warning[256];

	pthread_mutex_t lock;
	struct recording recording; /* a type's `index` says whether it has an address to name */
	_Atomic bool needed;
	_Atomic bool has_address_fields;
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
	symbols_free(collection->symbols);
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

static bool is_address(const struct schema_field *field)
{
	return field->display == SCHEMA_SYMBOL && field->type == SCHEMA_INTEGER;
}

int namer_learn(struct namer *namer, struct schema *schema, struct error *error)
{
	struct recording recording = { .schema = schema };
	bool has_address_fields = false;

	if (recording_list_types(&recording))
		return error_no_memory(error);
	for (struct record_type *type = recording.types;
	     type < recording.types + recording.id_limit; type++) {
		for (u32 i = 0; type->class && i < type->class->field_count; i++)
			type->index |= is_address(&type->class->fields[i]);
		has_address_fields |= type->index;
	}
	pthread_mutex_lock(&namer->lock);
	free(namer->recording.types);
	namer->recording = recording;
	namer->has_address_fields = has_address_fields;
	namer->needed = has_address_fields || namer->config.stacks;
	pthread_mutex_unlock(&namer->lock);
	return 0;
}

/* Collecting */

static void note(struct collection *collection, struct lookup_address address)
{
	if (collection->addresses.count < 2 * ADDRESSES_MAX)
		map_add(&collection->addresses, &address, sizeof(address));
}

static void note_frames(struct collection *collection, const struct rubato_stack_origin *origin,
			const u8 *frames, u32 count)
{
	struct lookup_address site = { LOOKUP_KERNEL };

	if (origin)
		site = (struct lookup_address){ origin->pid, .local_pid = origin->local_pid };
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

static void note_packet(struct collection *collection, const struct iovec *packet)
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
		const struct schema_class *class = record.type->class;

		event.type = record.type;
		event.payload = record.payload;
		if (record.id == RUBATO_ID_TASK)
			task_table_put(&namer->tasks, (const void *)record.payload);
		else if (record_is_stack(record.id))
			note_stack(collection, &record, event_tid);
		else if (record.id >= RUBATO_ID_FIRST_EVENT)
			event_tid = tid;
		for (u32 i = 0; record.type->index && i < class->field_count; i++)
			if (is_address(&class->fields[i]))
				note(collection, (struct lookup_address){
							 LOOKUP_KERNEL, field_number(&event, i) });
		if (record.type->sets_context)
			tid = field_number(&event, class->context_index);
	}
}

/* The file is written whole each time, so it has to grow by a share, or else seldom. */
static bool is_due(const struct collection *collection)
{
	u32 fresh = collection->addresses.count - collection->named;

	return fresh > collection->named / 4 ||
	       (fresh && clock_ns(CLOCK_MONOTONIC) - collection->named_at > PATIENCE_NS);
}

static void see(struct sink_tap *tap, const struct iovec *packets, int count)
{
	struct collection *collection = (struct collection *)tap;
	struct namer *namer = collection->namer;
	bool due;

	if (!namer->needed)
		return;
	pthread_mutex_lock(&namer->lock);
	for (int i = 0; i < count && (namer->has_address_fields || !namer->editor); i++)
		note_packet(collection, &packets[i]);
	due = is_due(collection);
	pthread_mutex_unlock(&namer->lock);
	if (due)
		namer->config.alert(namer->config.context);
}

/* Storing */

static void read_earlier(struct symbols *symbols, const char *folder)
{
	CLEANUP(free) char *text = NULL;
	struct source *source;
	size_t size;

	if (directory_open(folder, &source, NULL))
		return;
	if (source->ops->side_file(source, SYMBOLS_PATH, SYMBOLS_SIZE_MAX, &text, &size) >= 0)
		symbols_parse(symbols, text, size);
	source->ops->free(source);
}

int namer_attach(struct namer *namer, struct sink *sink, bool resumed, struct error *error)
{
	struct collection *collection;

	if (sink->tap)
		return 0;
	collection = calloc(1, sizeof(*collection));
	if (collection)
		collection->symbols = symbols_new();
	if (!collection || !collection->symbols) {
		free(collection);
		return error_no_memory(error);
	}
	collection->tap.see = see;
	collection->namer = namer;
	if (resumed && namer->needed)
		read_earlier(collection->symbols, sink->path);
	pthread_mutex_lock(&namer->lock);
	collection->next = namer->collections;
	namer->collections = collection;
	pthread_mutex_unlock(&namer->lock);
	sink->tap = &collection->tap;
	sink->editor = namer->editor;
	return 0;
}

/* Looking names up reads files, which must not hold up the threads that append. */
static int take_fresh(struct collection *collection, bool all, struct lookup_address **fresh)
{
	struct map *addresses = &collection->addresses;
	int count;

	pthread_mutex_lock(&collection->namer->lock);
	count = all || is_due(collection) ? addresses->count - collection->named : 0;
	*fresh = count ? calloc(count, sizeof(**fresh)) : NULL;
	if (*fresh) {
		for (int i = 0; i < count; i++)
			memcpy(&(*fresh)[i], addresses->entries[collection->named++]->key,
			       sizeof(**fresh));
		collection->named_at = clock_ns(CLOCK_MONOTONIC);
	}
	if (collection->named >= ADDRESSES_MAX) {
		map_release(addresses);
		*addresses = (struct map){ 0 };
		collection->named = 0;
	}
	pthread_mutex_unlock(&collection->namer->lock);
	return count && !*fresh ? -ENOMEM : count;
}

static int store(struct collection *collection, struct sink *sink, bool all, struct error *error)
{
	const struct namer *namer = collection->namer;
	CLEANUP(free) struct lookup_address *fresh = NULL;
	struct sink_file file = { SYMBOLS_PATH };
	int ret = take_fresh(collection, all, &fresh);

	if (ret > 0) {
		collection->unstored = true;
		ret = lookup_addresses(namer->config.recorder, namer->processes, fresh, ret,
				       collection->symbols);
	}
	if (!ret && !collection->unstored)
		return 0;
	if (ret || symbols_format(collection->symbols, &file.data, &file.size))
		return error_no_memory(error);
	ret = sink->ops->put(sink, &file, error);
	collection->unstored = ret;
	free(file.data);
	return ret;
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
