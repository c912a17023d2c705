/* SPDX-License-Identifier: MIT */
/* Advice as it travels from a plug-in to the traced machine. docs/plugins.md specifies it. */
#ifndef RUBATO_PLUGIN_ADVICE_H
#define RUBATO_PLUGIN_ADVICE_H

#include "consumer/base/text/value.h"
#include "consumer/plugin/rubato/plugin.h"

#define ADVICE_VERSION 1
#define ADVICE_NAME_SIZE 32
#define ADVICE_KINDS (RUBATO_ADVICE_DROP_CACHE + 1)
/* The receiver's own: a plug-in has gone, so its settings are to be undone. */
#define ADVICE_WITHDRAW 0

/* A message is this up to the end of its text, without the NUL. */
struct advice {
	u8 version;
	u8 kind;
	u16 length; /* of the text */
	s32 cpu;
	u64 value;
	u64 offset;
	u64 cause; /* the time of the event or tick that the plug-in was given */
	char plugin[ADVICE_NAME_SIZE]; /* padded with NULs */
	char text[RUBATO_ADVICE_TEXT_MAX + 1];
};

#define ADVICE_HEADER_SIZE offsetof(struct advice, text)
static_assert(ADVICE_HEADER_SIZE == 64, "layout on the link");

enum advice_unit {
	ADVICE_NO_VALUE,
	ADVICE_KHZ,
	ADVICE_BYTES
};

enum advice_subject {
	ADVICE_OF_NOTHING,
	ADVICE_OF_WORDS,
	ADVICE_OF_TRACE,
	ADVICE_OF_CPU,
	ADVICE_OF_DEVICE,
	ADVICE_OF_FILE
};

struct advice_kind {
	const char *name;
	enum advice_unit unit;
	enum advice_subject subject;
	bool is_setting; /* it lasts until it is undone */
};

extern const struct advice_kind advice_kinds[ADVICE_KINDS];

static inline size_t advice_size(const struct advice *advice)
{
	return ADVICE_HEADER_SIZE + advice->length;
}

/* Whether it only takes back earlier advice. */
static inline bool advice_is_undoing(const struct advice *advice)
{
	return advice->kind == ADVICE_WITHDRAW || advice->kind == RUBATO_ADVICE_RESUME ||
	       (advice_kinds[advice->kind].is_setting && !advice->value);
}

bool advice_is_plugin_name(const char *name);

/* Takes any bytes. EBADMSG unless they are one well-formed message. */
int advice_decode(const void *message, size_t size, struct advice *advice, struct error *error);

struct advice_text {
	char text[RUBATO_ADVICE_TEXT_MAX + 128];
};

/* "frequency-floor 1800 MHz on CPU 2". The advice's own text is not escaped. */
struct advice_text advice_describe(const struct advice *advice);

struct value_text advice_value(enum advice_unit unit, u64 value);
int advice_parse_value(enum advice_unit unit, const char *text, u64 *value, struct error *error);

#endif
