// SPDX-License-Identifier: MIT
#include "consumer/present/text/nesting.h"

#include <sys/param.h>

#include "consumer/base/text/value.h"

#define DURATION_WIDTH 13
#define INDENT_MAX 64 /* levels */
#define LINE_SIZE (sizeof(struct nesting) + 2 * INDENT_MAX + 64)
#define NO_DURATION UINT64_MAX

bool nesting_suits(const struct rubato_trace *trace, const struct rubato_selection *selection)
{
	struct selector selector;
	bool entries = false, exits = false;
	int ret = selector_init(&selector, selection, trace);

	for (u32 i = 0; !ret && i < trace->type_count; i++) {
		const char *name = trace->types[i]->class->name;

		entries |= selector.types[i] && !strcmp(name, GRAPH_ENTRY);
		exits |= selector.types[i] && !strcmp(name, GRAPH_EXIT);
	}
	selector_release(&selector);
	return entries && exits && !(selection_span_kinds(selection) & 1U << SPAN_FUNCTION);
}

/* In microseconds always, so that a column of them compares at a glance. */
static char *put_duration(char *to, u64 ns)
{
	char text[2 * OUTBUF_NUMBER_MAX], *end = text;

	if (ns != NO_DURATION) {
		end = put_unsigned(text, ns / 1000);
		end = put_unsigned(end, 1000 + ns % 1000);
		end[-4] = '.';
		end = put_literal(end, " us");
	}
	for (ptrdiff_t width = end - text; width < DURATION_WIDTH; width++)
		*to++ = ' ';
	return put_bytes(to, text, end - text);
}

static int put_line(struct nesting *nesting, u64 duration)
{
	size_t indent = 2 * (size_t)MIN(nesting->depth, INDENT_MAX);
	char *to;

	if (!nesting->held)
		return 0;
	to = outbuf_reserve(nesting->output, LINE_SIZE);
	if (!to)
		return nesting->output->failure;
	to = stpcpy(to, nesting->head);
	to = put_literal(put_duration(to, duration), " | ");
	to = (char *)memset(to, ' ', indent) + indent;
	if (nesting->held == NESTING_EXIT)
		to = put_literal(to, "} ");
	to = stpcpy(to, nesting->name);
	if (nesting->held != NESTING_EXIT)
		to = stpcpy(to, nesting->held == NESTING_LEAF ? "();" : "() {");
	outbuf_commit(nesting->output, put_literal(to, "\n"));
	nesting->held = NESTING_NOTHING;
	return 0;
}

int nesting_flush(struct nesting *nesting)
{
	return put_line(nesting, NO_DURATION);
}

static bool read_number(const struct rubato_item *event, const char *name, u64 *value)
{
	const struct schema_class *class = event->type->class;
	int index = schema_field_index(class, name);

	if (index < 0 || class->fields[index].type != SCHEMA_INTEGER)
		return false;
	*value = field_number(event, index);
	return true;
}

static int take_record(struct nesting *nesting, const struct rubato_item *event, bool enters)
{
	u64 address, depth;
	int ret;

	if (!read_number(event, "func", &address) || !read_number(event, "depth", &depth))
		return -EINVAL;
	if (!enters && nesting->held == NESTING_ENTRY && nesting->tid == event->task->tid &&
	    nesting->cpu == event->cpu && nesting->address == address && nesting->depth == depth) {
		nesting->held = NESTING_LEAF;
		return 0;
	}
	ret = nesting_flush(nesting);
	if (ret)
		return ret;
	nesting->held = enters ? NESTING_ENTRY : NESTING_EXIT;
	nesting->tid = event->task->tid;
	nesting->cpu = event->cpu;
	nesting->address = address;
	nesting->depth = depth;
	*printer_put_head(nesting->head, nesting->printer, event) = '\0';
	*frames_put_function(nesting->name, event, address) = '\0';
	return 0;
}

int nesting_put(struct nesting *nesting, const struct rubato_item *item)
{
	const char *name = item->kind == RUBATO_ITEM_EVENT ? item->type->class->name : "";
	bool enters = !strcmp(name, GRAPH_ENTRY);
	int ret;

	/* A span comes right after its exit, unless a condition has left that out. */
	if (!strcmp(name, span_kinds[SPAN_FUNCTION].name))
		return nesting->held > NESTING_ENTRY ? put_line(nesting, field_number(item, 0)) : 0;
	if (enters || !strcmp(name, GRAPH_EXIT)) {
		ret = take_record(nesting, item, enters);
		if (ret != -EINVAL)
			return ret;
	}
	ret = nesting_flush(nesting);
	if (ret)
		return ret;
	return printer_put(nesting->printer, item);
}
