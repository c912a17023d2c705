// SPDX-License-Identifier: MIT
#include "consumer/format/kernel/bridge_layout.h"

#include <ctype.h>

#include "consumer/format/kernel/hints.h"

#define FNV_BASIS 0xcbf29ce484222325ULL
#define FNV_PRIME 0x100000001b3ULL

static bool has_word(const char *type, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = type; (at = strstr(at, word)); at++)
		if ((at == type || at[-1] == ' ') && strchr(" [", at[length]))
			return true;
	return false;
}

static bool is_integer_size(int size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Anything unknown, such as a struct, is taken as its bytes. */
static u8 element_size(const struct tep_format_field *field, size_t word)
{
	static const struct {
		const char *name;
		u8 size; /* 0 for a word */
	} types[] = {
		{ "long long", 8 }, { "long", 0 }, { "cpumask_t", 0 }, { "size_t", 0 },
		{ "short", 2 },	    { "int", 4 },  { "u16", 2 },       { "s16", 2 },
		{ "__u16", 2 },	    { "u32", 4 },  { "s32", 4 },       { "__u32", 4 },
		{ "u64", 8 },	    { "s64", 8 },  { "__u64", 8 },     { "uint32_t", 4 },
		{ "uint64_t", 8 },
	};

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC) && field->arraylen &&
	    field->size % field->arraylen == 0 && is_integer_size(field->size / field->arraylen))
		return field->size / field->arraylen;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (has_word(field->type, types[i].name))
			return types[i].size ?: word;
	return strchr(field->type, '*') ? word : 1;
}

static bool is_text(const struct tep_format_field *field, const struct hint *hint, u8 element)
{
	if (element != 1)
		return false;
	return hint->as_text || (has_word(field->type, "char") &&
				 !has_word(field->type, "unsigned") && !hint->as_bytes);
}

/* Returns false for a field that holds nothing. */
static bool shape(const struct tep_format_field *from, const struct hint *hint, size_t word,
		  struct schema_field *field, struct rubato_copy *copy)
{
	bool dynamic = from->flags & TEP_FIELD_IS_DYNAMIC;
	u8 element = element_size(from, word);

	*copy = (struct rubato_copy){ RUBATO_COPY_BYTES, !!(from->flags & TEP_FIELD_IS_RELATIVE),
				      from->offset, from->size };
	field->is_signed = from->flags & TEP_FIELD_IS_SIGNED;
	if (!dynamic && !(from->flags & TEP_FIELD_IS_ARRAY) && is_integer_size(from->size)) {
		field->size = from->size;
		return true;
	}
	if (is_text(from, hint, element)) {
		*field = (struct schema_field){ .type = SCHEMA_STRING };
		copy->kind = dynamic ? RUBATO_COPY_STRING : RUBATO_COPY_CHARS;
		return true;
	}
	field->size = dynamic || from->size % element == 0 ? element : 1;
	field->is_signed &= !has_word(from->type, "char");
	if (dynamic) {
		field->type = SCHEMA_SEQUENCE;
		copy->kind = RUBATO_COPY_ARRAY;
		copy->size = element;
		return true;
	}
	field->type = SCHEMA_ARRAY;
	field->length = from->size / field->size;
	return field->length;
}

/* As the reader will load it. */
static u64 extend(const struct schema_field *field, u64 value)
{
	int spare = 64 - 8 * field->size;

	return field->is_signed ? (u64)((s64)(value << spare) >> spare) : value << spare >> spare;
}

