// SPDX-License-Identifier: MIT
#include "consumer/format/schema/schema.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>

#include "consumer/base/map.h"
#include "consumer/format/schema/fixed.h"
#include "consumer/format/schema/internal.h"

#define BLOCK_SIZE 32768

/* Thousands of small objects live exactly as long as the schema, so they share large blocks. */
struct block {
	struct block *previous;
	size_t left;
	alignas(u64) char bytes[];
};

struct pointers {
	const void **items;
	size_t count;
	size_t capacity;
};

struct schema {
	struct schema_description description;
	struct pointers classes;
	struct pointers by_id;
	struct map tables; /* by name */
	struct block *block;
	bool out_of_memory; /* since the current change began */
};

static void *duplicate(struct schema *schema, const void *source, size_t size)
{
	size_t room = (size + alignof(u64) - 1) & ~(alignof(u64) - 1);
	struct block *block = schema->block;

	if (!block || block->left < room) {
		size_t capacity = room > BLOCK_SIZE ? room : BLOCK_SIZE;

		block = malloc(sizeof(*block) + capacity);
		if (!block) {
			schema->out_of_memory = true;
			return NULL;
		}
		block->previous = schema->block;
		block->left = capacity;
		schema->block = block;
	}
	block->left -= room;
	return size ? memcpy(block->bytes + block->left, source, size) : block->bytes;
}

static const char *duplicate_text(struct schema *schema, const char *text)
{
	return text ? duplicate(schema, text, strlen(text) + 1) : "";
}

/* New places hold NULL. */
static int pointers_reserve(struct pointers *pointers, size_t count)
{
	size_t capacity = 2 * count;
	const void **items;

	if (count <= pointers->capacity)
		return 0;
	items = reallocarray(pointers->items, capacity, sizeof(*items));
	if (!items)
		return -ENOMEM;
	memset(items + pointers->capacity, 0, (capacity - pointers->capacity) * sizeof(*items));
	pointers->items = items;
	pointers->capacity = capacity;
	return 0;
}

struct schema *schema_new_empty(void)
{
	struct schema *schema = calloc(1, sizeof(*schema));

	if (!schema)
		return NULL;
	schema->tables.value_size = sizeof(struct schema_table);
	if (schema_describe(schema, &(struct schema_description){ 0 })) {
		schema_free(schema);
		return NULL;
	}
	return schema;
}

struct schema *schema_new(void)
{
	struct schema *schema = schema_new_empty();

	for (size_t i = 0; schema && i < schema_fixed_count; i++) {
		if (schema_add_class(schema, &schema_fixed_classes[i])) {
			schema_free(schema);
			return NULL;
		}
	}
	return schema;
}

void schema_free(struct schema *schema)
{
	if (!schema)
		return;
	while (schema->block) {
		struct block *block = schema->block;

		schema->block = block->previous;
		free(block);
	}
	map_release(&schema->tables);
	free(schema->by_id.items);
	free(schema->classes.items);
	free(schema);
}

int schema_describe(struct schema *schema, const struct schema_description *description)
{
	struct schema_description copy = *description;

	if (copy.cpu_count > SCHEMA_CPUS_MAX)
		return -E2BIG;
	schema->out_of_memory = false;
	copy.format_version = copy.format_version ?: RUBATO_FORMAT_VERSION;
	copy.name = duplicate_text(schema, copy.name);
	copy.host = duplicate_text(schema, copy.host);
	copy.boot_id = duplicate_text(schema, copy.boot_id);
	copy.kernel = duplicate_text(schema, copy.kernel);
	copy.machine = duplicate_text(schema, copy.machine);
	copy.version = duplicate_text(schema, copy.version);
	copy.options = duplicate_text(schema, copy.options);
	copy.cpus = duplicate(schema, copy.cpus, copy.cpu_count * sizeof(*copy.cpus));
	copy.counter.name[sizeof(copy.counter.name) - 1] = '\0';
	if (schema->out_of_memory)
		return -ENOMEM;
	schema->description = copy;
	return 0;
}

const struct rubato_counter_description *schema_counter(const struct schema *schema, u32 channel)
{
	static const struct rubato_counter_description clock = {
		"clock", 1000000000, 64, RUBATO_COUNTER_SHARED | RUBATO_COUNTER_IS_CLOCK
	};

	return channel == CHANNEL_GRAPH ? &clock : &schema_description(schema)->counter;
}

const struct schema_description *schema_description(const struct schema *schema)
{
	return &schema->description;
}

