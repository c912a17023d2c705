/* SPDX-License-Identifier: MIT */
/*
 * Block I/O that has not completed, for requests.c. Events do not say which request they are about,
 * so it is found by its place. Several for one place wait in a line, and the oldest is taken first.
 */
#ifndef RUBATO_MODEL_PENDING_H
#define RUBATO_MODEL_PENDING_H

#include "consumer/model/model.h"

enum io_stage {
	IO_QUEUED,
	IO_ISSUED,
	IO_STAGES
};

enum io_kind {
	IO_READ,
	IO_WRITE,
	IO_EMPTY_WRITE, /* it asks for a flush, and is never issued itself */
	IO_DISCARD,
	IO_FLUSH,
	IO_OTHER
};

TAILQ_HEAD(pending_list, pending);

struct disk {
	u32 device;
	struct disk *
		front; /* on which its bios are queued: itself, unless it is one of several paths */
	bool makes_requests; /* so its bios are only on their way to being requests */
	struct pending_list pending[IO_STAGES];
	struct actor *flusher; /* that last asked for a flush, or NULL */
	struct when last; /* the request that completed last */
};

struct io_place {
	struct disk *disk;
	enum io_stage stage;
	enum io_kind kind;
	u64 sector;
	u64 end; /* the sector after its last */
};

struct pending {
	struct io_place place; /* of what is left of it */
	struct request request; /* which holds its actor */
	struct kept_event *begin;
	bool requeued;

	struct line *line;
	TAILQ_ENTRY(pending) in_line;
	TAILQ_ENTRY(pending) in_disk;
};

struct requests {
	struct model *model;
	struct map disks;
	struct map lines;
	u32 count;
	bool has_bios; /* the trace records their queueing */
};

/* NULL if memory is short. */
struct requests *requests_new(struct model *model);
struct disk *disk_get(struct requests *requests, u32 device);
struct pending *pending_add(struct requests *requests, const struct io_place *place, u64 time);

/* The next in line at that place that is as long, or else the next. NULL if there is none. */
struct pending *pending_find(struct requests *requests, const struct io_place *place);
/* One of the latest few that start before `place` ends and end after it starts, or NULL. */
struct pending *pending_around(const struct io_place *place);
/* To the front of the line there. If memory is short, it stays. */
void pending_move(struct requests *requests, struct pending *pending, struct io_place place);
void pending_remove(struct requests *requests, struct pending *pending);

#endif
