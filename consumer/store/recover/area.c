// SPDX-License-Identifier: MIT
#include "consumer/store/recover/area.h"

#include <sys/param.h>

#include "common/root.h"

static int add_list(struct area *area, const struct rubato_root_list *list, u64 *offset)
{
	u32 capacity = rubato_root_list_capacity(area->page_size);

	for (u32 i = 0; i < capacity && *offset < area->size; i++, *offset += area->page_size) {
		int ret = extents_add(&area->pages, *offset, area->page_size,
				      list->frames[i] * area->page_size);

		if (ret)
			return ret == -EOVERFLOW ? -EBADMSG : ret;
	}
	return 0;
}

int area_open(struct area *area, u64 name, u64 limit)
{
	CLEANUP(free) struct rubato_root_list *list = malloc(area->page_size);
	u64 offset = 0;

	if (!list)
		return -ENOMEM;
	do {
		int ret = dump_read(area->reader, name * area->page_size, list, area->page_size);

		if (ret)
			return ret;
		if (!name || !list->size || list->size > limit ||
		    (offset && list->size != area->size))
			return -EBADMSG;
		area->size = list->size;
		ret = add_list(area, list, &offset);
		if (ret)
			return ret;
		name = list->next;
	} while (offset < area->size);
	return 0;
}

void area_close(struct area *area)
{
	extents_free(&area->pages);
}

int area_read(const struct area *area, u64 offset, void *buffer, size_t size)
{
	u8 *at = buffer;

	if (offset > area->size || size > area->size - offset)
		return -EBADMSG;
	while (size) {
		const struct extent *run = extents_from(&area->pages, offset);
		size_t part = MIN(size, run->end - offset);
		int ret = dump_read(area->reader, extent_translate(run, offset), at, part);

		if (ret)
			return ret;
		offset += part;
		at += part;
		size -= part;
	}
	return 0;
}

int area_load(const struct area *area, void **loaded)
{
	CLEANUP(free) void *data = malloc(area->size);
	int ret = data ? area_read(area, 0, data, area->size) : -ENOMEM;

	if (!ret)
		*loaded = TAKE(data);
	return ret;
}
