// SPDX-License-Identifier: MIT
/*
 * A round. Records of the side come in time order with all others. Without a hook, the CPUs' events
 * between two of those may come in any order, so each CPU gets a long run.
 */
#include <sys/param.h>

#include "consumer/format/kernel/sprint.h"
#include "consumer/format/kernel/steps.h"
#include "daemon/recorder/ftrace/parts.h"

/* Sources by the time of their next record, the earliest first. */
struct heap {
	struct source **sources;
	u32 count;
};

static u64 time_at(const struct heap *heap, u32 place)
{
	return place < heap->count ? heap->sources[place]->next.time : SOURCE_DRY;
}

static void sink_down(struct heap *heap, u32 place)
{
	for (;;) {
		u32 child = 2 * place + 1;
		struct source *source;

		child += time_at(heap, child + 1) < time_at(heap, child);
		if (time_at(heap, child) >= time_at(heap, place))
			return;
		source = heap->sources[place];
		heap->sources[place] = heap->sources[child];
		heap->sources[child] = source;
		place = child;
	}
}

static void heap_add(struct heap *heap, struct source *source)
{
	if (!source)
		return;
	source_refill(source);
	if (source->next.time != SOURCE_DRY)
		heap->sources[heap->count++] = source;
}

static void heap_order(struct heap *heap)
{
	for (u32 place = heap->count / 2; place--;)
		sink_down(heap, place);
}

void lane_emit(struct lane *lane, const struct packed_event *event,
	       enum rubato_waker_context context)
{
	struct ftrace_hook *hook = lane->ftrace->hook;

	if (!hook) {
		packer_put(&lane->ring->packer, event);
		return;
	}
	if (hook->reach)
		hook->reach(hook, event->time);
	hook->event(hook, lane->cpu, event, context);
}

static bool show_hook(struct converter *converter, struct packed_event *event,
		      const struct recipe *recipe, const struct kernel_record *record)
{
	struct lane *lane = (void *)((char *)converter - offsetof(struct lane, converter));

	lane_emit(lane, event, record_context(record));
	return false;
}

static void tell_loss(struct lane *lane)
{
	struct ftrace_hook *hook = lane->ftrace->hook;

	paths_flush(lane->ftrace, true);
	converter_lose(&lane->converter, lane->source->lost);
	lane->source->lost = 0;
	if (hook && hook->lost)
		hook->lost(hook, lane->cpu);
}

static __always_inline bool is_owners(struct lane *lane, s32 tid, u64 time)
{
	struct ftrace *ftrace = lane->ftrace;

	if (unlikely(tid != lane->tid)) {
		lane->tid = tid;
		lane->is_owners = ftrace_task(ftrace, lane->cpu, tid, time)->record.pid ==
				  ftrace->owner;
	}
	return lane->is_owners;
}

static void take_with_care(struct lane *lane, const struct kernel_record *record, u16 type)
{
	struct ftrace *ftrace = lane->ftrace;
	const struct special *special;

	if (ftrace->open_calls.count)
		paths_make_way(lane, record, ftrace->traits[type] & TRAIT_SYSCALL);
	if (!(ftrace->traits[type] & TRAIT_SPECIAL)) {
		converter_take(&lane->converter, record);
		return;
	}
	special = recipe_book_find(&ftrace->book, type)->note;
	special->take(lane, special, record);
}

static void take_events(struct lane *lane, u64 until)
{
	const struct ftrace *ftrace = lane->ftrace;
	struct source *source = lane->source;
	const struct kernel_record *record = &source->next;
	const u8 *all_traits = ftrace->traits;

	do {
		const struct kernel_common *common = (const void *)record->data;
		u8 traits = all_traits[common->type];

		if (unlikely(source->lost))
			tell_loss(lane);
		if (!(traits & TRAIT_NOT_OWNERS) || !is_owners(lane, common->pid, record->time) ||
		    record_context(record) != RUBATO_WAKER_TASK) {
			if (unlikely(traits & TRAIT_SPECIAL || ftrace->open_calls.count))
				take_with_care(lane, record, common->type);
			else
				converter_take(&lane->converter, record);
			if (!ftrace->hook && !ftrace->open_calls.count)
				source->taken += sprint_run(&lane->converter, &source->page, until,
							    ftrace->owner);
		}
		source_step(source);
	} while (record->time <= until);
}

static void take_side(struct lane *lane)
{
	struct ftrace *ftrace = lane->ftrace;
	struct source *side = lane->side;

	if (side->lost) {
		ftrace->side_whole_since = MAX(ftrace->side_whole_since, side->next.time);
		paths_flush(ftrace, true);
		machine_lose(ftrace, side->lost);
		side->lost = 0;
	}
	converter_take(&lane->side_converter, &side->next);
	source_step(side);
}

static void merge(struct ftrace *ftrace, struct heap *events, struct heap *sides, u64 horizon)
{
	while (events->count || sides->count) {
		u64 until;

		if (MIN(time_at(events, 0), time_at(sides, 0)) > horizon)
			return;
		if (!events->count || time_at(sides, 0) < time_at(events, 0)) {
			take_side(ftrace->lanes[sides->sources[0]->cpu]);
			sink_down(sides, 0);
			continue;
		}
		until = MIN(time_at(sides, 0), horizon);
		if (ftrace->hook)
			until = MIN(until, MIN(time_at(events, 1), time_at(events, 2)));
		take_events(ftrace->lanes[events->sources[0]->cpu], until);
		sink_down(events, 0);
	}
}

void ftrace_round(struct ftrace *ftrace)
{
	struct source *room[2][ftrace->recorder.cpus];
	struct heap events = { room[0] }, sides = { room[1] };
	u64 horizon = clock_ns(CLOCK_BOOTTIME), whole_since = ftrace->side_whole_since;
	struct ftrace_hook *hook = ftrace->hook;

	ftrace->reach = horizon;
	if (ftrace->state == RUBATO_STATE_NEW)
		return;
	ftrace->ledger->in_round = true;
	for_each_lane(lane, ftrace) {
		lane->converter.see = hook ? show_hook : NULL;
		heap_add(&events, lane->source);
		heap_add(&sides, lane->side);
	}
	heap_order(&events);
	heap_order(&sides);
	merge(ftrace, &events, &sides, horizon);

	paths_flush(ftrace, false);
	for_each_lane(lane, ftrace)
		if (lane->source && lane->source->lost)
			tell_loss(lane);
	syscalls_tell_unseen(ftrace);
	if (hook && hook->reach)
		hook->reach(hook, horizon);
	ftrace->ledger->in_round = false;
	if (ftrace->side_whole_since != whole_since)
		tasks_survey(ftrace);
}

struct lane *ftrace_stamp_own(struct ftrace *ftrace, struct packed_event *event)
{
	u32 cpu;

	/* A reader takes an event's task to be running on its CPU at its time. */
	do {
		cpu = sched_getcpu();
		ftrace_round(ftrace);
	} while (cpu != sched_getcpu());
	if (!ftrace_packer(ftrace, cpu))
		return NULL;
	event->time = ftrace->reach;
	event->task = ftrace_task(ftrace, cpu, gettid(), event->time);
	return ftrace->lanes[cpu];
}
