// SPDX-License-Identifier: MIT
#include "consumer/present/text/printer.h"

#include "consumer/base/text/json_write.h"
#include "consumer/base/text/value.h"
#include "consumer/present/text/fields.h"
#include "consumer/present/text/frames.h"

#define FRAME_SIZE 512 /* the most that a line takes, its name and fields apart */
#define CONTEXT_SIZE 192
#define CONTEXTS 64
#define SECONDS_WIDTH 6
#define COMM_WIDTH 15
#define IDS_WIDTH 8

const char *const printer_format_names[] = { "text", "json", "csv", "message", NULL };

enum printer_format printer_format_for(enum printer_format format, int fd)
{
	return format == PRINTER_MESSAGE && isatty(fd) ? PRINTER_ESCAPED_MESSAGE : format;
}

/* The CPU and task as a line shows them. Most events repeat those of their CPU's last one. */
struct context {
	int cpu;
	s32 tid;
	s32 pid;
	char comm[RUBATO_COMM_SIZE];
	size_t length;
	char text[CONTEXT_SIZE];
};

struct printer {
	enum printer_format format;
	struct outbuf *output;
	struct time_style time;
	struct class_form **forms; /* by record_type.index */
	size_t form_count;
	struct context contexts[CONTEXTS];
};

struct printer *printer_new(enum printer_format format, struct outbuf *output)
{
	struct printer *printer = calloc(1, sizeof(*printer));

	if (printer) {
		printer->format = format;
		printer->output = output;
	}
	return printer;
}

void printer_forget_classes(struct printer *printer)
{
	while (printer->form_count)
		free(printer->forms[--printer->form_count]);
}

void printer_free(struct printer *printer)
{
	if (!printer)
		return;
	printer_forget_classes(printer);
	free(printer->forms);
	free(printer);
}

void printer_set_time_style(struct printer *printer, const struct time_style *style)
{
	printer->time = *style;
}

static struct class_form *make_form(struct printer *printer, const struct record_type *type)
{
	if (type->index >= printer->form_count) {
		size_t count = 2 * (size_t)type->index + 1;
		struct class_form **forms = reallocarray(printer->forms, count, sizeof(*forms));

		if (!forms)
			return NULL;
		while (printer->form_count < count)
			forms[printer->form_count++] = NULL;
		printer->forms = forms;
	}
	return printer->forms[type->index] = class_form_new(type->class,
							    printer->format == PRINTER_JSON);
}

static inline struct class_form *get_form(struct printer *printer, const struct record_type *type)
{
	if (likely(type->index < printer->form_count && printer->forms[type->index]))
		return printer->forms[type->index];
	return make_form(printer, type);
}

static char *put_spaces(char *to, ptrdiff_t count)
{
	memset(to, ' ', 16);
	return to + (count > 0 ? count : 0);
}

static char *put_optional(char *to, int value, const char *none)
{
	return value < 0 ? stpcpy(to, none) : put_unsigned(to, value);
}

static char *put_text_context(char *to, const struct rubato_item *item)
{
	const struct task *task = item->task;
	char *start;

	to = put_literal(to, " [");
	if (item->cpu >= 0 && item->cpu < 100)
		to = put_bytes(to, "00", 1 + (item->cpu < 10));
	start = to = put_literal(put_optional(to, item->cpu, "---"), "] ");
	to = task->comm_length ? escape_text(to, task->comm, task->comm_length) :
				 put_literal(to, "-");
	start = to = put_spaces(to, COMM_WIDTH - (to - start));
	to = put_literal(to, " ");
	if (task->pid >= 0 && task->pid != task->tid)
		to = put_literal(put_unsigned(to, task->pid), "/");
	to = put_optional(to, task->tid, "-");
	return put_literal(put_spaces(to, IDS_WIDTH - (to - start)), " ");
}

