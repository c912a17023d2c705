// SPDX-License-Identifier: MIT
#include "consumer/model/absences.h"
#include "consumer/model/counters.h"
#include "consumer/model/parts.h"

#define FIRST_CAPACITY 96

void kept_event_free(struct kept_event *kept)
{
	if (kept)
		free(kept->stack);
	free(kept);
}

static bool make_room(struct model *model, struct kept_event **kept, size_t size)
{
	struct kept_event *grown;
	bool is_new = !*kept;

	if (likely(*kept && (*kept)->capacity >= size))
		return true;
	size = MAX(2 * size, FIRST_CAPACITY);
	grown = realloc(*kept, sizeof(*grown) + size);
	if (!grown) {
		kept_event_free(TAKE(*kept));
		model_fail(model, -ENOMEM);
		return false;
	}
	if (is_new)
		grown->stack = NULL;
	grown->capacity = size;
	*kept = grown;
	return true;
}

static bool is_text(const struct schema_field *field)
{
	return field->type == SCHEMA_STRING || field->type == SCHEMA_COMM;
}

static const u8 *uuid_of(const struct rubato_item *item)
{
	return schema_description(item->type->recording->schema)->uuid;
}

void span_keep(struct model *model, struct kept_event **kept, const struct event *event,
	       const struct actor *actor)
{
	const struct schema_class *class = event->item->type->class;
	const u8 *at = event->item->payload;
	size_t used = 0;

	if (!make_room(model, kept, 0))
		return;
	(*kept)->class = class;
	(*kept)->class_id = class->id;
	memcpy((*kept)->uuid, uuid_of(event->item), RUBATO_UUID_SIZE);
	(*kept)->task = actor && actor != event->actor ? actor->task : *event->item->task;
	kept_stack_empty((*kept)->stack);
	if (unlikely(event->item->attached_size) && model->spans.kinds & ~ABSENCE_SPANS)
		model_fail(model, kept_stack_take(&(*kept)->stack, event->item, event->item->task));
	for (u32 i = 0; i < class->field_count; i++) {
		bool text = is_text(&class->fields[i]);
		struct field_value value;
		const u8 *next = field_read(event->item, &class->fields[i], at, &value);
		u32 length = text ? value.length : next - at, size = length + text;
		u8 *to;

		if (!make_room(model, kept, used + sizeof(size) + length + 1))
			return;
		to = mempcpy((*kept)->fields + used, &size, sizeof(size));
		if (length)
			memcpy(to, text ? value.data : at, length);
		to[length] = '\0';
		used += sizeof(size) + size;
		at = next;
	}
}

/* Walks a kept event's fields, which are asked for in order. */
struct kept_cursor {
	const u8 *at;
	u32 index;
};

static const u8 *seek_field(struct kept_cursor *cursor, u32 index, u32 *size)
{
	do {
		memcpy(size, cursor->at, sizeof(*size));
		cursor->at += sizeof(*size) + *size;
	} while (cursor->index++ < index);
	return cursor->at - *size;
}

struct field_value kept_field(const struct kept_event *kept, u32 index)
{
	static const struct rubato_item no_item;
	const struct schema_field *field = &kept->class->fields[index];
	struct kept_cursor cursor = { kept->fields };
	struct field_value value;
	u32 size;
	const u8 *at = seek_field(&cursor, index, &size);

	if (is_text(field))
		return (struct field_value){ 0, at, size - 1 };
	field_read(&no_item, field, at, &value);
	return value;
}

static void build_payload(struct outbuf *payload, const struct span_shape *shape, const char *stem,
			  u64 duration, const struct kept_event *begin,
			  const struct kept_event *end)
{
	struct kept_cursor of_begin = { begin->fields }, of_end = { end->fields };

	payload->fd = -1;
	payload->length = 0;
	for (u32 i = 0; i < shape->class->field_count; i++) {
		struct span_origin origin = shape->origins[i];
		const void *bytes = &duration;
		u32 size = sizeof(duration);
		char *to;

		if (origin.side == SPAN_FROM_STEM) {
			bytes = stem;
			size = strlen(stem) + 1;
		} else if (origin.side == SPAN_FROM_BEGIN) {
			bytes = seek_field(&of_begin, origin.field, &size);
		} else if (origin.side == SPAN_FROM_END) {
			bytes = seek_field(&of_end, origin.field, &size);
		}
		to = outbuf_reserve(payload, size);
		if (to)
			outbuf_commit(payload, put_bytes(to, bytes, size));
	}
}

/* Among those of the recording, or -1 if these two events make no span of that kind. */
static int find_shape(enum span_kind_id kind, const struct kept_event *begin,
		      const struct rubato_item *end)
{
	const struct span_shape *shapes = end->type->recording->spans.shapes;

	/* An id means something else in another recording. */
	if (memcmp(begin->uuid, uuid_of(end), RUBATO_UUID_SIZE) != 0)
		return -1;
	for (u32 i = 0; i < end->type->link_count; i++) {
		const struct span_link *link = &end->type->links[i];

		for (u32 at = link->first_shape; at < link->first_shape + link->shape_count; at++)
			if (shapes[at].kind == kind && shapes[at].begin->id == begin->class_id)
				return (int)at;
	}
	return -1;
}

