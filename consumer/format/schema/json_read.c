// SPDX-License-Identifier: MIT
/* A schema comes from a file that anyone may have made: every value's type and range is checked. */
#include <ctype.h>
#include <errno.h>
#include <json.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include "consumer/base/text/json_parse.h"
#include "consumer/format/schema/fixed.h"
#include "consumer/format/schema/internal.h"
#include "consumer/format/schema/seal.h"

/* json-c spends up to a kilobyte on a value. Every tracepoint of a kernel takes a tenth of these. */
#define CONTAINERS_MAX (1U << 18)
#define VALUES_MAX (1U << 20)
#define DEPTH_MAX 16

/* The first failure sticks, and the getters then return harmless values. */
struct parser {
	struct schema *schema;
	char *message;
	int err;
	char place[32];
};

__attribute__((format(printf, 3, 4))) static void fail(struct parser *parser, int err,
						       const char *format, ...)
{
	va_list arguments;
	int at;

	if (parser->err)
		return;
	parser->err = err;
	at = snprintf(parser->message, SCHEMA_ERROR_SIZE, "%s", parser->place);
	va_start(arguments, format);
	vsnprintf(parser->message + at, SCHEMA_ERROR_SIZE - at, format, arguments);
	va_end(arguments);
}

static void fail_value(struct parser *parser, const char *what)
{
	fail(parser, -EBADMSG, "\"%s\" is missing or invalid", what);
}

/* Reports the result of adding to the schema. */
static void check_added(struct parser *parser, int err)
{
	if (err == -ENOMEM)
		fail(parser, err, "out of memory");
	else if (err == -EEXIST)
		fail(parser, -EBADMSG, "its id is used twice");
	else if (err == -E2BIG)
		fail(parser, -EBADMSG, "it is past the limits of a schema");
	else if (err)
		fail(parser, -EBADMSG, "a name, type or reference is invalid");
}

