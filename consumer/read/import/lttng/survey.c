// SPDX-License-Identifier: MIT
#include "consumer/read/import/lttng/survey.h"

#include <byteswap.h>
#include <endian.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "consumer/base/array.h"
#include "consumer/base/read_at.h"
#include "consumer/read/import/lttng/metadata.h"

#define CTF_MAGIC 0xc1fc1fc1
#define HEADER_SIZE_MAX 84
#define INDEX_MAGIC 0xc1f1dcc1

/* Since 2.8, LTTng has the stream's instance before the context, and a sequence number in it. */
struct header {
	u32 magic;
	u8 uuid[16];
	u32 channel;
	u64 words[6];
};

enum word {
	BEGIN,
	END,
	CONTENT_BITS,
	PACKET_BITS,
	SEQUENCE
};

struct finding {
	struct surveyed_packet packet;
	u64 key[2]; /* of its stream */
	u64 sequence;
};

static bool is_context(const u64 *words)
{
	return words[BEGIN] <= words[END] && words[CONTENT_BITS] <= words[PACKET_BITS] &&
	       words[CONTENT_BITS] >= 8 * offsetof(struct header, words[SEQUENCE]) &&
	       words[PACKET_BITS] % (8ULL * PACKET_ALIGNMENT) == 0;
}

static bool read_header(int fd, const char *file, u64 offset, struct finding *found)
{
	struct header header;
	const u64 *context;
	bool has_instance;

	if (read_at(fd, &header, sizeof(header), offset) < sizeof(header))
		return false;
	if (header.magic == bswap_32(CTF_MAGIC))
		for (size_t i = 0; i < ARRAY_SIZE(header.words); i++)
			header.words[i] = bswap_64(header.words[i]);
	else if (header.magic != CTF_MAGIC)
		return false;
	has_instance = is_context(header.words + 1);
	context = header.words + has_instance;
	*found = (struct finding){
		{ file, offset, context[PACKET_BITS] / 8, context[BEGIN], context[END],
		  context[CONTENT_BITS], (const u8 *)&context[CONTENT_BITS] - (const u8 *)&header,
		  header.magic != CTF_MAGIC },
		{ header.channel, has_instance ? header.words[0] : KEY_OF(file) },
		has_instance ? context[SEQUENCE] : 0,
	};
	return is_context(context);
}

static struct surveyed_packet *last_packet(const struct surveyed_stream *stream)
{
	return &stream->packets[stream->count - 1];
}

/* Whether it can be the file's next. A file has one stream, whose times rise. */
static bool continues(const struct surveyed_stream *stream, const struct finding *found)
{
	return !stream || (!memcmp(map_entry_of(stream)->key, found->key, sizeof(found->key)) &&
			   found->packet.begin >= last_packet(stream)->begin);
}

static int add_packet(struct survey *survey, struct surveyed_stream **stream,
		      const struct finding *found)
{
	*stream = *stream ?: map_value(map_add(&survey->streams, found->key, sizeof(found->key)));
	if (!*stream || array_grow(&(*stream)->packets, (*stream)->count, sizeof(found->packet)))
		return -ENOMEM;
	(*stream)->packets[(*stream)->count++] = found->packet;
	return 0;
}

struct walk {
	const char *name;
	u64 size;
	u64 packets;
	u64 unsound; /* bytes */
	u64 first_unsound;
	bool is_cut;
};

/* What is left of a packet has sound events, unless it is only its size that is wrong. */
static bool fit_packet(int fd, const struct walk *walk, struct surveyed_packet *packet)
{
	struct finding next;

	if (packet->size <= walk->size - packet->offset)
		return true;
	for (u64 at = packet->offset + PACKET_ALIGNMENT; at < walk->size; at += PACKET_ALIGNMENT)
		if (read_header(fd, walk->name, at, &next))
			return false;
	packet->size = walk->size - packet->offset;
	packet->is_cut = packet->precedes_hole = true;
	return packet->size >= HEADER_SIZE_MAX;
}

static void pass_page(struct walk *walk, u64 offset, struct surveyed_stream *stream)
{
	if (!walk->unsound)
		walk->first_unsound = offset;
	walk->unsound += MIN(walk->size - offset, PACKET_ALIGNMENT);
	if (stream)
		last_packet(stream)->precedes_hole = true;
}

static int walk_file(struct survey *survey, int fd, struct walk *walk,
		     struct surveyed_stream **stream)
{
	bool in_hole = false;

	for (u64 offset = 0; offset < walk->size;) {
		struct finding found;

		if (!read_header(fd, walk->name, offset, &found) || !continues(*stream, &found) ||
		    !fit_packet(fd, walk, &found.packet)) {
			pass_page(walk, offset, *stream);
			offset += PACKET_ALIGNMENT;
			in_hole = true;
			continue;
		}
		/* A snapshot or a chunk does not begin with its stream's first packet. */
		if (!map_find(&survey->streams, found.key, sizeof(found.key)))
			in_hole |= found.sequence != 0;
		found.packet.follows_hole = in_hole;
		if (add_packet(survey, stream, &found))
			return -ENOMEM;
		walk->packets++;
		walk->is_cut = found.packet.is_cut;
		offset += found.packet.size;
		in_hole = false;
	}
	return 0;
}

