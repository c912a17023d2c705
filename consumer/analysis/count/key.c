// SPDX-License-Identifier: MIT
#include "consumer/analysis/count/key.h"

#include <sys/param.h>

#include "consumer/read/item/stack.h"
#include "consumer/read/trace/cgroups.h"

static size_t begin_cell(struct outbuf *key)
{
	size_t start = key->length;

	outbuf_append(key, &(struct key_cell){ 0 }, sizeof(struct key_cell));
	return start;
}

static void end_cell(struct outbuf *key, size_t start, enum key_kind kind)
{
	struct key_cell cell = { kind, key->length - start - sizeof(cell) };

	outbuf_append(key, &(u64){ 0 }, -key->length % sizeof(u64));
	if (!key->failure)
		memcpy(key->data + start, &cell, sizeof(cell));
}

void key_put(struct outbuf *key, enum key_kind kind, const void *data, size_t length)
{
	size_t words = (length + sizeof(u64) - 1) / sizeof(u64);
	struct key_cell *cell = (void *)outbuf_reserve(key, sizeof(*cell) + words * sizeof(u64));

	if (!cell)
		return;
	*cell = (struct key_cell){ kind, length };
	if (length) {
		cell->data[words - 1] = 0;
		memcpy(cell->data, data, length);
	}
	outbuf_commit(key, (char *)key_next(cell));
}

static void put_text(struct outbuf *key, const void *text, size_t length)
{
	key_put(key, text ? KEY_TEXT : KEY_NONE, text, text ? length : 0);
}

/* Some bytes, such as an address, are shown as a plain string. Returns whether the cell is one. */
static bool unquote(struct outbuf *key, size_t start)
{
	size_t length = key->length - start - sizeof(struct key_cell);
	char *text;

	if (key->failure || length < 2)
		return false;
	text = key->data + start + sizeof(struct key_cell);
	if (*text != '"' || memchr(text, '\\', length))
		return false;
	memmove(text, text + 1, length - 2);
	key->length -= 2;
	return true;
}

static void put_spelled(struct outbuf *key, u32 field, const struct rubato_item *event,
			field_speller *spell, bool json)
{
	size_t start = begin_cell(key);

	spell(key, event, field, json);
	end_cell(key, start, json && !unquote(key, start) ? KEY_JSON : KEY_TEXT);
}

static void put_stack(struct outbuf *key, const struct rubato_item *event, bool only_innermost)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(event, frames), start = begin_cell(key);
	char buffer[STACK_NAME_SIZE];

	for (size_t i = 0; i < (only_innermost ? MIN(count, 1) : count); i++) {
		const char *name = stack_frame_name(&frames[i], buffer);

		outbuf_append(key, name, strlen(name) + !only_innermost);
	}
	end_cell(key, start, !count ? KEY_NONE : only_innermost ? KEY_TEXT : KEY_STACK);
}

bool term_read(struct term_place place, const struct rubato_item *event, u64 *value, bool *negative)
{
	const struct schema_field *field;
	struct field_value whole;

	if (place.source != TERM_FIELD) {
		s32 number = place.source == TERM_TID ? event->task->tid : event->task->pid;

		*value = place.source == TERM_CPU ? event->cpu : number;
		*negative = false;
		return (s64)*value >= 0;
	}
	field = &event->type->class->fields[place.field];
	whole = field_get(event, place.field);
	if (place.element >= (s64)whole.length)
		return false;
	*value = place.element < 0 ?
			 whole.number :
			 field_load(field, whole.data + (size_t)place.element * field->size);
	*negative = field->is_signed && (s64)*value < 0;
	return true;
}

static void put_integer(struct outbuf *key, struct term_place place,
			const struct rubato_item *event)
{
	bool negative;
	u64 value;

	if (term_read(place, event, &value, &negative))
		key_put(key, negative ? KEY_NEGATIVE : KEY_NATURAL, &value, sizeof(value));
	else
		put_text(key, NULL, 0);
}

static bool is_text(const struct schema_field *field)
{
	return field->type == SCHEMA_STRING || field->type == SCHEMA_CHARS ||
	       field->type == SCHEMA_COMM;
}

static void put_field(struct outbuf *key, u32 index, const struct rubato_item *event,
		      field_speller *spell)
{
	struct field_value value;

	if (!is_text(&event->type->class->fields[index])) {
		put_spelled(key, index, event, spell, true);
		return;
	}
	value = field_get(event, index);
	put_text(key, value.data, value.length);
}

void key_put_term(struct outbuf *key, struct term_place place, const struct rubato_item *event,
		  const struct rubato_trace *trace, field_speller *spell)
{
	const struct schema_class *class = event->type->class;
	const struct task *task = event->task;

	if (term_is_integer(place, class)) {
		put_integer(key, place, event);
	} else if (place.source == TERM_FIELD) {
		put_field(key, place.field, event, spell);
	} else if (place.source == TERM_COMM) {
		put_text(key, task_is_named(task) ? task->comm : NULL, task->comm_length);
	} else if (place.source == TERM_CGROUP) {
		const char *path = cgroups_path(trace->cgroups, task);

		put_text(key, *path ? path : NULL, strlen(path));
	} else if (place.source == TERM_EVENT) {
		put_text(key, class->name, strlen(class->name));
	} else if (place.source == TERM_STACK || place.source == TERM_FUNCTION) {
		put_stack(key, event, place.source == TERM_FUNCTION);
	} else {
		put_text(key, NULL, 0);
	}
}

void key_put_look(struct outbuf *looks, struct term_place place, const struct rubato_item *event,
		  field_speller *spell)
{
	const struct schema_field *fields = event->type->class->fields;

	if (place.source != TERM_FIELD || place.element >= 0 || is_text(&fields[place.field]) ||
	    (fields[place.field].type == SCHEMA_INTEGER &&
	     fields[place.field].display == SCHEMA_DECIMAL))
		put_text(looks, NULL, 0);
	else
		put_spelled(looks, place.field, event, spell, false);
}

int key_compare(const struct key_cell *a, const struct key_cell *b, size_t cells)
{
	for (; cells; cells--, a = key_next(a), b = key_next(b)) {
		int order;

		if (a->kind != b->kind)
			return a->kind < b->kind ? -1 : 1;
		if (a->kind <= KEY_NATURAL)
			order = (*a->data > *b->data) - (*a->data < *b->data);
		else
			order = memcmp(a->data, b->data, MIN(a->length, b->length));
		if (order)
			return order;
		if (a->length != b->length)
			return a->length < b->length ? -1 : 1;
	}
	return 0;
}
