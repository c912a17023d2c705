// SPDX-License-Identifier: MIT
/*
 * One walk counts the entries in each bucket of addresses. A second puts those of as many buckets
 * as fit into their places, so sorting needs no more memory. Names stay in the file.
 */
#include "consumer/read/symbols/elf/index.h"

#include <string.h>
#include <sys/param.h>

#include "consumer/base/bisect.h"

#define BUCKETS 16384
#define BUCKET_MAX (128 << 10) /* entries; no real code is so dense */
#define FEW 24 /* entries in a bucket */
/* Of the entries that start at one address, so many of each kind are kept. */
#define ALIASES_MAX 16
/* How many labels and aliases may lie between a function's start and an address within it. */
#define LOOK_BACK 256
#define PLT_SUFFIX "@plt"

enum {
	TABLE_DYNAMIC,
	TABLE_FULL,
	TABLE_GO, /* only its strings */
	TABLE_COUNT
};

struct entry {
	u32 start; /* from `base` */
	u32 size;
	u32 name;
	u8 kind;
	u8 type;
	u8 table;
};

struct elf_index {
	const struct elf_file *file;
	struct elf_table tables[TABLE_COUNT]; /* zeroed if there is none */
	struct elf_go_table go;
	size_t capacity;
	u64 base;
	u32 span; /* of the code */
	int shift; /* from a start to its bucket */
	bool counted;
	u32 counts[BUCKETS];

	/* The buckets from `first` up to `end` are loaded, and serve addresses from `served` on. */
	size_t first, served, end;
	struct entry *entries;
	size_t count;

	/* While walking. */
	u8 table;
	u32 *places, *limits;

	char name[ELF_STRING_MAX + sizeof(PLT_SUFFIX)];
};

struct elf_index *elf_index_new(const struct elf_file *file, const struct elf_file *debug,
				size_t capacity)
{
	struct elf_index *index = calloc(1, sizeof(*index));
	u64 end = 0;

	if (!index)
		return NULL;
	index->file = file;
	index->capacity = capacity;
	elf_table_find(file, SHT_DYNSYM, &index->tables[TABLE_DYNAMIC]);
	if (!elf_table_find(debug ?: file, SHT_SYMTAB, &index->tables[TABLE_FULL]) &&
	    elf_go_find(file, &index->go))
		index->tables[TABLE_GO] = (struct elf_table){ file, .strings = &index->go.strings };
	index->base = UINT64_MAX;
	for (size_t i = 0; i < file->code_count; i++) {
		index->base = MIN(index->base, file->code[i].p_vaddr);
		end = MAX(end, file->code[i].p_vaddr + file->code[i].p_memsz);
	}
	if (end > index->base)
		index->span = MIN(end - index->base, UINT32_MAX);
	while (index->span >> index->shift >= BUCKETS)
		index->shift++;
	return index;
}

void elf_index_free(struct elf_index *index)
{
	if (index)
		free(index->entries);
	free(index);
}

static int take_function(const struct elf_function *function, void *context)
{
	struct elf_index *index = context;
	u64 start = function->address - index->base;
	size_t bucket;

	if (index->file->header.e_machine == EM_ARM)
		start &= ~1ULL;
	if (start >= index->span)
		return 0;
	bucket = start >> index->shift;
	if (!index->counted)
		index->counts[bucket]++;
	else if (index->places[bucket] < index->limits[bucket])
		index->entries[index->places[bucket]++] =
			(struct entry){ start,		MIN(function->size, index->span - start),
					function->name, function->kind,
					function->type, index->table };
	return 0;
}

static void walk(struct elf_index *index)
{
	for (index->table = 0; index->table < TABLE_GO; index->table++)
		if (index->tables[index->table].file)
			elf_table_walk(&index->tables[index->table], take_function, index);
	if (index->tables[TABLE_GO].file)
		elf_go_walk(&index->go, take_function, index);
	elf_unwind_walk(index->file, take_function, index);
}

