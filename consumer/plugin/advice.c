// SPDX-License-Identifier: MIT
#include "consumer/plugin/advice.h"

#include <stdio.h>
#include <string.h>

#include "consumer/base/cpu_list.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

const struct advice_kind advice_kinds[ADVICE_KINDS] = {
	[ADVICE_WITHDRAW] = { "withdraw" },
	[RUBATO_ADVICE_MARK] = { "mark", .subject = ADVICE_OF_WORDS },
	[RUBATO_ADVICE_ALERT] = { "alert", .subject = ADVICE_OF_WORDS },
	[RUBATO_ADVICE_SNAPSHOT] = { "snapshot", .subject = ADVICE_OF_TRACE },
	[RUBATO_ADVICE_PAUSE] = { "pause" },
	[RUBATO_ADVICE_RESUME] = { "resume" },
	[RUBATO_ADVICE_FREQUENCY_FLOOR] = { "frequency-floor", ADVICE_KHZ, ADVICE_OF_CPU, true },
	[RUBATO_ADVICE_FREQUENCY_CAP] = { "frequency-cap", ADVICE_KHZ, ADVICE_OF_CPU, true },
	[RUBATO_ADVICE_READAHEAD] = { "readahead", ADVICE_BYTES, ADVICE_OF_DEVICE, true },
	[RUBATO_ADVICE_PREFETCH] = { "prefetch", ADVICE_BYTES, ADVICE_OF_FILE },
	[RUBATO_ADVICE_DROP_CACHE] = { "drop-cache", ADVICE_BYTES, ADVICE_OF_FILE },
};

bool advice_is_plugin_name(const char *name)
{
	size_t length = strnlen(name, ADVICE_NAME_SIZE);

	return length && length < ADVICE_NAME_SIZE && strspn(name, NAME_CHARACTERS) == length;
}

static const char *find_fault(const struct advice *advice)
{
	const struct advice_kind *kind = &advice_kinds[advice->kind];
	bool has_path = kind->subject == ADVICE_OF_DEVICE || kind->subject == ADVICE_OF_FILE;
	bool has_text = kind->subject != ADVICE_OF_NOTHING && kind->subject != ADVICE_OF_CPU;

	if (!advice_is_plugin_name(advice->plugin))
		return "it names no plug-in";
	if (strlen(advice->text) != advice->length)
		return "its text holds a NUL";
	if ((advice->length && !has_text) || (advice->value && !kind->unit) ||
	    (advice->offset && kind->subject != ADVICE_OF_FILE) ||
	    (advice->cpu && kind->subject != ADVICE_OF_CPU))
		return "it sets a field that its kind does not have";
	if (has_text && !advice->length)
		return "it has no text";
	if (has_path && *advice->text != '/')
		return "its path is not absolute";
	if (advice->cpu < RUBATO_ALL_CPUS || advice->cpu >= CPU_LIST_MAX)
		return "no CPU has that number";
	if (advice->value > INT64_MAX || advice->offset > INT64_MAX - advice->value)
		return "its numbers are too large";
	if (advice->kind == RUBATO_ADVICE_PREFETCH && !advice->value)
		return "it asks for no bytes";
	return NULL;
}

int advice_decode(const void *message, size_t size, struct advice *out, struct error *error)
{
	struct advice advice = { 0 };
	const char *fault;

	if (size < ADVICE_HEADER_SIZE || size > ADVICE_HEADER_SIZE + RUBATO_ADVICE_TEXT_MAX)
		return error_set(error, -EBADMSG, "no advice is %zu bytes long", size);
	memcpy(&advice, message, size);
	if (advice.version != ADVICE_VERSION)
		return error_set(error, -EBADMSG, "its version is %u, and only %u is known",
				 advice.version, ADVICE_VERSION);
	if (advice.kind >= ADVICE_KINDS)
		return error_set(error, -EBADMSG, "its kind, %u, is unknown", advice.kind);
	fault = advice_size(&advice) == size ? find_fault(&advice) : "its length is wrong";
	if (fault)
		return error_set(error, -EBADMSG, "%s", fault);
	*out = advice;
	return 0;
}

struct value_text advice_value(enum advice_unit unit, u64 value)
{
	struct value_text result;

	if (unit == ADVICE_BYTES)
		return value_size(value);
	if (value % 1000)
		snprintf(result.text, sizeof(result.text), "%llu kHz", value);
	else
		snprintf(result.text, sizeof(result.text), "%llu MHz", value / 1000);
	return result;
}

int advice_parse_value(enum advice_unit unit, const char *text, u64 *value, struct error *error)
{
	return unit == ADVICE_KHZ ? value_parse_frequency(text, value, error) :
				    value_parse_size(text, value, error);
}

struct advice_text advice_describe(const struct advice *advice)
{
	const struct advice_kind *kind = &advice_kinds[advice->kind];
	struct value_text value = advice_value(kind->unit, advice->value);
	struct advice_text result;
	char *end = result.text + sizeof(result.text), *at = stpcpy(result.text, kind->name);

	if (!advice->value)
		strcpy(value.text, kind->is_setting ? "as before" : "all");
	if (kind->subject == ADVICE_OF_CPU && advice->cpu == RUBATO_ALL_CPUS)
		snprintf(at, end - at, " %s on all CPUs", value.text);
	else if (kind->subject == ADVICE_OF_CPU)
		snprintf(at, end - at, " %s on CPU %d", value.text, advice->cpu);
	else if (kind->subject == ADVICE_OF_DEVICE)
		snprintf(at, end - at, " %s for %s", value.text, advice->text);
	else if (kind->subject == ADVICE_OF_FILE)
		snprintf(at, end - at, " %s from byte %llu of %s", value.text, advice->offset,
			 advice->text);
	else if (advice->length)
		snprintf(at, end - at, " %s", advice->text);
	return result;
}
