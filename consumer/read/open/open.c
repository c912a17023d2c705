// SPDX-License-Identifier: MIT
/* From parts to the sources of a trace. */
#include "consumer/format/flat/source.h"
#include "consumer/read/import/frame.h"
#include "consumer/read/item/gathered.h"
#include "consumer/read/item/log_source.h"
#include "consumer/read/open/parts.h"

/* Every form of a single trace is recognised by this function, and opened by trace_add_path(). */
bool path_is_trace(const char *path)
{
	return directory_is_trace(path) || flat_is_trace(path);
}

static int add_source(void *trace, struct source *source, struct error *error)
{
	return trace_add_source(trace, source, error);
}

static void note_damage(void *trace, const char *text)
{
	trace_note_damage(trace, "%s", text);
}

int trace_add_path(struct rubato_trace *trace, const char *path, struct error *error)
{
	const struct flat_visitor visitor = { add_source, note_damage, trace };
	struct source *source;
	int ret;

	if (flat_is_piped(path) || flat_is_trace(path))
		return flat_open(path, &visitor, error);
	ret = directory_open(path, &source, error);
	if (ret)
		return ret;
	return trace_add_source(trace, source, error);
}

/* One unreadable chunk costs only itself. */
static int add_folder(struct rubato_trace *trace, const struct part *first, const struct part *end,
		      struct error *error)
{
	size_t sources_before = trace->source_count;
	struct error failure = { 0 };
	int ret = 0;

	trace->is_series |= !end[-1].skipped;
	for (const struct part *part = first; part < end && !part_failure_is_fatal(ret); part++) {
		if (part->skipped)
			continue;
		if (!path_is_trace(part->path)) {
			if (access(part->path, R_OK) && errno == EACCES)
				trace_note_damage(trace, "cannot open %s: %s", part->path,
						  strerror(EACCES));
			continue;
		}
		trace->source_grows = part->grows;
		ret = trace_add_path(trace, part->path, &failure);
		trace->source_grows = false;
		if (ret)
			trace_note_damage(trace, "%s", failure.cause);
	}
	if (trace->source_count > sources_before && !part_failure_is_fatal(ret))
		return 0;
	if (!failure.code)
		return refuse_folder(first->path, first->name_at - 1, error);
	*error = failure;
	return error_code(error);
}

static int add_parts(struct rubato_trace *trace, const struct parts *parts, struct error *error)
{
	const struct part *end = parts->items + parts->count, *part, *next;
	int ret = 0;

	for (part = parts->items; part < end && !ret; part = next) {
		for (next = part + 1; next < end && part->folder && next->folder == part->folder;)
			next++;
		if (part->folder)
			ret = add_folder(trace, part, next, error);
		else if (part->shelves)
			ret = shelves_add_to(part->shelves, trace, error);
		else if (part->is_foreign)
			ret = import_add_to(trace, part->path, error);
		else if (!part->is_log && !part->skipped)
			ret = trace_add_path(trace, part->path, error);
	}
	/* Logs come last, so that the first recording describes the kernel's trace if there is one. */
	for (part = parts->items; part < end && !ret; part++)
		if (part->is_log)
			ret = trace_add_log(trace, part->path, error);
	return ret;
}

int parts_open(const struct parts *parts, bool outline, struct rubato_trace **opened,
	       struct error *error)
{
	CLEANUP(rubato_trace_close) struct rubato_trace *trace = calloc(1, sizeof(*trace));
	int ret;

	if (!trace)
		return error_no_memory(error);
	trace->is_outline = outline;
	trace->skipped_before = parts->skipped_before;
	ret = add_parts(trace, parts, error);
	if (ret)
		return ret;
	ret = trace_finish(trace, error);
	if (!ret && !outline)
		ret = trace_join_gathered(trace, NULL, error);
	if (ret)
		return ret;
	trace_span_logs(trace);
	*opened = TAKE(trace);
	return 0;
}

int trace_open(const char *const *paths, size_t count, struct rubato_trace **trace,
	       struct error *error)
{
	CLEANUP(parts) struct parts parts = { 0 };
	int ret = parts_list(paths, count, &parts, error);

	if (ret)
		return ret;
	return parts_open(&parts, false, trace, error);
}

int rubato_trace_open(const char *const *paths, size_t count, struct rubato_trace **trace,
		      char *message, size_t size)
{
	struct error error = { 0 };
	int ret = count ? trace_open(paths, count, trace, &error) :
			  error_set(&error, -EINVAL, "no trace was named");

	if (ret)
		snprintf(message, size, "%s", error.cause);
	return ret;
}
