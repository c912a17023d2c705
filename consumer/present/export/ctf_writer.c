// SPDX-License-Identifier: MIT
#include "consumer/present/export/ctf_writer.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/param.h>

#include "consumer/base/text/value.h"
#include "consumer/format/schema/tsdl.h"
#include "consumer/read/frequency/history.h"

#define PACKET_SIZE 65536 /* the event that passes it is the packet's last */
#define OUR_FILES "@(" SCHEMA_METADATA_PATH "|cpu_+([0-9])|cpu_none)"

struct packet_header {
	u32 magic;
	u64 begin;
	u64 end;
	u64 content_bits;
	u64 packet_bits;
	u64 discarded;
	u32 cpu;
} __packed;

struct event_header {
	u32 id;
	u64 time;
} __packed;

struct event_context {
	s32 tid;
	s32 pid;
	s64 error_ns; /* -1 if unknown */
} __packed;

static const char stream_declaration[] =
	"stream {\n"
	"\tpacket.context := struct {\n"
	"\t\tboot_ns timestamp_begin;\n"
	"\t\tboot_ns timestamp_end;\n"
	"\t\tu64 content_size;\n"
	"\t\tu64 packet_size;\n"
	"\t\tu64 events_discarded;\n"
	"\t\tu32 cpu_id;\n"
	"\t};\n"
	"\tevent.header := struct { u32 id; boot_ns timestamp; };\n"
	"\tevent.context := struct { s32 _tid; s32 _pid; s64 _error_ns; string _procname; };\n"
	"};\n\n";

struct stream {
	struct packet_header header;
	u8 *events;
	size_t size;
	size_t capacity;
	bool created;
};

struct ctf_writer {
	const struct export_job *job;
	int folder;
	bool created_folder;
	bool unfinished;
	int failure;
	struct stream *streams; /* by CPU, plus one */
	size_t stream_count;
	struct stream *current;
	u32 class_count;
	FILE *metadata; /* in memory: it is written last, so that half an export is no trace */
	char *metadata_text;
	size_t metadata_size;
};

/* Files are opened anew each time, since there may be more CPUs than descriptors. */
static int append(struct ctf_writer *writer, const char *name, bool create, const void *head,
		  size_t head_size, const void *body, size_t body_size)
{
	int fd = create ?
			 folder_create_file(writer->folder, name, &writer->job->owner) :
			 openat(writer->folder, name, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "a");
	int ret = 0;

	if (!file) {
		ret = -errno;
		cleanup_close(&fd);
		return ret;
	}
	if (!fwrite(head, head_size, 1, file) || (body_size && !fwrite(body, body_size, 1, file)))
		ret = -errno;
	return fclose(file) && !ret ? -errno : ret;
}

static void flush(struct ctf_writer *writer, struct stream *stream)
{
	struct packet_header *header = &stream->header;
	char name[FOLDER_NAME_SIZE] = "cpu_none";

	if (stream != writer->streams)
		snprintf(name, sizeof(name), "cpu_%u", header->cpu);
	header->content_bits = header->packet_bits = 8ULL * (sizeof(*header) + stream->size);
	if (!writer->failure)
		writer->failure = append(writer, name, !stream->created, header, sizeof(*header),
					 stream->events, stream->size);
	header->begin = header->end;
	stream->size = 0;
	stream->created = true;
}

static struct stream *stream_at(struct ctf_writer *writer, int cpu, u64 time)
{
	size_t index = (size_t)cpu + 1;
	struct stream *stream;

	if (index >= writer->stream_count) {
		stream = reallocarray(writer->streams, index + 1, sizeof(*stream));
		if (!stream) {
			writer->failure = -ENOMEM;
			return NULL;
		}
		writer->streams = stream;
		while (writer->stream_count <= index)
			stream[writer->stream_count++] = (struct stream){ 0 };
	}
	stream = &writer->streams[index];
	if (!stream->header.magic)
		stream->header = (struct packet_header){ RUBATO_PACKET_MAGIC, time, .cpu = cpu };
	stream->header.end = MAX(stream->header.end, time);
	return stream;
}

