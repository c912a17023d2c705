// SPDX-License-Identifier: MIT
/*
 * A stream is presented as its whole packets, back to back, in the order of their offsets. The
 * reader tells from their counts what is missing between them.
 */
#include "consumer/format/flat/source.h"

#include <fcntl.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/format/flat/index.h"
#include "consumer/format/flat/input.h"
#include "consumer/format/schema/schema.h"

/* What the parts of a file share. Like a folder, one with a path keeps no descriptor. */
struct file {
	unsigned int users;
	char *path;
	int fd;
	struct flat_entry *entries;
	u64 *places; /* of each entry in its stream, as that is presented */
};

struct span {
	size_t first;
	size_t end;
};

struct part {
	struct source source;
	struct file *file;
	struct span files;
	struct span *streams;
};

struct opening {
	const struct flat_visitor *visitor;
	const char *name;
	struct file *file;
	size_t count;
};

static void file_put(struct file *file)
{
	if (--file->users)
		return;
	cleanup_close(&file->fd);
	free(file->path);
	free(file->entries);
	free(file->places);
	free(file);
}

DEFINE_CLEANUP(struct file *, file_put)

static int file_open(const struct file *file)
{
	int fd = file->path ? open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) :
			      fcntl(file->fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? -errno : fd;
}

static int read_block(int fd, const struct flat_entry *entry, u32 offset, u8 *buffer, u32 size)
{
	const struct flat_header *header = &entry->header;
	u32 stored = header->codec == FLAT_PLAIN ? 0 : header->size;
	u32 spare = size < header->length ? header->length : 0;
	CLEANUP(free) u8 *scratch = malloc(stored + spare + 1);
	u8 *decoded, *body;
	int ret;

	if (!scratch)
		return -ENOMEM;
	decoded = spare ? scratch + stored : buffer;
	body = stored ? scratch : decoded;
	ret = flat_entry_read(fd, entry, body) ?: flat_block_decode(header, body, decoded);
	if (!ret && spare)
		memcpy(buffer, decoded + offset, size);
	return ret;
}

static ssize_t part_read(struct source *source, const struct source_stream *stream, u64 offset,
			 void *buffer, size_t size)
{
	const struct part *part = (const struct part *)source;
	const struct span *span = &part->streams[stream - source->streams];
	const struct file *file = part->file;
	size_t at = span->first, done = 0;
	CLEANUP(close) int fd = -1;

	if (offset >= stream->size)
		return 0;
	for (size_t end = span->end; end - at > 1;) {
		size_t middle = at + (end - at) / 2;

		*(file->places[middle] <= offset ? &at : &end) = middle;
	}
	offset -= file->places[at];
	if (offset + size <= flat_lead_size(&file->entries[at].header)) {
		memcpy(buffer, file->entries[at].lead + offset, size);
		return size;
	}
	fd = file_open(file);
	for (; fd >= 0 && done < size && at < span->end; at++, offset = 0) {
		u32 piece = MIN(size - done, file->entries[at].header.length - offset);
		int ret = read_block(fd, &file->entries[at], offset, (u8 *)buffer + done, piece);

		if (ret)
			return ret;
		done += piece;
	}
	return fd < 0 ? fd : (ssize_t)done;
}

static int read_file(const struct file *file, const struct flat_entry *entry, size_t limit,
		     char **data, size_t *size)
{
	size_t total = entry->header.total, name_size = strlen((const char *)entry->lead) + 1;
	CLEANUP(close) int fd = file_open(file);
	CLEANUP(free) char *bytes = NULL;

	if (fd < 0 || total - name_size > limit)
		return fd < 0 ? fd : -EFBIG;
	bytes = malloc(total);
	if (!bytes)
		return -ENOMEM;
	for (size_t done = 0; done < total; done += entry++->header.length) {
		int ret = read_block(fd, entry, 0, (u8 *)bytes + done, entry->header.length);

		if (ret)
			return ret;
	}
	*size = total - name_size;
	memmove(bytes, bytes + name_size, *size);
	bytes[*size] = '\0';
	*data = TAKE(bytes);
	return 0;
}

