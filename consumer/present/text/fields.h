/* SPDX-License-Identifier: MIT */
/* An event's name and fields, as text or JSON, from pieces that are prepared once for its class. */
#ifndef RUBATO_TEXT_FIELDS_H
#define RUBATO_TEXT_FIELDS_H

#include "consumer/base/text/outbuf.h"
#include "consumer/read/item/item.h"

#define PIECE_BLOCK 32

/* Text that can be read a whole block past its end, so that short ones copy in one move. */
struct piece {
	const char *text;
	size_t length;
};

static inline char *put_piece(char *to, struct piece piece)
{
	memcpy(to, piece.text, PIECE_BLOCK);
	if (unlikely(piece.length > PIECE_BLOCK))
		memcpy(to, piece.text, piece.length);
	return to + piece.length;
}

struct field_form {
	struct piece label; /* ` name=`, or `,"name":` */
	bool plain; /* a decimal integer */
	/* The last value that was shown by its hint, which is often the next one too. */
	u8 recent_length;
	u64 recent;
	char recent_text[PIECE_BLOCK];
};

struct class_form {
	bool json;
	u32 shown; /* fields: text leaves out the parts of a message */
	struct piece name; /* escaped */
	size_t fixed_size; /* the most that the name and fields take, text and arrays apart */
	size_t element_size; /* the most for each byte of payload */
	struct field_form fields[];
};

/* One allocation, for free(). NULL if memory is short. */
struct class_form *class_form_new(const struct schema_class *class, bool json);

/* The most that the name and put_fields() take. */
size_t fields_size(const struct class_form *form, const struct rubato_item *event);
/* ` a=1 b="x"`, or `"a":1,"b":"x"`. */
char *put_fields(char *to, struct class_form *form, const struct rubato_item *event);

#endif
