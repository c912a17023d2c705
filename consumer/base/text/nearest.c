// SPDX-License-Identifier: MIT
#include "consumer/base/text/nearest.h"

#include <bsd/string.h>
#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#define LONGEST 128

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static unsigned int edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned int rows[3][LONGEST + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		unsigned int *row = rows[i % 3], *above = rows[(i + 2) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			if (!i) {
				row[j] = j;
				continue;
			}
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !same(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], rows[(i + 1) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void nearest_offer_as(struct nearest *nearest, const char *key, const char *name)
{
	size_t typed_length = strlen(nearest->typed), key_length = strlen(key);
	unsigned int limit = 1 + typed_length / 5, distance, at;

	if (typed_length > LONGEST || key_length > LONGEST)
		return;
	distance = edit_distance(nearest->typed, typed_length, key, key_length);
	if (distance > limit) {
		/* Part of a name counts too, after every misspelling. */
		if (typed_length < 3 || !strcasestr(key, nearest->typed))
			return;
		distance += limit;
	}
	for (at = 0; at < nearest->count; at++)
		if (!strcmp(nearest->best[at].name, name))
			return;
	for (at = nearest->count; at && nearest->best[at - 1].distance > distance; at--)
		if (at < NEAREST_NAMES)
			nearest->best[at] = nearest->best[at - 1];
	if (at == NEAREST_NAMES)
		return;
	strlcpy(nearest->best[at].name, name, sizeof(nearest->best[at].name));
	nearest->best[at].distance = distance;
	nearest->count = MIN(nearest->count + 1, NEAREST_NAMES);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	nearest_offer_as(nearest, name, name);
}

int nearest_remedy(const struct nearest *nearest, const char *otherwise, struct error *error)
{
	char names[sizeof(error->remedy)] = "";

	if (!nearest->count)
		return error_remedy(error, "%s", otherwise);
	for (unsigned int i = 0; i < nearest->count; i++) {
		if (i)
			strlcat(names, i + 1 < nearest->count ? ", " : " or ", sizeof(names));
		strlcat(names, nearest->best[i].name, sizeof(names));
	}
	return error_remedy(error, "did you mean %s?", names);
}