static int part_side_file(struct source *source, const char *path, size_t limit, char **data,
			  size_t *size)
{
	const struct part *part = (const struct part *)source;

	for (size_t i = part->files.end; i-- > part->files.first;) {
		const struct flat_entry *entry = &part->file->entries[i];

		if (!entry->header.start && !strcmp((const char *)entry->lead, path))
			return read_file(part->file, entry, limit, data, size);
	}
	return -ENOENT;
}

static int part_side_names(struct source *source, int (*visit)(void *context, const char *path),
			   void *context)
{
	const struct part *part = (const struct part *)source;
	int ret = 0;

	for (size_t i = part->files.first; !ret && i < part->files.end; i++)
		if (!part->file->entries[i].header.start)
			ret = visit(context, (const char *)part->file->entries[i].lead);
	return ret;
}

static void part_free(struct source *source)
{
	struct part *part = (struct part *)source;

	file_put(part->file);
	free(part->streams);
	free(source->streams);
	free(source->name);
	free(part);
}

DEFINE_CLEANUP(struct source *, part_free)

static const struct source_ops part_ops = {
	.read = part_read,
	.side_file = part_side_file,
	.side_names = part_side_names,
	.free = part_free,
};

static void note_skipped(void *context, u64 start, u64 end, const char *why)
{
	const struct opening *opening = context;
	struct error text;

	error_describe(&text, -EBADMSG, "%s: skipped bytes %llu to %llu: %s", opening->name, start,
		       end, why);
	opening->visitor->damage(opening->visitor->context, text.cause);
}

/* The reader meets the damage of packets with records. Nobody would that of the other blocks. */
static const char *find_fault(int fd, const struct flat_entry *entry, u8 *body)
{
	const struct flat_header *header = &entry->header;

	if ((header->kind != FLAT_PACKET || header->total <= FLAT_LEAD) &&
	    (flat_entry_read(fd, entry, body) || !flat_body_is_sound(header, body)))
		return "a block has a wrong checksum";
	if ((header->kind == FLAT_PACKET || header->kind == FLAT_FILE) && !header->start &&
	    !flat_lead_is_sound(header, entry->lead))
		return "a block does not hold what it says";
	return NULL;
}

