// SPDX-License-Identifier: MIT
#include "daemon/events/probe_place.h"

#include <ctype.h>

#include "consumer/format/schema/pattern.h"
#include "consumer/read/symbols/binary.h"

/* What stands between the kind and the arguments. */
static void copy_target(const char *pattern, char target[PATH_MAX])
{
	const char *start = strchr(pattern, ':') + 1;

	snprintf(target, PATH_MAX, "%.*s", (int)strcspn(start, " \t"), start);
}

int probe_place_check(const char *pattern, struct error *error)
{
	bool user = pattern_probe_kind(pattern) >= PROBE_UPROBE;
	char target[PATH_MAX], name[PATTERN_MAX + 1];
	const char *symbol;

	copy_target(pattern, target);
	pattern_probe_name(pattern, name);
	symbol = strchr(name, ':') + 1;
	if (!*symbol || *target == ':' || (user && !strchr(target, ':'))) {
		error_usage(error, "'%s' does not say where to probe", pattern);
		return error_remedy(error, "write it as in %s",
				    user ? "uprobe:/usr/bin/bash:readline" : "kprobe:vfs_read");
	}
	/* The kernel would take the rest of the line for a comment. */
	if (strpbrk(symbol, "*?[\"\\") || strchr(pattern, '#')) {
		error_usage(error, "'%s' is not the name of one function", pattern);
		return error_remedy(error, "give each its own probe, separated by commas");
	}
	return 0;
}

int probe_place_check_function(const char *pattern, struct error *error)
{
	CLEANUP(fclose) FILE *symbols = fopen("/proc/kallsyms", "re");
	char name[PATTERN_MAX + 1], known[PATTERN_MAX + 1], type;
	struct nearest nearest;

	pattern_probe_name(pattern, name);
	name[strcspn(name, "+")] = '\0';
	nearest = (struct nearest){ .typed = strchr(name, ':') + 1 };
	if (!symbols || isdigit((u8)*nearest.typed))
		return 0;
	while (fscanf(symbols, "%*s %c %255s%*[^\n]", &type, known) == 2) {
		if (tolower((u8)type) != 't' || !strncmp(known, "__pfx_", strlen("__pfx_")))
			continue;
		if (!strcmp(known, nearest.typed))
			return 0;
		nearest_offer(&nearest, known);
	}
	error_usage(error, "the kernel has no function '%s'", nearest.typed);
	return nearest_remedy(&nearest, "it may be inlined, or in a module that is not loaded",
			      error);
}

/* A name with no '/' is a file in the current folder, or else a program. */
static int find_file(const char *name, char path[PATH_MAX], struct error *error)
{
	const char *folders = strchr(name, '/') ? "" : getenv("PATH") ?: "";
	char tried[2 * PATH_MAX];

	snprintf(tried, sizeof(tried), "%s", name);
	while (!realpath(tried, path)) {
		int length = strcspn(folders, ":");

		if (!*folders) {
			error_errno(error, -errno, "cannot probe %s", name);
			return error_remedy(error, "give the whole path of a program or library");
		}
		snprintf(tried, sizeof(tried), "%.*s/%s", length, folders, name);
		folders += length + !!folders[length];
	}
	if (strpbrk(path, " \t\n#"))
		return error_set(error, -EINVAL,
				 "cannot probe %s: the kernel takes no path with a space or '#'",
				 name);
	return 0;
}

static int refuse_indirect(const char *symbol, const char *path, struct error *error)
{
	error_set(
		error, -EINVAL,
		"%s in %s is an IFUNC: it runs once, to choose one of several implementations, and calls go to that",
		symbol, path);
	return error_remedy(error,
			    "probe the implementation, by its name or its 0xOFFSET in the file");
}

struct search {
	struct nearest nearest;
	u64 within;
	struct probe_place *place;
	struct error *error;
};

static int consider(const struct binary_symbol *at, void *context)
{
	struct search *search = context;
	struct probe_place *place = search->place;

	if (strcmp(at->name, search->nearest.typed))
		return 0;
	if (at->indirect)
		return refuse_indirect(at->name, place->target, search->error);
	if (search->within && search->within >= at->size)
		return error_usage(search->error, "%s is only %llu bytes long", at->name, at->size);
	for (size_t i = 0; i < place->count; i++)
		if (place->offsets[i] == at->offset + search->within)
			return 0;
	if (place->count == PROBE_PLACES_MAX)
		return error_set(search->error, -E2BIG, "%s has more than %d functions called %s",
				 place->target, PROBE_PLACES_MAX, at->name);
	place->offsets[place->count++] = at->offset + search->within;
	return 0;
}

static int offer(const struct binary_symbol *symbol, void *nearest)
{
	nearest_offer(nearest, symbol->name);
	return 0;
}

static int find_symbol(struct binary *binary, char *symbol, struct probe_place *place,
		       struct error *error)
{
	struct search search = { .nearest.typed = symbol, .place = place, .error = error };
	char *plus = strchr(symbol, '+'), *end = "";
	int ret;

	search.within = plus ? strtoull(plus + 1, &end, 0) : 0;
	if (*end)
		return error_usage(error, "'%s' is not an offset", plus + 1);
	if (plus)
		*plus = '\0';
	ret = binary_for_each(binary, consider, &search);
	if (ret || place->count)
		return ret;
	binary_for_each(binary, offer, &search.nearest);
	error_usage(error, "%s has no function '%s'", place->target, symbol);
	return nearest_remedy(&search.nearest, "it may be stripped or inlined, or be a library's",
			      error);
}

/* A uretprobe replaces the return address on the stack. */
static int check_return(const struct binary *binary, const struct probe_place *place,
			struct error *error)
{
	if (binary->is_go)
		error_set(error, -EINVAL,
			  "a uretprobe would crash %s: it is a Go program, which moves its stacks",
			  place->target);
	else if (place->offsets[0] == binary->entry)
		error_set(error, -EINVAL,
			  "a uretprobe would crash %s: its entry point has no return address",
			  place->target);
	else
		return 0;
	return error_remedy(error, "use a uprobe");
}

int probe_place_find(const char *pattern, struct probe_place *place, struct error *error)
{
	CLEANUP(binary_close) struct binary *binary = NULL;
	enum probe_kind kind = pattern_probe_kind(pattern);
	char file[PATH_MAX], *symbol, *end;
	int ret;

	place->count = 0;
	copy_target(pattern, kind < PROBE_UPROBE ? place->target : file);
	if (kind < PROBE_UPROBE)
		return 0;
	symbol = strrchr(file, ':');
	*symbol++ = '\0';
	ret = find_file(file, place->target, error);
	ret = ret ?: binary_open(place->target, &binary, error);
	if (ret)
		return ret;
	if (strncasecmp(symbol, "0x", 2)) {
		ret = find_symbol(binary, symbol, place, error);
	} else {
		place->offsets[place->count++] = strtoull(symbol, &end, 16);
		if (*end)
			return error_usage(error, "'%s' is not an offset", symbol);
	}
	return ret || kind != PROBE_URETPROBE ? ret : check_return(binary, place, error);
}
