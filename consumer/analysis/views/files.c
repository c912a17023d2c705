// SPDX-License-Identifier: MIT
/* The view `files`: operations and bytes by path. */
#include "consumer/model/descriptors.h"

/* Several files may have turned out to be one. Returns the operations on those without a name. */
static u64 merge_by_name(struct analysis *analysis, struct map *merged)
{
	const struct file *file;
	u64 unnamed = 0;

	map_for_each(file, &analysis->files->files) {
		const char *name = file->operations ? file_name(analysis, file) : NULL;
		struct file *sum = name ? row_get(analysis->report, merged, MAP_KEY(KEY_OF(name)),
						  sizeof(*sum)) :
					  NULL;

		if (!sum)
			continue;
		unnamed += file_known_name(analysis, file) ? 0 : file->operations;
		sum->path = name;
		sum->opens += file->opens;
		sum->reads += file->reads;
		sum->read_bytes += file->read_bytes;
		sum->writes += file->writes;
		sum->written_bytes += file->written_bytes;
		sum->syncs += file->syncs;
		sum->operations += file->operations;
		sum->errors += file->errors;
		length_add(&sum->time, file->time);
	}
	return unnamed;
}

void view_files(struct analysis *analysis, struct report_view *view)
{
	static const struct report_column columns[] = {
		{ "total_ns", "Time", REPORT_NS },    { "operations", "Calls", REPORT_COUNT },
		{ "errors", "Errors", REPORT_COUNT }, { "opens", "Opens", REPORT_COUNT },
		{ "reads", "Reads", REPORT_COUNT },   { "read_bytes", "Read", REPORT_BYTES },
		{ "writes", "Writes", REPORT_COUNT }, { "written_bytes", "Written", REPORT_BYTES },
		{ "syncs", "Syncs", REPORT_COUNT },   { "path", "Path", REPORT_TEXT },
	};
	CLEANUP(map) struct map merged = { 0 };
	struct report *report = analysis->report;
	struct report_table *table;
	const struct file *file;
	u64 unnamed;

	if (!analysis->has[EVENT_CALL_ENTRY] || !analysis->has[EVENT_CALL_EXIT]) {
		view->needs = "-e syscalls";
		return;
	}
	table = TABLE_NEW(view, "files", "Files", columns);
	unnamed = merge_by_name(analysis, &merged);
	map_for_each(file, &merged)
		TABLE_ADD(report, table, cell_length(file->time), cell_number(file->operations),
			  cell_number(file->errors), cell_number(file->opens),
			  cell_number(file->reads), cell_number(file->read_bytes),
			  cell_number(file->writes), cell_number(file->written_bytes),
			  cell_number(file->syncs), cell_text(file->path));
	table_sort(table, "total_ns");
	if (unnamed)
		report_note(report, &view->notes,
			    "The trace does not show how the file of %s call%s was opened.",
			    value_count(unnamed).text, plural(unnamed));
	if (!analysis->follows_descriptors)
		report_note(
			report, &view->notes,
			"Not all calls on descriptors were recorded, so one that was replaced may keep "
			"its old name here. To be sure, record with -e syscalls.");
}