static int keep_sound(struct opening *opening, int fd)
{
	CLEANUP(free) u8 *body = malloc(FLAT_BLOCK_MAX);
	struct flat_entry *entries = opening->file->entries;
	size_t kept = 0;

	if (!body)
		return -ENOMEM;
	for (size_t i = 0; i < opening->count; i++) {
		const struct flat_entry *entry = &entries[i];
		const char *fault = find_fault(fd, entry, body);

		if (fault)
			note_skipped(opening, entry->position,
				     entry->position + flat_block_size(&entry->header), fault);
		else if (entry->header.kind == FLAT_PACKET || entry->header.kind == FLAT_FILE)
			entries[kept++] = *entry;
	}
	opening->count = kept;
	return 0;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_streams(const struct flat_header *a, const struct flat_header *b)
{
	int order = ORDER(a->part, b->part) ?: ORDER(a->kind, b->kind);

	return order ?: ORDER(a->cpu, b->cpu) ?: ORDER(a->channel, b->channel);
}

static int compare_units(const struct flat_header *a, const struct flat_header *b)
{
	return compare_streams(a, b) ?: ORDER(a->offset, b->offset);
}

/* Of two blocks for one place, the later in the file comes first. */
static int compare_entries(const void *left, const void *right)
{
	const struct flat_entry *a = left, *b = right;
	int order = compare_units(&a->header, &b->header);

	return order ?: ORDER(a->header.start, b->header.start) ?: ORDER(b->position, a->position);
}

static void keep_whole_units(struct opening *opening)
{
	struct flat_entry *entries = opening->file->entries;
	size_t kept = 0;

	for (size_t i = 0; i < opening->count;) {
		const struct flat_header unit = entries[i].header;
		size_t first = kept;
		u32 done = 0;

		for (; i < opening->count && !compare_units(&unit, &entries[i].header); i++) {
			if (entries[i].header.start != done ||
			    entries[i].header.total != unit.total)
				continue;
			done += entries[i].header.length;
			entries[kept++] = entries[i];
		}
		if (done < unit.total)
			kept = first;
	}
	opening->count = kept;
}

static int add_stream(struct part *part, struct span span)
{
	const struct flat_entry *entries = part->file->entries;
	const struct flat_header *first = &entries[span.first].header;
	struct source_stream stream = { first->channel, first->cpu };
	struct source *source = &part->source;

	if (first->kind == FLAT_FILE) {
		part->files = span;
		return 0;
	}
	if (array_grow(&source->streams, source->stream_count, sizeof(stream)) ||
	    array_grow(&part->streams, source->stream_count, sizeof(span)))
		return -ENOMEM;
	for (size_t i = span.first; i < span.end; i++) {
		part->file->places[i] = stream.size;
		stream.size += entries[i].header.length;
	}
	part->streams[source->stream_count] = span;
	source->streams[source->stream_count++] = stream;
	return 0;
}

/* Of the entries from *at on, and moves that past them. */
static int add_part(const struct opening *opening, size_t *at, struct error *error)
{
	const struct flat_entry *entries = opening->file->entries;
	struct part *part = calloc(1, sizeof(*part));
	CLEANUP(part_free) struct source *source = part ? &part->source : NULL;
	u64 number = entries[*at].header.part;

	if (!part)
		return error_no_memory(error);
	part->file = opening->file;
	part->file->users++;
	source->ops = &part_ops;
	source->name = strdup(opening->name);
	while (*at < opening->count && entries[*at].header.part == number) {
		struct span span = { *at, *at };

		while (span.end < opening->count &&
		       !compare_streams(&entries[*at].header, &entries[span.end].header))
			span.end++;
		*at = span.end;
		if (!source->name || add_stream(part, span))
			return error_no_memory(error);
	}
	return opening->visitor->add(opening->visitor->context, TAKE(source), error);
}

/* One unreadable part costs only itself. */
static int add_parts(const struct opening *opening, struct error *error)
{
	struct error failure = { 0 }, latest;
	bool found = false;

	for (size_t at = 0; at < opening->count;) {
		int ret = add_part(opening, &at, &latest);

		found |= !ret;
		if (ret)
			failure = latest;
		if (ret == -ENOMEM || ret == -EXDEV) {
			found = false;
			break;
		}
	}
	if (found && failure.code)
		opening->visitor->damage(opening->visitor->context, failure.cause);
	if (!found && error)
		*error = failure;
	return found ? 0 : failure.code;
}

static int refuse(const struct opening *opening, int fd, int code, struct error *error)
{
	if (code == -EPROTONOSUPPORT) {
		error_set(error, code, "%s was written by a newer Rubato", opening->name);
		return error_remedy(error, "read it with that version");
	}
	if (code)
		return error_errno(error, code, "cannot read %s", opening->name);
	if (flat_has_magic(fd))
		return error_set(error, -EBADMSG, "%s is cut short before its schema ends",
				 opening->name);
	error_set(error, -EBADMSG, "%s is not a flat trace", opening->name);
	return error_remedy(error, "name a file that 'rubato record -o FILE.rbt' wrote");
}

int flat_open(const char *path, const struct flat_visitor *visitor, struct error *error)
{
	struct opening opening = { visitor, strcmp(path, "-") ? path : "standard input" };
	struct flat_index index = { note_skipped, &opening };
	CLEANUP(close) int fd = flat_input_open(path, opening.name, error);
	CLEANUP(file_put) struct file *file = NULL;
	int ret;

	if (fd < 0)
		return fd;
	opening.file = file = malloc(sizeof(*file));
	if (!file)
		return error_no_memory(error);
	*file = (struct file){ 1, flat_is_piped(path) ? NULL : realpath(path, NULL), -1 };
	ret = flat_index_load(&index, fd);
	file->entries = index.entries;
	opening.count = index.count;
	ret = ret ?: keep_sound(&opening, fd);
	if (!ret && opening.count) {
		qsort(file->entries, opening.count, sizeof(*file->entries), compare_entries);
		keep_whole_units(&opening);
	}
	if (ret || !opening.count)
		return refuse(&opening, fd, ret, error);
	if (!file->path)
		file->fd = TAKE_FD(fd);
	file->places = calloc(opening.count, sizeof(*file->places));
	return file->places ? add_parts(&opening, error) : error_no_memory(error);
}
