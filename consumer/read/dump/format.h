/* SPDX-License-Identifier: MIT */
/* What the dump formats share. Private to this folder. */
#ifndef RUBATO_DUMP_FORMAT_H
#define RUBATO_DUMP_FORMAT_H

#include "consumer/read/dump/dump.h"
#include "consumer/read/dump/image.h"

#define KDUMP_SIGNATURE "KDUMP   "

enum dump_machine {
	DUMP_X86_64,
	DUMP_ARM64,
	DUMP_ARM
};

struct dump {
	struct image image;
	enum dump_machine machine;
	bool truncated;

	/* A physical target is an offset: into the image, or into the stored pages end to end. */
	struct extents spaces[2];
	/* The physical memory that the file was meant to hold, beyond its end. */
	struct extents cut_off;

	char *info; /* VMCOREINFO, with a NUL after each line */
	size_t info_size;

	/* The compressed format only. */
	u32 page_size;
	u64 descriptors; /* their offset in the image */
};

struct dump_reader {
	const struct dump *dump;
	struct kdump_reader *kdump;
	struct image_window window;
};

#define dump_refuse(error, code, cause, ...) \
	(error_set(error, code, cause), error_remedy(error, __VA_ARGS__))

int dump_unsupported(struct error *error);

int dump_load_info(struct dump *dump, u64 offset, u64 size);
/* For a key such as "NUMBER(phys_base)", or "SYMBOL(_stext)", whose value is bare hexadecimal. */
bool dump_info_number(const struct dump *dump, const char *key, u64 *value);

/* Both leave an error that needs no special words undescribed. */
int elf_open(struct dump *dump, struct error *error);
int kdump_open(struct dump *dump, struct error *error);

int kdump_reader_new(const struct dump *dump, struct kdump_reader **reader);
void kdump_reader_free(struct kdump_reader *reader);
ssize_t kdump_read_some(struct kdump_reader *reader, u64 offset, u8 *buffer, size_t size);

#endif
