// SPDX-License-Identifier: MIT
#include "consumer/present/page/timeline.h"

#include "common/payload.h"
#include "consumer/present/page/activity.h"

#define EDGE_NS 1000000 /* on each side of a finding's start and end */

/* In slices, which take 6 to 15 bytes of the page. By tier. */
static const struct tier_state cpu_tiers[TIERS] = {
	{ 100000, 100000 },
	{ 400000, 200000 },
	{ 200000, 200000 },
};
static const struct tier_state task_tiers[TIERS] = {
	{ 100000, 100000 },
	{ 1200000, 200000 },
	{ 200000, 200000 },
};
static const struct tier_state text_tiers[TIERS] = {
	{ 2000, 2000 },
	{ 2000, 2000 },
	{ 4000, 4000 },
};

struct pass {
	struct timeline *timeline;
	struct model *model;
	struct profile *profile;
	u64 stopped_since[WHOLE_LANES]; /* or 0 */
};

u32 timeline_label(struct timeline *timeline, const void *text, size_t length)
{
	char cut[TIMELINE_LABEL_MAX + sizeof("…")];
	struct map_entry *label;

	if (length > TIMELINE_LABEL_MAX) {
		length = TIMELINE_LABEL_MAX;
		while (length && (((const u8 *)text)[length] & 0xc0) == 0x80)
			length--;
		length = stpcpy(mempcpy(cut, text, length), "…") - cut;
		text = cut;
	}
	label = map_add(&timeline->labels, text, length);
	timeline->failed |= !label;
	return label ? label->number : 0;
}

static void add_text(struct timeline *timeline, struct slices *lane, u64 start, u64 end,
		     const void *text, size_t length)
{
	u32 *place = timeline_add(timeline, &timeline->text_pool, lane, start, end);

	if (place)
		*place = timeline_label(timeline, text, length);
}

/* The frequency channel */

/* A lane's level since its last change. */
struct level {
	u64 since;
	u32 khz; /* or 0 for none */
};

static void change_curve(struct timeline *timeline, struct slices *lane, struct level *level,
			 u64 time, u32 khz)
{
	u32 *place = NULL;

	if (khz == level->khz)
		return;
	if (level->khz && time > level->since)
		place = lanes_add(&timeline->cpu_pool, lane, level->since, time,
				  level->khz / 1000.0);
	if (place)
		*place = level->khz;
	*level = (struct level){ .since = time, .khz = khz };
}

struct levels {
	struct level khz;
	struct level limit;
};

static void change_curves(struct timeline *timeline, struct levels *levels,
			  const struct speed *speed)
{
	struct timeline_cpu *cpu = &timeline->cpus[speed->cpu];
	bool uncapped = speed->top_khz && speed->max_khz >= speed->top_khz;

	timeline->top_khz = MAX(timeline->top_khz, speed->top_khz);
	if (!cpu->shown)
		return;
	change_curve(timeline, &cpu->lanes[CPU_KHZ], &levels[speed->cpu].khz, speed->time,
		     speed->khz);
	change_curve(timeline, &cpu->lanes[CPU_LIMIT], &levels[speed->cpu].limit, speed->time,
		     uncapped ? 0 : speed->max_khz);
}

static int read_curves(struct timeline *timeline, const struct rubato_trace *trace)
{
	const struct rubato_selection window = { .since = timeline->start,
						 .until = timeline->end,
						 .has_until = true };
	CLEANUP(free) struct levels *levels = calloc(timeline->cpu_count + 1, sizeof(*levels));
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	int ret = levels ? speeds_new(trace, &window, &speeds) : -ENOMEM;
	struct speed speed;

	if (ret)
		return ret;
	while ((ret = speeds_next(speeds, timeline->end, &speed)) > 0)
		change_curves(timeline, levels, &speed);
	for (u32 i = 0; i < timeline->cpu_count; i++)
		change_curves(timeline, levels, &(struct speed){ .time = timeline->end, .cpu = i });
	return ret;
}

/* Gaps */

static void end_stop(struct pass *pass, enum whole_lane lane, u64 time)
{
	if (pass->stopped_since[lane])
		add_text(pass->timeline, &pass->timeline->lanes[lane], pass->stopped_since[lane],
			 time, "", 0);
	pass->stopped_since[lane] = 0;
}

static void on_stop(void *self, const struct stop *stop)
{
	enum whole_lane lane = stop->kind == STOP_PAUSE ? WHOLE_PAUSED : WHOLE_SUSPENDED;
	struct pass *pass = self;

	if (stop->kind == STOP_OFFLINE)
		return;
	if (stop->ends)
		end_stop(pass, lane, stop->time);
	else
		pass->stopped_since[lane] = stop->since;
}

