// SPDX-License-Identifier: MIT
#include "consumer/store/sink/ledger.h"

#include <sys/inotify.h>

#include "consumer/base/cleanup.h"

#define LOOKS 16 /* chunks at each update; a series that has no more is short */

static void clear(struct ledger *ledger)
{
	map_release(&ledger->names);
	ledger->names = (struct map){ .value_size = sizeof(struct ledger_entry) };
	CDS_INIT_LIST_HEAD(&ledger->chunks);
	CDS_INIT_LIST_HEAD(&ledger->eventful);
	ledger->bytes = 0;
	ledger->complete = false;
}

void ledger_init(struct ledger *ledger, const char *path, struct sink *const *open)
{
	*ledger = (struct ledger){ .path = path, .open = open, .series = -1, .watch = -1 };
	clear(ledger);
}

void ledger_reset(struct ledger *ledger, int series)
{
	clear(ledger);
	cleanup_close(&ledger->watch);
	ledger->watch = -1;
	ledger->series = series;
}

static int append(struct ledger *ledger, const struct series_entry *chunk)
{
	struct ledger_entry *entry =
		map_value(map_add(&ledger->names, chunk->name, strlen(chunk->name)));

	if (!entry)
		return -ENOMEM;
	/* A listing can give a name twice if it is renamed away and back meanwhile. */
	if (*entry->chunk.name)
		return 0;
	entry->chunk = *chunk;
	cds_list_add_tail(&entry->in_order, &ledger->chunks);
	cds_list_add_tail(&entry->in_eventful, &ledger->eventful);
	ledger->bytes += chunk->bytes;
	return 0;
}

static void drop(struct ledger *ledger, struct ledger_entry *entry)
{
	ledger->bytes -= entry->chunk.bytes;
	cds_list_del(&entry->in_order);
	cds_list_del(&entry->in_eventful);
	map_remove(&ledger->names, map_entry_of(entry));
}

static bool comes_last(const struct ledger *ledger, const struct series_entry *chunk)
{
	return !ledger->names.count ||
	       cds_list_entry(ledger->chunks.prev, struct ledger_entry, in_order)->chunk.number <
		       chunk->number;
}

bool ledger_look(struct ledger *ledger, const char *name)
{
	struct ledger_entry *entry = map_value(map_find(&ledger->names, name, strlen(name)));
	struct series_entry found = { 0 };

	if (!series_describe(ledger->series, name, &found) ||
	    sink_find(*ledger->open, found.number)) {
		if (entry)
			drop(ledger, entry);
		return false;
	}
	if (entry)
		ledger->complete &= found.bytes == entry->chunk.bytes &&
				    found.finished == entry->chunk.finished;
	else if (!ledger->complete || !comes_last(ledger, &found) || append(ledger, &found))
		ledger->complete = false;
	return true;
}

static void start_watching(struct ledger *ledger)
{
	CLEANUP(close) int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	if (watch >= 0 &&
	    inotify_add_watch(watch, ledger->path, IN_CREATE | IN_DELETE | IN_MOVE) >= 0)
		ledger->watch = TAKE_FD(watch);
}

static void follow_changes(struct ledger *ledger)
{
	_Alignas(struct inotify_event) char buffer[4096];
	const struct inotify_event *event;
	ssize_t size;

	while ((size = read(ledger->watch, buffer, sizeof(buffer))) > 0) {
		for (char *at = buffer; at < buffer + size; at += sizeof(*event) + event->len) {
			event = (const void *)at;
			if (event->len)
				ledger_look(ledger, event->name);
			else /* The queue has overflowed. */
				ledger->complete = false;
		}
	}
}

static void look_at_some(struct ledger *ledger)
{
	for (int i = 0; i < LOOKS && ledger->names.count; i++) {
		u32 number = ledger->looked_at++ % ledger->names.count;

		/* Whoever took this one may have taken many. */
		if (!ledger_look(ledger, ledger->names.entries[number]->key))
			ledger->complete = false;
	}
}

static int list_again(struct ledger *ledger)
{
	CLEANUP(series_list) struct series_list list = { 0 };
	int ret;

	/* First, so that no change falls between the two. */
	if (ledger->watch < 0 && ledger->names.count > LOOKS)
		start_watching(ledger);
	clear(ledger);
	ret = series_list(ledger->series, &list);
	for (size_t i = 0; !ret && i < list.count; i++)
		if (!sink_find(*ledger->open, list.entries[i].number))
			ret = append(ledger, &list.entries[i]);
	ledger->complete = !ret;
	return ret;
}

int ledger_update(struct ledger *ledger)
{
	if (ledger->watch < 0)
		return list_again(ledger);
	follow_changes(ledger);
	look_at_some(ledger);
	return ledger->complete ? 0 : list_again(ledger);
}

const struct census *ledger_census(const struct ledger *ledger, struct ledger_entry *entry)
{
	if (!entry->counted)
		entry->census = census_take(ledger->series, entry->chunk.name);
	entry->counted = true;
	return &entry->census;
}

struct ledger_entry *ledger_find_events(struct ledger *ledger, struct ledger_entry *newer)
{
	struct cds_list_head *end = newer ? &newer->in_eventful : &ledger->eventful;

	while (end->prev != &ledger->eventful) {
		struct ledger_entry *entry = cds_list_entry(end->prev, struct ledger_entry,
							    in_eventful);

		if (ledger_census(ledger, entry)->events)
			return entry;
		cds_list_del_init(&entry->in_eventful);
	}
	return NULL;
}
