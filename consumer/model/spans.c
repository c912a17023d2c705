// SPDX-License-Identifier: MIT
#include "consumer/model/spans.h"

#include <sys/param.h>

#include "common/payload.h"
#include "consumer/model/gaps.h"
#include "consumer/read/item/condition.h"

#define BUCKETS_MIN 1024
#define GOLDEN 0x9e3779b97f4a7c15ULL

struct bytes {
	u8 *data;
	size_t size;
	size_t capacity;
};

/* Ended ones are kept for reuse, with their buffers. */
struct open_span {
	struct open_span *next;
	const struct recording *recording;
	u64 key[2];
	enum span_kind_id kind;
	const struct schema_class *class;
	struct rubato_stamp stamp;
	struct task waiter;
	struct bytes fields; /* each as a u32 size and its bytes */
};

struct ended_span {
	struct rubato_item item;
	struct task waiter;
	struct bytes payload;
};

struct spans {
	const struct rubato_trace *trace;
	unsigned int kinds;
	struct gaps gaps;
	struct condition *conditions[SPAN_KINDS][SPAN_EDGES_MAX];
	u64 damaged_until;
	u64 left_out[SPAN_KINDS];

	struct open_span **buckets;
	size_t bucket_count;
	size_t open_count;
	struct open_span *spare;

	struct ended_span ended[SPAN_KINDS];
	unsigned int ended_count;
	unsigned int given;
	struct bytes end_fields;
};

int spans_new(const struct rubato_trace *trace, unsigned int kinds, struct spans **out)
{
	CLEANUP(spans_free) struct spans *spans = calloc(1, sizeof(*spans));
	int ret;

	if (!spans || !(spans->buckets = calloc(BUCKETS_MIN, sizeof(void *))))
		return -ENOMEM;
	spans->bucket_count = BUCKETS_MIN;
	spans->trace = trace;
	spans->kinds = kinds;
	ret = gaps_find(trace, &spans->gaps);
	if (!ret)
		*out = TAKE(spans);
	return ret;
}

static void retire(struct spans *spans, struct open_span **place)
{
	struct open_span *span = *place;

	*place = span->next;
	span->next = spans->spare;
	spans->spare = span;
	spans->open_count--;
}

void spans_reset(struct spans *spans)
{
	for (size_t i = 0; i < spans->bucket_count; i++)
		while (spans->buckets[i])
			retire(spans, &spans->buckets[i]);
	spans->ended_count = spans->given = spans->damaged_until = 0;
	memset(spans->left_out, 0, sizeof(spans->left_out));
}

void spans_free(struct spans *spans)
{
	if (!spans)
		return;
	spans_reset(spans);
	while (spans->spare) {
		struct open_span *span = spans->spare;

		spans->spare = span->next;
		free(span->fields.data);
		free(span);
	}
	for (int kind = 0; kind < SPAN_KINDS; kind++) {
		free(spans->ended[kind].payload.data);
		for (int i = 0; i < SPAN_EDGES_MAX; i++)
			condition_free(spans->conditions[kind][i]);
	}
	free(spans->end_fields.data);
	free(spans->buckets);
	free(spans->gaps.items);
	free(spans);
}

/* Fields */

static inline int append(struct bytes *bytes, const void *data, size_t size)
{
	if (unlikely(bytes->size + size > bytes->capacity)) {
		u8 *grown = realloc(bytes->data, 2 * (bytes->size + size));

		if (!grown)
			return -ENOMEM;
		bytes->data = grown;
		bytes->capacity = 2 * (bytes->size + size);
	}
	if (size)
		memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
	return 0;
}

/* Copies each field as a span stores it: names and late paths become plain strings. */
static int keep_fields(struct bytes *bytes, const struct rubato_item *event)
{
	const struct schema_class *class = event->type->class;
	const u8 *at = event->payload;
	int ret = 0;

	bytes->size = 0;
	for (u32 i = 0; !ret && i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];
		bool is_text = field->type == SCHEMA_STRING || field->type == SCHEMA_COMM;
		struct field_value value;
		const u8 *next = field_read(event, field, at, &value);
		u32 size = is_text ? value.length + 1 : next - at;

		ret = append(bytes, &size, sizeof(size)) ?:
			      append(bytes, is_text ? value.data : at, size - is_text);
		ret = ret ?: append(bytes, "", is_text);
		at = next;
	}
	return ret;
}

/* Walks the fields that keep_fields() copied. They are asked for in order. */
struct kept_cursor {
	const u8 *at;
	u32 index;
};

static int append_kept(struct bytes *payload, struct kept_cursor *cursor, u32 index)
{
	u32 size;

	do {
		memcpy(&size, cursor->at, sizeof(size));
		cursor->at += sizeof(size) + size;
	} while (cursor->index++ < index);
	return append(payload, cursor->at - size, size);
}

