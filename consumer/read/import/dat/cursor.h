/* SPDX-License-Identifier: MIT */
/* Takes the parts of a .dat file's headers one after another, from the file or from memory. */
#ifndef RUBATO_DAT_CURSOR_H
#define RUBATO_DAT_CURSOR_H

#include "common/types.h"

#define DAT_TEXT_MAX (256U << 20)
#define DAT_NAME_SIZE 256

/* Once something could not be taken it has `failed`, and gives only zeroes and NULL. */
struct dat_cursor {
	int fd;
	bool big_endian;
	bool failed;
	u64 at;
	u64 end;
	const u8 *memory; /* in place of the file */
	u8 *own; /* what it frees */
};

void cleanup_dat_cursor(struct dat_cursor *cursor);

bool dat_take_bytes(struct dat_cursor *cursor, void *bytes, size_t size);
void dat_skip(struct dat_cursor *cursor, u64 size);
/* Of 1 to 8 bytes. */
u64 dat_take_number(struct dat_cursor *cursor, size_t size);
/* One that ends in a NUL. */
void dat_take_name(struct dat_cursor *cursor, char name[DAT_NAME_SIZE]);
/* Takes this name, or fails. */
void dat_expect(struct dat_cursor *cursor, const char *name);
/* A copy with a NUL after it, which the caller frees. */
char *dat_take_text(struct dat_cursor *cursor, u64 size);
/* The same, of a text that follows its size, which has `width` bytes. */
char *dat_take_sized(struct dat_cursor *cursor, size_t width);

#endif
