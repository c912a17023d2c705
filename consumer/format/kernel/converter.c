// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/converter.h"

#include <linux/sched.h>

#include "consumer/format/kernel/held.h"
#include "consumer/format/kernel/steps.h"
#include "consumer/format/kernel/task_state.h"
#include "consumer/format/pack/host.h"

void converter_flush(struct converter *converter)
{
	if (converter->held)
		held_flush(converter);
}

void converter_release(struct converter *converter)
{
	held_free(TAKE(converter->held));
}

void converter_lose(struct converter *converter, u64 count)
{
	converter_flush(converter);
	packer_lose(converter->packer, count);
}

/* Damage may be all around, so it does not get a packet to each loss. */
static void refuse(struct converter *converter)
{
	converter->refused++;
	rubato_ring_drop(&converter->packer->ring, 1);
}

static __always_inline s32 own_tid(const struct kernel_record *record)
{
	return ((const struct kernel_common *)record->data)->pid;
}

/* NULL for the idle task. */
static __always_inline struct roster_entry *own_entry(struct converter *converter,
						      const struct kernel_record *record)
{
	struct roster_entry *entry = converter->current;
	s32 tid = own_tid(record);

	if (likely(entry && entry->tid == tid))
		return entry;
	if (!tid)
		return NULL;
	converter->current = roster_get(converter->roster, tid, record->time);
	return converter->current;
}

static __always_inline const struct packed_task *task_of(const struct converter *converter,
							 const struct roster_entry *entry, u64 time)
{
	return likely(entry) ? roster_at(entry, time) : &converter->packer->idle;
}

static s32 mentioned_tid(const struct mention *mention, const struct kernel_record *record)
{
	return mention->tid ? (s32)page_u32(record->data + mention->tid, false) : own_tid(record);
}

static void take_name(struct roster *roster, struct roster_entry *entry, const struct step *comm,
		      const struct kernel_record *record)
{
	u32 length;
	const u8 *text = step_bytes(comm, record, &length);

	roster_name(roster, entry, record->time, (const char *)text, length);
}

static __always_inline struct roster_entry *take_mention(struct roster *roster,
							 const struct mention *mention,
							 const struct kernel_record *record)
{
	s32 tid = mentioned_tid(mention, record);
	struct roster_entry *entry;

	if (!tid)
		return NULL;
	entry = roster_get(roster, tid, record->time);
	if (mention->comm.size != RUBATO_COMM_SIZE ||
	    memcmp(roster_at(entry, record->time)->record.comm, record->data + mention->comm.offset,
		   RUBATO_COMM_SIZE))
		take_name(roster, entry, &mention->comm, record);
	return entry;
}

static void take_birth(struct converter *converter, const struct recipe *recipe,
		       const struct kernel_record *record)
{
	s32 tid = mentioned_tid(&recipe->mentions[recipe->mention_count - 1], record), pid = -1;
	const struct roster_entry *parent = own_entry(converter, record);

	if (recipe->role == ROLE_NEW_TASK) {
		pid = tid;
		if (step_integer(&recipe->detail, record->data) & CLONE_THREAD)
			pid = parent ? roster_at(parent, record->time)->record.pid : -1;
	}
	if (tid)
		roster_birth(converter->roster, tid, record->time, pid);
}

static void take_exec(struct converter *converter, const struct recipe *recipe,
		      const struct kernel_record *record)
{
	struct roster_entry *entry = own_entry(converter, record);
	u32 length;
	const u8 *path = step_bytes(&recipe->detail, record, &length);

	if (entry)
		roster_exec(converter->roster, entry, record->time, (const char *)path, length);
}

static bool is_last_switch(const struct recipe *recipe, const struct kernel_record *record)
{
	u64 state = step_integer(&recipe->detail, record->data);

	if (unlikely(*recipe->letters))
		state = task_state_of_bits(state, recipe->letters);
	return state & TASK_STATE_GONE;
}

/* Returns the entry of the last task that the record mentions. */
static __always_inline struct roster_entry *learn(struct converter *converter,
						  const struct recipe *recipe,
						  const struct kernel_record *record)
{
	struct roster *roster = converter->roster;
	struct roster_entry *first;

	if (unlikely(recipe->role == ROLE_EXEC)) {
		take_exec(converter, recipe, record);
		return NULL;
	}
	if (unlikely(recipe->role == ROLE_FORK || recipe->role == ROLE_NEW_TASK))
		take_birth(converter, recipe, record);
	first = take_mention(roster, &recipe->mentions[0], record);
	if (first && (recipe->role == ROLE_EXIT ||
		      (recipe->role == ROLE_SWITCH && is_last_switch(recipe, record))))
		roster_end(roster, first);
	return recipe->mention_count > 1 ? take_mention(roster, &recipe->mentions[1], record) :
					   first;
}

