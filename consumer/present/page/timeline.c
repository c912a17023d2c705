// SPDX-License-Identifier: MIT
#include "consumer/present/page/timeline.h"

#include <sys/param.h>

#include "common/payload.h"
#include "consumer/model/spans.h"
#include "consumer/present/page/activity.h"
#include "consumer/read/frequency/history.h"
#include "consumer/read/frequency/speeds.h"

#define EDGE_NS 1000000 /* on each side of a finding's start and end */
#define MINOR_BITS 20
#define PROGRESS_EVENTS (1 << 19)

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

struct plan {
	struct activity activity;
	bool has_stack;
};

struct pass {
	struct timeline *timeline;
	struct selector *selector;
	const struct report_request *request;
	struct plan *plans; /* by record_type.index */
	struct stops stops;
	struct gaps pauses;
	size_t pauses_passed;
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
	u32 *place = NULL;

	if (end >= timeline->start && start <= timeline->end)
		place = lanes_add(&timeline->text_pool, lane, MAX(start, timeline->start),
				  MIN(end, timeline->end), 1);
	if (place)
		*place = timeline_label(timeline, text, length);
}

/* The frequency channel */

static void change_curve(struct timeline *timeline, struct timeline_cpu *cpu, enum cpu_lane lane,
			 u64 time, u32 khz)
{
	u32 held = cpu->values[lane], *place = NULL;

	if (held && khz != held && time > cpu->since[lane])
		place = lanes_add(&timeline->cpu_pool, &cpu->lanes[lane], cpu->since[lane], time,
				  held / 1000.0);
	if (place)
		*place = held;
	cpu->since[lane] = khz == held ? cpu->since[lane] : time;
	cpu->values[lane] = khz;
}

static int read_curves(struct timeline *timeline, const struct rubato_trace *trace,
		       const struct rubato_selection *window)
{
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	int ret = speeds_new(trace, window, &speeds);
	struct speed speed;

	while (ret >= 0 && (ret = speeds_next(speeds, timeline->end, &speed)) > 0) {
		struct timeline_cpu *cpu = &timeline->cpus[speed.cpu];
		bool uncapped = speed.top_khz && speed.max_khz >= speed.top_khz;

		timeline->top_khz = MAX(timeline->top_khz, speed.top_khz);
		change_curve(timeline, cpu, CPU_KHZ, speed.time, cpu->shown ? speed.khz : 0);
		change_curve(timeline, cpu, CPU_LIMIT, speed.time,
			     cpu->shown && !uncapped ? speed.max_khz : 0);
	}
	for (size_t i = 0; i < timeline->cpu_count; i++) {
		change_curve(timeline, &timeline->cpus[i], CPU_KHZ, timeline->end, 0);
		change_curve(timeline, &timeline->cpus[i], CPU_LIMIT, timeline->end, 0);
	}
	return ret;
}

/* A pause that never ends is the end of the timeline. */
static int read_stops(struct pass *pass, const struct rubato_trace *trace)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	struct timeline *timeline = pass->timeline;
	int ret = history_reader_new(trace, &reader);
	const struct rubato_item *item;
	u64 paused = 0, suspended = 0;

	while (ret >= 0 && (ret = rubato_reader_next(reader, &item)) > 0) {
		u32 id = item->kind == RUBATO_ITEM_EVENT ? item->type->class->id : 0;
		u64 *since = id == RUBATO_ID_PAUSE ? &paused : &suspended;

		if (id != RUBATO_ID_PAUSE && id != RUBATO_ID_SUSPEND)
			continue;
		if (field_number(item, 1)) {
			*since = *since ?: item->stamp.time;
			continue;
		}
		if (*since)
			add_text(
				timeline,
				&timeline->lanes[since == &paused ? WHOLE_PAUSED : WHOLE_SUSPENDED],
				*since, item->stamp.time, "", 0);
		if (paused && since == &paused && item->stamp.time > timeline->start)
			ret = gaps_add(&pass->pauses, paused, item->stamp.time);
		*since = 0;
	}
	if (paused > timeline->start)
		timeline->end = MIN(timeline->end, paused);
	return ret;
}

/* The events */

static void pass_pauses(struct pass *pass, u64 time)
{
	while (pass->pauses_passed < pass->pauses.count &&
	       pass->pauses.items[pass->pauses_passed].start < time) {
		struct gap pause = pass->pauses.items[pass->pauses_passed++];

		for (u32 cpu = 0; cpu < pass->timeline->cpu_count; cpu++)
			activity_break(pass->timeline, cpu, pause.start, pause.end);
	}
}

