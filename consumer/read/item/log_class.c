// SPDX-License-Identifier: MIT
#include "consumer/read/item/log_class.h"

#include "consumer/format/schema/layout.h"

static const struct schema_symbol level_symbols[] = {
	{ "emerg", 0 },	  { "alert", 1 },  { "crit", 2 }, { "err", 3 },
	{ "warning", 4 }, { "notice", 5 }, { "info", 6 }, { "debug", 7 },
};
static const struct schema_table levels = LAYOUT_TABLE("log_level", level_symbols);

static const struct schema_field common_fields[] = {
	{ "level", SCHEMA_INTEGER, SCHEMA_ENUM, &levels, .size = 1 },
	{ "file", SCHEMA_STRING },
	{ "line", SCHEMA_INTEGER, .size = 4 },
	{ "message", SCHEMA_STRING },
};

#define COMMON ARRAY_SIZE(common_fields)

/* Integers are d or u, in capitals if they have 64 bits. */
static char argument_letter(const struct log_template *template, int argument)
{
	u8 type = template->signature.types[argument];
	bool wide = type == RUBATO_FORMAT_LONG_LONG ||
		    (type != RUBATO_FORMAT_INT && template->long_size == sizeof(u64));

	if (type == RUBATO_FORMAT_STRING)
		return 's';
	if (type >= RUBATO_FORMAT_DOUBLE)
		return 'f';
	return (template->signed_arguments >> argument & 1 ? "dD" : "uU")[wide];
}

static struct schema_field argument_field(char letter, const char *name)
{
	if (letter == 's')
		return (struct schema_field){ name, SCHEMA_STRING };
	return (struct schema_field){ name, SCHEMA_INTEGER,
				      letter == 'f' ? SCHEMA_REAL : SCHEMA_DECIMAL,
				      .size = letter == 'd' || letter == 'u' ? 4 : 8,
				      .is_signed = letter == 'd' || letter == 'D' };
}

/* Returns its place in the list, or the list's length. */
static u32 search(const struct log_classes *classes, const struct log_template *template, char *key)
{
	u32 at = 0;

	for (int i = 0; i < template->signature.count; i++)
		key[i] = argument_letter(template, i);
	while (at < classes->count && strcmp(classes->keys[at], key))
		at++;
	return at;
}

int log_classes_add(struct log_classes *classes, const struct log_template *template)
{
	char key[sizeof(*classes->keys)] = "";
	void *keys;

	if (!template->signature.count || classes->count == LOG_CLASSES_MAX ||
	    search(classes, template, key) < classes->count)
		return 0;
	keys = reallocarray(classes->keys, classes->count + 1, sizeof(key));
	if (!keys)
		return -ENOMEM;
	classes->keys = keys;
	memcpy(classes->keys[classes->count++], key, sizeof(key));
	return 0;
}

u32 log_classes_find(const struct log_classes *classes, const struct log_template *template)
{
	char key[sizeof(*classes->keys)] = "";
	u32 at = search(classes, template, key);

	return RUBATO_ID_FIRST_FREE + (at < classes->count ? at + 1 : 0);
}

int log_classes_declare(const struct log_classes *classes, struct schema *schema)
{
	struct schema_field fields[COMMON + RUBATO_FORMAT_ARGUMENTS];
	char names[RUBATO_FORMAT_ARGUMENTS][sizeof("arg32")];
	int ret = 0;

	memcpy(fields, common_fields, sizeof(common_fields));
	for (u8 i = 0; i < RUBATO_FORMAT_ARGUMENTS; i++)
		snprintf(names[i], sizeof(names[i]), "arg%u", i + 1);
	for (u32 at = 0; at <= classes->count && !ret; at++) {
		const char *key = at ? classes->keys[at - 1] : "";
		struct schema_class class = {
			.id = RUBATO_ID_FIRST_FREE + at,
			.channel = RUBATO_CHANNEL_EVENTS,
			.name = MESSAGE_LOG_NAME,
			.fields = fields,
			.field_count = COMMON + strlen(key),
		};

		for (size_t i = 0; key[i]; i++)
			fields[COMMON + i] = argument_field(key[i], names[i]);
		ret = schema_add_class(schema, &class);
	}
	return ret;
}

static int put_argument(struct log_text *payload, const struct schema_field *field, u8 type,
			const union log_value *value)
{
	if (type == RUBATO_FORMAT_LONG_DOUBLE)
		return log_text_append(payload, &(double){ value->long_real }, sizeof(double));
	if (type != RUBATO_FORMAT_STRING)
		return log_text_append(payload, value, field->size);
	if (!value->string.bytes)
		return log_text_append(payload, "(null)", sizeof("(null)"));
	return log_text_append(payload, value->string.bytes, value->string.length) ?:
		       log_text_append(payload, "", 1);
}

int log_event_fill(struct rubato_item *event, const struct log_message *message,
		   struct message_space *space)
{
	const struct schema_class *class = event->type->class;
	const struct log_site *site = message->site;
	struct log_text *payload = &space->payload;

	space->text.length = payload->length = 0;
	if (log_template_render(site->template, &message->values, &space->text) ||
	    log_text_append(payload, &site->level, sizeof(site->level)) ||
	    log_text_append(payload, site->file, strlen(site->file) + 1) ||
	    log_text_append(payload, &site->line, sizeof(site->line)) ||
	    message_put_text(space, event))
		return -ENOMEM;
	for (u32 i = 0; COMMON + i < class->field_count; i++)
		if (put_argument(payload, &class->fields[COMMON + i],
				 site->template->signature.types[i], &message->values.arguments[i]))
			return -ENOMEM;
	event->payload = (const u8 *)payload->bytes;
	event->size = payload->length;
	return 0;
}
