// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/body.h"

#define COLD ".cold"
#define CASE_WORK 16

bool body_holds(const struct body *body, u64 address)
{
	for (size_t i = 0; i < body->count; i++)
		if (run_holds(&body->runs[i], address))
			return true;
	return false;
}

struct instruction *body_at(const struct body *body, u64 address)
{
	for (size_t i = 0; i < body->count; i++)
		if (run_holds(&body->runs[i], address))
			return run_at(&body->runs[i], address);
	return NULL;
}

static bool is_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static bool is_cold_part_of(const char *name, const char *function)
{
	size_t length = strlen(function);

	return length && !strncmp(name, function, length) &&
	       !strncmp(name + length, COLD, strlen(COLD));
}

/* No other function jumps into the middle of this one. */
static bool jumps_back(const struct body *body, const struct run *run)
{
	run_for_each(at, run) if (is_jump(at) && at->target != body->runs[0].start &&
				  body_at(body, at->target)) return true;
	return false;
}

static bool has_way_out(const struct run *run)
{
	run_for_each(at, run) if (at->flow == FLOW_RETURN ||
				  (is_jump(at) && !run_holds(run, at->target))) return true;
	return false;
}

/* `is_sure`: the function does jump to `target`, which is in `run`. */
static bool is_part(const struct body *body, const struct run *run, u64 target, bool is_sure)
{
	if (is_cold_part_of(run->name, body->runs[0].name))
		return true;
	if (is_sure && (strstr(run->name, COLD) || !has_way_out(run)))
		return true;
	if (*run->name)
		return false;
	if (is_sure && program_stack(body->program, target) == STACK_HAS_FRAME)
		return true;
	return jumps_back(body, run);
}

static int add_run(struct body *body, struct run *run)
{
	if (body->count == BODY_RUNS_MAX)
		return -E2BIG;
	body->runs[body->count++] = *run;
	*run = (struct run){ 0 };
	return 0;
}

/* Returns 1 if the target is in the body, which may have grown by that, and 0 if it is not. */
static int reach(struct body *body, u64 target, bool is_sure)
{
	CLEANUP(run) struct run run = { 0 };
	int ret;

	if (body_holds(body, target))
		return 1;
	ret = run_read(body->program, target, &run);
	if (ret)
		return ret == -ENOMEM ? ret : 0;
	if (!run_at(&run, target) || !is_part(body, &run, target, is_sure))
		return 0;
	ret = add_run(body, &run);
	return ret ? ret : 1;
}

static u64 table_entry(struct program *program, const struct jump_table *table, u32 index)
{
	u64 at = table->address + (u64)index * table->entry_size, address;
	s32 distance;

	program_spend(program, CASE_WORK);
	if (table->entry_size == sizeof(address))
		return program_fetch(program, at, &address, sizeof(address)) ? address : 0;
	if (!program_fetch(program, at, &distance, sizeof(distance)))
		return 0;
	return table->address + distance;
}

/* Whether it leads to an instruction of the body as that is so far. */
static bool is_own_table(const struct body *body, const struct jump_table *table)
{
	for (u32 i = 0; table->address && i < (table->count ?: 1); i++)
		if (body_at(body, table_entry(body->program, table, i)))
			return true;
	return false;
}

/* A case may be cold. Without a count, the table ends at the first entry that is not ours. */
static int follow_table(struct body *body, struct instruction *jump)
{
	const struct jump_table *table = &jump->table;
	bool is_sure = table->count && is_own_table(body, table);

	for (u32 i = 0; table->address && i < (table->count ?: CASES_MAX); i++) {
		u64 target = table_entry(body->program, table, i);
		int ret = reach(body, target, is_sure);

		if (ret < 0)
			return ret;
		if (!ret || !body_at(body, target)) {
			jump->leaves = is_sure;
			break;
		}
		jump->is_switch |= target != body->runs[0].start;
	}
	return 0;
}

/* Some compilers' unwind tables do not tell of the end of a frame. */
static bool is_within_frame(struct program *program, const struct run *run,
			    const struct instruction *jump)
{
	for (const struct instruction *at = jump; at > run->instructions && at[-1].flow == FLOW_ON;)
		if ((--at)->frees_stack)
			return false;
	return program_stack(program, jump->address) == STACK_HAS_FRAME;
}

static int follow_jump(struct body *body, const struct run *run, struct instruction *jump)
{
	struct program_slot slot;
	int ret;

	if (body_holds(body, jump->target))
		return 0;
	if (jump->slot || instruction_slot(body->program, jump, &slot)) {
		jump->leaves = true;
		return 0;
	}
	if (jump->target) {
		ret = reach(body, jump->target, true);
		jump->leaves = !ret;
		return ret < 0 ? ret : 0;
	}
	ret = follow_table(body, jump);
	if (!jump->is_switch && !is_within_frame(body->program, run, jump))
		jump->leaves = true;
	return ret;
}

static int follow_jumps(struct body *body, size_t first)
{
	for (const struct run *run = &body->runs[first]; run < body->runs + body->count; run++) {
		run_for_each(at, run)
		{
			int ret = is_jump(at) ? follow_jump(body, run, at) : 0;

			if (ret)
				return ret;
			if (!program_spend(body->program, 0))
				return -E2BIG;
		}
	}
	/* A part may have joined after an earlier jump to it was judged. */
	body_for_each(at, body) if (body_holds(body, at->target)) at->leaves = false;
	return 0;
}

int body_read(struct program *program, u64 address, struct body *body)
{
	int ret;

	*body = (struct body){ .program = program, .count = 1 };
	ret = run_read(program, address, &body->runs[0]);
	if (ret)
		return ret;
	return follow_jumps(body, 0);
}

struct named_parts {
	const struct body *body;
	bool has_namesake;
	size_t count;
	u64 addresses[4 * BODY_RUNS_MAX];
};

static int note_part(const struct binary_symbol *symbol, void *context)
{
	struct named_parts *parts = context;
	const struct run *own = &parts->body->runs[0];
	u64 address = program_address(parts->body->program, symbol->offset, PF_X);

	if (!program_spend(parts->body->program, 1))
		return -E2BIG;
	if (!strcmp(symbol->name, own->name) && address != own->start)
		parts->has_namesake = true;
	if (!is_cold_part_of(symbol->name, own->name) || body_holds(parts->body, address))
		return 0;
	if (parts->count == ARRAY_SIZE(parts->addresses))
		return -E2BIG;
	parts->addresses[parts->count++] = address;
	return 0;
}

int body_add_named_parts(struct body *body)
{
	struct named_parts parts = { body };
	size_t first = body->count;
	int ret = binary_for_each(body->program->binary, note_part, &parts);

	for (size_t i = 0; !ret && i < parts.count; i++) {
		CLEANUP(run) struct run run = { 0 };

		if (body_holds(body, parts.addresses[i]))
			continue;
		ret = run_read(body->program, parts.addresses[i], &run);
		if (!ret && (!parts.has_namesake || jumps_back(body, &run)))
			ret = add_run(body, &run);
	}
	if (ret)
		return ret;
	return follow_jumps(body, first);
}

void body_clear(struct body *body)
{
	while (body->count)
		run_clear(&body->runs[--body->count]);
}
