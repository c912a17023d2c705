// SPDX-License-Identifier: MIT
/*
 * Kprobes. Given a name that it has twice, an older kernel takes the first and a newer one refuses.
 * It takes no $arg1 or $retval at a bare address, so each twin is given as a distance from a symbol.
 */
#include <ctype.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/map.h"
#include "daemon/events/places/finders.h"

#define TWINS_MAX 64
#define MODULE_SIZE 64
#define KERNEL_START "_stext"

struct kernel_symbol {
	u64 address; /* 0 if the kernel hides it */
	bool is_function;
	const char *name;
	const char *module; /* empty for the kernel itself */
};

struct kallsyms {
	const char *rest; /* of the text */
	char line[1024];
};

struct twins {
	const char *kallsyms;
	size_t namesakes; /* symbols of any type */
	size_t count;
	struct twin {
		u64 address;
		char module[MODULE_SIZE];
	} items[TWINS_MAX];
	u64 start, init_start, init_end; /* of the kernel's own code */
};

/* A line is "address type name", and perhaps "\t[module]". */
static bool next_symbol(struct kallsyms *symbols, struct kernel_symbol *symbol)
{
	size_t length = strchrnul(symbols->rest, '\n') - symbols->rest;
	char *rest;

	*(char *)mempcpy(symbols->line, symbols->rest, MIN(length, sizeof(symbols->line) - 1)) = 0;
	symbols->rest += length + !!symbols->rest[length];
	symbol->address = strtoull(symbols->line, &rest, 16);
	if (strnlen(rest, 4) < 4)
		return false;
	symbol->is_function = strchr("tTwW", rest[1]);
	rest += 3;
	symbol->name = strsep(&rest, "\t\n");
	symbol->module = "";
	if (rest && *rest++ == '[')
		symbol->module = strsep(&rest, "]");
	return true;
}

int probe_place_check_function(const char *pattern, const char *kallsyms, struct error *error)
{
	struct kallsyms symbols = { kallsyms };
	struct probe_parts probe;
	struct nearest nearest = { .typed = probe.name };
	struct kernel_symbol symbol;

	pattern_probe_split(pattern, &probe);
	probe.name[strcspn(probe.name, "+")] = '\0';
	if (!*kallsyms || isdigit((u8)*probe.name))
		return 0;
	while (next_symbol(&symbols, &symbol)) {
		if (!symbol.is_function || !strncmp(symbol.name, "__pfx_", strlen("__pfx_")))
			continue;
		if (!strcmp(symbol.name, probe.name))
			return 0;
		nearest_offer(&nearest, symbol.name);
	}
	error_usage(error, "the kernel has no function '%s'", probe.name);
	return nearest_remedy(&nearest, "it may be inlined, or in a module that is not loaded",
			      error);
}

static void note_landmark(struct twins *twins, const struct kernel_symbol *symbol)
{
	if (*symbol->name != '_' || *symbol->module)
		return;
	if (!strcmp(symbol->name, KERNEL_START))
		twins->start = symbol->address;
	else if (!strcmp(symbol->name, "_sinittext"))
		twins->init_start = symbol->address;
	else if (!strcmp(symbol->name, "_einittext"))
		twins->init_end = symbol->address;
}

/* Code that ran at boot is gone, though its names stay. */
static bool is_freed(const struct twins *twins, u64 address)
{
	return twins->init_start && address >= twins->init_start &&
	       (!twins->init_end || address < twins->init_end);
}

/* `module` is empty for any. */
static int find_twins(const char *module, const char *name, struct twins *twins,
		      struct error *error)
{
	struct kallsyms symbols = { twins->kallsyms };
	struct kernel_symbol symbol;

	while (next_symbol(&symbols, &symbol)) {
		struct twin *twin = &twins->items[twins->count];

		note_landmark(twins, &symbol);
		if (strcmp(symbol.name, name) || (*module && strcmp(symbol.module, module)))
			continue;
		twins->namesakes++;
		if (!symbol.is_function || (!*symbol.module && is_freed(twins, symbol.address)))
			continue;
		if (twins->count == TWINS_MAX) {
			error_set(error, -E2BIG, "the kernel has more than %d functions called %s",
				  TWINS_MAX, name);
			return error_remedy(error, "choose a module's with MODULE:%s", name);
		}
		twin->address = symbol.address;
		snprintf(twin->module, sizeof(twin->module), "%s", symbol.module);
		twins->count++;
	}
	return 0;
}

/* Gives the twin from the nearest name, at or before it, that its module has only once. */
static int place_in_module(const char *kallsyms, const struct twin *twin, char *where, size_t size,
			   struct error *error)
{
	struct kallsyms symbols = { kallsyms };
	struct landmark {
		u64 address;
		unsigned int count;
	} * mark, *best = NULL;
	CLEANUP(map) struct map marks = { sizeof(*mark) };
	struct kernel_symbol symbol;

