// SPDX-License-Identifier: MIT
/*
 * Memory survives a reset, so the root of a trace that ran in an earlier boot may lie in a page
 * that is free in this one. The page tables tell them apart: a live root is mapped at the address
 * that it states. It also has a guard page on either side, so the tables lead to it directly.
 */
#include "consumer/store/recover/roots.h"

#include <stdint.h>
#include <sys/param.h>

#include "consumer/read/scan/dump_search.h"

struct finder {
	struct roots *roots;
	struct dump_reader *reader;
	const struct extents *mappings; /* or NULL, to take stale roots too */
};

static bool is_mapped(const struct extents *mappings, const struct rubato_root *root)
{
	const struct extent *mapping = extents_from(mappings, root->virtual);

	return mapping && mapping->start <= root->virtual &&
	       extent_translate(mapping, root->virtual) == root->physical;
}

static bool read_root(struct finder *finder, u64 address, struct rubato_root *root)
{
	return !dump_read(finder->reader, address, root, sizeof(*root)) &&
	       root->magic == RUBATO_ROOT_MAGIC && root->physical == address;
}

static int consider(struct finder *finder, const struct rubato_root *root)
{
	struct roots *roots = finder->roots;

	if (finder->mappings && !is_mapped(finder->mappings, root))
		roots->stale++;
	else if (root->version > RUBATO_ROOT_VERSION)
		roots->newer++;
	else if (root->checksum != rubato_root_checksum(root) || !powerof2(root->page_size) ||
		 root->page_size < DUMP_PAGE_MIN || root->page_size > DUMP_PAGE_MAX)
		roots->damaged++;
	else if (roots->count == ROOTS_MAX)
		return -E2BIG;
	else
		roots->items[roots->count++] = *root;
	return 0;
}

static int follow_mappings(struct finder *finder)
{
	int ret = 0;

	for (size_t i = 0; i < finder->mappings->count && !ret; i++) {
		const struct extent *mapping = &finder->mappings->items[i];
		u64 size = mapping->end - mapping->start;
		struct rubato_root root;

		if (size <= DUMP_PAGE_MAX && powerof2(size) &&
		    read_root(finder, mapping->target, &root) && root.virtual == mapping->start)
			ret = consider(finder, &root);
	}
	return ret;
}

static int note_match(void *context, const struct dump_match *match, struct pool_output *output)
{
	if (match->address % DUMP_PAGE_MIN)
		return 0;
	return pool_write(output, &match->address, sizeof(match->address));
}

static int take_matches(void *context, const void *data, size_t size)
{
	const u64 *addresses = data;
	int ret = 0;

	for (size_t i = 0; i < size / sizeof(*addresses) && !ret; i++) {
		struct rubato_root root;

		if (read_root(context, addresses[i], &root))
			ret = consider(context, &root);
	}
	return ret;
}

static int search_memory(struct finder *finder, const struct dump *dump, unsigned int threads)
{
	struct dump_search search = {
		.dump = dump,
		.space = DUMP_PHYSICAL,
		.range = { 0, UINT64_MAX },
		.needles = &(struct needle){ NULL, sizeof(u64), RUBATO_ROOT_MAGIC, UINT64_MAX,
					     true },
		.needle_count = 1,
		.threads = threads,
		.found = note_match,
		.emit = take_matches,
		.context = finder,
	};
	int ret = dump_search_run(&search);

	finder->roots->incomplete = search.cut_off || search.damaged;
	return ret;
}

int roots_find(struct roots *roots, struct dump *dump, bool stale_too, unsigned int threads)
{
	CLEANUP(dump_reader_free) struct dump_reader *reader = NULL;
	struct finder finder = { roots };
	int ret;

	/* Tables that are cut off would make a live root look stale. */
	if (!stale_too && !dump_map_kernel(dump, NULL) && !dump_is_truncated(dump))
		finder.mappings = dump_extents(dump, DUMP_VIRTUAL);
	ret = dump_reader_new(dump, &reader);
	if (ret)
		return ret;
	finder.reader = reader;

	ret = finder.mappings ? follow_mappings(&finder) : 0;
	if (!ret && !roots->count && !roots->newer && !roots->damaged)
		ret = search_memory(&finder, dump, threads);
	roots->incomplete |= dump_is_truncated(dump);
	return ret;
}