/* Only the index can show that a file was cut between two packets. Returns 0 if there is none. */
static u64 count_indexed(int folder, const char *name)
{
	struct {
		u32 magic;
		u32 version[2];
		u32 entry_size;
	} head;
	CLEANUP(close) int fd = -1;
	char path[NAME_MAX + 16];
	struct stat status;

	snprintf(path, sizeof(path), "index/%s.idx", name);
	fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) || read_at(fd, &head, sizeof(head), 0) < sizeof(head) ||
	    be32toh(head.magic) != INDEX_MAGIC || !head.entry_size)
		return 0;
	return (status.st_size - sizeof(head)) / be32toh(head.entry_size);
}

static int take_file(struct survey *survey, int folder, const char *name, struct walk *walk,
		     struct error *error)
{
	CLEANUP(close) int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct surveyed_stream **stream;
	struct map_entry *file;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return error_errno(error, -errno, "cannot open %s/%s", survey->folder, name);
	if (!S_ISREG(status.st_mode))
		return 0;
	file = map_add(&survey->files, name, strlen(name));
	if (!file)
		return error_no_memory(error);
	stream = map_value(file);
	*walk = (struct walk){ file->key, status.st_size };
	if (walk_file(survey, fd, walk, stream))
		return error_no_memory(error);
	walk->is_cut |= !walk->unsound && count_indexed(folder, name) > walk->packets;
	if (*stream && (walk->unsound || walk->is_cut))
		(*stream)->is_damaged = true;
	if (*stream && walk->is_cut)
		last_packet(*stream)->precedes_hole = true;
	return 0;
}

static void tell_damage(const struct survey *survey, const struct walk *walk)
{
	if (walk->unsound)
		import_damage(survey->import,
			      "%s/%s is damaged: %llu bytes are left out, from offset %llu on",
			      survey->folder, walk->name, walk->unsound, walk->first_unsound);
	if (walk->is_cut)
		import_damage(survey->import, "%s/%s is cut short after %llu bytes", survey->folder,
			      walk->name, walk->size);
}

static int take_metadata(struct survey *survey, int folder, struct error *error)
{
	bool is_whole;
	int ret = metadata_read(folder, &survey->metadata, &is_whole);

	if (ret)
		return error_errno(error, ret, "cannot read its metadata");
	if (!is_whole)
		import_damage(survey->import,
			      "%s/metadata is cut short or damaged, so some events have no class",
			      survey->folder);
	return 0;
}

static int by_time(const void *left, const void *right)
{
	const struct surveyed_packet *a = left, *b = right;

	if (a->begin != b->begin)
		return a->begin > b->begin ? 1 : -1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

static int is_stream_name(const struct dirent *entry)
{
	return *entry->d_name != '.' && strcmp(entry->d_name, "metadata") != 0;
}

int survey_take(struct survey *survey, struct error *error)
{
	CLEANUP(close) int folder = open(survey->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(free) struct dirent **entries = NULL;
	int count = scandir(survey->folder, &entries, is_stream_name, versionsort), ret;
	CLEANUP(free) struct walk *walks = calloc(MAX(count, 1), sizeof(*walks));
	struct surveyed_stream *stream;

	if (count < 0)
		return error_errno(error, -errno, "cannot list %s", survey->folder);
	survey->streams.value_size = sizeof(*stream);
	survey->files.value_size = sizeof(struct surveyed_stream *);
	ret = walks ? take_metadata(survey, folder, error) : error_no_memory(error);
	for (int i = 0; i < count; i++) {
		if (!ret)
			ret = take_file(survey, folder, entries[i]->d_name, &walks[i], error);
		free(entries[i]);
	}
	/* With no packet at all, another program has written the headers in its own way. */
	for (int i = 0; !ret && survey->streams.count && i < count; i++)
		tell_damage(survey, &walks[i]);
	map_for_each(stream, &survey->streams)
		if (stream->count)
			qsort(stream->packets, stream->count, sizeof(*stream->packets), by_time);
	return ret;
}

void survey_release(struct survey *survey)
{
	struct surveyed_stream *stream;

	free(survey->metadata);
	map_for_each(stream, &survey->streams)
		free(stream->packets);
	map_release(&survey->streams);
	map_release(&survey->files);
}

const struct surveyed_stream *survey_find(const struct survey *survey, const char *path)
{
	const char *name = basename(path);
	struct surveyed_stream **stream = map_value(map_find(&survey->files, name, strlen(name)));

	return stream ? *stream : NULL;
}
