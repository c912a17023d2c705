// SPDX-License-Identifier: MIT
/* A probe's pattern with '!' for its path, a NUL, and the file: its USDT notes, names and code. */
#include <assert.h>
#include <string.h>

#include "daemon/events/places/place.h"
#include "tests/fuzz/fuzz.h"

static void find_places(const char *pattern, const char *path)
{
	struct probe_places places = { .file = -1 };
	struct error error = { 0 };
	struct probe_parts probe;

	pattern_probe_split(pattern, &probe);
	if (probe_place_check(pattern, &error) || probe.kind < PROBE_UPROBE ||
	    strcmp(probe.path, path))
		return;
	probe_places_find(pattern, true, NULL, &places, &error);
	/* A second line would be another command to the kernel. */
	for (size_t i = 0; i < places.count; i++)
		assert(!strpbrk(places.items[i].arguments, "\n#"));
	probe_places_clear(&places);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__attribute__((cleanup(pattern_list_clear))) struct pattern_list list = { 0 };
	CLEANUP(free) char *text = fuzz_text(data, size), *whole = NULL;
	size_t skipped = strlen(text) + (strlen(text) < size);
	CLEANUP(close) int fd = fuzz_file(data + skipped, size - skipped);
	char *rest = text, *kind = strsep(&rest, "!"), path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (asprintf(&whole, "%s%s%s", kind, path, rest ?: "") < 0)
		abort();
	if (pattern_list_add(&list, whole, NULL))
		return 0;
	for (size_t i = 0; i < list.count; i++) {
		pattern_matches(list.patterns[i], "uprobe:shop::Cart::add(int)");
		if (pattern_probe_kind(list.patterns[i]) >= 0)
			find_places(list.patterns[i], path);
	}
	return 0;
}
