// SPDX-License-Identifier: MIT
/* Putting sources together into one trace. */
#include "consumer/read/trace/trace.h"

#include <stdarg.h>
#include <sys/param.h>

#include "consumer/base/array.h"
#include "consumer/format/schema/seal.h"
#include "consumer/read/symbols/symbols.h"
#include "consumer/read/trace/cgroups.h"

#define WRONG_SUM "it is damaged: its checksum is wrong or missing"

void trace_note_damage(struct rubato_trace *trace, const char *format, ...)
{
	va_list arguments;
	char *text;

	trace->damage_total++;
	if (trace->damage_count >= TRACE_DAMAGE_MAX)
		return;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) >= 0)
		trace->damage[trace->damage_count++] = text;
	va_end(arguments);
}

/* Notes a file that had to be mended, and then returns 0 as for a sound one. */
static int read_side_file(struct rubato_trace *trace, struct source *source, const char *path,
			  size_t limit, char **data, size_t *size)
{
	int ret = source->ops->side_file(source, path, limit, data, size);

	if (ret == SOURCE_MENDED)
		trace_note_damage(trace, "%s/%s has a flipped bit, which its checksum put right",
				  source->name, path);
	return MIN(ret, 0);
}

/* Takes the schema. */
static int join_recording(struct rubato_trace *trace, struct schema *schema)
{
	struct recording **recordings, *recording;

	for (size_t i = 0; i < trace->recording_count; i++) {
		recording = trace->recordings[i];
		if (memcmp(schema_description(recording->schema)->uuid,
			   schema_description(schema)->uuid, RUBATO_UUID_SIZE))
			continue;
		if (schema_class_count(schema) > schema_class_count(recording->schema)) {
			schema_free(recording->schema);
			recording->schema = schema;
		} else {
			schema_free(schema);
		}
		trace->schema_owner = recording;
		return 0;
	}
	recordings = reallocarray(trace->recordings, trace->recording_count + 1, sizeof(recording));
	if (recordings)
		trace->recordings = recordings;
	recording = recordings ? calloc(1, sizeof(*recording)) : NULL;
	if (!recording) {
		schema_free(schema);
		return -ENOMEM;
	}
	recording->schema = schema;
	trace->schema_owner = recordings[trace->recording_count++] = recording;
	return 0;
}

static void note_cpus(struct rubato_trace *trace, const struct schema_description *description)
{
	trace->schema_cpus = (struct cpu_list){ 0 };
	for (u32 i = 0; i < description->cpu_count; i++)
		if (description->cpus[i] < CPU_LIST_MAX)
			cpu_list_add(&trace->schema_cpus, description->cpus[i]);
}

/* Leaves the source's recording in trace->schema_owner. */
static int load_schema(struct rubato_trace *trace, struct source *source, struct error *error)
{
	CLEANUP(free) char *text = NULL;
	char why[SCHEMA_ERROR_SIZE];
	struct schema *schema;
	size_t size;
	int ret = read_side_file(trace, source, SCHEMA_JSON_PATH, SCHEMA_JSON_MAX, &text, &size);

	if (ret == -EBADMSG)
		return error_set(error, ret, "cannot read %s/" SCHEMA_JSON_PATH ": " WRONG_SUM,
				 source->name);
	if (ret)
		return error_errno(error, ret, "cannot read %s/" SCHEMA_JSON_PATH, source->name);
	if (trace->schema_text && size == trace->schema_size &&
	    !memcmp(text, trace->schema_text, size))
		return 0;
	ret = schema_from_json(text, size, &schema, why);
	if (ret)
		return error_set(error, ret, "cannot read %s/" SCHEMA_JSON_PATH ": %s",
				 source->name, why);
	if (trace->recording_count &&
	    strcmp(schema_description(schema)->boot_id,
		   schema_description(trace->recordings[0]->schema)->boot_id)) {
		schema_free(schema);
		error_set(error, -EXDEV, "%s and %s are from different boots",
			  trace->sources[0]->name, source->name);
		error_describe_remedy(error, "their times do not compare: read them one at a time");
		return -EXDEV;
	}
	note_cpus(trace, schema_description(schema));
	if (join_recording(trace, schema))
		return error_no_memory(error);
	free(trace->schema_text);
	trace->schema_text = TAKE(text);
	trace->schema_size = size;
	return 0;
}

int recording_add_symbols(struct recording *recording, const char *text, size_t size)
{
	if (!recording->symbols)
		recording->symbols = symbols_new();
	return recording->symbols ? symbols_parse(recording->symbols, text, size) : -ENOMEM;
}

