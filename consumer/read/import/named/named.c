// SPDX-License-Identifier: MIT
#include "consumer/read/import/named/named.h"

#include "consumer/read/import/named/groups.h"
#include "consumer/read/import/named/lessons.h"
#include "consumer/read/import/named/types.h"

struct draft {
	u32 path_count;
	struct rubato_unread_path_record paths[RUBATO_SYSCALL_ARGUMENTS];
	struct attachment attachments[RUBATO_SYSCALL_ARGUMENTS];
	u8 payload[NAMED_PAYLOAD_MAX + sizeof(u64)]; /* integers are written whole */
};

int named_add_class(struct import *import, const char *name, struct schema_field *fields, u32 count,
		    struct named_class *named)
{
	char full_name[SCHEMA_NAME_MAX + 1];
	struct schema_class class = { .name = full_name, .fields = fields, .field_count = count };
	int id;

	snprintf(full_name, sizeof(full_name), "%s:%s", group_of_event(name), name);
	for (u32 i = 0; i < count; i++)
		type_refine(full_name, i, &fields[i]);
	if (!types_suffice(&class))
		return -EBADMSG;
	lessons_find(&class, named);
	if (named->role == NAMED_SWITCH)
		class.context = "next_pid";
	id = import_add_class(import, &class);
	if (id < 0)
		return id;
	named->class = schema_class_by_id(import->schema, id);
	return 0;
}

static void note_unread_path(struct draft *draft, const struct schema_field *field, u64 address)
{
	struct rubato_unread_path_record *path = &draft->paths[draft->path_count];

	*path = (struct rubato_unread_path_record){ .argument = field->argument,
						    .address = address };
	draft->attachments[draft->path_count++] = (struct attachment){ RUBATO_ID_UNREAD_PATH,
								       sizeof(*path), path };
}

/* Of a field that is no integer. Returns where it ends, or NULL if it has no room. */
static u8 *put_bytes(struct draft *draft, u8 *at, const struct schema_field *field,
		     const struct named_value *value)
{
	size_t room = draft->payload + NAMED_PAYLOAD_MAX - at;
	size_t size = value->data ? value->size : 0, stored;
	const void *data = value->data ?: "";

	if (field->type == SCHEMA_SEQUENCE) {
		u16 count = size / field->size;

		if (sizeof(count) + size > room)
			return NULL;
		return mempcpy(mempcpy(at, &count, sizeof(count)), data, size);
	}
	if (field->type == SCHEMA_ARRAY) {
		stored = (size_t)field->length * field->size;
	} else {
		size = strnlen(data, size);
		stored = size + 1;
	}
	if (stored > room)
		return NULL;
	size = MIN(size, stored);
	memset(mempcpy(at, data, size), 0, stored - size);
	if (field->is_path && !value->data)
		note_unread_path(draft, field, value->number);
	return at + stored;
}

/* Returns the payload's size, or -1 if it is too large. */
static int fill(struct draft *draft, const struct schema_class *class,
		const struct named_value *values)
{
	u8 *at = draft->payload;

	draft->path_count = 0;
	for (u32 i = 0; i < class->field_count; i++) {
		const struct schema_field *field = &class->fields[i];

		if (likely(field->type == SCHEMA_INTEGER)) {
			memcpy(at, &values[i].number, sizeof(u64));
			at += field->size;
		} else if (field->type != SCHEMA_COMM) {
			at = put_bytes(draft, at, field, &values[i]);
		}
		if (unlikely(!at || at > draft->payload + NAMED_PAYLOAD_MAX))
			return -1;
	}
	return (int)(at - draft->payload);
}

static const struct packed_task *task_of(struct import *import, struct packer *packer, s32 tid,
					 u64 time)
{
	return tid ? roster_at(roster_get(import->roster, tid, time), time) : &packer->idle;
}

bool named_put(struct import *import, const struct named_class *named,
	       const struct named_event *event)
{
	struct packer *packer = import_packer(import, event->cpu);
	struct packed_event packed = { .time = event->time, .id = named->class->id };
	struct draft draft;
	int size = fill(&draft, named->class, event->values);
	s32 other = -1;

	if (!packer)
		return false;
	if (unlikely(size < 0)) {
		import_lose(import, event->cpu, 1, event->time);
		return false;
	}
	if (named->role)
		other = lessons_take(import, named, event);
	packed.task = task_of(import, packer, event->tid, event->time);
	packed.switches = named->role == NAMED_SWITCH;
	if (other > 0 || packed.switches)
		packed.other = task_of(import, packer, other, event->time);
	packed.size = size;
	packed.payload = draft.payload;
	packed.attachments = draft.attachments;
	packed.attachment_count = draft.path_count;
	return packer_put(packer, &packed);
}