/* Such a name needs no escaping in JSON, in CTF or on a terminal. */
bool schema_name_is_plain(const char *name)
{
	size_t length = 0;

	for (; name && name[length]; length++) {
		unsigned char c = name[length];

		if (c < ' ' || c > '~' || c == '"' || c == '\\')
			return false;
	}
	return length && length <= SCHEMA_NAME_MAX;
}

static bool is_identifier(const char *name)
{
	size_t length = 0;

	for (; name && name[length]; length++) {
		char c = name[length];

		if (c != '_' && !(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') &&
		    !(length && c >= '0' && c <= '9'))
			return false;
	}
	return length && length <= SCHEMA_NAME_MAX;
}

const struct schema_table *schema_table_by_name(const struct schema *schema, const char *name)
{
	return map_value(map_find(&schema->tables, name, strlen(name)));
}

int schema_add_table(struct schema *schema, const struct schema_table *table,
		     const struct schema_table **own)
{
	const struct schema_table *known;
	struct schema_symbol *symbols;
	struct schema_table *copy;

	if (!schema_name_is_plain(table->name))
		return -EINVAL;
	known = schema_table_by_name(schema, table->name);
	if (known) {
		*own = known;
		return 0;
	}
	if (table->count > SCHEMA_SYMBOLS_MAX || schema->tables.count == SCHEMA_TABLES_MAX)
		return -E2BIG;
	for (u32 i = 0; i < table->count; i++)
		if (!schema_name_is_plain(table->symbols[i].name))
			return -EINVAL;

	symbols = duplicate(schema, table->symbols, table->count * sizeof(*symbols));
	for (u32 i = 0; symbols && i < table->count; i++)
		symbols[i].name = duplicate_text(schema, symbols[i].name);
	if (schema->out_of_memory)
		return -ENOMEM;
	copy = map_value(map_add(&schema->tables, table->name, strlen(table->name)));
	if (!copy)
		return -ENOMEM;
	*copy = *table;
	copy->name = map_entry_of(copy)->key;
	copy->symbols = symbols;
	*own = copy;
	return 0;
}

size_t schema_table_count(const struct schema *schema)
{
	return schema->tables.count;
}

const struct schema_table *schema_table_at(const struct schema *schema, size_t index)
{
	return map_value(schema->tables.entries[index]);
}

int schema_field_index(const struct schema_class *class, const char *name)
{
	for (u32 i = 0; i < class->field_count; i++)
		if (!strcmp(class->fields[i].name, name))
			return i;
	return -ENOENT;
}

static bool is_integer_field(const struct schema_class *class, const char *name)
{
	int index = schema_field_index(class, name);

	return index >= 0 && class->fields[index].type == SCHEMA_INTEGER;
}

static bool field_is_valid(const struct schema_class *class, const struct schema_field *field)
{
	bool numeric = field->type == SCHEMA_INTEGER || field->type == SCHEMA_ARRAY ||
		       field->type == SCHEMA_SEQUENCE;
	bool counted = field->type == SCHEMA_CHARS || field->type == SCHEMA_ARRAY;
	bool named = schema_display_has_table(field->display);
	u8 size = field->size;

	if (field->type > SCHEMA_COMM || field->display >= SCHEMA_DISPLAYS)
		return false;
	if (numeric && size != 1 && size != 2 && size != 4 && size != 8)
		return false;
	if (field->display == SCHEMA_REAL && (field->type != SCHEMA_INTEGER || size != 8))
		return false;
	if (field->display == SCHEMA_SOCKADDR &&
	    (!numeric || field->type == SCHEMA_INTEGER || size != 1))
		return false;
	if (field->pointer > RUBATO_SYSCALL_ARGUMENTS)
		return false;
	if (counted != (field->length != 0) || named != (field->table != NULL))
		return false;
	if (field->is_path &&
	    (field->type != SCHEMA_STRING || field->argument >= RUBATO_SYSCALL_ARGUMENTS))
		return false;
	if (field->task && (field->type != SCHEMA_COMM || !is_integer_field(class, field->task)))
		return false;
	return &class->fields[schema_field_index(class, field->name)] == field;
}

static bool class_is_valid(const struct schema_class *class)
{
	const char *colon = schema_name_is_plain(class->name) ? strchr(class->name, ':') : NULL;

	if (!colon || colon == class->name || !colon[1])
		return false;
	if (!class->id || class->id > RUBATO_ID_MAX || class->channel >= STREAM_CHANNELS)
		return false;
	for (u32 i = 0; i < class->field_count; i++)
		if (!is_identifier(class->fields[i].name))
			return false;
	for (u32 i = 0; i < class->field_count; i++)
		if (!field_is_valid(class, &class->fields[i]))
			return false;
	return !class->context || is_integer_field(class, class->context);
}

static bool field_varies(const struct schema_field *field)
{
	return field->type == SCHEMA_STRING || field->type == SCHEMA_SEQUENCE;
}

static u32 field_min_size(const struct schema_field *field)
{
	switch (field->type) {
	case SCHEMA_INTEGER:
		return field->size;
	case SCHEMA_STRING:
		return 1;
	case SCHEMA_CHARS:
		return field->length;
	case SCHEMA_ARRAY:
		return field->length * field->size;
	case SCHEMA_SEQUENCE:
		return sizeof(u16);
	case SCHEMA_COMM:
		break;
	}
	return 0;
}

/* Chains the fields whose size varies, so that a payload is measured without the others. */
static void chain_varying(struct schema_class *class, struct schema_field *fields)
{
	const struct schema_field *next = NULL;
	u32 fixed = 0;

	for (u32 i = class->field_count; i--;) {
		struct schema_field *field = &fields[i];

		if (!field_varies(field)) {
			fixed += field_min_size(field);
			continue;
		}
		field->next_varying = next;
		field->fixed_after = fixed;
		next = field;
		fixed = 0;
	}
	class->first_varying = next;
	class->fixed_lead = fixed;
}

/* Fills in what follows from the rest, and points references at the class's own names. */
static void lay_out(struct schema_class *class, struct schema_field *fields)
{
	class->short_name = strchr(class->name, ':') + 1;
	class->context_index = -1;
	if (class->context) {
		class->context_index = schema_field_index(class, class->context);
		class->context = fields[class->context_index].name;
	}
	class->size_varies = false;
	class->min_size = 0;
	for (struct schema_field *field = fields; field < fields + class->field_count; field++) {
		field->task_index = -1;
		if (field->task) {
			field->task_index = schema_field_index(class, field->task);
			field->task = fields[field->task_index].name;
		}
		field->offset = class->size_varies ? SCHEMA_OFFSET_VARIES : class->min_size;
		class->min_size += field_min_size(field);
		if (field_varies(field))
			class->size_varies = true;
	}
	chain_varying(class, fields);
}

int schema_add_class(struct schema *schema, const struct schema_class *class)
{
	struct schema_field *fields;
	struct schema_class *copy;

	if (class->field_count > SCHEMA_FIELDS_MAX || schema->classes.count == SCHEMA_CLASSES_MAX)
		return -E2BIG;
	if (!class_is_valid(class))
		return -EINVAL;
	if (schema_class_by_id(schema, class->id))
		return -EEXIST;

	schema->out_of_memory = false;
	copy = duplicate(schema, class, sizeof(*class));
	fields = duplicate(schema, class->fields, class->field_count * sizeof(*fields));
	if (!copy || !fields)
		return -ENOMEM;
	copy->name = duplicate_text(schema, class->name);
	copy->fields = fields;
	for (struct schema_field *field = fields; field < fields + class->field_count; field++) {
		int err = field->table ? schema_add_table(schema, field->table, &field->table) : 0;

		if (err)
			return err;
		field->name = duplicate_text(schema, field->name);
	}
	if (schema->out_of_memory || pointers_reserve(&schema->by_id, class->id + 1) ||
	    pointers_reserve(&schema->classes, schema->classes.count + 1))
		return -ENOMEM;

	lay_out(copy, fields);
	schema->classes.items[schema->classes.count++] = copy;
	schema->by_id.items[copy->id] = copy;
	if (copy->id >= schema->by_id.count)
		schema->by_id.count = copy->id + 1;
	return 0;
}

u32 schema_next_id(const struct schema *schema)
{
	u32 id = schema->by_id.count > RUBATO_ID_FIRST_FREE ? schema->by_id.count :
							      RUBATO_ID_FIRST_FREE;

	return id == RUBATO_ID_WIDE ? id + 1 : id;
}

size_t schema_class_count(const struct schema *schema)
{
	return schema->classes.count;
}

const struct schema_class *schema_class_at(const struct schema *schema, size_t index)
{
	return schema->classes.items[index];
}

const struct schema_class *schema_class_by_id(const struct schema *schema, u32 id)
{
	return id < schema->by_id.count ? schema->by_id.items[id] : NULL;
}
