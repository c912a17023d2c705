// SPDX-License-Identifier: MIT
#include "consumer/schema/seal.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "consumer/base/crc.h"
#include "consumer/schema/schema.h"

#define SUM_DIGITS 8

void seal_packet(struct rubato_packet_header *header, const void *records)
{
	header->version = SEALED_FORMAT_VERSION;
	header->content_bits = crc32c(records, rubato_packet_size(header) - sizeof(*header));
	header->checksum = rubato_packet_checksum(header);
}

void unseal_packet(struct rubato_packet_header *header)
{
	header->version = RUBATO_FORMAT_VERSION;
	header->content_bits = header->packet_bits;
	header->checksum = rubato_packet_checksum(header);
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

static size_t print_seal(const struct form *form, u32 sum, char seal[SEAL_SIZE_MAX])
{
	return snprintf(seal, SEAL_SIZE_MAX, "%s%0*x%s", form->before, SUM_DIGITS, sum,
			form->after);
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
static void describe_seals(char *metadata, size_t size)
{
	/* Each pair has one length. */
	static const char *const edits[][2] = {
		{ "\tformat_version = 1;\n", "\tformat_version = 2;\n" },
		{ "\tu32 content_size;\n", "\txu32 records_sum;\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		size_t length = strlen(edits[i][0]);
		char *at = memmem(metadata, size, edits[i][0], length);

		if (at)
			memcpy(at, edits[i][1], length);
	}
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
		describe_seals(sealed, size);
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
	char right[SEAL_SIZE_MAX], digits[SUM_DIGITS + 1] = "";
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
		SCHEMA_JSON_PATH,      SCHEMA_METADATA_PATH, "rubato/symbols",
		"rubato/system-start", "rubato/system-end",  "rubato/finished",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}
