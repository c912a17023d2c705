// SPDX-License-Identifier: MIT
/* Syscalls get the classes that Rubato records them in. ftrace stores every argument as a long. */
#include "consumer/format/kernel/syscalls/syscall_layout.h"
#include "consumer/format/kernel/syscalls/syscall_meanings.h"
#include "consumer/format/schema/pattern.h"
#include "consumer/read/import/dat/types.h"

#define ENTER "syscalls:sys_enter_"
#define EXIT "syscalls:sys_exit_"

static int add_matched(struct dat_types *types, const struct schema_class *class,
		       const struct tep_event *format, const struct recipe **recipe)
{
	struct recipe *made;
	int ret;

	if (!recipe_can_match(class, format))
		return 0;
	ret = dat_add_class(types, class, &made);
	if (ret)
		return ret;
	*recipe = made;
	return recipe_match(made, class, format);
}

/* The tables have this machine's constants, and another's may differ. AT_FDCWD never does. */
static void forget_names(struct syscall_layout *layout)
{
	for (struct schema_field *field = layout->fields; field < layout->fields + layout->count;
	     field++) {
		if (!field->table || field->table == syscall_table("folder_fd"))
			continue;
		field->display = field->display == SCHEMA_ENUM ? SCHEMA_DECIMAL : SCHEMA_HEX;
		field->table = NULL;
	}
}

static int prepare_entry(struct dat_types *types, const char *name, const struct tep_event *format,
			 const struct recipe **recipe)
{
	const char *call = pattern_unistd_name(name + strlen(ENTER));
	struct schema_class class = { .name = name };
	struct tep_event arguments = *format;
	struct syscall_layout layout;
	int ret = 0;

	/* The call's number comes first. Before Linux 4.6 it had a name that arguments have too. */
	if (arguments.format.fields)
		arguments.format.fields = arguments.format.fields->next;
	syscall_layout_init(&layout, call, &arguments, types->file->word);
	if (types->is_native)
		ret = syscall_add_dependent_tables(types->file->import->schema, call);
	else
		forget_names(&layout);
	class.fields = layout.fields;
	class.field_count = layout.count;
	return ret ? ret : add_matched(types, &class, &arguments, recipe);
}

/* The result has 32 bits unless it needs more. */
static int prepare_exit(struct dat_types *types, const char *name, struct tep_event *format,
			bool is_numbered, const struct recipe **recipe)
{
	struct schema_field fields[] = { syscall_number_field, syscall_result_field };
	const struct schema_class class = { .name = name,
					    .fields = fields + !is_numbered,
					    .field_count = 1 + is_numbered };
	const struct tep_format_field *result = tep_find_field(format, "ret");
	struct recipe *choice;
	int ret;

	if (!recipe_can_match(&class, format))
		return 0;
	choice = recipe_new(&types->book, 0);
	if (!choice)
		return -ENOMEM;
	*recipe = choice;
	recipe_choose_by(choice, result->offset, result->size);
	ret = add_matched(types, &class, format, &choice->otherwise);
	if (ret || result->size <= sizeof(s32))
		return ret;
	fields[1].size = sizeof(s64);
	return add_matched(types, &class, format, &choice->wide);
}

static int prepare_raw_entry(struct dat_types *types, const char *name, struct tep_event *format,
			     const struct recipe **recipe)
{
	const struct schema_field fields[] = { syscall_number_field, syscall_registers_field };
	struct schema_class class = { .name = name, .fields = fields, .field_count = 1 };
	const struct tep_format_field *registers = tep_find_field(format, "args");
	struct step step = { STEP_UNSIGNED, .size = types->file->word, .stored = sizeof(u64) };
	struct recipe *made;
	int ret;

	if (!recipe_can_match(&class, format) || !registers ||
	    registers->size != RUBATO_SYSCALL_ARGUMENTS * step.size)
		return 0;
	class.field_count = ARRAY_SIZE(fields);
	ret = dat_add_class(types, &class, &made);
	if (ret)
		return ret;
	*recipe = made;
	class.field_count = 1;
	ret = recipe_match(made, &class, format);
	for (u32 i = 0; !ret && i < RUBATO_SYSCALL_ARGUMENTS; i++) {
		step.offset = registers->offset + i * step.size;
		ret = recipe_add_step(made, step);
	}
	return ret;
}

int dat_syscall_prepare(struct dat_types *types, const char *name, struct tep_event *format,
			const struct recipe **recipe)
{
	*recipe = NULL;
	if (!strncmp(name, ENTER, strlen(ENTER)))
		return prepare_entry(types, name, format, recipe);
	if (!strncmp(name, EXIT, strlen(EXIT)))
		return prepare_exit(types, name, format, false, recipe);
	if (!strcmp(name, "raw_syscalls:sys_enter"))
		return prepare_raw_entry(types, name, format, recipe);
	if (!strcmp(name, "raw_syscalls:sys_exit"))
		return prepare_exit(types, name, format, true, recipe);
	return 0;
}
