// SPDX-License-Identifier: MIT
#include "consumer/present/page/store/labels.h"

#include <errno.h>
#include <sys/param.h>

#include "consumer/base/cleanup.h"

#define RECENT_BYTES (16 << 20)
#define ENTRY_BYTES 64
#define MEMOS_MAX 100000
#define ELLIPSIS "…"

void labels_init(struct labels *labels)
{
	*labels = (struct labels){ SPILL_INIT, .recent.value_size = sizeof(u64),
				   .memos.value_size = sizeof(u64) };
	labels_add(labels, "", "", 0, 0);
}

void labels_release(struct labels *labels)
{
	spill_release(&labels->spill);
	map_release(&labels->recent);
	map_release(&labels->memos);
}

static void forget(struct map *map)
{
	map_release(map);
	*map = (struct map){ .value_size = sizeof(u64) };
}

static u64 *place_in(struct labels *labels, struct map *map, const void *key, size_t size)
{
	static _Thread_local u64 spare;
	u64 *place = map_value(map_add(map, key, size));

	if (likely(place))
		return place;
	labels->spill.failure = -ENOMEM;
	return &spare;
}

static char *put_cut(char *to, const u8 *text, size_t length, size_t limit)
{
	if (length <= limit)
		return length ? put_bytes(to, text, length) : to;
	while (limit && (text[limit] & 0xc0) == 0x80)
		limit--;
	return put_literal(put_bytes(to, text, limit), ELLIPSIS);
}

u64 labels_add(struct labels *labels, const char *link, const void *text, size_t length,
	       size_t limit)
{
	char bytes[LABEL_LINK_SIZE + LABEL_TEXT_MAX], *to = stpcpy(bytes, link) + 1;
	u16 size = put_cut(to, text, length, MIN(limit, LABEL_TEXT_MAX - sizeof(ELLIPSIS))) - bytes;
	u64 *known;

	if (unlikely(labels->recent_bytes > RECENT_BYTES)) {
		forget(&labels->recent);
		labels->recent_bytes = 0;
	}
	if (size == 1 && spill_size(&labels->spill))
		return 0;
	known = place_in(labels, &labels->recent, bytes, size);
	if (!*known) {
		*known = spill_append(&labels->spill, &size, sizeof(size));
		spill_append(&labels->spill, bytes, size);
		labels->recent_bytes += size + ENTRY_BYTES;
	}
	return *known;
}

u64 *labels_memo(struct labels *labels, u64 first, u64 second)
{
	const u64 key[] = { first, second };
	u64 *known = map_value(map_find_words(&labels->memos, key, ARRAY_SIZE(key)));

	if (likely(known))
		return known;
	if (labels->memos.count == MEMOS_MAX)
		forget(&labels->memos);
	return place_in(labels, &labels->memos, key, sizeof(key));
}

void labels_read(struct labels *labels, u64 label, struct label_copy *copy)
{
	u16 size;

	if (!spill_read(&labels->spill, label, &size, sizeof(size)) ||
	    !spill_read(&labels->spill, label + sizeof(size), copy->link, size)) {
		*copy->link = '\0';
		size = 1;
	}
	copy->text = copy->link + strlen(copy->link) + 1;
	copy->length = copy->link + size - copy->text;
}
