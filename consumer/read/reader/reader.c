// SPDX-License-Identifier: MIT
/*
 * The merge. Lanes that share a counter are ordered by it, exactly, and their times are raised to
 * agree. All other lanes are ordered by time, among themselves and against the first of those.
 * Selection comes last, so that it changes no event's time or path.
 */
#include "consumer/read/reader/reader.h"

#include <sys/param.h>

#include "consumer/read/item/log_source.h"

#define WINDOWS_BUDGET (24 << 20)
#define WINDOW_MIN (8 << 10)
#define WINDOW_MAX (1 << 20)
#define SWEEP_MARGIN_NS 50000

struct heap_entry {
	u64 key;
	size_t lane; /* breaks ties, so that the order is always the same */
};

struct heap {
	struct heap_entry *entries;
	size_t count;
};

struct rubato_reader {
	const struct rubato_trace *trace;
	struct selector selector;
	struct late_paths late;
	struct span_maker *spans; /* if any are selected */
	reader_gate *is_new;
	void *gate_context;
	u64 reach;
	struct sweeper *sweeper;
	bool may_sweep; /* after the current item */
	struct lane **lanes;
	size_t lane_count;
	struct heap by_counter;
	struct heap by_time;
	struct heap *current; /* its first lane holds the current item */
	bool started;
	int failure; /* a lane that failed has lost its place, until the next seek */
	u64 since;
	u64 floor;
	size_t counted; /* lanes */
	size_t damage_told;
	struct rubato_item damage;
	struct rubato_item attached;
};

static inline bool precedes(struct heap_entry a, struct heap_entry b)
{
	return a.key < b.key || (a.key == b.key && a.lane < b.lane);
}

