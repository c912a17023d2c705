// SPDX-License-Identifier: MIT
#include "daemon/trace/names/lookup.h"

#include "consumer/base/clock.h"

#define PROCESSES_HELD 1024
#define AWAITED_MAX (1U << 15)
#define PROGRAM_TAG_DIGITS 16

struct lookup {
	struct recorder *recorder;
	struct processes *processes;
	struct symbols *symbols;
	/* Addresses that a perf map may yet name: some are written only as their process ends. */
	struct map awaited;
	/* Addresses in BPF programs. Their names can turn out to be ambiguous, so they come last. */
	struct map in_programs;
};

struct lookup *lookup_new(struct recorder *recorder, struct processes *processes)
{
	CLEANUP(free) struct lookup *lookup = malloc(sizeof(*lookup));

	if (!lookup)
		return NULL;
	*lookup = (struct lookup){ recorder, processes, symbols_new() };
	return lookup->symbols ? TAKE(lookup) : NULL;
}

void lookup_free(struct lookup *lookup)
{
	if (!lookup)
		return;
	symbols_free(lookup->symbols);
	map_release(&lookup->awaited);
	map_release(&lookup->in_programs);
	free(lookup);
}

void lookup_resume(struct lookup *lookup, const char *text, size_t size)
{
	symbols_parse(lookup->symbols, text, size);
}

static struct user_address address_at(const struct map *addresses, u32 number)
{
	struct user_address at;

	memcpy(&at, addresses->entries[number]->key, sizeof(at));
	return at;
}

/* The recorder answers "name+0x10/0x80 [module]". Both names are left in `text`. */
static bool ask_kernel(struct recorder *recorder, u64 address, char text[RUBATO_SYMBOL_TEXT_SIZE],
		       struct symbol *symbol, struct symbol_object *object)
{
	char *at;

	if (recorder->ops->name_address(recorder, address, text))
		return false;
	at = strchr(text, '+');
	if (!at || !strchr(at, '/'))
		return false;
	*at = '\0';
	symbol->name = text;
	symbol->start = address - strtoull(at + 1, &at, 16);
	symbol->size = strtoull(at + 1, &at, 16);
	if (*at) {
		at += strspn(at, " [");
		object->name = strsep(&at, "]");
	}
	return true;
}

/* The kernel calls one bpf_prog_TAG, with its own name after that if it has one. */
static bool is_program_name(const char *name)
{
	return !strncmp(name, "bpf_prog_", strlen("bpf_prog_")) &&
	       strspn(name + strlen("bpf_prog_"), "0123456789abcdef") >= PROGRAM_TAG_DIGITS;
}

static int add_kernel_address(struct lookup *lookup, const struct user_address *at)
{
	struct kernel_code *programs = NULL;
	struct symbol_object object = { "kernel", .in_kernel = true };
	char text[RUBATO_SYMBOL_TEXT_SIZE] = "";
	struct symbol symbol;
	bool named;

	if (symbols_find(lookup->symbols, NULL, at->address))
		return 0;
	named = ask_kernel(lookup->recorder, at->address, text, &symbol, &object);
	if (lookup->processes)
		programs = processes_kernel_code(lookup->processes);
	/* A module, too, may have come where a program was. */
	if (programs && named &&
	    (is_program_name(symbol.name) || kernel_code_holds(programs, at->address)))
		kernel_code_add(programs, symbol.start, symbol.size, symbol.name);
	if (programs && kernel_code_holds(programs, at->address))
		return map_add(&lookup->in_programs, at, sizeof(*at)) ? 0 : -ENOMEM;
	if (!named)
		return 0;
	symbol.object = symbols_add_object(lookup->symbols, &object);
	return symbol.object ? symbols_add(lookup->symbols, &symbol) : -ENOMEM;
}

static bool is_reachable(const struct lookup *lookup, const struct user_address *at)
{
	return lookup->processes && at->pid != LOOKUP_KERNEL && at->local_pid;
}

int lookup_add(struct lookup *lookup, const struct map *addresses)
{
	struct processes *processes = lookup->processes;
	int ret = 0;

	if (processes)
		processes_update(processes);
	for (u32 i = 0; !ret && i < addresses->count; i++) {
		struct user_address at = address_at(addresses, i);

		if (at.pid == LOOKUP_KERNEL)
			ret = add_kernel_address(lookup, &at);
		else if (is_reachable(lookup, &at))
			ret = processes_want(processes, &at);
	}
	if (processes)
		processes_catch_up(processes);
	for (u32 i = 0; ret >= 0 && i < addresses->count; i++) {
		struct user_address at = address_at(addresses, i);

		if (!is_reachable(lookup, &at))
			continue;
		ret = processes_describe(processes, &at, lookup->symbols);
		if (ret > 0 && lookup->awaited.count < AWAITED_MAX)
			map_add(&lookup->awaited, &at, sizeof(at));
	}
	return ret < 0 ? ret : 0;
}

static int ask_again(struct lookup *lookup)
{
	struct map *awaited = &lookup->awaited;

	if (awaited->count)
		processes_catch_up(lookup->processes);
	for (u32 i = awaited->count; i--;) {
		struct user_address at = address_at(awaited, i);
		int ret = processes_describe(lookup->processes, &at, lookup->symbols);

		if (ret < 0)
			return ret;
		if (!ret)
			map_remove(awaited, awaited->entries[i]);
	}
	return 0;
}

static int append_programs(const struct lookup *lookup, char **text, size_t *size)
{
	struct kernel_code *programs = processes_kernel_code(lookup->processes);
	CLEANUP(symbols_free) struct symbols *symbols = symbols_new();
	CLEANUP(free) char *more = NULL;
	int ret = symbols ? 0 : -ENOMEM;
	const char *lines;
	size_t length;
	char *longer;

	for (u32 i = 0; !ret && i < lookup->in_programs.count; i++)
		ret = kernel_code_describe(programs, address_at(&lookup->in_programs, i).address,
					   symbols);
	if (ret || symbols_format(symbols, &more, &length))
		return -ENOMEM;
	/* Without the heading. */
	lines = strchr(more, '\n') + 1;
	length -= lines - more;
	if (*size + length > SYMBOLS_SIZE_MAX)
		return 0;
	longer = realloc(*text, *size + length);
	if (!longer)
		return -ENOMEM;
	memcpy(longer + *size, lines, length);
	*text = longer;
	*size += length;
	return 0;
}

int lookup_format(struct lookup *lookup, char **out, size_t *size)
{
	CLEANUP(free) char *text = NULL;

	if (ask_again(lookup) || symbols_format(lookup->symbols, &text, size))
		return -ENOMEM;
	if (lookup->in_programs.count && append_programs(lookup, &text, size))
		return -ENOMEM;
	*out = TAKE(text);
	return 0;
}

int lookup_shed(struct lookup *lookup, struct sink *sink, struct error *error)
{
	char name[sizeof(MAPPINGS_PREFIX) + 2 * sizeof(u64)];
	struct sink_file file = { name };
	int ret;

	if (symbols_count_processes(lookup->symbols) < PROCESSES_HELD)
		return 0;
	/* No other chunk's has this name, and none that an earlier program stored. */
	snprintf(name, sizeof(name), MAPPINGS_PREFIX "%016llx", clock_ns(CLOCK_BOOTTIME));
	if (symbols_format_processes(lookup->symbols, &file.data, &file.size))
		return error_no_memory(error);
	ret = sink->ops->put(sink, &file, error);
	free(file.data);
	if (!ret)
		symbols_forget_processes(lookup->symbols);
	return ret;
}
