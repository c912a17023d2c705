// SPDX-License-Identifier: MIT
/* trace-cmd's files. All CPUs and instances are converted in time order, so that tasks are right. */
#include <bsd/string.h>
#include <sys/param.h>

#include "consumer/base/text/value.h"
#include "consumer/base/text/words.h"
#include "consumer/read/import/dat/losses.h"
#include "consumer/read/import/dat/types.h"

struct feed {
	struct dat_stream stream;
	struct dat_losses losses;
	struct converter *converter;
};

/* What the file says of a task, at the end of the recording. */
struct saved_task {
	s32 pid; /* or 0 */
	char comm[RUBATO_COMM_SIZE];
};

struct dat {
	struct dat_file file;
	struct dat_types types;
	struct map saved;
	struct converter *converters; /* by CPU */
	u32 cpu_count;
	struct feed *feeds; /* by piece */
	struct feed **heap; /* those that have a record, the earliest first */
	size_t heap_count;
};

static void cleanup_dat(struct dat *dat)
{
	for (size_t i = 0; dat->feeds && i < dat->file.piece_count; i++)
		dat_stream_close(&dat->feeds[i].stream);
	for (u32 cpu = 0; dat->converters && cpu < dat->cpu_count; cpu++)
		converter_release(&dat->converters[cpu]);
	free(dat->heap);
	free(dat->feeds);
	free(dat->converters);
	map_release(&dat->saved);
	dat_types_release(&dat->types);
	cleanup_dat_file(&dat->file);
}

static void describe_task(void *context, struct packed_task *task)
{
	const struct saved_task *saved = map_value(map_find(context, MAP_KEY(task->record.tid)));

	if (!saved)
		return;
	task->record.pid = saved->pid > 0 ? saved->pid : -1;
	memcpy(task->record.comm, saved->comm, RUBATO_COMM_SIZE);
}

/* Each line has a tid, a space, and a name or else a pid. */
static int save_tasks(struct map *tasks, char *text, bool has_names)
{
	for (char *line, *rest; (line = strsep(&text, "\n"));) {
		s32 tid = strtol(line, &rest, 10);
		struct saved_task *task;

		if (*rest++ != ' ')
			continue;
		task = map_value(map_add(tasks, MAP_KEY(tid)));
		if (!task)
			return -ENOMEM;
		if (!has_names)
			task->pid = strtol(rest, NULL, 10);
		else if (!*task->comm && strcmp(rest, "<...>") != 0)
			strlcpy(task->comm, rest, sizeof(task->comm));
	}
	return 0;
}

static int read_tasks(struct dat *dat)
{
	CLEANUP(free) char *comms = dat_file_text(&dat->file, DAT_COMMS);
	struct roster *roster = dat->file.import->roster;

	dat->saved.value_size = sizeof(struct saved_task);
	roster->describe = describe_task;
	roster->context = &dat->saved;
	if (save_tasks(&dat->saved, comms, true))
		return -ENOMEM;
	return save_tasks(&dat->saved, dat->file.tgids, false);
}

static void describe_clock(const struct dat_file *file)
{
	struct import *import = file->import;
	struct rubato_counter_description *counter = &import->description.counter;

	if (import->description.wall_offset_ns)
		import->description.wall_offset_ns -= (u64)file->time_offset;
	if (!file->clock)
		return;
	strlcpy(counter->name, file->clock, sizeof(counter->name));
	if (!file->time_multiplier && name_is_among(file->clock, " counter uptime x86-tsc ppc-tb "))
		import_damage(
			import,
			"%s has the clock '%s' and not its rate: what is shown as nanoseconds "
			"are its counts",
			import->path, file->clock);
}

static inline u64 to_nanoseconds(const struct dat_file *file, u64 count)
{
	u32 multiplier = file->time_multiplier, shift = file->time_shift;

	if (unlikely(multiplier))
		count = ((count & UINT32_MAX) * multiplier >> shift) +
			((count >> 32) * multiplier << (32 - shift));
	return MAX((s64)(count + file->time_offset), 0);
}

/* Returns 1 with the feed's next record, or 0 at its end. */
static inline int advance(const struct dat *dat, struct feed *feed)
{
	struct dat_stream *stream = &feed->stream;

	if (unlikely(!dat_stream_next(stream)))
		return dat_losses_tell(&feed->losses, stream, feed->converter, UINT64_MAX);
	stream->record.time = to_nanoseconds(&dat->file, stream->record.time);
	return 1;
}

