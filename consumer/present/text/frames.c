// SPDX-License-Identifier: MIT
#include "consumer/present/text/frames.h"

#include "consumer/base/text/json_write.h"

#define FRAME_OVERHEAD 384
#define FIELD_NAME_MAX 255

/* Of a frame's texts. */
struct lengths {
	size_t symbol;
	size_t object;
	size_t file;
};

static size_t length_of(const char *text)
{
	return text ? strlen(text) : 0;
}

static char *put_named(char *to, const struct stack_frame *frame, size_t length)
{
	to = escape_text(to, frame->symbol, length);
	return frame->offset ? put_hex(put_literal(to, "+"), frame->offset) : to;
}

char *frames_put_symbol(char *to, const struct rubato_item *event, u64 address)
{
	struct stack_frame frame = item_kernel_address(event, address);

	if (!frame.symbol)
		return put_hex(to, address);
	return put_named(to, &frame, strnlen(frame.symbol, FIELD_NAME_MAX));
}

char *frames_put_function(char *to, const struct rubato_item *event, u64 address)
{
	const char *symbol = item_kernel_address(event, address).symbol;

	if (!symbol)
		return put_hex(to, address);
	return escape_text(to, symbol, strnlen(symbol, FIELD_NAME_MAX));
}

/* With all that it takes to find the name later. */
static char *put_text_unnamed(char *to, const struct stack_frame *frame,
			      const struct lengths *lengths)
{
	to = put_hex(to, frame->address);
	if (!frame->object)
		return to;
	to = escape_text(put_literal(to, " ("), frame->object, lengths->object);
	to = put_literal(put_hex(put_literal(to, "+"), frame->offset), ")");
	if (frame->symbol)
		to = escape_text(put_literal(to, " in "), frame->symbol, lengths->symbol);
	if (frame->build_id)
		to = escape_text(put_literal(to, " build_id="), frame->build_id,
				 strlen(frame->build_id));
	return to;
}

static char *put_text_frame(char *to, const struct stack_frame *frame,
			    const struct lengths *lengths)
{
	to = put_literal(to, "\n\t");
	if (frame->symbol && !frame->unnamed) {
		to = put_named(to, frame, lengths->symbol);
		to = escape_text(put_literal(to, " ("), frame->object, lengths->object);
		to = put_literal(to, ")");
	} else {
		to = put_text_unnamed(to, frame, lengths);
	}
	if (frame->file)
		to = escape_text(put_literal(to, " at "), frame->file, lengths->file);
	if (frame->line)
		to = put_unsigned(put_literal(to, ":"), frame->line);
	return frame->inlined ? put_literal(to, " [inlined]") : to;
}

static char *put_json_frame(char *to, const struct stack_frame *frame,
			    const struct lengths *lengths)
{
	const char *symbol = frame->unnamed ? NULL : frame->symbol;
	const char *label = frame->unnamed ? frame->symbol : NULL;

	to = put_unsigned(put_literal(to, "{\"address\":"), frame->address);
	to = put_json_string(put_literal(to, ",\"symbol\":"), symbol, lengths->symbol);
	to = put_unsigned(put_literal(to, ",\"offset\":"), frame->offset);
	to = put_json_string(put_literal(to, ",\"object\":"), frame->object, lengths->object);
	to = frame->user ? put_literal(to, ",\"user\":true") : put_literal(to, ",\"user\":false");
	to = put_json_string(put_literal(to, ",\"label\":"), label, lengths->symbol);
	to = put_json_string(put_literal(to, ",\"build_id\":"), frame->build_id,
			     length_of(frame->build_id));
	to = put_json_string(put_literal(to, ",\"file\":"), frame->file, lengths->file);
	to = put_literal(to, ",\"line\":");
	to = frame->line ? put_unsigned(to, frame->line) : put_literal(to, "null");
	to = put_literal(to, ",\"inlined\":");
	return frame->inlined ? put_literal(to, "true}") : put_literal(to, "false}");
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
		return put_json_string(put_literal(to, "],\"stack_cut\":"), cut, length_of(cut));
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
		const struct lengths lengths = { length_of(frame->symbol), length_of(frame->object),
						 length_of(frame->file) };
		size_t texts = lengths.symbol + lengths.object + lengths.file + BUILD_ID_SIZE;
		char *to = outbuf_reserve(output, FRAME_OVERHEAD + ESCAPE_GROWTH * texts);

		if (!to)
			return output->failure;
		if (format == PRINTER_JSON)
			to = put_json_frame(stpcpy(to, i ? "," : "},\"stack\":["), frame, &lengths);
		else if (format == PRINTER_CSV)
			to = put_csv_frame(stpcpy(to, i ? "<" : " stack="), frame);
		else
			to = put_text_frame(to, frame, &lengths);
		if (i + 1 == count)
			to = put_end(to, format, item_stack_cut(event));
		outbuf_commit(output, to);
	}
	return count;
}
