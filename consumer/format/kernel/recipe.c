// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/recipe.h"

#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/format/kernel/page.h"

void recipe_book_release(struct recipe_book *book)
{
	while (book->all) {
		struct recipe *recipe = book->all;

		book->all = recipe->next;
		free(recipe->steps);
		free(recipe->by_number);
		free(recipe);
	}
	free(book->by_type);
	*book = (struct recipe_book){ 0 };
}

static int put_at(const struct recipe ***table, u32 *count, u32 index, const struct recipe *recipe)
{
	if (index > UINT16_MAX)
		return -E2BIG;
	if (index >= *count) {
		const struct recipe **larger = reallocarray(*table, index + 1, sizeof(recipe));

		if (!larger)
			return -ENOMEM;
		*table = larger;
		while (*count <= index)
			larger[(*count)++] = NULL;
	}
	(*table)[index] = recipe;
	return 0;
}

int recipe_book_bind(struct recipe_book *book, u32 type, const struct recipe *recipe)
{
	return put_at(&book->by_type, &book->type_count, type, recipe);
}

struct recipe *recipe_new(struct recipe_book *book, u32 id)
{
	struct recipe *recipe = malloc(sizeof(*recipe));

	if (!recipe)
		return NULL;
	*recipe = (struct recipe){ id, sizeof(struct kernel_common), .next = book->all };
	book->all = recipe;
	return recipe;
}

void recipe_cover(struct recipe *recipe, const struct step *step)
{
	bool points = step->kind == STEP_STRING || step->kind == STEP_ARRAY;

	recipe->reach = MAX(recipe->reach, step->offset + (points ? sizeof(u32) : step->size));
}

/* Returns false if they would be too many. */
static bool add_moves(struct recipe *recipe, u32 offset, u32 size)
{
	const struct move *last = &recipe->moves[MAX(recipe->move_count, 1) - 1];
	u32 to = recipe->moved_size, end = to + size, done = 0;

	/* The last move has taken along what follows its field in the record. */
	if (recipe->move_count && offset + last->to == to + last->from)
		done = last->to + sizeof(u64) - to;
	if (done < size &&
	    howmany(size - done, sizeof(u64)) > RECIPE_MOVES_MAX - recipe->move_count)
		return false;
	for (; done < size; done += sizeof(u64))
		recipe->moves[recipe->move_count++] = (struct move){ offset + done, to + done };
	recipe->moved_size = end;
	return true;
}

int recipe_add_step(struct recipe *recipe, struct step step)
{
	bool is_integer = step.kind == STEP_UNSIGNED || step.kind == STEP_SIGNED;

	if (step.offset > RUBATO_BRIDGE_PAYLOAD_MAX || step.size > RUBATO_BRIDGE_PAYLOAD_MAX)
		return -E2BIG;
	if ((is_integer && (!step.size || step.stored > sizeof(u64))) ||
	    (step.kind == STEP_ARRAY && !step.size))
		return -EINVAL;
	recipe_cover(recipe, &step);
	if (is_integer && step.stored <= step.size)
		step = (struct step){ STEP_BYTES, .offset = step.offset, .size = step.stored };
	if (step.kind == STEP_BYTES && !recipe->step_count &&
	    add_moves(recipe, step.offset, step.size))
		return 0;
	if (array_grow(&recipe->steps, recipe->step_count, sizeof(step)))
		return -ENOMEM;
	recipe->steps[recipe->step_count++] = step;
	return 0;
}

int recipe_add_copies(struct recipe *recipe, const struct rubato_copy *copies, u32 count)
{
	int ret = 0;

	for (const struct rubato_copy *copy = copies; !ret && copy < copies + count; copy++)
		ret = recipe_add_step(recipe, (struct step){ copy->kind, copy->relative,
							     copy->offset, copy->size });
	return ret;
}

void recipe_choose_by(struct recipe *recipe, u16 offset, u16 size)
{
	recipe->role = ROLE_CHOICE;
	recipe->detail = (struct step){ STEP_SIGNED, .offset = offset, .size = size };
	recipe_cover(recipe, &recipe->detail);
}

int recipe_add_choice(struct recipe *recipe, u32 number, const struct recipe *chosen)
{
	return put_at(&recipe->by_number, &recipe->number_count, number, chosen);
}