static const struct kept_stack *find_stack(struct model *model, enum span_kind_id kind,
					   const struct kept_event *begin,
					   const struct actor *actor)
{
	if (kind == SPAN_WAKEUP)
		return absence_waker_stack(actor);
	if (ABSENCE_SPANS & 1U << kind)
		return absence_stack(model, actor);
	/* A call returns to where it was made. */
	if (kind == SPAN_SYSCALL && !kept_stack_if_any(begin->stack))
		return kept_stack_if_any(model->spans.end->stack);
	return kept_stack_if_any(begin->stack);
}

static void attach_stack(struct model *model, struct ended_span *span,
			 const struct kept_stack *stack)
{
	outbuf_append(&span->payload, stack->records, stack->size);
	model_fail(model, span->payload.failure);
	if (span->payload.failure)
		return;
	span->item.payload = (const u8 *)span->payload.data;
	span->item.attached_size = stack->size;
	span->item.stack_time = stack->time;
	span->item.stack_pid = stack->task.pid;
}

/* Of the span whose payload has been built. */
static struct ended_span *fill_span(struct model *model, size_t shape, u64 error,
				    const struct task *task, const struct actor *actor)
{
	struct ended_span *span = &model->spans.ended[model->spans.count];
	const struct rubato_item *end = model->event->item;

	model_fail(model, span->payload.failure);
	if (model->failure)
		return NULL;
	span->task = *task;
	span->who = actor ? actor->who : (struct who){ 0 };
	span->item = (struct rubato_item){
		.kind = RUBATO_ITEM_EVENT,
		.cpu = end->cpu,
		.stamp = { end->stamp.time, error },
		.counter = end->counter,
		.task = &span->task,
		.stream = end->stream,
		.sequence = end->sequence,
		.position = end->position,
		.type = &end->type->recording->span_types[shape],
		.payload = (const u8 *)span->payload.data,
		.size = span->payload.length,
	};
	model->spans.count++;
	return span;
}

static bool is_chosen(struct model *model, const struct ended_span *span)
{
	return model->choosy && model->event->time >= model->start &&
	       selector_takes_cpu(&model->selector, span->item.cpu) &&
	       model_chooses(model, &span->item);
}

void span_make_from(struct model *model, enum span_kind_id kind, const struct kept_event *begin,
		    const struct event *end, struct when *when, const struct actor *actor)
{
	const struct recording *recording = end->item->type->recording;
	struct spans *spans = &model->spans;
	int shape = find_shape(kind, begin, end->item);
	const struct kept_stack *stack;
	struct ended_span *span;
	const char *stem;

	if (shape < 0 || spans->count == ARRAY_SIZE(spans->ended))
		return;
	span_keep(model, &spans->end, end, NULL);
	if (!spans->end)
		return;
	stem = kind == SPAN_FUNCTION ? spans->function : recording->spans.shapes[shape].stem;
	build_payload(&spans->ended[spans->count].payload, &recording->spans.shapes[shape], stem,
		      when_length(when), begin, spans->end);
	span = fill_span(model, shape, when->error, &begin->task, actor);
	if (!span)
		return;
	stack = find_stack(model, kind, begin, actor);
	if (unlikely(stack))
		attach_stack(model, span, stack);
	if (!when->counts)
		when->counts = is_chosen(model, span);
}

void span_make(struct model *model, enum span_kind_id kind, const struct kept_event *begin,
	       struct when *when, const struct actor *actor)
{
	span_make_from(model, kind, begin, model->event, when, actor);
}

static s64 nearest_integer(double value)
{
	if (value >= 0x1p63)
		return INT64_MAX;
	if (value <= -0x1p63)
		return INT64_MIN;
	return (s64)(value < 0 ? value - 0.5 : value + 0.5);
}

void span_make_counter(struct model *model, struct counter_sample *sample, u64 since)
{
	const struct counter_track *track = sample->track;
	const struct event *event = model->event;
	u64 duration = event->time - MIN(since, event->time);
	s64 value = sample->is_integer ? sample->integer : nearest_integer(sample->value);
	struct spans *spans = &model->spans;
	struct ended_span *span;
	struct outbuf *payload;

	if (spans->count == ARRAY_SIZE(spans->ended))
		return;
	payload = &spans->ended[spans->count].payload;
	payload->fd = -1;
	payload->length = 0;
	outbuf_append(payload, &duration, sizeof(duration));
	outbuf_append(payload, &value, sizeof(value));
	outbuf_append(payload, track->name, strlen(track->name) + 1);
	outbuf_append(payload, track->unit, strlen(track->unit) + 1);
	span = fill_span(model, SPAN_COUNTER_SHAPE, event->error, event->item->task, event->actor);
	if (span && !sample->counts)
		sample->counts = is_chosen(model, span);
}

void spans_release(struct spans *spans)
{
	for (size_t i = 0; i < ARRAY_SIZE(spans->ended); i++)
		outbuf_release(&spans->ended[i].payload);
	kept_event_free(spans->end);
}