static struct json_object *member(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static struct json_object *element(struct json_object *array, size_t index)
{
	if (!json_object_is_type(array, json_type_array))
		return NULL;
	return json_object_array_get_idx(array, index);
}

static size_t as_length(struct parser *parser, struct json_object *value, const char *what,
			size_t max)
{
	if (!json_object_is_type(value, json_type_array))
		fail_value(parser, what);
	else if (json_object_array_length(value) > max)
		fail(parser, -EBADMSG, "\"%s\" has more than %zu entries", what, max);
	return parser->err ? 0 : json_object_array_length(value);
}

static const char *as_text(struct parser *parser, struct json_object *value, const char *what)
{
	if (json_object_is_type(value, json_type_string) &&
	    strlen(json_object_get_string(value)) == json_object_get_string_len(value))
		return json_object_get_string(value);
	fail_value(parser, what);
	return "";
}

static s64 as_signed(struct parser *parser, struct json_object *value, const char *what)
{
	if (json_object_is_type(value, json_type_int) && json_object_get_uint64(value) <= INT64_MAX)
		return json_object_get_int64(value);
	fail_value(parser, what);
	return 0;
}

static u64 as_unsigned(struct parser *parser, struct json_object *value, const char *what, u64 max)
{
	if (json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
	    json_object_get_uint64(value) <= max)
		return json_object_get_uint64(value);
	fail_value(parser, what);
	return 0;
}

static const char *get_text(struct parser *parser, struct json_object *object, const char *key)
{
	return as_text(parser, member(object, key), key);
}

static const char *get_optional_text(struct parser *parser, struct json_object *object,
				     const char *key)
{
	return member(object, key) ? get_text(parser, object, key) : NULL;
}

static u64 get_unsigned(struct parser *parser, struct json_object *object, const char *key, u64 max)
{
	return as_unsigned(parser, member(object, key), key, max);
}

static void read_uuid(struct parser *parser, const char *text, u8 *uuid)
{
	char again[SCHEMA_UUID_TEXT_SIZE];
	const char *at = text;

	for (int i = 0; i < RUBATO_UUID_SIZE; i++, at += 2) {
		at += *at == '-';
		if (!isxdigit((u8)at[0]) || !isxdigit((u8)at[1]))
			break;
		uuid[i] = strtoul((char[]){ at[0], at[1], '\0' }, NULL, 16);
	}
	schema_uuid_format(uuid, again);
	if (strcasecmp(text, again))
		fail_value(parser, "uuid");
}

static void read_counter(struct parser *parser, struct json_object *object,
			 struct rubato_counter_description *counter)
{
	if (snprintf(counter->name, sizeof(counter->name), "%s",
		     as_text(parser, member(object, "name"), "counter")) >= sizeof(counter->name))
		fail_value(parser, "counter");
	counter->max_hz = get_unsigned(parser, object, "max_hz", INT64_MAX);
	counter->width = get_unsigned(parser, object, "width", 64);
	counter->properties = get_unsigned(parser, object, "properties", UINT32_MAX);
}

static void read_description(struct parser *parser, struct json_object *root, u32 version)
{
	struct json_object *cpu_list = member(root, "cpus"), *anchor = member(root, "anchor");
	const char *mode = get_text(parser, root, "mode");
	struct schema_description trace = { .format_version = version };
	u32 *cpus;

	read_uuid(parser, get_text(parser, root, "uuid"), trace.uuid);
	trace.name = get_text(parser, root, "name");
	trace.host = get_text(parser, root, "host");
	trace.boot_id = get_text(parser, root, "boot_id");
	trace.kernel = get_text(parser, root, "kernel");
	trace.machine = get_text(parser, root, "machine");
	trace.version = get_text(parser, root, "version");
	trace.options = get_text(parser, root, "options");
	if (!strcmp(mode, "overwrite"))
		trace.mode = RUBATO_MODE_OVERWRITE;
	else if (strcmp(mode, "discard"))
		fail_value(parser, "mode");
	for (int i = 0; i < RUBATO_CHANNELS; i++) {
		struct json_object *channel = element(member(root, "channels"), i);
		struct rubato_geometry *geometry = &trace.geometry[i];

		geometry->subbuf_size = get_unsigned(parser, channel, "subbuf_size",
						     RUBATO_SUBBUF_MAX);
		geometry->subbuf_count = get_unsigned(parser, channel, "subbuf_count",
						      RUBATO_SUBBUFS_MAX);
	}
	read_counter(parser, member(root, "counter"), &trace.counter);
	trace.wall_offset_ns = as_signed(parser, member(root, "wall_offset_ns"), "wall_offset_ns");
	trace.anchor_counter = as_unsigned(parser, member(anchor, "counter"), "anchor", UINT64_MAX);
	trace.anchor_boot_ns = as_unsigned(parser, member(anchor, "boot_ns"), "anchor", INT64_MAX);

	trace.cpu_count = as_length(parser, cpu_list, "cpus", SCHEMA_CPUS_MAX);
	trace.cpus = cpus = calloc(trace.cpu_count + 1, sizeof(*cpus));
	for (u32 i = 0; cpus && i < trace.cpu_count; i++) {
		cpus[i] = as_unsigned(parser, element(cpu_list, i), "cpus", SCHEMA_CPUS_MAX - 1);
		if (i && cpus[i] <= cpus[i - 1])
			fail_value(parser, "cpus");
	}
	check_added(parser, cpus ? schema_describe(parser->schema, &trace) : -ENOMEM);
	free(cpus);
}

static void read_table(struct parser *parser, const char *name, struct json_object *list)
{
	u32 count = as_length(parser, list, "symbols", SCHEMA_SYMBOLS_MAX);
	struct schema_symbol *symbols = calloc(count + 1, sizeof(*symbols));
	const struct schema_table table = { name, symbols, count }, *own;

	for (u32 i = 0; symbols && i < count; i++) {
		struct json_object *symbol = element(list, i);

		symbols[i].name = as_text(parser, element(symbol, 0), "symbol");
		symbols[i].value = as_signed(parser, element(symbol, 1), "value");
		if (element(symbol, 2))
			symbols[i].mask = as_signed(parser, element(symbol, 2), "mask");
	}
	check_added(parser, symbols ? schema_add_table(parser->schema, &table, &own) : -ENOMEM);
	free(symbols);
}

static void read_tables(struct parser *parser, struct json_object *tables)
{
	size_t index = 0;

	if (!json_object_is_type(tables, json_type_object)) {
		fail_value(parser, "tables");
		return;
	}
	json_object_object_foreach(tables, name, list) {
		if (parser->err)
			return;
		snprintf(parser->place, sizeof(parser->place), "table %zu: ", index++);
		read_table(parser, name, list);
	}
}

/* Reads leniently, then insists that the result is spelled the same. */
static bool parse_type(const char *text, struct schema_field *field)
{
	const char *bracket = strchr(text, '[');
	char again[SCHEMA_TYPE_NAME_SIZE];

	if (!strcmp(text, "string")) {
		field->type = SCHEMA_STRING;
	} else if (!strcmp(text, "comm")) {
		field->type = SCHEMA_COMM;
	} else if (text[0] == 'c') {
		field->type = SCHEMA_CHARS;
	} else {
		unsigned long bits = text[0] ? strtoul(text + 1, NULL, 10) : 0;

		if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
			return false;
		field->size = bits / 8;
		field->is_signed = text[0] == 's';
		if (bracket)
			field->type = bracket[1] == ']' ? SCHEMA_SEQUENCE : SCHEMA_ARRAY;
	}
	if (bracket)
		field->length = strtoul(bracket + 1, NULL, 10);
	schema_field_type_name(field, again);
	return !strcmp(text, again);
}

/* A display is only a hint, so one from a later version does no harm. */
static enum schema_display parse_display(const char *name)
{
	for (int display = 0; name && display < SCHEMA_DISPLAYS; display++)
		if (!strcmp(name, schema_display_names[display]))
			return display;
	return SCHEMA_DECIMAL;
}

static void read_field(struct parser *parser, struct json_object *list, struct schema_field *field)
{
	struct json_object *options = element(list, 2);

	*field = (struct schema_field){ .name = as_text(parser, element(list, 0), "fields") };
	if (!parse_type(as_text(parser, element(list, 1), "fields"), field))
		fail(parser, -EBADMSG, "a field has an unknown type");
	if (!options)
		return;
	if (!json_object_is_type(options, json_type_object)) {
		field->display = parse_display(as_text(parser, options, "display"));
		return;
	}
	field->display = parse_display(get_optional_text(parser, options, "display"));
	if (schema_display_has_table(field->display))
		field->table = schema_table_by_name(parser->schema,
						    get_text(parser, options, "table"));
	field->task = get_optional_text(parser, options, "task");
	if (member(options, "pointer"))
		field->pointer = 1 + get_unsigned(parser, options, "pointer",
						  RUBATO_SYSCALL_ARGUMENTS - 1);
	field->is_path = member(options, "argument");
	if (field->is_path)
		field->argument = get_unsigned(parser, options, "argument", UINT8_MAX);
}

static void read_class(struct parser *parser, struct json_object *object)
{
	struct json_object *list = member(object, "fields");
	struct schema_field fields[SCHEMA_FIELDS_MAX];
	struct schema_class class = { .fields = fields };

	class.id = get_unsigned(parser, object, "id", RUBATO_ID_MAX);
	class.name = get_text(parser, object, "name");
	if (member(object, "channel"))
		class.channel = get_unsigned(parser, object, "channel", STREAM_CHANNELS - 1);
	class.context = get_optional_text(parser, object, "context");
	class.field_count = as_length(parser, list, "fields", SCHEMA_FIELDS_MAX);
	for (u32 i = 0; i < class.field_count; i++)
		read_field(parser, element(list, i), &fields[i]);
	if (!parser->err)
		check_added(parser, schema_add_class(parser->schema, &class));
}

static void read_schema(struct parser *parser, struct json_object *root)
{
	u32 version = get_unsigned(parser, root, "format_version", UINT32_MAX);
	struct json_object *classes = member(root, "classes");
	const struct schema_class *mismatch;
	size_t count;

	if (!version)
		fail_value(parser, "format_version");
	if (version > SEALED_FORMAT_VERSION)
		fail(parser, -EPROTONOSUPPORT,
		     "it has format version %u, and this Rubato reads up to %u: use a newer Rubato",
		     version, SEALED_FORMAT_VERSION);
	read_description(parser, root, version);
	count = as_length(parser, classes, "classes", SCHEMA_CLASSES_MAX);
	read_tables(parser, member(root, "tables"));
	for (size_t i = 0; i < count && !parser->err; i++) {
		snprintf(parser->place, sizeof(parser->place), "class %zu: ", i);
		read_class(parser, element(classes, i));
	}
	parser->place[0] = '\0';
	mismatch = schema_fixed_mismatch(parser->schema);
	if (mismatch)
		fail(parser, -EBADMSG, "the class %s is missing or changed", mismatch->name);
}

bool schema_json_fits(const char *text, size_t length)
{
	size_t containers = 0, values = 0;

	if (length > SCHEMA_JSON_MAX)
		return false;
	if (length <= CONTAINERS_MAX)
		return true;
	for (size_t i = 0; i < length; i++) {
		containers += text[i] == '{' || text[i] == '[';
		values += text[i] == ',';
	}
	return containers <= CONTAINERS_MAX && values <= VALUES_MAX;
}

static struct json_object *parse_json(struct parser *parser, const char *text, size_t length)
{
	struct json_tokener *tokener = json_tokener_new_ex(DEPTH_MAX);
	struct json_object *root = NULL;
	enum json_tokener_error status;

	if (!tokener) {
		check_added(parser, -ENOMEM);
		return NULL;
	}
	if (json_parse_strictly(tokener, 0, text, length, &root))
		check_added(parser, -ENOMEM);
	status = json_tokener_get_error(tokener);
	if (status == json_tokener_continue)
		fail(parser, -EBADMSG, "its JSON is cut short");
	else if (status != json_tokener_success)
		fail(parser, -EBADMSG, "invalid JSON at byte %zu: %s",
		     json_tokener_get_parse_end(tokener), json_tokener_error_desc(status));
	json_tokener_free(tokener);
	return root;
}

int schema_from_json(const char *text, size_t length, struct schema **schema,
		     char error[SCHEMA_ERROR_SIZE])
{
	struct parser parser = { .schema = schema_new_empty(), .message = error };
	struct json_object *root = NULL;

	if (!parser.schema)
		check_added(&parser, -ENOMEM);
	else if (!schema_json_fits(text, length))
		check_added(&parser, -E2BIG);
	else
		root = parse_json(&parser, length ? text : "", length);
	if (!parser.err)
		read_schema(&parser, root);
	json_object_put(root);
	if (parser.err) {
		schema_free(parser.schema);
		return parser.err;
	}
	*schema = parser.schema;
	return 0;
}
