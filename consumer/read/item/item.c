// SPDX-License-Identifier: MIT
#include "consumer/read/item/item.h"

#include "consumer/read/trace/packet.h"

/* The packet's walk has checked that every field lies within the payload. */
static const u8 *read_stored(const struct schema_field *field, const u8 *at,
			     struct field_value *value)
{
	u16 count;

	*value = (struct field_value){ .data = at };
	switch (field->type) {
	case SCHEMA_INTEGER:
		value->number = field_load(field, at);
		return at + field->size;
	case SCHEMA_STRING:
		value->length = strlen((const char *)at);
		return at + value->length + 1;
	case SCHEMA_CHARS:
		value->length = strnlen((const char *)at, field->length);
		return at + field->length;
	case SCHEMA_ARRAY:
		value->length = field->length;
		return at + (size_t)field->length * field->size;
	case SCHEMA_SEQUENCE:
		memcpy(&count, at, sizeof(count));
		value->data += sizeof(count);
		value->length = count;
		return value->data + (size_t)count * field->size;
	case SCHEMA_COMM:
		break;
	}
	return at;
}

const u8 *field_read(const struct rubato_item *item, const struct schema_field *field, const u8 *at,
		     struct field_value *value)
{
	if (field->type == SCHEMA_COMM) {
		const struct task *task = item->task;

		if (field->task_index >= 0 && item->tasks)
			task = task_table_find(item->tasks, field_number(item, field->task_index));
		*value = (struct field_value){ 0 };
		if (task && task->used)
			*value = (struct field_value){ 0, (const u8 *)task->comm,
						       task->comm_length };
		return at;
	}
	at = read_stored(field, at, value);
	for (u32 i = 0; i < item->unread_count; i++) {
		const struct unread_path *unread = &item->unread[i];

		if (field->type == SCHEMA_STRING && field->is_path &&
		    unread->argument == field->argument)
			*value = (struct field_value){ unread->address, (const u8 *)unread->path,
						       unread->path ? strlen(unread->path) : 0 };
	}
	return at;
}

struct field_value field_get(const struct rubato_item *item, u32 index)
{
	const struct schema_field *fields = item->type->class->fields;
	const u8 *at = item->payload;
	struct field_value value;

	if (fields[index].offset != SCHEMA_OFFSET_VARIES)
		at += fields[index].offset;
	else
		for (u32 i = 0; i < index; i++)
			at = read_stored(&fields[i], at, &value);
	field_read(item, &fields[index], at, &value);
	return value;
}

bool item_next_attached(const struct rubato_item *item, u32 *offset, struct rubato_item *attached)
{
	struct record record;
	u64 counter = 0;
	const u8 *start;
	long size;

	if (item->kind != RUBATO_ITEM_EVENT || *offset >= item->attached_size)
		return false;
	start = item->payload + item->size;
	size = record_parse(item->stream->recording, start + *offset, start + item->attached_size,
			    &counter, &record);
	if (size <= 0)
		return false;
	*offset += size;
	*attached = *item;
	attached->type = record.type;
	attached->text = NULL;
	attached->payload = record.payload;
	attached->size = record.size;
	attached->attached_size = attached->unread_count = 0;
	return true;
}

enum rubato_item_kind rubato_item_kind(const struct rubato_item *item)
{
	return item->kind;
}

uint64_t rubato_item_time(const struct rubato_item *item)
{
	return item->stamp.time;
}

uint64_t rubato_item_error_ns(const struct rubato_item *item)
{
	return item->stamp.error;
}

uint64_t rubato_item_counter(const struct rubato_item *item)
{
	return item->counter;
}

int rubato_item_cpu(const struct rubato_item *item)
{
	return item->cpu;
}

int rubato_item_tid(const struct rubato_item *item)
{
	return item->task->tid;
}

int rubato_item_pid(const struct rubato_item *item)
{
	return item->task->pid;
}

const char *rubato_item_comm(const struct rubato_item *item)
{
	return item->task->comm;
}

uint64_t rubato_item_cgroup(const struct rubato_item *item)
{
	return item->task->cgroup;
}

uint64_t rubato_item_task_start(const struct rubato_item *item)
{
	return item->task->start_ns;
}

const char *rubato_item_name(const struct rubato_item *item)
{
	return item->kind == RUBATO_ITEM_EVENT ? item->type->class->name : NULL;
}

uint64_t rubato_item_lost(const struct rubato_item *item)
{
	return item->lost;
}

uint64_t rubato_item_lost_since(const struct rubato_item *item)
{
	return item->since;
}

const char *rubato_item_message(const struct rubato_item *item)
{
	return item->message;
}

const char *rubato_item_text(const struct rubato_item *item, size_t *length)
{
	if (item->text)
		*length = item->text_length;
	return item->text;
}

int rubato_field_count(const struct rubato_item *item)
{
	return item->kind == RUBATO_ITEM_EVENT ? item->type->class->field_count : 0;
}

int rubato_field_find(const struct rubato_item *item, const char *name)
{
	return rubato_field_count(item) ? schema_field_index(item->type->class, name) : -ENOENT;
}

static const struct schema_field *field_at(const struct rubato_item *item, int index)
{
	if (index < 0 || index >= rubato_field_count(item))
		return NULL;
	return &item->type->class->fields[index];
}

const char *rubato_field_name(const struct rubato_item *item, int index)
{
	const struct schema_field *field = field_at(item, index);

	return field ? field->name : NULL;
}

int rubato_field_type(const struct rubato_item *item, int index)
{
	const struct schema_field *field = field_at(item, index);

	if (!field)
		return -ENOENT;
	if (field->display == SCHEMA_REAL)
		return RUBATO_FIELD_REAL;
	if (field->type == SCHEMA_INTEGER)
		return field->is_signed ? RUBATO_FIELD_SIGNED : RUBATO_FIELD_UNSIGNED;
	if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
		return field->is_signed ? RUBATO_FIELD_SIGNED_ARRAY : RUBATO_FIELD_UNSIGNED_ARRAY;
	return RUBATO_FIELD_TEXT;
}

int rubato_field_integer(const struct rubato_item *item, int index, int64_t *value)
{
	int type = rubato_field_type(item, index);

	if (type != RUBATO_FIELD_SIGNED && type != RUBATO_FIELD_UNSIGNED)
		return error_negative(type);
	*value = field_number(item, index);
	return 0;
}

int rubato_field_real(const struct rubato_item *item, int index, double *value)
{
	int type = rubato_field_type(item, index);

	if (type != RUBATO_FIELD_REAL)
		return error_negative(type);
	memcpy(value, &(u64){ field_number(item, index) }, sizeof(*value));
	return 0;
}

int rubato_field_text(const struct rubato_item *item, int index, const char **text, size_t *length)
{
	int type = rubato_field_type(item, index);
	struct field_value value;

	if (type != RUBATO_FIELD_TEXT)
		return error_negative(type);
	value = field_get(item, index);
	if (!value.data)
		return -ENODATA;
	*text = (const char *)value.data;
	*length = value.length;
	return 0;
}

int rubato_field_array(const struct rubato_item *item, int index, int64_t *values, size_t capacity)
{
	int type = rubato_field_type(item, index);
	const struct schema_field *field;
	struct field_value value;

	if (type != RUBATO_FIELD_SIGNED_ARRAY && type != RUBATO_FIELD_UNSIGNED_ARRAY)
		return error_negative(type);
	field = &item->type->class->fields[index];
	value = field_get(item, index);
	for (size_t i = 0; i < value.length && i < capacity; i++)
		values[i] = field_load(field, value.data + i * field->size);
	return value.length;
}
