// SPDX-License-Identifier: MIT
#include "consumer/format/schema/seal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "consumer/base/crc.h"
#include "consumer/format/schema/schema.h"
#include "consumer/format/schema/symbols_file.h"

#define SUM_DIGITS 8
#define LINE_SIZE 32 /* of a side file's seal, with a NUL */

/*
 * The sum lies in the upper halves of the two anchors' flags, so that no field moves or changes its
 * meaning to CTF. babeltrace2 reads all chunks of a trace by the metadata of one, and a trace that
 * runs through an upgrade has chunks of both versions.
 */
#define HALF 16

static void stamp(struct rubato_packet_header *header, u16 version, u32 sum)
{
	header->version = version;
	header->begin.flags = (u16)header->begin.flags | sum << HALF;
	header->end.flags = (u16)header->end.flags | sum >> HALF << HALF;
	header->checksum = rubato_packet_checksum(header);
}

u32 packet_records_sum(const struct rubato_packet_header *header)
{
	return header->begin.flags >> HALF | header->end.flags >> HALF << HALF;
}

void seal_packet(struct rubato_packet_header *header, const void *records)
{
	u32 sum = crc32c(records, rubato_packet_size(header) - sizeof(*header));

	stamp(header, SEALED_FORMAT_VERSION, sum);
}

void unseal_packet(struct rubato_packet_header *header)
{
	stamp(header, RUBATO_FORMAT_VERSION, 0);
}

/* A file ends with its seal, in the file's own syntax: the sum of all before, between two texts. */
struct form {
	const char *before;
	const char *after;
	const char *replaces; /* the end of the plain file */
};

static const struct form json_form = { ",\n\"crc32c\":\"", "\"}\n", "}\n" };
static const struct form metadata_form = { "/* crc32c=", " */\n", "" };
static const struct form text_form = { "crc32c=", "\n", "" };

static const struct form *form_of(const char *name)
{
	if (!strcmp(name, SCHEMA_JSON_PATH))
		return &json_form;
	return strcmp(name, SCHEMA_METADATA_PATH) ? &text_form : &metadata_form;
}

static size_t print_seal(const struct form *form, u32 sum, char seal[LINE_SIZE])
{
	return snprintf(seal, LINE_SIZE, "%s%0*x%s", form->before, SUM_DIGITS, sum, form->after);
}

/* Returns the offset of the version's only digit, or 0. */
static size_t find_version(const char *json, size_t size)
{
	static const char key[] = "\"format_version\"";
	const char *at = memmem(json, size, key, strlen(key)), *end = json + size;

	if (!at)
		return 0;
	at += strlen(key);
	while (at < end && (*at == ':' || isspace((u8)*at)))
		at++;
	return end - at > 1 && isdigit((u8)at[0]) && !isdigit((u8)at[1]) ? at - json : 0;
}

u32 seal_schema_version(const char *json, size_t size)
{
	size_t at = find_version(json, size);

	return at ? json[at] - '0' : 0;
}

void seal_set_schema_version(char *json, size_t size, u32 version)
{
	size_t at = find_version(json, size);

	if (at)
		json[at] = (char)('0' + version);
}

/* Edited and not made anew, because it may be a later release's and say more than this one can. */
static size_t describe_seals(char *metadata, size_t size)
{
	static const char *const edits[][2] = {
		{ "\tformat_version = 1;\n", "\tformat_version = 2;\n" },
		{ "\txu32 begin_flags;\n", "\txu16 begin_flags;\n\txu16 records_sum_low;\n" },
		{ "\txu32 end_flags;\n", "\txu16 end_flags;\n\txu16 records_sum_high;\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		size_t before = strlen(edits[i][0]), after = strlen(edits[i][1]);
		char *at = memmem(metadata, size, edits[i][0], before);

		if (!at)
			continue;
		memmove(at + after, at + before, metadata + size - (at + before));
		memcpy(at, edits[i][1], after);
		size += after - before;
	}
	return size;
}

char *seal_file(const char *name, const char *data, size_t size, size_t *sealed_size)
{
	const struct form *form = form_of(name);
	char *sealed = malloc(size + SEAL_SIZE_MAX);

	if (!sealed)
		return NULL;
	if (size)
		memcpy(sealed, data, size);
	if (form == &json_form) {
		const char *brace = memrchr(sealed, '}', size);

		size = brace ? brace - sealed : size;
		seal_set_schema_version(sealed, size, SEALED_FORMAT_VERSION);
	} else if (form == &metadata_form) {
		size = describe_seals(sealed, size);
	}
	*sealed_size = size + print_seal(form, crc32c(sealed, size), sealed + size);
	return sealed;
}

static size_t count_differences(const char *a, const char *b, size_t size)
{
	size_t count = 0;

	while (size--)
		count += a[size] != b[size];
	return count;
}

/* The seal follows the `size` bytes of the contents. */
static enum seal_state check(const struct form *form, char *data, size_t size)
{
	char right[LINE_SIZE], digits[SUM_DIGITS + 1] = "";
	size_t length = print_seal(form, crc32c(data, size), right);
	size_t differences = count_differences(data + size, right, length);
	const char *seal = data + size;

	if (!differences)
		return SEAL_SOUND;
	if (memcmp(seal, form->before, strlen(form->before)) != 0)
		return differences == 1 ? SEAL_MENDED : SEAL_MISSING;
	if (differences == 1)
		return SEAL_MENDED; /* the damage is in the seal itself */
	memcpy(digits, seal + strlen(form->before), SUM_DIGITS);
	return crc32c_mend(data, size, strtoul(digits, NULL, 16)) ? SEAL_MENDED : SEAL_BROKEN;
}

enum seal_state unseal_file(const char *name, char *data, size_t *size)
{
	const struct form *form = form_of(name);
	size_t length = strlen(form->before) + SUM_DIGITS + strlen(form->after);
	enum seal_state state = *size < length ? SEAL_MISSING : check(form, data, *size - length);

	if (state == SEAL_SOUND || state == SEAL_MENDED)
		*size = stpcpy(data + *size - length, form->replaces) - data;
	return state;
}

/* Others may leave files in a folder, whose syntax may have no room for a seal. */
bool seal_covers(const char *name)
{
	static const char *const names[] = {
		SCHEMA_JSON_PATH,    SCHEMA_METADATA_PATH, "rubato/system-start",
		"rubato/system-end", "rubato/finished",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return is_symbols_file(name);
}
