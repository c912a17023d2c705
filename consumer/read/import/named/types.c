// SPDX-License-Identifier: MIT
#include "consumer/read/import/named/types.h"

#include "consumer/format/kernel/probe_classes.h"
#include "consumer/format/kernel/syscalls/syscall_layout.h"
#include "consumer/format/schema/layout.h"
#include "consumer/format/schema/pattern.h"
#include "consumer/format/schema/syscall_fields.h"

#define ENTRY_PREFIX "syscalls:sys_enter_"
/* Rubato's own, and those that some kernels lack. */
#define OPTIONAL " args bytes error exit_code old_pid waker_context "

static const struct schema_symbol lock_symbols[] = {
	LAYOUT_BIT("SPIN", 0x01), LAYOUT_BIT("READ", 0x02),   LAYOUT_BIT("WRITE", 0x04),
	LAYOUT_BIT("RT", 0x08),	  LAYOUT_BIT("PERCPU", 0x10), LAYOUT_BIT("MUTEX", 0x20),
};
static const struct schema_table lock_kinds = LAYOUT_TABLE("lock_kind", lock_symbols);

static const struct schema_class *find_probe(const char *event)
{
	for (size_t i = 0; i < probe_count; i++)
		if (!strcmp(probe_classes[i].name, event))
			return &probe_classes[i];
	return NULL;
}

static bool refine_by_probe(const char *event, struct schema_field *field)
{
	const struct schema_class *probe = find_probe(event);
	int index = probe ? schema_field_index(probe, field->name) : -ENOENT;
	const struct schema_field *known = index < 0 ? NULL : &probe->fields[index];

	if (!known)
		return false;
	if (known->type == SCHEMA_INTEGER && field->type == SCHEMA_INTEGER)
		*field = *known;
	/* The roster learns the name, and the model finds the task by this type. */
	if (known->task && field->type == SCHEMA_STRING)
		*field = *known;
	return true;
}

/* Constants get no names: they differ between architectures, and these files name none. */
static void refine_argument(const char *call, u32 place, struct schema_field *field)
{
	const struct schema_field plain = { .name = field->name };
	struct syscall_layout layout;

	syscall_layout_init(&layout, pattern_unistd_name(call), NULL, sizeof(u64));
	if (place < layout.count && layout.fields[place].is_path) {
		*field = layout.fields[place];
		field->name = plain.name;
	} else if (field->type == SCHEMA_INTEGER && syscall_field_is_descriptor(&plain) &&
		   !name_is_among(call, " pipe pipe2 ")) {
		*field = (struct schema_field){ plain.name, .size = sizeof(s32),
						.is_signed = true };
	}
}

void type_refine(const char *event, u32 place, struct schema_field *field)
{
	if (field->type != SCHEMA_INTEGER && field->type != SCHEMA_STRING)
		return;
	if (refine_by_probe(event, field))
		return;
	if (!strncmp(event, ENTRY_PREFIX, strlen(ENTRY_PREFIX))) {
		refine_argument(event + strlen(ENTRY_PREFIX), place, field);
		return;
	}
	if (field->type != SCHEMA_INTEGER)
		return;
	if (strstr(event, "syscalls:sys_exit") && !strcmp(field->name, "ret")) {
		field->size = sizeof(s64);
		field->is_signed = true;
		field->display = SCHEMA_ERRNO;
	} else if (!strcmp(event, "lock:contention_begin") && !strcmp(field->name, "flags")) {
		field->display = SCHEMA_FLAGS;
		field->table = &lock_kinds;
	} else if (!strncmp(event, "block:", strlen("block:")) &&
		   name_is_among(field->name, " dev old_dev ")) {
		field->display = SCHEMA_DEVICE;
	}
}

bool types_suffice(const struct schema_class *class)
{
	const struct schema_class *probe = find_probe(class->name);

	for (u32 i = 0; probe && i < probe->field_count; i++) {
		const struct schema_field *wanted = &probe->fields[i];
		int index = schema_field_index(class, wanted->name);

		if (wanted->type != SCHEMA_INTEGER || name_is_among(wanted->name, OPTIONAL))
			continue;
		if (index < 0 || class->fields[index].type != SCHEMA_INTEGER)
			return false;
	}
	return true;
}