static const char *symbols_problem(int code)
{
	if (code == -EPROTONOSUPPORT)
		return "needs a newer Rubato";
	if (code == -EOVERFLOW)
		return "reached its limit of 64 MiB, which shorter chunks avoid";
	return "is damaged";
}

static void load_symbols(struct rubato_trace *trace, struct source *source, const char *path)
{
	CLEANUP(free) char *text = NULL;
	size_t size;
	int ret = read_side_file(trace, source, path, SYMBOLS_SIZE_MAX, &text, &size);

	if (!ret)
		ret = recording_add_symbols(trace->schema_owner, text, size);
	if (ret && ret != -ENOENT)
		trace_note_damage(trace, "%s/%s %s, so addresses may lack names", source->name,
				  path, symbols_problem(ret));
}

/* Whoever reads such a file later does without one that is damaged. */
static void check_other_file(struct rubato_trace *trace, struct source *source, const char *path)
{
	CLEANUP(free) char *data = NULL;
	size_t size;
	int ret;

	if (!seal_covers(path) || !strcmp(path, SCHEMA_JSON_PATH) || is_symbols_file(path))
		return;
	ret = read_side_file(trace, source, path, RUBATO_SUBBUF_MAX, &data, &size);
	if (ret && ret != -ENOENT)
		trace_note_damage(trace, "cannot read %s/%s: %s", source->name, path,
				  ret == -EBADMSG ? WRONG_SUM : strerror(-ret));
}

/* Of the newest source. */
static int visit_side_file(void *context, const char *path)
{
	struct rubato_trace *trace = context;
	struct source *source = trace->sources[trace->source_count - 1];

	if (is_mappings_file(path))
		load_symbols(trace, source, path);
	else if (source->sealed)
		check_other_file(trace, source, path);
	return 0;
}

static void read_side_files(struct rubato_trace *trace, struct source *source)
{
	load_symbols(trace, source, SYMBOLS_PATH);
	if (source->sealed)
		check_other_file(trace, source, SCHEMA_METADATA_PATH);
	if (source->ops->side_names)
		source->ops->side_names(source, visit_side_file, trace);
}

static struct trace_stream *get_stream(struct rubato_trace *trace, u32 channel, u32 cpu)
{
	struct recording *recording = trace->schema_owner;
	size_t slot = (size_t)cpu * STREAM_CHANNELS + channel;
	struct trace_stream **streams, *stream;

	if (slot >= recording->stream_slots) {
		streams = reallocarray(recording->streams, slot + 1, sizeof(stream));
		if (!streams)
			return NULL;
		while (recording->stream_slots <= slot)
			streams[recording->stream_slots++] = NULL;
		recording->streams = streams;
	}
	if (recording->streams[slot])
		return recording->streams[slot];
	streams = reallocarray(trace->streams, trace->stream_count + 1, sizeof(stream));
	if (!streams)
		return NULL;
	trace->streams = streams;
	stream = malloc(sizeof(*stream));
	if (!stream)
		return NULL;
	*stream = (struct trace_stream){ recording, channel, cpu };
	return recording->streams[slot] = streams[trace->stream_count++] = stream;
}

static int scan_source(struct rubato_trace *trace, u32 index)
{
	const struct source *source = trace->sources[index];
	u8 present[SCHEMA_CPUS_MAX / NBBY] = { 0 };
	const struct source_stream *open = NULL;
	size_t open_count = 0;

	for (size_t i = 0; i < source->stream_count; i++) {
		const struct source_stream *file = &source->streams[i];
		struct trace_stream *stream = get_stream(trace, file->channel, file->cpu);
		int closed = stream ? index_scan(trace, stream, index, i) : -ENOMEM;

		if (closed < 0)
			return closed;
		if (!closed && !open_count++)
			open = file;
		if (file->channel == RUBATO_CHANNEL_EVENTS && file->cpu < SCHEMA_CPUS_MAX)
			setbit(present, file->cpu);
	}
	for (u32 cpu = 0; cpu < MIN(SCHEMA_CPUS_MAX, CPU_LIST_MAX); cpu++)
		if (cpu_list_has(&trace->schema_cpus, cpu) && isclr(present, cpu))
			trace_note_damage(trace, "%s/events_%u is missing", source->name, cpu);
	if (open && !trace->source_grows)
		trace_note_damage(
			trace,
			"%s was cut short, or is still being recorded: no closing packet in %s_%u%s",
			source->name, source_channel_names[open->channel], open->cpu,
			open_count > 1 ? " and others" : "");
	return 0;
}