static inline u64 time_of(const struct feed *feed)
{
	return feed->stream.record.time;
}

/* Of two with one time it keeps the one that it has, whose next record may be a stack. */
static inline void sift_down(struct dat *dat, size_t at)
{
	struct feed **heap = dat->heap, *feed = heap[at];

	for (size_t child; (child = 2 * at + 1) < dat->heap_count; at = child) {
		if (child + 1 < dat->heap_count && time_of(heap[child + 1]) < time_of(heap[child]))
			child++;
		if (time_of(feed) <= time_of(heap[child]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = feed;
}

static int start_converters(struct dat *dat)
{
	const struct dat_file *file = &dat->file;

	dat->cpu_count = file->cpu_count;
	for (size_t i = 0; i < file->piece_count; i++)
		dat->cpu_count = MAX(dat->cpu_count, file->pieces[i].cpu + 1);
	dat->converters = calloc(dat->cpu_count + 1, sizeof(*dat->converters));
	if (!dat->converters)
		return -ENOMEM;
	for (u32 cpu = 0; cpu < dat->cpu_count; cpu++) {
		dat->converters[cpu] = (struct converter){ import_packer(file->import, cpu),
							   &dat->types.book, file->import->roster,
							   .awaits_stacks = true };
		if (!dat->converters[cpu].packer)
			return -ENOMEM;
	}
	return 0;
}

static int start_feeds(struct dat *dat)
{
	const struct dat_file *file = &dat->file;

	dat->heap_count = 0;
	dat->feeds = calloc(file->piece_count + 1, sizeof(*dat->feeds));
	dat->heap = calloc(file->piece_count + 1, sizeof(struct feed *));
	if (!dat->feeds || !dat->heap)
		return -ENOMEM;
	for (size_t i = 0; i < file->piece_count; i++) {
		struct feed *feed = &dat->feeds[i];
		int ret = dat_stream_open(&feed->stream, file, &file->pieces[i]);

		feed->converter = &dat->converters[file->pieces[i].cpu];
		if (!ret)
			ret = advance(dat, feed);
		if (ret < 0)
			return ret;
		if (ret)
			dat->heap[dat->heap_count++] = feed;
	}
	for (size_t at = dat->heap_count / 2; at-- > 0;)
		sift_down(dat, at);
	return 0;
}

static int convert_all(struct dat *dat)
{
	while (dat->heap_count && !import_has_failed(dat->file.import)) {
		struct feed *feed = *dat->heap;
		struct dat_stream *stream = &feed->stream;
		int ret = 0;

		if (unlikely(stream->lost || stream->lost_more || stream->is_damaged))
			ret = dat_losses_tell(&feed->losses, stream, feed->converter,
					      time_of(feed));
		if (ret || dat_convert(&dat->types, feed->converter, &stream->record))
			return -ENOMEM;
		feed->losses.last = time_of(feed);
		ret = advance(dat, feed);
		if (ret < 0)
			return ret;
		if (!ret)
			*dat->heap = dat->heap[--dat->heap_count];
		sift_down(dat, 0);
	}
	return 0;
}

static int finish(struct dat *dat)
{
	struct import *import = dat->file.import;
	u64 refused = 0;

	for (size_t i = 0; i < dat->file.piece_count; i++)
		dat_losses_finish(&dat->feeds[i].stream, dat->feeds[i].converter);
	for (u32 cpu = 0; cpu < dat->cpu_count; cpu++) {
		converter_flush(&dat->converters[cpu]);
		refused += dat->converters[cpu].refused;
	}
	if (refused)
		import_damage(import,
			      "%s: %s of its records fit no format that it has, and count as lost",
			      import->path, value_count(refused).text);
	return kallsyms_store(&dat->types.kallsyms);
}

static int read_dat(struct import *import, struct error *error)
{
	CLEANUP(dat) struct dat dat = { 0 };
	int ret = dat_file_open(&dat.file, import, error);

	if (ret)
		return ret;
	describe_clock(&dat.file);
	if (dat_types_read(&dat.types, &dat.file) || read_tasks(&dat) || start_converters(&dat) ||
	    start_feeds(&dat) || convert_all(&dat) || finish(&dat))
		return error_no_memory(error);
	return 0;
}

static bool is_dat(const struct import_head *head)
{
	return head->size >= strlen(DAT_MAGIC) &&
	       !memcmp(head->bytes, DAT_MAGIC, strlen(DAT_MAGIC));
}

const struct importer dat_importer = { "a trace-cmd file", is_dat, read_dat };