void ctf_put(struct ctf_writer *writer, const void *data, size_t size)
{
	struct stream *stream = writer->current;

	if (writer->failure || !size)
		return;
	if (size > stream->capacity - stream->size) {
		size_t capacity = stream->size + size + PACKET_SIZE / 8;
		u8 *events = realloc(stream->events, capacity);

		if (!events) {
			writer->failure = -ENOMEM;
			return;
		}
		stream->events = events;
		stream->capacity = capacity;
	}
	memcpy(stream->events + stream->size, data, size);
	stream->size += size;
}

void ctf_put_string(struct ctf_writer *writer, const void *text, size_t length)
{
	ctf_put(writer, text, length);
	ctf_put(writer, "", 1);
}

void ctf_begin_item(struct ctf_writer *writer, const struct rubato_item *event, u32 id)
{
	struct stream *stream = writer->current = stream_at(writer, event->cpu, event->stamp.time);
	const struct event_context context = { event->task->tid, event->task->pid,
					       (s64)event->stamp.error };

	if (!stream)
		return;
	if (stream->size >= PACKET_SIZE)
		flush(writer, stream);
	ctf_put(writer, &(struct event_header){ id, stream->header.end },
		sizeof(struct event_header));
	ctf_put(writer, &context, sizeof(context));
	ctf_put_string(writer, event->task->comm, event->task->comm_length);
}

const u8 *ctf_put_field(struct ctf_writer *writer, const struct rubato_item *event,
			const struct schema_field *field, const u8 *at)
{
	struct field_value value;
	const u8 *next = field_read(event, field, at, &value);

	if (field->type == SCHEMA_STRING || field->type == SCHEMA_COMM)
		ctf_put_string(writer, value.data, value.length);
	else
		ctf_put(writer, at, next - at);
	return next;
}

/* Readers place a loss between the ends of two packets, and overlook one in the first. */
void ctf_loss(struct ctf_writer *writer, const struct rubato_item *loss)
{
	struct stream *stream =
		stream_at(writer, loss->cpu,
			  MIN(MAX(loss->since, writer->job->trace->start), loss->stamp.time));

	if (!stream)
		return;
	flush(writer, stream);
	stream->header.discarded += loss->lost;
	stream->header.end = MAX(stream->header.end, loss->stamp.time);
	flush(writer, stream);
}

u32 ctf_declare(struct ctf_writer *writer, const struct schema_class *class)
{
	fprintf(writer->metadata, "event { name = \"%s\"; id = %u; fields := struct {", class->name,
		writer->class_count);
	for (u32 i = 0; i < class->field_count; i++) {
		struct schema_field field = class->fields[i];

		if (field.type == SCHEMA_COMM)
			field.type = SCHEMA_STRING;
		tsdl_print_field(writer->metadata, &field);
	}
	fputs(" }; };\n", writer->metadata);
	return writer->class_count++;
}

static int begin_metadata(struct ctf_writer *writer)
{
	const struct rubato_trace *trace = writer->job->trace;
	CLEANUP(history) struct history history = { 0 };
	FILE *out = open_memstream(&writer->metadata_text, &writer->metadata_size);
	const s64 second = NS_PER_SECOND;
	s64 offset, fraction;
	int ret;

	writer->metadata = out;
	ret = out ? history_read(trace, &history) : -ENOMEM;
	if (ret)
		return ret;
	offset = (s64)(wall_from_boot(&history.wall, trace->start) - trace->start);
	fraction = (offset % second + second) % second;

	fputs("/* CTF 1.8 */\n\n", out);
	tsdl_print_integer_types(out);
	fputs("trace {\n"
	      "\tmajor = 1;\n"
	      "\tminor = 8;\n"
	      "\tbyte_order = le;\n"
	      "\tpacket.header := struct { xu32 magic; };\n"
	      "};\n\n",
	      out);
	if (trace->recording_count)
		tsdl_print_environment(out, schema_description(trace->recordings[0]->schema));
	fprintf(out,
		"clock { name = boottime; freq = %lld; offset_s = %lld; offset = %lld; absolute = true; };\n"
		"typealias integer { size = 64; align = 8; map = clock.boottime.value; } := boot_ns;\n\n"
		"%s",
		second, offset / second - (offset % second < 0), fraction, stream_declaration);
	return 0;
}