	while (next_symbol(&symbols, &symbol)) {
		if (strcmp(symbol.module, twin->module))
			continue;
		mark = map_value(map_add(&marks, symbol.name, strlen(symbol.name)));
		if (!mark)
			return error_no_memory(error);
		*mark = (struct landmark){ symbol.address, mark->count + 1 };
	}
	map_for_each(mark, &marks)
		if (mark->count == 1 && mark->address <= twin->address &&
		    (!best || mark->address > best->address))
			best = mark;
	if (!best)
		return error_set(error, -ENOENT,
				 "the module %s has no name to tell its functions apart by",
				 twin->module);
	snprintf(where, size, "%s:%s+0x%llx", twin->module, map_entry_of(best)->key,
		 twin->address - best->address);
	return 0;
}

static int place_twin(const struct twins *twins, const struct twin *twin, const char *name,
		      char *where, size_t size, struct error *error)
{
	if (!twin->address) {
		error_set(error, -EPERM,
			  "the kernel has %zu symbols called %s, and hides where they are",
			  twins->namesakes, name);
		return error_remedy(error, "set kernel.kptr_restrict to 1, or write MODULE:%s",
				    name);
	}
	if (*twin->module)
		return place_in_module(twins->kallsyms, twin, where, size, error);
	snprintf(where, size, KERNEL_START "+0x%llx", twin->address - twins->start);
	return 0;
}

static int add_place(struct search *search, const char *where)
{
	struct probe_place *place;
	int ret = search_add(search, where, search->probe.arguments, &place);

	if (ret || search->probe.kind != PROBE_KRETPROBE)
		return ret;
	place->moment = PROBE_AFTER_RETURN;
	place->wants_result = search_lacks_result(search);
	return 0;
}

/* `offset` is "+N", or empty. */
static int add_twins(struct search *search, const struct twins *twins, const char *name,
		     const char *offset)
{
	char where[PATTERN_MAX + 1], choices[400] = "";

	for (const struct twin *twin = twins->items; twin < twins->items + twins->count; twin++) {
		struct twin moved = *twin;
		int ret;

		if (moved.address)
			moved.address += strtoull(offset, NULL, 0);
		ret = place_twin(twins, &moved, name, where, sizeof(where), search->error);
		if (ret)
			return ret;
		ret = add_place(search, where);
		if (ret)
			return ret;
		list_choice(choices, sizeof(choices), where);
	}
	if (twins->count == 1)
		return 0;
	if (strtoull(offset, NULL, 0)) {
		error_usage(search->error,
			    "the kernel has %zu functions called %s, and an offset fits only one",
			    twins->count, name);
		return error_remedy(search->error, "probe one of: %s", choices);
	}
	search_remark(search, "%s stands for %zu functions (%s)", search->event, twins->count,
		      choices);
	return 0;
}

/* Much quicker than taking each line apart. */
static bool may_have_twin(const char *kallsyms, const char *name)
{
	size_t length = strlen(name), count = 0;

	for (const char *at = kallsyms; length && (at = strstr(at, name)); at += length)
		count += at > kallsyms && at[-1] == ' ' && isspace((u8)at[length]);
	return count > 1;
}

/* Empty if it cannot be read: the kernel can still say what it makes of a name. */
static char *read_kallsyms(void)
{
	CLEANUP(fclose) FILE *file = fopen("/proc/kallsyms", "re");
	CLEANUP(free) char *text = NULL;
	size_t size = 0;

	if (!file || getdelim(&text, &size, '\0', file) < 0)
		return strdup("");
	return TAKE(text);
}

int kernel_places(struct search *search, char **kallsyms)
{
	const struct probe_parts *probe = &search->probe;
	const char *offset = strchrnul(probe->name, '+');
	char name[PATTERN_MAX + 1], where[2 * PATTERN_PROBE_MAX + 2];
	struct twins twins = { 0 };
	int ret;

	snprintf(name, sizeof(name), "%.*s", (int)(offset - probe->name), probe->name);
	if (!*kallsyms)
		*kallsyms = read_kallsyms();
	if (!*kallsyms)
		return error_no_memory(search->error);
	twins.kallsyms = *kallsyms;
	ret = may_have_twin(*kallsyms, name) ?
		      find_twins(probe->path, name, &twins, search->error) :
		      0;
	if (ret)
		return ret;
	if (twins.namesakes > 1 && twins.count)
		return add_twins(search, &twins, name, offset);
	snprintf(where, sizeof(where), "%s%s%s", probe->path, *probe->path ? ":" : "", probe->name);
	return add_place(search, where);
}
