// SPDX-License-Identifier: MIT
/* Waits for memory: page faults and swap, a cgroup's limits, and the throttling of writers. */
#include "consumer/model/reasons/reasons.h"

/* The smallest that there is. */
#define PAGE_BYTES 4096
#define ORDER_MAX 20

/* Throttling */

const char *limited_cgroup(struct reasons *reasons, const char *cgroup)
{
	if (!cgroup)
		return "its cgroup";
	return reasons_text(reasons, "its cgroup %s%s", cgroup,
			    strchr(cgroup + 1, '/') ? ", or one above it," : "");
}

static bool give_memory_limit(struct reasons *reasons, struct wait *wait, const char *state)
{
	const char *cgroup = model_cgroup(reasons->model, wait->actor);
	const char *phrase = reasons_text(reasons, "because %s was %s",
					  limited_cgroup(reasons, cgroup), state);

	return give_reason(wait, REASON_MEMORY_LIMIT, (struct note){ cgroup, phrase });
}

static bool give_dirty(struct wait *wait)
{
	static const struct note note = {
		.phrase = "because too many dirty pages were waiting to be written"
	};

	return give_reason(wait, REASON_DIRTY, note);
}

struct dirty_pause {
	s64 pause;
};

/* It sleeps at once, unless the pause is none. */
static void on_dirty_pause(void *self, const struct event *event, const void *fields)
{
	const struct dirty_pause *dirty = fields;

	if (event->actor)
		clues_of(self, event->actor)->dirty_time = dirty->pause > 0 ? event->time : 0;
}

bool throttle_note(struct reasons *reasons, struct wait *wait)
{
	struct clues *clues = clues_of(reasons, wait->actor);
	u64 paused = clues->dirty_time;

	clues->dirty_time = 0;
	if (wait->within_reclaim && wait->actor->reclaim_kind == RECLAIM_CGROUP)
		return give_memory_limit(reasons, wait, "at its memory limit");
	/* A writer that must not block is told to pause too, and returns instead. */
	if (!paused || !wait->uninterruptible || paused < wait->actor->call.when.end)
		return false;
	return !crosses_gap(reasons->model, paused, wait->when.start) && give_dirty(wait);
}

bool throttle_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	if (shows(signs, SIGN_ASKED_RECLAIM))
		return give_reason(wait, REASON_NONE, (struct note){ 0 });
	if (shows(signs, SIGN_MEMORY_HIGH))
		return give_memory_limit(reasons, wait, "over its memory.high");
	if (shows(signs, SIGN_MEMORY_MAX) || shows(signs, SIGN_CGROUP_RECLAIM))
		return give_memory_limit(reasons, wait, "at its memory.max");
	return shows(signs, SIGN_DIRTY) && give_dirty(wait);
}

/* Paging */

/* Whether it is sure to be in no syscall, as a task is not that may have entered one unseen. */
static bool is_outside_calls(const struct reasons *reasons, const struct actor *actor)
{
	const struct model *model = reasons->model;
	u64 known = MAX(actor->call.when.end, clues_of(reasons, actor)->outside_time);

	if (!model->has.all_calls || !model->has.call_exits || actor->call.syscall)
		return false;
	return known && !crosses_gap(model, known, model->now);
}

/* One with no kernel stack has met the program itself. */
static void on_sample(void *self, const struct event *event, const void *fields)
{
	struct signs signs;

	if (!event->actor || event->actor->call.syscall || is_outside_calls(self, event->actor))
		return;
	if (event->item->attached_size && !signs_read(self, event->item, &signs))
		clues_of(self, event->actor)->outside_time = event->time;
}

static u64 *unfilled_bytes(const struct reasons *reasons, const struct actor *actor)
{
	struct clues *clues = clues_of(reasons, actor);

	if (clues->fill_call != actor->call.when.end)
		clues->unfilled = 0;
	clues->fill_call = actor->call.when.end;
	return &clues->unfilled;
}

struct cached_page {
	s64 order;
};

static void on_cached_page(void *self, const struct event *event, const void *fields)
{
	const struct cached_page *page = fields;
	u32 order = page->order > 0 ? MIN(page->order, ORDER_MAX) : 0;

	if (event->actor && !event->actor->call.syscall)
		*unfilled_bytes(self, event->actor) += (u64)PAGE_BYTES << order;
}

/* A file's pages enter the page cache before they are read, and swapped ones have no such event. */
enum reason paging_reason_of_read(struct reasons *reasons, const struct actor *actor, u32 bytes)
{
	u64 *unfilled;

	if (!reasons->has_page_cache || !is_outside_calls(reasons, actor))
		return REASON_NONE;
	unfilled = unfilled_bytes(reasons, actor);
	if (!*unfilled)
		return REASON_SWAP;
	*unfilled -= MIN(*unfilled, bytes);
	return REASON_NONE;
}

static bool give_swap(struct reasons *reasons, struct wait *wait)
{
	const struct actor *actor = wait->actor;
	struct note note = { .phrase = "for its memory to come back from swap" };

	if (actor->reclaim.start && actor->reclaim_kind == RECLAIM_CGROUP)
		note.advice = reasons_text(
			reasons,
			"It swaps while %s is at its memory limit: raise that limit, or use less memory.",
			limited_cgroup(reasons, model_cgroup(reasons->model, actor)));
	return give_reason(wait, REASON_SWAP, note);
}

static bool give_fault(struct wait *wait)
{
	return give_reason(wait, REASON_FAULT, (struct note){ .phrase = "in a page fault" });
}

bool paging_note(struct reasons *reasons, struct wait *wait)
{
	if (wait->kind != WAIT_DISK || !wait->uninterruptible || wait->within_reclaim)
		return false;
	if (strcmp(wait->transfer.operation, "read") != 0 ||
	    !is_outside_calls(reasons, wait->actor))
		return false;
	return wait->transfer.reason == REASON_SWAP ? give_swap(reasons, wait) : give_fault(wait);
}

bool paging_explain(struct reasons *reasons, struct wait *wait, const struct signs *signs)
{
	/* Such a wait is reclaim's, although a fault has asked for the memory. */
	if (shows(signs, SIGN_RECLAIM))
		return false;
	if (shows(signs, SIGN_SWAP_IN))
		return give_swap(reasons, wait);
	return shows(signs, SIGN_FAULT) && give_fault(wait);
}

void memory_bind(struct reasons *reasons)
{
	static const struct event_field pause[] = { NUMBER_FIELD(dirty_pause, pause), { 0 } };
	static const struct event_field page[] = { OPTIONAL_FIELD(cached_page, order), { 0 } };
	struct model *model = reasons->model;

	model_on(model, "writeback:balance_dirty_pages", pause, on_dirty_pause, reasons);
	if (!model->has.all_calls || !model->has.requests)
		return;
	model_on(model, "rubato:sample", NULL, on_sample, reasons);
	reasons->has_page_cache = model_on(model, "filemap:mm_filemap_add_to_page_cache", page,
					   on_cached_page, reasons);
}
