// SPDX-License-Identifier: MIT
/* The lanes of events, frequencies, disks and gaps. */
#include "consumer/format/schema/channel.h"
#include "consumer/present/page/gather/parts.h"

static struct track *cpu_track(struct gathering *gathering, u32 number)
{
	struct track *track = timeline_track(gathering->timeline, "cpu", "cpu%u", number);
	char text[32];

	if (!track || track->title)
		return track;
	snprintf(text, sizeof(text), "CPU %u", number);
	track->title = timeline_label(gathering->timeline, track->key, text);
	track->id = (s32)number;
	track->is_hidden = !selector_takes_cpu(&gathering->model->selector, (int)number);
	return track;
}

struct cpu_follower *cpu_make_track(struct gathering *gathering, const struct cpu *cpu)
{
	struct cpu_follower *follower = cpu_data(cpu, gathering->place);

	follower->track = cpu_track(gathering, cpu->number);
	follower->label = follower->track ? follower->track->title : 0;
	return follower;
}

static void on_event(void *self, const struct event *event)
{
	const struct rubato_item *item = event->item;
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	u64 *label = &gathering->event_labels[item->type->index];

	if (unlikely(!item->stream || !event->cpu || event->time < timeline->start) ||
	    !channel_has_events(item->stream->channel))
		return;
	if (unlikely(!*label))
		*label = timeline_label(timeline, "", item->type->class->name);
	timeline->error = MAX(timeline->error, event->error);
	track_add(timeline, cpu_follower_of(gathering, event->cpu)->track, LANE_events,
		  (struct slice){ event->time, event->time, *label, event->error });
}

/* Frequencies */

void level_change(struct timeline *timeline, struct level *level, enum lane_kind kind,
		  struct level next)
{
	if (level->is_known && next.is_known && next.value == level->value)
		return;
	if (level->is_known)
		track_add(timeline, level->track, kind,
			  (struct slice){ level->since, MAX(level->since, next.since),
					  level_bits(level->value),
					  error_sum(level->error, next.error),
					  next.since == timeline->end ? OPEN_END : 0 });
	*level = next;
}

struct curves {
	struct level khz;
	struct level limit;
};

static void change_curve(struct gathering *gathering, struct level *level, enum lane_kind kind,
			 const struct speed *speed, u32 khz)
{
	struct track *track = khz && !level->track ? cpu_track(gathering, speed->cpu) :
						     level->track;

	/* Of several changes at one time, the last counts. */
	level->is_known &= speed->time > level->since;
	level_change(gathering->timeline, level, kind,
		     (struct level){ track, khz, speed->time, UINT64_MAX, khz });
}

static void change_curves(struct gathering *gathering, struct curves *curves,
			  const struct speed *speed)
{
	bool uncapped = speed->top_khz && speed->max_khz >= speed->top_khz;

	gathering->timeline->top_khz = MAX(gathering->timeline->top_khz, speed->top_khz);
	change_curve(gathering, &curves[speed->cpu].khz, LANE_khz, speed, speed->khz);
	change_curve(gathering, &curves[speed->cpu].limit, LANE_limit, speed,
		     uncapped ? 0 : speed->max_khz);
}

static int read_curves(struct gathering *gathering)
{
	const struct rubato_trace *trace = gathering->model->trace;
	const struct timeline *timeline = gathering->timeline;
	const struct rubato_selection window = { .since = timeline->start,
						 .until = timeline->end,
						 .has_until = true };
	u32 cpus = trace->stream_count ? trace->streams[trace->stream_count - 1]->cpu + 1 : 0;
	CLEANUP(free) struct curves *curves = calloc(cpus + 1, sizeof(*curves));
	CLEANUP(speeds_free) struct speeds *speeds = NULL;
	int ret = curves ? speeds_new(trace, &window, &speeds) : -ENOMEM;
	struct speed speed;

	if (ret)
		return ret;
	while ((ret = speeds_next(speeds, timeline->end, &speed)) > 0)
		change_curves(gathering, curves, &speed);
	for (u32 i = 0; i < cpus; i++)
		change_curves(gathering, curves,
			      &(struct speed){ .time = timeline->end, .cpu = i });
	return ret;
}

