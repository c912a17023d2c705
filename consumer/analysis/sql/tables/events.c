// SPDX-License-Identifier: MIT
#include "consumer/analysis/sql/tables/events.h"

#include <math.h>

#include "consumer/analysis/profile/profile.h"
#include "consumer/base/text/address.h"
#include "consumer/format/schema/address_fields.h"

struct event_scan {
	struct sql_scan scan;
	struct rubato_selection selection; /* the user's, narrowed; it owns nothing */
	char glob[SCHEMA_NAME_MAX + 1];
	char *globs[3];
	bool *types; /* by record_type.index: whether the table takes it */
	struct rubato_reader *reader; /* from the first row on */
	struct sweeper sweeper;
	const struct rubato_item *item;
	u64 last_time;
	u64 ties; /* earlier rows at that time */
	int tie_bits;
	bool is_bounded; /* by more than time */
};

static bool takes_type(const struct sql_scan *scan, u32 index)
{
	const struct schema_class *class = scan->input->request.trace->types[index]->class;
	const struct sql_table *table = scan->table;

	if (class->id < RUBATO_ID_FIRST_EVENT)
		return false;
	if (scan->input->request.selection->events.count && !scan->input->selector.types[index])
		return false;
	return !table->event || !strcmp(class->name, table->event);
}

static inline bool is_row(struct event_scan *events, const struct rubato_item *event)
{
	if (!events->types[event->type->index])
		return false;
	events->scan.rows_met++;
	return !events->is_bounded ||
	       sql_bounds_take(&events->scan.bounds, event->cpu, event->task);
}

/* The reader calls it. Rows are numbered here, before bounds that differ between scans. */
static bool accepts(void *context, const struct rubato_item *event)
{
	struct event_scan *events = context;

	if (events->types[event->type->index]) {
		events->ties = event->stamp.time == events->last_time ? events->ties + 1 : 0;
		events->last_time = event->stamp.time;
	}
	return is_row(events, event) || sql_scan_is_interrupted(&events->scan);
}

/* The glob may match more than the table's events, which `types` then keeps out. */
static void select_events(struct event_scan *events)
{
	static char all[] = "*", spans[] = "span:*", frequency[] = "frequency:*";
	const struct sql_table *table = events->scan.table;
	struct pattern_list *list = &events->selection.events;

	if (table->event) {
		for (size_t i = 0; table->event[i]; i++)
			events->glob[i] = strchr("[/", table->event[i]) ? '?' : table->event[i];
		events->globs[0] = events->glob;
		*list = (struct pattern_list){ events->globs, 1 };
	} else if (table == &sql_everything && !list->count) {
		events->globs[0] = all;
		events->globs[1] = spans;
		events->globs[2] = frequency;
		*list = (struct pattern_list){ events->globs, 3 };
	}
}

static void select_time(struct rubato_selection *selection, const struct sql_bounds *bounds)
{
	u64 since = MAX(bounds->of[COLUMN_TIME].low, 0);
	u64 until = MAX(bounds->of[COLUMN_TIME].high, 0);

	selection->since = MAX(selection->since, since);
	if (until == INT64_MAX)
		return;
	selection->until = selection->has_until ? MIN(selection->until, until) : until;
	selection->has_until = true;
}

static int start(struct sql_scan *scan)
{
	struct event_scan *events = (struct event_scan *)scan;
	const struct rubato_trace *trace = scan->input->request.trace;

	events->types = calloc(trace->type_count + 1, sizeof(*events->types));
	if (!events->types)
		return -ENOMEM;
	for (u32 i = 0; i < trace->type_count; i++)
		events->types[i] = takes_type(scan, i);
	if (scan->table->columns == sql_samples.columns && !trace_has_samples(trace))
		sql_input_warn(scan->input, "this trace has no samples; record with --profile 99");
	events->tie_bits = MAX(__builtin_clzll((trace->end - trace->start) | 1) - 2, 0);
	events->selection = *scan->input->request.selection;
	events->is_bounded = sql_bounds_test_context(&scan->bounds);
	select_events(events);
	select_time(&events->selection, &scan->bounds);
	return 0;
}

static struct event_scan *scan_of(struct sweeper *sweeper)
{
	return (struct event_scan *)((char *)sweeper - offsetof(struct event_scan, sweeper));
}

static u64 begin_sweep(struct sweeper *sweeper, const struct rubato_item *event)
{
	const struct sql_scan *scan = &scan_of(sweeper)->scan;

	return scan->taker->is_full || sql_scan_is_interrupted(scan) ? 0 : UINT64_MAX;
}

