// SPDX-License-Identifier: GPL-2.0-only
#include <linux/errno.h>
#include <linux/kernel.h>

#include "kmod/bridge/repack.h"

int rubato_repack_prepare(struct rubato_copy *copies, unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rubato_copy copy = copies[i], *last = kept ? &copies[kept - 1] : NULL;

		if (copy.kind > RUBATO_COPY_ARRAY || copy.relative > 1 || copy.reserved ||
		    copy.size > RUBATO_BRIDGE_PAYLOAD_MAX ||
		    (copy.kind == RUBATO_COPY_ARRAY && !copy.size))
			return -EINVAL;
		if (last && last->kind == RUBATO_COPY_BYTES && copy.kind == RUBATO_COPY_BYTES &&
		    last->offset + last->size == copy.offset &&
		    last->size + copy.size <= RUBATO_BRIDGE_PAYLOAD_MAX)
			last->size += copy.size;
		else
			copies[kept++] = copy;
	}
	return kept;
}

u32 rubato_repack_fixed(const struct rubato_copy *copy, unsigned int count, u32 *size)
{
	u32 end = 0;

	for (*size = 0; count; count--, copy++) {
		*size += copy->size;
		if (copy->kind != RUBATO_COPY_BYTES || *size > RUBATO_BRIDGE_PAYLOAD_MAX)
			return U32_MAX;
		end = max_t(u32, end, copy->offset + copy->size);
	}
	return end;
}
