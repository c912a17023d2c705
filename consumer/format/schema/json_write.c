// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "consumer/base/text/json_write.h"
#include "consumer/format/schema/internal.h"

const char *const schema_display_names[SCHEMA_DISPLAYS] = {
	[SCHEMA_DECIMAL] = "decimal", [SCHEMA_HEX] = "hex",	      [SCHEMA_OCTAL] = "octal",
	[SCHEMA_ERRNO] = "errno",     [SCHEMA_DEVICE] = "device",     [SCHEMA_ENUM] = "enum",
	[SCHEMA_REAL] = "real",	      [SCHEMA_SYMBOL] = "symbol",     [SCHEMA_FLAGS] = "flags",
	[SCHEMA_SIGNALS] = "signals", [SCHEMA_SOCKADDR] = "sockaddr",
};

void schema_uuid_format(const u8 *uuid, char text[SCHEMA_UUID_TEXT_SIZE])
{
	for (int i = 0; i < RUBATO_UUID_SIZE; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*text++ = '-';
		text += snprintf(text, 3, "%02x", uuid[i]);
	}
}

static void write_machine(struct json *json, const struct schema_description *trace)
{
	json_open(json, "channels", '[');
	for (int i = 0; i < RUBATO_CHANNELS; i++) {
		json_open(json, NULL, '{');
		json_unsigned(json, "subbuf_size", trace->geometry[i].subbuf_size);
		json_unsigned(json, "subbuf_count", trace->geometry[i].subbuf_count);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "cpus", '[');
	for (u32 i = 0; i < trace->cpu_count; i++)
		json_unsigned(json, NULL, trace->cpus[i]);
	json_close(json, ']');
}

static void write_clocks(struct json *json, const struct schema_description *trace)
{
	json_new_line(json);
	json_open(json, "counter", '{');
	json_string(json, "name", trace->counter.name);
	json_unsigned(json, "max_hz", trace->counter.max_hz);
	json_unsigned(json, "width", trace->counter.width);
	json_unsigned(json, "properties", trace->counter.properties);
	json_close(json, '}');
	json_new_line(json);
	json_signed(json, "wall_offset_ns", trace->wall_offset_ns);
	json_open(json, "anchor", '{');
	json_unsigned(json, "counter", trace->anchor_counter);
	json_unsigned(json, "boot_ns", trace->anchor_boot_ns);
	json_close(json, '}');
}

static void write_description(struct json *json, const struct schema_description *trace)
{
	char uuid[SCHEMA_UUID_TEXT_SIZE];

	schema_uuid_format(trace->uuid, uuid);
	json_unsigned(json, "format_version", RUBATO_FORMAT_VERSION);
	json_string(json, "uuid", uuid);
	json_new_line(json);
	json_string(json, "name", trace->name);
	json_string(json, "host", trace->host);
	json_string(json, "boot_id", trace->boot_id);
	json_string(json, "kernel", trace->kernel);
	json_string(json, "machine", trace->machine);
	json_string(json, "version", trace->version);
	json_string(json, "options", trace->options);
	json_new_line(json);
	json_string(json, "mode", trace->mode == RUBATO_MODE_OVERWRITE ? "overwrite" : "discard");
	write_machine(json, trace);
	write_clocks(json, trace);
}

static void write_table(struct json *json, const struct schema_table *table)
{
	json_new_line(json);
	json_open(json, table->name, '[');
	for (u32 i = 0; i < table->count; i++) {
		const struct schema_symbol *symbol = &table->symbols[i];

		json_open(json, NULL, '[');
		json_string(json, NULL, symbol->name);
		json_signed(json, NULL, symbol->value);
		if (symbol->mask)
			json_signed(json, NULL, symbol->mask);
		json_close(json, ']');
	}
	json_close(json, ']');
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

static void write_hints(struct json *json, const struct schema_field *field)
{
	json_open(json, NULL, '{');
	if (field->is_path) {
		json_unsigned(json, "argument", field->argument);
	} else if (field->task) {
		json_string(json, "task", field->task);
	} else {
		json_string(json, "display", schema_display_names[field->display]);
		if (field->table)
			json_string(json, "table", field->table->name);
	}
	if (field->pointer)
		json_unsigned(json, "pointer", field->pointer - 1);
	json_close(json, '}');
}

static void write_field(struct json *json, const struct schema_field *field)
{
	char type[SCHEMA_TYPE_NAME_SIZE];

	schema_field_type_name(field, type);
	json_open(json, NULL, '[');
	json_string(json, NULL, field->name);
	json_string(json, NULL, type);
	if (field->is_path || field->task || field->table || field->pointer)
		write_hints(json, field);
	else if (field->display != SCHEMA_DECIMAL)
		json_string(json, NULL, schema_display_names[field->display]);
	json_close(json, ']');
}

static void write_class(struct json *json, const struct schema_class *class)
{
	json_new_line(json);
	json_open(json, NULL, '{');
	json_unsigned(json, "id", class->id);
	json_string(json, "name", class->name);
	if (class->channel)
		json_unsigned(json, "channel", class->channel);
	if (class->context)
		json_string(json, "context", class->context);
	json_open(json, "fields", '[');
	for (u32 i = 0; i < class->field_count; i++)
		write_field(json, &class->fields[i]);
	json_close(json, ']');
	json_close(json, '}');
}

static void write_schema(struct json *json, const struct schema *schema)
{
	json_open(json, NULL, '{');
	write_description(json, schema_description(schema));
	json_new_line(json);
	json_open(json, "tables", '{');
	for (size_t i = 0; i < schema_table_count(schema); i++)
		write_table(json, schema_table_at(schema, i));
	json_close(json, '}');
	json_new_line(json);
	json_open(json, "classes", '[');
	for (size_t i = 0; i < schema_class_count(schema); i++)
		write_class(json, schema_class_at(schema, i));
	json_close(json, ']');
	json_close(json, '}');
}

int schema_to_json(const struct schema *schema, char **text, size_t *length)
{
	struct outbuf out = { .fd = -1 };

	write_schema(&(struct json){ .out = &out, .stored = true }, schema);
	outbuf_append(&out, "\n", sizeof("\n"));
	/* Better to refuse now than to record a trace that cannot be read. */
	if (out.failure || !schema_json_fits(out.data, out.length - 1)) {
		free(out.data);
		return out.failure ?: -E2BIG;
	}
	*text = out.data;
	*length = out.length - 1;
	return 0;
}
