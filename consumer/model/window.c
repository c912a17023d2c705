// SPDX-License-Identifier: MIT
/* The stretch of time that the model is about, and what it does at the holes in that. */
#include "consumer/model/parts.h"

#define NEVER UINT64_MAX

static u64 find_covered_since(const struct rubato_trace *trace)
{
	u64 start = trace->start;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		if (stream->channel == RUBATO_CHANNEL_EVENTS && stream->count &&
		    stream->packets[0].written)
			start = MAX(start, stream->packets[0].time);
	}
	return start;
}

int window_find(struct model *model)
{
	const struct rubato_selection *selection = model->selector.selection;
	const struct rubato_trace *trace = model->trace;
	struct stops *stops = &model->stops;
	int ret;

	stops_release(stops);
	model->gaps.count = model->stops_passed = model->paused_ns = model->due = 0;
	ret = gaps_find(trace, &model->gaps, stops);
	if (ret)
		return ret;
	model->covered_since = find_covered_since(trace);
	model->start = MAX(model->covered_since, selection->since);
	model->end = selection->has_until ? MIN(selection->until, trace->end) : trace->end;
	if (stops->paused_since)
		model->end = MIN(model->end, stops->paused_since);
	for (size_t i = 0; i < stops->count; i++) {
		const struct stop *stop = &stops->items[i];

		if (stop->kind == STOP_PAUSE && stop->ends)
			model->paused_ns += within_window(model, stop->since, stop->time);
		/* Before model_move(). */
		if (model->now && stop->time <= model->now)
			model->stops_passed = i + 1;
	}
	return 0;
}

static void take_stop(struct model *model, const struct stop *stop)
{
	struct cpu *cpu;

	for_each_cpu(cpu, model) {
		if (stop->kind == STOP_OFFLINE && stop->cpu != cpu->number)
			continue;
		if (stop->kind != STOP_PAUSE)
			pace_cut(model, cpu, stop->time, cpu->khz);
		/* What ran within it, between its own events, is not known. */
		if (stop->ends)
			cpu->since = MAX(cpu->since, stop->time);
		cpu_go_blind(model, cpu, stop->time);
		if (stop->kind == STOP_OFFLINE)
			cpu->offline = !stop->ends;
	}
	if (stop->kind == STOP_SUSPEND)
		model->suspended = !stop->ends;
	if (stop->kind != STOP_OFFLINE && stop->ends)
		model->whole_since = MAX(model->whole_since, stop->time);
	if (stop->kind == STOP_PAUSE && stop->ends && model->on_files)
		model->on_files->forget(model);
	model_tell(model, stop, stop);
}

static u64 next_stop(const struct model *model)
{
	const struct stop *stop;

	if (model->stops_passed == model->stops.count)
		return NEVER;
	stop = &model->stops.items[model->stops_passed];
	/* A pause that is never resumed is no gap, but the end. */
	if (stop->kind == STOP_PAUSE && stop->since == model->stops.paused_since)
		return NEVER;
	return stop->time;
}

static u64 next_speed(const struct model *model)
{
	u64 due = model->speeds ? speeds_due(model->speeds) : NEVER;

	return due <= model->end ? due : NEVER;
}

void window_reach(struct model *model, u64 time)
{
	while (!model->failure) {
		u64 stop_due = next_stop(model), speed_due = next_speed(model);
		struct speed speed;
		int ret;

		model->due = MIN(stop_due, speed_due);
		if (model->due == NEVER || model->due > time)
			return;
		if (stop_due < speed_due) {
			take_stop(model, &model->stops.items[model->stops_passed++]);
			continue;
		}
		ret = speeds_next(model->speeds, speed_due, &speed);
		if (ret > 0)
			pace_change(model, &speed);
		else
			model_fail(model, ret);
	}
}

void window_take_loss(struct model *model, const struct rubato_item *loss)
{
	struct cpu *cpu;

	model_tell(model, loss, loss);
	if (loss->stream && loss->stream->channel != RUBATO_CHANNEL_EVENTS)
		return;
	if (loss->kind == RUBATO_ITEM_LOST && loss->stamp.time >= model->start)
		model->lost += loss->lost;
	/* A log has no stream, and only marks depend on what it holds. */
	if (!loss->stream)
		marks_take_loss(model, loss);
	cpu = loss->stream ? cpu_get(model, loss->cpu) : NULL;
	if (!cpu)
		return;
	cpu_go_blind(model, cpu, loss->since);
	cpu_go_blind(model, cpu, loss->stamp.time);
	model->whole_since = MAX(model->whole_since, loss->stamp.time);
	if (model->on_files)
		model->on_files->forget(model);
}
