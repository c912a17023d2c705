// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdarg.h>

#include "consumer/base/array.h"
#include "consumer/base/cleanup.h"
#include "daemon/events/places/code/program.h"
#include "daemon/events/places/finders.h"

static const char *const examples[PROBE_KINDS] = {
	[PROBE_KPROBE] = "kprobe:vfs_read",
	[PROBE_KRETPROBE] = "kretprobe:vfs_read",
	[PROBE_UPROBE] = "uprobe:/usr/bin/bash:readline",
	[PROBE_URETPROBE] = "uretprobe:/usr/bin/bash:readline",
	[PROBE_USDT] = "usdt:/usr/bin/python3:python:gc__start",
};

static bool is_glob(const struct probe_parts *probe)
{
	/* In C++ these are also parts of types and operators. */
	if (probe->kind >= PROBE_UPROBE &&
	    (strpbrk(probe->name, "(<") || strstr(probe->name, "operator") ||
	     strstr(probe->name, "[abi:")))
		return false;
	return strpbrk(probe->name, "*?[\"\\");
}

int probe_place_check(const char *pattern, struct error *error)
{
	struct probe_parts probe;
	bool user;

	pattern_probe_split(pattern, &probe);
	user = probe.kind >= PROBE_UPROBE;
	if (!*probe.name || (user && !*probe.path) || strchr(pattern, ':')[1] == ':') {
		error_usage(error, "'%s' does not say where to probe", pattern);
		return error_remedy(error, "write it as in %s", examples[probe.kind]);
	}
	/* The kernel would take the rest of the line for a comment. */
	if (strchr(user ? probe.arguments : pattern, '#'))
		return error_usage(error, "the kernel takes no '#' in '%s'", pattern);
	if (probe.kind != PROBE_USDT && is_glob(&probe)) {
		error_usage(error, "'%s' is not the name of one function", pattern);
		return error_remedy(error, "give each its own probe, separated by commas");
	}
	return 0;
}

int search_add(struct search *search, const char *where, const char *arguments,
	       struct probe_place **added)
{
	struct probe_places *places = search->places;
	struct probe_place *place;

	if (places->count == PROBE_PLACES_MAX)
		return error_set(search->error, -E2BIG, "%s would need more than %d breakpoints",
				 search->event, PROBE_PLACES_MAX);
	if (array_grow(&places->items, places->count, sizeof(*place)))
		return error_no_memory(search->error);
	place = &places->items[places->count];
	*place = (struct probe_place){ .arguments = strdup(arguments) };
	if (!place->arguments)
		return error_no_memory(search->error);
	snprintf(place->event, sizeof(place->event), "%s", search->event);
	snprintf(place->where, sizeof(place->where), "%s", where);
	places->count++;
	*added = place;
	return 0;
}

/* By its descriptor, the kernel gets the very file that was read, whatever its name. */
int search_add_offset(struct search *search, u64 offset, u64 semaphore, const char *arguments,
		      struct probe_place **added)
{
	char where[96];
	int length = sprintf(where, "/proc/self/fd/%d:0x%llx", search->places->file, offset);

	if (semaphore)
		sprintf(where + length, "(0x%llx)", semaphore);
	return search_add(search, where, arguments, added);
}

void search_remark(struct search *search, const char *format, ...)
{
	char *remarks = search->places->remarks, text[sizeof(search->places->remarks)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (!strstr(remarks, text))
		list_choice(remarks, sizeof(text), text);
}

bool search_lacks_result(const struct search *search)
{
	const char *arguments = search->probe.arguments;

	return !strstr(arguments, "$retval") && !strstr(arguments, " ret=");
}

void list_choice(char *list, size_t size, const char *choice)
{
	size_t used = strlen(list);

	if (snprintf(list + used, size - used, "%s%s", used ? "; " : "", choice) >= size - used)
		memcpy(list + size - sizeof("..."), "...", sizeof("..."));
}

#ifdef HAVE_ELF
static int user_places(struct search *search)
{
	CLEANUP(program_close) struct program *program = NULL;
	int ret = program_open(search->probe.path, &program, search->error);

	if (ret)
		return ret;
	if (search->to_record && !program_is_native(program))
		return error_set(search->error, -ENOEXEC, "%s is for another kind of CPU",
				 program->name);
	search->places->file = fcntl(program->file->fd, F_DUPFD_CLOEXEC, 0);
	if (search->places->file < 0)
		return error_errno(search->error, -errno, "cannot probe %s", program->name);
	search->program = program;
	ret = search->probe.kind == PROBE_USDT ? usdt_places(search) : function_places(search);
	search->program = NULL;
	return ret;
}
#else
static int user_places(struct search *search)
{
	return error_set(search->error, -EOPNOTSUPP,
			 "cannot read %s: Rubato was built without libelf", search->probe.path);
}
#endif

int probe_places_find(const char *pattern, bool to_record, char **kallsyms,
		      struct probe_places *places, struct error *error)
{
	struct search search = { .to_record = to_record, .places = places, .error = error };

	*places = (struct probe_places){ .file = -1 };
	pattern_probe_split(pattern, &search.probe);
	pattern_probe_name(pattern, search.event);
	if (search.probe.kind < PROBE_UPROBE)
		return kernel_places(&search, kallsyms);
	return user_places(&search);
}

void probe_places_clear(struct probe_places *places)
{
	while (places->count)
		free(places->items[--places->count].arguments);
	free(TAKE(places->items));
	cleanup_close(&places->file);
	places->file = -1;
}