static char *put_json_context(char *to, const struct rubato_item *item)
{
	const struct task *task = item->task;

	to = put_optional(put_literal(to, ",\"cpu\":"), item->cpu, "null");
	to = put_optional(put_literal(to, ",\"pid\":"), task->pid, "null");
	to = put_optional(put_literal(to, ",\"tid\":"), task->tid, "null");
	to = put_literal(to, ",\"comm\":");
	to = put_json_string(to, task_is_named(task) ? task->comm : NULL, task->comm_length);
	return put_literal(to, ",\"event\":\"");
}

static char *put_csv_context(char *to, const struct rubato_item *item)
{
	const struct task *task = item->task;

	to = put_optional(put_literal(to, ","), item->cpu, "");
	to = put_optional(put_literal(to, ","), task->pid, "");
	to = put_optional(put_literal(to, ","), task->tid, "");
	to = escape_csv(put_literal(to, ",\""), task->comm, task->comm_length);
	return put_literal(to, "\",\"");
}

static inline char *put_context(char *to, struct printer *printer, const struct rubato_item *item)
{
	static char *(*const makers[])(char *, const struct rubato_item *) = { put_text_context,
									       put_json_context,
									       put_csv_context };
	const struct task *task = item->task;
	struct context *context = &printer->contexts[(item->cpu * 17U + task->tid) % CONTEXTS];

	if (unlikely(!context->length || context->cpu != item->cpu || context->tid != task->tid ||
		     context->pid != task->pid ||
		     memcmp(context->comm, task->comm, RUBATO_COMM_SIZE))) {
		*context = (struct context){ item->cpu, task->tid, task->pid };
		memcpy(context->comm, task->comm, RUBATO_COMM_SIZE);
		context->length = makers[printer->format](context->text, item) - context->text;
	}
	memcpy(to, context->text, 64);
	if (unlikely(context->length > 64))
		memcpy(to, context->text, context->length);
	return to + context->length;
}

static inline char *put_seconds(char *to, u64 time)
{
	u32 fraction = time % NS_PER_SECOND;

	to = put_literal(put_unsigned(to, time / NS_PER_SECOND), ".");
	*to++ = '0' + fraction / 100000000;
	return put_eight_digits(to, fraction % 100000000);
}

static inline char *put_text_time(char *to, const struct rubato_item *item)
{
	int digits = 1;

	for (u64 limit = 10 * NS_PER_SECOND; digits < SECONDS_WIDTH && item->stamp.time >= limit;
	     limit *= 10)
		digits++;
	return put_seconds(put_spaces(to, SECONDS_WIDTH - digits), item->stamp.time);
}

/* All that comes before the event's name. */
static inline char *put_head(char *to, struct printer *printer, const struct rubato_item *item)
{
	bool known = item->stamp.error != RUBATO_ERROR_UNKNOWN;
	bool styled = unlikely(printer->time.kind != SHOW_BOOT);

	switch (printer->format) {
	case PRINTER_TEXT:
		to = styled ? put_styled_time(to, &printer->time, item, true) :
			      put_text_time(to, item);
		break;
	case PRINTER_JSON:
		to = put_unsigned(put_literal(to, "{\"time\":"), item->stamp.time);
		to = put_literal(to, ",\"error_ns\":");
		to = known ? put_unsigned(to, item->stamp.error) : put_literal(to, "null");
		if (styled) {
			to = stpcpy(put_literal(to, ",\""), time_style_names[printer->time.kind]);
			to = put_styled_time(put_literal(to, "\":"), &printer->time, item, false);
		}
		break;
	default:
		if (styled)
			to = put_literal(put_styled_time(to, &printer->time, item, false), ",");
		to = put_literal(put_unsigned(to, item->stamp.time), ",");
		to = known ? put_unsigned(to, item->stamp.error) : to;
		break;
	}
	return put_context(to, printer, item);
}

char *printer_put_head(char *to, struct printer *printer, const struct rubato_item *item)
{
	return put_head(to, printer, item);
}

/* Turns text that is already safe for a terminal into the inside of a quoted CSV cell. */
static char *double_quotes(char *start, char *end)
{
	size_t quotes = 0;
	char *to;

	for (const char *at = start; (at = memchr(at, '"', end - at)); at++)
		quotes++;
	to = end + quotes;
	for (char *from = end; to != from;) {
		*--to = *--from;
		if (*from == '"')
			*--to = '"';
	}
	return end + quotes;
}