int trace_add_source(struct rubato_trace *trace, struct source *source, struct error *error)
{
	struct source **sources = reallocarray(trace->sources, trace->source_count + 1,
					       sizeof(source));
	int ret = sources ? 0 : error_no_memory(error);

	if (sources) {
		trace->sources = sources;
		ret = load_schema(trace, source, error);
	}
	if (ret) {
		source->ops->free(source);
		return ret;
	}
	sources[trace->source_count++] = source;
	if (!trace->is_outline)
		read_side_files(trace, source);
	return scan_source(trace, trace->source_count - 1) ? error_no_memory(error) : 0;
}

static bool names_tasks(const struct schema_class *class)
{
	for (u32 i = 0; i < class->field_count; i++)
		if (class->fields[i].type == SCHEMA_COMM && class->fields[i].task_index >= 0)
			return true;
	return false;
}

static struct record_type type_of(const struct recording *recording,
				  const struct schema_class *class)
{
	return (struct record_type){
		.class = class,
		.size = class->min_size,
		.channels = class->id < RUBATO_ID_FIRST_EVENT ? 0xff : 1 << class->channel,
		.varies = class->size_varies,
		.sets_context = class->context_index >= 0,
		.names_tasks = names_tasks(class),
		.recording = recording,
	};
}

int recording_list_types(struct recording *recording)
{
	recording->id_limit = schema_next_id(recording->schema);
	recording->types = calloc(recording->id_limit, sizeof(*recording->types));
	if (!recording->types)
		return -ENOMEM;
	for (size_t i = 0; i < schema_class_count(recording->schema); i++) {
		const struct schema_class *class = schema_class_at(recording->schema, i);

		recording->types[class->id] = type_of(recording, class);
	}
	return 0;
}

static int list_span_types(struct recording *recording)
{
	struct span_shapes *spans = &recording->spans;

	if (span_shapes_build(spans, recording->schema))
		return -ENOMEM;
	recording->span_types = calloc(spans->count + 1, sizeof(*recording->span_types));
	if (!recording->span_types)
		return -ENOMEM;
	for (size_t i = 0; i < spans->count; i++)
		recording->span_types[i] = type_of(recording, spans->shapes[i].class);
	for (size_t i = 0; i < spans->link_count; i++) {
		struct record_type *type = &recording->types[spans->links[i].class->id];

		if (!type->link_count++)
			type->links = &spans->links[i];
	}
	return 0;
}

static int number_types(struct rubato_trace *trace, struct record_type *types, size_t count)
{
	for (struct record_type *type = types; type < types + count; type++) {
		if (!type->class)
			continue;
		if (array_grow(&trace->types, trace->type_count, sizeof(void *)))
			return -ENOMEM;
		type->index = trace->type_count;
		trace->types[trace->type_count++] = type;
	}
	return 0;
}

static int build_types(struct rubato_trace *trace, struct recording *recording)
{
	if (recording_list_types(recording) || list_span_types(recording) ||
	    number_types(trace, recording->types, recording->id_limit))
		return -ENOMEM;
	return number_types(trace, recording->span_types, recording->spans.count);
}

static int compare_streams(const void *left, const void *right)
{
	const struct trace_stream *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->cpu != b->cpu)
		return a->cpu < b->cpu ? -1 : 1;
	if (a->channel != b->channel)
		return a->channel < b->channel ? -1 : 1;
	return memcmp(schema_description(a->recording->schema)->uuid,
		      schema_description(b->recording->schema)->uuid, RUBATO_UUID_SIZE);
}

/* The frequency channel may reach much further back than a snapshot's events. */
static bool find_span(struct rubato_trace *trace, u32 channel)
{
	bool found = false;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		if (!stream->count || stream->channel != channel)
			continue;
		if (!found || stream->packets[0].time < trace->start)
			trace->start = stream->packets[0].time;
		trace->end = MAX(trace->end, stream->packets[stream->count - 1].end_time);
		found = true;
	}
	trace->end = MAX(trace->end, trace->start);
	return found;
}

bool trace_finish_index(struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->stream_count; i++)
		index_finish(trace->streams[i]);
	if (trace->stream_count)
		qsort(trace->streams, trace->stream_count, sizeof(*trace->streams),
		      compare_streams);
	trace->start = trace->end = 0;
	return find_span(trace, RUBATO_CHANNEL_EVENTS) ||
	       find_span(trace, RUBATO_CHANNEL_FREQUENCY);
}

int trace_rescan(struct rubato_trace *trace)
{
	for (size_t i = 0; i < trace->stream_count; i++) {
		trace->streams[i]->count = 0;
		trace->streams[i]->counts = (struct trace_counts){ 0 };
	}
	if (scan_source(trace, 0))
		return -ENOMEM;
	trace_finish_index(trace);
	return 0;
}