static void put_draft(struct converter *converter, const struct recipe *recipe,
		      const struct kernel_record *record, struct packed_event *event)
{
	struct attachment paths[RUBATO_SYSCALL_PATHS];
	struct draft draft;

	if (!steps_follow(recipe, record, &draft)) {
		refuse(converter);
		return;
	}
	for (u32 i = 0; i < draft.path_count; i++)
		paths[i] = (struct attachment){ RUBATO_ID_UNREAD_PATH, sizeof(draft.paths[i]),
						&draft.paths[i] };
	event->payload = draft.payload;
	event->size = draft.size;
	event->attachments = paths;
	event->attachment_count = draft.path_count;
	if (converter->awaits_stacks)
		held_add(converter, event, recipe, record);
	else if ((!converter->see || converter->see(converter, event, recipe, record)) && event->id)
		packer_put(converter->packer, event);
}

/*
 * Most events need only moves, which go straight into the ring. What they write past the payload
 * is room that is still free, unless the sub-buffer ends there.
 */
static __always_inline bool put_moves(struct packer *packer, const struct recipe *recipe,
				      const struct kernel_record *record,
				      const struct packed_event *event)
{
	const struct rubato_claim claim = { event->id, recipe->moved_size,
					    (const void *)event->other, event->switches };
	struct rubato_ring *ring = &packer->ring;
	struct rubato_slot slot;

	if (unlikely(recipe->step_count || event->id - 1 >= RUBATO_ID_WIDE - 1 ||
		     record->time < packer->now))
		return false;
	if (unlikely((s32)(ring->end - ring->state.committed) <
		     (s32)(RUBATO_SHORT_HEADER + claim.size + sizeof(u64))))
		return false;
	packer->now = record->time;
	packer_current = event->task;
	if (unlikely(!rubato_ring_reserve_fast(ring, &claim, &slot)))
		return false;
	steps_move(recipe, record->data, slot.payload);
	rubato_ring_commit(ring, &slot);
	return true;
}

static __always_inline void put(struct converter *converter, const struct recipe *recipe,
				const struct kernel_record *record, const struct packed_task *other,
				bool is_direct)
{
	const struct packed_event event = {
		.time = record->time,
		.task = task_of(converter, own_entry(converter, record), record->time),
		.other = other,
		.switches = other && recipe->role == ROLE_SWITCH,
		.id = recipe->id,
	};

	if (unlikely(!is_direct || !put_moves(converter->packer, recipe, record, &event))) {
		const struct kernel_record record_copy = *record;
		struct packed_event event_copy = event;

		put_draft(converter, recipe, &record_copy, &event_copy);
	}
}

static __attribute__((noinline)) void take_with_role(struct converter *converter,
						     const struct recipe *recipe,
						     struct kernel_record record, bool is_direct)
{
	struct roster_entry *last;

	if (unlikely(recipe->role >= ROLE_KERNEL_STACK)) {
		held_add_stack(converter, recipe, &record,
			       task_of(converter, own_entry(converter, &record), record.time));
		return;
	}
	last = learn(converter, recipe, &record);
	put(converter, recipe, &record,
	    recipe->refers ? task_of(converter, last, record.time) : NULL, is_direct);
	/* The event is still the old name's. */
	if (unlikely(recipe->role == ROLE_RENAME) && last)
		take_name(converter->roster, last, &recipe->detail, &record);
}

static __always_inline const struct recipe *choose(const struct recipe *recipe, const u8 *data)
{
	u64 number = step_integer(&recipe->detail, data);

	if (number < recipe->number_count && recipe->by_number[number])
		return recipe->by_number[number];
	return unlikely(number != (u64)(s32)number) && recipe->wide ? recipe->wide :
								      recipe->otherwise;
}

static __always_inline void take(struct converter *converter, const struct kernel_record *record,
				 bool is_direct)
{
	u16 type = ((const struct kernel_common *)record->data)->type;
	const struct recipe *recipe = recipe_book_find(converter->book, type);

	while (likely(recipe && record->size >= recipe->reach)) {
		if (recipe->role == ROLE_PLAIN) {
			put(converter, recipe, record, NULL, is_direct);
			return;
		}
		if (recipe->role != ROLE_CHOICE) {
			take_with_role(converter, recipe, *record, is_direct);
			return;
		}
		recipe = choose(recipe, record->data);
		if (!recipe)
			return;
	}
	refuse(converter);
}

static bool writes_directly(const struct converter *converter)
{
	return !converter->see && !converter->awaits_stacks;
}

void converter_take(struct converter *converter, const struct kernel_record *record)
{
	take(converter, record, writes_directly(converter));
}

u64 converter_take_page(struct converter *converter, struct kernel_page *page, u64 until)
{
	bool is_direct = writes_directly(converter);
	struct kernel_page walk = *page;
	struct kernel_record record;
	const u8 *at = walk.at;
	u64 time = walk.time;

	while (page_next(&walk, &record, false)) {
		if (record.time > until) {
			page->at = at;
			page->time = time;
			return record.time;
		}
		take(converter, &record, is_direct);
		at = walk.at;
		time = walk.time;
	}
	*page = walk;
	page->at = page->end;
	return UINT64_MAX;
}
