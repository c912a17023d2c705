// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/dump.h"

#define LIBBSD_OPENBSD_VIS /* or it warns, of functions that are not used here */
#include <bsd/vis.h>
#include <fcntl.h>
#include <limits.h>

#include "consumer/format/schema/system_file.h"

#define MINOR_BITS 20

struct dumped {
	const struct schema_class *class;
	const struct named_event *event;
};

static s64 number_of(const struct dumped *dumped, const char *name, s64 otherwise)
{
	int index = schema_field_index(dumped->class, name);

	if (index < 0 || dumped->class->fields[index].type != SCHEMA_INTEGER)
		return otherwise;
	return (s64)dumped->event->values[index].number;
}

/* The library's strings end in a NUL. */
static const char *text_of(const struct dumped *dumped, const char *name)
{
	int index = schema_field_index(dumped->class, name);

	if (index < 0 || dumped->class->fields[index].type != SCHEMA_STRING)
		return "";
	return dumped->event->values[index].data;
}

/* Each of the two texts may take a third of the file. */
static void add_line(struct dump_text *text, const char *word, s64 first, s64 second,
		     const char *name)
{
	char escaped[4 * PATH_MAX + 1];

	text->file = text->file ?: open_memstream(&text->data, &text->size);
	if (!text->file || ftell(text->file) > SYSTEM_FILE_MAX / 3 || strlen(name) > PATH_MAX)
		return;
	strvis(escaped, name, VIS_TAB | VIS_NL | VIS_OCTAL);
	fprintf(text->file, "%s %lld %lld\t%s\n", word, first, second, escaped);
}

static void take_task(struct dump *dump, struct roster *roster, const struct dumped *dumped)
{
	s32 tid = (s32)number_of(dumped, "tid", 0);
	const char *name = text_of(dumped, "name");
	u64 time = dumped->event->time;
	struct roster_entry *entry;

	dump->pid = (s32)number_of(dumped, "pid", -1);
	dump->file_table = number_of(dumped, "file_table_address", 0);
	if (tid <= 0)
		return;
	entry = roster_get(roster, tid, time);
	roster_name(roster, entry, time, name, strlen(name));
	roster_set_pid(roster, entry, time, dump->pid);
}

/* Since 2.12 a descriptor names its table, and follows the first task that has that. */
static void take_descriptor(struct dump *dump, const struct dumped *dumped)
{
	bool is_of_task = number_of(dumped, "file_table_address", 0) == dump->file_table;
	s32 pid = (s32)number_of(dumped, "pid", is_of_task ? dump->pid : -1);
	/* An older version has no flags. A name that is forgotten at exec is at least not wrong. */
	bool closes_on_exec = number_of(dumped, "flags", O_CLOEXEC) & O_CLOEXEC;

	if (pid <= 0)
		return;
	if (pid != dump->listed_pid)
		add_line(&dump->descriptors, "process", pid, 0, "");
	dump->listed_pid = pid;
	add_line(&dump->descriptors, "fd", number_of(dumped, "fd", -1), closes_on_exec,
		 text_of(dumped, "filename"));
}

void dump_take(struct dump *dump, struct import *import, const struct schema_class *class,
	       const struct named_event *event)
{
	const char *part = class->short_name + strlen("lttng_statedump_");
	const struct dumped dumped = { class, event };
	u32 device = number_of(&dumped, "dev", 0);

	if (!strcmp(part, "process_state"))
		take_task(dump, import->roster, &dumped);
	/* The side file is of one moment, and a dump can be asked for again. */
	if (dump->is_over)
		return;
	dump->start = dump->start ?: event->time;
	dump->end = event->time;
	dump->is_over = !strcmp(part, "end");
	if (!strcmp(part, "file_descriptor"))
		take_descriptor(dump, &dumped);
	else if (!strcmp(part, "block_device"))
		add_line(&dump->disks, "disk", device >> MINOR_BITS,
			 device & ((1U << MINOR_BITS) - 1), text_of(&dumped, "diskname"));
}

static char *close_text(struct dump_text *text)
{
	if (text->file)
		fclose(text->file);
	return text->data;
}

int dump_finish(struct dump *dump, struct import *import)
{
	CLEANUP(free) char *disks = close_text(&dump->disks);
	CLEANUP(free) char *descriptors = close_text(&dump->descriptors);
	char *data;
	int size;

	if (!disks && !descriptors)
		return 0;
	size = asprintf(&data, SYSTEM_HEADING " %d %llu %llu\n%s%s", SYSTEM_VERSION, dump->start,
			dump->end, disks ?: "", descriptors ?: "");
	return size < 0 ? -ENOMEM : import_put_file(import, SYSTEM_START_PATH, data, size);
}
