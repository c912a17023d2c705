// SPDX-License-Identifier: MIT
/* A line for each stack, as flame graph tools read them: "make;main;read;vfs_read_[k] 12". */
#include <ctype.h>

#include "consumer/analysis/profile/profile.h"
#include "consumer/base/text/escape.h"
#include "consumer/present/export/file.h"

const char *const export_weight_names[] = {
	[WEIGHT_CPU] = "cpu",	  [WEIGHT_OFFCPU] = "offcpu",	  [WEIGHT_WALL] = "wall",
	[WEIGHT_COUNT] = "count", [WEIGHT_DURATION] = "duration", [WEIGHTS] = NULL,
};

static const char *const units[WEIGHTS] = {
	[WEIGHT_CPU] = "samples",
	[WEIGHT_OFFCPU] = "nanoseconds off the CPU",
	[WEIGHT_WALL] = "nanoseconds of the wall clock",
	[WEIGHT_COUNT] = "events",
	[WEIGHT_DURATION] = "nanoseconds of spans",
};

static bool is_earlier(const char *head, size_t size)
{
	const char *end = memchr(head, '\n', size), *at = end;

	while (at && at > head && isdigit((u8)at[-1]))
		at--;
	return at != end && at > head && at[-1] == ' ' && memchr(head, ';', at - head);
}

/* Writing */

static void put_frame(struct outbuf *out, const struct frame *frame)
{
	size_t length = strlen(frame->name);
	char *start = outbuf_reserve(out, ESCAPE_GROWTH * length), *to;

	if (!start)
		return;
	to = escape_text(start, frame->name, length);
	/* The format has no way to quote its separator. */
	while ((start = memchr(start, ';', to - start)))
		*start = ':';
	if (frame->kind == FRAME_KERNEL)
		to = put_literal(to, "_[k]");
	outbuf_commit(out, put_literal(to, ";"));
}

/* Each frame as it is written, with a separator after it. */
struct spellings {
	struct outbuf text;
	size_t *starts; /* by number, and then the end */
};

static void cleanup_spellings(struct spellings *spellings)
{
	outbuf_release(&spellings->text);
	free(spellings->starts);
}

static int spell_frames(struct spellings *spellings, const struct stacks *stacks)
{
	spellings->starts = calloc(stacks->frames.count + 1, sizeof(*spellings->starts));
	if (!spellings->starts)
		return -ENOMEM;
	for (u32 i = 0; i < stacks->frames.count; i++) {
		put_frame(&spellings->text, stacks_frame(stacks, i));
		spellings->starts[i + 1] = spellings->text.length;
	}
	return spellings->text.failure;
}

static void put_line(struct outbuf *out, const struct spellings *spellings,
		     const struct ranked_path *ranked)
{
	char *to;

	for (size_t at = 0, depth = path_depth(ranked->path); at < depth; at++) {
		const size_t *start = &spellings->starts[path_frame_number(ranked->path, at)];
		size_t size = start[1] - start[0] - (at + 1 == depth);

		to = outbuf_reserve(out, size);
		if (to)
			outbuf_commit(out, put_bytes(to, spellings->text.data + *start, size));
	}
	to = outbuf_reserve(out, OUTBUF_NUMBER_MAX);
	if (!to)
		return;
	to = put_unsigned(put_literal(to, " "), ranked->weight);
	outbuf_commit(out, put_literal(to, "\n"));
}

static int put_stacks(struct outbuf *out, const struct stacks *stacks, enum weight weight)
{
	CLEANUP(free) struct ranked_path *ranked = stacks_rank(stacks, weight);
	CLEANUP(spellings) struct spellings spellings = { .text.fd = -1 };

	if (!ranked || spell_frames(&spellings, stacks))
		return -ENOMEM;
	for (size_t i = 0; spellings.text.data && ranked[i].path; i++)
		put_line(out, &spellings, &ranked[i]);
	return 0;
}

/* Weighing */

static bool is_span(const struct rubato_item *event)
{
	return !strncmp(event->type->class->name, "span:", strlen("span:"));
}

static void weigh_event(struct export_job *job, struct stacks *stacks,
			const struct rubato_item *event)
{
	u64 in_window = event->stamp.time - job->selection->since;

	if (job->weight == WEIGHT_CPU && strcmp(event->type->class->name, PROFILE_SAMPLE) != 0)
		return;
	if (job->weight != WEIGHT_DURATION)
		stacks_add_event(stacks, event, job->weight, 1);
	else if (is_span(event))
		stacks_add_event(stacks, event, job->weight, MIN(span_duration(event), in_window));
}

