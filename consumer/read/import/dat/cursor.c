// SPDX-License-Identifier: MIT
#include "consumer/read/import/dat/cursor.h"

#include <sys/param.h>

#include "consumer/base/cleanup.h"
#include "consumer/base/read_at.h"

void cleanup_dat_cursor(struct dat_cursor *cursor)
{
	free(cursor->own);
}

static bool has(struct dat_cursor *cursor, u64 size)
{
	cursor->failed |= cursor->at > cursor->end || size > cursor->end - cursor->at;
	return !cursor->failed;
}

void dat_skip(struct dat_cursor *cursor, u64 size)
{
	if (has(cursor, size))
		cursor->at += size;
}

bool dat_take_bytes(struct dat_cursor *cursor, void *bytes, size_t size)
{
	if (!has(cursor, size))
		return false;
	if (cursor->memory)
		memcpy(bytes, cursor->memory + cursor->at, size);
	else
		cursor->failed = read_at(cursor->fd, bytes, size, cursor->at) < size;
	cursor->at += size;
	return !cursor->failed;
}

u64 dat_take_number(struct dat_cursor *cursor, size_t size)
{
	u8 bytes[sizeof(u64)];
	u64 number = 0;

	if (!dat_take_bytes(cursor, bytes, size))
		return 0;
	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[cursor->big_endian ? i : size - 1 - i];
	return number;
}

void dat_take_name(struct dat_cursor *cursor, char name[DAT_NAME_SIZE])
{
	size_t size = has(cursor, 1) ? MIN(cursor->end - cursor->at, DAT_NAME_SIZE) : 0;
	u64 start = cursor->at;

	cursor->failed = !dat_take_bytes(cursor, name, size) || !memchr(name, '\0', size);
	if (cursor->failed)
		*name = '\0';
	else
		cursor->at = start + strlen(name) + 1;
}

void dat_expect(struct dat_cursor *cursor, const char *name)
{
	char found[DAT_NAME_SIZE];

	dat_take_name(cursor, found);
	cursor->failed |= strcmp(found, name) != 0;
}

char *dat_take_text(struct dat_cursor *cursor, u64 size)
{
	CLEANUP(free)
	char *text = has(cursor, size) && size <= DAT_TEXT_MAX ? malloc(size + 1) : NULL;

	cursor->failed |= !text;
	if (!text || !dat_take_bytes(cursor, text, size))
		return NULL;
	text[size] = '\0';
	return TAKE(text);
}

char *dat_take_sized(struct dat_cursor *cursor, size_t width)
{
	return dat_take_text(cursor, dat_take_number(cursor, width));
}
