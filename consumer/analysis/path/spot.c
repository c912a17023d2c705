// SPDX-License-Identifier: MIT
#include "consumer/analysis/path/spot.h"

#include "consumer/analysis/profile/site.h"

/* In a profile where none has one part in so many, no function is to blame. */
#define WINNER_PARTS 12

void cleanup_spots(struct spots *spots)
{
	cleanup_stacks(&spots->stacks);
	map_release(&spots->by_path);
	map_release(&spots->by_names);
}

static const char *name_of(struct model *model, const struct frame *frame)
{
	return frame && frame_is_code(frame) ? model_string(model, frame->name) : NULL;
}

static const struct spot *make_spot(struct spots *spots, struct model *model,
				    const struct path *path, bool with_kernel)
{
	struct site site = path_site(&spots->stacks, path);
	struct spot names = { name_of(model, site.function), name_of(model, site.caller),
			      name_of(model, site.call) };
	struct spot *spot;

	if (!names.function)
		return NULL;
	if (with_kernel && site.kernel != site.function)
		names.kernel = name_of(model, site.kernel);
	spot = model_row(model, &spots->by_names, &names, sizeof(names));
	if (spot)
		*spot = names;
	return spot;
}

static const struct spot *find_spot(struct spots *spots, struct model *model,
				    const struct rubato_item *item, bool with_kernel)
{
	const struct spot **known;
	const struct path *path;
	struct trail trail;

	trail_start(&spots->stacks, &trail, "");
	if (!trail_add_stack(&spots->stacks, &trail, item))
		return NULL;
	path = stacks_path(&spots->stacks, &trail);
	if (!path) {
		model_fail(model, -ENOMEM);
		return NULL;
	}
	known = model_row(model, &spots->by_path, MAP_KEY(KEY_OF(path), with_kernel));
	if (!known)
		return NULL;
	if (!*known)
		*known = make_spot(spots, model, path, with_kernel);
	return *known;
}

const struct spot *spot_of_sample(struct spots *spots, struct model *model,
				  const struct rubato_item *sample)
{
	return find_spot(spots, model, sample, false);
}

const struct spot *spot_of_stack(struct spots *spots, struct model *model,
				 const struct kept_stack *stack)
{
	struct rubato_item item;

	if (!stack)
		return NULL;
	item = kept_stack_item(stack);
	return find_spot(spots, model, &item, true);
}

void spot_poll_add(struct spot_poll *poll, const struct spot *spot, u64 ns)
{
	struct vote *least = poll->votes;
	u64 given;

	if (!spot)
		return;
	poll->total += ns;
	for (struct vote *vote = poll->votes; vote < poll->votes + POLL_SIZE; vote++) {
		if (spot_function(vote->spot) == spot->function) {
			vote->ns += ns;
			if (takes_lead(&vote->lead, vote->spot == spot, ns))
				vote->spot = spot;
			return;
		}
		if (vote->ns < least->ns)
			least = vote;
	}
	/* With no room, all give up as much, so that a function that comes late can still win. */
	given = MIN(least->ns, ns);
	for (size_t i = 0; i < POLL_SIZE; i++)
		poll->votes[i].ns -= given;
	if (ns > given)
		*least = (struct vote){ spot, ns - given, ns - given };
}

void spot_poll_merge(struct spot_poll *poll, const struct winner *winner)
{
	spot_poll_add(poll, winner->spot, winner->ns);
	poll->total += winner->total - winner->ns;
}

struct winner spot_poll_winner(const struct spot_poll *poll)
{
	struct vote winner = poll->votes[0];

	for (size_t i = 1; i < POLL_SIZE; i++)
		if (poll->votes[i].ns > winner.ns)
			winner = poll->votes[i];
	if (winner.ns <= poll->total / WINNER_PARTS)
		return (struct winner){ .total = poll->total };
	return (struct winner){ winner.spot, winner.ns, poll->total };
}