static int weigh_events(struct export_job *job, struct stacks *stacks, struct error *error)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	static char sample[] = PROFILE_SAMPLE, *samples[] = { sample };
	struct rubato_selection selection = *job->selection;
	const struct rubato_item *item;
	int ret;

	if (job->weight == WEIGHT_CPU && !selection.events.count)
		selection.events = (struct pattern_list){ samples, 1 };
	if (rubato_reader_new(job->trace, &selection, &reader))
		return error_no_memory(error);
	while ((ret = export_next(job, reader, &item, error)) > 0)
		if (item->kind == RUBATO_ITEM_EVENT && item->attached_size)
			weigh_event(job, stacks, item);
	rubato_reader_free(TAKE(reader));
	if (ret || stacks->totals[job->weight] || stacks->failed)
		return ret;
	if (job->weight == WEIGHT_DURATION) {
		error_set(error, -ENODATA, "none of the selected spans has a stack");
		return error_remedy(error, "record with --stacks span:KIND, and add -e span:KIND");
	}
	if (job->weight == WEIGHT_CPU && !trace_has_samples(job->trace)) {
		error_set(error, -ENODATA, "this trace has no samples");
		return error_remedy(error, "record with --profile 99");
	}
	error_set(error, -ENODATA, "none of the selected events has a stack");
	return error_remedy(error, "record with --profile 99, or with --stacks GLOB");
}

static void on_loss(void *job, const struct rubato_item *item)
{
	if (item->kind == RUBATO_ITEM_DAMAGE)
		export_count(job, item);
}

static int lack_waits(struct error *error)
{
	error_set(error, -ENODATA, "none of the selected waits has a stack");
	return error_remedy(error, "record with --stacks span:offcpu");
}

static int check_time(const struct export_job *job, const struct model *model, struct error *error)
{
	if (!model->has.switches) {
		error_set(error, -ENODATA, "this trace does not tell when tasks ran");
		return error_remedy(error, "record with --stacks span:offcpu");
	}
	if (job->weight == WEIGHT_OFFCPU && !profile_may_name_time(model))
		return lack_waits(error);
	if (job->weight == WEIGHT_WALL && model->choosy) {
		error_usage(error,
			    "--weight wall is all of a task's time, so it takes no -e or --where");
		return error_remedy(error, "select tasks with --comm, --pid or --cgroup");
	}
	return 0;
}

static int weigh_time(struct export_job *job, struct stacks *stacks, struct error *error)
{
	CLEANUP(map) struct map texts = { 0 };
	CLEANUP(model_free) struct model *model = NULL;
	CLEANUP(profile) struct profile profile = PROFILE_INIT;
	int ret;

	ret = model_new(job->trace, job->selection, &texts, &model);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	ret = check_time(job, model, error);
	if (ret)
		return ret;
	profile.weights = 1U << job->weight;
	profile.chooses_waits = true;
	profile_listen(&profile, model);
	model_listen(model, loss, on_loss, job);
	ret = model_run(model, (struct progress_report){ 0 });
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	profile_finish(&profile);
	profile_trim(&profile, job->weight);
	job->lost = model->lost;
	if (job->weight == WEIGHT_OFFCPU && !profile.waits)
		return lack_waits(error);
	if (!profile.stacks.totals[job->weight]) {
		error_set(error, -ENODATA, "no selected task has a stack in that time");
		return error_remedy(error, "record with --profile 99 --stacks span:offcpu");
	}
	*stacks = profile.stacks;
	profile.stacks = STACKS_INIT;
	return 0;
}

static int weigh(struct export_job *job, struct stacks *stacks, struct error *error)
{
	if (PROFILE_BY_TIME & 1U << job->weight)
		return weigh_time(job, stacks, error);
	return weigh_events(job, stacks, error);
}

static bool names_only_spans(const struct rubato_selection *selection)
{
	for (size_t i = 0; i < selection->events.count; i++)
		if (!span_kinds_matching(selection->events.patterns[i]))
			return false;
	return selection_span_kinds(selection);
}

static void pass_over(struct export_job *job, const char *damage)
{
}

/* By what the user has selected, or else by the stacks that the trace has. */
static int weigh_as_fits(struct export_job *job, struct stacks *stacks, struct error *error)
{
	struct export_job again = *job;
	int ret;

	if (names_only_spans(job->selection))
		job->weight = WEIGHT_DURATION;
	else if (job->selection->events.count)
		job->weight = WEIGHT_COUNT;
	else if (trace_has_samples(job->trace))
		job->weight = WEIGHT_CPU;
	else
		job->weight = WEIGHT_OFFCPU;
	ret = weigh(job, stacks, error);
	if (ret != -ENODATA || job->weight != WEIGHT_OFFCPU)
		return ret;
	again.weight = WEIGHT_COUNT;
	if (job->damaged)
		again.on_damage = pass_over;
	*job = again;
	return weigh(job, stacks, error);
}

int export_folded(struct export_job *job, struct error *error)
{
	CLEANUP(export_file) struct export_file file = { 0 };
	CLEANUP(stacks) struct stacks stacks = STACKS_INIT;
	int ret = export_file_open(&file, job, is_earlier, error);

	if (ret)
		return ret;
	if (job->has_weight)
		ret = weigh(job, &stacks, error);
	else
		ret = weigh_as_fits(job, &stacks, error);
	if (ret)
		return ret;
	if (stacks.failed || put_stacks(&file.output, &stacks, job->weight))
		return error_no_memory(error);
	job->events = stacks.totals[job->weight];
	job->unit = units[job->weight];
	return export_file_finish(&file, error);
}
