/* SPDX-License-Identifier: MIT */
/*
 * The kinds of record in a .dat file. A file may describe thousands, so each is learnt only when its
 * first record comes, and the schema has only the classes that occur.
 */
#ifndef RUBATO_DAT_TYPES_H
#define RUBATO_DAT_TYPES_H

#include "consumer/format/kernel/converter.h"
#include "consumer/read/import/dat/kallsyms.h"
#include "consumer/read/import/dat/taster.h"

/* What a record needs beside its recipe. */
enum dat_chore {
	CHORE_NONE,
	CHORE_FREQUENCY, /* `values` are the frequency and the CPU */
	CHORE_MARKER, /* the first is text, which ends in a newline */
	CHORE_PRINTK, /* the first is the address of a format; its arguments start at the second */
	CHORE_PUTS, /* the first is the address of a text */
	CHORE_KERNEL_STACK, /* the first is where the frames start */
	CHORE_USER_STACK
};

/* One of the record's own fields. With `points`, it is the word that says where the data are. */
struct dat_field {
	u16 offset;
	u16 count;
	u8 size; /* of each integer */
	bool points;
	bool relative;
	bool is_address; /* of the kernel's code */
};

struct dat_type {
	const char *group;
	char *format;
	bool is_tried;
	bool has_addresses;
	enum dat_chore chore;
	struct step values[2];
	u32 reach; /* of all that is described here */
	struct dat_field *fields;
	u32 field_count;
};

struct dat_types {
	const struct dat_file *file;
	struct recipe_book book;
	struct dat_type **by_id;
	struct kallsyms kallsyms;
	struct taster taster;
	char *printk_formats;
	struct schema_symbol *strings; /* in that, by address */
	size_t string_count;
	bool is_native; /* the file is from a machine with this one's constants */
};

/* Starts with zeroed types, which need releasing even after a failure. */
int dat_types_read(struct dat_types *types, const struct dat_file *file);
void dat_types_release(struct dat_types *types);
/* If it cannot be learnt, that is told and the book has no recipe for it. Fails only with ENOMEM. */
int dat_types_learn(struct dat_types *types, u16 id);

/* Makes the record's class and recipe, and fills in the rest of its type. */
int dat_type_prepare(struct dat_types *types, struct dat_type *type, struct bridge_layout *layout,
		     const struct recipe **recipe);
/* NULL in *recipe if it is no syscall's, or is to be taken like any other event. */
int dat_syscall_prepare(struct dat_types *types, const char *name, struct tep_event *format,
			const struct recipe **recipe);
/* Adds the class, and a recipe for it with no steps. */
int dat_add_class(struct dat_types *types, const struct schema_class *class,
		  struct recipe **recipe);

/* Hands a record of the file to its CPU's converter. Fails only with ENOMEM. */
int dat_convert(struct dat_types *types, struct converter *converter,
		const struct kernel_record *record);

#endif
