// SPDX-License-Identifier: MIT
#include "daemon/trace/stacks/sharing.h"

#include <sys/param.h>

#include "consumer/base/map.h"
#include "consumer/read/trace/packet.h"

#define FRAMES_RECORD (RUBATO_SHORT_HEADER + sizeof(struct rubato_frames_record))
/* The most by which one event grows. */
#define GROWTH_MAX \
	(2 * FRAMES_RECORD + (RUBATO_STACK_DEPTH + RUBATO_USER_STACK_DEPTH) * sizeof(u64) + 32)

/* An event's records, from the first that is a stack on. */
struct event_stacks {
	struct frame_list kernel;
	struct frame_list user;
	struct rubato_stack_origin origin;
};

/* What is known of a whole stack, by its addresses. */
struct seen_stack {
	u32 number;
	s32 pids[3]; /* the last processes that had it, plus one */
};

struct sharing {
	const struct sharing_hooks *hooks;
	struct map frames; /* by caller and address; each has its entry's number plus one */
	struct map stacks;
	const u8 *copied; /* the input is in the output up to here */
	const u8 *end;
	u8 *output;
	size_t size;
	size_t capacity;
	struct user_stack unwound;
};

static u64 frame_at(struct frame_list list, u32 index)
{
	u64 address;

	memcpy(&address, (const u8 *)list.frames + index * sizeof(address), sizeof(address));
	return address;
}

/* For the rest of the input, and one event's growth. */
static int make_room(struct sharing *sharing)
{
	size_t needed = sharing->size + (sharing->end - sharing->copied) + GROWTH_MAX;
	u8 *output;

	if (sharing->output && needed <= sharing->capacity)
		return 0;
	output = realloc(sharing->output, needed + needed / 4);
	if (!output)
		return -ENOMEM;
	sharing->output = output;
	sharing->capacity = needed + needed / 4;
	return 0;
}

static void put(struct sharing *sharing, const void *bytes, size_t size)
{
	memcpy(sharing->output + sharing->size, bytes, size);
	sharing->size += size;
}

static void put_header(struct sharing *sharing, u32 id, u64 counter)
{
	rubato_record_put_short(sharing->output + sharing->size, id, counter);
	sharing->size += RUBATO_SHORT_HEADER;
}

static void copy_up_to(struct sharing *sharing, const u8 *at)
{
	put(sharing, sharing->copied, at - sharing->copied);
	sharing->copied = at;
}

/* Gives the frames that the packet lacks. Returns the innermost one's number, or 0 if memory is short. */
static u32 put_frames(struct sharing *sharing, struct frame_list list, u64 counter)
{
	struct rubato_frames_record record = { 0, list.count };
	const struct map_entry *frame;
	u32 number;

	while (record.count &&
	       (frame = map_find(&sharing->frames,
				 MAP_KEY(record.caller, frame_at(list, record.count - 1))))) {
		record.caller = frame->number + 1;
		record.count--;
	}
	number = record.caller;
	for (u32 i = record.count; i--; number = frame->number + 1) {
		frame = map_add(&sharing->frames, MAP_KEY(number, frame_at(list, i)));
		if (!frame)
			return 0;
	}
	if (record.count) {
		put_header(sharing, RUBATO_ID_FRAMES, counter);
		put(sharing, &record, sizeof(record));
		put(sharing, list.frames, record.count * sizeof(u64));
	}
	return number;
}

static bool is_new_for(struct seen_stack *seen, s32 pid)
{
	for (size_t i = 0; i < ARRAY_SIZE(seen->pids); i++)
		if (seen->pids[i] == pid + 1)
			return false;
	memmove(seen->pids + 1, seen->pids, sizeof(seen->pids) - sizeof(*seen->pids));
	seen->pids[0] = pid + 1;
	return true;
}

/* Returns its number, 0 for an empty one, or -ENOMEM. */
static s64 put_stack(struct sharing *sharing, struct frame_list list,
		     const struct rubato_stack_origin *origin, u64 counter)
{
	struct seen_stack *seen;

	if (!list.count)
		return 0;
	seen = map_value(map_add(&sharing->stacks, list.frames, list.count * sizeof(u64)));
	if (seen && !seen->number)
		seen->number = put_frames(sharing, list, counter);
	if (!seen || !seen->number)
		return -ENOMEM;
	if (is_new_for(seen, origin ? origin->pid : 0))
		sharing->hooks->met(sharing->hooks->context, origin, list);
	return seen->number;
}

static void redeem_ticket(struct sharing *sharing, struct event_stacks *stacks)
{
	const struct sharing_hooks *hooks = sharing->hooks;
	struct user_stack *unwound = &sharing->unwound;

	if (!stacks->origin.ticket ||
	    !hooks->unwound(hooks->context, stacks->origin.ticket, unwound))
		return;
	stacks->user = (struct frame_list){ unwound->frames, unwound->count };
	stacks->origin.end = unwound->end;
}

