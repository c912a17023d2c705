// SPDX-License-Identifier: MIT
#include "consumer/present/text/frames.h"

#include "consumer/base/text/json_write.h"

#define FRAME_OVERHEAD 224
#define FIELD_NAME_MAX 255

static char *put_named(char *to, const struct stack_frame *frame, size_t limit)
{
	to = escape_text(to, frame->symbol, strnlen(frame->symbol, limit));
	return frame->offset ? put_hex(put_literal(to, "+"), frame->offset) : to;
}

char *frames_put_symbol(char *to, const struct rubato_item *event, u64 address)
{
	struct stack_frame frame = item_kernel_address(event, address);

	return frame.symbol ? put_named(to, &frame, FIELD_NAME_MAX) : put_hex(to, address);
}

static char *put_text_frame(char *to, const struct stack_frame *frame)
{
	to = put_literal(to, "\n\t");
	to = frame->symbol ? put_named(to, frame, strlen(frame->symbol)) :
			     put_hex(to, frame->address);
	if (!frame->object)
		return to;
	to = escape_text(put_literal(to, " ("), frame->object, strlen(frame->object));
	if (!frame->symbol)
		to = put_hex(put_literal(to, "+"), frame->offset);
	return put_literal(to, ")");
}

static char *put_json_text(char *to, const char *text)
{
	return put_json_string(to, text, text ? strlen(text) : 0);
}

static char *put_json_frame(char *to, const struct stack_frame *frame)
{
	to = put_unsigned(put_literal(to, "{\"address\":"), frame->address);
	to = put_json_text(put_literal(to, ",\"symbol\":"), frame->symbol);
	to = put_unsigned(put_literal(to, ",\"offset\":"), frame->offset);
	to = put_json_text(put_literal(to, ",\"object\":"), frame->object);
	return stpcpy(to, frame->user ? ",\"user\":true}" : ",\"user\":false}");
}

static char *put_csv_frame(char *to, const struct stack_frame *frame)
{
	char buffer[STACK_NAME_SIZE];
	const char *name = stack_frame_name(frame, buffer);

	return escape_csv(to, name, strlen(name));
}

static char *put_end(char *to, enum printer_format format, const char *cut)
{
	if (format == PRINTER_JSON)
		return put_json_text(put_literal(to, "],\"stack_cut\":"), cut);
	if (!cut)
		return to;
	if (format == PRINTER_CSV)
		return put_literal(to, "<[cut short]");
	return to + sprintf(to, "\n\t[cut short: %s]", cut);
}

int frames_put(struct outbuf *output, enum printer_format format, const struct rubato_item *event)
{
	struct stack_frame frames[STACK_FRAMES_MAX];
	size_t count = item_stack(event, frames);

	for (size_t i = 0; i < count; i++) {
		const struct stack_frame *frame = &frames[i];
		size_t texts = strlen(frame->symbol ?: "") + strlen(frame->object ?: "");
		char *to = outbuf_reserve(output, FRAME_OVERHEAD + ESCAPE_GROWTH * texts);

		if (!to)
			return output->failure;
		if (format == PRINTER_JSON)
			to = put_json_frame(stpcpy(to, i ? "," : "},\"stack\":["), frame);
		else if (format == PRINTER_CSV)
			to = put_csv_frame(stpcpy(to, i ? "<" : " stack="), frame);
		else
			to = put_text_frame(to, frame);
		if (i + 1 == count)
			to = put_end(to, format, item_stack_cut(event));
		outbuf_commit(output, to);
	}
	return count;
}
