// SPDX-License-Identifier: MIT
/*
 * Uprobes and uretprobes. The kernel's uretprobe replaces a return address, and an exception that
 * meets that aborts the program. So a function's own exits are probed wherever they are known.
 */
#include <ctype.h>
#include <fnmatch.h>

#include "daemon/events/places/choice.h"
#include "daemon/events/places/code/exceptions.h"
#include "daemon/events/places/code/exits.h"

#define RESULT "$retval"
/* Among the arguments: the user knows that no exception passes the function. */
#define PROMISE "throws=never"

/* Where the result and the return address are when a return instruction runs. */
static const struct convention {
	const char *result, *return_address;
} x86 = { "%ax", "+0(%sp)" }, arm64 = { "%x0", "%x30" };

static int refuse_indirect(struct search *search, const struct chosen *function)
{
	error_set(
		search->error, -EINVAL,
		"%s in %s is an IFUNC: it runs once, to choose one of several implementations, and calls go to that",
		function->symbol, search->program->name);
	return error_remedy(search->error,
			    "probe the implementation, by its name or its 0xOFFSET in the file");
}

/* Entries */

static bool starts_function(struct program *program, u64 offset)
{
	const struct binary_symbol *symbol = binary_find(program->binary, offset);

	return symbol && symbol->offset == offset;
}

/* A breakpoint anywhere else would change what the program does. */
static int check_instruction(struct search *search, u64 offset)
{
	struct program *program = search->program;
	u64 address = program_address(program, offset, PF_X);
	CLEANUP(run) struct run run = { 0 };
	const struct instruction *instruction;

	if (!address)
		return error_usage(search->error, "%s has no code at 0x%llx", program->name,
				   offset);
	if (run_read(program, address, &run)) {
		if (program->machine != EM_AARCH64 && !starts_function(program, offset))
			search_remark(
				search,
				"cannot check that an instruction starts at %s: if none does, the program will misbehave",
				search->event);
		return 0;
	}
	instruction = run_at(&run, address);
	if (!instruction)
		return error_usage(search->error, "%s is in the middle of an instruction",
				   search->event);
	if (instruction->takes_no_probe && instruction->flow != FLOW_RETURN)
		return error_usage(search->error, "the kernel cannot probe the instruction at %s",
				   search->event);
	return 0;
}

/* A symbol is where an instruction starts. */
static int check_place(struct search *search, const struct chosen *function, u64 within)
{
	if (function->symbol && !within)
		return 0;
	return check_instruction(search, function->offset + within);
}

static int add_entry(struct search *search, const struct chosen *function, u64 within)
{
	struct probe_place *place;
	int ret;

	if (within && function->size && within >= function->size)
		return error_usage(search->error, "%s is only %llu bytes long", function->symbol,
				   function->size);
	ret = check_place(search, function, within);
	if (ret)
		return ret;
	return search_add_offset(search, function->offset + within, 0, search->probe.arguments,
				 &place);
}

/* Returns */

static bool wants_result(const struct search *search, const struct chosen *function)
{
	return search_lacks_result(search) && function->copy != COPY_REDUCED;
}

static int add_replacement(struct search *search, const struct chosen *function, u64 offset)
{
	struct probe_place *place;
	int ret = search_add_offset(search, offset, 0, search->probe.arguments, &place);

	if (ret)
		return ret;
	place->moment = PROBE_AFTER_RETURN;
	place->wants_result = wants_result(search, function);
	return 0;
}

/* The event gets the fields that the kernel's uretprobe would give it. */
static int add_return(struct search *search, const struct chosen *function, u64 offset)
{
	bool is_x86 = search->program->machine == EM_X86_64;
	const struct convention *convention = is_x86 ? &x86 : &arm64;
	CLEANUP(free) char *arguments = NULL, *words = strdup(search->probe.arguments);
	struct probe_place *place;
	unsigned int number = 0;
	char *rest, *word;
	size_t size;
	FILE *out = words ? open_memstream(&arguments, &size) : NULL;
	int ret;

	if (!out)
		return error_no_memory(search->error);
	fprintf(out, " " PROBE_RETURN_ADDRESS "=%s:x64", convention->return_address);
	for (word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
		const char *result = strstr(word, RESULT);

		number++;
		fputc(' ', out);
		if (!strchr(word, '='))
			fprintf(out, "arg%u=", number);
		if (result)
			fprintf(out, "%.*s%s%s", (int)(result - word), word, convention->result,
				result + strlen(RESULT));
		else
			fputs(word, out);
	}
	if (wants_result(search, function))
		fprintf(out, " ret=%s:s64", convention->result);
	if (fclose(out))
		return error_no_memory(search->error);
	ret = search_add_offset(search, offset, 0, arguments, &place);
	if (!ret)
		place->moment = PROBE_AT_EXIT;
	return ret;
}

static int add_exits(struct search *search, const struct chosen *function, const struct body *body)
{
	body_for_each(at, body)
	{
		u64 offset = program_offset(search->program, at->address, PF_X);
		int ret;

		if (!is_exit(at))
			continue;
		/* On one instruction, a uprobe of the entry could come after that of the exit. */
		if (at->leaves || offset == function->offset)
			ret = add_replacement(search, function, offset);
		else
			ret = add_return(search, function, offset);
		if (ret)
			return ret;
	}
	return 0;
}

/* These have other values at a return instruction than just after it. */
static bool reads_stack(const char *arguments)
{
	static const char *const moved[] = { "$stack", "%sp", "%ip", "%pc" };

	for (size_t i = 0; i < ARRAY_SIZE(moved); i++)
		if (strstr(arguments, moved[i]))
			return true;
	return false;
}