static void count_entries(struct elf_index *index)
{
	walk(index);
	index->counted = true;
	for (size_t i = 0; i < BUCKETS; i++)
		if (index->counts[i] > BUCKET_MAX)
			index->counts[i] = 0;
}

/* All if they fit; or else this one, enough before it to look back, and what fits after it. */
static size_t choose_buckets(struct elf_index *index, size_t bucket)
{
	size_t count = 0;

	for (size_t i = 0; i < BUCKETS; i++)
		count += index->counts[i];
	index->served = count <= index->capacity ? 0 : bucket;
	count = 0;
	for (index->first = index->served; index->first && count < LOOK_BACK;)
		count += index->counts[--index->first];
	for (index->end = index->served; index->end < BUCKETS; index->end++) {
		if (index->end > bucket && count + index->counts[index->end] > index->capacity)
			break;
		count += index->counts[index->end];
	}
	return count;
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->kind != b->kind)
		return a->kind - b->kind;
	if (a->table != b->table)
		return a->table - b->table;
	return (a->name > b->name) - (a->name < b->name);
}

/* Most buckets have a few entries or none, for which qsort() does more to set out than to sort. */
static void sort_entries(struct entry *entries, size_t count)
{
	if (count > FEW) {
		qsort(entries, count, sizeof(*entries), compare_entries);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct entry moved = entries[i];
		size_t at = i;

		for (; at && compare_entries(&entries[at - 1], &moved) > 0; at--)
			entries[at] = entries[at - 1];
		entries[at] = moved;
	}
}

/* Sorts a bucket, and appends what is worth keeping of it to the finished entries before it. */
static void finish_bucket(struct elf_index *index, struct entry *entries, size_t count)
{
	struct entry last = { 0 };
	size_t aliases = 0;

	sort_entries(entries, count);
	for (size_t i = 0; i < count; i++) {
		if (entries[i].start != last.start || entries[i].kind != last.kind)
			aliases = 0;
		last = entries[i];
		if (aliases++ < ALIASES_MAX)
			index->entries[index->count++] = last;
	}
}

static bool load(struct elf_index *index, size_t bucket)
{
	CLEANUP(free) u32 *places = calloc(BUCKETS, sizeof(*places));
	CLEANUP(free) u32 *limits = calloc(BUCKETS, sizeof(*limits));
	size_t at = 0;

	if (!index->counted)
		count_entries(index);
	free(index->entries);
	index->count = 0;
	index->entries = calloc(choose_buckets(index, bucket) + 1, sizeof(*index->entries));
	if (!index->entries || !places || !limits) {
		index->end = 0;
		return false;
	}
	for (size_t i = index->first; i < index->end; i++) {
		places[i] = at;
		at += index->counts[i];
		limits[i] = at;
	}
	index->places = places;
	index->limits = limits;
	walk(index);
	for (size_t i = index->first; i < index->end; i++) {
		at = limits[i] - index->counts[i];
		finish_bucket(index, index->entries + at, places[i] - at);
	}
	return true;
}

/* The first entry that starts after `at`, or the end. */
static const struct entry *find_next(const struct elf_index *index, u32 at)
{
	size_t low = BISECT(index->count, i, index->entries[i].start <= at);

	return index->entries + low;
}

static bool is_plainer(const char *name, const char *than)
{
	size_t underscores = strspn(name, "_"), theirs = strspn(than, "_");

	if (underscores != theirs)
		return underscores < theirs;
	if (strlen(name) != strlen(than))
		return strlen(name) < strlen(than);
	return strcmp(name, than) < 0;
}

/* Keeps the name, without its version, if it is the plainest so far. */
static bool offer_name(struct elf_index *index, u8 table, u32 at, struct elf_found *found)
{
	struct elf_window window = { index->tables[table].file->fd };
	const char *stored = elf_window_string(&window, index->tables[table].strings, at);
	char name[ELF_STRING_MAX + 1];

	if (!stored)
		return false;
	*(char *)mempcpy(name, stored, MIN(strcspn(stored, "@"), ELF_STRING_MAX)) = '\0';
	if (!*name || (found->name && !is_plainer(name, found->name)))
		return false;
	found->name = strcpy(index->name, name);
	return true;
}

