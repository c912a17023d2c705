// SPDX-License-Identifier: MIT
/* Linear probing, in slots that are at most half full. */
#include "consumer/base/map.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_SLOTS 8

/* The slot that holds `wanted` or, for NULL, the first free one. */
static u32 find_slot(const struct map *map, u64 hash, const struct map_entry *wanted)
{
	u32 mask = map->slot_count - 1, at = hash >> 32 & mask;

	while (map->slots[at] != wanted)
		at = (at + 1) & mask;
	return at;
}

static int grow(struct map *map)
{
	u32 count = map->slot_count ? 2 * map->slot_count : FIRST_SLOTS;
	struct map_entry **entries, **slots;

	entries = count ? reallocarray(map->entries, count / 2, sizeof(*entries)) : NULL;
	if (!entries)
		return -ENOMEM;
	map->entries = entries;
	slots = calloc(count, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	free(map->slots);
	map->slots = slots;
	map->slot_count = count;
	for (u32 i = 0; i < map->count; i++)
		slots[find_slot(map, entries[i]->hash, NULL)] = entries[i];
	return 0;
}

struct map_entry *map_insert(struct map *map, u64 hash, const void *key, size_t size)
{
	struct map_entry *entry;
	char *copy;

	if (map->count == map->slot_count / 2 && grow(map))
		return NULL;
	entry = malloc(sizeof(*entry) + map->value_size + size + 1);
	if (!entry)
		return NULL;
	memset(entry->value, 0, map->value_size);
	copy = (char *)entry->value + map->value_size;
	if (size)
		memcpy(copy, key, size);
	copy[size] = '\0';
	*entry = (struct map_entry){ copy, size, map->count, hash };
	map->slots[find_slot(map, hash, NULL)] = entry;
	map->entries[map->count++] = entry;
	return entry;
}

void map_remove(struct map *map, struct map_entry *entry)
{
	u32 mask = map->slot_count - 1, hole = find_slot(map, entry->hash, entry);
	struct map_entry *last = map->entries[--map->count];

	/* Entries that had to pass this slot move back, so that searches still reach them. */
	for (u32 at = (hole + 1) & mask; map->slots[at]; at = (at + 1) & mask) {
		u32 home = map->slots[at]->hash >> 32;

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole] = NULL;
	last->number = entry->number;
	map->entries[last->number] = last;
	free(entry);
}

void map_release(struct map *map)
{
	for (u32 i = 0; i < map->count; i++)
		free(map->entries[i]);
	free(map->entries);
	free(map->slots);
	*map = (struct map){ .value_size = map->value_size };
}