static int build_payload(struct bytes *payload, const struct span_shape *shape, u64 duration,
			 const struct bytes *begin, const struct bytes *end)
{
	struct kept_cursor cursors[] = { { begin->data }, { end->data } };
	int ret = 0;

	payload->size = 0;
	for (u32 i = 0; !ret && i < shape->class->field_count; i++) {
		struct span_origin origin = shape->origins[i];

		if (origin.side == SPAN_FROM_DURATION)
			ret = append(payload, &duration, sizeof(duration));
		else if (origin.side == SPAN_FROM_STEM)
			ret = append(payload, shape->stem, strlen(shape->stem) + 1);
		else
			ret = append_kept(payload, &cursors[origin.side == SPAN_FROM_END],
					  origin.field);
	}
	return ret;
}

/* The table */

static u64 read_key(const struct expr_test *key, const struct rubato_item *event)
{
	struct field_value text;
	u64 hash = 0;

	if (key->source != RUBATO_SOURCE_STRING)
		return condition_operand(key, event);
	text = field_get(event, key->field);
	for (u32 i = 0; i < text.length; i++)
		hash = (hash ^ hash >> 29 ^ text.data[i]) * GOLDEN;
	return hash;
}

static struct open_span **bucket_of(const struct spans *spans, const struct open_span *span)
{
	u64 hash = ((span->key[0] * GOLDEN + span->key[1]) * GOLDEN + span->kind) * GOLDEN;

	return &spans->buckets[hash >> 32 & (spans->bucket_count - 1)];
}

/* Where the span with this key is, or would go. */
static struct open_span **find(const struct spans *spans, const struct open_span *wanted)
{
	struct open_span **place = bucket_of(spans, wanted);

	while (*place &&
	       ((*place)->key[0] != wanted->key[0] || (*place)->key[1] != wanted->key[1] ||
		(*place)->kind != wanted->kind || (*place)->recording != wanted->recording))
		place = &(*place)->next;
	return place;
}

/* If memory is short, the chains just get longer. */
static void spread(struct spans *spans)
{
	struct open_span **old = spans->buckets,
			 **grown = calloc(4 * spans->bucket_count, sizeof(void *));
	size_t count = spans->bucket_count;

	if (!grown)
		return;
	spans->buckets = grown;
	spans->bucket_count *= 4;
	for (size_t i = 0; i < count; i++) {
		while (old[i]) {
			struct open_span *span = old[i], **bucket = bucket_of(spans, span);

			old[i] = span->next;
			span->next = *bucket;
			*bucket = span;
		}
	}
	free(old);
}

static int begin(struct spans *spans, struct open_span **place, const struct open_span *wanted,
		 const struct span_link *link, const struct rubato_item *event)
{
	struct open_span *span = *place;
	const struct task *waiter = event->task;

	if (!span && spans->open_count == SPANS_OPEN_MAX) {
		spans->left_out[link->kind]++;
		return 0;
	}
	if (!span) {
		span = spans->spare ?: calloc(1, sizeof(*span));
		if (!span)
			return -ENOMEM;
		spans->spare = span->next;
		span->next = NULL;
		span->recording = wanted->recording;
		span->kind = wanted->kind;
		memcpy(span->key, wanted->key, sizeof(span->key));
		*place = span;
		if (++spans->open_count > 2 * spans->bucket_count)
			spread(spans);
	}
	if (link->edge->waiter_is_key)
		waiter = event->tasks ? task_table_find(event->tasks, (s32)span->key[0]) : NULL;
	span->waiter = waiter ? *waiter : (struct task){ (s32)span->key[0], -1 };
	span->class = event->type->class;
	span->stamp = event->stamp;
	return keep_fields(&span->fields, event);
}

static int end(struct spans *spans, const struct open_span *span, const struct span_link *link,
	       const struct rubato_item *event)
{
	const struct recording *recording = span->recording;
	struct ended_span *ended = &spans->ended[spans->ended_count];
	u32 index = link->first_shape, limit = index + link->shape_count;
	u64 duration = event->stamp.time - MIN(span->stamp.time, event->stamp.time);
	struct rubato_stamp stamp = event->stamp;

	if (span->stamp.time < spans->damaged_until ||
	    gaps_cross(&spans->gaps, span->stamp.time, stamp.time)) {
		spans->left_out[link->kind]++;
		return 0;
	}
	while (index < limit && recording->spans.shapes[index].begin != span->class)
		index++;
	if (index == limit || spans->ended_count == ARRAY_SIZE(spans->ended))
		return 0;
	if (keep_fields(&spans->end_fields, event) ||
	    build_payload(&ended->payload, &recording->spans.shapes[index], duration, &span->fields,
			  &spans->end_fields))
		return -ENOMEM;

	if (__builtin_add_overflow(stamp.error, span->stamp.error, &stamp.error))
		stamp.error = RUBATO_ERROR_UNKNOWN;
	ended->waiter = span->waiter;
	ended->item = (struct rubato_item){
		.kind = RUBATO_ITEM_EVENT,
		.cpu = event->cpu,
		.stamp = stamp,
		.counter = event->counter,
		.task = &ended->waiter,
		.stream = event->stream,
		.sequence = event->sequence,
		.position = event->position,
		.type = &recording->span_types[index],
		.payload = ended->payload.data,
		.size = ended->payload.size,
	};
	spans->ended_count++;
	return 0;
}