/* A chunk that is read alone promises no end: the next may go on from it. A snapshot does. */
static void note_broken_link(struct rubato_trace *trace, const struct recording *recording)
{
	if (!trace->is_series &&
	    schema_description(recording->schema)->mode != RUBATO_MODE_OVERWRITE)
		return;
	for (size_t i = 0; i < recording->stream_slots; i++) {
		const struct trace_stream *stream = recording->streams[i];
		const struct packet_entry *last;

		if (!stream || !stream->count)
			continue;
		last = &stream->packets[stream->count - 1];
		if (!(last->flags & RUBATO_PACKET_CLOSING) || packet_ends_stream(last))
			continue;
		trace_note_damage(trace,
				  "%s was cut short: the link ended before the recording did, so "
				  "each CPU's last events may be missing",
				  trace->sources[last->source]->name);
		return;
	}
}

int trace_finish(struct rubato_trace *trace, struct error *error)
{
	free(TAKE(trace->schema_text));
	trace->cgroups = cgroups_new();
	if (!trace->cgroups)
		return error_no_memory(error);
	for (size_t i = 0; i < trace->recording_count; i++)
		if (build_types(trace, trace->recordings[i]))
			return error_no_memory(error);
	trace_finish_index(trace);
	for (size_t i = 0; i < trace->recording_count; i++)
		note_broken_link(trace, trace->recordings[i]);
	if (trace->damage_total > trace->damage_count) {
		char *text;

		if (asprintf(&text, "%llu more places are damaged",
			     trace->damage_total - trace->damage_count) < 0)
			return error_no_memory(error);
		trace->damage[trace->damage_count++] = text;
	}
	return 0;
}

void rubato_trace_close(struct rubato_trace *trace)
{
	if (!trace)
		return;
	for (size_t i = 0; i < trace->stream_count; i++) {
		free(trace->streams[i]->packets);
		free(trace->streams[i]);
	}
	for (size_t i = 0; i < trace->recording_count; i++) {
		struct source *gathered = trace->recordings[i]->gathered;

		if (gathered)
			gathered->ops->free(gathered);
		free(trace->recordings[i]->streams);
		free(trace->recordings[i]->types);
		free(trace->recordings[i]->span_types);
		span_shapes_clear(&trace->recordings[i]->spans);
		symbols_free(trace->recordings[i]->symbols);
		schema_free(trace->recordings[i]->schema);
		free(trace->recordings[i]);
	}
	for (size_t i = 0; i < trace->source_count; i++)
		trace->sources[i]->ops->free(trace->sources[i]);
	for (size_t i = 0; i < trace->damage_count; i++)
		free(trace->damage[i]);
	cgroups_free(trace->cgroups);
	free(trace->types);
	free(trace->schema_text);
	free(trace->streams);
	free(trace->recordings);
	free(trace->sources);
	free(trace);
}

struct trace_counts trace_counts(const struct rubato_trace *trace, int cpu)
{
	struct trace_counts sum = cpu < 0 ? trace->log_counts : (struct trace_counts){ 0 };

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		if (!channel_has_events(stream->channel) || (cpu >= 0 && stream->cpu != cpu))
			continue;
		sum.events += stream->counts.events;
		sum.lost += stream->counts.lost;
		sum.overwritten += stream->counts.overwritten;
		sum.earlier += stream->counts.earlier;
		sum.packets += stream->counts.packets;
		sum.bytes += stream->counts.bytes;
	}
	return sum;
}

uint64_t rubato_trace_events(const struct rubato_trace *trace, int cpu)
{
	return trace_counts(trace, cpu).events;
}

uint64_t rubato_trace_lost(const struct rubato_trace *trace, int cpu)
{
	return trace_counts(trace, cpu).lost;
}

uint64_t rubato_trace_overwritten(const struct rubato_trace *trace, int cpu)
{
	return trace_counts(trace, cpu).overwritten;
}

int rubato_trace_cpu(const struct rubato_trace *trace, size_t index)
{
	int last = -1;

	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct trace_stream *stream = trace->streams[i];

		if (stream->channel != RUBATO_CHANNEL_EVENTS || (int)stream->cpu == last)
			continue;
		last = stream->cpu;
		if (!index--)
			return last;
	}
	return -ENOENT;
}

uint64_t rubato_trace_start(const struct rubato_trace *trace)
{
	return trace->start;
}

uint64_t rubato_trace_end(const struct rubato_trace *trace)
{
	return trace->end;
}
