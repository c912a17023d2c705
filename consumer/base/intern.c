// SPDX-License-Identifier: MIT
#include "consumer/base/intern.h"

#include <stdint.h>

#include "consumer/base/array.h"

#define FIRST_SLOTS 64
#define GOLDEN 0x9e3779b97f4a7c15ULL

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * GOLDEN;
	return (hash ^ hash >> 32) * GOLDEN;
}

/* Salted with an address, so that no file can choose keys that collide. */
static u64 hash_of(const u8 *key, size_t size)
{
	u64 hash = (uintptr_t)&intern_add + size, word;

	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *key++;
	return mix(hash, word);
}

static struct interned **find_slot(const struct intern *table, u64 hash, const void *key,
				   size_t size)
{
	for (u32 at = hash >> 32;; at++) {
		struct interned **slot = &table->slots[at & (table->slot_count - 1)];

		if (!*slot || ((*slot)->hash == hash && (*slot)->size == size &&
			       (!size || !memcmp((*slot)->key, key, size))))
			return slot;
	}
}

static int spread(struct intern *table)
{
	u32 count = table->slot_count ? 2 * table->slot_count : FIRST_SLOTS;
	struct interned **slots = count ? calloc(count, sizeof(*slots)) : NULL;

	if (!slots)
		return -ENOMEM;
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	for (u32 i = 0; i < table->count; i++) {
		struct interned *entry = table->entries[i];

		*find_slot(table, entry->hash, entry->key, entry->size) = entry;
	}
	return 0;
}

struct interned *intern_find(const struct intern *table, const void *key, size_t size)
{
	return table->slots ? *find_slot(table, hash_of(key, size), key, size) : NULL;
}

struct interned *intern_add(struct intern *table, const void *key, size_t size)
{
	u64 hash = hash_of(key, size);
	struct interned **slot, *entry;
	char *copy;

	if (table->count >= table->slot_count / 2 && spread(table))
		return NULL;
	slot = find_slot(table, hash, key, size);
	if (*slot)
		return *slot;
	if (array_grow(&table->entries, table->count, sizeof(entry)))
		return NULL;
	entry = calloc(1, sizeof(*entry) + table->value_size + size + 1);
	if (!entry)
		return NULL;
	copy = (char *)entry->value + table->value_size;
	entry->key = size ? memcpy(copy, key, size) : copy;
	entry->size = size;
	entry->number = table->count;
	entry->hash = hash;
	return *slot = table->entries[table->count++] = entry;
}

void intern_release(struct intern *table)
{
	for (u32 i = 0; i < table->count; i++)
		free(table->entries[i]);
	free(table->entries);
	free(table->slots);
	*table = (struct intern){ .value_size = table->value_size };
}
