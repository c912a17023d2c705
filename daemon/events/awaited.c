// SPDX-License-Identifier: MIT
#include "daemon/events/awaited.h"

#include <ctype.h>
#include <limits.h>
#include <sys/utsname.h>

#include "consumer/format/schema/pattern.h"

/* A line of modules.dep starts as in "kernel/fs/xfs/xfs.ko.xz:". */
static bool is_line_of(const char *line, const char *module)
{
	const char *name = memrchr(line, '/', strcspn(line, ":"));

	name = name ? name + 1 : line;
	for (; *module; module++, name++)
		if (tolower((u8)*module) != (*name == '-' ? '_' : *name))
			return false;
	return !strncmp(name, ".ko", strlen(".ko"));
}

static bool is_installed(const char *module)
{
	CLEANUP(fclose) FILE *list = NULL;
	CLEANUP(free) char *line = NULL;
	struct utsname system;
	char path[PATH_MAX];
	size_t size = 0;

	uname(&system);
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", system.release);
	list = fopen(path, "re");
	while (list && getline(&line, &size, list) > 0)
		if (is_line_of(line, module))
			return true;
	return false;
}

bool awaited_pattern(const struct catalog *catalog, const char *pattern)
{
	int length = strcspn(pattern, ":/");
	char group[PATTERN_MAX + 1], whole[PATTERN_MAX + 3];
	struct nearest nearest = { .typed = whole };

	if (!length || !(catalog->features & RUBATO_FEATURE_BRIDGE))
		return false;
	snprintf(group, sizeof(group), "%.*s", length, pattern);
	snprintf(whole, sizeof(whole), "%s:*", group);
	for (size_t i = 0; i < catalog->count; i++) {
		if (pattern_matches(whole, catalog->events[i].name))
			return false;
		pattern_offer(&nearest, catalog->events[i].name);
	}
	if (is_installed(group))
		return true;
	return pattern[length] && strpbrk(pattern, "*?[") && (!nearest.count || strchr(group, '*'));
}