static char *put_csv_event(char *to, struct class_form *form, const struct rubato_item *event)
{
	const char *name = event->type->class->name;
	char *start = put_literal(escape_csv(to, name, strlen(name)), "\",");

	/* The space before the first field gives way to the cell's quote. */
	to = put_fields(start, form, event);
	to = to == start ? start + 1 : double_quotes(start + 1, to);
	*start = '"';
	return to;
}

/* Those that are no paths or stacks, each as ` name{ a=1}` or as a key in "attached". */
static int put_attached(struct printer *printer, const struct rubato_item *event)
{
	bool json = printer->format == PRINTER_JSON, first = true;
	struct rubato_item attached;
	char *to, *start;

	for (u32 offset = 0; item_next_attached(event, &offset, &attached);) {
		struct class_form *form = get_form(printer, attached.type);

		if (attached.type->class->id == RUBATO_ID_UNREAD_PATH ||
		    attached.type->class->id == RUBATO_ID_STACK_ORIGIN ||
		    record_is_stack(attached.type->class->id))
			continue;
		if (!form)
			return -ENOMEM;
		start = outbuf_reserve(printer->output,
				       FRAME_SIZE + 2 * fields_size(form, &attached));
		if (!start)
			return printer->output->failure;
		if (json) {
			to = stpcpy(start, first ? "},\"attached\":{\"" : ",\"");
			to = put_literal(put_piece(to, form->name), "\":{");
			to = put_literal(put_fields(to, form, &attached), "}");
		} else {
			to = put_literal(put_piece(put_literal(start, " "), form->name), "{");
			to = put_literal(put_fields(to, form, &attached), " }");
		}
		outbuf_commit(printer->output,
			      printer->format == PRINTER_CSV ? double_quotes(start, to) : to);
		first = false;
	}
	return 0;
}

static inline char *put_tail(char *to, const struct printer *printer)
{
	if (printer->format == PRINTER_JSON)
		return put_literal(to, "}}\n");
	return printer->format == PRINTER_CSV ? put_literal(to, "\"\n") : put_literal(to, "\n");
}

static int put_event(struct printer *printer, const struct rubato_item *event)
{
	struct class_form *form = get_form(printer, event->type);
	char *to;
	int ret;

	if (unlikely(!form))
		return -ENOMEM;
	to = outbuf_reserve(printer->output, FRAME_SIZE + 2 * fields_size(form, event));
	if (unlikely(!to))
		return printer->output->failure;
	to = put_head(to, printer, event);
	if (printer->format == PRINTER_TEXT)
		to = put_fields(put_piece(to, form->name), form, event);
	else if (printer->format == PRINTER_JSON)
		to = put_fields(put_literal(put_piece(to, form->name), "\",\"fields\":{"), form,
				event);
	else
		to = put_csv_event(to, form, event);
	if (unlikely(event->attached_size)) {
		outbuf_commit(printer->output, to);
		ret = put_attached(printer, event) ?:
			      frames_put(printer->output, printer->format, event);
		if (ret < 0)
			return ret;
		to = outbuf_reserve(printer->output, FRAME_SIZE);
		if (!to)
			return printer->output->failure;
		if (ret && printer->format == PRINTER_JSON) {
			outbuf_commit(printer->output, put_literal(to, "}\n"));
			return 0;
		}
	}
	outbuf_commit(printer->output, put_tail(to, printer));
	return 0;
}

/* Goes on from the head of a line that is no event, with its name and up to its fields. */
static struct json begin_json_notice(struct printer *printer, char *to, const char *group,
				     const char *name)
{
	to += sprintf(to, "%s:%s\",\"fields\":{", group, name);
	outbuf_commit(printer->output, to);
	return (struct json){ .out = printer->output };
}

static int end_json_notice(struct printer *printer)
{
	outbuf_append(printer->output, "}}\n", strlen("}}\n"));
	return printer->output->failure;
}

