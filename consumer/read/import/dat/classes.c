// SPDX-License-Identifier: MIT
/* An event gets the class that Rubato would record it in, or else one with all of its own fields. */
#include <sys/param.h>

#include "consumer/base/text/words.h"
#include "consumer/read/import/dat/types.h"

int dat_add_class(struct dat_types *types, const struct schema_class *class, struct recipe **recipe)
{
	int id = import_add_class(types->file->import, class);

	if (id < 0)
		return id;
	*recipe = recipe_new(&types->book, id);
	return *recipe ? 0 : -ENOMEM;
}

static struct dat_field describe_field(const struct schema_field *field,
				       const struct rubato_copy *copy)
{
	struct dat_field own = { copy->offset, .size = field->size ?: 1,
				 .relative = copy->relative };

	own.points = copy->kind == RUBATO_COPY_STRING || copy->kind == RUBATO_COPY_ARRAY;
	own.count = copy->kind == RUBATO_COPY_BYTES ? copy->size / own.size : 0;
	own.is_address = field->type == SCHEMA_INTEGER && field->display == SCHEMA_SYMBOL;
	return own;
}

static int describe_fields(struct dat_type *type, const struct bridge_layout *layout)
{
	type->fields = calloc(layout->count + 1, sizeof(*type->fields));
	if (!type->fields)
		return -ENOMEM;
	for (u32 i = 0; i < layout->count; i++) {
		type->fields[i] = describe_field(&layout->fields[i], &layout->copies[i]);
		type->has_addresses |= type->fields[i].is_address;
	}
	type->field_count = layout->count;
	return 0;
}

/* Older kernels print ftrace's own addresses as numbers. */
static void name_addresses(struct bridge_layout *layout)
{
	for (struct schema_field *field = layout->fields; field < layout->fields + layout->count;
	     field++)
		if (field->type == SCHEMA_INTEGER && !field->table &&
		    name_is_among(field->name, " ip parent_ip func "))
			field->display = SCHEMA_SYMBOL;
}

static const struct chore {
	const char *event;
	enum dat_chore chore;
	const char *values[2];
	bool is_number[2];
} chores[] = {
	{ "power:cpu_frequency", CHORE_FREQUENCY, { "state", "cpu_id" }, { true, true } },
	{ "ftrace:print", CHORE_MARKER, { "buf" } },
	{ "ftrace:bprint", CHORE_PRINTK, { "fmt", "buf" }, { true } },
	{ "ftrace:bputs", CHORE_PUTS, { "str" }, { true } },
	{ "ftrace:kernel_stack", CHORE_KERNEL_STACK, { "caller" } },
	{ "ftrace:user_stack", CHORE_USER_STACK, { "caller" } },
};

static int take_chore(struct dat_type *type, const struct chore *chore, struct tep_event *format)
{
	for (size_t i = 0; i < ARRAY_SIZE(chore->values) && chore->values[i]; i++) {
		const struct tep_format_field *field = tep_find_field(format, chore->values[i]);
		u32 size = field && chore->is_number[i] ? field->size : 0;

		if (!field || (u32)field->offset > RUBATO_BRIDGE_PAYLOAD_MAX ||
		    (chore->is_number[i] && (!size || size > sizeof(u64))))
			return -EBADMSG;
		type->values[i] = (struct step){ STEP_UNSIGNED, .offset = field->offset, size };
		type->reach = MAX(type->reach, field->offset + size);
	}
	type->chore = chore->chore;
	return 0;
}

/* Its recipe is for a record that is made for it: the same up to the format, and then the text. */
static int prepare_printk(struct dat_types *types, const struct dat_type *type, const char *name,
			  const struct bridge_layout *layout, struct recipe **recipe)
{
	const struct schema_field fields[] = { layout->fields[0], { "buf", SCHEMA_STRING } };
	const struct schema_class class = { .name = name, .fields = fields, .field_count = 2 };
	int ret = layout->count ? dat_add_class(types, &class, recipe) : -EBADMSG;

	if (!ret)
		ret = recipe_add_copies(*recipe, layout->copies, 1);
	if (ret)
		return ret;
	return recipe_add_step(*recipe,
			       (struct step){ STEP_CHARS, .offset = type->values->offset });
}

static int prepare_class(struct dat_types *types, const struct dat_type *type, const char *name,
			 const struct bridge_layout *layout, struct recipe **recipe)
{
	bool is_stack = type->chore == CHORE_KERNEL_STACK || type->chore == CHORE_USER_STACK;
	const struct schema_class *known = recipe_find_class(name, layout->event);
	const struct schema_class own = { .name = name,
					  .fields = layout->fields,
					  .field_count = is_stack ? 0 : layout->count };
	int ret;

	if (type->chore == CHORE_PRINTK || type->chore == CHORE_PUTS)
		return prepare_printk(types, type, name, layout, recipe);
	ret = dat_add_class(types, known ?: &own, recipe);
	if (ret)
		return ret;
	if (known)
		return recipe_match(*recipe, known, layout->event);
	recipe_learn(*recipe, name, layout->event);
	return recipe_add_copies(*recipe, layout->copies, own.field_count);
}

int dat_type_prepare(struct dat_types *types, struct dat_type *type, struct bridge_layout *layout,
		     const struct recipe **recipe)
{
	char name[2 * DAT_NAME_SIZE];
	struct recipe *made = NULL;
	int ret;

	snprintf(name, sizeof(name), "%s:%s", type->group, layout->event->name);
	if (!strcmp(type->group, "ftrace"))
		name_addresses(layout);
	ret = describe_fields(type, layout);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(chores); i++)
		if (!strcmp(name, chores[i].event))
			ret = take_chore(type, &chores[i], layout->event);
	if (!ret)
		ret = dat_syscall_prepare(types, name, layout->event, recipe);
	if (ret || *recipe)
		return ret;
	ret = prepare_class(types, type, name, layout, &made);
	*recipe = made;
	return ret;
}
