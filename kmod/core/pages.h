/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RUBATO_KMOD_PAGES_H
#define RUBATO_KMOD_PAGES_H

#include <linux/mm.h>

/* Zeroed pages, mapped in a row. Unlike vmalloc(), it can be mapped to user space from a node. */
struct rubato_pages {
	void *address;
	struct page **pages; /* NULL in reserved RAM, which is borrowed and in one piece */
	unsigned long count;
	unsigned long first_frame; /* of that */
};

static inline unsigned long rubato_pages_frame(const struct rubato_pages *pages,
					       unsigned long index)
{
	return pages->pages ? page_to_pfn(pages->pages[index]) : pages->first_frame + index;
}

/* Whether the machine can spare this much without being driven out of memory. */
bool rubato_pages_fit(u64 size);
int rubato_pages_alloc(struct rubato_pages *pages, size_t size, int node);
void rubato_pages_free(struct rubato_pages *pages);

#endif