static int put_loss(struct printer *printer, const struct rubato_item *loss)
{
	const char *what = loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten";
	bool frequency = loss->stream && loss->stream->channel == RUBATO_CHANNEL_FREQUENCY;
	const char *group = frequency ? "frequency" : "rubato";
	char *to = outbuf_reserve(printer->output, FRAME_SIZE);

	if (!to)
		return printer->output->failure;
	to = put_head(to, printer, loss);
	if (printer->format == PRINTER_TEXT) {
		to += sprintf(to, "*** %s %llu %sevent%s", what, loss->lost,
			      frequency ? "frequency " : "", loss->lost == 1 ? "" : "s");
		if (loss->since)
			to = put_seconds(put_literal(to, " since "), loss->since);
		to = put_literal(to, " ***");
	} else if (printer->format == PRINTER_JSON) {
		struct json json = begin_json_notice(printer, to, group, what);

		json_unsigned(&json, "count", loss->lost);
		json_optional(&json, "since", loss->since, loss->since);
		return end_json_notice(printer);
	} else {
		to += sprintf(to, "%s:%s\",\"count=%llu", group, what, loss->lost);
		if (loss->since)
			to = put_unsigned(put_literal(to, " since="), loss->since);
	}
	outbuf_commit(printer->output, put_tail(to, printer));
	return 0;
}

int printer_put_stretch(struct printer *printer, const struct stretch *stretch)
{
	const struct rubato_item start = { .kind = RUBATO_ITEM_LOST,
					   .cpu = stretch->cpu,
					   .stamp = { stretch->since, RUBATO_ERROR_UNKNOWN },
					   .task = &task_none };
	char *to = outbuf_reserve(printer->output, FRAME_SIZE + sizeof(struct stretch_text));
	bool ended = stretch->until != UINT64_MAX;

	if (!to)
		return printer->output->failure;
	to = put_head(to, printer, &start);
	if (printer->format == PRINTER_TEXT) {
		to += sprintf(to, "*** %s", stretch_sentence(stretch).text);
		if (ended)
			to = put_seconds(put_literal(to, ", until "), stretch->until);
		to = put_literal(to, " ***");
	} else if (printer->format == PRINTER_JSON) {
		struct json json = begin_json_notice(printer, to, "rubato", "incomplete");

		stretch_write_members(&json, stretch);
		return end_json_notice(printer);
	} else {
		to += sprintf(to, "rubato:incomplete\",\"cause=%s counted=%d",
			      stretch_cause_name(stretch), stretch->counted);
		if (stretch->event)
			to += sprintf(to, " event=%s", stretch->event);
		if (ended)
			to = put_unsigned(put_literal(to, " until="), stretch->until);
	}
	outbuf_commit(printer->output, put_tail(to, printer));
	return 0;
}

static int put_message(struct printer *printer, const struct rubato_item *item)
{
	char *to = outbuf_reserve(printer->output, ESCAPE_GROWTH * (size_t)item->text_length);

	if (!to)
		return printer->output->failure;
	outbuf_commit(printer->output, (printer->format == PRINTER_MESSAGE ?
						put_bytes :
						escape_lines)(to, item->text, item->text_length));
	return 0;
}

int printer_begin(struct printer *printer)
{
	char *to = outbuf_reserve(printer->output, FRAME_SIZE);

	if (to && printer->time.kind != SHOW_BOOT)
		to = put_literal(stpcpy(to, time_style_names[printer->time.kind]), ",");
	if (to && printer->format == PRINTER_CSV)
		outbuf_commit(printer->output,
			      put_literal(to, "time,error_ns,cpu,pid,tid,comm,event,fields\n"));
	return printer->output->failure;
}

bool printer_shows_losses(const struct printer *printer)
{
	return printer->format < PRINTER_MESSAGE;
}

int printer_put(struct printer *printer, const struct rubato_item *item)
{
	if (unlikely(printer->format >= PRINTER_MESSAGE))
		return item->text ? put_message(printer, item) : 0;
	if (likely(item->kind == RUBATO_ITEM_EVENT))
		return put_event(printer, item);
	return item->lost ? put_loss(printer, item) : 0;
}