static int take_swept(struct sweeper *sweeper, const struct rubato_item *event)
{
	struct event_scan *events = scan_of(sweeper);
	struct sql_scan *scan = &events->scan;

	if (!is_row(events, event))
		return 0;
	events->item = event;
	return scan->taker->take(scan->taker, scan);
}

static bool may_sweep(const struct sql_scan *scan)
{
	for (int i = 0; i < scan->table->column_count; i++)
		if (scan->table->columns[i].origin == FROM_ERROR && sql_scan_uses(scan, i))
			return false;
	return scan->taker;
}

static int open_reader(struct event_scan *events)
{
	bool sweeps = may_sweep(&events->scan);
	int ret;

	events->selection.accepts = sweeps ? NULL : accepts;
	events->selection.context = events;
	ret = rubato_reader_new(events->scan.input->request.trace, &events->selection,
				&events->reader);
	events->sweeper = (struct sweeper){ begin_sweep, take_swept };
	if (!ret && sweeps)
		reader_sweep(events->reader, &events->sweeper);
	return ret;
}

static int next(struct sql_scan *scan)
{
	struct event_scan *events = (struct event_scan *)scan;
	const struct rubato_item *item;
	int ret = likely(events->reader) ? 0 : open_reader(events);

	if (unlikely(ret))
		return ret;
	while ((ret = rubato_reader_next(events->reader, &item)) > 0) {
		if (unlikely(sql_scan_is_interrupted(scan)))
			return -EINTR;
		if (likely(item->kind == RUBATO_ITEM_EVENT)) {
			u64 offset = item->stamp.time - scan->input->request.trace->start;

			if (!events->selection.accepts && !is_row(events, item))
				continue;
			events->item = item;
			scan->reached = item->stamp.time;
			scan->rowid = (s64)((offset << events->tie_bits) + events->ties);
			return 1;
		}
		if (item->kind == RUBATO_ITEM_DAMAGE ||
		    sql_bounds_hold(&scan->bounds, COLUMN_CPU, item->cpu))
			sql_input_note(scan->input, item);
	}
	scan->reached = events->selection.has_until ? events->selection.until : UINT64_MAX;
	return ret;
}

static inline struct sql_cell context_cell(struct sql_scan *scan, const struct rubato_item *item,
					   int column)
{
	switch (column) {
	case COLUMN_TIME:
		return sql_integer((s64)item->stamp.time);
	case COLUMN_CPU:
		return sql_id(item->cpu);
	case COLUMN_TID:
		return sql_id(item->task->tid);
	case COLUMN_PID:
		return sql_id(item->task->pid);
	case COLUMN_COMM:
		return sql_comm(item->task);
	default:
		return sql_cgroup(scan->input, item->task);
	}
}

/* As JSON, which SQLite's functions can take apart. */
static struct sql_cell array_cell(struct outbuf *space, const struct schema_field *field,
				  struct field_value value)
{
	char *to;

	space->length = 0;
	to = outbuf_reserve(space, (value.length + 1UL) * OUTBUF_NUMBER_MAX);
	if (!to)
		return sql_string(NULL);
	*to++ = '[';
	for (size_t i = 0; i < value.length; i++) {
		if (i)
			*to++ = ',';
		to = put_signed(to, (s64)field_load(field, value.data + i * field->size));
	}
	*to++ = ']';
	return sql_text(space->data, to - space->data);
}

static struct sql_cell address_cell(struct outbuf *space, enum address_form form,
				    struct field_value value)
{
	struct socket_address address = socket_address_from(value.data, value.length);
	char *start, *end;

	space->length = 0;
	start = outbuf_reserve(space, ADDRESS_TEXT_MAX);
	if (!start)
		return sql_string(NULL);
	end = form == ADDRESS_HOST ? put_host(start, value.data, value.length) :
				     put_socket_address(start, &address);
	/* An abstract name may go on after a NUL, which a text cannot. */
	for (char *at = start; at < end; at++)
		if (!*at)
			*at = '@';
	return sql_text(start, end - start);
}

static inline struct sql_cell field_cell(struct sql_scan *scan, const struct rubato_item *item,
					 u32 index)
{
	const struct schema_field *field = &item->type->class->fields[index];
	struct field_value value;

	if (likely(field->type == SCHEMA_INTEGER)) {
		struct sql_cell cell = sql_integer((s64)field_number(item, index));

		if (unlikely(field->display == SCHEMA_REAL))
			cell.kind = isnan(cell.real) ? SQL_NULL : SQL_REAL;
		return cell;
	}
	value = field_get(item, index);
	if (field_address_form(field))
		return address_cell(&scan->space, field_address_form(field), value);
	if (field->type == SCHEMA_ARRAY || field->type == SCHEMA_SEQUENCE)
		return array_cell(&scan->space, field, value);
	return sql_text(value.data, value.length);
}

