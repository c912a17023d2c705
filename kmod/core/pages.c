// SPDX-License-Identifier: GPL-2.0-only
/* Large buffers, allocated so that asking for too much fails instead of killing a process. */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "kmod/core/pages.h"

/* RETRY_MAYFAIL reclaims as hard as it can, but never calls the OOM killer. */
#define GFP_BUFFER (GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

bool rubato_pages_fit(u64 size)
{
	unsigned long available = si_mem_available();

	/* With nothing left over, somebody else's next allocation would call the killer. */
	return size >> PAGE_SHIFT <= available - available / 8;
}

int rubato_pages_alloc(struct rubato_pages *pages, size_t size, int node)
{
	unsigned long count = DIV_ROUND_UP(size, PAGE_SIZE);
	struct rubato_pages new = {};
	int error = -ENOMEM;

	if (!rubato_pages_fit(size))
		return -ENOMEM;
	new.pages = kvmalloc_node(array_size(count, sizeof(*new.pages)), GFP_BUFFER, node);
	if (!new.pages)
		return -ENOMEM;

	for (; new.count < count; new.count++) {
		if (fatal_signal_pending(current)) {
			error = -EINTR;
			goto free;
		}
		new.pages[new.count] = alloc_pages_node(node, GFP_BUFFER, 0);
		if (!new.pages[new.count])
			goto free;
		cond_resched();
	}
	new.address = vmap(new.pages, count, VM_MAP, PAGE_KERNEL);
	if (!new.address)
		goto free;
	*pages = new;
	return 0;

free:
	rubato_pages_free(&new);
	return error;
}

void rubato_pages_free(struct rubato_pages *pages)
{
	vunmap(pages->address);
	while (pages->count)
		__free_page(pages->pages[--pages->count]);
	kvfree(pages->pages);
	*pages = (struct rubato_pages){};
}