/* Gaps */

static void end_stop(struct gathering *gathering, enum stop_kind kind, u64 time, u8 open)
{
	struct timeline *timeline = gathering->timeline;

	if (gathering->stopped_since[kind])
		track_add(timeline, timeline_track(timeline, "stops", "stops"),
			  kind == STOP_PAUSE ? LANE_paused : LANE_suspended,
			  (struct slice){ gathering->stopped_since[kind], time, 0, UINT64_MAX,
					  open });
	gathering->stopped_since[kind] = 0;
}

static void on_stop(void *self, const struct stop *stop)
{
	struct gathering *gathering = self;

	if (stop->kind == STOP_OFFLINE)
		return;
	if (stop->ends)
		end_stop(gathering, stop->kind, stop->time, 0);
	else
		gathering->stopped_since[stop->kind] = stop->since;
}

static void on_loss(void *self, const struct rubato_item *loss)
{
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	struct slice slice = { loss->stamp.time, loss->stamp.time, .error = UINT64_MAX };
	char text[64];

	if (loss->kind == RUBATO_ITEM_DAMAGE)
		return;
	snprintf(text, sizeof(text), "%s %s%s %s", value_count(loss->lost).text,
		 loss->stream ? "event" : "message", loss->lost == 1 ? "" : "s",
		 loss->kind == RUBATO_ITEM_LOST ? "lost" : "overwritten");
	slice.value = timeline_label(timeline, "", text);
	if (!loss->stream) {
		track_add(timeline, timeline_track(timeline, "messages", "messages"), LANE_messages,
			  slice);
	} else if (channel_has_events(loss->stream->channel)) {
		slice.start = MIN(slice.end, MAX(loss->since, gathering->model->trace->start));
		track_add(timeline, cpu_track(gathering, loss->cpu), LANE_lost, slice);
	}
}

/* Disks */

static void on_request(void *self, const struct request *request)
{
	const struct transfer *transfer = &request->transfer;
	struct gathering *gathering = self;
	struct timeline *timeline = gathering->timeline;
	const struct track *owner = request->actor ? task_track(gathering, request->actor) : NULL;
	struct slice slice = slice_of(&request->when, 0);
	char text[TIMELINE_LABEL_MAX];
	struct track *track;
	int length;

	if (request->when.extent != EXTENT_WHOLE ||
	    !timeline_shows(timeline, slice.start, slice.end))
		return;
	track = timeline_track(timeline, "disk", "disk%u", transfer->device);
	if (track && !track->title)
		track->title = timeline_label(timeline, "",
					      system_disk_name(gathering->model, transfer->device));
	length = snprintf(text, sizeof(text), "%.32s %s", transfer->operation,
			  value_size(transfer->bytes).text);
	if (owner)
		snprintf(text + length, sizeof(text) - length, " for %s (%d)",
			 request->actor->who.comm, request->actor->who.tid);
	slice.value = timeline_label(timeline, owner ? owner->key : "", text);
	track_stack(timeline, track, LANE_requests, &slice);
}

int machine_listen(struct gathering *gathering)
{
	struct model *model = gathering->model;
	int cpu;

	gathering->event_labels = calloc(model->trace->type_count + 1, sizeof(u64));
	if (!gathering->event_labels)
		return -ENOMEM;
	for (size_t i = 0; (cpu = rubato_trace_cpu(model->trace, i)) >= 0; i++)
		cpu_track(gathering, cpu);
	model_listen(model, event, on_event, gathering);
	model_listen(model, stop, on_stop, gathering);
	model_listen(model, loss, on_loss, gathering);
	model_listen(model, request, on_request, gathering);
	return read_curves(gathering);
}

void machine_finish(struct gathering *gathering)
{
	end_stop(gathering, STOP_PAUSE, gathering->timeline->end, OPEN_END);
	end_stop(gathering, STOP_SUSPEND, gathering->timeline->end, OPEN_END);
	free(gathering->event_labels);
}
