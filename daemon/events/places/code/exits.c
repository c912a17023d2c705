// SPDX-License-Identifier: MIT
#include "daemon/events/places/code/exits.h"

#include "consumer/read/symbols/demangle.h"
#include "daemon/events/places/code/exceptions.h"

#define doubt(why, ...) error_set(why, -EINVAL, __VA_ARGS__)

static int explain_failure(int code, struct error *why)
{
	switch (code) {
	case -EOPNOTSUPP:
		return doubt(why,
			     "this build of Rubato cannot decode its instructions (see -Dzydis)");
	case -ENOENT:
		return doubt(why, "the file does not say where it ends");
	case -EILSEQ:
		return doubt(why, "it has data among its instructions");
	case -E2BIG:
		return doubt(why,
			     "it is over 1 MiB long, in over %d parts, or too much work to follow",
			     BODY_RUNS_MAX);
	default:
		return error_no_memory(why);
	}
}

/* Decoding from the start gives the instructions that the CPU sees only if all of this holds. */
static int check_decoding(const struct body *body, struct error *why)
{
	u64 entry = body->runs[0].start;

	body_for_each(at, body)
	{
		if (at->data != entry && body_holds(body, at->data))
			return explain_failure(-EILSEQ, why);
		if (!body_holds(body, at->target) || at->target == entry)
			continue;
		if (!body_at(body, at->target))
			return doubt(why, "it jumps into the middle of an instruction");
		if (at->flow == FLOW_CALL && run_holds(&body->runs[0], at->target))
			return doubt(why, "it calls a part of itself");
	}
	return 0;
}

static int mark_reached(const struct body *body)
{
	CLEANUP(map) struct map starts = { 0 };

	if (!map_add(&starts, MAP_KEY(body->runs[0].start)))
		return -ENOMEM;
	for (u32 i = 0; i < starts.count; i++) {
		struct instruction *at;
		u64 address;

		memcpy(&address, starts.entries[i]->key, sizeof(address));
		for (; (at = body_at(body, address)) && !at->is_reached; address += at->size) {
			at->is_reached = true;
			if (at->target && !map_add(&starts, MAP_KEY(at->target)))
				return -ENOMEM;
			if (at->flow == FLOW_JUMP || at->flow == FLOW_RETURN ||
			    at->flow == FLOW_TRAP)
				break;
		}
	}
	return 0;
}

/* The cases of a switch and the handlers of exceptions are code that no jump names. */
static bool has_hidden_entries(const struct body *body)
{
	bool has_handlers = elf_file_section(body->program->file, ".gcc_except_table");

	body_for_each(at, body)
	{
		if (!at->is_reached)
			continue;
		if (at->flow == FLOW_JUMP && !at->target && !at->leaves)
			return true;
		if (at->flow == FLOW_CALL && has_handlers)
			return true;
	}
	return false;
}

/* Code that ends without a jump, a call that never returns or a trap goes on into what follows. */
static bool runs_off_its_end(const struct run *run)
{
	const struct instruction *last = run_end(run) - 1, *at = last;

	if (!last->is_reached || (last->flow != FLOW_ON && last->flow != FLOW_BRANCH))
		return false;
	/* After such a call, compilers may add an instruction of padding. */
	if (at > run->instructions && last->flow == FLOW_ON)
		at--;
	return at->flow != FLOW_CALL;
}

static const char *name_target(struct program *program, const struct instruction *jump,
			       char buffer[DEMANGLED_SIZE])
{
	struct program_slot slot = { .address = jump->target };
	const struct binary_symbol *symbol;
	u64 offset;

	instruction_slot(program, jump, &slot);
	if (*slot.name) {
		if (demangle(slot.name, DEMANGLE_NAME, buffer) != buffer)
			memcpy(buffer, slot.name, sizeof(slot.name));
		return buffer;
	}
	offset = program_offset(program, slot.address, PF_X);
	if (!offset)
		return "an address that it computes";
	symbol = binary_find(program->binary, offset);
	if (symbol && symbol->name)
		return demangle(symbol->name, DEMANGLE_NAME, buffer);
	snprintf(buffer, DEMANGLED_SIZE, "0x%llx", offset);
	return buffer;
}

/* Whether the return address is surely where the kernel will look for it. */
static bool has_left_frame(struct program *program, const struct instruction *jump)
{
	enum stack_state state = program_stack(program, jump->address);
	struct program_slot slot;

	if (state == STACK_UNKNOWN)
		return instruction_slot(program, jump, &slot);
	return state == STACK_AS_ON_ENTRY;
}

static int check_tail_call(struct program *program, const struct instruction *jump,
			   struct error *why)
{
	char name[DEMANGLED_SIZE];

	if (jump->flow == FLOW_JUMP && has_left_frame(program, jump) &&
	    call_never_throws(program, jump))
		return 0;
	return doubt(why, "it may end by jumping to %s", name_target(program, jump, name));
}

static int check_exits(const struct body *body, struct error *why)
{
	bool may_be_hidden = has_hidden_entries(body);

	body_for_each(at, body)
	{
		int ret = at->leaves ? check_tail_call(body->program, at, why) : 0;

		if (ret)
			return ret;
		if (!is_exit(at))
			continue;
		if (!at->is_reached && !may_be_hidden)
			return doubt(why, "it has bytes that may be either code or data");
		if (at->takes_no_probe)
			return doubt(why, "it ends with an instruction that takes no probe");
	}
	for (size_t i = 0; i < body->count; i++)
		if (runs_off_its_end(&body->runs[i]))
			return doubt(why, "it runs on into the code after it");
	return 0;
}

int exits_read(struct program *program, u64 entry, struct body *body, struct error *why)
{
	int ret = body_read(program, entry, body);

	if (ret)
		return explain_failure(ret, why);
	if (body->runs[0].start != entry)
		return doubt(why, "it starts inside another function");
	ret = body_add_named_parts(body);
	if (ret)
		return explain_failure(ret, why);
	ret = check_decoding(body, why);
	if (ret)
		return ret;
	if (mark_reached(body))
		return error_no_memory(why);
	return check_exits(body, why);
}
