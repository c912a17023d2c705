/* SPDX-License-Identifier: MIT */
/*
 * The hash map. A key is any string of bytes. Entries stay where they are in memory, and are
 * numbered from 0 as they come.
 */
#ifndef RUBATO_BASE_MAP_H
#define RUBATO_BASE_MAP_H

#include <stdint.h>

#include "common/types.h"

struct map_entry {
	const char *key; /* with a NUL after it */
	u32 size;
	u32 number;
	u64 hash;
	u64 value[]; /* the map's value_size bytes, zeroed at first */
};

/* Starts zeroed, but for value_size. */
struct map {
	size_t value_size;
	struct map_entry **entries; /* by number */
	u32 count;
	u32 slot_count;
	struct map_entry **slots;
};

/* For map_add() alone. */
struct map_entry *map_insert(struct map *map, u64 hash, const void *key, size_t size);
/* Frees the entry. The last one takes its number. */
void map_remove(struct map *map, struct map_entry *entry);
void map_release(struct map *map);

static inline u64 map_mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Salted with an address, so that no file can choose keys that collide. */
static inline u64 map_hash(const u8 *key, size_t size)
{
	u64 hash = (uintptr_t)&map_insert + size, word;

	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = map_mix(hash, word);
	}
	word = 0;
	if (size)
		memcpy(&word, key, size);
	return map_mix(hash, word);
}

static inline struct map_entry *map_lookup(const struct map *map, u64 hash, const void *key,
					   size_t size)
{
	for (u32 at = hash >> 32; map->slots; at++) {
		struct map_entry *entry = map->slots[at & (map->slot_count - 1)];

		if (!entry || (entry->hash == hash && entry->size == size &&
			       (!size || !memcmp(entry->key, key, size))))
			return entry;
	}
	return NULL;
}

/* NULL if it is not there. */
static inline struct map_entry *map_find(const struct map *map, const void *key, size_t size)
{
	return map_lookup(map, map_hash(key, size), key, size);
}

/* The same for a key of whole words, with no call. */
static inline struct map_entry *map_find_words(const struct map *map, const u64 *key, size_t words)
{
	u64 hash = map_hash((const u8 *)key, words * sizeof(u64));

	for (u32 at = hash >> 32; map->slots; at++) {
		struct map_entry *entry = map->slots[at & (map->slot_count - 1)];
		u64 difference = 0;

		if (!entry)
			break;
		if (entry->hash != hash || entry->size != words * sizeof(u64))
			continue;
		for (size_t i = 0; i < words; i++)
			difference |= ((const u64 *)entry->key)[i] ^ key[i];
		if (likely(!difference))
			return entry;
	}
	return NULL;
}

/* Finds or adds. NULL if memory is short. */
static inline struct map_entry *map_add(struct map *map, const void *key, size_t size)
{
	u64 hash = map_hash(key, size);
	struct map_entry *entry = map_lookup(map, hash, key, size);

	return likely(entry) ? entry : map_insert(map, hash, key, size);
}

static inline void *map_value(struct map_entry *entry)
{
	return entry ? entry->value : NULL;
}

static inline struct map_entry *map_entry_of(const void *value)
{
	return (struct map_entry *)((char *)value - offsetof(struct map_entry, value));
}

/* A key of numbers and pointers, as the last two arguments of map_find() or map_add(). */
#define MAP_KEY(...) ((const u64[]){ __VA_ARGS__ }), sizeof((const u64[]){ __VA_ARGS__ })
#define KEY_OF(pointer) ((u64)(uintptr_t)(pointer))

/* Each value, by number. */
#define map_for_each(item, map)                                                                \
	for (u32 at_ = 0; at_ < (map)->count && ((item) = (void *)(map)->entries[at_]->value); \
	     at_++)
/* The same backwards, which allows removing the current one. */
#define map_for_each_back(item, map) \
	for (u32 at_ = (map)->count; at_-- && ((item) = (void *)(map)->entries[at_]->value);)

static inline void cleanup_map(struct map *map)
{
	map_release(map);
}

#endif
