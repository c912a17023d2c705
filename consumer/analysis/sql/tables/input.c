// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/tables/input.h"

#include <stdarg.h>

#include "consumer/base/text/value.h"
#include "consumer/read/trace/cgroups.h"

#define WARNING_SIZE 1024

int sql_input_init(struct sql_input *input, const struct sql_request *request)
{
	*input = (struct sql_input){ *request, .stacks = STACKS_INIT };
	input->stacks.by_object = true;
	return selector_init(&input->selector, request->selection, request->trace);
}

void sql_input_release(struct sql_input *input)
{
	map_release(&input->said);
	cleanup_stacks(&input->stacks);
	selector_release(&input->selector);
}

/* If memory is short, a thing is rather said twice than never. */
static bool is_news(struct sql_input *input, const void *key, size_t size)
{
	if (map_find(&input->said, key, size))
		return false;
	map_add(&input->said, key, size);
	return true;
}

void sql_input_warn(struct sql_input *input, const char *format, ...)
{
	char text[WARNING_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (is_news(input, text, strlen(text)))
		input->request.warn(input->request.context, text, false);
}

void sql_input_damage(struct sql_input *input, const char *damage)
{
	if (is_news(input, damage, strlen(damage)))
		input->request.warn(input->request.context, damage, true);
}

void sql_input_note(struct sql_input *input, const struct rubato_item *item)
{
	if (item->kind == RUBATO_ITEM_DAMAGE) {
		sql_input_damage(input, item->message);
		return;
	}
	if (!is_news(input, MAP_KEY(KEY_OF(item->stream), item->kind, item->sequence, item->since,
				    item->lost)))
		return;
	if (item->kind == RUBATO_ITEM_LOST)
		input->lost += item->lost;
	else
		input->overwritten += item->lost;
}

static void tell_missing(struct sql_input *input, u64 count, const char *fate)
{
	if (count)
		sql_input_warn(input, "%s %s %s in what this read; the table 'losses' says when",
			       value_count(count).text, count == 1 ? "event was" : "events were",
			       fate);
}

void sql_input_sum_up(struct sql_input *input)
{
	tell_missing(input, input->lost, "lost");
	tell_missing(input, input->overwritten, "overwritten");
	input->lost = 0;
	input->overwritten = 0;
	map_release(&input->said);
}

struct sql_cell sql_comm(const struct task *task)
{
	return sql_text(task_is_named(task) ? task->comm : NULL, task->comm_length);
}

struct sql_cell sql_cgroup(struct sql_input *input, const struct task *task)
{
	const char *path = cgroups_path(input->request.trace->cgroups, task);

	return sql_string(*path ? path : NULL);
}

const struct path *sql_path(struct sql_input *input, const struct rubato_item *item)
{
	struct trail trail;

	if (!item->attached_size)
		return NULL;
	trail_start(&input->stacks, &trail, "");
	if (!trail_add_stack(&input->stacks, &trail, item))
		return NULL;
	return stacks_path(&input->stacks, &trail);
}

struct sql_cell sql_stack(struct sql_input *input, const struct path *path, struct outbuf *space)
{
	if (!path)
		return sql_string(NULL);
	space->length = 0;
	/* The first frame stands for the task. */
	for (size_t depth = 1; depth < path_depth(path); depth++) {
		const char *name = path_frame(&input->stacks, path, depth)->name;

		if (depth > 1)
			outbuf_append(space, ";", 1);
		outbuf_append(space, name, strlen(name));
	}
	return sql_text(space->data, space->length);
}

u64 sql_input_work(const struct sql_input *input, u64 since, u64 until)
{
	const struct rubato_trace *trace = input->request.trace;
	u64 events = trace->log_counts.events;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];
		size_t at = stream->count ? index_find_time(stream, since) : 0;

		for (; at < stream->count && stream->packets[at].time <= until; at++)
			events += stream->packets[at].events;
	}
	return events;
}