/* Where a function keeps no frame pointer, the module's walk has read the program's data. */
static void cut_at_data(const struct sharing *sharing, struct event_stacks *stacks)
{
	const struct sharing_hooks *hooks = sharing->hooks;

	if (stacks->origin.end != RUBATO_STACK_NOT_UNWOUND)
		return;
	for (u32 i = 1; i < stacks->user.count; i++)
		if (!hooks->is_code(hooks->context, stacks->origin.local_pid,
				    frame_at(stacks->user, i) - 1))
			stacks->user.count = i;
}

/* Stacks come last among an event's records. Returns their end. */
static const u8 *read_stacks(const u8 *at, const u8 *end, struct event_stacks *stacks)
{
	while (at < end) {
		u32 id = record_word(at) & RUBATO_ID_WIDE;
		const struct rubato_stack_record *stack = (const void *)(at + RUBATO_SHORT_HEADER);
		struct frame_list *list = id == RUBATO_ID_KERNEL_STACK ? &stacks->kernel :
									 &stacks->user;

		if (id == RUBATO_ID_STACK_ORIGIN) {
			memcpy(&stacks->origin, stack, sizeof(stacks->origin));
			return (const u8 *)stack + sizeof(stacks->origin);
		}
		if (id != RUBATO_ID_KERNEL_STACK && id != RUBATO_ID_USER_STACK)
			break;
		*list = (struct frame_list){ stack + 1, stack->count };
		at = (const u8 *)list->frames + list->count * sizeof(u64);
	}
	return at;
}

/* A record, with the counter of the one before it. */
struct place {
	const u8 *at;
	u64 counter;
};

/* Rewrites the event at `event`, whose stacks are at `here`, and moves past them. */
static int share_event(struct sharing *sharing, struct place event, struct place *here)
{
	struct event_stacks stacks = { .origin.end = RUBATO_STACK_NOT_UNWOUND };
	const u8 *after = read_stacks(here->at, sharing->end, &stacks);
	struct rubato_shared_stack shared;
	s64 kernel, user;

	if (make_room(sharing))
		return -ENOMEM;
	/* A packet at its limit keeps the rest of its stacks as they are. */
	if (sharing->size + (sharing->end - sharing->copied) + GROWTH_MAX > RUBATO_SUBBUF_MAX) {
		here->at = after;
		return 0;
	}
	redeem_ticket(sharing, &stacks);
	cut_at_data(sharing, &stacks);
	copy_up_to(sharing, event.at);
	kernel = put_stack(sharing, stacks.kernel, NULL, event.counter);
	user = put_stack(sharing, stacks.user, &stacks.origin, event.counter);
	if (kernel < 0 || user < 0)
		return -ENOMEM;
	shared = (struct rubato_shared_stack){ kernel, user, stacks.origin.pid, stacks.origin.end };
	copy_up_to(sharing, here->at);
	put_header(sharing, RUBATO_ID_SHARED_STACK, here->counter);
	put(sharing, &shared, sizeof(shared));
	sharing->copied = here->at = after;
	return 0;
}

static int share_records(struct sharing *sharing, const struct recording *recording,
			 const struct rubato_packet_header *header)
{
	struct place here = { (const u8 *)(header + 1), header->begin.counter }, event = here;

	while (here.at < sharing->end) {
		u32 word = record_word(here.at), id = word & RUBATO_ID_WIDE;
		struct record record;
		long size;

		if (id == RUBATO_ID_KERNEL_STACK || id == RUBATO_ID_USER_STACK) {
			if (share_event(sharing, event, &here))
				return -ENOMEM;
			continue;
		}
		if (!record_is_attached(id))
			event = here;
		if (likely(id < MIN(recording->id_limit, RUBATO_ID_WIDE) &&
			   !recording->types[id].varies)) {
			size = RUBATO_SHORT_HEADER + recording->types[id].size;
			here.counter = record_counter(here.counter, word);
		} else {
			size = record_parse(recording, here.at, sharing->end, &here.counter,
					    &record);
		}
		/* Readers will tell of it. */
		if (size <= 0)
			break;
		here.at += size;
	}
	return 0;
}

int share_stacks(const struct recording *recording, const struct sharing_hooks *hooks,
		 const struct iovec *packet, struct iovec *shared)
{
	struct sharing sharing = {
		.hooks = hooks,
		.stacks.value_size = sizeof(struct seen_stack),
		.copied = packet->iov_base,
		.end = (const u8 *)packet->iov_base + packet->iov_len,
	};
	int ret = share_records(&sharing, recording, packet->iov_base);
	struct rubato_packet_header *header = (void *)sharing.output;

	map_release(&sharing.frames);
	map_release(&sharing.stacks);
	if (ret || !header) {
		free(header);
		return ret;
	}
	copy_up_to(&sharing, sharing.end);
	rubato_packet_set_size(header, sharing.size);
	header->checksum = rubato_packet_checksum(header);
	*shared = (struct iovec){ header, sharing.size };
	return 1;
}
