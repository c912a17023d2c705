/* SPDX-License-Identifier: MIT */
/*
 * Writes the wire format of protocol buffers into an output that gathers in memory. Nothing is
 * written after a failure, which the output keeps.
 */
#ifndef RUBATO_EXPORT_PROTO_H
#define RUBATO_EXPORT_PROTO_H

#include "consumer/base/text/outbuf.h"

/* For every integer type but the zigzag and fixed ones. A negative value is sign-extended. */
void proto_number(struct outbuf *out, u32 field, u64 value);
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
size_t proto_begin(struct outbuf *out, u32 field);
void proto_end(struct outbuf *out, size_t begin);

#endif
