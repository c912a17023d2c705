// SPDX-License-Identifier: MIT
/* A sound copy of a trace, in one of Rubato's own forms. */
#include <sys/stat.h>

#include "consumer/base/map.h"
#include "consumer/format/schema/seal.h"
#include "consumer/format/log/pieces.h"
#include "consumer/present/export/gathered.h"
#include "consumer/present/export/packets.h"
#include "consumer/read/symbols/symbols.h"
#include "consumer/store/sink/output.h"

static int check_input(const struct export_job *job, struct error *error)
{
	struct selector selector = { 0 };
	unsigned int spans;

	if (job->trace->log_count) {
		error_usage(error, "a log is not a kernel trace, and cannot be copied into one");
		return error_remedy(error, "leave it out: 'rubato print' reads both together");
	}
	if (job->trace->recording_count > 1) {
		error_set(error, -EINVAL, "these are %zu separate recordings, and a copy holds one",
			  job->trace->recording_count);
		return error_remedy(error, "name the chunks of one at a time");
	}
	if (selector_init(&selector, job->selection, job->trace))
		return error_no_memory(error);
	spans = selector.span_kinds;
	selector_release(&selector);
	if (!spans)
		return 0;
	error_usage(error, "a trace holds events, and spans are made of them when it is read");
	return error_remedy(error, "select the events that begin and end them");
}

static bool lies_in(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

/* Where the output would be, or NULL if that cannot be told. */
static char *resolve(const char *path)
{
	CLEANUP(free) char *parent = strndup(path, basename(path) - path), *folder = NULL;
	char *whole = realpath(path, NULL);

	if (whole || !parent)
		return whole;
	folder = realpath(*parent ? parent : ".", NULL);
	return folder && asprintf(&whole, "%s/%s", folder, basename(path)) >= 0 ? whole : NULL;
}

static int check_apart(const struct export_job *job, struct error *error)
{
	const char *path = strcmp(job->path, "-") ? job->path : "/dev/stdout";
	CLEANUP(free) char *output = output_is_stream(path) ? NULL : resolve(path);
	struct stat piped, written;
	bool overlaps = output && !fstat(STDIN_FILENO, &piped) && !stat(output, &written) &&
			S_ISREG(piped.st_mode) && piped.st_dev == written.st_dev &&
			piped.st_ino == written.st_ino;

	for (size_t i = 0; output && !overlaps && i < job->trace->source_count; i++) {
		CLEANUP(free) char *input = realpath(job->trace->sources[i]->name, NULL);

		overlaps = input && (lies_in(output, input) || lies_in(input, output));
	}
	if (!overlaps)
		return 0;
	error_usage(error, "writing to %s would change the trace that is being read", job->path);
	return error_remedy(error, "choose another name with -o");
}

/* Of a file that only grows, the largest serves all chunks. `data` stays NULL if none has it. */
static int read_largest(const struct rubato_trace *trace, struct sink_file *file,
			struct error *error)
{
	for (size_t i = 0; i < trace->source_count; i++) {
		struct source *source = trace->sources[i];
		CLEANUP(free) char *data = NULL;
		size_t size;
		int ret = source->ops->side_file(source, file->name, RUBATO_SUBBUF_MAX, &data,
						 &size);

		/* Damage was noted when the trace was opened. */
		if (ret == -ENOENT ||
		    (ret == -EBADMSG && strcmp(file->name, SCHEMA_JSON_PATH) != 0))
			continue;
		if (ret < 0)
			return error_errno(error, ret, "cannot read %s/%s", source->name,
					   file->name);
		if (!file->data || size >= file->size) {
			free(file->data);
			*file = (struct sink_file){ file->name, TAKE(data), size };
		}
	}
	return 0;
}

/* Each chunk names only its own addresses, so the copy needs the names of them all. */
static int read_for_all(const struct rubato_trace *trace, struct sink_file *file,
			struct error *error)
{
	const struct symbols *symbols = trace->recordings[0]->symbols;

	if (trace->source_count == 1 || !symbols || strcmp(file->name, SYMBOLS_PATH) != 0)
		return read_largest(trace, file, error);
	return symbols_format(symbols, &file->data, &file->size) ? error_no_memory(error) : 0;
}

static void cleanup_file(struct sink_file *file)
{
	free(file->data);
}

struct others {
	const struct rubato_trace *trace;
	struct sink *sink;
	struct map seen;
	struct error *error;
};

static int copy_other(void *context, const char *name)
{
	CLEANUP(file) struct sink_file file = { name };
	struct others *others = context;
	bool *seen = map_value(map_add(&others->seen, name, strlen(name)));
	int ret;

	if (!seen)
		return error_no_memory(others->error);
	if (*seen || !strcmp(name, SCHEMA_JSON_PATH) || !strcmp(name, SCHEMA_METADATA_PATH) ||
	    series_owns(name) || piece_name_parse(name, &(struct piece_name){ 0 }))
		return 0;
	*seen = true;
	ret = read_for_all(others->trace, &file, others->error);
	return ret || !file.data ? ret : others->sink->ops->put(others->sink, &file, others->error);
}

static int copy_others(const struct rubato_trace *trace, struct sink *sink, struct error *error)
{
	struct others others = { trace, sink, { .value_size = sizeof(bool) }, error };
	int ret = 0;

	for (size_t i = 0; !ret && i < trace->source_count; i++)
		ret = trace->sources[i]->ops->side_names(trace->sources[i], copy_other, &others);
	map_release(&others.seen);
	return ret;
}

int export_copy(struct export_job *job, bool flat, struct error *error)
{
	struct output_config config = { job->path, job->owner, .force = job->force, .flat = flat,
					.compress = job->compress };
	CLEANUP(file) struct sink_file schema = { SCHEMA_JSON_PATH };
	CLEANUP(file) struct sink_file metadata = { SCHEMA_METADATA_PATH };
	CLEANUP(output_free) struct output *output = NULL;
	struct sink *sink;
	int ret = check_input(job, error) ?: check_apart(job, error);

	ret = ret ?: read_largest(job->trace, &schema, error);
	if (ret)
		return ret;
	/* A sink takes version 1, and seals it again if it writes a folder. */
	if (schema.data)
		seal_set_schema_version(schema.data, schema.size, RUBATO_FORMAT_VERSION);
	/* The trace's own metadata may be damaged, or of the other version. */
	if (schema_to_metadata(job->trace->recordings[0]->schema, &metadata.data, &metadata.size))
		return error_no_memory(error);
	ret = output_new(&config, &output, error);
	ret = ret ?: output_claim(output, error);
	ret = ret   ?:
		      output_begin(output, SERIES_SNAPSHOT,
				   (struct sink_file[]){ schema, metadata, { 0 } }, &sink, error);
	if (ret)
		return ret;
	ret = copy_others(job->trace, sink, error) ?: export_packets(job, sink, error);
	if (!ret)
		ret = export_gathered(job, sink, error);
	ret = ret ?: output_finish(output, sink, error);
	if (ret)
		output_discard(output);
	return ret;
}

int export_flat(struct export_job *job, struct error *error)
{
	return export_copy(job, true, error);
}
