// SPDX-License-Identifier: MIT
/*
 * Only the description goes through json-c. Classes and tables are many, and their names need no
 * escaping, so they are printed directly: a tree of them would delay the start of every trace.
 */
#include <errno.h>
#include <json.h>
#include <stdlib.h>

#include "consumer/format/schema/internal.h"

const char *const schema_display_names[SCHEMA_DISPLAYS] = {
	[SCHEMA_DECIMAL] = "decimal", [SCHEMA_HEX] = "hex",	  [SCHEMA_OCTAL] = "octal",
	[SCHEMA_ERRNO] = "errno",     [SCHEMA_DEVICE] = "device", [SCHEMA_ENUM] = "enum",
	[SCHEMA_REAL] = "real",	      [SCHEMA_SYMBOL] = "symbol", [SCHEMA_FLAGS] = "flags",
};

static int print_text(FILE *out, const char *key, const char *text)
{
	struct json_object *string = json_object_new_string(text);
	const char *quoted = NULL;

	if (string)
		quoted = json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);
	if (quoted)
		fprintf(out, "\"%s\":%s,", key, quoted);
	json_object_put(string);
	return quoted ? 0 : -ENOMEM;
}

static int print_description(FILE *out, const struct schema_description *trace)
{
	char uuid[SCHEMA_UUID_TEXT_SIZE];

	schema_uuid_format(trace->uuid, uuid);
	fprintf(out, "\"format_version\":%u,\"uuid\":\"%s\",\n", RUBATO_FORMAT_VERSION, uuid);
	if (print_text(out, "name", trace->name) || print_text(out, "host", trace->host) ||
	    print_text(out, "boot_id", trace->boot_id) ||
	    print_text(out, "kernel", trace->kernel) ||
	    print_text(out, "machine", trace->machine) ||
	    print_text(out, "version", trace->version) ||
	    print_text(out, "options", trace->options))
		return -ENOMEM;
	fprintf(out, "\n\"mode\":\"%s\",\"channels\":[",
		trace->mode == RUBATO_MODE_OVERWRITE ? "overwrite" : "discard");
	for (int i = 0; i < RUBATO_CHANNELS; i++)
		fprintf(out, "%s{\"subbuf_size\":%u,\"subbuf_count\":%u}", i ? "," : "",
			trace->geometry[i].subbuf_size, trace->geometry[i].subbuf_count);
	fputs("],\"cpus\":[", out);
	for (u32 i = 0; i < trace->cpu_count; i++)
		fprintf(out, "%s%u", i ? "," : "", trace->cpus[i]);
	fputs("],\n\"counter\":{", out);
	if (print_text(out, "name", trace->counter.name))
		return -ENOMEM;
	fprintf(out, "\"max_hz\":%llu,\"width\":%u,\"properties\":%u},\n", trace->counter.max_hz,
		trace->counter.width, trace->counter.properties);
	fprintf(out, "\"wall_offset_ns\":%lld,\"anchor\":{\"counter\":%llu,\"boot_ns\":%llu},\n",
		trace->wall_offset_ns, trace->anchor_counter, trace->anchor_boot_ns);
	return 0;
}

static void print_table(FILE *out, const struct schema_table *table)
{
	fprintf(out, "\"%s\":[", table->name);
	for (u32 i = 0; i < table->count; i++) {
		const struct schema_symbol *symbol = &table->symbols[i];

		fprintf(out, "%s[\"%s\",%lld", i ? "," : "", symbol->name, (s64)symbol->value);
		if (symbol->mask)
			fprintf(out, ",%lld", (s64)symbol->mask);
		putc(']', out);
	}
	putc(']', out);
}

void schema_field_type_name(const struct schema_field *field, char text[SCHEMA_TYPE_NAME_SIZE])
{
	static const char *const bits[] = { [1] = "8", [2] = "16", [4] = "32", [8] = "64" };
	char *end;

	if (field->type == SCHEMA_STRING || field->type == SCHEMA_COMM) {
		stpcpy(text, field->type == SCHEMA_STRING ? "string" : "comm");
		return;
	}
	if (field->type == SCHEMA_CHARS)
		end = stpcpy(text, "char");
	else
		end = stpcpy(stpcpy(text, field->is_signed ? "s" : "u"), bits[field->size]);
	if (field->type == SCHEMA_SEQUENCE)
		stpcpy(end, "[]");
	else if (field->length)
		snprintf(end, SCHEMA_TYPE_NAME_SIZE - (end - text), "[%u]", field->length);
}

static void print_field(FILE *out, const struct schema_field *field)
{
	const char *display = schema_display_names[field->display];
	char type[SCHEMA_TYPE_NAME_SIZE];

	schema_field_type_name(field, type);
	fprintf(out, "[\"%s\",\"%s\"", field->name, type);
	if (field->is_path)
		fprintf(out, ",{\"argument\":%u}", field->argument);
	else if (field->task)
		fprintf(out, ",{\"task\":\"%s\"}", field->task);
	else if (field->table)
		fprintf(out, ",{\"display\":\"%s\",\"table\":\"%s\"}", display, field->table->name);
	else if (field->display != SCHEMA_DECIMAL)
		fprintf(out, ",\"%s\"", display);
	putc(']', out);
}

static void print_class(FILE *out, const struct schema_class *class)
{
	fprintf(out, "{\"id\":%u,\"name\":\"%s\",", class->id, class->name);
	if (class->channel)
		fprintf(out, "\"channel\":%u,", class->channel);
	if (class->context)
		fprintf(out, "\"context\":\"%s\",", class->context);
	fputs("\"fields\":[", out);
	for (u32 i = 0; i < class->field_count; i++) {
		if (i)
			putc(',', out);
		print_field(out, &class->fields[i]);
	}
	fputs("]}", out);
}

static int print_schema(FILE *out, const struct schema *schema)
{
	int err;

	putc('{', out);
	err = print_description(out, schema_description(schema));
	if (err)
		return err;
	fputs("\"tables\":{", out);
	for (size_t i = 0; i < schema_table_count(schema); i++) {
		fputs(i ? ",\n" : "\n", out);
		print_table(out, schema_table_at(schema, i));
	}
	fputs("},\n\"classes\":[", out);
	for (size_t i = 0; i < schema_class_count(schema); i++) {
		fputs(i ? ",\n" : "\n", out);
		print_class(out, schema_class_at(schema, i));
	}
	fputs("]}\n", out);
	return 0;
}

int schema_to_json(const struct schema *schema, char **text, size_t *length)
{
	char *json;
	size_t size;
	int err = schema_render(schema, print_schema, &json, &size);

	if (err)
		return err;
	/* Better to refuse now than to record a trace that cannot be read. */
	if (!schema_json_fits(json, size)) {
		free(json);
		return -E2BIG;
	}
	*text = json;
	*length = size;
	return 0;
}
