// SPDX-License-Identifier: MIT
/* The view `block`: requests, from their issue to a device until they complete. */
#include "consumer/analysis/report/analysis.h"

#define MINOR_BITS 20
#define SECTOR_SIZE 512

struct requests {
	const struct actor *actor; /* or NULL in the rows of disks */
	u32 device;
	const char *operation;
	u64 bytes;
	u64 errors;
	struct tally time;
};

/* From `rwbs`, whose F in front of another operation stands for a flush before that. */
static const char *operation_of(const char *rwbs, u32 bytes)
{
	if (*rwbs == 'F' && (!bytes || !rwbs[1] || rwbs[1] == 'F'))
		return "flush";
	switch (rwbs[*rwbs == 'F']) {
	case 'R':
		return "read";
	case 'W':
		return bytes ? "write" : "flush";
	case 'D':
		return "discard";
	default:
		return "command";
	}
}

const char *disk_name(struct analysis *analysis, u32 device)
{
	const char **name = row_find(&analysis->system.disks, MAP_KEY(device));
	char numbers[32];

	snprintf(numbers, sizeof(numbers), "%u:%u", device >> MINOR_BITS,
		 device & ((1U << MINOR_BITS) - 1));
	return name ? *name : analysis_text(analysis, numbers);
}

/* The wakeups that follow are this request's. If it was seen to be issued, on_request() is next. */
void on_request_complete(struct analysis *analysis, const struct event *event)
{
	u32 device = event_number(event, 0), bytes = event_number(event, 1) * SECTOR_SIZE;
	struct cpu *cpu = event->cpu;

	/* The empty write that asked for a flush completes right after it, and was never issued. */
	if (bytes || !cpu->completed_time || cpu->completed.device != device)
		cpu->completed = (struct request){ .operation = operation_of(
							   event_text(analysis, event, 2), bytes),
						   .device = device,
						   .bytes = bytes };
	cpu->completed_time = event->time;
	cpu->completed_depth = cpu->depth;
}

static void add(struct requests *row, const struct request *request, const struct event *event)
{
	if (!row)
		return;
	row->device = request->device;
	row->operation = request->operation;
	row->bytes += request->bytes;
	row->errors += event_number(event, 4) != 0;
	tally_add(&row->time, (struct length){ request->duration, event->error }, event->time);
}

void on_request(struct analysis *analysis, const struct event *event)
{
	struct request *request = &event->cpu->completed;
	struct requests *disk, *issuer;

	*request = (struct request){ event_number(event, 0), event->actor, NULL,
				     event_number(event, 1), event_number(event, 2) };
	request->operation = operation_of(event_text(analysis, event, 3), request->bytes);
	if (!event_counts_for_task(analysis, event))
		return;
	add(ROW(analysis, disks, disk, request->device, KEY_OF(request->operation)), request,
	    event);
	if (event->actor && ROW(analysis, issuers, issuer, request->device,
				KEY_OF(request->operation), KEY_OF(event->actor))) {
		issuer->actor = event->actor;
		add(issuer, request, event);
	}
	worst_offer(&analysis->worst_requests,
		    (struct worst_case){ { request->duration, event->error },
					 event->time - request->duration,
					 event->actor,
					 disk,
					 request->bytes });
}

/* clang-format off */
#define DISK_COLUMNS { "device", "Disk", REPORT_TEXT }, { "operation", "Operation", REPORT_TEXT }
#define DISK_CELLS(row) cell_text(disk_name(analysis, (row)->device)), cell_text((row)->operation)
#define SUM_COLUMNS \
	{ "count", "Requests", REPORT_COUNT }, { "bytes", "Bytes", REPORT_BYTES }, \
	{ "errors", "Errors", REPORT_COUNT }, TALLY_COLUMNS
#define SUM_CELLS(row) \
	cell_number((row)->time.count), cell_number((row)->bytes), cell_number((row)->errors), \
	TALLY_CELLS(&(row)->time)
/* clang-format on */

static void list_worst(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		DISK_COLUMNS,
		{ "bytes", "Bytes", REPORT_BYTES },
		{ "duration_ns", "Took", REPORT_NS },
		{ "time", "Issued at", REPORT_TIME },
		{ "comm", "Issued by", REPORT_TEXT },
	};
	struct report_table *table = TABLE_NEW(view, "block.worst", "Slowest block requests",
					       columns);

	table->detail = true;
	for (size_t i = 0; i < analysis->worst_requests.count; i++) {
		const struct worst_case *worst = &analysis->worst_requests.items[i];
		const struct requests *disk = worst->subject;

		TABLE_ADD(analysis->report, table, DISK_CELLS(disk), cell_number(worst->number),
			  cell_length(worst->length), cell_number(worst->time),
			  cell_text(worst->actor ? worst->actor->comm : NULL));
	}
}

void view_block(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column by_disk[] = { DISK_COLUMNS, SUM_COLUMNS };
	static const struct report_column by_task[] = { ACTOR_COLUMNS, DISK_COLUMNS, SUM_COLUMNS };
	struct report_table *table;
	const struct requests *row;

	if (!analysis->has[EVENT_REQUEST]) {
		view->needs = "-e block_rq_issue,block_rq_complete";
		return;
	}
	table = TABLE_NEW(view, "block", "Block requests", by_disk);
	map_for_each(row, &analysis->disks)
		TABLE_ADD(analysis->report, table, DISK_CELLS(row), SUM_CELLS(row));
	table_sort(table, "total_ns");

	table = TABLE_NEW(view, "block.tasks", "Block requests by the task that issued them",
			  by_task);
	table->detail = true;
	map_for_each(row, &analysis->issuers)
		TABLE_ADD(analysis->report, table, ACTOR_CELLS(row->actor), DISK_CELLS(row),
			  SUM_CELLS(row));
	table_sort(table, "total_ns");
	list_worst(analysis, view);
}
