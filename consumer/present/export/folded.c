// SPDX-License-Identifier: MIT
/* A line for each stack, as flame graph tools read them: "make;main;read;vfs_read_[k] 12". */
#include <ctype.h>

#include "consumer/base/text/escape.h"
#include "consumer/present/export/file.h"
#include "consumer/present/export/stacks.h"

static bool is_earlier(const char *head, size_t size)
{
	const char *end = memchr(head, '\n', size), *at = end;

	while (at && at > head && isdigit((u8)at[-1]))
		at--;
	return at != end && at > head && at[-1] == ' ' && memchr(head, ';', at - head);
}

static void put_frame(struct outbuf *out, const struct map_entry *frame, char after)
{
	char *start = outbuf_reserve(out, ESCAPE_GROWTH * frame->size), *to;

	if (!start)
		return;
	to = escape_text(start, frame->key + 1, frame->size - 1);
	/* The format has no way to quote its separator. */
	while ((start = memchr(start, ';', to - start)))
		*start = ':';
	if (frame->key[0] == FRAME_KERNEL)
		to = put_literal(to, "_[k]");
	outbuf_commit(out, put_bytes(to, &after, 1));
}

static int put_stacks(struct outbuf *out, const struct stacks *stacks)
{
	CLEANUP(free) const struct map_entry **paths = stacks_sorted(stacks);

	for (u32 i = 0; paths && i < stacks->paths.count; i++) {
		size_t depth = path_depth(paths[i]);
		char *to;

		for (size_t at = 0; at < depth; at++)
			put_frame(out, path_frame(stacks, paths[i], at),
				  at + 1 < depth ? ';' : ' ');
		to = outbuf_reserve(out, OUTBUF_NUMBER_MAX);
		if (to)
			outbuf_commit(out,
				      put_literal(put_unsigned(to, path_count(paths[i])), "\n"));
	}
	return paths ? 0 : -ENOMEM;
}

int export_folded(struct export_job *job, struct error *error)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	CLEANUP(export_file) struct export_file file = { 0 };
	CLEANUP(stacks) struct stacks stacks = STACKS_INIT;
	static char sample[] = STACKS_SAMPLE, *samples[] = { sample };
	struct rubato_selection selection = *job->selection;
	const struct rubato_item *item;
	int ret;

	if (!selection.events.count && stacks_are_sampled(job->trace))
		selection.events = (struct pattern_list){ samples, 1 };
	if (rubato_reader_new(job->trace, &selection, &reader))
		return error_no_memory(error);
	ret = export_file_open(&file, job, is_earlier, error);
	while (!ret && (ret = export_next(job, reader, &item, error)) > 0)
		ret = item->kind == RUBATO_ITEM_EVENT && stacks_add(&stacks, item) ?
			      error_no_memory(error) :
			      0;
	rubato_reader_free(TAKE(reader));
	if (ret)
		return ret;
	if (!stacks.total) {
		error_set(error, -ENODATA, "none of the selected events has a stack");
		return error_remedy(error, "record with --profile 99, or with --stacks GLOB");
	}
	job->events = stacks.total;
	if (put_stacks(&file.output, &stacks))
		return error_no_memory(error);
	return export_file_finish(&file, error);
}