static int check_return_address(struct search *search, const struct chosen *function, u64 entry)
{
	struct program *program = search->program;
	const char *why;

	if (program->binary->is_go)
		why = "it is a Go program, which moves its stacks";
	else if (function->offset == program->binary->entry)
		why = "its entry point has no return address";
	else if (function->symbol && !fnmatch("*setjmp", function->symbol, 0))
		why = "that function returns twice";
	else if (program_stack(program, entry) == STACK_HAS_FRAME)
		why = "no function starts at that place";
	else
		return 0;
	error_set(search->error, -EINVAL, "a uretprobe would crash %s: %s", program->name, why);
	return error_remedy(search->error, "use a uprobe");
}

/* The kernel's own way. `obstacle` is what keeps the function's exits from being probed. */
static int replace_if_harmless(struct search *search, const struct chosen *function, u64 entry,
			       const char *obstacle)
{
	enum exposure exposure = EXPOSED_NOT;
	char name[DEMANGLED_SIZE];

	if (!search->never_throws)
		exposure = function_exposure(search->program, entry);
	/* A build that cannot look into a C library would have to refuse all of it. */
	if (exposure == EXPOSED_IF_CALLING_BACK && !run_can_decode(search->program)) {
		search_remark(search,
			      "%s aborts a program if a callback throws an exception through it",
			      search->event);
		exposure = EXPOSED_NOT;
	}
	if (exposure == EXPOSED_NOT)
		return add_replacement(search, function, function->offset);
	error_set(search->error, -EINVAL,
		  "a uretprobe on %.120s would abort a program whose exception passes it: %s",
		  chosen_name(function, name), obstacle);
	return error_remedy(
		search->error,
		"probe its caller or what it jumps to; or if none ever does, add the argument " PROMISE);
}

static int add_returns(struct search *search, const struct chosen *function)
{
	u64 entry = program_address(search->program, function->offset, PF_X);
	CLEANUP(body) struct body body = { 0 };
	struct error why;
	int ret = check_return_address(search, function, entry);

	if (ret)
		return ret;
	ret = check_place(search, function, 0);
	if (ret)
		return ret;
	if (function->copy == COPY_REDUCED)
		search_remark(search, "%s has no ret in the copy %s, which may give no result",
			      search->event, function->symbol);
	if (reads_stack(search->probe.arguments))
		return replace_if_harmless(
			search, function, entry,
			"its arguments need the stack as it is after the return");
	if (exits_read(search->program, entry, &body, &why))
		return replace_if_harmless(search, function, entry, why.cause);
	return add_exits(search, function, &body);
}

/* Both */

/* Takes "+OFFSET" off the name. The '+' of an operator has no digit after it. */
static int take_offset(char *name, u64 *within, struct error *error)
{
	char *plus = strrchr(name, '+'), *end;

	*within = 0;
	if (!plus || (!isdigit((u8)plus[1]) && strstr(name, "operator")) || strpbrk(plus, ")>"))
		return 0;
	*within = strtoull(plus + 1, &end, 0);
	if (*end)
		return error_usage(error, "'%s' is not an offset", plus + 1);
	*plus = '\0';
	return 0;
}

static int add_function(struct search *search, const struct chosen *function, u64 within)
{
	if (function->indirect)
		return refuse_indirect(search, function);
	if (search->probe.kind == PROBE_UPROBE)
		return add_entry(search, function, within);
	if (within)
		return error_usage(search->error, "a uretprobe takes a function, with no offset");
	return add_returns(search, function);
}

static int add_by_offset(struct search *search, const char *text)
{
	char *end;
	const struct chosen function = { .offset = strtoull(text, &end, 16) };

	if (*end)
		return error_usage(search->error, "'%s' is not an offset", text);
	return add_function(search, &function, 0);
}

static int add_by_name(struct search *search, char *name)
{
	CLEANUP(choice) struct choice choice = { 0 };
	u64 within;
	int ret = take_offset(name, &within, search->error);

	if (ret)
		return ret;
	ret = choice_make(search, name, &choice);
	if (ret)
		return ret;
	if (within && choice.count > 1) {
		error_usage(search->error,
			    "%s has %zu functions called %s, and an offset fits only one",
			    search->program->name, choice.count, name);
		return choice_offer(&choice, search->error);
	}
	if (choice.count > 1)
		search_remark(search, "%s stands for %zu functions", search->event, choice.count);
	for (size_t i = 0; !ret && i < choice.count; i++)
		ret = add_function(search, &choice.items[i], within);
	return ret;
}

/* Leaves only what the kernel is to fetch. */
static void take_promise(struct search *search)
{
	char words[PATTERN_PROBE_MAX + 1], *rest, *word, *end = search->fetched;

	snprintf(words, sizeof(words), "%s", search->probe.arguments);
	for (word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
		if (!strcasecmp(word, PROMISE))
			search->never_throws = true;
		else
			end += sprintf(end, " %s", word);
	}
	search->probe.arguments = search->fetched;
}

int function_places(struct search *search)
{
	char *name = search->probe.name;
	int ret;

	take_promise(search);
	if (strncasecmp(name, "0x", 2))
		ret = add_by_name(search, name);
	else
		ret = add_by_offset(search, name);
	if (ret || search->places->count)
		return ret;
	error_set(search->error, -EINVAL, "%s in %s never returns", name, search->program->name);
	return error_remedy(search->error, "use a uprobe");
}
