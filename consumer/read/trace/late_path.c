// SPDX-License-Identifier: MIT
#include "consumer/read/trace/late_path.h"

#define BYTES_MAX (8 << 20)
#define OVERHEAD 112 /* of an entry and its two allocations */

void late_paths_add(struct late_paths *paths, const struct recording *recording, const u8 *payload)
{
	const struct rubato_late_path_record *record = (const void *)payload;
	size_t size = strlen(record->path) + OVERHEAD;
	struct late_path *late;

	if (paths->bytes + size > BYTES_MAX)
		return;
	paths->by_ticket.value_size = sizeof(*late);
	late = map_value(map_add(&paths->by_ticket, MAP_KEY(KEY_OF(recording), record->ticket)));
	if (!late || late->path)
		return;
	late->path = strdup(record->path);
	if (late->path)
		paths->bytes += size;
	else
		map_remove(&paths->by_ticket, map_entry_of(late));
}

struct late_path *late_paths_find(const struct late_paths *paths, const struct recording *recording,
				  u32 ticket)
{
	return map_value(map_find(&paths->by_ticket, MAP_KEY(KEY_OF(recording), ticket)));
}

void late_paths_remove(struct late_paths *paths, struct late_path *late)
{
	paths->bytes -= strlen(late->path) + OVERHEAD;
	free(late->path);
	map_remove(&paths->by_ticket, map_entry_of(late));
}

void late_paths_clear(struct late_paths *paths)
{
	struct late_path *late;

	map_for_each(late, &paths->by_ticket)
		free(late->path);
	map_release(&paths->by_ticket);
	paths->bytes = 0;
}
