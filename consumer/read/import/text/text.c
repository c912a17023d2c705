// SPDX-License-Identifier: MIT
/* ftrace's text, as the kernel, `trace-cmd report` and Android's atrace write it. */
#include "consumer/format/kernel/task_state.h"
#include "consumer/read/import/text/events.h"
#include "consumer/read/import/text/input.h"
#include "consumer/read/import/text/scan.h"

#define STACK_SIZE_MAX 8192

struct loss {
	u64 count;
	bool is_uncounted; /* more than that are missing */
	bool has_begun; /* in a buffer that was overwritten: the CPU has had an event */
};

/* An event whose frames follow on lines of their own. */
struct stack {
	bool is_open;
	u64 line;
	struct columns columns;
	char comm[RUBATO_COMM_SIZE];
	size_t size;
	char text[STACK_SIZE_MAX];
};

struct reading {
	struct import *import;
	struct text_events events;
	struct stack stack;
	u64 event_count;
	u64 first_time; /* of a buffer that was overwritten */
	u64 last_time;
	u64 overwritten; /* on all CPUs together */
	u64 unreadable;
	u64 first_unreadable;
	bool misses_event; /* since `last_time`, on some CPU */
	bool is_untimed;
	bool is_graph;
	struct loss losses[IMPORT_CPUS_MAX]; /* each lasts until its CPU's next event */
};

static bool recognises(const struct import_head *head)
{
	CLEANUP(fclose) FILE *file = NULL;
	CLEANUP(text_input_free) struct text_input *lines = NULL;
	struct text_line line;

	if (head->is_folder || !head->size)
		return false;
	file = fmemopen((void *)head->bytes, head->size, "r");
	lines = file ? text_input_new(file) : NULL;
	/* An archive may hold a trace's text as it is, but has a NUL before that. */
	while (lines && text_input_next(lines, &line) && !line.is_garbled) {
		struct columns columns;
		enum line_kind kind = columns_read(line.text, &columns);

		if (kind != LINE_UNREADABLE && kind != LINE_REMARK && kind != LINE_FRAME)
			return true;
	}
	return false;
}

/* The text names no kernel, and the number 64 has changed its meaning. Others give the age away. */
static bool shows_old_states(const char *text)
{
	u64 state;

	while ((text = strstr(text, " prev_state="))) {
		text += strlen(" prev_state=");
		if (scan_digits(&text, 10, &state) && *text == ' ' &&
		    !task_state_is_reported(state))
			return true;
	}
	return false;
}

static void refuse(struct reading *reading, u64 line)
{
	if (!reading->unreadable++)
		reading->first_unreadable = line;
	/* After a text that a program wrote, it is most likely that text's next line. */
	reading->misses_event |= reading->event_count && !reading->events.ends_in_text;
}

static void tell_loss(struct reading *reading, u32 cpu, u64 until)
{
	struct loss *loss = &reading->losses[cpu];

	if (loss->count)
		import_lose(reading->import, cpu, loss->count, until);
	if (loss->is_uncounted)
		import_lose(reading->import, cpu, IMPORT_LOST_UNKNOWN, until);
	loss->count = 0;
	loss->is_uncounted = false;
}

static void note_loss(struct reading *reading, const struct columns *columns)
{
	struct loss *loss = &reading->losses[columns->cpu];

	if (columns->missing > INT64_MAX - loss->count)
		loss->is_uncounted = true;
	else
		loss->count += columns->missing;
}

/* The header has only a total, which goes to the first CPU. The others' past is in doubt. */
static void tell_overwritten(struct reading *reading, const struct columns *columns)
{
	struct loss *loss = &reading->losses[columns->cpu];

	if (loss->has_begun)
		return;
	loss->has_begun = true;
	if (!reading->first_time) {
		import_overwritten(reading->import, columns->cpu, reading->overwritten);
		reading->first_time = MAX(columns->time, 1);
	} else if (columns->time > reading->first_time) {
		import_doubt(reading->import,
			     &(struct rubato_stretch){ reading->first_time, columns->time,
						       (s32)columns->cpu,
						       .cause = RUBATO_CAUSE_OVERRUN });
	}
}

static bool put_event(struct reading *reading, const struct columns *columns, bool may_be_cut)
{
	if (unlikely(reading->overwritten))
		tell_overwritten(reading, columns);
	tell_loss(reading, columns->cpu, columns->time);
	if (!text_events_put(&reading->events, columns, may_be_cut))
		return false;
	if (reading->misses_event && columns->time > reading->last_time)
		import_doubt(reading->import,
			     &(struct rubato_stretch){ reading->last_time, columns->time, -1,
						       .cause = RUBATO_CAUSE_DAMAGE });
	reading->misses_event = false;
	reading->event_count++;
	reading->last_time = MAX(reading->last_time, columns->time);
	return true;
}

static void open_stack(struct stack *stack, const char *event, const struct columns *columns,
		       u64 line)
{
	stack->is_open = true;
	stack->line = line;
	stack->columns = *columns;
	stack->columns.comm_length = MIN(columns->comm_length, sizeof(stack->comm));
	stack->columns.comm = memcpy(stack->comm, columns->comm, stack->columns.comm_length);
	stack->columns.rest = stack->text;
	stack->size = sprintf(stack->text, "%s:", event);
}