/* By the plainest of the aliases that follow it. One that is a function goes before a label. */
static void name_entry(struct elf_index *index, const struct entry *entry, struct elf_found *found)
{
	for (int labels = 0; labels < 2 && !found->name; labels++) {
		for (const struct entry *alias = entry; alias < index->entries + index->count;
		     alias++) {
			if (alias->start != entry->start || alias->kind != entry->kind)
				break;
			if ((alias->type == STT_NOTYPE) != labels)
				continue;
			if (offer_name(index, alias->table, alias->name, found))
				found->indirect = alias->type == STT_GNU_IFUNC;
		}
	}
}

/* What the entries before an address say of it. */
struct nearby {
	const struct entry *sized; /* the outermost that holds it */
	const struct entry *unsized; /* the last */
	const struct entry *range; /* the last that holds it */
	u32 boundary; /* the last place up to it at which something else begins or ends */
};

static struct nearby look_back(const struct elf_index *index, const struct entry *next, u32 at)
{
	const struct entry *entry = next - MIN(next - index->entries, LOOK_BACK);
	struct nearby nearby = { 0 };

	for (; entry < next; entry++) {
		bool holds = at - entry->start < entry->size;

		if (!holds) {
			nearby.boundary = MAX(nearby.boundary, entry->start + entry->size);
		} else if (entry->kind == ELF_SIZED) {
			nearby.sized = nearby.sized ?: entry;
		} else if (entry->kind == ELF_UNSIZED) {
			if (!nearby.unsized || nearby.unsized->start != entry->start)
				nearby.unsized = entry;
		} else if (!nearby.range || nearby.range->start != entry->start) {
			nearby.range = entry;
		}
		if (entry->kind != ELF_UNSIZED || holds)
			nearby.boundary = MAX(nearby.boundary, entry->start);
	}
	return nearby;
}

/*
 * A symbol with no size lasts until anything else begins or ends. Among only the exported ones, that
 * may be many functions later, so there it needs an unwind entry of its own.
 */
static bool reaches(const struct elf_index *index, const struct nearby *nearby)
{
	if (!nearby->unsized || nearby->unsized->start != nearby->boundary)
		return false;
	if (index->tables[TABLE_FULL].file)
		return true;
	return nearby->range && nearby->range->kind == ELF_FRAME &&
	       nearby->range->start == nearby->unsized->start;
}

static bool find_stub(struct elf_index *index, u64 address, struct elf_found *found)
{
	const struct elf_table *dynamic = &index->tables[TABLE_DYNAMIC];
	struct elf_function stub;

	if (!dynamic->file || !elf_plt_find(dynamic, address, &stub))
		return false;
	*found = (struct elf_found){ stub.address, stub.size };
	if (offer_name(index, TABLE_DYNAMIC, stub.name, found))
		strcat(index->name, PLT_SUFFIX);
	return true;
}

bool elf_index_find(struct elf_index *index, u64 address, struct elf_found *found)
{
	u64 at = address - index->base, end;
	size_t bucket = at >> index->shift;
	const struct entry *next;
	struct nearby nearby;

	if (at >= index->span)
		return false;
	if (find_stub(index, address, found))
		return true;
	if ((bucket < index->served || bucket >= index->end) && !load(index, bucket))
		return false;
	next = find_next(index, at);
	nearby = look_back(index, next, at);
	if (nearby.sized) {
		*found = (struct elf_found){ index->base + nearby.sized->start,
					     nearby.sized->size };
		name_entry(index, nearby.sized, found);
		return true;
	}

	end = next < index->entries + index->count ? next->start : (u64)index->end << index->shift;
	*found = (struct elf_found){ index->base + nearby.boundary };
	if (nearby.range)
		end = MIN(end, nearby.range->start + nearby.range->size);
	if (reaches(index, &nearby)) {
		end = MIN(end, nearby.unsized->start + nearby.unsized->size);
		name_entry(index, nearby.unsized, found);
	}
	found->size = end - nearby.boundary;
	return found->name || nearby.range;
}
