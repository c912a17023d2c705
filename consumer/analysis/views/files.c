// SPDX-License-Identifier: MIT
/* The view `files`: operations and bytes by path. */
#include "consumer/analysis/views/view.h"
#include "consumer/model/files/files.h"

struct files_view {
	struct view view;
	struct table *paths;
	struct map by_file;
};

struct traffic {
	union {
		const struct file *file;
		const char *path; /* once they are merged */
	};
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

static void count(struct files_view *view, const struct file *file, enum file_use use,
		  const struct call *call)
{
	u64 bytes = MAX(call->result, 0);
	struct traffic *traffic;

	traffic = file ? model_row(view->view.model, &view->by_file, MAP_KEY(KEY_OF(file))) : NULL;
	if (!traffic)
		return;
	traffic->file = file;
	traffic->operations++;
	traffic->errors += call_failed(call->result);
	length_add(&traffic->time, length_of(&call->when));
	traffic->opens += use == USE_OPEN;
	traffic->syncs += use == USE_SYNC;
	traffic->reads += use == USE_READ;
	traffic->read_bytes += use == USE_READ ? bytes : 0;
	traffic->writes += use == USE_WRITE;
	traffic->written_bytes += use == USE_WRITE ? bytes : 0;
}

static void on_call(void *self, const struct call *call)
{
	struct files_view *view = self;

	if (!call->syscall->on_files || !call->when.counts ||
	    view_leaves_out(&view->view, &call->when) || call->when.extent != EXTENT_WHOLE)
		return;
	count(view, call->file, call->use == USE_COPY ? USE_READ : call->use, call);
	count(view, call->copied_to, USE_WRITE, call);
}

/* Several files may have turned out to be one. */
static void finish(struct view *base)
{
	struct files_view *view = (struct files_view *)base;
	const struct traffic *part;
	u64 unnamed = 0;

	map_for_each(part, &view->by_file) {
		const char *name = file_name(base->model, part->file);
		struct traffic *sum = table_row(view->paths, KEY_OF(name));

		if (!sum)
			return;
		unnamed += file_known_name(base->model, part->file) ? 0 : part->operations;
		sum->path = name;
		sum->opens += part->opens;
		sum->reads += part->reads;
		sum->read_bytes += part->read_bytes;
		sum->writes += part->writes;
		sum->written_bytes += part->written_bytes;
		sum->syncs += part->syncs;
		sum->operations += part->operations;
		sum->errors += part->errors;
		length_add(&sum->time, part->time);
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

static void list_path(struct table *table, const struct who *task, const void *row)
{
	const struct traffic *sum = row;

	ADD_CELLS(table, cell_length(sum->time), cell_number(sum->operations),
		  cell_number(sum->errors), cell_number(sum->opens), cell_number(sum->reads),
		  cell_number(sum->read_bytes), cell_number(sum->writes),
		  cell_number(sum->written_bytes), cell_number(sum->syncs), cell_text(sum->path));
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
	ROWS(struct traffic, list_path),
};

static const char *start(struct view *base)
{
	struct files_view *view = (struct files_view *)base;

	if (!base->model->has.call_entries || !base->model->has.call_exits)
		return "-e syscalls";
	view->paths = view_table(base, &paths);
	view->by_file.value_size = sizeof(struct traffic);
	base->model->parts |= PART_FILES;
	model_listen(base->model, call, on_call, view);
	return NULL;
}

static void release(struct view *base)
{
	map_release(&((struct files_view *)base)->by_file);
}

const struct view_type view_files = { sizeof(struct files_view), start, finish, release };
