/* SPDX-License-Identifier: MIT */
/*
 * The spans and counters that a recorder has gathered from programs are side files of its trace.
 * Each such piece is a whole log, of the kind that is sent down a pipe, and never changes.
 */
#ifndef RUBATO_LOG_PIECES_H
#define RUBATO_LOG_PIECES_H

#include "common/log/layout.h"
#include "consumer/base/text/outbuf.h"
#include "consumer/format/schema/schema.h"

#define PIECE_SIZE (1U << 20) /* at which one should be finished */
#define PIECE_SIZE_MAX (2 * PIECE_SIZE)
#define PIECE_PATH_SIZE 72

/* What its path says. It holds the recording's events from `first` to before `end`, lost ones too. */
struct piece_name {
	u64 id; /* of the log: the start of the trace's uuid */
	u64 first;
	u64 end;
};

/* False if it is another side file. */
bool piece_name_parse(const char *path, struct piece_name *name);
void piece_name_format(const struct piece_name *name, char path[PIECE_PATH_SIZE]);

static inline u64 piece_id(const struct schema_description *trace)
{
	u64 id;

	memcpy(&id, trace->uuid, sizeof(id));
	return id;
}

struct log_mark {
	enum rubato_log_mark kind;
	u64 time;
	s64 value; /* of a counter; or how many were lost */
	const char *name; /* without a NUL, within or after it */
	u32 length; /* at most RUBATO_LOG_NAME_MAX */
};

struct piece_thread {
	s32 pid;
	s32 tid;
	char comm[16];
};

struct piece_maker {
	u8 header[RUBATO_LOG_STREAM_HEADER];
	struct piece_name name; /* of the piece so far */
	struct outbuf bytes; /* of that */
	u64 latest_ns;

	/* The open block. */
	struct rubato_log_block block;
	size_t block_at; /* or 0 */
	u64 base_ns;
	u32 defined; /* a bit for each kind */
};

void piece_maker_init(struct piece_maker *maker, const struct schema_description *trace);
void piece_maker_release(struct piece_maker *maker);

/* Each thread's marks must come in order. If memory is short, that piece fails. */
void piece_add(struct piece_maker *maker, const struct piece_thread *thread,
	       const struct log_mark *mark);

struct piece {
	struct piece_name name;
	char *data; /* for the caller to free; NULL if memory was short */
	size_t size;
};

/* Hands over what has been added, and begins the next. False if that is nothing. */
bool piece_finish(struct piece_maker *maker, struct piece *piece);

/* No mark in it is later. 0 if it is no piece. */
u64 piece_latest_ns(const void *data, size_t size);

#endif