static inline void sift_down(struct heap *heap, size_t at, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && precedes(entries[child + 1], entries[child]);
		if (!precedes(entries[child], entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
}

static inline u64 lane_key(const struct lane *lane)
{
	return lane->by_counter ? lane->item.counter : lane->item.stamp.time;
}

static inline struct lane *first_lane(const struct rubato_reader *reader, const struct heap *heap)
{
	return reader->lanes[heap->entries[0].lane];
}

static int start(struct rubato_reader *reader)
{
	struct heap *heaps[] = { &reader->by_counter, &reader->by_time };

	for (size_t i = 0; i < ARRAY_SIZE(heaps); i++) {
		free(heaps[i]->entries);
		*heaps[i] =
			(struct heap){ calloc(reader->lane_count + 1, sizeof(struct heap_entry)) };
		if (!heaps[i]->entries)
			return -ENOMEM;
	}
	for (size_t i = 0; i < reader->lane_count; i++) {
		struct lane *lane = reader->lanes[i];
		struct heap *heap = heaps[!lane->by_counter];
		int ret;

		ret = lane->ops->next(lane);
		if (ret < 0)
			return ret;
		if (ret)
			heap->entries[heap->count++] = (struct heap_entry){ lane_key(lane), i };
	}
	for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
		for (size_t at = heaps[i]->count / 2; at-- > 0;)
			sift_down(heaps[i], at, heaps[i]->entries[at]);
	reader->started = true;
	return 0;
}

static inline int advance(struct rubato_reader *reader, struct heap *heap)
{
	struct lane *lane = first_lane(reader, heap);
	int ret = lane->ops->next(lane);

	if (likely(ret > 0))
		sift_down(heap, 0, (struct heap_entry){ lane_key(lane), heap->entries[0].lane });
	else if (!ret && --heap->count)
		sift_down(heap, 0, heap->entries[heap->count]);
	return MIN(ret, 0);
}

/* Returns NULL at the end, and on failure. */
static inline struct rubato_item *merge(struct rubato_reader *reader)
{
	struct heap *heap = &reader->by_counter;
	struct rubato_item *item;

	if (likely(reader->current))
		reader->failure = advance(reader, TAKE(reader->current));
	else if (!reader->started && !reader->failure)
		reader->failure = start(reader);
	if (unlikely(reader->failure))
		return NULL;
	if (!heap->count ||
	    (reader->by_time.count &&
	     reader->by_time.entries[0].key < first_lane(reader, heap)->item.stamp.time))
		heap = &reader->by_time;
	if (!heap->count)
		return NULL;
	reader->current = heap;
	item = &first_lane(reader, heap)->item;
	rubato_stamp_raise(&item->stamp, reader->floor);
	if (likely(item->kind == RUBATO_ITEM_EVENT))
		reader->floor = item->stamp.time;
	return item;
}

/* The look-ahead covers each CPU's current packet and the one after. */
static const char *claim_path(struct rubato_reader *reader, const struct recording *recording,
			      u32 ticket)
{
	struct late_path *late = late_paths_find(&reader->late, recording, ticket);

	for (size_t i = 0; !late && i < reader->lane_count; i++) {
		struct lane *lane = reader->lanes[i];

		if (lane->ops->scout && !lane->ops->scout(lane))
			late = late_paths_find(&reader->late, recording, ticket);
	}
	if (!late)
		return NULL;
	late->claimed = true;
	return late->path;
}

static void complete_paths(struct rubato_reader *reader, struct rubato_item *event)
{
	struct rubato_item attached;

	for (u32 offset = 0; event->unread_count < RUBATO_SYSCALL_PATHS &&
			     item_next_attached(event, &offset, &attached);) {
		const struct rubato_unread_path_record *record = (const void *)attached.payload;

		if (attached.type->class->id != RUBATO_ID_UNREAD_PATH)
			continue;
		event->unread[event->unread_count++] = (struct unread_path){
			record->ticket ?
				claim_path(reader, event->stream->recording, record->ticket) :
				NULL,
			record->address, record->argument
		};
	}
}

static bool is_late_path(const struct rubato_item *event)
{
	return event->type->class->id == RUBATO_ID_LATE_PATH;
}

/* Returns whether its event has shown it. */
static bool pass_late_path(struct rubato_reader *reader, const struct rubato_item *item)
{
	struct late_path *late = late_paths_find(&reader->late, item->stream->recording,
						 field_number(item, 0));
	bool claimed = late && late->claimed;

	if (late)
		late_paths_remove(&reader->late, late);
	return claimed;
}

static inline bool is_wanted(struct rubato_reader *reader, struct rubato_item *item)
{
	if (unlikely(item->kind != RUBATO_ITEM_EVENT))
		return item->kind == RUBATO_ITEM_DAMAGE ||
		       (item->stamp.time >= reader->since &&
			selector_takes_cpu(&reader->selector, item->cpu));
	if (unlikely(item->attached_size))
		complete_paths(reader, item);
	if (unlikely(is_late_path(item)) && pass_late_path(reader, item))
		return false;
	return item->stamp.time >= reader->since && selector_takes(&reader->selector, item);
}

/* Damage that opening found comes last, where it is seen. */
static int tell_damage(struct rubato_reader *reader, const struct rubato_item **item)
{
	/* In a trace that grows it is mostly the end that is still being written. */
	if (reader->damage_told == reader->trace->damage_count || reader->is_new)
		return 0;
	reader->damage = (struct rubato_item){
		.kind = RUBATO_ITEM_DAMAGE,
		.cpu = -1,
		.stamp = { MAX(reader->floor, reader->trace->end), RUBATO_ERROR_UNKNOWN },
		.task = &task_none,
		.message = reader->trace->damage[reader->damage_told++],
	};
	*item = &reader->damage;
	return 1;
}

/* Lanes end one by one, since another may yet tell of a loss that began in time. */
static void drop_lane(struct rubato_reader *reader)
{
	struct heap *heap = TAKE(reader->current);

	if (--heap->count)
		sift_down(heap, 0, heap->entries[heap->count]);
}

/* A span comes right after the event that ends it. */
static struct rubato_item *next_span(struct rubato_reader *reader)
{
	struct rubato_item *span;

	do
		span = reader->spans->next(reader->spans);
	while (span && !is_wanted(reader, span));
	return span;
}

void reader_sweep(struct rubato_reader *reader, struct sweeper *sweeper)
{
	if (!reader->spans && !reader->selector.selection->accepts)
		reader->sweeper = sweeper;
}

/* An event's time may be raised to that of another CPU's, so those near a limit are merged. */
static __attribute__((noinline)) int sweep(struct rubato_reader *reader)
{
	const struct rubato_selection *selection = reader->selector.selection;
	struct lane *lane = first_lane(reader, reader->current);
	const struct rubato_stamp stamp = lane->item.stamp;
	struct sweeper *sweeper = stamp.time >= reader->since ? reader->sweeper : NULL;
	u64 until = sweeper ? sweeper->begin(sweeper, &lane->item) : reader->since - 1;
	u64 margin = SWEEP_MARGIN_NS + 4 * MIN(stamp.error, UINT32_MAX);
	int ret;

	until = MIN(until, reader->reach);
	if (selection->has_until)
		until = MIN(until, selection->until);
	if (!lane->ops->sweep || until < stamp.time + margin)
		return 0;
	ret = lane->ops->sweep(lane, until - margin, &reader->selector, sweeper);
	if (reader->is_new)
		reader->is_new(reader->gate_context, &lane->item);
	return ret;
}

static inline struct rubato_item *sweep_and_merge(struct rubato_reader *reader)
{
	if (unlikely(reader->may_sweep)) {
		reader->may_sweep = false;
		reader->failure = reader->current ? sweep(reader) : 0;
		if (reader->failure)
			reader->current = NULL;
	}
	return merge(reader);
}

int rubato_reader_next(struct rubato_reader *reader, const struct rubato_item **next)
{
	const struct rubato_selection *selection = reader->selector.selection;
	struct rubato_item *item;

	if (unlikely(reader->spans) && (item = next_span(reader))) {
		*next = item;
		return 1;
	}
	while (likely(item = sweep_and_merge(reader))) {
		bool wanted;
		int ret;

		if (selection->has_until && item->stamp.time > selection->until &&
		    (!item->lost || item->since > selection->until)) {
			drop_lane(reader);
			continue;
		}
		wanted = is_wanted(reader, item);
		if (unlikely(reader->is_new) && !reader->is_new(reader->gate_context, item))
			continue;
		if (unlikely(reader->sweeper))
			reader->may_sweep = item->kind == RUBATO_ITEM_EVENT;
		ret = unlikely(reader->spans) ? reader->spans->feed(reader->spans, item) : 0;
		if (unlikely(ret))
			return ret;
		if (wanted || (unlikely(reader->spans) && (item = next_span(reader)))) {
			*next = item;
			return 1;
		}
	}
	return reader->failure ?: tell_damage(reader, next);
}

/* Counting needs no order, so it takes one lane after another, and whole packets where it can. */
static int count_lane(struct rubato_reader *reader, struct lane *lane, uint64_t *count)
{
	struct selector *selector = &reader->selector;
	bool whole = selector->all_types && !selector->by_task && lane->ops->skip;
	const struct rubato_item *item = &lane->item;
	u64 sum = 0;
	int ret;

	while ((ret = lane->ops->next(lane)) > 0 && item->kind != RUBATO_ITEM_DAMAGE) {
		if (!selector_takes_cpu(selector, item->cpu)) {
			ret = 0;
			break;
		}
		if (item->kind != RUBATO_ITEM_EVENT)
			continue;
		sum += !is_late_path(item) && selector_takes(selector, item);
		if (whole)
			lane->ops->skip(lane, &sum);
	}
	late_paths_clear(&reader->late);
	*count += sum;
	return ret;
}

int rubato_reader_count(struct rubato_reader *reader, uint64_t *count,
			const struct rubato_item **damage)
{
	const struct rubato_selection *selection = reader->selector.selection;
	const struct rubato_item *item = &reader->damage;
	int ret;

	if (reader->started || reader->since || selection->has_until || selection->accepts ||
	    selection->where || reader->spans) {
		while ((ret = rubato_reader_next(reader, &item)) > 0 &&
		       item->kind != RUBATO_ITEM_DAMAGE)
			*count += item->kind == RUBATO_ITEM_EVENT && !is_late_path(item);
		if (ret > 0)
			*damage = item;
		return ret;
	}
	for (; reader->counted < reader->lane_count; reader->counted++) {
		struct lane *lane = reader->lanes[reader->counted];

		ret = count_lane(reader, lane, count);
		if (ret > 0)
			*damage = &lane->item;
		if (ret)
			return ret;
	}
	return tell_damage(reader, damage);
}

/* A span that ends after `since` may have begun at any time. */
static u64 start_time(const struct rubato_reader *reader)
{
	return reader->spans ? 0 : reader->since;
}

int rubato_reader_seek(struct rubato_reader *reader, uint64_t time)
{
	late_paths_clear(&reader->late);
	reader->since = MAX(time, reader->selector.selection->since);
	if (reader->spans)
		reader->spans->reset(reader->spans);
	reader->started = false;
	reader->current = NULL;
	reader->failure = 0;
	reader->floor = reader->counted = reader->damage_told = 0;
	for (size_t i = 0; i < reader->lane_count; i++)
		reader->lanes[i]->ops->seek(reader->lanes[i], start_time(reader));
	return 0;
}

const struct rubato_item *rubato_reader_attached(struct rubato_reader *reader, size_t index)
{
	u32 offset = 0;

	while (reader->current && item_next_attached(&first_lane(reader, reader->current)->item,
						     &offset, &reader->attached))
		if (!index--)
			return &reader->attached;
	return NULL;
}

void reader_continue(struct rubato_reader *reader, struct rubato_reader *earlier,
		     reader_gate *is_new, void *context, u64 reach)
{
	reader->reach = reach;
	reader->is_new = is_new;
	reader->gate_context = context;
	if (reader->spans)
		reader->spans->take_over(reader->spans, earlier ? earlier->spans : NULL);
}

/* It takes the lane, also on failure. */
static int add_lane(struct rubato_reader *reader, struct lane *lane)
{
	struct lane **lanes = reallocarray(reader->lanes, reader->lane_count + 1, sizeof(lane));

	if (!lanes) {
		lane->ops->free(lane);
		return -ENOMEM;
	}
	lane->ops->seek(lane, start_time(reader));
	lanes[reader->lane_count++] = lane;
	reader->lanes = lanes;
	return 0;
}

/* Does nothing unless it is a log that the selection needs. */
static int add_log(struct rubato_reader *reader, const struct source *source)
{
	const struct selector *selector = &reader->selector;
	bool makes_spans = selector->span_kinds & (1U << SPAN_MARK | 1U << SPAN_COUNTER);
	struct lane *lane;

	if (!log_source_is_selected(source, makes_spans ? NULL : selector->types))
		return 0;
	lane = log_lane_new(source);
	return lane ? add_lane(reader, lane) : -ENOMEM;
}

int reader_new(const struct rubato_trace *trace, const struct rubato_selection *selection,
	       struct span_maker *spans, struct rubato_reader **made)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = calloc(1, sizeof(*reader));
	size_t wanted = 0, window;

	if (!reader) {
		if (spans)
			spans->free(spans);
		return -ENOMEM;
	}
	reader->spans = spans;
	if (selector_init(&reader->selector, selection, trace))
		return -ENOMEM;
	reader->trace = trace;
	reader->reach = UINT64_MAX;
	reader->since = reader->selector.selection->since;
	for (size_t i = 0; i < trace->stream_count; i++)
		wanted += reader->selector.channels[trace->streams[i]->channel];
	window = MAX(WINDOW_MIN, MIN(WINDOW_MAX, WINDOWS_BUDGET / MAX(wanted, 1)));
	for (size_t i = 0; i < trace->stream_count; i++) {
		struct lane *lane;

		if (!reader->selector.channels[trace->streams[i]->channel])
			continue;
		lane = stream_lane_new(trace, trace->streams[i], window, &reader->late);
		if (!lane || add_lane(reader, lane))
			return -ENOMEM;
	}
	for (size_t i = 0; i < trace->source_count; i++)
		if (add_log(reader, trace->sources[i]))
			return -ENOMEM;
	for (size_t i = 0; i < trace->recording_count; i++)
		if (add_log(reader, trace->recordings[i]->gathered))
			return -ENOMEM;
	*made = TAKE(reader);
	return 0;
}

void rubato_reader_free(struct rubato_reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < reader->lane_count; i++)
		reader->lanes[i]->ops->free(reader->lanes[i]);
	free(reader->lanes);
	free(reader->by_counter.entries);
	free(reader->by_time.entries);
	late_paths_clear(&reader->late);
	if (reader->spans)
		reader->spans->free(reader->spans);
	selector_release(&reader->selector);
	free(reader);
}