/* Returns false if the value is not a number, or cannot occur in the field. */
static bool convert_symbol(const struct tep_print_flag_sym *from, const struct hint *hint,
			   const struct schema_field *field, struct schema_symbol *symbol)
{
	char *end;
	u64 value = strtoull(from->value ?: "", &end, 0);

	if (!from->value || end == from->value || !from->str)
		return false;
	/* A list may end in { -1, NULL }, which arrives as the name "0". */
	if (value == ~0ULL && !strcmp(from->str, "0"))
		return false;
	*symbol = (struct schema_symbol){ from->str, extend(field, value) };
	if (hint->mask)
		*symbol = (struct schema_symbol){ from->str, value, hint->mask };
	else if (hint->display == SCHEMA_FLAGS)
		symbol->mask = symbol->value ?: ~0ULL;
	return symbol->value || !value;
}

static u64 hash_bytes(u64 hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)bytes)[i]) * FNV_PRIME;
	return hash;
}

/* Takes over `symbols`. A table is named by its contents, so that events share equal ones. */
static void set_table(struct bridge_layout *layout, enum schema_display display,
		      struct schema_symbol *symbols, u32 count)
{
	__auto_type storage = &layout->storage[layout->count];
	u64 hash = FNV_BASIS;
	u32 kept = 0;

	for (u32 i = 0; i < count && kept < SCHEMA_SYMBOLS_MAX; i++) {
		if (!schema_name_is_plain(symbols[i].name))
			continue;
		symbols[kept++] = symbols[i];
		hash = hash_bytes(hash, symbols[i].name, strlen(symbols[i].name) + 1);
		hash = hash_bytes(hash, &symbols[i].value, sizeof(u64));
		hash = hash_bytes(hash, &symbols[i].mask, sizeof(u64));
	}
	snprintf(storage->table_name, sizeof(storage->table_name), "%016llx", hash);
	storage->table = (struct schema_table){ storage->table_name, symbols, kept };
	if (kept) {
		layout->fields[layout->count].display = display;
		layout->fields[layout->count].table = &storage->table;
	}
}

static int name_values(struct bridge_layout *layout, const struct hint *hint)
{
	struct schema_field *field = &layout->fields[layout->count];
	struct schema_symbol *symbols;
	u32 count = 0;

	for (const struct tep_print_flag_sym *from = hint->symbols; from; from = from->next)
		count++;
	symbols = calloc(count + 1, sizeof(*symbols));
	if (!symbols)
		return -ENOMEM;
	count = 0;
	for (const struct tep_print_flag_sym *from = hint->symbols; from; from = from->next)
		count += convert_symbol(from, hint, field, &symbols[count]);
	field->display = hint->display == SCHEMA_FLAGS ? SCHEMA_HEX : SCHEMA_DECIMAL;
	set_table(layout, hint->mask ? SCHEMA_FLAGS : hint->display, symbols, count);
	return 0;
}

static int name_strings(struct bridge_layout *layout, const struct kernel_words *words)
{
	u32 count;
	const struct schema_symbol *strings = words->strings(words->context, &count);
	struct schema_symbol *symbols = calloc(count + 1, sizeof(*symbols));

	if (!symbols)
		return -ENOMEM;
	for (u32 i = 0; i < count; i++)
		symbols[i] = strings[i];
	set_table(layout, SCHEMA_ENUM, symbols, count);
	return 0;
}

static int choose_display(struct bridge_layout *layout, const struct tep_format_field *from,
			  const struct hint *hint, const struct kernel_words *words)
{
	struct schema_field *field = &layout->fields[layout->count];
	bool is_pointer = strchr(from->type, '*');

	if (field->type == SCHEMA_STRING)
		return 0;
	if (field->type != SCHEMA_INTEGER) {
		if (field->size == 1 ? hint->as_bytes && !hint->display : !field->is_signed)
			field->display = SCHEMA_HEX;
		return 0;
	}
	if (hint->symbols)
		return name_values(layout, hint);
	if (hint->display)
		field->display = hint->display;
	else if (is_pointer)
		field->display = SCHEMA_HEX;
	else if (has_word(from->type, "dev_t"))
		field->display = SCHEMA_DEVICE;
	else if (field->is_signed && (!strcmp(from->name, "error") || !strcmp(from->name, "err")))
		field->display = SCHEMA_ERRNO;
	return is_pointer && hint->as_text ? name_strings(layout, words) : 0;
}