static void on_loss(void *self, const struct rubato_item *loss)
{
	struct timeline *timeline = self;
	char text[64];
	int length;

	if (loss->kind == RUBATO_ITEM_DAMAGE)
		return;
	length = snprintf(text, sizeof(text), "%s %s %s", value_count(loss->lost).text,
			  loss->stream ? "events" : "messages",
			  loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");
	if (!loss->stream)
		add_text(timeline, &timeline->lanes[WHOLE_MESSAGES], loss->stamp.time,
			 loss->stamp.time, text, length);
	else if (loss->stream->channel == RUBATO_CHANNEL_EVENTS)
		add_text(timeline, &timeline->cpus[loss->cpu].lanes[CPU_LOST], loss->since,
			 loss->stamp.time, text, length);
}

/* Marks, requests and messages */

/* As timeline_add(), in the first lane that has room. */
static u32 *add_span(struct timeline *timeline, struct lanes *pool, struct timeline_spans *spans,
		     const struct when *when)
{
	if (when->extent != EXTENT_WHOLE || !timeline_shows(timeline, when->start, when->end))
		return NULL;
	for (struct slices *lane = spans->lanes; lane < spans->lanes + TIMELINE_DEPTH; lane++)
		if (slices_end(lane) <= when->start)
			return timeline_add(timeline, pool, lane, when->start, when->end);
	spans->left_out++;
	return NULL;
}

static void on_mark(void *self, const struct mark *mark)
{
	struct timeline *timeline = self;
	u32 *place = add_span(timeline, &timeline->text_pool, &timeline->marked, &mark->when);

	if (place)
		*place = timeline_label(timeline, mark->text, mark->length);
}

static void on_request(void *self, const struct request *request)
{
	const struct transfer *transfer = &request->transfer;
	struct pass *pass = self;
	struct timeline *timeline = pass->timeline;
	u32 *place = add_span(timeline, &timeline->cpu_pool, &timeline->requests, &request->when);
	char text[TIMELINE_LABEL_MAX];

	if (!place)
		return;
	snprintf(text, sizeof(text), "%s %s on %s", transfer->operation,
		 value_size(transfer->bytes).text, system_disk_name(pass->model, transfer->device));
	*place = timeline_label(timeline, text, strlen(text));
}

static void add_message(struct timeline *timeline, const struct rubato_item *message)
{
	size_t length = MIN(message->text_length, TIMELINE_LABEL_MAX);
	char text[2 * TIMELINE_LABEL_MAX], *to = text + sprintf(text, "%s: ", message->task->comm);

	if (length && message->text[length - 1] == '\n')
		length--;
	to = put_bytes(to, message->text, length);
	add_text(timeline, &timeline->lanes[WHOLE_MESSAGES], message->stamp.time,
		 message->stamp.time, text, to - text);
}

static void add_mark(struct timeline *timeline, const struct rubato_item *event)
{
	const struct rubato_mark *mark = (const void *)event->payload;
	char text[2 * TIMELINE_LABEL_MAX];
	const char *kind = "";

	if (mark->kind == RUBATO_MARK_BEGIN)
		kind = "begin ";
	else if (mark->kind == RUBATO_MARK_END)
		kind = "end ";
	add_text(timeline, &timeline->lanes[WHOLE_MARKS], event->stamp.time, event->stamp.time,
		 text, sprintf(text, "%s%.*s", kind, TIMELINE_LABEL_MAX + 1, mark->text));
}

/* To count these would tell nothing that their own profiles do not. */
static bool is_for_a_profile(const struct rubato_item *event)
{
	const char *name = event->type->class->name;

	return !strcmp(name, PROFILE_SAMPLE) || !strcmp(name, WAIT_STACK) ||
	       !strcmp(name, WAKER_STACK);
}

static void on_event(void *self, const struct event *event)
{
	const struct rubato_item *item = event->item;
	struct pass *pass = self;
	struct timeline *timeline = pass->timeline;

	if (unlikely(item->text))
		add_message(timeline, item);
	else if (unlikely(item->stream && item->type->class->id == RUBATO_ID_MARK))
		add_mark(timeline, item);
	if (likely(!item->attached_size) || !event->counts ||
	    !model_takes_task(pass->model, event->actor))
		return;
	if (!is_for_a_profile(item))
		stacks_add_event(&pass->profile->stacks, item, WEIGHT_COUNT, 1);
}

static void take_stacks(struct timeline *timeline, struct profile *profile)
{
	const u64 *totals = profile->stacks.totals;

	profile_trim(profile, WEIGHT_OFFCPU);
	profile_trim(profile, WEIGHT_WALL);
	if (totals[WEIGHT_CPU])
		timeline->weights |= 1U << WEIGHT_CPU;
	if (profile->waits)
		timeline->weights |= 1U << WEIGHT_OFFCPU;
	if (timeline->weights && totals[WEIGHT_WALL])
		timeline->weights |= 1U << WEIGHT_WALL;
	if (totals[WEIGHT_COUNT])
		timeline->weights |= 1U << WEIGHT_COUNT;
	timeline->failed |= profile->stacks.failed;
	timeline->stacks = profile->stacks;
	profile->stacks = STACKS_INIT;
}

static int read_events(struct timeline *timeline, struct model *model, const struct report *report,
		       const struct report_request *request)
{
	struct progress_report progress = { request->on_progress, request->context };
	struct activity activity = { .timeline = timeline, .model = model };
	CLEANUP(profile) struct profile profile = PROFILE_INIT;
	struct pass pass = { timeline, model, &profile };
	int ret;

	profile.weights = 1U << WEIGHT_CPU;
	if (profile_may_name_time(model))
		profile.weights |= PROFILE_BY_TIME;
	profile_listen(&profile, model);
	activity_listen(&activity, report);
	model_listen(model, stop, on_stop, &pass);
	model_listen(model, loss, on_loss, timeline);
	model_listen(model, mark, on_mark, timeline);
	model_listen(model, request, on_request, &pass);
	model_listen(model, event, on_event, &pass);
	ret = model_run(model, progress);
	activity_finish(&activity);
	profile_finish(&profile);
	take_stacks(timeline, &profile);
	end_stop(&pass, WHOLE_PAUSED, timeline->end);
	end_stop(&pass, WHOLE_SUSPENDED, timeline->end);
	if (ret)
		return ret;
	return model->failure;
}

/* Setting up */

static int add_zone(struct gaps *zone, u64 start, u64 end, u64 margin)
{
	return gaps_add(zone, start - MIN(start, margin), end + margin);
}

static void plan_pool(const struct timeline *timeline, struct lanes *pool,
		      const struct tier_state *tiers)
{
	pool->zones = timeline->zones;
	pool->length = MIN(timeline->end - timeline->start, (u64)INT64_MAX);
	memcpy(pool->tiers, tiers, sizeof(pool->tiers));
}

static int plan_detail(struct timeline *timeline, const struct report *report)
{
	struct gaps *zones = timeline->zones;

	for (size_t i = 0; i < report->finding_count; i++) {
		u64 start = report->findings[i].time, length = report->findings[i].duration_ns;

		if (add_zone(&zones[TIER_EDGE], start, start, EDGE_NS) ||
		    add_zone(&zones[TIER_EDGE], start + length, start + length, EDGE_NS) ||
		    add_zone(&zones[TIER_NEAR], start, start + length, MAX(length / 2, EDGE_NS)))
			return -ENOMEM;
	}
	gaps_merge(&zones[TIER_EDGE]);
	gaps_merge(&zones[TIER_NEAR]);
	plan_pool(timeline, &timeline->cpu_pool, cpu_tiers);
	plan_pool(timeline, &timeline->task_pool, task_tiers);
	plan_pool(timeline, &timeline->text_pool, text_tiers);
	return 0;
}

static int plan_cpus(struct timeline *timeline, const struct model *model)
{
	const struct rubato_trace *trace = model->trace;
	int cpu;

	if (trace->stream_count)
		timeline->cpu_count = trace->streams[trace->stream_count - 1]->cpu + 1;
	timeline->cpus = calloc(timeline->cpu_count + 1, sizeof(*timeline->cpus));
	if (!timeline->cpus)
		return -ENOMEM;
	for (size_t i = 0; (cpu = rubato_trace_cpu(trace, i)) >= 0; i++)
		timeline->cpus[cpu].shown = selector_takes_cpu(&model->selector, cpu);
	return 0;
}

int timeline_read(const struct report *report, const struct report_request *request,
		  struct timeline **made)
{
	CLEANUP(timeline_free) struct timeline *timeline = calloc(1, sizeof(*timeline));
	CLEANUP(map) struct map texts = { 0 };
	struct rubato_selection selection = *request->selection;
	CLEANUP(model_free) struct model *model = NULL;
	int ret;

	if (!timeline)
		return -ENOMEM;
	selection.events.count = 0;
	selection.where = NULL;
	ret = model_new(request->trace, &selection, &texts, &model);
	if (ret)
		return ret;
	timeline->start = report->start;
	timeline->end = MAX(report->start, report->end);
	timeline->scheduled = model->has.switches;
	timeline_label(timeline, "", 0);
	if (plan_detail(timeline, report) || plan_cpus(timeline, model))
		return -ENOMEM;
	ret = read_curves(timeline, request->trace);
	if (ret)
		return ret;
	ret = read_events(timeline, model, report, request);
	if (ret)
		return ret;
	if (timeline->failed || timeline->cpu_pool.failed || timeline->task_pool.failed ||
	    timeline->text_pool.failed)
		return -ENOMEM;
	*made = TAKE(timeline);
	return 0;
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	lanes_release(&timeline->cpu_pool);
	lanes_release(&timeline->task_pool);
	lanes_release(&timeline->text_pool);
	for (size_t i = 0; i < timeline->task_count; i++)
		free(timeline->tasks[i]);
	free(timeline->tasks);
	free(timeline->cpus);
	map_release(&timeline->labels);
	cleanup_stacks(&timeline->stacks);
	free(timeline->zones[TIER_EDGE].items);
	free(timeline->zones[TIER_NEAR].items);
	free(timeline);
}