static void follow_loss(struct timeline *timeline, const struct rubato_item *loss)
{
	char text[64];
	int length = snprintf(text, sizeof(text), "%s %s %s", value_count(loss->lost).text,
			      loss->stream ? "events" : "messages",
			      loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");

	if (!loss->stream) {
		add_text(timeline, &timeline->lanes[WHOLE_MESSAGES], loss->stamp.time,
			 loss->stamp.time, text, length);
		return;
	}
	activity_break(timeline, loss->cpu, loss->since, loss->stamp.time);
	add_text(timeline, &timeline->cpus[loss->cpu].lanes[CPU_LOST], loss->since,
		 loss->stamp.time, text, length);
}

static int describe_request(const struct rubato_item *span, char *text, size_t size)
{
	int device = integer_field(span->type->class, "dev");
	int sectors = integer_field(span->type->class, "nr_sector");
	int flags = schema_field_index(span->type->class, "rwbs");
	struct field_value rwbs = flags < 0 ? (struct field_value){ 0 } : field_get(span, flags);
	u64 number = device < 0 ? 0 : field_number(span, device);

	return snprintf(text, size, "%.*s %s on %u,%u", (int)MIN(rwbs.length, 16),
			rwbs.data ? (const char *)rwbs.data : "",
			value_size(sectors < 0 ? 0 : field_number(span, sectors) * 512).text,
			(u32)(number >> MINOR_BITS), (u32)(number % (1 << MINOR_BITS)));
}

static void follow_span(struct timeline *timeline, const struct rubato_item *span)
{
	bool is_mark = !strcmp(span->type->class->name, "span:mark");
	struct timeline_spans *spans = is_mark ? &timeline->marked : &timeline->requests;
	u64 start = span->stamp.time - field_number(span, 0);
	struct slices *lane = spans->lanes;
	char text[128];
	u32 *place;

	while (lane < spans->lanes + TIMELINE_DEPTH && slices_end(lane) > start)
		lane++;
	if (lane == spans->lanes + TIMELINE_DEPTH) {
		spans->left_out++;
	} else if (is_mark) {
		struct field_value mark = field_get(span,
						    schema_field_index(span->type->class, "text"));

		add_text(timeline, lane, start, span->stamp.time, mark.data, mark.length);
	} else {
		place = lanes_add(&timeline->cpu_pool, lane, start, span->stamp.time, 1);
		if (place)
			*place = timeline_label(timeline, text,
						describe_request(span, text, sizeof(text)));
	}
}

static void follow_text(struct timeline *timeline, const struct rubato_item *event)
{
	static const char *const kinds[] = { "", "begin ", "end " };
	const struct rubato_mark *mark = (const void *)event->payload;
	u64 time = event->stamp.time;
	char text[2 * TIMELINE_LABEL_MAX];
	int length;

	if (event->text) {
		length = MIN(event->text_length, TIMELINE_LABEL_MAX);
		length -= length && event->text[length - 1] == '\n';
		length = put_bytes(text + sprintf(text, "%s: ", event->task->comm), event->text,
				   length) -
			 text;
	} else {
		length = sprintf(text, "%s%.*s",
				 kinds[mark->kind < ARRAY_SIZE(kinds) ? mark->kind : 0],
				 TIMELINE_LABEL_MAX + 1, mark->text);
	}
	add_text(timeline, &timeline->lanes[event->text ? WHOLE_MESSAGES : WHOLE_MARKS], time, time,
		 text, length);
}

static int follow_event(struct pass *pass, const struct rubato_item *event)
{
	const struct plan *plan = &pass->plans[event->type->index];
	struct timeline *timeline = pass->timeline;

	if (event->stream && !strncmp(event->type->class->name, "span:", 5)) {
		follow_span(timeline, event);
		return 0;
	}
	if (unlikely(event->text || (event->stream && event->type->class->id == RUBATO_ID_MARK)))
		follow_text(timeline, event);
	if (!event->stream)
		return 0;
	pass_pauses(pass, event->stamp.time);
	activity_follow(timeline, &plan->activity, event);
	if (plan->has_stack && event->attached_size && timeline->cpus[event->cpu].shown &&
	    selector_takes_task(pass->selector, event->task))
		return stacks_add(&timeline->stacks, event);
	return 0;
}

static int read_events(struct pass *pass, const struct rubato_trace *trace,
		       const struct rubato_selection *window)
{
	CLEANUP(rubato_reader_free) struct rubato_reader *reader = NULL;
	struct timeline *timeline = pass->timeline;
	const struct report_request *request = pass->request;
	u64 done = 0, all = trace_counts(trace, -1).events;
	int ret = rubato_reader_new(trace, window, &reader);
	const struct rubato_item *item;

	while (!ret && (ret = rubato_reader_next(reader, &item)) > 0) {
		ret = 0;
		if (likely(item->kind == RUBATO_ITEM_EVENT)) {
			ret = follow_event(pass, item);
		} else if (item->kind != RUBATO_ITEM_DAMAGE) {
			follow_loss(timeline, item);
		}
		if (unlikely(!(++done % PROGRESS_EVENTS)) && request->on_progress)
			request->on_progress(request->context, MIN(done, all), all);
	}
	pass_pauses(pass, timeline->end);
	activity_finish(timeline);
	return ret;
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

static int plan_reading(struct pass *pass, const struct rubato_trace *trace)
{
	struct timeline *timeline = pass->timeline;
	int cpu;

	if (trace->stream_count)
		timeline->cpu_count = trace->streams[trace->stream_count - 1]->cpu + 1;
	timeline->cpus = calloc(timeline->cpu_count + 1, sizeof(*timeline->cpus));
	pass->plans = calloc(trace->type_count + 1, sizeof(*pass->plans));
	if (!timeline->cpus || !pass->plans)
		return -ENOMEM;
	for (size_t i = 0; (cpu = rubato_trace_cpu(trace, i)) >= 0; i++) {
		timeline->cpus[cpu].shown = selector_takes_cpu(pass->selector, cpu);
		timeline->cpus[cpu].since[CPU_TASKS] = timeline->start;
	}
	timeline_label(timeline, "", 0);
	timeline->sampled = stacks_are_sampled(trace);
	for (u32 i = 0; i < trace->type_count; i++) {
		const struct schema_class *class = trace->types[i]->class;

		pass->plans[i].activity = activity_of(timeline, class);
		pass->plans[i].has_stack = !timeline->sampled ||
					   !strcmp(class->name, STACKS_SAMPLE);
		timeline->scheduled |= pass->plans[i].activity.kind == ACTIVITY_SWITCH;
	}
	return gaps_find(trace, &timeline->gaps, &pass->stops);
}

static void cleanup_pass(struct pass *pass)
{
	free(pass->plans);
	stops_release(&pass->stops);
	free(pass->pauses.items);
}

int timeline_read(const struct report *report, const struct report_request *request,
		  struct selector *selector, struct timeline **made)
{
	CLEANUP(timeline_free) struct timeline *timeline = malloc(sizeof(*timeline));
	CLEANUP(pass) struct pass pass = { timeline, selector, request };
	const struct rubato_trace *trace = request->trace;
	static char all[] = "*", marks[] = "span:mark", requests[] = "span:block";
	static char *globs[] = { all, marks, requests };
	struct rubato_selection window = { .events = { globs, 3 },
					   .since = report->start,
					   .has_until = true };
	int ret;

	if (!timeline)
		return -ENOMEM;
	*timeline = (struct timeline){ report->start, MAX(report->start, report->end),
				       .stacks = STACKS_INIT,
				       .tasks_by_tid.value_size = sizeof(struct timeline_task *) };
	ret = plan_detail(timeline, report) ?: plan_reading(&pass, trace);
	ret = ret ?: read_stops(&pass, trace);
	window.until = timeline->end;
	ret = ret ?: read_curves(timeline, trace, &window);
	ret = ret ?: read_events(&pass, trace, &window);
	if (timeline->failed || timeline->cpu_pool.failed || timeline->task_pool.failed ||
	    timeline->text_pool.failed)
		return -ENOMEM;
	if (!ret)
		*made = TAKE(timeline);
	return ret;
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
	map_release(&timeline->tasks_by_tid);
	map_release(&timeline->labels);
	cleanup_stacks(&timeline->stacks);
	free(timeline->zones[TIER_EDGE].items);
	free(timeline->zones[TIER_NEAR].items);
	free(timeline->gaps.items);
	free(timeline);
}
