// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/steps.h"

#include <sys/param.h>

#include "consumer/format/kernel/task_state.h"

const u8 *step_bytes(const struct step *step, const struct kernel_record *record, u32 *size)
{
	u32 offset = step->offset, length = step->size ?: record->size;

	if (step->kind == STEP_STRING || step->kind == STEP_ARRAY) {
		u32 place = page_u32(record->data + offset, false);

		offset = (place & 0xffff) + (step->relative ? offset + sizeof(place) : 0);
		length = place >> 16;
	}
	offset = MIN(offset, record->size);
	*size = MIN(length, record->size - offset);
	return record->data + offset;
}

static u8 *put_text(u8 *at, const u8 *text, u32 length)
{
	at = mempcpy(at, text, length);
	*at = '\0';
	return at + 1;
}

/* As the module takes what is written to its device. */
static u8 *put_mark(u8 *at, const u8 *text, u32 length)
{
	*at = RUBATO_MARK_POINT;
	if (length && text[length - 1] == '\n')
		length--;
	if (length && (*text == RUBATO_MARK_BEGIN_BYTE || *text == RUBATO_MARK_END_BYTE)) {
		*at = *text++ == RUBATO_MARK_BEGIN_BYTE ? RUBATO_MARK_BEGIN : RUBATO_MARK_END;
		length--;
	}
	return put_text(at + 1, text, length);
}

/* These return NULL if there is no room. */
static u8 *put_varying(u8 *at, size_t room, const struct step *step,
		       const struct kernel_record *record)
{
	u32 size;
	const u8 *bytes = step_bytes(step, record, &size);
	u16 count;

	if (step->kind != STEP_ARRAY)
		size = strnlen((const char *)bytes, size);
	if (size + sizeof(count) > room)
		return NULL;
	if (step->kind == STEP_MARK)
		return put_mark(at, bytes, size);
	if (step->kind != STEP_ARRAY)
		return put_text(at, bytes, size);
	count = size / step->size;
	at = mempcpy(at, &count, sizeof(count));
	return mempcpy(at, bytes, (size_t)count * step->size);
}

static u8 *put_integer(u8 *at, u64 value, u32 size)
{
	memcpy(at, &value, sizeof(value));
	return at + size;
}

static u8 *put_path(u8 *at, const struct step *step, u64 address, struct draft *draft)
{
	if (draft->path_count < RUBATO_SYSCALL_PATHS)
		draft->paths[draft->path_count++] =
			(struct rubato_unread_path_record){ step->stored, .address = address };
	return put_integer(at, 0, 1);
}

static u8 *follow(const struct recipe *recipe, const struct step *step,
		  const struct kernel_record *record, u8 *at, struct draft *draft)
{
	size_t room = draft->payload + RUBATO_BRIDGE_PAYLOAD_MAX - at;
	const u8 *data = record->data;

	if (room < sizeof(u64))
		return NULL;
	switch (step->kind) {
	case STEP_BYTES:
		if (step->size > sizeof(u64))
			return step->size <= room ? mempcpy(at, data + step->offset, step->size) :
						    NULL;
		memcpy(at, data + step->offset, sizeof(u64));
		return at + step->size;
	case STEP_UNSIGNED:
	case STEP_SIGNED:
		return put_integer(at, step_integer(step, data), step->stored);
	case STEP_STATE:
		return put_integer(at,
				   task_state_of_bits(step_integer(step, data), recipe->letters),
				   step->stored);
	case STEP_CONTEXT:
		return put_integer(at, record_context(record), 1);
	case STEP_PATH:
		return put_path(at, step, step_integer(step, data), draft);
	default:
		return put_varying(at, room, step, record);
	}
}

bool steps_follow(const struct recipe *recipe, const struct kernel_record *record,
		  struct draft *draft)
{
	u8 *at = draft->payload + recipe->moved_size;

	draft->path_count = 0;
	steps_move(recipe, record->data, draft->payload);
	for (u32 i = 0; i < recipe->step_count; i++) {
		at = follow(recipe, &recipe->steps[i], record, at, draft);
		if (!at)
			return false;
	}
	draft->size = at - draft->payload;
	return true;
}
