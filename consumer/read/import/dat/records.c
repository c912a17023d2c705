// SPDX-License-Identifier: MIT
/* What is done to a record before its converter takes it. */
#include <sys/param.h>

#include "consumer/format/kernel/steps.h"
#include "consumer/read/import/dat/printk.h"
#include "consumer/read/import/dat/types.h"

/* Reverses each of these integers, as far as they lie within the record. */
static void swap(const struct kernel_record *record, u32 offset, u32 size, u32 count)
{
	for (; size > 1 && count && offset + size <= record->size; count--, offset += size) {
		u8 *low = (u8 *)record->data + offset, *high = low + size - 1;

		for (; low < high; low++, high--) {
			u8 byte = *low;

			*low = *high;
			*high = byte;
		}
	}
}

static bool is_stack(const struct dat_type *type)
{
	return type->chore == CHORE_KERNEL_STACK || type->chore == CHORE_USER_STACK;
}

static void swap_field(const struct dat_field *field, const struct kernel_record *record)
{
	const struct step array = { STEP_ARRAY, field->relative, field->offset };
	const u8 *data;
	u32 size;

	if (!field->points) {
		swap(record, field->offset, field->size, field->count);
		return;
	}
	if (field->offset + sizeof(u32) > record->size)
		return;
	swap(record, field->offset, sizeof(u32), 1);
	data = step_bytes(&array, record, &size);
	swap(record, data - record->data, field->size, size / field->size);
}

/* A trace_printk()'s arguments stay as they are: only its format tells their sizes. */
static void make_little_endian(const struct dat_type *type, const struct kernel_record *record,
			       u32 word)
{
	u32 rest = record->size;

	if (is_stack(type))
		rest = type->values[0].offset;
	else if (type->chore == CHORE_PRINTK)
		rest = type->values[1].offset;
	for (u32 i = 0; i < type->field_count; i++)
		if (type->fields[i].offset < rest)
			swap_field(&type->fields[i], record);
	if (is_stack(type))
		swap(record, rest, word, UINT32_MAX);
}

static void use_addresses(struct dat_types *types, const struct dat_type *type,
			  const struct kernel_record *record)
{
	for (u32 i = 0; i < type->field_count; i++) {
		const struct dat_field *field = &type->fields[i];
		const struct step step = { STEP_UNSIGNED, .offset = field->offset, field->size };

		if (field->is_address && step.offset + step.size <= record->size)
			kallsyms_use(&types->kallsyms, step_integer(&step, record->data));
	}
}

/* All but the first are return addresses, which are named by the byte before. */
static void use_frames(struct dat_types *types, u16 start, const struct kernel_record *record)
{
	struct step frame = { STEP_UNSIGNED, .offset = start, .size = types->file->word };

	for (u32 i = 0; i < RUBATO_STACK_DEPTH && frame.offset + frame.size <= record->size; i++) {
		kallsyms_use(&types->kallsyms, step_integer(&frame, record->data) - !!i);
		frame.offset += frame.size;
	}
}

static void drop_newline(u16 start, const struct kernel_record *record)
{
	char *text = (char *)record->data + start;
	size_t length = strnlen(text, record->size - start);

	if (length && text[length - 1] == '\n')
		text[length - 1] = '\0';
}

static const char *find_string(const struct dat_types *types, u64 address)
{
	const struct schema_symbol *found = types->strings;

	for (size_t left = types->string_count; left > 1; left -= left / 2)
		if (found[left / 2].value <= address)
			found += left / 2;
	return types->string_count && found->value == address ? found->name : NULL;
}

static void convert_printk(struct dat_types *types, const struct dat_type *type,
			   struct converter *converter, const struct kernel_record *record)
{
	u8 made[RUBATO_BRIDGE_PAYLOAD_MAX + PRINTK_TEXT_SIZE + KERNEL_RECORD_SLACK];
	u32 start = type->values[0].offset, length;
	u64 address = step_integer(&type->values[0], record->data);
	const char *format = find_string(types, address);
	struct dat_cursor arguments = { .big_endian = types->file->big_endian,
					.end = record->size - type->values[1].offset,
					.memory = record->data + type->values[1].offset };
	char *text = mempcpy(made, record->data, start);

	if (format)
		length = printk_render(format, type->chore == CHORE_PRINTK ? &arguments : NULL,
				       &types->kallsyms, text);
	else
		length = sprintf(text, "(the file lacks the text at %#llx)", address);
	converter_take(converter, &(struct kernel_record){ record->time, made, start + length });
}

/* Returns whether the record is still to be converted. */
static bool do_chore(struct dat_types *types, const struct dat_type *type,
		     struct converter *converter, const struct kernel_record *record)
{
	switch (type->chore) {
	case CHORE_FREQUENCY:
		import_frequency(types->file->import, record->time,
				 step_integer(&type->values[1], record->data),
				 step_integer(&type->values[0], record->data));
		return true;
	case CHORE_MARKER:
		drop_newline(type->values[0].offset, record);
		return true;
	case CHORE_PRINTK:
	case CHORE_PUTS:
		convert_printk(types, type, converter, record);
		return false;
	case CHORE_KERNEL_STACK:
		use_frames(types, type->values[0].offset, record);
		return true;
	default:
		return true;
	}
}

int dat_convert(struct dat_types *types, struct converter *converter,
		const struct kernel_record *record)
{
	const struct kernel_common *common = (const void *)record->data;
	bool big_endian = types->file->big_endian;
	const struct dat_type *type;

	if (unlikely(big_endian)) {
		swap(record, offsetof(struct kernel_common, type), sizeof(common->type), 1);
		swap(record, offsetof(struct kernel_common, pid), sizeof(common->pid), 1);
	}
	type = types->by_id[common->type];
	if (unlikely(type && !type->is_tried) && dat_types_learn(types, common->type))
		return -ENOMEM;
	if (likely(type && record->size >= type->reach)) {
		if (unlikely(big_endian))
			make_little_endian(type, record, types->file->word);
		if (type->has_addresses)
			use_addresses(types, type, record);
		if (unlikely(type->chore) && !do_chore(types, type, converter, record))
			return 0;
	}
	converter_take(converter, record);
	return 0;
}
