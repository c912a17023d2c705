// SPDX-License-Identifier: MIT
#include "consumer/schema/pattern.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SEPARATORS ", \t\r\n"

int pattern_list_add(struct pattern_list *list, const char *text)
{
	size_t before = list->count;

	for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
		size_t length = strcspn(text, SEPARATORS);
		char **patterns;

		if (length > PATTERN_MAX)
			return -ENAMETOOLONG;
		patterns = reallocarray(list->patterns, list->count + 1, sizeof(*patterns));
		if (!patterns)
			return -ENOMEM;
		list->patterns = patterns;
		patterns[list->count] = strndup(text, length);
		if (!patterns[list->count])
			return -ENOMEM;
		list->count++;
		text += length;
	}
	return list->count > before ? 0 : -EINVAL;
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
	separator = strpbrk(parts->text, ":/");
	parts->group = separator ? parts->text : NULL;
	parts->name = separator ? separator + 1 : parts->text;
	if (separator)
		*separator = '\0';
}

static bool glob_matches(const char *glob, const char *text)
{
	/* Most patterns are plain names, and each is tried on thousands of events. */
	if (!strpbrk(glob, "*?[\\"))
		return !strcasecmp(glob, text);
	return !fnmatch(glob, text, FNM_CASEFOLD);
}

bool pattern_matches(const char *pattern, const char *event)
{
	struct parts wanted, found;

	split(pattern, &wanted);
	split(event, &found);
	if (!wanted.group)
		return glob_matches(wanted.name, found.name) ||
		       (found.group && !strcasecmp(wanted.name, found.group));
	/* An empty half stands for anything, but not both. */
	if (!found.group || (!*wanted.group && !*wanted.name))
		return false;
	return (!*wanted.group || glob_matches(wanted.group, found.group)) &&
	       (!*wanted.name || glob_matches(wanted.name, found.name));
}

/* Edits from the glob to the text, where swapping neighbours is one and a star costs nothing. */
static unsigned int edit_distance(const char *glob, const char *text)
{
	unsigned int rows[3][PATTERN_MAX + 1];
	size_t length = strlen(text), i;

	for (size_t j = 0; j <= length; j++)
		rows[0][j] = j;
	for (i = 1; glob[i - 1]; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3];
		int c = tolower((unsigned char)glob[i - 1]);

		row[0] = above[0] + (c != '*');
		for (size_t j = 1; j <= length; j++) {
			bool same = c == '?' || c == tolower((unsigned char)text[j - 1]);

			row[j] = MIN(above[j], row[j - 1]);
			if (c == '*')
				continue;
			row[j] = MIN(row[j] + 1, above[j - 1] + !same);
			if (i > 1 && j > 1 && c == text[j - 2] &&
			    tolower((unsigned char)glob[i - 2]) == text[j - 1])
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
		}
	}
	return rows[(i - 1) % 3][length];
}

#define FAR (~0U)
#define EDIT 4 /* leaves room for ranks between whole edits */

/* People also leave out the start of a name: "switch", "openat". */
static unsigned int name_distance(const char *glob, const char *name)
{
	unsigned int allowed = (strlen(glob) + 1) / 3, best = FAR;
	const char *part = strlen(glob) >= 3 ? strcasestr(name, glob) : NULL;

	for (const char *word = name; word; word = strchr(word + 1, '_')) {
		unsigned int edits = edit_distance(glob, word + (word != name));

		if (edits <= allowed)
			best = MIN(best, edits * EDIT + (word != name));
		if (!*word)
			break;
	}
	return part ? MIN(best, EDIT + 2) : best;
}

static unsigned int event_distance(const char *pattern, const char *event)
{
	unsigned int distance, group;
	struct parts wanted, found;

	split(pattern, &wanted);
	split(event, &found);
	distance = name_distance(wanted.name, found.name);
	if (distance == FAR || !wanted.group)
		return distance;
	group = found.group ? name_distance(wanted.group, found.group) : FAR;
	/* The right name in the wrong group is worth offering, unless any name would do. */
	if (group == FAR)
		return wanted.name[strspn(wanted.name, "*")] ? distance + 2 * EDIT : FAR;
	return distance + group;
}

void nearest_offer(struct nearest *nearest, const char *event)
{
	unsigned int distance = event_distance(nearest->pattern, event);
	size_t at;

	if (distance == FAR)
		return;
	for (at = 0; at < nearest->count; at++)
		if (!strcmp(nearest->names[at], event))
			return;
	if (nearest->count < NEAREST_NAMES)
		nearest->count++;
	else if (distance >= nearest->distances[NEAREST_NAMES - 1])
		return;
	for (at = nearest->count - 1; at && nearest->distances[at - 1] > distance; at--) {
		nearest->names[at] = nearest->names[at - 1];
		nearest->distances[at] = nearest->distances[at - 1];
	}
	nearest->names[at] = event;
	nearest->distances[at] = distance;
}

bool nearest_phrase(const struct nearest *nearest, char *text, size_t size)
{
	const char *const *names = nearest->names;
	size_t count = nearest->count;

	/* Names much further than the best one only distract. */
	while (count && nearest->distances[count - 1] > nearest->distances[0] + EDIT)
		count--;
	if (count == 3)
		snprintf(text, size, "did you mean %s, %s or %s?", names[0], names[1], names[2]);
	else if (count == 2)
		snprintf(text, size, "did you mean %s or %s?", names[0], names[1]);
	else if (count == 1)
		snprintf(text, size, "did you mean %s?", names[0]);
	else if (size)
		*text = '\0';
	return count;
}
