// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/sprint.h"

#include <sys/param.h>

#include "consumer/format/kernel/steps.h"
#include "consumer/format/kernel/task_state.h"
#include "consumer/format/pack/host.h"

/* No record has it. */
#define NO_TID (-1)

enum sprint_kind {
	SPRINT_NEVER,
	SPRINT_MOVES,
	SPRINT_RESULT, /* a choice between a narrow and a wide result */
	SPRINT_NAMES, /* it refers to another task */
	SPRINT_WAKES, /* the same, and its payload ends with the waker's context */
	SPRINT_SWITCHES
};

static bool has_short_id(const struct recipe *recipe)
{
	return recipe->id >= RUBATO_ID_FIRST_EVENT && recipe->id < RUBATO_ID_WIDE;
}

static bool is_moves(const struct recipe *recipe)
{
	return recipe->role == ROLE_PLAIN && !recipe->step_count && has_short_id(recipe);
}

static bool is_result(const struct recipe *recipe)
{
	return recipe->role == ROLE_CHOICE && !recipe->number_count && recipe->wide &&
	       recipe->otherwise && is_moves(recipe->otherwise) &&
	       recipe->otherwise->reach <= recipe->reach;
}

static enum sprint_kind kind_of(const struct recipe *recipe)
{
	const struct mention *last = &recipe->mentions[MAX(recipe->mention_count, 1) - 1];

	if (is_moves(recipe))
		return SPRINT_MOVES;
	if (is_result(recipe))
		return SPRINT_RESULT;
	if (!recipe->refers || !has_short_id(recipe) || !last->tid ||
	    last->comm.size != RUBATO_COMM_SIZE)
		return SPRINT_NEVER;
	if (recipe->role == ROLE_SWITCH && recipe->mention_count == 2 &&
	    recipe->mentions->comm.size == RUBATO_COMM_SIZE && !recipe->step_count &&
	    !*recipe->letters)
		return SPRINT_SWITCHES;
	if (recipe->role != ROLE_NAMES || recipe->mention_count != 1)
		return SPRINT_NEVER;
	if (!recipe->step_count)
		return SPRINT_NAMES;
	return recipe->step_count == 1 && recipe->steps->kind == STEP_CONTEXT ? SPRINT_WAKES :
										SPRINT_NEVER;
}

void sprint_admit(struct recipe *recipe)
{
	recipe->sprint = kind_of(recipe);
}

/* NULL if it is new, or changes after this time. */
static __always_inline const struct packed_task *find_task(const struct converter *converter,
							   s32 tid, u64 time)
{
	const struct roster_entry *entry;

	if (!tid)
		return &converter->packer->idle;
	entry = roster_find(converter->roster, tid);
	return likely(entry && time >= entry->since) ? &entry->now : NULL;
}

static __always_inline bool has_name(const struct packed_task *task, const struct mention *mention,
				     const u8 *data)
{
	return !memcmp(task->record.comm, data + mention->comm.offset, RUBATO_COMM_SIZE);
}

/* NULL unless the packet has named it, and as the record does. */
static __always_inline const struct packed_task *find_named(const struct converter *converter,
							    const struct mention *mention,
							    const u8 *data, u64 time)
{
	const struct packed_task *task = find_task(converter, page_u32(data + mention->tid, false),
						   time);

	if (unlikely(!task || !packer_has_named(converter->packer, task)))
		return NULL;
	return has_name(task, mention, data) ? task : NULL;
}

/* The task that the ring's records are of. */
struct context {
	s32 tid; /* or NO_TID, if it has to be looked up again */
	s32 shunned;
	const struct packed_task *task;
};

static __always_inline void enter(struct context *context, const struct packed_task *task)
{
	context->task = task;
	context->tid = task->record.pid == context->shunned ? NO_TID : task->record.tid;
}

static __always_inline bool find_context(const struct converter *converter, struct context *context,
					 s32 tid, u64 time)
{
	const struct packed_task *task = find_task(converter, tid, time);

	if (!task || task->key != converter->packer->ring.task)
		return false;
	enter(context, task);
	return context->tid != NO_TID;
}

static __always_inline u8 *put(u8 *out, const struct recipe *recipe, const u8 *data, u64 time)
{
	out = rubato_record_put_short(out, recipe->id, time);
	steps_move(recipe, data, out);
	return out + recipe->moved_size;
}

/* Returns where the next event goes, or NULL if this record needs more. */
static __always_inline u8 *take(const struct converter *converter, const struct recipe *recipe,
				const struct kernel_record *record, u8 *out,
				struct context *context)
{
	const struct packed_task *next;
	s64 result;

	if (recipe->sprint == SPRINT_MOVES)
		return put(out, recipe, record->data, record->time);
	if (recipe->sprint == SPRINT_RESULT) {
		result = step_integer(&recipe->detail, record->data);
		if (result != (s32)result)
			return NULL;
		return put(out, recipe->otherwise, record->data, record->time);
	}
	if (recipe->sprint == SPRINT_SWITCHES) {
		next = find_named(converter, &recipe->mentions[1], record->data, record->time);
		if (!next || record->data[recipe->detail.offset] & TASK_STATE_GONE ||
		    !has_name(context->task, recipe->mentions, record->data))
			return NULL;
		converter->packer->ring.task = next->key;
		enter(context, next);
		return put(out, recipe, record->data, record->time);
	}
	if (!recipe->sprint || !find_named(converter, recipe->mentions, record->data, record->time))
		return NULL;
	out = put(out, recipe, record->data, record->time);
	if (recipe->sprint == SPRINT_WAKES)
		*out++ = record_context(record);
	return out;
}

u32 sprint_run(struct converter *converter, struct kernel_page *page, u64 until, s32 shunned)
{
	/* The largest payload of moves, a context, and what the last move writes beyond. */
	const u32 room = RUBATO_SHORT_HEADER + (RECIPE_MOVES_MAX + 2) * sizeof(u64);
	const struct recipe_book book = *converter->book;
	const u8 *at = page->at, *const end = page->end;
	u64 time = page->time;
	struct packer_run run;
	struct context context = { NO_TID, shunned, &converter->packer->idle };
	u32 count = 0;
	u8 *out;

	if (!packer_begin_run(converter->packer, time, room, &run))
		return 0;
	until = MIN(until, run.until);
	for (out = run.start; at < end && out <= run.last; count++) {
		struct kernel_record record;
		const struct kernel_common *common;
		const struct recipe *recipe;
		u8 *next;

		if (!page_peek_short(at, end, time, &record) || record.time > until)
			break;
		common = (const struct kernel_common *)record.data;
		recipe = recipe_book_find(&book, common->type);
		if (!recipe || record.size < recipe->reach)
			break;
		if (unlikely(common->pid != context.tid) &&
		    !find_context(converter, &context, common->pid, record.time))
			break;
		next = take(converter, recipe, &record, out, &context);
		if (!next)
			break;
		out = next;
		at = record.data + record.size;
		time = record.time;
	}
	packer_end_run(converter->packer, out - run.start, count, time);
	page->at = at;
	page->time = time;
	return count;
}
