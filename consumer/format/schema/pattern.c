// SPDX-License-Identifier: MIT
#include "consumer/format/schema/pattern.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "consumer/base/cleanup.h"

#define SEPARATORS PATTERN_SEPARATORS

static const struct {
	const char *unistd, *kernel;
} spellings[] = {
	{ "fstat", "newfstat" }, { "lstat", "newlstat" }, { "sendfile", "sendfile64" },
	{ "stat", "newstat" },	 { "umount2", "umount" }, { "uname", "newuname" },
};

const char *pattern_syscall_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (!strcmp(name, spellings[i].unistd))
			return spellings[i].kernel;
	return name;
}

const char *pattern_unistd_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (!strcmp(name, spellings[i].kernel))
			return spellings[i].unistd;
	return name;
}

int pattern_list_add(struct pattern_list *list, const char *text, struct error *error)
{
	size_t before = list->count;

	for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
		bool is_probe = pattern_probe_kind(text) >= 0;
		int limit = is_probe ? PATTERN_PROBE_MAX : PATTERN_MAX;
		size_t length = is_probe ? pattern_probe_length(text) : strcspn(text, SEPARATORS);
		char **patterns;

		if (length > limit)
			return error_usage(error,
					   "the event name '%.20s...' is longer than %d bytes",
					   text, limit);
		patterns = reallocarray(list->patterns, list->count + 1, sizeof(*patterns));
		if (!patterns)
			return error_no_memory(error);
		list->patterns = patterns;
		patterns[list->count] = strndup(text, length);
		if (!patterns[list->count])
			return error_no_memory(error);
		list->count++;
		text += length;
	}
	if (list->count > before)
		return 0;
	error_usage(error, "the list of events is empty");
	return error_remedy(error, "give names or globs, such as 'sched:*,sys_enter_openat'");
}

void pattern_list_clear(struct pattern_list *list)
{
	while (list->count)
		free(list->patterns[--list->count]);
	free(list->patterns);
	list->patterns = NULL;
}

struct parts {
	char text[PATTERN_MAX + 1];
	const char *group; /* NULL if there is none */
	const char *name;
};

static void split(const char *text, struct parts *parts)
{
	size_t length = strnlen(text, PATTERN_MAX);
	char *separator;

	memcpy(parts->text, text, length);
	parts->text[length] = '\0';
	if (strchr("kKuU", *text) && pattern_probe_kind(text) >= 0)
		pattern_probe_name(text, parts->text);
	separator = strpbrk(parts->text, ":/");
	if (separator && !strncmp(separator, "::", 2) && pattern_probe_kind(text) < 0)
		separator = NULL;
	parts->group = separator ? parts->text : NULL;
	parts->name = separator ? separator + 1 : parts->text;
	if (separator)
		*separator = '\0';
}

static bool is_same_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static bool glob_matches(const char *glob, const char *text)
{
	const char *special = strpbrk(glob, "*?[\\(<");

	/* Most patterns are plain names, and each is tried on thousands of events. */
	if (!special)
		return !strcasecmp(glob, text);
	/* In a probe on C++, "f(char *)" is a name and no glob. */
	if (strpbrk(special, "(<[") && is_same_but_for_spaces(glob, text))
		return true;
	if (strchr(special, '(') && strchr(special, ')'))
		return false;
	return !fnmatch(glob, text, FNM_CASEFOLD);
}

/* The "openat" of "sys_enter_openat", or NULL. */
static const char *syscall_of(const char *name)
{
	if (!strncmp(name, "sys_enter_", strlen("sys_enter_")))
		return name + strlen("sys_enter_");
	return strncmp(name, "sys_exit_", strlen("sys_exit_")) ? NULL : name + strlen("sys_exit_");
}

static bool name_matches(const char *glob, const char *name)
{
	const char *call = syscall_of(name);
	char other[PATTERN_MAX + 1];

	if (glob_matches(glob, name))
		return true;
	for (size_t i = 0; call && i < ARRAY_SIZE(spellings); i++) {
		if (strcmp(call, spellings[i].kernel))
			continue;
		snprintf(other, sizeof(other), "%.*s%s", (int)(call - name), name,
			 spellings[i].unistd);
		return glob_matches(glob, other);
	}
	return false;
}

size_t pattern_group_length(const char *pattern)
{
	size_t plain = strcspn(pattern, ":/*?[\\");

	return pattern[plain] == ':' && pattern[plain + 1] != ':' ? plain : 0;
}

bool pattern_matches(const char *pattern, const char *event)
{
	struct parts wanted, found;

	/* Most events are in another group, which shows without taking anything apart. */
	if (strncasecmp(pattern, event, pattern_group_length(pattern)))
		return false;
	split(pattern, &wanted);
	split(event, &found);
	if (!wanted.group)
		return name_matches(wanted.name, found.name) ||
		       (found.group && !strcasecmp(wanted.name, found.group));
	/* An empty half stands for anything, but not both. */
	if (!found.group || (!*wanted.group && !*wanted.name))
		return false;
	return (!*wanted.group || glob_matches(wanted.group, found.group)) &&
	       (!*wanted.name || name_matches(wanted.name, found.name));
}

static void offer(struct nearest *nearest, const char *typed, const char *key, const char *name)
{
	const char *pattern = nearest->typed;

	nearest->typed = typed;
	nearest_offer_as(nearest, key, name);
	nearest->typed = pattern;
}

void pattern_offer(struct nearest *nearest, const char *event)
{
	char stem[PATTERN_MAX + 1], key[PATTERN_MAX + 1], group[PATTERN_MAX + 3];
	struct parts wanted, found;
	const char *start;
	size_t length;

	split(nearest->typed, &wanted);
	split(event, &found);
	start = wanted.name + strspn(wanted.name, "*");
	length = strcspn(start, "*");
	snprintf(stem, sizeof(stem), "%.*s", (int)length, start);

	if (found.group && (!wanted.group || !length)) {
		snprintf(group, sizeof(group), "%s:*", found.group);
		offer(nearest, wanted.group ?: stem, found.group, group);
	}
	if (!length)
		return;
	if (syscall_of(found.name))
		offer(nearest, stem, syscall_of(found.name), event);
	/* "shed_*" is compared with the start of each name. */
	snprintf(key, sizeof(key), "%.*s", start[length] ? (int)length + 1 : PATTERN_MAX,
		 found.name);
	offer(nearest, stem, key, event);
}
