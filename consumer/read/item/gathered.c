// SPDX-License-Identifier: MIT
#include "consumer/read/item/gathered.h"

#include <fcntl.h>
#include <paths.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/format/log/pieces.h"
#include "consumer/read/item/log_source.h"

struct listed {
	struct piece_name name;
	struct source *source;
};

struct listing {
	struct listed *items;
	size_t count;
	struct source *source; /* that is being listed */
};

/* One recording's log, as it is written. */
struct joint {
	struct rubato_trace *trace;
	struct outbuf file;
	bool has_header;
	u64 next; /* the event that the pieces so far lead up to */
	u64 missing; /* between them */
};

static int list_piece(void *context, const char *path)
{
	struct listing *listing = context;
	struct listed piece = { .source = listing->source };

	if (!piece_name_parse(path, &piece.name))
		return 0;
	if (array_grow(&listing->items, listing->count, sizeof(piece)))
		return -ENOMEM;
	listing->items[listing->count++] = piece;
	return 0;
}

static int by_first(const void *left, const void *right)
{
	const struct listed *a = left, *b = right;

	return (a->name.first > b->name.first) - (a->name.first < b->name.first);
}

static int list_pieces(const struct rubato_trace *trace, struct listing *listing)
{
	for (size_t i = 0; i < trace->source_count; i++) {
		struct source *source = listing->source = trace->sources[i];

		if (source->ops->side_names && source->ops->side_names(source, list_piece, listing))
			return -ENOMEM;
	}
	if (listing->count)
		qsort(listing->items, listing->count, sizeof(*listing->items), by_first);
	return 0;
}

static void cleanup_listing(struct listing *listing)
{
	free(listing->items);
}

static void cleanup_joint(struct joint *joint)
{
	cleanup_close(&joint->file.fd);
	outbuf_release(&joint->file);
}

/* A few pieces are not worth a file. */
static int open_scratch(size_t pieces)
{
	const char *folder = secure_getenv("TMPDIR") ?: _PATH_VARTMP;
	int fd = pieces > 16 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;

	return fd < 0 ? memfd_create("rubato-spans", MFD_CLOEXEC) : fd;
}

/* An empty block tells of them, as it does in any log. */
static void put_missing(struct joint *joint, u64 id, u64 count, u64 time)
{
	struct rubato_log_block block = { .magic = RUBATO_LOG_SEALED,
					  .slot = RUBATO_LOG_NO_SLOT,
					  .id = id,
					  .lost = joint->missing += count,
					  .begin_ns = time,
					  .end_ns = time };

	block.checksum = rubato_log_block_checksum(&block, "", NULL);
	outbuf_append(&joint->file, &block, sizeof(block));
}

static bool has_sound_header(const char *data, size_t size, u64 id)
{
	const size_t summed = offsetof(struct rubato_log_header, checksum);
	struct rubato_log_sum sum = { 0 };
	u64 checksum;

	if (size < RUBATO_LOG_STREAM_HEADER + sizeof(struct rubato_log_block))
		return false;
	rubato_log_sum_add(&sum, data, summed);
	checksum = rubato_log_sum_end(&sum);
	return !memcmp(data + summed, &checksum, sizeof(checksum)) &&
	       !memcmp(data + offsetof(struct rubato_log_header, id), &id, sizeof(id));
}

static void put_piece(struct joint *joint, const struct listed *piece)
{
	const size_t time_at = RUBATO_LOG_STREAM_HEADER +
			       offsetof(struct rubato_log_block, begin_ns);
	size_t size, skipped = joint->has_header ? RUBATO_LOG_STREAM_HEADER : 0;
	CLEANUP(free) char *data = NULL;
	char path[PIECE_PATH_SIZE];
	u64 time;
	int ret;

	piece_name_format(&piece->name, path);
	ret = piece->source->ops->side_file(piece->source, path, PIECE_SIZE_MAX, &data, &size);
	if (ret < 0 || !has_sound_header(data, size, piece->name.id)) {
		trace_note_damage(joint->trace, "cannot read %s/%s: %s", piece->source->name, path,
				  ret < 0 && ret != -EBADMSG ? strerror(-ret) : "it is damaged");
		return;
	}
	outbuf_append(&joint->file, data + skipped, size - skipped);
	memcpy(&time, data + time_at, sizeof(time));
	if (piece->name.first > joint->next)
		put_missing(joint, piece->name.id, piece->name.first - joint->next, time);
	joint->has_header = true;
	joint->next = piece->name.end;
}

/* Otherwise the trace starts with the kernel's first event, and a program's may be earlier. */
static bool has_overwritten(const struct rubato_trace *trace)
{
	return trace_counts(trace, -1).overwritten > trace->log_counts.overwritten;
}

static int join(struct rubato_trace *trace, struct recording *recording,
		const struct listing *listing, u64 *given, struct error *error)
{
	const struct schema_description *about = schema_description(recording->schema);
	CLEANUP(joint) struct joint joint = { trace, { .fd = -1 }, .next = *given };
	struct gathered_log log = { .recording = recording };
	u64 first = *given;

	for (const struct listed *piece = listing->items; piece < listing->items + listing->count;
	     piece++) {
		/* Snapshots that overlap have the same pieces. */
		if (piece->name.id != piece_id(about) || piece->name.first < joint.next)
			continue;
		if (joint.file.fd < 0) {
			joint.file.fd = open_scratch(listing->count);
			if (joint.file.fd < 0)
				return error_errno(error, -errno,
						   "cannot read the programs' spans");
			log.name = piece->source->name;
			joint.next = first = *given ?: piece->name.first;
		}
		put_piece(&joint, piece);
		log.expected = MAX(log.expected, piece->name.end - first);
	}
	if (!joint.has_header)
		return 0;
	if (outbuf_flush(&joint.file)) {
		error_errno(error, joint.file.failure, "cannot hold the programs' spans");
		return error_remedy(error, "set TMPDIR to a folder with room for them");
	}
	/* Otherwise the earlier ones are in chunks that were not opened. */
	if (about->mode == RUBATO_MODE_OVERWRITE && !*given) {
		log.overwritten = first;
		log.not_before = has_overwritten(trace) ? trace->start : 0;
	}
	*given = joint.next;
	log.fd = TAKE_FD(joint.file.fd);
	return trace_add_gathered(trace, &log, error);
}

int trace_join_gathered(struct rubato_trace *trace, struct map *given, struct error *error)
{
	CLEANUP(listing) struct listing listing = { 0 };

	if (list_pieces(trace, &listing))
		return error_no_memory(error);
	for (size_t i = 0; i < trace->recording_count - trace->log_count; i++) {
		struct recording *recording = trace->recordings[i];
		u64 id = piece_id(schema_description(recording->schema));
		u64 none = 0, *end = given ? map_value(map_add(given, MAP_KEY(id))) : &none;
		int ret;

		if (!end)
			return error_no_memory(error);
		trace_drop_gathered(trace, recording);
		ret = listing.count ? join(trace, recording, &listing, end, error) : 0;
		if (ret)
			return ret;
	}
	return 0;
}
