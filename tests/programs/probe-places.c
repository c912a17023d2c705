// SPDX-License-Identifier: MIT
/* Prints where each probe of a list would go, with no kernel: EVENT, MOMENT, OFFSET, ARGUMENTS. */
#include <stdio.h>
#include <string.h>

#include "daemon/events/places/place.h"

static void print_places(const char *pattern)
{
	static const char *const moments[] = { "at", "exit", "replace" };
	struct probe_places places = { .file = -1 };
	struct error error = { 0 };

	if (probe_place_check(pattern, &error) ||
	    probe_places_find(pattern, false, NULL, &places, &error))
		printf("refused\t%s\t%s\n", error.cause, error.remedy);
	for (size_t i = 0; !error.code && i < places.count; i++) {
		const struct probe_place *place = &places.items[i];

		printf("%s\t%s\t%s\t%s\n", place->event, moments[place->moment],
		       strchr(place->where, ':') + 1, place->arguments);
	}
	if (!error.code && *places.remarks)
		printf("remark\t%s\n", places.remarks);
	probe_places_clear(&places);
}

int main(int argc, char **argv)
{
	struct pattern_list list = { 0 };
	int ret = 0;

	for (int i = 1; !ret && i < argc; i++)
		ret = pattern_list_add(&list, argv[i], NULL);
	for (size_t i = 0; !ret && i < list.count; i++)
		if (pattern_probe_kind(list.patterns[i]) >= PROBE_UPROBE)
			print_places(list.patterns[i]);
		else
			printf("other\t%s\n", list.patterns[i]);
	pattern_list_clear(&list);
	return !!ret;
}
