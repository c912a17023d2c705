// SPDX-License-Identifier: MIT
/* The view `files`: operations and bytes by path. */
#include "consumer/analysis/views/view.h"
#include "consumer/model/files/files.h"

struct files_view {
	struct view view;
	struct table *paths;
};

struct traffic {
	u64 opens;
	u64 reads;
	u64 read_bytes;
	u64 writes;
	u64 written_bytes;
	u64 syncs;
	u64 operations;
	u64 errors;
	struct length time;
};

static inline void count(struct file *file, enum file_use use, const struct call *call)
{
	struct traffic *traffic = (struct traffic *)file->data;
	u64 bytes = MAX(call->result, 0);

	file->counted = true;
	traffic->operations++;
	traffic->errors += call_failed(call->result);
	length_add(&traffic->time, length_of(&call->when));
	if (use == USE_READ || use == USE_COPY) {
		traffic->reads++;
		traffic->read_bytes += bytes;
	} else if (use == USE_WRITE) {
		traffic->writes++;
		traffic->written_bytes += bytes;
	} else {
		traffic->opens += use == USE_OPEN;
		traffic->syncs += use == USE_SYNC;
	}
}

static void on_call(void *self, const struct call *call)
{
	if (!call->syscall->on_files || !call->when.counts || view_leaves_out(self, &call->when) ||
	    call->when.extent != EXTENT_WHOLE)
		return;
	if (call->file)
		count(call->file, call->use, call);
	if (call->copied_to)
		count(call->copied_to, USE_WRITE, call);
}

static void add(void *to, const void *from)
{
	const struct traffic *more = from;
	struct traffic *sum = to;

	sum->opens += more->opens;
	sum->reads += more->reads;
	sum->read_bytes += more->read_bytes;
	sum->writes += more->writes;
	sum->written_bytes += more->written_bytes;
	sum->syncs += more->syncs;
	sum->operations += more->operations;
	sum->errors += more->errors;
	length_add(&sum->time, more->time);
}

static void finish(struct view *base)
{
	struct table *table = ((struct files_view *)base)->paths;
	const struct file *file;
	u64 unnamed = 0;

	if (!base->model->files)
		return;
	map_for_each(file, &base->model->files->tree) {
		const struct traffic *sum = (const struct traffic *)file->data;

		if (file->standing == FILE_UNNAMED)
			unnamed += sum->operations;
		if (!file->counted || !table_may_keep(table->output, sum->time.ns))
			continue;
		ADD_CELLS(table, cell_length(sum->time), cell_number(sum->operations),
			  cell_number(sum->errors), cell_number(sum->opens),
			  cell_number(sum->reads), cell_number(sum->read_bytes),
			  cell_number(sum->writes), cell_number(sum->written_bytes),
			  cell_number(sum->syncs), cell_text(file_name(base->model, file)));
	}
	if (unnamed)
		view_note(base, "The trace does not show how the file of %s call%s was opened.",
			  value_count(unnamed).text, plural(unnamed));
	if (!base->model->has.descriptor_calls)
		view_note(
			base,
			"Not all calls on descriptors were recorded, so one that was replaced may keep "
			"its old name here. To be sure, record with -e syscalls.");
}

static const struct table_type paths = {
	"files",
	"Files",
	"total_ns",
	COLUMNS({ "total_ns", "Time", REPORT_NS }, { "operations", "Calls", REPORT_COUNT },
		{ "errors", "Errors", REPORT_COUNT }, { "opens", "Opens", REPORT_COUNT },
		{ "reads", "Reads", REPORT_COUNT }, { "read_bytes", "Read", REPORT_BYTES },
		{ "writes", "Writes", REPORT_COUNT }, { "written_bytes", "Written", REPORT_BYTES },
		{ "syncs", "Syncs", REPORT_COUNT }, { "path", "Path", REPORT_TEXT }),
};

static const char *start(struct view *base)
{
	struct files_view *view = (struct files_view *)base;

	if (!base->model->has.call_entries || !base->model->has.call_exits)
		return "-e syscalls";
	view->paths = view_table(base, &paths);
	files_count(base->model, sizeof(struct traffic), add);
	model_listen(base->model, call, on_call, view);
	return NULL;
}

const struct view_type view_files = { sizeof(struct files_view), start, finish };
