// SPDX-License-Identifier: MIT
#include "consumer/read/item/log_mark.h"

#include <sys/param.h>

#include "common/payload.h"

static const u8 event_kinds[] = {
	[RUBATO_LOG_BEGIN] = RUBATO_MARK_BEGIN,
	[RUBATO_LOG_END] = RUBATO_MARK_END,
	[RUBATO_LOG_INSTANT] = RUBATO_MARK_POINT,
};

bool log_mark_read(const struct log_message *message, struct log_mark *mark)
{
	const struct log_site *site = message->site;
	const struct rubato_signature *signature = &site->template->signature;
	const union log_value *values = message->values.arguments;
	u32 kind = site->line - RUBATO_LOG_MARK_LINE;
	int named_at = rubato_log_mark_has_value(kind);

	if (likely(kind >= RUBATO_LOG_MARKS))
		return false;
	if (named_at && (!signature->count || signature->types[0] != RUBATO_FORMAT_LONG_LONG))
		return false;
	*mark = (struct log_mark){ kind, message->time, named_at ? values[0].integer : 0 };
	if (signature->count > named_at && signature->types[named_at] == RUBATO_FORMAT_STRING) {
		mark->name = values[named_at].string.bytes ?: "";
		mark->length = strnlen(mark->name,
				       MIN(values[named_at].string.length, RUBATO_LOG_NAME_MAX));
	} else {
		mark->name = site->file;
		mark->length = strnlen(site->file, RUBATO_LOG_NAME_MAX);
	}
	return kind != RUBATO_LOG_LOST || (mark->value > 0 && mark->value <= UINT32_MAX);
}

u32 log_mark_pack(const struct log_mark *mark, u8 payload[LOG_MARK_PAYLOAD_MAX])
{
	u8 *at = payload;

	if (mark->kind == RUBATO_LOG_COUNTER)
		at = mempcpy(at, &mark->value, sizeof(mark->value));
	else
		*at++ = event_kinds[mark->kind];
	at = mempcpy(at, mark->name, mark->length);
	*at++ = '\0';
	return at - payload;
}

struct log_mark log_mark_of(const struct rubato_item *item)
{
	struct log_mark mark = { RUBATO_LOG_LOST, item->stamp.time, (s64)item->lost, "" };
	struct field_value name;

	if (item->kind != RUBATO_ITEM_EVENT)
		return mark;
	name = field_get(item, 1);
	mark.name = (const char *)name.data;
	mark.length = name.length;
	mark.kind = RUBATO_LOG_COUNTER;
	mark.value = (s64)field_number(item, 0);
	for (u32 kind = 0;
	     item->type->class->id == RUBATO_ID_MARK && kind < ARRAY_SIZE(event_kinds); kind++)
		if (event_kinds[kind] == mark.value)
			mark.kind = kind;
	return mark;
}