static int applies(struct spans *spans, const struct span_link *link,
		   const struct rubato_item *event)
{
	struct condition **condition =
		&spans->conditions[link->kind][link->edge - span_kinds[link->kind].edges];

	if (!link->condition)
		return 1;
	if (!*condition && !(*condition = condition_new(link->condition, spans->trace)))
		return -ENOMEM;
	return condition_holds(*condition, event);
}

static int follow(struct spans *spans, const struct span_link *link,
		  const struct rubato_item *event)
{
	struct open_span wanted, **place;
	int ret = applies(spans, link, event);

	if (ret <= 0)
		return ret;
	wanted.recording = event->stream->recording;
	wanted.kind = link->kind;
	wanted.key[0] = read_key(&link->key[0], event);
	wanted.key[1] = read_key(&link->key[1], event);
	place = find(spans, &wanted);

	/* An earlier beginning from before a gap has lost its end, and is not worth keeping. */
	if (link->edge->role == SPAN_BEGINS_UNLESS_OPEN && *place &&
	    !gaps_cross(&spans->gaps, (*place)->stamp.time, event->stamp.time))
		return 0;
	if (link->edge->role < SPAN_ENDS)
		return begin(spans, place, &wanted, link, event);
	if (!*place)
		return 0;
	ret = link->edge->role == SPAN_ENDS ? end(spans, *place, link, event) : 0;
	retire(spans, place);
	return ret;
}

int spans_feed(struct spans *spans, const struct rubato_item *item)
{
	int ret = 0;

	spans->ended_count = spans->given = 0;
	/* The index knows the other losses beforehand, but not a packet that proves unsound. */
	if (item->kind == RUBATO_ITEM_LOST && item->stream &&
	    item->stream->channel == RUBATO_CHANNEL_EVENTS)
		spans->damaged_until = item->stamp.time;
	/* Nor does it know the pauses of a trace whose packets are still arriving. */
	if (!spans->trace->stream_count && item->kind == RUBATO_ITEM_EVENT &&
	    item->type->class->id == RUBATO_ID_PAUSE &&
	    ((const struct rubato_pause *)item->payload)->paused)
		spans->damaged_until = item->stamp.time;
	for (u32 i = 0; !ret && item->kind == RUBATO_ITEM_EVENT && i < item->type->link_count; i++)
		if (spans->kinds & 1U << item->type->links[i].kind)
			ret = follow(spans, &item->type->links[i], item);
	return ret;
}

static bool rebind(struct open_span *span, const struct rubato_trace *trace)
{
	const u8 *uuid = schema_description(span->recording->schema)->uuid;

	for (size_t i = 0; i < trace->recording_count; i++) {
		const struct schema *schema = trace->recordings[i]->schema;

		if (memcmp(schema_description(schema)->uuid, uuid, RUBATO_UUID_SIZE))
			continue;
		span->recording = trace->recordings[i];
		span->class = schema_class_by_id(schema, span->class->id);
		return span->class;
	}
	return false;
}

void spans_hand_over(struct spans *from, struct spans *to)
{
	to->damaged_until = from->damaged_until;
	for (size_t i = 0; i < from->bucket_count; i++) {
		while (from->buckets[i]) {
			struct open_span *span = from->buckets[i], **bucket = bucket_of(to, span);

			/* The new index may no longer reach back to a gap. */
			if (gaps_cross(&from->gaps, span->stamp.time, UINT64_MAX) ||
			    !rebind(span, to->trace)) {
				retire(from, &from->buckets[i]);
				continue;
			}
			from->buckets[i] = span->next;
			from->open_count--;
			span->next = *bucket;
			*bucket = span;
			if (++to->open_count > 2 * to->bucket_count)
				spread(to);
		}
	}
}

struct rubato_item *spans_next(struct spans *spans)
{
	return spans->given < spans->ended_count ? &spans->ended[spans->given++].item : NULL;
}

u64 spans_left_out(const struct spans *spans, enum span_kind_id kind)
{
	return spans->left_out[kind];
}