/* Some events have members of structs as fields, and a few have one name twice. */
static void choose_name(struct bridge_layout *layout, const char *wanted)
{
	const struct schema_class earlier = { .fields = layout->fields,
					      .field_count = layout->count };
	char *name = layout->storage[layout->count].name;

	snprintf(name, BRIDGE_NAME_SIZE, "%.64s", wanted);
	for (char *at = name; *at; at++)
		if (!isalnum((u8)*at))
			*at = '_';
	if (schema_field_index(&earlier, name) >= 0)
		sprintf(name + strlen(name), "_%u", layout->count);
	layout->fields[layout->count].name = name;
}

static int add_fields(struct bridge_layout *layout, const struct tep_event *event, size_t word,
		      const struct kernel_words *words)
{
	for (const struct tep_format_field *from = event->format.fields; from; from = from->next) {
		struct hint hint = hint_for(from);
		int ret;

		if (layout->count == RUBATO_COPIES_MAX ||
		    from->offset > RUBATO_BRIDGE_PAYLOAD_MAX ||
		    from->size > RUBATO_BRIDGE_PAYLOAD_MAX)
			return -E2BIG;
		layout->fields[layout->count] = (struct schema_field){ 0 };
		layout->storage[layout->count].table.symbols = NULL;
		layout->stored = layout->count + 1;
		if (!shape(from, &hint, word, &layout->fields[layout->count],
			   &layout->copies[layout->count]))
			continue;
		choose_name(layout, from->name);
		ret = choose_display(layout, from, &hint, words);
		if (ret)
			return ret;
		layout->count++;
	}
	return 0;
}

/* The parser tells no difference between giving up on a field and on the print format. */
static bool has_all_fields(const struct tep_event *event, const char *format)
{
	int count = 0;

	while ((format = strstr(format + 1, "\n\tfield:")))
		count++;
	return count == event->format.nr_common + event->format.nr_fields;
}

int bridge_layout_new(const char *format, size_t word, const struct kernel_words *words,
		      struct bridge_layout **out)
{
	CLEANUP(bridge_layout_free) struct bridge_layout *layout = malloc(sizeof(*layout));
	CLEANUP(free) char *text = format_expand(words, format);
	struct tep_event *event = NULL;
	int ret;

	if (!layout)
		return -ENOMEM;
	layout->count = layout->stored = 0;
	layout->tep = tep_alloc();
	if (!layout->tep || !text)
		return -ENOMEM;
	tep_set_long_size(layout->tep, word);
	if (tep_parse_format(layout->tep, &event, text, strlen(text), "bridged") || !event ||
	    !has_all_fields(event, format))
		return -EBADMSG;
	layout->event = event;
	layout->tracefs_id = event->id;
	ret = add_fields(layout, event, word, words);
	if (!ret)
		*out = TAKE(layout);
	return ret;
}

void bridge_layout_free(struct bridge_layout *layout)
{
	if (!layout)
		return;
	for (u32 i = 0; i < layout->stored; i++)
		free((void *)layout->storage[i].table.symbols);
	if (layout->tep)
		tep_free(layout->tep);
	free(layout);
}

static bool is_same(const struct schema_field *a, const struct schema_field *b)
{
	return !strcmp(a->name, b->name) && a->type == b->type && a->size == b->size &&
	       a->length == b->length && a->is_signed == b->is_signed && a->display == b->display &&
	       (!a->table || !strcmp(a->table->name, b->table->name));
}

bool bridge_layout_is(const struct bridge_layout *layout, const struct schema_class *class)
{
	if (layout->count != class->field_count)
		return false;
	for (u32 i = 0; i < layout->count; i++)
		if (!is_same(&layout->fields[i], &class->fields[i]))
			return false;
	return true;
}
