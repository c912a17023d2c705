// SPDX-License-Identifier: MIT
#include "daemon/trace/names/mappings.h"

#include <string.h>

#include "consumer/base/clock.h"
#include "consumer/base/map.h"

#define ENTRIES_MAX (1U << 20)
/* A flight recorder can reach back to the last few thousand processes that ended. */
#define ENDED_MAX (1U << 16)

/* A child shares its parent's. */
struct file {
	struct symbol_object object;
	size_t users;
	char path[];
};

struct entry {
	struct symbol_mapping mapping;
	u64 ended; /* its number among those that have; 0 while it lasts */
	struct entry *next;
};

struct mappings {
	struct map processes; /* by pid, the newest entry of each */
	size_t count;
	u64 ended;
	u64 forgotten; /* the first so many to end */
};

static struct file *file_of(const struct entry *entry)
{
	return (struct file *)entry->mapping.object;
}

static struct entry *entries_of(const struct mappings *mappings, s32 pid)
{
	struct entry **list = map_value(map_find(&mappings->processes, &pid, sizeof(pid)));

	return list ? *list : NULL;
}

struct mappings *mappings_new(void)
{
	struct mappings *mappings = calloc(1, sizeof(*mappings));

	if (mappings)
		mappings->processes.value_size = sizeof(struct entry *);
	return mappings;
}

static void forget(struct mappings *mappings, bool all)
{
	struct entry **list;

	map_for_each_back(list, &mappings->processes) {
		for (struct entry **link = list, *entry; (entry = *link);) {
			if (!all && (!entry->ended || entry->ended > mappings->forgotten)) {
				link = &entry->next;
				continue;
			}
			*link = entry->next;
			if (!--file_of(entry)->users)
				free(file_of(entry));
			free(entry);
			mappings->count--;
		}
		if (!*list)
			map_remove(&mappings->processes, map_entry_of(list));
	}
}

void mappings_free(struct mappings *mappings)
{
	if (!mappings)
		return;
	forget(mappings, true);
	map_release(&mappings->processes);
	free(mappings);
}

static void make_room(struct mappings *mappings)
{
	if (mappings->ended - mappings->forgotten < ENDED_MAX)
		return;
	mappings->forgotten += ENDED_MAX / 4;
	forget(mappings, false);
}

static bool insert(struct mappings *mappings, const struct symbol_mapping *mapping)
{
	struct entry **list, *entry;

	if (mappings->count >= ENTRIES_MAX)
		return false;
	list = map_value(map_add(&mappings->processes, &mapping->pid, sizeof(mapping->pid)));
	entry = list ? malloc(sizeof(*entry)) : NULL;
	if (!entry)
		return false;
	*entry = (struct entry){ *mapping, .next = *list };
	*list = entry;
	mappings->count++;
	file_of(entry)->users++;
	return true;
}

void mappings_add(struct mappings *mappings, const struct symbol_mapping *mapping)
{
	size_t size = strlen(mapping->object->name) + 1;
	struct symbol_mapping copy = *mapping;
	struct file *file;

	for (struct entry *at = entries_of(mappings, copy.pid); at; at = at->next) {
		const struct symbol_mapping *old = &at->mapping;

		if (at->ended || old->start < copy.start ||
		    old->start + old->size > copy.start + copy.size)
			continue;
		if (old->size == copy.size && old->offset == copy.offset &&
		    old->object->inode == copy.object->inode)
			return;
		at->ended = ++mappings->ended;
	}
	make_room(mappings);
	file = malloc(sizeof(*file) + size);
	if (!file)
		return;
	*file = (struct file){ *mapping->object };
	file->object.name = memcpy(file->path, mapping->object->name, size);
	copy.object = &file->object;
	if (!insert(mappings, &copy))
		free(file);
}

void mappings_end(struct mappings *mappings, s32 pid, u64 time)
{
	for (struct entry *at = entries_of(mappings, pid); at; at = at->next)
		if (!at->ended && at->mapping.since <= time)
			at->ended = ++mappings->ended;
	make_room(mappings);
}

void mappings_fork(struct mappings *mappings, s32 parent, s32 child, u64 time)
{
	mappings_end(mappings, child, time);
	for (const struct entry *at = entries_of(mappings, parent); at; at = at->next) {
		struct symbol_mapping copy = at->mapping;

		copy.pid = child;
		copy.since = time;
		if (!at->ended)
			insert(mappings, &copy);
	}
}

/* A line is: start-end rwxp offset major:minor inode path */
void mappings_read(struct mappings *mappings, s32 pid)
{
	struct symbol_object object = { 0 };
	struct symbol_mapping mapping = { &object, pid, clock_ns(CLOCK_BOOTTIME) };
	CLEANUP(fclose) FILE *maps = NULL;
	CLEANUP(free) char *line = NULL;
	size_t size = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	while (maps && getline(&line, &size, maps) > 0) {
		char *at;

		mapping.start = strtoull(line, &at, 16);
		mapping.size = strtoull(at + 1, &at, 16) - mapping.start;
		if (at[3] != 'x')
			continue;
		mapping.offset = strtoull(at + sizeof("rwxp"), &at, 16);
		object.inode = strtoull(at + 1 + strcspn(at + 1, " "), &at, 10);
		at += strspn(at, " ");
		at[strcspn(at, "\n")] = '\0';
		object.name = *at ? at : "[anonymous]";
		mappings_add(mappings, &mapping);
	}
}

void mappings_read_all(struct mappings *mappings)
{
	CLEANUP(closedir) DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = readdir(proc))) {
		s32 pid = strtol(entry->d_name, NULL, 10);

		if (pid)
			mappings_read(mappings, pid);
	}
}

size_t mappings_find(const struct mappings *mappings, s32 pid, u64 address,
		     struct symbol_mapping *found, size_t capacity)
{
	size_t count = 0;

	for (const struct entry *at = entries_of(mappings, pid); at && count < capacity;
	     at = at->next)
		if (address - at->mapping.start < at->mapping.size)
			found[count++] = at->mapping;
	return count;
}
