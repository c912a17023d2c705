// SPDX-License-Identifier: MIT
#include "consumer/model/pending.h"

#include "consumer/model/parts.h"

#define PENDING_MAX (1 << 18)
/* How far a search goes, so that no trace makes it slow. */
#define SEARCH_MAX 64
/* See is_overdue(). */
#define OVERDUE_FACTOR 8

struct line {
	struct pending_list pending;
	struct pending *doubted; /* from this one on, they are taken only if no other is left */
};

struct requests *requests_new(struct model *model)
{
	struct requests *requests = model_alloc(model, sizeof(*requests));

	if (!requests)
		return NULL;
	requests->model = model;
	requests->disks.value_size = sizeof(struct disk);
	requests->lines.value_size = sizeof(struct line);
	return requests;
}

/* The hidden disk nvme0c3n1 is the path to nvme0n1 through controller 3. */
static u32 front_of(struct model *model, u32 device)
{
	const char *path = system_disk_name(model, device), *unit = strrchr(path, 'n');
	const char *controller = strchr(path, 'c'), **name;
	char front[64];

	if (strncmp(path, "nvme", strlen("nvme")) != 0 || !controller || unit < controller)
		return device;
	snprintf(front, sizeof(front), "%.*s%s", (int)(controller - path), path, unit);
	map_for_each(name, &model->system.disks) {
		u64 key;

		memcpy(&key, map_entry_of(name)->key, sizeof(key));
		if (!strcmp(*name, front))
			return key;
	}
	return device;
}

static struct disk *add_disk(struct requests *requests, u32 device)
{
	struct disk *disk = model_row(requests->model, &requests->disks, MAP_KEY(device));

	if (!disk || disk->front)
		return disk;
	disk->device = device;
	disk->front = disk;
	for (int stage = 0; stage < IO_STAGES; stage++)
		TAILQ_INIT(&disk->pending[stage]);
	return disk;
}

struct disk *disk_get(struct requests *requests, u32 device)
{
	struct disk *disk = map_value(map_find(&requests->disks, MAP_KEY(device))), *front;

	if (disk)
		return disk;
	disk = add_disk(requests, device);
	front = add_disk(requests, front_of(requests->model, device));
	if (!disk || !front)
		return NULL;
	disk->front = front;
	return disk;
}

/* Lines */

/* The ends of a flush, a passthrough command or a zone append disagree on its sector. */
static u64 sector_key(const struct io_place *place)
{
	if (place->kind == IO_FLUSH || (place->kind == IO_OTHER && place->stage == IO_ISSUED))
		return 0;
	return place->sector;
}

#define LINE_KEY(place) \
	MAP_KEY(KEY_OF((place)->disk), (place)->kind *IO_STAGES + (place)->stage, sector_key(place))

static struct line *line_get(struct requests *requests, const struct io_place *place)
{
	struct line *line = model_row(requests->model, &requests->lines, LINE_KEY(place));

	if (line && TAILQ_EMPTY(&line->pending))
		TAILQ_INIT(&line->pending);
	return line;
}

static void leave_line(struct pending *pending)
{
	struct line *line = pending->line;

	if (line->doubted == pending)
		line->doubted = TAILQ_NEXT(pending, in_line);
	TAILQ_REMOVE(&line->pending, pending, in_line);
	TAILQ_REMOVE(&pending->place.disk->pending[pending->place.stage], pending, in_disk);
}

static void remove_if_empty(struct requests *requests, struct line *line)
{
	if (TAILQ_EMPTY(&line->pending))
		map_remove(&requests->lines, map_entry_of(line));
}

/* Ahead of `next`, or last if that is NULL. */
static void join_line(struct pending *pending, const struct io_place *place, struct line *line,
		      struct pending *next)
{
	pending->place = *place;
	pending->line = line;
	if (next)
		TAILQ_INSERT_BEFORE(next, pending, in_line);
	else
		TAILQ_INSERT_TAIL(&line->pending, pending, in_line);
	TAILQ_INSERT_TAIL(&place->disk->pending[place->stage], pending, in_disk);
}

void pending_move(struct requests *requests, struct pending *pending, struct io_place place)
{
	struct line *from = pending->line, *to = line_get(requests, &place);

	if (!to)
		return;
	leave_line(pending);
	join_line(pending, &place, to, TAILQ_FIRST(&to->pending));
	remove_if_empty(requests, from);
}

