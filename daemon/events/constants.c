// SPDX-License-Identifier: MIT
#include "daemon/events/constants.h"

#include <fcntl.h>
#include <linux/btf.h>

#include "consumer/base/array.h"
#include "daemon/events/tracefs.h"

/* By number, since older headers lack the later kinds. */
#define KIND_DECL_TAG 17
#define KIND_TYPE_TAG 18
#define KIND_ENUM64 19

/* The 32-bit words that follow a type's head. */
static size_t words_after(const struct btf_type *type)
{
	size_t members = BTF_INFO_VLEN(type->info);

	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case KIND_DECL_TAG:
		return 1;
	case BTF_KIND_ARRAY:
		return 3;
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return 2 * members;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case KIND_ENUM64:
		return 3 * members;
	default:
		return 0;
	}
}

static void add_enum(struct constants *constants, const struct btf_type *type)
{
	bool wide = BTF_INFO_KIND(type->info) == KIND_ENUM64;
	const u32 *member = (const u32 *)(type + 1), *end = member + words_after(type);

	for (; member < end && member[0] < constants->names_size; member += 2 + wide) {
		u64 narrow = BTF_INFO_KFLAG(type->info) ? (u64)(s32)member[1] : member[1];

		if (array_grow(&constants->enums, constants->enum_count, sizeof(*constants->enums)))
			return;
		constants->enums[constants->enum_count++] =
			(struct schema_symbol){ constants->names + member[0],
						wide ? member[1] | (u64)member[2] << 32 : narrow };
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct schema_symbol *)a)->name,
		      ((const struct schema_symbol *)b)->name);
}

static void read_btf(struct constants *constants)
{
	const struct btf_header *header;
	const char *at, *end, *body;
	size_t size;

	constants->has_btf = true;
	if (tracefs_read(AT_FDCWD, constants->btf_path, &constants->btf, &size))
		return;
	header = (const void *)constants->btf;
	if (size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (u64)header->hdr_len + header->type_off + header->type_len > size ||
	    (u64)header->hdr_len + header->str_off + header->str_len > size)
		return;
	body = constants->btf + header->hdr_len;
	end = body + header->type_off + header->type_len;
	constants->names = body + header->str_off;
	constants->names_size = header->str_len;
	for (at = body + header->type_off; end - at >= (ptrdiff_t)sizeof(struct btf_type);) {
		const struct btf_type *type = (const void *)at;
		u32 kind = BTF_INFO_KIND(type->info);

		at += sizeof(*type) + words_after(type) * sizeof(u32);
		if (at > end || kind > KIND_ENUM64 ||
		    array_grow(&constants->types, constants->type_count, sizeof(void *)))
			break;
		constants->types[constants->type_count++] = type;
		if (kind == BTF_KIND_ENUM || kind == KIND_ENUM64)
			add_enum(constants, type);
	}
	if (constants->enum_count)
		qsort(constants->enums, constants->enum_count, sizeof(*constants->enums),
		      compare_names);
}

static const struct schema_symbol *find_enum(void *context, const char *word, int length)
{
	struct constants *constants = context;
	char name[SCHEMA_NAME_MAX + 1];

	if (!constants->has_btf)
		read_btf(constants);
	if (!constants->enum_count)
		return NULL;
	snprintf(name, sizeof(name), "%.*s", length, word);
	return bsearch(&(struct schema_symbol){ name }, constants->enums, constants->enum_count,
		       sizeof(*constants->enums), compare_names);
}

/* Follows a function to its result, through typedefs and qualifiers. */
static int integer_size(const struct constants *constants, u32 id, bool *is_signed)
{
	for (int depth = 0; depth < 32 && id && id <= constants->type_count; depth++) {
		const struct btf_type *type = constants->types[id - 1];

		switch (BTF_INFO_KIND(type->info)) {
		case BTF_KIND_INT:
			*is_signed = BTF_INT_ENCODING(*(const u32 *)(type + 1)) & BTF_INT_SIGNED;
			return type->size;
		case BTF_KIND_ENUM:
			*is_signed = BTF_INFO_KFLAG(type->info);
			return type->size;
		case BTF_KIND_FUNC_PROTO:
		case BTF_KIND_TYPEDEF:
		case BTF_KIND_CONST:
		case BTF_KIND_VOLATILE:
		case KIND_TYPE_TAG:
			id = type->type;
			break;
		default:
			return 0;
		}
	}
	return 0;
}

int constants_result_size(struct constants *constants, const char *function, bool *is_signed)
{
	bool first_is_signed = true;
	int first = -1;

	if (!constants->has_btf)
		read_btf(constants);
	for (size_t i = 0; i < constants->type_count; i++) {
		const struct btf_type *type = constants->types[i];
		bool has_sign = true;
		int size;

		if (BTF_INFO_KIND(type->info) != BTF_KIND_FUNC ||
		    type->name_off >= constants->names_size ||
		    strcmp(constants->names + type->name_off, function))
			continue;
		size = integer_size(constants, type->type, &has_sign);
		/* Nothing says which of two functions of one name is which. */
		if (first >= 0 && (size != first || has_sign != first_is_signed))
			return 0;
		first = size;
		first_is_signed = has_sign;
	}
	if (first <= 0)
		return 0;
	*is_signed = first_is_signed;
	return first;
}

static const struct schema_symbol *find_strings(void *context, u32 *count)
{
	struct constants *constants = context;

	if (!constants->has_strings &&
	    !tracefs_read(constants->events, "../printk_formats", &constants->formats, NULL))
		constants->string_count = format_list_strings(constants->formats,
							      &constants->strings);
	constants->has_strings = true;
	*count = constants->string_count;
	return constants->strings;
}

struct kernel_words constants_words(struct constants *constants)
{
	return (struct kernel_words){ find_enum, find_strings, constants };
}

void constants_clear(struct constants *constants)
{
	free(constants->btf);
	free(constants->types);
	free(constants->enums);
	free(constants->formats);
	free(constants->strings);
}