static struct sql_cell shown_cell(struct sql_scan *scan, const struct rubato_item *item, u32 index)
{
	if (item->type->class->fields[index].type != SCHEMA_INTEGER)
		return field_cell(scan, item, index);
	scan->space.length = 0;
	scan->input->request.show(&scan->space, item, index);
	return sql_text(scan->space.data, scan->space.length);
}

static struct sql_cell stack_cell(struct sql_scan *scan, const struct rubato_item *item,
				  enum event_origin origin)
{
	const struct path *path = sql_path(scan->input, item);
	const struct frame *innermost;

	if (!path || origin == FROM_STACK)
		return sql_stack(scan->input, path, &scan->space);
	innermost = path_frame(&scan->input->stacks, path, path_depth(path) - 1);
	if (origin == FROM_IN_KERNEL)
		return sql_integer(innermost->kind == FRAME_KERNEL);
	return sql_string(origin == FROM_FUNCTION ? innermost->name : innermost->object);
}

static inline struct sql_cell event_cell(struct sql_scan *scan, const struct sql_table *table,
					 int column)
{
	const struct rubato_item *item = event_scan_item(scan);
	enum event_origin origin = table->columns[column].origin;
	int field;

	switch (origin) {
	case FROM_CONTEXT:
		return context_cell(scan, item, column);
	case FROM_FIELD:
	case FROM_SHOWN_FIELD:
		field = table->fields[item->type->index][column];
		if (field < 0)
			return sql_string(NULL);
		return origin == FROM_FIELD ? field_cell(scan, item, field) :
					      shown_cell(scan, item, field);
	case FROM_SHORT_NAME:
		return sql_string(item->type->class->short_name);
	case FROM_NAME:
		return sql_string(item->type->class->name);
	case FROM_ERROR:
		return sql_integer_if(item->stamp.error != RUBATO_ERROR_UNKNOWN,
				      (s64)item->stamp.error);
	case FROM_SPAN_START:
		return sql_integer((s64)(item->stamp.time - span_duration(item)));
	default:
		return stack_cell(scan, item, origin);
	}
}

const struct rubato_item *event_scan_item(const struct sql_scan *scan)
{
	return ((const struct event_scan *)scan)->item;
}

int event_scan_get(struct sql_scan *scan, const struct sql_table *table, int column,
		   struct sql_cell *cell)
{
	*cell = event_cell(scan, table, column);
	return scan->input->stacks.failed ? -ENOMEM : scan->space.failure;
}

static int get(struct sql_scan *scan, int column, struct sql_cell *cell)
{
	return event_scan_get(scan, scan->table, column, cell);
}

static void release(struct sql_scan *scan)
{
	struct event_scan *events = (struct event_scan *)scan;

	rubato_reader_free(events->reader);
	free(events->types);
}

const struct sql_source sql_event_source = {
	sizeof(struct event_scan), event_table_describe, start, next, get, release
};

static const struct sql_column event_columns[] = {
	CONTEXT_COLUMN_LIST,
	{ "event", SQL_TEXT, .origin = FROM_NAME },
	{ "name", SQL_TEXT, true, FROM_SHORT_NAME },
	{ "stack", SQL_TEXT, true, FROM_STACK },
	{ "error_ns", SQL_INTEGER, true, FROM_ERROR },
};

static const struct sql_column sample_columns[] = {
	CONTEXT_COLUMN_LIST,
	{ "function", SQL_TEXT, .origin = FROM_FUNCTION },
	{ "object", SQL_TEXT, .origin = FROM_OBJECT },
	{ "in_kernel", SQL_INTEGER, .origin = FROM_IN_KERNEL },
	{ "stack", SQL_TEXT, .origin = FROM_STACK },
};

#define EVENT_TABLE(name, columns)                             \
	name, &sql_event_source, columns, ARRAY_SIZE(columns), \
		.has_context = true, .in_time_order = true, .seeks = true

const struct sql_table sql_all_events = { EVENT_TABLE("events", event_columns) };
const struct sql_table sql_everything = { EVENT_TABLE("everything", event_columns) };
const struct sql_table sql_samples = { EVENT_TABLE("samples", sample_columns),
				       .event = PROFILE_SAMPLE };