void pending_remove(struct requests *requests, struct pending *pending)
{
	leave_line(pending);
	remove_if_empty(requests, pending->line);
	actor_drop(requests->model, pending->request.actor);
	kept_event_free(pending->begin);
	free(pending);
	requests->count--;
}

/* Finding */

struct pending *pending_find(struct requests *requests, const struct io_place *place)
{
	struct line *line = map_value(map_find(&requests->lines, LINE_KEY(place)));
	struct pending *pending, *as_long = NULL;
	int searched = 0;

	if (!line)
		return NULL;
	TAILQ_FOREACH(pending, &line->pending, in_line) {
		if (searched++ == SEARCH_MAX)
			break;
		if (pending->place.end - pending->place.sector != place->end - place->sector)
			continue;
		if (pending->place.sector == place->sector)
			return pending;
		if (!as_long)
			as_long = pending;
	}
	return as_long ?: TAILQ_FIRST(&line->pending);
}

struct pending *pending_around(const struct io_place *place)
{
	struct pending *pending = TAILQ_LAST(&place->disk->pending[place->stage], pending_list);

	for (int searched = 0; pending && searched < SEARCH_MAX; searched++) {
		if (pending->place.kind == place->kind && pending->place.sector < place->end &&
		    pending->place.end > place->sector)
			return pending;
		pending = TAILQ_PREV(pending, pending_list, in_disk);
	}
	return NULL;
}

/* Those whose end is not in the trace */

static void give_up(struct requests *requests, struct pending *pending, u64 time)
{
	when_give_up(requests->model, &pending->request.when, time);
	if (pending->place.stage == IO_ISSUED || !pending->place.disk->makes_requests)
		model_tell(requests->model, request, &pending->request);
	pending_remove(requests, pending);
}

/* The oldest of a disk's, or NULL. */
static struct pending *oldest_of(const struct disk *disk)
{
	return TAILQ_FIRST(&disk->pending[IO_QUEUED]) ?: TAILQ_FIRST(&disk->pending[IO_ISSUED]);
}

/*
 * One that will never complete, such as a second issue whose requeue was not recorded, would take
 * the next one's completion, and so on for ever. It shows by the disk serving others far sooner.
 */
static bool is_overdue(const struct pending *pending, u64 time)
{
	const struct when *last = &pending->place.disk->last;
	u64 start = pending->request.when.start;

	return pending->place.stage == IO_ISSUED && last->end > start &&
	       (time - start) / OVERDUE_FACTOR > when_length(last);
}

static void weed_line(struct requests *requests, const struct io_place *place, u64 time)
{
	struct model *model = requests->model;
	struct line *line;

	while ((line = map_value(map_find(&requests->lines, LINE_KEY(place))))) {
		struct pending *first = TAILQ_FIRST(&line->pending);

		if (crosses_gap(model, first->request.when.start, time)) {
			give_up(requests, first, time);
			continue;
		}
		if (model->some_untraced || is_overdue(first, time))
			line->doubted = first;
		break;
	}
}

struct pending *pending_add(struct requests *requests, const struct io_place *place, u64 time)
{
	struct pending *pending;
	struct line *line;

	if (requests->count >= PENDING_MAX && oldest_of(place->disk))
		give_up(requests, oldest_of(place->disk), time);
	weed_line(requests, place, time);
	pending = model_alloc(requests->model, sizeof(*pending));
	if (!pending)
		return NULL;
	line = line_get(requests, place);
	if (!line) {
		free(pending);
		return NULL;
	}
	join_line(pending, place, line, line->doubted);
	requests->count++;
	return pending;
}

void requests_finish(struct model *model)
{
	struct disk *disk;

	if (!model->requests)
		return;
	map_for_each(disk, &model->requests->disks)
		while (oldest_of(disk))
			give_up(model->requests, oldest_of(disk), model->end);
}

void requests_release(struct model *model)
{
	struct requests *requests = model->requests;
	struct disk *disk;

	if (!requests)
		return;
	map_for_each(disk, &requests->disks)
		for (struct pending *pending; (pending = oldest_of(disk));) {
			pending->request.actor = NULL; /* which may have been freed */
			pending_remove(requests, pending);
		}
	map_release(&requests->disks);
	map_release(&requests->lines);
	free(requests);
}
