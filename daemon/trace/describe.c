// SPDX-License-Identifier: MIT
#include "daemon/trace/describe.h"

#include <sys/utsname.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

static void put_quoted(const char *word, FILE *out)
{
	if (!word[strspn(word, PLAIN)]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word; word++)
		fprintf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
	fputc('\'', out);
}

/* As one would type them into a shell. */
static int spell_options(const struct trace_options *options, char **text, struct error *error)
{
	CLEANUP(free) char *packed = NULL;
	size_t size, length;
	FILE *out;
	int ret = option_pack(trace_option_table, options, &packed, &size, error);

	if (ret)
		return ret;
	out = open_memstream(text, &length);
	if (!out)
		return error_no_memory(error);
	for (char *name = packed, *value; name < packed + size; name = value + strlen(value) + 1) {
		value = name;
		fprintf(out, "%s--%s", name > packed ? " " : "", strsep(&value, "="));
		if (!option_find(trace_option_table, name)->value)
			continue;
		fputc(' ', out);
		put_quoted(value, out);
	}
	return fclose(out) ? error_no_memory(error) : 0;
}

static int describe_with_cpus(struct trace *trace, struct schema_description description,
			      struct error *error)
{
	CLEANUP(free) u32 *cpus = calloc(trace->recorder->cpus, sizeof(*cpus));
	int ret;

	if (!cpus)
		return error_no_memory(error);
	description.cpus = cpus;
	description.cpu_count = 0;
	for (u32 cpu = 0; cpu < trace->recorder->cpus; cpu++)
		if (ring_set_find(&trace->rings, RUBATO_CHANNEL_EVENTS, cpu))
			cpus[description.cpu_count++] = cpu;
	ret = schema_describe(trace->schema, &description);
	return ret ? error_errno(error, ret, "cannot describe the trace") : 0;
}

int describe_cpus(struct trace *trace, struct error *error)
{
	return describe_with_cpus(trace, *schema_description(trace->schema), error);
}

bool describe_has_every_cpu(const struct trace *trace)
{
	u32 count = 0;

	for (size_t i = 0; i < trace->rings.count; i++)
		count += trace->rings.rings[i].channel == RUBATO_CHANNEL_EVENTS;
	return count == schema_description(trace->schema)->cpu_count;
}

int describe_trace(struct trace *trace, struct error *error)
{
	const struct rubato_trace_description *created = &trace->description;
	CLEANUP(free) char *options = NULL;
	char boot_id[HOST_BOOT_ID_SIZE];
	struct ring_cut cut;
	struct utsname system;
	struct schema_description description = {
		.name = created->name,
		.host = system.nodename,
		.boot_id = boot_id,
		.kernel = system.release,
		.machine = system.machine,
		.version = RUBATO_VERSION,
		.mode = created->mode,
		.counter = created->counter,
		.wall_offset_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME),
	};
	int ret = spell_options(&trace->options, &options, error);

	if (!ret)
		ret = ring_cut(&trace->rings.rings[0], false, &cut, error);
	if (ret)
		return ret;
	uname(&system);
	host_boot_id(boot_id);
	description.options = options;
	description.anchor_counter = cut.edge.begin.counter;
	description.anchor_boot_ns = cut.edge.begin.boot_ns;
	memcpy(description.uuid, created->uuid, sizeof(description.uuid));
	memcpy(description.geometry, created->geometry, sizeof(description.geometry));
	return describe_with_cpus(trace, description, error);
}

int describe_files(struct trace *trace, struct error *error)
{
	u32 id_limit = schema_next_id(trace->schema);
	CLEANUP(free)
	struct side_files *made = calloc(1, sizeof(*made) + id_limit * sizeof(*made->names));
	struct sink_file *json, *metadata;
	int ret;

	if (!made)
		return error_no_memory(error);
	json = &made->files[0];
	metadata = &made->files[1];
	ret = schema_to_json(trace->schema, &json->data, &json->size);
	json->name = SCHEMA_JSON_PATH;
	metadata->name = SCHEMA_METADATA_PATH;
	if (!ret)
		ret = schema_to_metadata(trace->schema, &metadata->data, &metadata->size);
	if (ret) {
		free(json->data);
		return error_errno(error, ret, "cannot describe the trace");
	}
	made->classes = schema_class_count(trace->schema);
	made->id_limit = id_limit;
	for (size_t i = 0; i < made->classes; i++) {
		const struct schema_class *class = schema_class_at(trace->schema, i);

		made->names[class->id] = class->name;
	}
	made->older = trace->side_files;
	trace->side_files = TAKE(made);
	return 0;
}