/* trace-cmd adds the address in brackets. */
static bool add_frame(struct stack *stack, const char *frame)
{
	size_t length = strcspn(frame, " ");

	if (!stack->is_open || stack->size + length + 2 > sizeof(stack->text))
		return false;
	stack->size += sprintf(stack->text + stack->size, " %.*s", (int)length, frame);
	return true;
}

static void close_stack(struct reading *reading)
{
	struct stack *stack = &reading->stack;

	if (stack->is_open && !put_event(reading, &stack->columns, false))
		refuse(reading, stack->line);
	stack->is_open = false;
}

/* Returns whether it could be read. */
static bool take_line(struct reading *reading, const struct text_line *line)
{
	struct columns columns;
	enum line_kind kind = line->is_garbled ? LINE_UNREADABLE :
						 columns_read(line->text, &columns);
	const char *stack = kind == LINE_EVENT ? text_stack_event(columns.rest) : NULL;

	if (kind == LINE_FRAME)
		return add_frame(&reading->stack, columns.rest);
	close_stack(reading);
	if (stack)
		open_stack(&reading->stack, stack, &columns, line->number);
	else if (kind == LINE_EVENT)
		return put_event(reading, &columns, line->is_unended);
	else if (kind == LINE_LOSS)
		note_loss(reading, &columns);
	else if (kind == LINE_TOTALS && !reading->event_count)
		reading->overwritten = columns.missing;
	else if (kind == LINE_HEADING)
		reading->is_graph |= !!strstr(line->text, "function_graph");
	reading->is_untimed |= kind == LINE_UNTIMED;
	return kind != LINE_UNREADABLE && kind != LINE_UNTIMED;
}

static int explain_emptiness(const struct reading *reading, const char *trouble,
			     struct error *error)
{
	const char *path = reading->import->path;

	if (trouble)
		return error_set(error, -EBADMSG, "%s is ftrace's text, but %s", path, trouble);
	if (reading->is_untimed) {
		error_set(error, -EPROTONOSUPPORT,
			  "%s is ftrace's text, but its times are counts of an unknown length",
			  path);
		return error_remedy(error, "record with a trace_clock such as local, mono or boot");
	}
	if (reading->is_graph) {
		error_set(error, -EPROTONOSUPPORT,
			  "%s is the text of ftrace's function_graph tracer, which is not read",
			  path);
		return error_remedy(error, "save the trace with `trace-cmd extract`");
	}
	if (reading->unreadable)
		return error_set(error, -EBADMSG,
				 "%s is ftrace's text, but no event can be read, from line %llu on",
				 path, reading->first_unreadable);
	return error_set(error, -ENODATA, "%s is ftrace's text, but has no events", path);
}

static void tell_damage(const struct reading *reading, const char *trouble, u64 cut_line)
{
	struct import *import = reading->import;

	if (reading->unreadable == 1)
		import_damage(import, "%s: 1 line cannot be read: line %llu", import->path,
			      reading->first_unreadable);
	else if (reading->unreadable)
		import_damage(import, "%s: %llu lines cannot be read, the first of them line %llu",
			      import->path, reading->unreadable, reading->first_unreadable);
	if (cut_line)
		import_damage(import, "%s is cut short in line %llu, which is left out",
			      import->path, cut_line);
	if (trouble)
		import_damage(import, "%s is not read to its end: %s", import->path, trouble);
}

static int read_lines(struct reading *reading, struct text_input *lines, struct error *error)
{
	struct text_line line;
	u64 cut_line = 0;

	reading->events.is_old_kernel = shows_old_states(text_input_peek(lines));
	while (!import_has_failed(reading->import) && text_input_next(lines, &line)) {
		if (take_line(reading, &line))
			continue;
		if (line.is_unended && reading->event_count)
			cut_line = line.number;
		else
			refuse(reading, line.number);
	}
	close_stack(reading);
	if (!reading->event_count)
		return explain_emptiness(reading, text_input_trouble(lines), error);
	for (u32 cpu = 0; cpu < IMPORT_CPUS_MAX; cpu++)
		tell_loss(reading, cpu, reading->last_time);
	tell_damage(reading, text_input_trouble(lines), cut_line);
	return 0;
}

static int read_text(struct import *import, struct error *error)
{
	CLEANUP(fclose) FILE *file = fopen(import->path, "re");
	CLEANUP(text_input_free) struct text_input *lines = NULL;
	CLEANUP(free) struct reading *reading = NULL;
	int ret;

	if (!file)
		return error_errno(error, -errno, "cannot open %s", import->path);
	lines = text_input_new(file);
	reading = calloc(1, sizeof(*reading));
	if (!lines || !reading)
		return error_no_memory(error);
	reading->import = reading->events.import = import;
	ret = read_lines(reading, lines, error);
	text_events_release(&reading->events);
	return ret;
}

const struct importer text_importer = { "ftrace's text", recognises, read_text };
