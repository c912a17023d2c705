// SPDX-License-Identifier: MIT
#include "consumer/read/item/message.h"

#define SUBSTITUTE '\x1a'

enum printk_field {
	PRINTK_FILE,
	PRINTK_LINE,
	PRINTK_MESSAGE,
	PRINTK_FORMAT,
	PRINTK_ARGUMENTS,
	PRINTK_STRINGS
};

int message_field(const struct schema_class *class)
{
	if (class->id == RUBATO_ID_PRINTK || !strcmp(class->name, MESSAGE_LOG_NAME))
		return schema_field_index(class, "message");
	return -ENOENT;
}

void message_space_release(struct message_space *space)
{
	free(space->text.bytes);
	free(space->payload.bytes);
}

int message_put_text(struct message_space *space, struct rubato_item *item)
{
	size_t length = space->text.length;
	char *at, *end;

	if (log_text_append(&space->payload, space->text.bytes, length + 1))
		return -ENOMEM;
	/* A %c can give a NUL, which would end the field. */
	end = space->payload.bytes + space->payload.length - 1;
	for (at = end - length; (at = memchr(at, '\0', end - at));)
		*at = SUBSTITUTE;
	item->text = space->text.bytes;
	item->text_length = length;
	return 0;
}

static bool take_values(const struct log_template *template, const struct rubato_item *event,
			struct log_values *values)
{
	const struct rubato_signature *signature = &template->signature;
	struct field_value numbers = field_get(event, PRINTK_ARGUMENTS);
	struct field_value strings = field_get(event, PRINTK_STRINGS);

	if (signature->count != numbers.length || signature->has_floats || signature->uses_errno)
		return false;
	for (int i = 0; i < signature->count; i++) {
		union log_value *value = &values->arguments[i];
		s64 number;

		memcpy(&number, numbers.data + i * sizeof(number), sizeof(number));
		if (signature->types[i] != RUBATO_FORMAT_STRING) {
			value->integer = signature->types[i] == RUBATO_FORMAT_INT ? (s32)number :
										    number;
			continue;
		}
		if ((u64)number > strings.length)
			return false;
		value->string.bytes = (const char *)strings.data;
		value->string.length = number;
		strings.data += number;
		strings.length -= number;
	}
	return true;
}

static int render_printk(struct log_text *text, const struct rubato_item *event)
{
	static const char damaged[] = "(damaged message)\n";
	struct field_value ready = field_get(event, PRINTK_MESSAGE);
	const char *format = (const char *)field_get(event, PRINTK_FORMAT).data;
	CLEANUP(free) struct log_template *template = NULL;
	struct log_values values;
	int ret;

	if (ready.length)
		return log_text_append(text, ready.data, ready.length);
	/* The module extends a long to 64 bits as its conversion says. */
	ret = log_template_new(format, sizeof(u64), &template);
	if (ret == -ENOMEM)
		return ret;
	if (ret || !take_values(template, event, &values))
		return log_text_append(text, damaged, sizeof(damaged) - 1);
	return log_template_render(template, &values, text);
}

int message_complete_printk(struct message_space *space, struct rubato_item *event)
{
	const u8 *message = field_get(event, PRINTK_MESSAGE).data;
	const u8 *rest = field_get(event, PRINTK_FORMAT).data;
	const u8 *end = event->payload + event->size + event->attached_size;
	struct log_text *payload = &space->payload;

	space->text.length = payload->length = 0;
	if (render_printk(&space->text, event) ||
	    log_text_append(payload, event->payload, message - event->payload) ||
	    message_put_text(space, event) || log_text_append(payload, rest, end - rest))
		return -ENOMEM;
	event->payload = (const u8 *)payload->bytes;
	event->size = payload->length - event->attached_size;
	return 0;
}