static int find_any(int folder, const char *name, void *unused)
{
	return 1;
}

static int find_stranger(int folder, const char *name, void *unused)
{
	return fnmatch(OUR_FILES, name, FNM_EXTMATCH) != 0;
}

static int remove_ours(int folder, const char *name, void *unused)
{
	return !find_stranger(folder, name, NULL) && unlinkat(folder, name, 0) ? -errno : 0;
}

static int refuse_path(const char *path, int code, struct error *error)
{
	error_errno(error, code, "cannot write to %s", path);
	return error_remedy(error, "choose another folder with -o");
}

static int claim_folder(struct ctf_writer *writer, struct error *error)
{
	const struct export_job *job = writer->job;
	int ret;

	if (!strcmp(job->path, "-")) {
		error_usage(error, "CTF is a folder, and cannot go to standard output");
		return error_remedy(error, "give -o a folder's name");
	}
	writer->folder = folder_create(AT_FDCWD, job->path, &job->owner);
	writer->created_folder = writer->folder >= 0;
	if (writer->folder == -EEXIST) {
		writer->folder = open(job->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (writer->folder < 0)
			writer->folder = -errno;
	}
	if (writer->folder < 0)
		return refuse_path(job->path, writer->folder, error);
	if (folder_each(writer->folder, find_stranger, NULL)) {
		error_set(error, -EEXIST, "%s already exists, and is not an export", job->path);
		return error_remedy(error, "name a new or empty folder with -o");
	}
	if (!job->force && folder_each(writer->folder, find_any, NULL)) {
		error_set(error, -EEXIST, "%s already exists, and holds an export", job->path);
		return error_remedy(error,
				    "choose another name with -o, or replace it with --force");
	}
	writer->unfinished = true;
	ret = folder_each(writer->folder, remove_ours, NULL);
	return ret ? refuse_path(job->path, ret, error) : 0;
}

int ctf_writer_new(const struct export_job *job, struct ctf_writer **made, struct error *error)
{
	CLEANUP(ctf_writer_free) struct ctf_writer *writer = malloc(sizeof(*writer));
	int ret;

	if (!writer)
		return error_no_memory(error);
	*writer = (struct ctf_writer){ .job = job, .folder = -1 };
	ret = begin_metadata(writer);
	if (ret)
		return error_errno(error, ret, "cannot read the trace");
	ret = claim_folder(writer, error);
	if (!ret)
		*made = TAKE(writer);
	return ret;
}

void ctf_writer_free(struct ctf_writer *writer)
{
	if (!writer)
		return;
	if (writer->unfinished) {
		folder_each(writer->folder, remove_ours, NULL);
		if (writer->created_folder)
			rmdir(writer->job->path);
	}
	for (size_t i = 0; i < writer->stream_count; i++)
		free(writer->streams[i].events);
	free(writer->streams);
	cleanup_fclose(&writer->metadata);
	free(writer->metadata_text);
	cleanup_close(&writer->folder);
	free(writer);
}

int ctf_check(const struct ctf_writer *writer, struct error *error)
{
	return writer->failure ? refuse_path(writer->job->path, writer->failure, error) : 0;
}

int ctf_finish(struct ctf_writer *writer, struct error *error)
{
	for (size_t i = 0; i < writer->stream_count; i++)
		if (writer->streams[i].size)
			flush(writer, &writer->streams[i]);
	if (fflush(writer->metadata) || ferror(writer->metadata))
		writer->failure = -ENOMEM;
	if (!writer->failure)
		writer->failure = append(writer, SCHEMA_METADATA_PATH, true, writer->metadata_text,
					 writer->metadata_size, NULL, 0);
	writer->unfinished = writer->failure;
	return ctf_check(writer, error);
}
