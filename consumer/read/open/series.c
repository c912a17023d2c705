// SPDX-License-Identifier: MIT
/*
 * Finds the chunks of a time by bisection. A series is a run of parts in one folder whose names
 * rise in both number and date, so that their starts and their ends rise too.
 */
#include <stdint.h>
#include <sys/param.h>

#include "consumer/format/flat/source.h"
#include "consumer/read/open/parts.h"

struct series {
	struct parts *parts;
	struct part *first;
	struct part *last;
	size_t passed; /* parts, up to the last */
	struct error failure; /* if it is fatal, no more is looked up */
};

enum edge {
	START,
	END,
	EDGES
};

/* The chunks on the two sides of a time, or the ends of the search where it found none. */
struct bracket {
	struct part *before;
	struct part *after;
};

static bool in_one_folder(const struct part *a, const struct part *b)
{
	if (a->folder || b->folder)
		return a->folder == b->folder;
	return a->name_at == b->name_at && !memcmp(a->path, b->path, a->name_at);
}

static bool follows(const struct part *part, const struct part *earlier)
{
	return earlier->number && part->number > earlier->number && part->date >= earlier->date &&
	       in_one_folder(part, earlier);
}

/* Goes on to the next one that has chunks between its ends. */
static bool next_series(struct series *series)
{
	struct part *items = series->parts->items;
	size_t count = series->parts->count;

	while (series->passed < count) {
		size_t first = series->passed++;

		while (series->passed < count &&
		       follows(&items[series->passed], &items[series->passed - 1]))
			series->passed++;
		series->first = &items[first];
		series->last = &items[series->passed - 1];
		if (series->passed - first > 2)
			return true;
	}
	return false;
}

/* Returns false if the chunk cannot be read. All share one trace, which parses a schema once. */
static bool probe(struct series *series, const struct part *chunk, u64 times[EDGES])
{
	struct rubato_trace *trace = series->parts->probed;

	if (part_failure_is_fatal(series->failure.code))
		return false;
	for (size_t i = 0; i < trace->stream_count; i++)
		trace->streams[i]->count = 0;
	if (trace_add_path(trace, chunk->path, &series->failure))
		return false;
	if (!trace_finish_index(trace))
		return false;
	times[START] = trace->start;
	times[END] = trace->end;
	return true;
}

/* Only chunks that cannot be read lie between the two that it returns. */
static struct bracket bisect(struct series *series, struct part *first, struct part *last,
			     enum edge edge, u64 time)
{
	struct bracket bracket = { first, last };
	struct part *low = first, *high = last + 1;

	while (low < high) {
		struct part *middle = low + (high - low) / 2, *chunk = middle;
		u64 times[EDGES] = { 0 };

		while (chunk < high && !probe(series, chunk, times))
			chunk++;
		if (chunk == high) {
			high = middle;
		} else if (times[edge] < time) {
			bracket.before = chunk;
			low = chunk + 1;
		} else {
			bracket.after = chunk;
			high = middle;
		}
	}
	return bracket;
}

static void keep(struct series *series, const struct part *first, const struct part *last)
{
	for (struct part *chunk = series->first; chunk <= series->last; chunk++)
		chunk->skipped = chunk < first || chunk > last;
}

static int begin(struct parts *parts, struct series *series)
{
	*series = (struct series){ .parts = parts };
	if (!parts->probed)
		parts->probed = calloc(1, sizeof(*parts->probed));
	if (!parts->probed)
		return -ENOMEM;
	parts->probed->is_outline = true;
	return 0;
}

static int finish(const struct series *series, struct error *error)
{
	if (!part_failure_is_fatal(series->failure.code))
		return 0;
	*error = series->failure;
	return error_code(error);
}

bool parts_can_skip(struct parts *parts)
{
	struct series series = { .parts = parts };

	for (size_t i = 0; i < parts->count; i++) {
		const struct part *part = &parts->items[i];

		if (!part->folder && !part->number && flat_is_piped(part->path))
			return false;
	}
	return next_series(&series);
}

int parts_keep_ends(struct parts *parts, struct error *error)
{
	struct series series;
	u64 times[EDGES];

	if (begin(parts, &series))
		return error_no_memory(error);
	while (next_series(&series)) {
		struct part *first = series.first, *last = series.last;

		while (first < last && !probe(&series, first, times))
			first++;
		while (last > first && !probe(&series, last, times))
			last--;
		keep(&series, first, first);
		last->skipped = false;
	}
	return finish(&series, error);
}

static struct part *find_first(struct series *series, u64 since)
{
	struct part *near = bisect(series, series->first, series->last, END, since).before;
	struct part *far = near - MIN(near - series->first, PARTS_MARGIN_MAX - 1);
	u64 margin = since - MIN(since, PARTS_MARGIN_NS);

	return bisect(series, far, near, START, margin + 1).before;
}

static struct part *find_last(struct series *series, u64 until)
{
	struct part *near = bisect(series, series->first, series->last, START, until + 1).after;
	struct part *far = near + MIN(series->last - near, PARTS_MARGIN_MAX - 1);

	return bisect(series, near, far, END, until + PARTS_MARGIN_NS).after;
}

int parts_keep_window(struct parts *parts, u64 since, u64 until, struct error *error)
{
	struct series series;
	u64 times[EDGES];

	if (begin(parts, &series))
		return error_no_memory(error);
	while (next_series(&series)) {
		struct part *first = since ? find_first(&series, since) : series.first;
		struct part *last = until < INT64_MAX ? find_last(&series, until) : series.last;

		keep(&series, MIN(first, last), MAX(first, last));
		if (first > series.first && probe(&series, first, times))
			parts->skipped_before = MAX(parts->skipped_before, times[START]);
	}
	return finish(&series, error);
}

void parts_keep_all(struct parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		parts->items[i].skipped = false;
	parts->skipped_before = 0;
}
