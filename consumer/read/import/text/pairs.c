// SPDX-License-Identifier: MIT
/* Events that no form describes. A value's look has to tell its type. */
#include "consumer/base/text/words.h"
#include "consumer/read/import/text/fields.h"
#include "consumer/read/import/text/scan.h"

/* Keys whose values are printed in hex with no "0x". */
#define HEX_KEYS " call_site hrtimer page ptr sa_flags sa_handler skaddr skbaddr sock_cookie timer "
#define TEXT_KEYS " cmd filename name path rwbs "
#define ADDRESS_KEYS " daddr daddr_v6 saddr saddr_v6 "
#define POINTER_DIGITS 16
/* The line's columns may add one. */
#define PAIRS_MAX (NAMED_FIELDS_MAX - 1)

struct pair {
	const char *key;
	size_t key_length;
	const char *value;
	const char *end;
};

/* The next word that is followed by "=" but not "==", outside quotes; or else the text's end. */
static const char *find_key(const char *at, bool may_be_here)
{
	const char *closing = *at == '"' ? strchr(at + 1, '"') : NULL;

	at = closing ?: at;
	while (*at) {
		const char *word = at;

		if (!scan_word(&at)) {
			may_be_here = *at++ == ' ';
			continue;
		}
		if (may_be_here && at[0] == '=' && at[1] != '=' && !is_digit(*word))
			return word;
		may_be_here = false;
	}
	return at;
}

static const char *trim(const char *start, const char *end)
{
	while (end > start && (end[-1] == ' ' || end[-1] == ','))
		end--;
	return end;
}

/* A remark in brackets may follow. The kernel's option `fields` has the decimal value there. */
static bool read_number(const struct pair *pair, bool is_hex, enum field_kind *kind, u64 *number)
{
	const char *at = pair->value;
	size_t digits = strspn(at, "0123456789abcdef");

	is_hex |= !strncmp(at, "0x", 2) || !strncmp(at, "(nil)", strlen("(nil)"));
	is_hex |= digits == POINTER_DIGITS && (*at == '0' || strspn(at, "0123456789") < digits);
	if (is_hex ? !scan_hex(&at, number) : !scan_decimal(&at, number))
		return false;
	*kind = is_hex ? FIELD_HEX : FIELD_SIGNED;
	if (!is_hex && *pair->value != '-' && *number > INT64_MAX)
		*kind = FIELD_UNSIGNED;
	if (at == pair->end)
		return true;
	if (scan_text(&at, " (") && scan_decimal(&at, number) && scan_text(&at, ")"))
		*kind = FIELD_SIGNED;
	else
		return scan_text(&at, " [") && pair->end[-1] == ']';
	return at == pair->end;
}

static bool ends_in(const char *key, const char *ending)
{
	size_t length = strlen(key), size = strlen(ending);

	return length >= size && !strcmp(key + length - size, ending);
}

static void add_pair(struct text_fields *fields, struct pair *pair)
{
	struct named_value value = { 0, pair->value, pair->end - pair->value };
	enum field_kind kind = FIELD_TEXT, found;
	char key[FIELD_NAME_MAX + 1];

	if (!strncmp(pair->key + 1, "addrv6=", strlen("addrv6="))) {
		pair->key = *pair->key == 's' ? "saddr_v6" : "daddr_v6";
		pair->key_length = strlen(pair->key);
	}
	*(char *)mempcpy(key, pair->key, MIN(pair->key_length, FIELD_NAME_MAX)) = '\0';
	if (!strcmp(key, "__syscall_nr"))
		return;
	if (value.size >= 2 && *pair->value == '"' && pair->end[-1] == '"') {
		value = (struct named_value){ 0, pair->value + 1, value.size - 2 };
	} else if (!strcmp(key, "prev_state") && !strcmp(fields->event, "sched_switch")) {
		kind = FIELD_SIGNED;
		value.number = state_read(fields, pair->value, strcspn(pair->value, " "));
	} else if (name_is_among(key, ADDRESS_KEYS)) {
		address_read(pair->value, value.size, fields->at[fields->count].bytes, &kind,
			     &value);
	} else if (!ends_in(key, "comm") &&
		   (!name_is_among(key, TEXT_KEYS) || !strcmp(fields->group, "syscalls")) &&
		   read_number(pair, name_is_among(key, HEX_KEYS), &found, &value.number)) {
		kind = found;
		value.data = NULL;
	}
	fields_add(fields, pair->key, pair->key_length, kind, value);
}

void pairs_read(struct text_fields *fields, const char *body)
{
	const char *next = find_key(body, true);

	if (next != body) {
		const char *end = *next ? trim(body, next) : next;

		fields_add(fields, "text", strlen("text"), FIELD_TEXT,
			   (struct named_value){ 0, body, end - body });
	}
	while (*next) {
		struct pair pair = { next, strcspn(next, "=") };

		pair.value = next + pair.key_length + 1;
		/* The last field that has room takes all the rest. */
		if (fields->count + 1 < PAIRS_MAX)
			next = find_key(pair.value, false);
		else
			next = strchr(pair.value, '\0');
		pair.end = trim(pair.value, next);
		add_pair(fields, &pair);
		if (fields->count == PAIRS_MAX)
			break;
	}
}

bool pairs_read_arguments(struct text_fields *fields, const char *at)
{
	while (*at && *at != ')') {
		struct named_value value = { 0 };
		const char *name = at, *closing;
		size_t length = scan_word(&at);

		if (!length || is_digit(*name) || fields->count == RUBATO_SYSCALL_ARGUMENTS ||
		    !scan_text(&at, ": ") || !scan_hex(&at, &value.number))
			return false;
		/* The newest kernels add the text that a path points to. */
		if (scan_text(&at, " \"")) {
			closing = strstr(at, "\", ") ?: strrchr(at, '"');
			if (!closing)
				return false;
			value.data = at;
			value.size = closing - at;
			at = closing + 1;
		}
		fields_add(fields, name, length, FIELD_HEX, value);
		scan_text(&at, ",");
		scan_spaces(&at);
	}
	return true;
}
