/* SPDX-License-Identifier: MIT */
/*
 * Writes the wire format of protocol buffers into an output that gathers in memory. Nothing is
 * written after a failure, which the output keeps.
 */
#ifndef RUBATO_EXPORT_PROTO_H
#define RUBATO_EXPORT_PROTO_H

#include "consumer/base/text/outbuf.h"

#define VARINT_MAX 10

enum wire_type {
	WIRE_VARINT,
	WIRE_FIXED64,
	WIRE_SIZED
};

static inline char *put_varint(char *to, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = value | 0x80;
	*to = value;
	return to + 1;
}

/* Also makes room for `size` bytes more. */
static inline char *proto_tag(struct outbuf *out, u32 field, enum wire_type type, size_t size)
{
	char *to = out->failure ? NULL : outbuf_reserve(out, 2 * VARINT_MAX + size);

	return to ? put_varint(to, field << 3 | type) : NULL;
}

/* For every integer type but the zigzag and fixed ones. A negative value is sign-extended. */
static inline void proto_number(struct outbuf *out, u32 field, u64 value)
{
	char *to = proto_tag(out, field, WIRE_VARINT, 0);

	if (to)
		outbuf_commit(out, put_varint(to, value));
}

void proto_double(struct outbuf *out, u32 field, u64 bits);
/* A message that is already encoded. */
void proto_bytes(struct outbuf *out, u32 field, const void *bytes, size_t size);
/* Someone else's bytes, escaped as `print` does, since a string has to be UTF-8. */
void proto_text(struct outbuf *out, u32 field, const void *bytes, size_t size);

static inline void proto_string(struct outbuf *out, u32 field, const char *text)
{
	proto_text(out, field, text, strlen(text));
}

/* Around the fields of a message. proto_end() takes what proto_begin() returned. */
static inline size_t proto_begin(struct outbuf *out, u32 field)
{
	char *to = proto_tag(out, field, WIRE_SIZED, 0);

	if (to)
		outbuf_commit(out, to + 1);
	return out->length;
}

/* Most messages are short enough for a length of one byte. This moves the others up. */
void proto_end_long(struct outbuf *out, size_t begin);

static inline void proto_end(struct outbuf *out, size_t begin)
{
	size_t size = out->length - begin;

	if (likely(size < 0x80 && out->data && !out->failure))
		out->data[begin - 1] = (char)size;
	else
		proto_end_long(out, begin);
}

#endif
