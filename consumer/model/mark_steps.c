// SPDX-License-Identifier: MIT
#include "consumer/model/mark_steps.h"

#include <math.h>

#include "common/atrace.h"
#include "common/payload.h"

#define NUMBER_MAX 64

struct mark_fields {
	s64 kind;
	struct field_value text;
};

struct marker_fields {
	struct field_value buf;
};

static struct field_value text_of(const char *text, u32 length)
{
	return (struct field_value){ 0, (const u8 *)text, length };
}

static bool read_value(struct mark_step *step)
{
	char text[NUMBER_MAX] = "", *end;

	if (!step->argument.data || !step->argument.length || step->argument.length >= sizeof(text))
		return false;
	memcpy(text, step->argument.data, step->argument.length);
	errno = 0;
	step->integer = strtoll(text, &end, 10);
	step->is_integer = !*end && !errno;
	step->value = step->is_integer ? (double)step->integer : strtod(text, &end);
	return !*end && isfinite(step->value);
}

static bool read_atrace(struct field_value text, struct mark_step *step)
{
	struct atrace found;

	if (!atrace_parse((const char *)text.data, text.length, &found))
		return false;
	*step = (struct mark_step){
		.pairing = found.argument ? PAIR_BY_COOKIE : PAIR_NESTED_ATRACE,
		.name = text_of(found.name, found.name_length),
		.argument = text_of(found.argument, found.argument_length),
		.pid = found.pid,
	};
	if (found.letter == 'B' || found.letter == 'S')
		step->action = MARK_BEGINS;
	else if (found.letter == 'E' || found.letter == 'F')
		step->action = MARK_ENDS;
	else if (found.letter == 'C')
		step->action = MARK_STATES;
	return step->action != MARK_STATES || read_value(step);
}

static void on_mark(void *self, const struct event *event, const void *fields)
{
	const struct mark_subscriber *subscriber = self;
	const struct mark_fields *mark = fields;
	bool is_logged = !event->item->stream;
	struct mark_step step;

	if (is_logged || mark->kind != RUBATO_MARK_POINT || !read_atrace(mark->text, &step)) {
		step = (struct mark_step){ .name = mark->text, .pid = -1, .is_plain = true };
		step.pairing = is_logged ? PAIR_NESTED_LIBRARY : PAIR_BY_TEXT;
		if (mark->kind == RUBATO_MARK_BEGIN)
			step.action = MARK_BEGINS;
		else if (mark->kind == RUBATO_MARK_END)
			step.action = MARK_ENDS;
	}
	subscriber->take(subscriber->model, event, &step);
}

static void on_marker(void *self, const struct event *event, const void *fields)
{
	const struct mark_subscriber *subscriber = self;
	struct field_value text = ((const struct marker_fields *)fields)->buf;
	struct mark_step step;

	if (text.length && text.data[text.length - 1] == '\n')
		text.length--;
	if (!read_atrace(text, &step))
		step = (struct mark_step){ .name = text, .pid = -1 };
	subscriber->take(subscriber->model, event, &step);
}

void mark_steps_subscribe(struct mark_subscriber *subscriber)
{
	static const struct event_field mark_fields[] = { NUMBER_FIELD(mark_fields, kind),
							  TEXT_FIELD(mark_fields, text),
							  { 0 } };
	static const struct event_field marker_fields[] = { TEXT_FIELD(marker_fields, buf), { 0 } };

	model_on(subscriber->model, MARK_EVENT, mark_fields, on_mark, subscriber);
	model_on(subscriber->model, MARKER_EVENT, marker_fields, on_marker, subscriber);
}
